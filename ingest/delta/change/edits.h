/* Tells whether another engine has changed the values in a delivery's rows, as UPDATE and MERGE do.
 *
 * It compares the rows that such a commit took out with those that it put in. Loading pays nothing for that, but the
 * answer is lost once vacuum has taken those files, or the log has expired. */
#pragma once

#include "ingest/delta/log/log.h"

#define REBUILD_PARAMETERS "{\"mode\":\"Overwrite\",\"rebuild\":\"true\"}"

enum edit_verdict { EDIT_NONE, EDIT_POSSIBLE, EDIT_CERTAIN };

struct edit_inquiry {
    bool is_asked;
    int64_t loaded_version; /* or -1 if that is unknown */
    enum edit_verdict verdict;
};

/* There is one inquiry for each of `ids` (id_search.h). */
MUST_CHECK int edits_find(struct delta_table *table, const GArray *ids, struct edit_inquiry *inquiries,
                          const struct delta_progress *progress, struct error *err);
