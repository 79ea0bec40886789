#include "ingest/delta/change/pending.h"

struct delta_table table_as_planned(const struct delta_table *table, const struct delta_batch *batch) {
    struct delta_table planned = *table;
    planned.snapshot.metadata.schema = (struct field *)batch->schema;
    planned.snapshot.metadata.partition_columns = (char **)batch->partition_columns;
    return planned;
}

int pending_files_init(struct pending_files *pending, const struct delta_batch *batch, struct error *err) {
    snapshot_init(&pending->owner, true);
    pending->files = g_ptr_array_new();
    AUTO_BUF adds = {0};
    for (size_t i = 0; i < batch->file_count; i++)
        log_append_add(batch->files[i], true, &adds);
    TRY(snapshot_apply_commit(&pending->owner, buf_span(&adds), 0, err));
    for (size_t i = 0; i < batch->file_count; i++)
        g_ptr_array_add(pending->files, g_hash_table_lookup(pending->owner.files, batch->files[i]->key));
    return 0;
}

void pending_files_clear(struct pending_files *pending) {
    if (!pending->files)
        return;
    g_ptr_array_unref(pending->files);
    snapshot_clear(&pending->owner);
}
