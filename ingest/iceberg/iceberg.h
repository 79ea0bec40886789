/* Iceberg metadata for a Delta table's own data files, under TABLE/_iceberg/metadata/. Delta is the truth: all of it
 * can be made again from the log. Each call is safe beside other hosts, and after a crash at any point. */
#pragma once

#include "ingest/delta/inspect.h"

MUST_CHECK int iceberg_check_options(const struct options *options, struct error *err);

/* Brings the metadata up to the table, which it may refresh. -EOPNOTSUPP if Iceberg cannot describe the table. */
MUST_CHECK int iceberg_follow(struct delta_table *table, const struct options *options,
                              const struct delta_progress *progress, struct error *err);
/* Deletes the metadata that was replaced more than `grace` ago, but for what a catalog still points to. With a grace of
 * 0 and a current catalog, no bound of a removed data file is left. */
MUST_CHECK int iceberg_sweep(struct delta_table *table, int64_t grace, struct error *err);
/* Like iceberg_sweep, with a grace that lets queries end, and only if that long has passed since the last time. */
MUST_CHECK int iceberg_sweep_if_due(struct delta_table *table, struct error *err);

/* A REST catalog, with its token and its settings. */
struct iceberg_catalog;
/* `options` must outlive it. Asks nothing yet. */
struct iceberg_catalog *iceberg_catalog_new(const struct options *options);
void iceberg_catalog_free(struct iceberg_catalog *catalog);
/* Brings the catalog's entry up to the metadata, or makes it. It never drops one. */
MUST_CHECK int iceberg_publish(struct iceberg_catalog *catalog, struct delta_table *table, struct error *err);

/* What a worker remembers of one table. A zeroed one is valid. */
struct iceberg_upkeep {
    struct iceberg_catalog *catalog;
    bool is_unwanted;
    int64_t refused_until, maintenance_round;
    struct error problem;
};
void iceberg_upkeep_clear(struct iceberg_upkeep *upkeep);
/* Follows the table, if the options ask for that or it has Iceberg metadata already. Returns why it could not, or NULL.
 */
const char *iceberg_after_commit(struct iceberg_upkeep *upkeep, struct delta_table *table,
                                 const struct options *options, const struct delta_progress *progress);
/* A catalog calls for maintenance after every commit, and the Delta table's own is needed only after every tenth. */
bool iceberg_only_catalog_is_due(struct iceberg_upkeep *upkeep, const struct delta_table *table,
                                 const struct options *options);
/* Follows, publishes and sweeps, on the same terms. */
MUST_CHECK int iceberg_maintain(struct iceberg_upkeep *upkeep, struct delta_table *table, const struct options *options,
                                struct error *err);

/* ERR_SETTING if a catalog shows the table, and the options do not say how to tell it of a change. */
MUST_CHECK int iceberg_check_publishable(struct delta_table *table, const struct options *options, struct error *err);
