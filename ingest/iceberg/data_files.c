#include "ingest/iceberg/data_files.h"

#include "ingest/delta/data/rewrite.h"
#include "ingest/iceberg/metadata.h"

char *data_file_url(const struct delta_table *table, const char *key) {
    const char *inside = key_in_store(table, key);
    return inside ? metadata_url(table->store, inside) : g_strdup(key);
}

static bool is_outgrown(const struct column *stored, const struct iceberg_column *wanted) {
    if (!type_is_nested(wanted->type))
        return !iceberg_reads_as(stored->type, wanted->type);
    for (guint i = 0; i < wanted->children->len; i++) {
        const struct iceberg_column *child = wanted->children->pdata[i];
        for (size_t j = 0; j < stored->child_count; j++) {
            bool matches =
                wanted->type.kind == TYPE_STRUCT ? g_str_equal(stored->children[j]->name, child->stored_name) : i == j;
            if (matches && is_outgrown(stored->children[j], child))
                return true;
        }
    }
    return false;
}

static int examine(struct parquet_reader *reader, const struct blob *blob, const struct iceberg_schema *schema,
                   int64_t *rows, struct error *err) {
    TRY(parquet_reader_open(reader, blob, NULL, err));
    size_t count;
    const struct row_group *groups = parquet_reader_groups(reader, &count);
    *rows = count ? groups[count - 1].first_row + groups[count - 1].rows : 0;
    const struct column_batch *batch;
    int rc = schema->root->outgrew_files ? parquet_reader_next(reader, &batch, err) : 0;
    return rc <= 0 ? rc : is_outgrown(batch->root, schema->root);
}

int data_file_examine(struct delta_table *table, const struct iceberg_schema *schema, const struct live_file *file,
                      int64_t *rows, struct error *err) {
    if (file->has_vector)
        return error_set(err, -EOPNOTSUPP, "the table has deletion vectors; run REORG TABLE ... APPLY (PURGE)");
    *rows = file->rows;
    if (file->rows >= 0 && !schema->root->outgrew_files)
        return 0;
    const char *key = key_in_store(table, file->key);
    if (!key)
        return error_set(err, -EOPNOTSUPP, "the data file %s must be read, and lies outside the table", file->key);
    g_autoptr(Object) object = NULL;
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    int rc = object_open(table->store, key, file->size, &object, err);
    if (rc == 0)
        rc = examine(reader, &object->blob, schema, rows, err);
    return error_prefix(err, rc, "the data file %s", key);
}
