#include "ingest/delta/change/replacement.h"

#include "ingest/delta/change/merge.h"
#include "ingest/delta/change/retraction.h"
#include "ingest/delta/data/change_feed.h"
#include "ingest/delta/log/features.h"
#include "ingest/delta/log/physical.h"

/* A row that is retracted outlasts no row of a merge, so it is chosen first. */
enum { CHOOSER_OF_RETRACTION, CHOOSER_OF_MERGE };

struct replacement {
    struct delta_table *table;
    const struct delta_batch *batch;
    struct row_retraction *retraction; /* or NULL */
    struct merge *merge;               /* or NULL */
    struct row_removal *removal;
    GPtrArray *inserts; /* struct data_file: the rows that this try adds, for the change data feed */
};

struct replacement *replacement_new(struct delta_table *table, const struct delta_batch *batch) {
    bool merges = table->options->write_mode == WRITE_MODE_MERGE && batch->file_count > 0;
    struct replacement made = {table, batch, retraction_new(table, batch),
                               .merge = merges ? merge_new(table, batch) : NULL};
    if (!made.retraction && !made.merge && !batch->replaces_all)
        return NULL;
    struct removal_settings settings = {.progress = batch->progress};
    if (made.retraction)
        settings.choosers[CHOOSER_OF_RETRACTION] = retraction_chooser(made.retraction);
    if (made.merge)
        settings.choosers[CHOOSER_OF_MERGE] = merge_chooser(made.merge);
    made.removal = removal_new(table, &settings);
    made.inserts = g_ptr_array_new_with_free_func((GDestroyNotify)data_file_free);
    return g_memdup2(&made, sizeof made);
}

static void discard_inserts(struct replacement *replacement) {
    while (replacement->inserts->len > 0)
        discard_data_file(replacement->table,
                          g_ptr_array_steal_index(replacement->inserts, replacement->inserts->len - 1));
}

void replacement_finish(struct replacement *replacement, int result) {
    if (!replacement)
        return;
    bool discard = delta_commit_was_refused(result);
    if (discard)
        discard_inserts(replacement);
    if (result == 0 && replacement->merge)
        merge_delete_unused(replacement->merge);
    g_ptr_array_unref(replacement->inserts);
    removal_free(replacement->removal, discard);
    merge_free(replacement->merge, discard);
    retraction_free(replacement->retraction);
    g_free(replacement);
}

void replacement_begin_commit(const struct replacement *replacement, struct buf *actions) {
    if (replacement->merge)
        log_begin_commit(replacement->table, "MERGE", "{}", false, actions);
    else if (replacement->batch->file_count == 0)
        log_begin_commit(replacement->table, "DELETE", "{}", false, actions);
    else
        log_begin_commit(replacement->table, "WRITE", "{\"mode\":\"Overwrite\"}", false, actions);
}

/* The change data feed needs no files of its own for this: its readers take whole files as they come and go. */
static int remove_every_file(const struct delta_table *table, struct buf *actions, struct error *err) {
    g_autoptr(GPtrArray) files = snapshot_files(&table->snapshot);
    if (files->len > 0)
        TRY(features_check_removable(table, err));
    for (size_t i = 0; i < files->len; i++)
        log_append_remove(files->pdata[i], true, actions);
    return 0;
}

static int append_inserts(struct replacement *replacement, const GPtrArray *added, struct buf *actions,
                          struct error *err) {
    for (size_t i = 0; i < added->len; i++) {
        g_autoptr(Field) stored = physical_stored(&replacement->table->snapshot, replacement->batch->schema);
        struct data_file *inserts;
        TRY(change_file_of_added(replacement->table, stored, added->pdata[i], &inserts, err));
        g_ptr_array_add(replacement->inserts, inserts);
        log_append_change(inserts, actions);
    }
    return 0;
}

/* Returns 1 if the commit has files of the change data feed. */
static int remove_chosen_rows(struct replacement *replacement, struct buf *actions, struct error *err) {
    if (replacement->table->snapshot.version < 0)
        return 0;
    TRY(removal_prepare(replacement->removal, err));
    g_autoptr(GArray) notes = removal_notes(replacement->removal, CHOOSER_OF_RETRACTION);
    if (replacement->retraction)
        TRY(retraction_check_deleted(replacement->retraction, notes, err));
    return removal_append_actions(replacement->removal, actions);
}

int replacement_append_actions(struct replacement *replacement, struct buf *actions, struct error *err) {
    const struct delta_batch *batch = replacement->batch;
    discard_inserts(replacement);
    if (replacement->merge)
        TRY(merge_prepare(replacement->merge, err));
    int has_changes = batch->replaces_all ? remove_every_file(replacement->table, actions, err)
                                          : remove_chosen_rows(replacement, actions, err);
    TRY(has_changes);
    g_autoptr(GPtrArray) added = g_ptr_array_new();
    g_autoptr(GArray) notes = removal_notes(replacement->removal, CHOOSER_OF_MERGE);
    if (replacement->merge)
        TRY(merge_surviving_files(replacement->merge, notes, added, err));
    for (size_t i = 0; !replacement->merge && i < batch->file_count; i++)
        g_ptr_array_add(added, batch->files[i]);
    for (size_t i = 0; i < added->len; i++)
        log_append_add(added->pdata[i], true, actions);
    return has_changes ? append_inserts(replacement, added, actions, err) : 0;
}
