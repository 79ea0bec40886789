/* The tree of each state in `.state`: the paths whose latest delivery is in it, and superseded ones that are not yet
 * at rest. */
#pragma once

#include "state/report/report.h"

struct branch_entry {
    char *name;
    int64_t number; /* of the delivery; 0 for a directory */
    int64_t modified;
};

/* Sets all but the name. False if there is nothing at that path. */
bool branch_find(struct report *report, enum delivery_state state, const char *path, struct branch_entry *entry);
/* Appends some entries of a directory ("" for the top) to an array of struct branch_entry, whose names the caller
 * frees.
 * `*cursor` starts NULL, and is the caller's to free. False once there are no more. */
bool branch_list(struct report *report, enum delivery_state state, const char *directory, char **cursor,
                 GArray *entries);
