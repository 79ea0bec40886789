#include "ingest/delta/data/change_feed.h"

#include "ingest/delta/log/properties.h"
#include "ingest/schema/types/scratch.h"

static const struct type string_type = {.kind = TYPE_STRING};

bool change_feed_is_on(const struct snapshot *snapshot) {
    return property_is_true(snapshot, "delta.enableChangeDataFeed");
}

int change_file_begin(struct change_file *file, struct delta_table *table, const struct field *stored,
                      struct data_file *place, const char *change, struct error *err) {
    *file = (struct change_file){.schema = field_copy(stored), .change = change};
    field_add(file->schema, field_new("_change_type", string_type));
    g_autofree char *key = place->key;
    place->key = g_strconcat(CHANGE_DATA_FOLDER, key, NULL);
    return rewrite_begin_at(&file->rewrite, table, file->schema, place, err);
}

int change_file_append(void *context, const struct column *rows, struct error *err) {
    struct change_file *file = context;
    AUTO_ARENA arena = {0};
    struct column *change = arena_column(&arena, string_type, 1);
    change->constant = true;
    change->length = rows->length;
    change->tags[0] = TAG_VALUE;
    change->spans[0] = arena_copy(&arena, span_of(file->change));
    struct column view = *rows;
    view.child_count = file->schema->child_count;
    view.children = arena_alloc(&arena, view.child_count * sizeof *view.children);
    memcpy(view.children, rows->children, (view.child_count - 1) * sizeof *view.children);
    view.children[view.child_count - 1] = change;
    return parquet_writer_append(file->rewrite.writer, &view, err);
}

void change_file_clear(struct change_file *file) {
    rewrite_clear(&file->rewrite);
    field_free(file->schema);
}

int change_file_of_added(struct delta_table *table, const struct field *stored, const struct data_file *added,
                         struct data_file **inserts, struct error *err) {
    AUTO_CHANGE_FILE file = {0};
    g_autoptr(Object) object = NULL;
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    TRY(change_file_begin(
        &file, table, stored,
        data_file_new((const char *const *)added->partition_columns, (const char *const *)added->partition_values),
        "insert", err));
    TRY(object_open(table->store, added->key, added->size, &object, err));
    TRY(read_parquet(reader, &object->blob, stored, change_file_append, &file, err));
    return rewrite_finish(&file.rewrite, inserts, err);
}

void log_append_change(const struct data_file *file, struct buf *actions) {
    log_begin_file_action("cdc", file, actions);
    buf_append_text(actions, ",\"dataChange\":false}}\n");
}
