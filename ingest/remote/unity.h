/* Calls to Unity Catalog's REST API. `name` is CATALOG.SCHEMA.TABLE. */
#pragma once

#include "base/options.h"
#include "ingest/store/http/json.h"

/* About a table's entry; `name` is NULL to post a new one. `body` and `reply` may be NULL. */
MUST_CHECK int unity_ask(const struct options *options, const char *method, const char *name, const cJSON *body,
                         cJSON **reply, struct error *err);
/* Gives the entry with that id the columns of `wanted`, in place. -EOPNOTSUPP if the server has no such call. */
MUST_CHECK int unity_set_columns(const struct options *options, const char *id, const cJSON *wanted, struct error *err);
/* Adds the grants on the table itself to its `entry`. */
MUST_CHECK int unity_add_grants(const struct options *options, const char *name, cJSON *entry, struct error *err);
/* Gives the table, whose entry is now `entry`, the grants and the owner of `old`. Doing so twice changes nothing. */
MUST_CHECK int unity_restore_access(const struct options *options, const char *name, const cJSON *old,
                                    const cJSON *entry, struct error *err);
