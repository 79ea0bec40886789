/* writeMode=snapshot: whether a new one comes after the one that the table holds. */
#include "ingest/delta/change/pending.h"
#include "ingest/delta/data/scan.h"
#include "ingest/delta/log/progress.h"
#include "ingest/delta/log/row_order.h"

int delta_has_rows(struct delta_table *table, struct error *err) {
    TRY(log_track_files(table, err));
    return g_hash_table_size(table->snapshot.files) > 0;
}

struct sequence_search {
    const struct row_order *order;
    const struct delta_progress *progress;
    struct rank latest;
    struct buf sequence; /* the text of `latest` */
    struct arena arena;
};

static struct span keep_text(struct buf *holder, struct span text) {
    holder->len = 0;
    buf_append(holder, text.data, text.len);
    return buf_span(holder);
}

static int find_latest(void *context, const struct column *rows, struct error *err) {
    struct sequence_search *search = context;
    arena_reset(&search->arena);
    struct sql_row row = {.columns = (const struct column *const *)rows->children, .arena = &search->arena};
    for (; row.row < rows->length; row.row++) {
        struct rank rank = {.sequence = row_order_rank(search->order, &row).sequence};
        if (row_order_compare(search->order, &rank, &search->latest) <= 0)
            continue;
        if (!rank.sequence.is_null && row_order_has_text_sequence(search->order))
            rank.sequence.text = keep_text(&search->sequence, rank.sequence.text);
        search->latest = rank;
    }
    return progress_report(search->progress, 0, 0, err);
}

static int search_files(struct sequence_search *search, struct delta_table *table, const GPtrArray *files,
                        struct error *err) {
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    for (size_t i = 0; i < files->len; i++)
        TRY(scan_live_file(table, reader, files->pdata[i], search->order->plan.columns, find_latest, search, err));
    return 0;
}

static void search_clear(struct sequence_search *search) {
    buf_free(&search->sequence);
    arena_free(&search->arena);
}

int delta_compare_sequences(struct delta_table *table, const struct delta_batch *batch, int *result,
                            struct error *err) {
    *result = 0;
    if (!has_sequence(table->options) || batch->file_count == 0 || g_hash_table_size(table->snapshot.files) == 0)
        return 0;
    struct delta_table planned = table_as_planned(table, batch);
    g_autoptr(GPtrArray) files = snapshot_files(&table->snapshot);
    AUTO_PENDING_FILES pending = {0};
    TRY(pending_files_init(&pending, batch, err));
    struct row_order order = {0};
    struct sequence_search held = {&order, &batch->progress, .latest.sequence.is_null = true}, incoming = held;
    int rc = row_order_compile(&order, &planned, false, err);
    if (rc == 0)
        rc = search_files(&held, &planned, files, err);
    if (rc == 0)
        rc = search_files(&incoming, &planned, pending.files, err);
    if (rc == 0)
        *result = row_order_compare(&order, &incoming.latest, &held.latest);
    search_clear(&held);
    search_clear(&incoming);
    scan_plan_clear(&order.plan);
    return rc;
}
