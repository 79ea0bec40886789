/* Every delivery of one snapshot, as CSV or JSON lines, produced as it is read. Any thread may call these. */
#pragma once

#include "state/report/report.h"

struct export;

/* Takes the report. */
struct export *export_new(struct report *report, bool json);
struct export *export_ref(struct export *export);
void export_unref(struct export *export);

/* Fills all of `out` unless the text ends. Returns how much, or -errno: -ENXIO from beyond the end. */
MUST_CHECK ssize_t export_read(struct export *export, int64_t offset, void *out, size_t size);
/* The length of the text, which takes as long as reading it; or -errno. */
MUST_CHECK int64_t export_measure(struct export *export);
/* If it has held its snapshot for long, writes all of the text to a nameless file beside the ledger and lets go. */
void export_tend(struct export *export);
