/* A batch is loaded as for an append. Its keys are then indexed, and each row of the table is looked up there: it
 * either gives way to the batch's row, or outlasts it. A data file of the batch is written again only if it loses rows.
 *
 * The order of two rows does not depend on which was committed first, so batches may merge in any order, and twice. */
#include "ingest/delta/change/merge.h"

#include "ingest/delta/change/key_index.h"
#include "ingest/delta/change/pending.h"
#include "ingest/delta/data/each_file.h"
#include "ingest/delta/log/progress.h"

enum { KEYS_AT_ONCE = 32 };

/* One data file of the batch. */
struct incoming {
    struct row_marks repeated; /* its rows that a later one in the batch displaces */
    struct row_marks lost;     /* those, and the ones that the table's outlast */
    struct data_file *rest;    /* the others, if there are both */
};

struct merge {
    struct delta_table *table;
    const struct delta_batch *batch;
    struct pending_files pending;
    struct incoming *incoming;
    struct row_order batch_order, table_order; /* a row index tells apart only the rows of one delivery */
    struct scan_plan *key_columns;             /* each key alone, for its bounds */
    struct key_index *index;
    GHashTable *own_files; /* in a repair, whose batch is of live files: each one's struct incoming; otherwise NULL */
};

struct merge *merge_new(struct delta_table *table, const struct delta_batch *batch) {
    struct merge *merge = g_new(struct merge, 1);
    *merge = (struct merge){table, batch, .incoming = g_new0(struct incoming, batch->file_count)};
    return merge;
}

void merge_free(struct merge *merge, bool discard) {
    if (!merge)
        return;
    for (struct incoming *file = merge->incoming; file < merge->incoming + merge->batch->file_count; file++) {
        if (discard)
            discard_data_file(merge->table, g_steal_pointer(&file->rest));
        data_file_free(file->rest);
        buf_free(&file->repeated.bits);
        buf_free(&file->lost.bits);
    }
    for (size_t i = 0; merge->key_columns && i < merge->table_order.key_count; i++)
        scan_plan_clear(&merge->key_columns[i]);
    g_free(merge->key_columns);
    key_index_free(merge->index);
    g_clear_pointer(&merge->own_files, g_hash_table_unref);
    scan_plan_clear(&merge->batch_order.plan);
    scan_plan_clear(&merge->table_order.plan);
    pending_files_clear(&merge->pending);
    g_free(merge->incoming);
    g_free(merge);
}

struct merge_pass {
    struct merge *merge;
    uint32_t file;             /* of the batch */
    struct row_choice *choice; /* for a file of the table */
    int64_t next_row;
    struct buf keys[KEYS_AT_ONCE];
    struct arena arena;
};

static struct sql_row first_row(struct merge_pass *pass, const struct column *rows) {
    arena_reset(&pass->arena);
    return (struct sql_row){.columns = (const struct column *const *)rows->children, .arena = &pass->arena};
}

static int scan(struct merge_pass pass, const struct live_file *file, const struct row_order *order, row_visitor *visit,
                struct error *err) {
    struct delta_table planned = table_as_planned(pass.merge->table, pass.merge->batch);
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    int rc = scan_live_file(&planned, reader, file, order->plan.columns, visit, &pass, err);
    for (size_t i = 0; i < KEYS_AT_ONCE; i++)
        buf_free(&pass.keys[i]);
    arena_free(&pass.arena);
    return rc;
}

/* Of the `count` rows from `row` on. */
static int index_some_rows(struct merge_pass *pass, struct sql_row row, size_t count, struct error *err) {
    struct merge *merge = pass->merge;
    bool has_key[KEYS_AT_ONCE];
    uint64_t hashes[KEYS_AT_ONCE];
    struct sql_row ahead = row;
    for (size_t i = 0; i < count; i++, ahead.row++)
        if ((has_key[i] = row_order_key(&merge->batch_order, &ahead, &pass->keys[i])))
            hashes[i] = key_index_prefetch(merge->index, buf_span(&pass->keys[i]));
    for (size_t i = 0; i < count; i++, row.row++) {
        struct row_place place = {pass->file, (uint32_t)pass->next_row++}, displaced;
        if (!has_key[i] && merge->own_files)
            continue;
        if (!has_key[i])
            return error_set(err, ERR_DAMAGED, "a row has lost its key");
        struct rank rank = row_order_rank(&merge->batch_order, &row);
        if (key_index_add(merge->index, buf_span(&pass->keys[i]), hashes[i], &rank, place, &displaced))
            marks_set(&merge->incoming[displaced.file].repeated, displaced.row);
    }
    return 0;
}

static int index_rows(void *context, const struct column *rows, struct error *err) {
    struct merge_pass *pass = context;
    if (pass->next_row + (int64_t)rows->length > pass->merge->batch->files[pass->file]->rows)
        return error_set(err, ERR_DAMAGED, "it has more rows than were written");
    for (struct sql_row row = first_row(pass, rows); row.row < rows->length; row.row += KEYS_AT_ONCE)
        TRY(index_some_rows(pass, row, MIN(rows->length - row.row, KEYS_AT_ONCE), err));
    return 0;
}

static int compile(struct merge *merge, struct error *err) {
    struct delta_table planned = table_as_planned(merge->table, merge->batch);
    TRY(row_order_compile(&merge->batch_order, &planned, true, err));
    TRY(row_order_compile(&merge->table_order, &planned, false, err));
    g_auto(GStrv) keys = key_expressions(planned.options, merge->batch->schema);
    merge->key_columns = g_new0(struct scan_plan, merge->table_order.key_count);
    for (size_t i = 0; keys[i]; i++)
        TRY(scan_plan_compile(&merge->key_columns[i], merge->batch->schema, (const char *const[]){keys[i], NULL}, err));
    return 0;
}

int merge_prepare(struct merge *merge, struct error *err) {
    const struct delta_batch *batch = merge->batch;
    if (merge->index)
        return 0;
    int64_t rows = 0;
    for (size_t i = 0; i < batch->file_count; i++)
        rows += batch->files[i]->rows;
    if (rows > INT32_MAX)
        return error_set(err, ERR_SETTING, "a merge takes at most %d rows at once; set maxBytesPerTrigger lower",
                         INT32_MAX);
    TRY(compile(merge, err));
    if (!merge->pending.files)
        TRY(pending_files_init(&merge->pending, batch, err));
    merge->index = key_index_new(&merge->batch_order, (size_t)rows);
    for (uint32_t i = 0; i < batch->file_count; i++) {
        TRY(scan((struct merge_pass){merge, .file = i}, merge->pending.files->pdata[i], &merge->batch_order, index_rows,
                 err));
        TRY(progress_report(&batch->progress, i + 1, (int64_t)batch->file_count, err));
    }
    return 0;
}

static int look_up_rows(void *context, const struct column *rows, G_GNUC_UNUSED struct error *err) {
    struct merge_pass *pass = context;
    const struct merge *merge = pass->merge;
    struct row_marks *marks = &pass->choice->marks;
    for (struct sql_row row = first_row(pass, rows); row.row < rows->length; row.row++, pass->next_row++) {
        if (!row_order_key(&merge->table_order, &row, pass->keys))
            continue;
        ssize_t entry = key_index_find(merge->index, buf_span(pass->keys));
        if (entry < 0 || marks_have(marks, pass->next_row))
            continue;
        struct rank held = row_order_rank(&merge->table_order, &row), incoming = key_index_rank(merge->index, entry);
        if (row_order_compare(&merge->table_order, &incoming, &held) >= 0)
            marks_set(marks, pass->next_row);
        else
            g_array_append_vals(pass->choice->notes, &(struct file_note){.subject = (size_t)entry}, 1);
    }
    marks->rows = pass->next_row;
    return 0;
}

static bool may_hold_keys(struct merge *merge, const struct live_file *file) {
    AUTO_ARENA arena = {0};
    struct delta_table planned = table_as_planned(merge->table, merge->batch);
    struct sql_value low, high;
    for (size_t i = 0; i < merge->table_order.key_count; i++)
        if (live_file_bounds(&planned, file, merge->key_columns[i].columns, &arena, &low, &high) &&
            !key_index_has_within(merge->index, i, low, high))
            return false;
    return true;
}

static int choose(void *context, const struct live_file *file, struct row_choice *choice, struct error *err) {
    struct merge *merge = context;
    if ((merge->own_files && g_hash_table_contains(merge->own_files, file)) || !may_hold_keys(merge, file))
        return 0;
    return scan((struct merge_pass){merge, .choice = choice}, file, &merge->table_order, look_up_rows, err);
}

struct chooser merge_chooser(struct merge *merge) {
    return (struct chooser){choose, merge};
}

/* What was written for an earlier try stays good as long as the same rows are lost. */
static void find_lost_rows(struct merge *merge, const GArray *notes) {
    size_t count = merge->batch->file_count;
    g_autofree struct row_marks *lost = g_new0(struct row_marks, count);
    for (size_t i = 0; i < count; i++) {
        const struct row_marks *repeated = &merge->incoming[i].repeated;
        buf_append(&lost[i].bits, repeated->bits.data, repeated->bits.len);
        lost[i].marked = repeated->marked;
        lost[i].rows = merge->batch->files[i]->rows;
    }
    for (size_t i = 0; i < notes->len; i++) {
        struct row_place place = key_index_place(merge->index, g_array_index(notes, struct file_note, i).subject);
        marks_set(&lost[place.file], place.row);
    }
    for (size_t i = 0; i < count; i++) {
        struct incoming *file = &merge->incoming[i];
        if (!span_equal(buf_span(&file->lost.bits), buf_span(&lost[i].bits)))
            discard_data_file(merge->table, g_steal_pointer(&file->rest));
        buf_free(&file->lost.bits);
        file->lost = lost[i];
    }
}

static int write_survivors(void *context, const struct live_file *file, size_t index, struct error *err) {
    struct merge *merge = context;
    struct incoming *incoming = &merge->incoming[index];
    if (incoming->rest || incoming->lost.marked == 0 || incoming->lost.marked == incoming->lost.rows)
        return 0;
    struct delta_table planned = table_as_planned(merge->table, merge->batch);
    return marks_write_rest(&incoming->lost, &planned, file, &incoming->rest, err);
}

int merge_surviving_files(struct merge *merge, const GArray *notes, GPtrArray *files, struct error *err) {
    find_lost_rows(merge, notes);
    TRY(work_on_each_file(merge->table, merge->pending.files, write_survivors, merge, &merge->batch->progress, err));
    for (size_t i = 0; i < merge->batch->file_count; i++) {
        const struct incoming *incoming = &merge->incoming[i];
        if (incoming->lost.marked < incoming->lost.rows)
            g_ptr_array_add(files, incoming->rest ? incoming->rest : merge->batch->files[i]);
    }
    return 0;
}

/* A failure leaves the file to vacuum. */
void merge_delete_unused(const struct merge *merge) {
    struct error ignored;
    for (size_t i = 0; i < merge->batch->file_count; i++)
        if (merge->incoming[i].lost.marked > 0)
            (void)!store_delete(merge->table->store, merge->batch->files[i]->key, &ignored);
}

static int choose_lost(void *context, const struct live_file *file, struct row_choice *choice,
                       G_GNUC_UNUSED struct error *err) {
    const struct incoming *incoming = g_hash_table_lookup(((const struct merge *)context)->own_files, file);
    if (incoming) {
        choice->marks = (struct row_marks){.rows = incoming->lost.rows, .marked = incoming->lost.marked};
        buf_append(&choice->marks.bits, incoming->lost.bits.data, incoming->lost.bits.len);
    }
    return 0;
}

/* The other files lose their rows first, which tells what the batch's lose. */
static int repair(struct merge *merge, struct buf *actions, struct error *err) {
    TRY(merge_prepare(merge, err));
    const struct chooser choosers[] = {{choose, merge}, {choose_lost, merge}};
    for (size_t i = 0; i < G_N_ELEMENTS(choosers); i++) {
        struct row_removal *removal = removal_new(merge->table, &(struct removal_settings){.choosers = {choosers[i]}});
        int rc = removal_prepare(removal, err);
        g_autoptr(GArray) notes = removal_notes(removal, 0);
        find_lost_rows(merge, notes);
        if (rc == 0)
            removal_append_actions(removal, actions);
        removal_free(removal, rc < 0);
        TRY(rc);
    }
    return 0;
}

int merge_append_repair(struct delta_table *table, int64_t since, struct buf *actions, struct error *err) {
    AUTO_ARENA arena = {0};
    g_autoptr(GPtrArray) live = snapshot_files(&table->snapshot), files = g_ptr_array_new();
    struct data_file **counts = arena_alloc(&arena, (live->len + 1) * sizeof(struct data_file *));
    for (size_t i = 0; i < live->len; i++) {
        struct live_file *file = live->pdata[i];
        if (file->modified < since || file->rows <= file->deleted_rows)
            continue;
        counts[files->len] = arena_alloc(&arena, sizeof(struct data_file));
        counts[files->len]->rows = file->rows - file->deleted_rows;
        g_ptr_array_add(files, file);
    }
    if (files->len == 0)
        return 0;
    const struct metadata *metadata = &table->snapshot.metadata;
    struct delta_batch batch = {.schema = metadata->schema,
                                .partition_columns = (const char *const *)metadata->partition_columns,
                                .file_count = files->len,
                                .files = counts};
    struct merge *merge = merge_new(table, &batch);
    snapshot_init(&merge->pending.owner, false);
    merge->pending.files = g_ptr_array_ref(files);
    merge->own_files = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < files->len; i++)
        g_hash_table_insert(merge->own_files, files->pdata[i], &merge->incoming[i]);
    int rc = repair(merge, actions, err);
    merge_free(merge, false);
    return rc;
}
