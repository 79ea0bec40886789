/* The exports that are open in `.state`, or were measured a moment ago for an open that is to come. Any thread may call
 * these. They return -errno alone. */
#pragma once

#include "state/report/export.h"

struct exports;

/* `origin` must outlive them. */
struct exports *exports_new(const struct report_origin *origin);
void exports_free(struct exports *exports);

/* As state_tree_measure and state_tree_open. */
MUST_CHECK int64_t exports_measure(struct exports *exports, bool json);
MUST_CHECK int exports_open(struct exports *exports, bool json, int64_t size, struct export **export);
void exports_close(struct exports *exports, struct export *export);
/* Lets go of the snapshots that nobody came for, and tends the others. True while any is left. */
bool exports_tend(struct exports *exports);
