#include "ingest/delta/rewrite.h"

#include "base/io.h"
#include "base/log.h"
#include "ingest/schema/widen.h"

#include <inttypes.h>

struct field *stored_schema(const struct delta_table *table) {
    const struct metadata *metadata = &table->snapshot.metadata;
    struct field *stored = field_new("", (struct type){.kind = TYPE_STRUCT});
    for (size_t i = 0; i < metadata->schema->child_count; i++)
        if (!g_strv_contains((const char *const *)metadata->partition_columns, metadata->schema->children[i]->name))
            field_add(stored, field_copy(metadata->schema->children[i]));
    return stored;
}

bool is_metadata_column(const struct field *field) {
    return !field->origin && field_find(field, DELIVERY_ID_FIELD) >= 0 && field_find(field, "file_path") >= 0 &&
           field_find(field, "row_index") >= 0 && field_find(field, "ingest_time") >= 0;
}

GArray *find_delivery_ids(const struct delta_table *table, const struct field *schema) {
    GArray *places = g_array_new(false, false, sizeof(struct id_place));
    for (size_t i = 0; i < schema->child_count; i++) {
        const struct field *holder = schema->children[i];
        bool is_ours = g_str_equal(holder->name, table->metadata_column) || is_metadata_column(holder);
        ssize_t id = is_ours ? field_find(holder, DELIVERY_ID_FIELD) : -1;
        if (id >= 0 && holder->children[id]->type.kind == TYPE_STRING)
            g_array_append_vals(places, &(struct id_place){i, (size_t)id}, 1);
    }
    return places;
}

const struct column *delivery_ids(const struct column *rows, struct id_place place) {
    return rows->children[place.holder] ? rows->children[place.holder]->children[place.id] : NULL;
}

const char *key_in_store(const struct delta_table *table, const char *key) {
    const char *location = store_location(table->store);
    if (g_str_has_prefix(key, "file:"))
        key += strlen("file:");
    while (g_str_has_prefix(key, "//"))
        key++;
    if (g_str_has_prefix(key, location) && key[strlen(location)] == '/')
        key += strlen(location) + 1;
    bool outside = *key == '/' || is_url(key) || g_str_has_prefix(key, "../") || strstr(key, "/../");
    return outside ? NULL : key;
}

const char **partition_values_of(const struct delta_table *table, const struct live_file *file, struct arena *arena) {
    char **columns = table->snapshot.metadata.partition_columns;
    const char **values = arena_alloc(arena, (g_strv_length(columns) + 1) * sizeof *values);
    struct members stated;
    members_parse(span_of(file->partition), arena, &stated);
    for (size_t i = 0; columns[i]; i++) {
        const char *value = member_text(stated, columns[i]);
        values[i] = value && *value ? value : NULL;
    }
    return values;
}

/* The reader makes null, or rounds, what a column cannot hold. With `exactly`, that is refused. */
static int read_batches(struct parquet_reader *reader, const struct blob *blob, const struct field *wanted,
                        bool exactly, row_visitor *visit, void *context, struct error *err) {
    AUTO_ARENA arena = {0};
    const struct batch *batch;
    int rc = parquet_reader_open(reader, blob, wanted, err);
    while (rc == 0 && (rc = parquet_reader_next(reader, &batch, err)) > 0) {
        if (exactly && batch->rescued)
            return error_set(err, -EOPNOTSUPP,
                             "landfs does not rewrite it, since it holds a value that its column's type cannot, such "
                             "as text that is not UTF-8");
        const struct column *rows;
        arena_reset(&arena);
        rc = column_widen(batch->root, wanted, &arena, &rows, err);
        if (rc == 0)
            rc = visit(context, rows, err);
    }
    return rc == ERR_BAD_DATA || rc == ERR_CUT ? ERR_DAMAGED : MIN(rc, 1);
}

int read_parquet(struct parquet_reader *reader, const struct blob *blob, const struct field *wanted, row_visitor *visit,
                 void *context, struct error *err) {
    return read_batches(reader, blob, wanted, false, visit, context, err);
}

struct counted {
    row_visitor *visit;
    void *context;
    int64_t rows;
};

static int count_and_visit(void *context, const struct column *rows, struct error *err) {
    struct counted *counted = context;
    counted->rows += (int64_t)rows->length;
    return counted->visit(counted->context, rows, err);
}

static int check_count(int64_t found, int64_t stated, const char *unit, struct error *err) {
    if (stated < 0 || found == stated)
        return 0;
    return error_set(err, ERR_DAMAGED, "it has %" PRId64 " %s, and the log says %" PRId64, found, unit, stated);
}

static int read_checked(struct delta_table *table, struct parquet_reader *reader, const struct live_file *file,
                        const struct field *wanted, bool exactly, row_visitor *visit, void *context,
                        struct error *err) {
    const char *key = key_in_store(table, file->key), *location = store_location(table->store);
    if (!key || file->has_vector)
        return error_set(err, -EOPNOTSUPP, "landfs cannot read the data file %s of %s: %s", file->key, location,
                         key ? "it has a deletion vector; REORG TABLE ... APPLY (PURGE) rewrites it without"
                             : "it lies outside the table");
    g_autoptr(Object) object = NULL;
    int rc = object_open(table->store, key, file->size, &object, err);
    if (rc == -ENOENT)
        return error_set(err, ERR_DAMAGED, "the data file %s/%s is missing", location, key);
    TRY(rc);
    struct counted counted = {visit, context, 0};
    rc = check_count(object->blob.size, file->size, "bytes", err);
    if (rc == 0)
        rc = read_batches(reader, &object->blob, wanted, exactly, count_and_visit, &counted, err);
    if (rc == 0)
        rc = check_count(counted.rows, file->rows, "rows", err);
    return rc == ERR_DAMAGED || rc == -EOPNOTSUPP ? error_prefix(err, rc, "the data file %s/%s", location, key) : rc;
}

int read_live_file(struct delta_table *table, struct parquet_reader *reader, const struct live_file *file,
                   const struct field *wanted, row_visitor *visit, void *context, struct error *err) {
    return read_checked(table, reader, file, wanted, false, visit, context, err);
}

struct data_file *data_file_beside(const struct delta_table *table, const struct live_file *file) {
    AUTO_ARENA arena = {0};
    return data_file_new((const char *const *)table->snapshot.metadata.partition_columns,
                         partition_values_of(table, file, &arena));
}

int rewrite_begin(struct rewrite *rewrite, struct delta_table *table, const struct field *schema,
                  const struct live_file *like, struct error *err) {
    *rewrite = (struct rewrite){.table = table, .schema = schema, .file = data_file_beside(table, like)};
    TRY(upload_begin(table->store, rewrite->file->key, &rewrite->upload, err));
    rewrite->writer = parquet_writer_new(
        &(struct parquet_settings){.schema = schema, .compression = table->compression, .encodings = table->encodings},
        rewrite->upload);
    return 0;
}

int rewrite_read(const struct rewrite *rewrite, struct parquet_reader *reader, const struct live_file *file,
                 row_visitor *visit, void *context, struct error *err) {
    return read_checked(rewrite->table, reader, file, rewrite->schema, true, visit, context, err);
}

int rewrite_finish(struct rewrite *rewrite, struct data_file **file, struct error *err) {
    const struct parquet_summary *summary;
    TRY(parquet_writer_finish(rewrite->writer, 0, &summary, err));
    data_file_describe(rewrite->file, rewrite->table, rewrite->schema, summary);
    TRY(upload_finish(g_steal_pointer(&rewrite->upload), err));
    *file = g_steal_pointer(&rewrite->file);
    return 0;
}

void rewrite_clear(struct rewrite *rewrite) {
    g_clear_pointer(&rewrite->writer, parquet_writer_free);
    g_clear_pointer(&rewrite->upload, upload_abort);
    g_clear_pointer(&rewrite->file, data_file_free);
}

void discard_data_file(struct delta_table *table, struct data_file *file) {
    struct error err;
    if (file && store_delete(table->store, file->key, &err) < 0)
        log_line(LOG_LEVEL_PROBLEM, "table", "%s", err.message);
    data_file_free(file);
}
