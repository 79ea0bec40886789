/* Finds the files that brought erased rows, which landfs does not change. */
#pragma once

#include "ingest/delta/erase/erase.h"
#include "tools/verb.h"

struct remaining_copy {
    const char *kind; /* "source", "spool", "archive", or "unknown" where the source's ledger is out of reach */
    char *location;
};

/* `deliveries` are an erasure_report's. Gives struct remaining_copy; the caller unrefs the array. */
GArray *find_holders(const struct invocation *call, const GPtrArray *deliveries);
