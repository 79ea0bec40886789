/* What the files that gather findings share. Every query of theirs looks at a bounded number of rows. */
#pragma once

#include "state/report/overview.h"

enum {
    FILES_NAMED = 3,       /* of each kind; the rest are counted */
    REMARKS_OF_A_KIND = 3, /* so that the status stays one screen */
    RECENT_DELIVERIES = 500,
    RECENT_DAYS = 7,
};

struct finder {
    struct report *report;
    const struct overview *overview;
    GArray *findings;
};

/* The result is valid until the next is added. */
struct finding *finder_add(struct finder *finder, bool is_problem, const char *kind, const char *table,
                           const char *message);
struct finding *finder_add_file(struct finder *finder, bool is_problem, const char *kind, const struct shown *shown,
                                const char *message);
/* Adds what is worth knowing, but is no problem. */
void find_remarks(struct finder *finder);
