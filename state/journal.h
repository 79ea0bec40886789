/* Which files are open for writing, kept in a file so that it outlives a crash of the
 * daemon; and how far closed files are known to be on disk, for after a crash of the machine. What the last run left in
 * it is evidence against those files. The keeper's lock guards it, but for journal_touch. */
#pragma once

#include "base/error.h"
#include "state/facts.h"

struct journal;
struct journal_slot;

/* Only a mount creates one; otherwise `journal` may stay NULL, which every function here accepts. */
MUST_CHECK int journal_open(int private_fd, bool mounting, struct journal **journal, struct error *err);
/* `synced`: every file that was closed is on disk. */
void journal_close(struct journal *journal, bool synced);

/* NULL if it is full, or cannot be written. */
struct journal_slot *journal_enter(struct journal *journal, const struct facts *file);
/* Before each change, with the size that the file will have. After -errno the change must not be made. */
MUST_CHECK int journal_touch(struct journal *journal, struct journal_slot *slot, int64_t size, bool may_shrink);
/* For a file whose changes go unreported: any change in the next two seconds is taken for its writer's.
 * `unchanged_size` is -1 unless the file is known to be as it was for as long as it has that size. */
MUST_CHECK int journal_lease(struct journal *journal, struct journal_slot *slot, int64_t unchanged_size);
void journal_leave(struct journal *journal, struct journal_slot *slot);
/* For files that are not open. */
bool journal_has_room(const struct journal *journal);
/* Notes that the file, at this size, is not whole: for a ledger that fails or is lost, and for another's. */
void journal_accuse(struct journal *journal, const struct facts *file);

/* Why a file, as it now is, may not be whole; or NULL. */
const char *journal_evidence(const struct journal *journal, const struct facts *file);
bool journal_follows_power_cut(const struct journal *journal);
/* Whether the last run ended without making sure that its files were on disk. */
bool journal_was_unsynced(const struct journal *journal);
/* After a listing: keeps only the evidence against files for which `holds` is true. */
void journal_review_evidence(struct journal *journal, bool (*holds)(void *context, const struct facts *file),
                             void *context);

/* Records, durably, that what was closed before `time` is on disk. Needs no lock. */
void journal_set_horizon(struct journal *journal, int64_t time);
