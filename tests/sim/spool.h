/* The spool, as state/source/spool.c keeps it: entries on the disk, and a note for each. */
#pragma once

#include "state/model/spool_entry.h"
#include "tests/sim/disk.h"

void spool_reset(void);
void spool_set_full(bool is_full);
void spool_obey(struct inode *file, struct spool_order *orders, size_t count);
void spool_erase(const char *name);
/* Has only its name if there is no note. */
struct spool_entry spool_note(const char *name);
/* Notes that were not synced may go. */
void spool_cut_power(void);
void spool_sync(void);
