/* Tables in Unity Catalog, through its REST API. */
#pragma once

#include "ingest/delta/table.h"

/* Whether it reads as CATALOG.SCHEMA.TABLE. */
bool is_catalog_name(const char *text);
/* ERR_SETTING, with what to do instead. */
MUST_CHECK int catalog_refuse_name(const char *name, struct error *err);
MUST_CHECK int catalog_check_options(const struct options *options, struct error *err);
/* Where a registered table is. The caller frees it. */
MUST_CHECK int catalog_locate(const struct options *options, const char *name, char **location, struct error *err);

/* What a worker remembers of one table's entry. A zeroed one is valid. */
struct catalog_entry {
    char *schema_json; /* as it was last registered */
    int64_t retry_at;
    struct error problem;
};

/* Registers the table, or its new columns, if the options ask for that. Returns why it could not, or NULL. */
const char *catalog_update(struct catalog_entry *entry, const struct options *options, struct delta_table *table,
                           const char *schema_json);
