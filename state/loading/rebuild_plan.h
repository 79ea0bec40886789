/* What a rebuild has to read again, and where those bytes are now.
 *
 * A stretch is a load with the appends that follow it. It is read at once, and its rows go to its last load. */
#pragma once

#include "state/core/deliveries.h"

/* One entry of the table's history. Indexes are among the plan's links or stretches, and -1 for none. */
struct link {
    int64_t number, content_size;
    int64_t stretch;                  /* whose rows it has or repeats */
    int64_t first_heir, next_sibling; /* heirs are the loads that repeat it or append to it */
};

struct stretch {
    int64_t first, last; /* numbers of loads */
    int64_t content_size;
};

struct rebuild_plan {
    GArray *links, *stretches; /* both in order of arrival */
    bool keeps_order;          /* no stretch may reach across another's load */
    int64_t latest_stretch;
};

void rebuild_plan_init(struct rebuild_plan *plan);
void rebuild_plan_clear(struct rebuild_plan *plan);
/* Takes each entry of the history, in order of number. */
void rebuild_plan_add(struct rebuild_plan *plan, const struct delivery *load);
/* NULL if the plan has no such entry. */
struct link *rebuild_plan_link(const struct rebuild_plan *plan, int64_t number);

/* A file that should begin with a stretch's bytes. The worker's hash has the last word. */
struct copy {
    struct delivery holder;                /* with the storage, location and file to open */
    const char *archive, *key, *other_key; /* instead, if it is in an archive in a bucket */
    const char *part;                      /* if the holder is a container: the one to read */
    int64_t size;                          /* to read */
};
/* The strings are in the scratch arena. */
bool rebuild_find_copy(struct core *core, const struct rebuild_plan *plan, const struct stretch *stretch,
                       struct copy *copy);
