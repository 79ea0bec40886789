/* The spool keeps the bytes of owed deliveries whose files were overwritten or deleted. An entry is named by its
 * delivery's id, and has a note beside it from which the delivery can be made again if the ledger is lost. */
#pragma once

#include "state/delivery.h"

#define SPOOL_DIRECTORY "spool"

/* These return 0 or -errno. */
/* Copies what it owes from `fd`. */
MUST_CHECK int spool_copy(struct keeper *keeper, struct delivery *delivery, int fd);
/* For a file that nothing will write to any more. */
MUST_CHECK int spool_link(struct keeper *keeper, struct delivery *delivery, struct place place);
/* The entry is no longer needed, once the caller has stored the delivery. */
void spool_release(struct keeper *keeper, struct delivery *delivery);
/* Needs no lock. */
void spool_remove(const struct keeper *keeper, const char *id);

/* Brings the ledger and the spool into agreement. */
void spool_review(struct keeper *keeper);
/* The same for one file's versions, before anything is concluded from them: until the ledger has been repaired, it may
 * not know that they were spooled. */
void spool_recall(struct keeper *keeper, const struct facts *file);
/* Whatever the ledger says. */
bool spool_holds(struct keeper *keeper, const struct delivery *delivery);

/* Opens a delivery's bytes for reading, wherever they are. Returns the descriptor or -errno. */
int delivery_open(const struct keeper *keeper, const struct delivery *delivery);
/* Copies the first `size` bytes, and the times. Needs no lock. Returns 0 or -errno. */
MUST_CHECK int copy_file(int from, int to, int64_t size, int64_t modified);
