/* What a verb waits for. Each function is asked again and again. It returns 0 once that has come about, WAIT_MORE until
 * then, or an error if it is no use waiting. */
#pragma once

#include "state/core/tables.h"

enum { WAIT_MORE = 1 };

enum wait_phase { WAIT_LISTING, WAIT_SETTLING, WAIT_LOADING, WAIT_TIDYING };

struct wait {
    int64_t began;
    bool hurries; /* triggers are not sat out */
    bool is_settling;
    enum wait_phase phase;
    int64_t listing_wanted;
    int64_t before;       /* the deliveries that count have lower numbers */
    int64_t parts_before; /* and so have their parts, than this; 0 until those are known */
    int64_t tidy_since;
};

/* If it `hurries`, tables that are backing off are tried at once too. */
struct wait wait_begin(struct core *core, bool hurries);
void wait_end(struct core *core, struct wait *wait);

/* A ledger that cannot be written ends a single run. Never WAIT_MORE. */
MUST_CHECK int wait_check_ledger(const struct core *core, struct error *err);
/* The problem of a table that has failed for good since `since`. Never WAIT_MORE. */
MUST_CHECK int wait_check_table(const struct core *core, const struct table *table, int64_t since, struct error *err);
/* The same for all of them. */
MUST_CHECK int wait_check_tables(const struct core *core, int64_t since, struct error *err);

/* Returns the time to give to the next. */
int64_t wait_ask_for_sync(struct core *core, struct table *table);
MUST_CHECK int wait_for_sync(const struct core *core, const struct table *table, int64_t since, struct error *err);
/* Until the spool has been reviewed, and the listing that is wanted has ended. */
int wait_for_listing(const struct core *core);
/* Until then, and until every delivery that there then is has come to rest. */
int wait_for_loads(struct core *core, struct wait *wait);
/* Until then, and until the clean-up that is due has been tried. See keeper_wait. */
MUST_CHECK int wait_for_rest(struct core *core, struct wait *wait, struct error *err);
