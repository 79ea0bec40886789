#include "ingest/delta/data/scan.h"
#include "ingest/delta/log/features.h"
#include "ingest/delta/maintain/maintenance.h"
#include "ingest/delta/manifest/history.h"
#include "ingest/delta/manifest/manifest_log.h"

#include <stdlib.h>

int delta_check_schema(const struct delta_table *table, struct error *err) {
    if (table->snapshot.version >= 0 && !table->snapshot.metadata.schema)
        return features_check_readable(table, err);
    if (!delta_schema(table))
        return error_set(err, -ENOENT, "there is no Delta table at %s; a table is made when its first rows load",
                         store_location(table->store));
    return 0;
}

int delta_totals(struct delta_table *table, struct delta_totals *totals, struct arena *arena, struct error *err) {
    TRY(log_require_files(table, err));
    const struct snapshot *snapshot = &table->snapshot;
    *totals = (struct delta_totals){
        .id = arena_strdup(arena, snapshot->metadata.id),
        .version = snapshot->version,
        .commit_time = snapshot->commit_time,
        .files = g_hash_table_size(snapshot->files),
    };
    g_autoptr(GPtrArray) files = snapshot_files(snapshot);
    for (size_t i = 0; i < files->len; i++) {
        const struct live_file *file = files->pdata[i];
        totals->bytes += file->size;
        totals->rows = totals->rows < 0 || file->rows < 0 ? -1 : totals->rows + file->rows - file->deleted_rows;
    }
    return 0;
}

static int describe_last_batch(struct delta_table *table, struct delta_source *source, struct arena *arena,
                               struct error *err) {
    g_autoptr(Chain) chain = manifest_log_open(table, source->id);
    AUTO_ARENA scratch = {0};
    const struct manifest *manifest;
    struct outcome *entries;
    size_t count;
    TRY(manifest_log_find(chain, source->batch, &manifest, err));
    TRY(manifest_entries(manifest, &entries, &count, &scratch, err));
    source->name = arena_strdup(arena, manifest->source);
    source->deliveries = (int64_t)count;
    for (size_t i = 0; i < count; i++)
        source->rows += entries[i].kind == OUTCOME_REMOVED ? 0 : entries[i].rows;
    source->version = manifest->version;
    return history_find_batch(table, source->id, source->batch, &source->version, err);
}

static int latest_first(const void *left, const void *right) {
    const struct delta_source *a = left, *b = right;
    return (a->commit_time < b->commit_time) - (a->commit_time > b->commit_time);
}

int delta_sources(struct delta_table *table, struct delta_source **sources, size_t *count, struct arena *arena,
                  struct error *err) {
    if (table->snapshot.version < 0)
        TRY(log_require_files(table, err));
    GHashTable *transactions = table->snapshot.transactions;
    *sources = arena_alloc(arena, (g_hash_table_size(transactions) + 1) * sizeof **sources);
    *count = 0;
    GHashTableIter each;
    void *app, *value;
    for (g_hash_table_iter_init(&each, transactions); g_hash_table_iter_next(&each, &app, &value);) {
        if (!g_str_has_prefix(app, OWN_APP_PREFIX))
            continue;
        const struct transaction *last = value;
        struct delta_source *source = &(*sources)[(*count)++];
        *source = (struct delta_source){
            .id = arena_strdup(arena, (char *)app + strlen(OWN_APP_PREFIX)),
            .batch = last->version,
            .commit_time = CLAMP(last->updated, 0, INT64_MAX / 1000) * 1000,
            .version = last->log_version,
        };
        int rc = describe_last_batch(table, source, arena, err);
        if (rc != ERR_DAMAGED && rc != -EOPNOTSUPP)
            TRY(rc);
    }
    qsort(*sources, *count, sizeof **sources, latest_first);
    return 0;
}

int delta_scan(struct delta_table *table, row_visitor *visit, void *context, struct error *err) {
    TRY(log_require_files(table, err));
    TRY(features_check_readable(table, err));
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    g_autoptr(GPtrArray) files = snapshot_files(&table->snapshot);
    int rc = 0;
    for (size_t i = 0; rc == 0 && delta_schema(table) && i < files->len; i++)
        rc = scan_live_file(table, reader, files->pdata[i], delta_schema(table), visit, context, err);
    return MIN(rc, 0);
}

struct census {
    struct delta_audit *audit;
    const GArray *places;
};

static int count_runs(struct delta_audit *audit, const struct column *ids, size_t length, struct error *err) {
    for (size_t start = 0, end; ids && start < length; start = end) {
        end = start + 1;
        if (column_is_null(ids, start))
            continue;
        while (end < length && !column_is_null(ids, end) && span_equal(ids->spans[end], ids->spans[start]))
            end++;
        TRY(audit->delivery_rows(audit->context, ids->spans[start], (int64_t)(end - start), err));
    }
    return 0;
}

static int count_deliveries(void *context, const struct column *rows, struct error *err) {
    struct census *census = context;
    census->audit->rows += (int64_t)rows->length;
    for (size_t i = 0; i < census->places->len; i++)
        TRY(count_runs(census->audit, delivery_ids(rows, g_array_index(census->places, struct id_place, i)),
                       rows->length, err));
    return 0;
}

int delta_audit(struct delta_table *table, struct delta_audit *audit, struct error *err) {
    AUTO_ARENA arena = {0};
    struct delta_totals totals;
    TRY(delta_totals(table, &totals, &arena, err));
    TRY(features_check_readable(table, err));
    g_autoptr(Field) stored = stored_schema(table);
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    g_autoptr(GPtrArray) files = snapshot_files(&table->snapshot);
    g_autoptr(GArray) places = find_delivery_ids(table);
    struct census census = {audit, places};
    int64_t done = 0;
    for (size_t i = 0; i < files->len; i++) {
        const struct live_file *file = files->pdata[i];
        int rc = read_live_file(table, reader, file, stored, count_deliveries, &census, err);
        if (rc == ERR_DAMAGED || rc == -EOPNOTSUPP)
            audit->problem(audit->context, err->message);
        else
            TRY(rc);
        audit->files++;
        done += file->size;
        TRY(progress_report(&audit->progress, done, totals.bytes, err));
    }
    return 0;
}
