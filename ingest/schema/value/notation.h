/* How a table's files spell their values. Immutable; any number of threads may share one. */
#pragma once

#include "base/options.h"
#include "ingest/schema/value/pattern.h"

/* The last two are not inferred: they could be a version and an id. */
enum { COMMON_PATTERN_COUNT = 7, INFERRED_PATTERN_COUNT = 5 };

struct notation {
    struct locale locale;
    bool locale_stated;
    struct pattern *date, *timestamp, *timestamp_ntz; /* NULL for ISO 8601 */
    struct pattern *common[COMMON_PATTERN_COUNT];     /* other spellings that have only one meaning */
    bool fall_back;                                   /* from a pattern that does not match, to ISO 8601 */
    const char *zone;                                 /* NULL for UTC */
    const char *nan, *positive_infinity, *negative_infinity;
};

/* `options` must outlive it. Clear it even if this fails. */
MUST_CHECK int notation_init(struct notation *notation, const struct options *options, struct error *err);
void notation_clear(struct notation *notation);
/* For text that did not come from a file's cells: without the locale and the patterns. It borrows; do not clear it. */
struct notation notation_plain(const struct notation *notation);
