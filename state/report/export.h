/* One snapshot of a file of `.state`. Any thread may call these. */
#pragma once

#include "state/report/page.h"
#include "state/report/report.h"

struct export;

/* Every delivery, as CSV or JSON lines, produced as it is read. Takes the report. */
struct export *export_of_deliveries(struct report *report, bool json);
/* Takes the page's text. */
struct export *export_of_page(struct page *page);
struct export *export_ref(struct export *export);
void export_unref(struct export *export);

/* Fills all of `out` unless the text ends. Returns how much, or -errno. */
MUST_CHECK ssize_t export_read(struct export *export, int64_t offset, void *out, size_t size);
/* The stretches that a list of deliveries was made of, and their lengths. With these, measuring the next list takes
 * time only for the stretches that have changed. One thread's at a time. */
struct list_outline;
struct list_outline *outline_new(void);
void outline_free(struct list_outline *outline);
/* The deliveries with these numbers may have changed. */
void outline_outdate(struct list_outline *outline, int64_t from, int64_t to);

/* Before any other thread has it: the length of its text, or -errno. Brings `outline` up to date; a page needs none. */
MUST_CHECK int64_t export_measure(struct export *export, struct list_outline *outline);
/* If it has held its snapshot for long, writes all of the text to a nameless file beside the ledger and lets go. */
void export_tend(struct export *export);
