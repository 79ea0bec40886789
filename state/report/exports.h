/* The exports that are open in `.state`, and those on offer: measured a moment ago for an open that may follow. Any
 * thread may call these. They return -errno alone. */
#pragma once

#include "state/report/export.h"

struct exports;

/* `origin` must outlive them. */
struct exports *exports_new(const struct report_origin *origin);
void exports_free(struct exports *exports);

/* Offers a list of every delivery, and returns its size. */
MUST_CHECK int64_t exports_offer_deliveries(struct exports *exports, const char *path, bool json);
/* The same for any export, which it takes. */
MUST_CHECK int64_t exports_offer(struct exports *exports, const char *path, struct export *export);
/* A reference to the newest offer of this size, or NULL. */
struct export *exports_accept(struct exports *exports, const char *path, int64_t size);
/* Takes the reference, and tends the export until it is closed. */
void exports_open(struct exports *exports, struct export *export);
void exports_close(struct exports *exports, struct export *export);
/* Lets go of the snapshots that nobody came for, and tends the others. True while any is left. */
bool exports_tend(struct exports *exports);
