#include "ingest/delta/change/retraction.h"

#include "ingest/delta/change/deleted_rows.h"
#include "ingest/delta/change/id_search.h"

struct row_retraction {
    struct delta_table *table;
    const struct delta_batch *batch;
    GArray *ids; /* struct span, sorted */
};

struct row_retraction *retraction_new(struct delta_table *table, const struct delta_batch *batch) {
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(struct span));
    for (size_t i = 0; i < batch->entry_count; i++)
        if (batch->entries[i].kind == OUTCOME_REMOVED)
            g_array_append_vals(ids, (struct span[]){span_of(batch->entries[i].id)}, 1);
    if (ids->len == 0)
        return NULL;
    id_search_sort(ids);
    struct row_retraction *retraction = g_new(struct row_retraction, 1);
    *retraction = (struct row_retraction){table, batch, g_steal_pointer(&ids)};
    return retraction;
}

void retraction_free(struct row_retraction *retraction) {
    if (retraction)
        g_array_unref(retraction->ids);
    g_free(retraction);
}

struct retraction_marking {
    const struct row_retraction *retraction;
    struct row_choice *choice;
    bool is_foreign;
    int64_t next_row;
};

static void count_row(GArray *notes, size_t id, bool is_foreign) {
    if (notes->len == 0 || g_array_index(notes, struct file_note, notes->len - 1).subject != id)
        g_array_append_vals(notes, &(struct file_note){.subject = id, .is_foreign = is_foreign}, 1);
    g_array_index(notes, struct file_note, notes->len - 1).rows++;
}

static int mark_rows(void *context, const struct column *rows, G_GNUC_UNUSED struct error *err) {
    struct retraction_marking *marking = context;
    for (size_t i = 0; i < rows->child_count; i++) {
        const struct column *ids = delivery_ids(rows, (struct id_place){i, 0});
        for (size_t row = 0; row < rows->length; row++) {
            ssize_t id = column_is_null(ids, row) ? -1 : id_search_find(marking->retraction->ids, ids->spans[row]);
            if (id < 0)
                continue;
            marks_set(&marking->choice->marks, marking->next_row + (int64_t)row);
            count_row(marking->choice->notes, (size_t)id, marking->is_foreign);
        }
    }
    marking->choice->marks.rows = marking->next_row += (int64_t)rows->length;
    return 0;
}

static int choose(void *context, const struct live_file *file, struct row_choice *choice, struct error *err) {
    const struct row_retraction *retraction = context;
    struct delta_table *table = retraction->table;
    g_autoptr(Field) only_ids = id_search_schema(table);
    if (only_ids->child_count == 0)
        return error_set(err, -EOPNOTSUPP,
                         "%s has no column %s." DELIVERY_ID_FIELD " to find the rows by; check metadataColumn",
                         store_location(table->store), table->metadata_column);
    if (!id_search_may_hold(retraction->ids, 0, retraction->ids->len, file, only_ids))
        return 0;
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    struct retraction_marking marking = {retraction, choice, .is_foreign = has_foreign_rows(file)};
    return read_live_file(table, reader, file, only_ids, mark_rows, &marking, err);
}

struct chooser retraction_chooser(struct row_retraction *retraction) {
    return (struct chooser){choose, retraction};
}

int retraction_check_deleted(const struct row_retraction *retraction, const GArray *notes, struct error *err) {
    const struct delta_batch *batch = retraction->batch;
    const struct job *job = batch->job;
    if (!job)
        return 0;
    g_autofree int64_t *rows = g_new0(int64_t, retraction->ids->len);
    g_autofree struct edit_inquiry *edits = g_new0(struct edit_inquiry, retraction->ids->len);
    for (size_t i = 0; i < notes->len; i++) {
        const struct file_note *note = &g_array_index(notes, struct file_note, i);
        rows[note->subject] += note->rows;
        edits[note->subject].is_asked |= note->is_foreign;
    }
    for (const struct removed_delivery *removal = job->removals; removal < job->removals + job->removal_count;
         removal++) {
        struct edit_inquiry *inquiry = &edits[id_search_find(retraction->ids, span_of(removal->id))];
        inquiry->is_asked &= removal->purpose != REMOVAL_RESTORES_DELETED;
        inquiry->loaded_version = removal->table_version;
    }
    TRY(edits_find(retraction->table, retraction->ids, edits, &batch->progress, err));
    g_autofree struct held_rows *held = g_new(struct held_rows, job->removal_count);
    for (size_t i = 0; i < job->removal_count; i++) {
        ssize_t id = id_search_find(retraction->ids, span_of(job->removals[i].id));
        held[i] = (struct held_rows){rows[id], edits[id].verdict};
    }
    return deleted_rows_check(retraction->table, job, held, batch->refused_removal, err);
}
