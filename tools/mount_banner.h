/* What `landfs mount` prints once it serves. */
#pragma once

#include "state/keeper.h"
#include "tools/verb.h"

/* Owns its members. A zeroed one is valid. */
struct banner {
    char *directory, *bronze, *working_directory;
    char *log; /* NULL in the foreground */
    bool cleared_stale;
    GArray *insiders;
};

void banner_print(const struct banner *banner, const struct invocation *call, struct keeper *keeper);
void banner_free(struct banner *banner);
