/* When a worker does what. The metadata follows at once, as part of the commit's job. The catalog is left to
 * maintenance, for which no load waits. */
#include "ingest/iceberg/iceberg.h"

#include "ingest/delta/log/log.h"
#include "ingest/delta/log/properties.h"
#include "ingest/iceberg/metadata.h"

/* Finding that Iceberg cannot describe a table may take reading all of its log. */
static const int64_t REFUSAL_LASTS = G_TIME_SPAN_MINUTE;
enum { MAINTENANCE_STEP = 10 };

void iceberg_upkeep_clear(struct iceberg_upkeep *upkeep) {
    iceberg_catalog_free(upkeep->catalog);
}

/* 1 or 0. Metadata that is there is kept current unasked, since it would otherwise come to show rows that are gone, and
 * to name files that vacuum has taken. */
static int is_kept(struct delta_table *table, const struct options *options, struct error *err) {
    struct object_info info;
    int rc = options->iceberg || options->iceberg_catalog ? 0 : store_stat(table->store, VERSION_HINT_KEY, &info, err);
    return rc == -ENOENT ? 0 : rc < 0 ? rc : 1;
}

const char *iceberg_after_commit(struct iceberg_upkeep *upkeep, struct delta_table *table,
                                 const struct options *options, const struct delta_progress *progress) {
    if (upkeep->is_unwanted || !delta_schema(table))
        return NULL;
    if (g_get_monotonic_time() < upkeep->refused_until)
        return upkeep->problem.message;
    int rc = is_kept(table, options, &upkeep->problem);
    upkeep->is_unwanted = rc == 0;
    if (rc > 0)
        rc = iceberg_follow(table, options, progress, &upkeep->problem);
    upkeep->refused_until = rc == -EOPNOTSUPP ? g_get_monotonic_time() + REFUSAL_LASTS : 0;
    return rc < 0 ? upkeep->problem.message : NULL;
}

bool iceberg_only_catalog_is_due(struct iceberg_upkeep *upkeep, const struct delta_table *table,
                                 const struct options *options) {
    int64_t step = MIN(MAINTENANCE_STEP, property_checkpoint_interval(&table->snapshot));
    int64_t round = table->snapshot.version / step + 1;
    bool is_same_round = round == upkeep->maintenance_round;
    upkeep->maintenance_round = round;
    return options->iceberg_catalog && is_same_round;
}

int iceberg_maintain(struct iceberg_upkeep *upkeep, struct delta_table *table, const struct options *options,
                     struct error *err) {
    int kept = delta_schema(table) ? is_kept(table, options, err) : 0;
    if (kept <= 0)
        return kept;
    TRY(iceberg_follow(table, options, &(struct delta_progress){0}, err));
    if (options->iceberg_catalog && !upkeep->catalog)
        upkeep->catalog = iceberg_catalog_new(options);
    int rc = upkeep->catalog ? iceberg_publish(upkeep->catalog, table, err) : 0;
    struct error later;
    int swept = iceberg_sweep_if_due(table, rc < 0 ? &later : err);
    return rc < 0 ? rc : swept;
}

int iceberg_check_publishable(struct delta_table *table, const struct options *options, struct error *err) {
    struct object_info info;
    int rc = options->iceberg_catalog ? -ENOENT : store_stat(table->store, PUBLISHED_KEY, &info, err);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    return error_set(err, ERR_SETTING,
                     "an Iceberg catalog shows this table, and has to be told; give its settings with -c, or delete "
                     "%s/" PUBLISHED_KEY " if it no longer does",
                     store_location(table->store));
}
