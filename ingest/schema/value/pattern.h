/* Spark's patterns for dates and times, such as `dd/MM/yyyy HH:mm[:ss]`. */
#pragma once

#include "ingest/schema/value/calendar.h"
#include "ingest/schema/value/locale.h"

struct pattern;

/* ERR_SETTING also for a pattern that is valid but would misread, such as `dd/mm/yyyy`. */
MUST_CHECK int pattern_compile(const char *text, const struct locale *locale, struct pattern **pattern,
                               struct error *err);
void pattern_free(struct pattern *pattern);
/* False unless all of the text matches and is a real date and time. */
bool pattern_read(const struct pattern *pattern, struct span text, struct written_time *moment);
