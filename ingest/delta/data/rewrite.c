#include "ingest/delta/data/rewrite.h"

#include "base/io.h"
#include "base/log.h"
#include "ingest/delta/data/deletion_vector.h"
#include "ingest/delta/log/physical.h"
#include "ingest/delta/log/row_tracking.h"
#include "ingest/schema/types/widen.h"

#include <inttypes.h>

struct field *stored_schema(const struct delta_table *table) {
    return physical_stored(&table->snapshot, table->snapshot.metadata.schema);
}

struct field *copied_schema(const struct delta_table *table) {
    struct field *schema = stored_schema(table);
    row_tracking_add_columns(&table->snapshot, schema);
    return schema;
}

GArray *find_delivery_ids(const struct delta_table *table) {
    const struct metadata *metadata = &table->snapshot.metadata;
    GArray *places = g_array_new(false, false, sizeof(struct id_place));
    for (size_t i = 0, stored = 0; i < metadata->schema->child_count; i++) {
        const struct field *holder = metadata->schema->children[i];
        bool is_ours = g_str_equal(holder->name, table->metadata_column) || is_metadata_column(holder);
        ssize_t id = is_ours ? field_find(holder, DELIVERY_ID_FIELD) : -1;
        if (id >= 0 && holder->children[id]->type.kind == TYPE_STRING)
            g_array_append_vals(places, &(struct id_place){stored, (size_t)id}, 1);
        stored += !g_strv_contains((const char *const *)metadata->partition_columns, holder->name);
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

char **physical_partition_columns(const struct delta_table *table) {
    const struct metadata *metadata = &table->snapshot.metadata;
    return physical_names(&table->snapshot, metadata->schema, (const char *const *)metadata->partition_columns);
}

const char **partition_values_of(const struct delta_table *table, const struct live_file *file, struct arena *arena) {
    g_auto(GStrv) columns = physical_partition_columns(table);
    const char **values = arena_alloc(arena, (g_strv_length(columns) + 1) * sizeof *values);
    struct json_members stated;
    members_parse(span_of(file->partition), arena, &stated);
    for (size_t i = 0; columns[i]; i++) {
        const char *value = member_text(stated, columns[i]);
        values[i] = value && *value ? value : NULL;
    }
    return values;
}

void take_rows(struct column *kept, const struct column *rows, const uint32_t *chosen, size_t count) {
    column_truncate(kept, 0);
    for (size_t i = 0; i < rows->child_count; i++)
        column_take(kept->children[i], rows->children[i], chosen, count, NULL);
    column_pad(kept, count);
}

/* From the rows that a data file holds to those that the table has of it. */
struct live_reading {
    struct delta_table *table;
    const struct live_file *file;
    struct parquet_reader *reader;
    const struct field *schema;
    row_visitor *visit;
    void *context;
    int64_t rows; /* so far, deleted ones too */
    struct buf deleted;
    struct column *kept; /* set once the deletion vector has been read */
};

static int read_vector(struct live_reading *reading, struct error *err) {
    size_t count;
    const struct row_group *groups = parquet_reader_groups(reading->reader, &count);
    int64_t rows = count ? groups[count - 1].first_row + groups[count - 1].rows : 0;
    if ((reading->file->rows >= 0 && rows != reading->file->rows) || rows > UINT32_MAX)
        return error_set(err, ERR_DAMAGED, "it has a deletion vector, and not the number of rows that the log says");
    reading->kept = column_for_field(reading->schema);
    return deletion_vector_read(reading->table, reading->file, rows, &reading->deleted, err);
}

static int visit_live_rows(void *context, const struct column *rows, struct error *err) {
    struct live_reading *reading = context;
    AUTO_ARENA arena = {0};
    int64_t first = reading->rows;
    reading->rows += (int64_t)rows->length;
    rows = row_tracking_fill(&reading->table->snapshot, reading->file, reading->schema, rows, first, &arena);
    if (!reading->file->has_vector)
        return reading->visit(reading->context, rows, err);
    if (!reading->kept)
        TRY(read_vector(reading, err));
    g_autofree uint32_t *chosen = g_new(uint32_t, rows->length);
    size_t count = 0;
    for (size_t row = 0; row < rows->length; row++)
        if (!row_is_deleted(&reading->deleted, first + (int64_t)row))
            chosen[count++] = row;
    if (count == 0)
        return 0;
    take_rows(reading->kept, rows, chosen, count);
    return reading->visit(reading->context, reading->kept, err);
}

static void forget_ids(struct field *field) {
    field->id = 0;
    for (size_t i = 0; i < field->child_count; i++)
        forget_ids(field->children[i]);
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
    if (!key)
        return error_set(err, -EOPNOTSUPP, "landfs cannot read the data file %s of %s: it lies outside the table",
                         file->key, location);
    g_autoptr(Object) object = NULL;
    int rc = object_open(table->store, key, file->size, &object, err);
    if (rc == -ENOENT)
        return error_set(err, ERR_DAMAGED, "the data file %s/%s is missing", location, key);
    TRY(rc);
    /* Files from before a table was mapped by name have no ids. */
    g_autoptr(Field) by_name = column_mapping_of(&table->snapshot) == MAPPING_BY_NAME ? field_copy(wanted) : NULL;
    if (by_name)
        forget_ids(by_name);
    struct live_reading reading = {table, file, reader, wanted, visit, .context = context};
    rc = check_count(object->blob.size, file->size, "bytes", err);
    if (rc == 0)
        rc = read_parquet_rows(reader, &object->blob, by_name ? by_name : wanted, exactly, visit_live_rows, &reading,
                               err);
    if (rc == 0)
        rc = check_count(reading.rows, file->rows, "rows", err);
    buf_free(&reading.deleted);
    column_free(reading.kept);
    return rc == ERR_DAMAGED || rc == -EOPNOTSUPP ? error_prefix(err, rc, "the data file %s/%s", location, key) : rc;
}

int read_live_file(struct delta_table *table, struct parquet_reader *reader, const struct live_file *file,
                   const struct field *wanted, row_visitor *visit, void *context, struct error *err) {
    return read_checked(table, reader, file, wanted, false, visit, context, err);
}

bool has_foreign_rows(const struct live_file *file) {
    const char *name = key_name(file->key);
    return !g_str_has_prefix(name, DATA_FILE_PREFIX) || g_str_has_prefix(name, FOREIGN_COPY_PREFIX);
}

struct data_file *data_file_beside(const struct delta_table *table, const struct live_file *file) {
    AUTO_ARENA arena = {0};
    g_auto(GStrv) columns = physical_partition_columns(table);
    struct data_file *made = data_file_new((const char *const *)columns, partition_values_of(table, file, &arena));
    if (has_foreign_rows(file)) {
        g_autofree char *key = made->key;
        const char *name = key_name(key);
        made->key =
            g_strdup_printf("%.*s" FOREIGN_COPY_PREFIX "%s", (int)(name - key), key, name + strlen(DATA_FILE_PREFIX));
    }
    return made;
}

int rewrite_begin(struct file_rewrite *rewrite, struct delta_table *table, const struct field *schema,
                  const struct live_file *like, struct error *err) {
    return rewrite_begin_at(rewrite, table, schema, data_file_beside(table, like), err);
}

int rewrite_begin_at(struct file_rewrite *rewrite, struct delta_table *table, const struct field *schema,
                     struct data_file *file, struct error *err) {
    *rewrite = (struct file_rewrite){.table = table, .schema = schema, .file = file};
    TRY(upload_begin(table->store, rewrite->file->key, &rewrite->upload, err));
    rewrite->writer = parquet_writer_new(
        &(struct parquet_settings){.schema = schema, .compression = table->compression, .encodings = table->encodings},
        rewrite->upload);
    return 0;
}

int rewrite_read(const struct file_rewrite *rewrite, struct parquet_reader *reader, const struct live_file *file,
                 row_visitor *visit, void *context, struct error *err) {
    return read_checked(rewrite->table, reader, file, rewrite->schema, true, visit, context, err);
}

int rewrite_append(void *rewrite, const struct column *rows, struct error *err) {
    return parquet_writer_append(((struct file_rewrite *)rewrite)->writer, rows, err);
}

int rewrite_finish(struct file_rewrite *rewrite, struct data_file **file, struct error *err) {
    const struct parquet_summary *summary;
    TRY(parquet_writer_finish(rewrite->writer, 0, &summary, err));
    data_file_describe(rewrite->file, rewrite->table, rewrite->schema, summary);
    TRY(upload_finish(g_steal_pointer(&rewrite->upload), err));
    *file = g_steal_pointer(&rewrite->file);
    return 0;
}

void rewrite_clear(struct file_rewrite *rewrite) {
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
