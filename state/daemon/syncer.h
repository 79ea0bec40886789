/* The thread that makes closed files and the ledger durable, so that no producer waits for that. It then moves the
 * journal's horizon on: a power cut puts in doubt only what was closed after it. */
#pragma once

#include "state/daemon/shell.h"

/* `was_unsynced`: the last run may have left any file unsynced. */
struct syncer *syncer_new(bool was_unsynced);
void syncer_free(struct syncer *syncer);
void syncer_start(struct keeper *keeper);
void syncer_stop(struct keeper *keeper);
/* Without the lock, as the keeper closes: syncs what is left, and has the journal say so. */
void syncer_finish(struct keeper *keeper);

/* After each event: wakes it if the ledger's log has grown long. */
void syncer_notice(struct keeper *keeper);
void syncer_note_closed(struct keeper *keeper, const struct file_stat *file);
void syncer_note_claim(struct keeper *keeper, const char *thing);
/* Between the slices of long work: rests while the ledger's log is being emptied. */
void syncer_make_way(struct keeper *keeper);
/* It lets go of the lock. */
MUST_CHECK int syncer_checkpoint(struct keeper *keeper, struct error *err);
