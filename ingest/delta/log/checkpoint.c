/* Rows are turned into the JSON of the log and back, so that actions are understood in one place only. */
#include "ingest/delta/log/checkpoint.h"

#include "ingest/delta/log/parquet_rows.h"
#include "ingest/delta/log/parsed_stats.h"
#include "ingest/delta/log/properties.h"
#include "ingest/schema/types/render.h"

#include <inttypes.h>

enum { ROWS_AT_A_TIME = 1024 };
/* Vacuum learns of another engine's replaced files from their tombstones, so those outlast the retention a little. */
static const int64_t TOMBSTONE_GRACE = 2 * G_TIME_SPAN_DAY;

/* An array is of strings, and a map from string to string. */
static const struct {
    int depth;
    const char *name;
    enum type_kind kind;
} layout[] = {
#define DELETION_VECTOR                                                                                      \
    {1, "deletionVector", TYPE_STRUCT}, {2, "storageType", TYPE_STRING}, {2, "pathOrInlineDv", TYPE_STRING}, \
        {2, "offset", TYPE_INT}, {2, "sizeInBytes", TYPE_INT}, {                                             \
        2, "cardinality", TYPE_LONG                                                                          \
    }
// clang-format off
#define ROW_TRACKING {1, "baseRowId", TYPE_LONG}, {1, "defaultRowCommitVersion", TYPE_LONG}
    {0, "protocol", TYPE_STRUCT}, {1, "minReaderVersion", TYPE_INT}, {1, "minWriterVersion", TYPE_INT},
        {1, "readerFeatures", TYPE_ARRAY}, {1, "writerFeatures", TYPE_ARRAY},
    {0, "metaData", TYPE_STRUCT}, {1, "id", TYPE_STRING}, {1, "name", TYPE_STRING}, {1, "description", TYPE_STRING},
        {1, "format", TYPE_STRUCT}, {2, "provider", TYPE_STRING}, {2, "options", TYPE_MAP},
        {1, "schemaString", TYPE_STRING}, {1, "partitionColumns", TYPE_ARRAY}, {1, "configuration", TYPE_MAP},
        {1, "createdTime", TYPE_LONG},
    {0, "txn", TYPE_STRUCT}, {1, "appId", TYPE_STRING}, {1, "version", TYPE_LONG}, {1, "lastUpdated", TYPE_LONG},
    {0, "domainMetadata", TYPE_STRUCT}, {1, "domain", TYPE_STRING}, {1, "configuration", TYPE_STRING},
        {1, "removed", TYPE_BOOLEAN},
    {0, "add", TYPE_STRUCT}, {1, "path", TYPE_STRING}, {1, "partitionValues", TYPE_MAP}, {1, "size", TYPE_LONG},
        {1, "modificationTime", TYPE_LONG}, {1, "dataChange", TYPE_BOOLEAN}, {1, "stats", TYPE_STRING},
        {1, "tags", TYPE_MAP}, DELETION_VECTOR, ROW_TRACKING, {1, "clusteringProvider", TYPE_STRING},
    {0, "remove", TYPE_STRUCT}, {1, "path", TYPE_STRING}, {1, "deletionTimestamp", TYPE_LONG},
        {1, "dataChange", TYPE_BOOLEAN}, {1, "extendedFileMetadata", TYPE_BOOLEAN}, {1, "partitionValues", TYPE_MAP},
        {1, "size", TYPE_LONG}, DELETION_VECTOR, ROW_TRACKING,
    {0, "sidecar", TYPE_STRUCT}, {1, "path", TYPE_STRING},
    // clang-format on
};

/* The actions that come before `until`, or all for NULL. */
static struct field *checkpoint_schema(const char *until) {
    const struct type string = {.kind = TYPE_STRING};
    struct field *parents[4] = {field_new("", (struct type){.kind = TYPE_STRUCT})};
    for (size_t i = 0; i < G_N_ELEMENTS(layout) && g_strcmp0(layout[i].name, until) != 0; i++) {
        struct field *field = field_new(layout[i].name, (struct type){.kind = layout[i].kind});
        parents[layout[i].depth + 1] = field_add(parents[layout[i].depth], field);
        if (layout[i].kind == TYPE_MAP)
            field_add(field, field_new("key", string))->required = true;
        if (layout[i].kind > TYPE_STRUCT)
            field_add(field, field_new(layout[i].kind == TYPE_MAP ? "value" : "element", string));
    }
    return parents[0];
}

struct checkpoint_reading {
    struct snapshot *snapshot;
    const struct field *schema;
    bool lacks_statistics; /* as JSON, for some file */
};

static int apply_rows(void *context, const struct column *rows, struct error *err) {
    struct checkpoint_reading *reading = context;
    struct snapshot *snapshot = reading->snapshot;
    const struct field *schema = reading->schema;
    AUTO_BUF json = {0};
    AUTO_ARENA arena = {0};
    for (size_t i = 0; i < schema->child_count; i++) {
        ssize_t statistics = field_find(schema->children[i], "stats");
        for (size_t row = 0; row < rows->length; row++) {
            if (column_is_null(rows->children[i], row))
                continue;
            reading->lacks_statistics |=
                statistics >= 0 && column_is_null(rows->children[i]->children[statistics], row);
            json.len = 0;
            arena_reset(&arena);
            render_json(&json, schema->children[i], rows->children[i], row);
            TRY(snapshot_apply(snapshot, schema->children[i]->name, (struct json_value){TAG_OBJECT, buf_span(&json)},
                               -1, &arena, err));
        }
    }
    return 0;
}

static int read_rows(struct store *store, const char *key, struct snapshot *snapshot, struct error *err) {
    g_autoptr(Field) schema = checkpoint_schema(snapshot->files ? NULL : "add");
    g_autoptr(Object) object = NULL;
    TRY(object_open(store, key, -1, &object, err));
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    struct checkpoint_reading reading = {.snapshot = snapshot, .schema = schema};
    TRY(read_parquet(reader, &object->blob, schema, apply_rows, &reading, err));
    return reading.lacks_statistics ? parsed_stats_apply(reader, &object->blob, snapshot, err) : 0;
}

static int read_lines(struct store *store, const char *key, struct snapshot *snapshot, struct error *err) {
    AUTO_BUF lines = {0};
    TRY(store_get(store, key, &lines, err));
    return snapshot_apply_commit(snapshot, buf_span(&lines), -1, err);
}

static int read_part(struct store *store, const char *key, struct snapshot *snapshot, struct error *err) {
    int rc = (g_str_has_suffix(key, ".json") ? read_lines : read_rows)(store, key, snapshot, err);
    return error_prefix(err, rc, "cannot read the checkpoint %s/%s", store_location(store), key);
}

/* However a sidecar's path is spelled, it lies in the table's own folder for them. */
static int read_sidecars(struct store *store, struct snapshot *snapshot, struct error *err) {
    for (size_t i = 0, count = snapshot->sidecars->len; i < count; i++) {
        g_autofree char *name = g_path_get_basename(snapshot->sidecars->pdata[i]);
        g_autofree char *key = g_strconcat(LOG_FOLDER "/_sidecars/", name, NULL);
        TRY(read_part(store, key, snapshot, err));
    }
    return 0;
}

int checkpoint_read(struct store *store, const struct log_entry *entry, struct snapshot *snapshot, struct error *err) {
    int64_t version = entry->version, parts = entry->parts;
    for (int64_t part = 1; part <= MAX(parts, 1); part++) {
        g_autofree char *suffix =
            parts ? g_strdup_printf(".checkpoint.%010" PRId64 ".%010" PRId64 ".parquet", part, parts)
                  : g_strdup(*entry->suffix ? entry->suffix : ".checkpoint.parquet");
        g_autofree char *key = log_key(version, suffix);
        TRY(read_part(store, key, snapshot, err));
    }
    TRY(read_sidecars(store, snapshot, err));
    if (!snapshot->protocol_action || !snapshot->metadata.action)
        return error_set(err, ERR_DAMAGED, "checkpoint %" PRId64 " of %s has no protocol or no metaData", version,
                         store_location(store));
    return 0;
}

/* Appends one row. A value of the wrong kind is null. */
static void fill(struct column *column, struct json_value value, struct arena *arena) {
    enum type_kind kind = column->type.kind;
    int64_t integer;
    if (kind == TYPE_STRING && value.tag == TAG_STRING) {
        column_append(column, TAG_VALUE, &value.text);
    } else if (kind == TYPE_BOOLEAN && value.tag == TAG_BOOLEAN) {
        /* Nothing in a checkpoint is a change. */
        uint8_t truth = value.text.data[0] == 't' && !g_str_equal(column->name, "dataChange");
        column_append(column, TAG_VALUE, &truth);
    } else if ((kind == TYPE_LONG || kind == TYPE_INT) && value_integer(value, &integer)) {
        column_append(column, TAG_VALUE, kind == TYPE_LONG ? (void *)&integer : &(int32_t){(int32_t)integer});
    } else if (kind < TYPE_STRUCT || value.tag != (kind == TYPE_ARRAY ? TAG_ARRAY : TAG_OBJECT)) {
        column_pad(column, column->length + 1);
    } else {
        struct json_members members = members_of(value, arena);
        for (size_t i = 0; kind == TYPE_STRUCT && i < column->child_count; i++)
            fill(column->children[i], member_value(members, column->children[i]->name), arena);
        for (size_t i = 0; kind != TYPE_STRUCT && i < members.count; i++) {
            if (kind == TYPE_MAP)
                column_append(column->children[0], TAG_VALUE, (struct span[]){span_of(members.each[i].name)});
            fill(column->children[kind == TYPE_MAP], members.each[i].value, arena);
        }
        column_pad(column, column->length + 1);
        column->tags[column->length - 1] = TAG_VALUE;
        if (kind != TYPE_STRUCT)
            column->offsets[column->length] = column->children[0]->length;
    }
}

struct checkpoint_writer {
    struct parquet_writer *writer;
    struct column *rows;
    struct arena arena;
};

static int flush(struct checkpoint_writer *sheet, struct error *err) {
    int rc = sheet->rows->length ? parquet_writer_append(sheet->writer, sheet->rows, err) : 0;
    column_truncate(sheet->rows, 0);
    arena_reset(&sheet->arena);
    return rc;
}

static int add_row(struct checkpoint_writer *sheet, const char *kind, const char *body, struct error *err) {
    struct json_value value = {TAG_OBJECT, arena_copy(&sheet->arena, span_of(body))};
    for (size_t i = 0; i < sheet->rows->child_count; i++)
        if (g_str_equal(sheet->rows->children[i]->name, kind))
            fill(sheet->rows->children[i], value, &sheet->arena);
    column_pad(sheet->rows, sheet->rows->length + 1);
    return sheet->rows->length < ROWS_AT_A_TIME ? 0 : flush(sheet, err);
}

static int add_transaction(struct checkpoint_writer *sheet, const char *app, const struct transaction *transaction,
                           struct error *err) {
    AUTO_BUF body = {0};
    append_transaction_body(app, transaction->version, transaction->updated, &body);
    return add_row(sheet, "txn", buf_text(&body), err);
}

static int add_tombstone(struct checkpoint_writer *sheet, const struct tombstone *tombstone, struct error *err) {
    if (tombstone->action)
        return add_row(sheet, "remove", tombstone->action, err);
    g_autofree char *path = path_of_key(tombstone->identity);
    g_autofree char *body = g_strdup_printf("{\"path\":\"%s\",\"deletionTimestamp\":%" PRId64
                                            ",\"dataChange\":false,\"extendedFileMetadata\":false}",
                                            path, tombstone->deleted / 1000);
    return add_row(sheet, "remove", body, err);
}

/* Also forgets the tombstones that have expired. */
static int add_rows(struct checkpoint_writer *sheet, struct snapshot *snapshot, struct error *err) {
    TRY(add_row(sheet, "protocol", snapshot->protocol_action, err));
    TRY(add_row(sheet, "metaData", snapshot->metadata.action, err));
    GHashTableIter each;
    void *key, *value;
    for (g_hash_table_iter_init(&each, snapshot->transactions); g_hash_table_iter_next(&each, &key, &value);)
        TRY(add_transaction(sheet, key, value, err));
    for (g_hash_table_iter_init(&each, snapshot->domains); g_hash_table_iter_next(&each, NULL, &value);)
        TRY(add_row(sheet, "domainMetadata", value, err));
    g_autoptr(GPtrArray) files = snapshot_files(snapshot);
    for (size_t i = 0; i < files->len; i++)
        TRY(add_row(sheet, "add", ((struct live_file *)files->pdata[i])->action, err));
    int64_t expired = g_get_real_time() - property_file_retention(snapshot) - TOMBSTONE_GRACE;
    for (g_hash_table_iter_init(&each, snapshot->tombstones); g_hash_table_iter_next(&each, NULL, &value);) {
        if (((struct tombstone *)value)->deleted < expired)
            g_hash_table_iter_remove(&each);
        else
            TRY(add_tombstone(sheet, value, err));
    }
    return flush(sheet, err);
}

int checkpoint_encode(struct snapshot *snapshot, struct buf *out, int64_t *rows, struct error *err) {
    g_autoptr(Field) schema = checkpoint_schema("sidecar");
    g_autoptr(Column) columns = column_for_field(schema);
    struct upload *upload = upload_to_memory(out);
    struct checkpoint_writer sheet = {
        .writer =
            parquet_writer_new(&(struct parquet_settings){.schema = schema, .compression = COMPRESSION_SNAPPY}, upload),
        .rows = columns,
    };
    const struct parquet_summary *summary = NULL;
    int rc = add_rows(&sheet, snapshot, err);
    if (rc == 0)
        rc = parquet_writer_finish(sheet.writer, 0, &summary, err);
    *rows = rc == 0 ? summary->rows : 0;
    parquet_writer_free(sheet.writer);
    upload_abort(upload);
    arena_free(&sheet.arena);
    return rc;
}

int checkpoint_write(struct delta_table *table, struct error *err) {
    int64_t version = table->snapshot.version, rows;
    AUTO_BUF bytes = {0};
    TRY(checkpoint_encode(&table->snapshot, &bytes, &rows, err));
    g_autofree char *key = log_key(version, ".checkpoint.parquet");
    /* On its own a checkpoint would bring a dropped table back, without its data. */
    g_autofree char *head_key = log_key(version, ".json");
    struct object_info head;
    int rc = store_stat(table->store, head_key, &head, err);
    if (rc == -ENOENT || (rc == 0 && !g_str_equal(head.version, table->head.version)))
        return 0;
    TRY(rc);
    rc = store_put(table->store, key, buf_span(&bytes), true, err);
    if (rc < 0 && rc != -EEXIST)
        return rc;
    table->checkpoint_version = version;
    if (rc == -EEXIST || log_checkpoint_hint(table) > version)
        return 0;
    g_autofree char *hint = g_strdup_printf("{\"version\":%" PRId64 ",\"size\":%" PRId64 "}", version, rows);
    TRY(delete_checksum(table->store, LAST_CHECKPOINT_KEY, err));
    return store_put(table->store, LAST_CHECKPOINT_KEY, span_of(hint), false, err);
}
