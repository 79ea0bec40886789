/* The reports, each in the page's style. Those that can fail return 0, or 1 if something needs attention. */
#pragma once

#include "state/report/shown.h"

MUST_CHECK int report_status(struct report *report, struct page *page, struct error *err);
/* The status in one line. */
MUST_CHECK int report_health(struct report *report, struct page *page, struct error *err);
/* `table` may be NULL. */
MUST_CHECK int report_by_day(struct report *report, const char *table, struct page *page, struct error *err);
/* Prometheus's text format. */
MUST_CHECK int report_metrics(struct report *report, struct buf *out, struct error *err);

struct file_filter {
    unsigned states;   /* a bit per state; 0 for all */
    const char *table; /* or NULL */
    int64_t since;     /* or 0 */
    int64_t last;      /* only this many, the latest; or 0 */
};
/* In order of arrival. It spills the page, and renews the snapshot each time. */
MUST_CHECK int report_files(struct report *report, const struct file_filter *filter, struct page *page,
                            struct error *err);

/* What `load` and `wait` end with: each file that needs attention, and a line of figures. These are `run`'s, which
 * took `duration`; with NULL, the whole ledger's. */
MUST_CHECK int report_summary(struct report *report, const struct keeper_status *run, int64_t duration,
                              struct page *page, struct error *err);
/* A line for one delivery, with its reason and what to do if it needs attention. True if it does. */
bool report_outcome(struct report *report, const struct shown *shown, struct page *page);

/* `name` is a path or "@ID". -ENOENT says what is known of a name that has no delivery. */
MUST_CHECK int report_find(struct report *report, const char *name, struct shown *shown, struct error *err);
/* Adds "@ID" for each delivery under a folder ("" for the top) that needs attention and is in one of `states`. The
 * array frees them. False if the name is not a folder's. */
bool report_find_in_folder(struct report *report, const char *folder, unsigned states, GPtrArray *ids);
MUST_CHECK int report_why(struct report *report, const struct shown *shown, struct page *page, struct error *err);
