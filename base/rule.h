/* The rule for what is new: a finished file is compared, by content, with the loads that it is related to.
 *
 * The keeper says which loads those are (state/core/history.h). The worker measures how the file is like each of them.
 * This function then decides, and it reads nothing but its arguments. */
#pragma once

#include "base/job.h"

/* How a file's content stands to one load. The first that is true counts. */
enum likeness {
    LIKENESS_SAME,
    LIKENESS_EXTENDS,   /* it begins with the load, up to the end of a record */
    LIKENESS_COMPLETES, /* it begins with the load, continues its last record and goes on to a line end */
    /* It begins with the load in another way, or they share a member, or most of the shorter one's records. */
    LIKENESS_SIMILAR,
    LIKENESS_DIFFERENT,
};

enum ruling_kind {
    RULING_DUPLICATE,
    RULING_REST,      /* only what follows the load is new */
    RULING_ADD,       /* it loads whole */
    RULING_REPLACE,   /* it loads whole, and the load's rows go */
    RULING_ASK,       /* an operator has to choose */
    RULING_OVERWRITE, /* it is refused, since allowOverwrites is false */
};

struct ruling {
    enum ruling_kind kind;
    const struct related_load *load; /* that decided it; NULL for a file that is simply new */
};

/* `likenesses` has one entry for each of `loads`. */
struct ruling rule_decide(enum rewrite_policy policy, const struct related_load *loads, const enum likeness *likenesses,
                          size_t count);
