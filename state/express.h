/* For a small file, the ledger costs as much as the load. So a single `load` hands small new files straight from the
 * listing to a batch, and writes each row once, with its outcome. If it dies first, the manifests or the next listing
 * bring them back, as they would after a lost ledger. */
#pragma once

#include "state/delivery.h"

/* True if it took the file, which is then not to be observed. */
bool express_offer(struct keeper *keeper, const char *path, const struct facts *file);
/* Takes the feed's deliveries, in order of number; or NULL if there are none that may skip the ledger. */
GArray *express_take(struct keeper *keeper, struct feed *feed, struct arena *strings);
/* Puts one into the ledger after all. */
void express_store(struct keeper *keeper, struct delivery *delivery);
/* The same for all that have not been taken. */
void express_store_all(struct keeper *keeper);
/* Before each listing but the first, which would take a file without a row for a new one. May let go of the lock. */
void express_end(struct keeper *keeper);
void express_free(struct express *express);
