/* Forgets the deliveries that are older than maxFileAge, where that cannot make a file load again. */
#pragma once

#include "state/core/deliveries.h"

/* A zeroed one has nothing to do. */
struct pruning {
    int64_t before; /* on the wall clock */
    int64_t number; /* of the last one looked at */
};

/* True if it is due. `last` is when it last was. After a listing that was not whole, a file may only seem gone. */
bool prune_begin(struct core *core, int64_t last, bool was_listed_whole, struct pruning *pruning);
/* True once it is done. */
bool prune_slice(struct core *core, struct pruning *pruning);
