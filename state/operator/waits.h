/* What a verb waits for. Each function returns 0 once that has come about, or an error if it is no use waiting. Other
 * events come in between, as they do between the steps of a task. */
#pragma once

#include "state/core/tables.h"

struct wait {
    int64_t began;
    bool hurries; /* triggers are not sat out */
    bool is_settling;
    /* Ends the event, and begins another once something may have changed. With no `err`, nothing cuts it short. */
    int (*pause)(struct wait *wait, struct error *err);
    int64_t listing_wanted;
    int64_t before;       /* the deliveries that count have lower numbers */
    int64_t parts_before; /* and so have their parts, than this; 0 until those are known */
};

#define WAIT_WHILE(wait, condition, err) \
    while (condition)                    \
    TRY((wait)->pause(wait, err))

/* If it `hurries`, tables that are backing off are tried at once too. */
struct wait wait_begin(struct core *core, bool hurries, int (*pause)(struct wait *, struct error *));
void wait_end(struct core *core, struct wait *wait);

/* A ledger that cannot be written ends a single run. */
MUST_CHECK int wait_check_ledger(const struct core *core, struct error *err);
/* The problem of a table that has failed for good since `since`. */
MUST_CHECK int wait_check_table(const struct core *core, const struct table *table, int64_t since, struct error *err);
/* The same for all of them. */
MUST_CHECK int wait_check_tables(const struct core *core, int64_t since, struct error *err);

/* Until the table has been compared with the ledger afresh. */
MUST_CHECK int wait_for_sync(struct core *core, struct table *table, struct wait *wait, struct error *err);
/* Whether the spool has yet to be reviewed, or a listing that is wanted has yet to end. */
bool listing_is_pending(const struct core *core);
/* Until that listing has ended, and every delivery that there then is has come to rest. */
MUST_CHECK int wait_for_loads(struct core *core, struct wait *wait, struct error *err);
/* Until then, and until the clean-up that is due has been tried. See keeper_wait. */
MUST_CHECK int wait_for_rest(struct core *core, struct wait *wait, struct error *err);
