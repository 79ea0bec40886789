/* The protocol: which table features landfs honours, and which ones a schema calls for. */
#pragma once

#include "ingest/delta/log/log.h"

/* Whether the protocol lists or implies the feature. A property may still leave it off. */
bool features_support(const struct snapshot *snapshot, const char *name);
/* -EOPNOTSUPP, naming the feature, if landfs would misread the table's rows. */
MUST_CHECK int features_check_readable(const struct delta_table *table, struct error *err);
/* Fails like features_check_readable if it could not copy them to other files. */
MUST_CHECK int features_check_rewritable(const struct delta_table *table, struct error *err);
/* Fails like features_check_rewritable if rows may not be taken out of it. */
MUST_CHECK int features_check_removable(const struct delta_table *table, struct error *err);
/* Appends a `protocol` action if there is no table yet, or if its protocol does not allow for `schema`. */
void features_append_protocol(const struct snapshot *snapshot, const struct field *schema, bool widened,
                              struct buf *actions);
