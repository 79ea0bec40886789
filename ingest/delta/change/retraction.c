#include "ingest/delta/change/retraction.h"

#include "ingest/delta/change/deleted_rows.h"

#include <stdlib.h>

struct row_retraction {
    struct delta_table *table;
    const struct delta_batch *batch;
    GArray *ids; /* struct span, sorted */
};

static int compare_spans(const void *left, const void *right) {
    const struct span *a = left, *b = right;
    int order = a->len && b->len ? memcmp(a->data, b->data, MIN(a->len, b->len)) : 0;
    return order ? order : (a->len > b->len) - (a->len < b->len);
}

struct row_retraction *retraction_new(struct delta_table *table, const struct delta_batch *batch) {
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(struct span));
    for (size_t i = 0; i < batch->entry_count; i++)
        if (batch->entries[i].kind == OUTCOME_REMOVED)
            g_array_append_vals(ids, (struct span[]){span_of(batch->entries[i].id)}, 1);
    if (ids->len == 0)
        return NULL;
    g_array_sort(ids, compare_spans);
    struct row_retraction *retraction = g_new(struct row_retraction, 1);
    *retraction = (struct row_retraction){table, batch, g_steal_pointer(&ids)};
    return retraction;
}

void retraction_free(struct row_retraction *retraction) {
    if (retraction)
        g_array_unref(retraction->ids);
    g_free(retraction);
}

/* The position of `id` among the retracted ids, or -1. */
static ssize_t find_id(const struct row_retraction *retraction, struct span id) {
    const struct span *all = (const struct span *)retraction->ids->data;
    const struct span *found = bsearch(&id, all, retraction->ids->len, sizeof id, compare_spans);
    return found ? found - all : -1;
}

/* Another engine may have cut the upper bound without raising it, so it stands for anything that starts with it. */
static bool any_id_within(const struct row_retraction *retraction, struct span low, struct span high) {
    for (size_t i = 0; i < retraction->ids->len; i++) {
        struct span id = g_array_index(retraction->ids, struct span, i);
        if (compare_spans(&id, &low) >= 0)
            return compare_spans(&(struct span){id.data, MIN(id.len, high.len)}, &high) <= 0;
    }
    return false;
}

static bool may_hold(const struct row_retraction *retraction, const struct live_file *file,
                     const struct field *only_ids) {
    AUTO_ARENA arena = {0};
    struct json_members statistics = members_in(member_text(live_file_action(file, &arena), "stats"), &arena);
    bool unknown = false;
    for (size_t i = 0; i < only_ids->child_count; i++) {
        const char *column = only_ids->children[i]->name, *id = only_ids->children[i]->children[0]->name;
        const char *min = member_text(member_members(member_members(statistics, "minValues"), column), id);
        const char *max = member_text(member_members(member_members(statistics, "maxValues"), column), id);
        if (!min || !max)
            unknown = true;
        else if (any_id_within(retraction, span_of(min), span_of(max)))
            return true;
        else if (member_integer(member_members(member_members(statistics, "nullCount"), column), id, -1) == 0)
            return false; /* every row has its id in this column */
    }
    return unknown;
}

struct retraction_marking {
    const struct row_retraction *retraction;
    struct row_choice *choice;
    int64_t next_row;
};

static void count_row(GArray *notes, size_t id) {
    if (notes->len == 0 || g_array_index(notes, struct file_note, notes->len - 1).subject != id)
        g_array_append_vals(notes, &(struct file_note){.subject = id}, 1);
    g_array_index(notes, struct file_note, notes->len - 1).rows++;
}

static int mark_rows(void *context, const struct column *rows, G_GNUC_UNUSED struct error *err) {
    struct retraction_marking *marking = context;
    for (size_t i = 0; i < rows->child_count; i++) {
        const struct column *ids = delivery_ids(rows, (struct id_place){i, 0});
        for (size_t row = 0; row < rows->length; row++) {
            ssize_t id = column_is_null(ids, row) ? -1 : find_id(marking->retraction, ids->spans[row]);
            if (id < 0)
                continue;
            marks_set(&marking->choice->marks, marking->next_row + (int64_t)row);
            count_row(marking->choice->notes, (size_t)id);
        }
    }
    marking->choice->marks.rows = marking->next_row += (int64_t)rows->length;
    return 0;
}

/* The table's metadata columns, with nothing but their delivery ids. */
static struct field *schema_of_ids(const struct delta_table *table) {
    g_autoptr(Field) schema = stored_schema(table);
    g_autoptr(GArray) places = find_delivery_ids(table);
    struct field *only_ids = field_new("", schema->type);
    for (size_t i = 0; i < places->len; i++) {
        struct id_place place = g_array_index(places, struct id_place, i);
        const struct field *holder = schema->children[place.holder];
        struct field *copy = field_add(only_ids, field_new(holder->name, holder->type));
        copy->id = holder->id;
        field_add(copy, field_copy(holder->children[place.id]));
    }
    return only_ids;
}

static int choose(void *context, const struct live_file *file, struct row_choice *choice, struct error *err) {
    const struct row_retraction *retraction = context;
    struct delta_table *table = retraction->table;
    g_autoptr(Field) only_ids = schema_of_ids(table);
    if (only_ids->child_count == 0)
        return error_set(err, -EOPNOTSUPP,
                         "%s has no column %s." DELIVERY_ID_FIELD " to find the rows by; check metadataColumn",
                         store_location(table->store), table->metadata_column);
    if (!may_hold(retraction, file, only_ids))
        return 0;
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    return read_live_file(table, reader, file, only_ids, mark_rows, &(struct retraction_marking){retraction, choice, 0},
                          err);
}

struct chooser retraction_chooser(struct row_retraction *retraction) {
    return (struct chooser){choose, retraction};
}

int retraction_check_deleted(const struct row_retraction *retraction, const GArray *notes, struct error *err) {
    const struct job *job = retraction->batch->job;
    if (!job)
        return 0;
    g_autofree int64_t *by_id = g_new0(int64_t, retraction->ids->len), *found = g_new0(int64_t, job->removal_count);
    for (size_t i = 0; i < notes->len; i++)
        by_id[g_array_index(notes, struct file_note, i).subject] += g_array_index(notes, struct file_note, i).rows;
    for (size_t i = 0; i < job->removal_count; i++)
        found[i] = by_id[find_id(retraction, span_of(job->removals[i].id))];
    return deleted_rows_check(retraction->table, job, found, retraction->batch->refused_removal, err);
}
