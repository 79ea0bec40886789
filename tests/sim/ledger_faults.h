/* The real ledger, in memory, with a disk that fails. One connection serves every history, since preparing the
 * statements costs more than a history does. */
#pragma once

#include "state/ledger/ledger.h"

enum ledger_health {
    LEDGER_SOUND,
    LEDGER_FULL,  /* it can be read, but no change commits */
    LEDGER_FLAKY, /* any statement may fail */
    LEDGER_BROKEN,
};

/* Empty, and sound. */
void ledger_reset(void);
struct ledger *the_ledger(void);
void ledger_set_health(enum ledger_health health);
enum ledger_health ledger_health(void);
/* Before each event. */
void ledger_arm_faults(void);

/* If the story is told: each delivery whose row has changed since the last time. */
void ledger_tell_changes(void);

/* Where a ledger can come back from. */
enum ledger_image { IMAGE_ON_DISK, IMAGE_BACKUP };
void ledger_save(enum ledger_image image);
void ledger_restore(enum ledger_image image);
void ledger_lose(void);
