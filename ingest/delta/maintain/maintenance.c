/* When each step of maintenance is due. */
#include "ingest/delta/maintain/maintenance.h"

#include "ingest/delta/log/checkpoint.h"
#include "ingest/delta/log/features.h"
#include "ingest/delta/log/properties.h"
#include "ingest/delta/manifest/manifest_log.h"

#include <inttypes.h>

enum { ACTIONS_PER_COMMIT = 1000, MAX_STRETCHED_INTERVAL = 1000 };

/* A checkpoint holds every file and tombstone, so a table with very many gets fewer: the cost per commit stays level.
 */
static bool checkpoint_is_due(const struct delta_table *table) {
    const struct snapshot *snapshot = &table->snapshot;
    int64_t interval = property_checkpoint_interval(snapshot), last = MAX(table->checkpoint_version, 0);
    int64_t actions =
        snapshot->files ? g_hash_table_size(snapshot->files) + g_hash_table_size(snapshot->tombstones) : 0;
    return snapshot->version / interval > last / interval &&
           snapshot->version - last >= MIN(actions / ACTIONS_PER_COMMIT, MAX_STRETCHED_INTERVAL);
}

static int checkpoint_if_due(struct delta_table *table, struct error *err) {
    if (!checkpoint_is_due(table))
        return 0;
    int64_t hint = log_checkpoint_hint(table);
    if (hint <= table->snapshot.version)
        table->checkpoint_version = MAX(table->checkpoint_version, hint);
    if (checkpoint_is_due(table))
        TRY(log_require_files(table, err));
    TRY(delta_check_writable(table, err));
    return checkpoint_is_due(table) ? checkpoint_write(table, err) : 0;
}

static int compact_if_due(struct delta_table *table, struct error *err) {
    TRY(log_require_files(table, err));
    int rc = compact(table, false, &(struct delta_upkeep){0}, err);
    return rc == -EOPNOTSUPP ? 0 : rc;
}

/* It waits until compaction or a checkpoint has read the list of files. */
static int relocate_if_due(struct delta_table *table, struct error *err) {
    return table->snapshot.files ? relocate(table, &(struct delta_upkeep){0}, err) : 0;
}

/* These list the whole table, so they run once a day among all hosts, by the time of an empty object. */
static int sweep_if_due(struct delta_table *table, const char *stamp, int64_t retention,
                        int (*sweep)(struct delta_table *, struct delta_upkeep *, struct error *), struct error *err) {
    struct object_info info;
    int rc = store_stat(table->store, stamp, &info, err);
    if (rc == 0 && imaxabs(g_get_real_time() - info.modified) < MIN(retention, G_TIME_SPAN_DAY))
        return 0;
    if (rc < 0 && rc != -ENOENT)
        return rc;
    TRY(delta_refresh(table, err));
    TRY(log_require_files(table, err));
    TRY(delta_check_writable(table, err));
    TRY(sweep(table, &(struct delta_upkeep){0}, err));
    return store_put(table->store, stamp, (struct span){0}, false, err);
}

static int clean_log_if_due(struct delta_table *table, struct error *err) {
    return sweep_if_due(table, OWN_FOLDER "/.log-cleaned", property_log_retention(&table->snapshot), vacuum_log, err);
}

static int vacuum_if_due(struct delta_table *table, struct error *err) {
    return sweep_if_due(table, OWN_FOLDER "/.vacuumed", property_file_retention(&table->snapshot), vacuum_data, err);
}

int delta_maintain(struct delta_table *table, const char *source_id, const struct options *options, struct error *err) {
    static const struct {
        int (*run)(struct delta_table *table, struct error *err);
        bool always;
    } steps[] = {{compact_if_due, false},
                 {checkpoint_if_due, true},
                 {relocate_if_due, true},
                 {clean_log_if_due, true},
                 {vacuum_if_due, false}};
    table->maintenance_due = false;
    TRY(delta_refresh(table, err));
    if (!snapshot_source(&table->snapshot, source_id))
        return 0;
    TRY(delta_check_writable(table, err));
    g_autoptr(Chain) chain = manifest_log_open(table, source_id);
    int rc = manifest_log_compact(chain, err);
    /* A step that fails does not hold up the others, and the first failure is reported. */
    struct error later;
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        int step = steps[i].always || options->maintenance ? steps[i].run(table, rc < 0 ? &later : err) : 0;
        rc = rc < 0 ? rc : step;
    }
    return rc;
}

static int prepare(struct delta_table *table, struct error *err) {
    if (table->snapshot.files)
        TRY(delta_refresh(table, err));
    TRY(log_require_files(table, err));
    return delta_check_writable(table, err);
}

int delta_optimize(struct delta_table *table, struct delta_upkeep *upkeep, struct error *err) {
    TRY(prepare(table, err));
    TRY(relocate(table, upkeep, err));
    TRY(compact(table, true, upkeep, err));
    if (upkeep->dry_run || table->snapshot.version <= MAX(table->checkpoint_version, 0))
        return 0;
    return checkpoint_write(table, err);
}

int delta_vacuum(struct delta_table *table, struct delta_upkeep *upkeep, struct error *err) {
    TRY(prepare(table, err));
    TRY(vacuum_data(table, upkeep, err));
    return vacuum_log(table, upkeep, err);
}
