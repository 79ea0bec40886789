/* Finds the files that brought erased rows, which landfs does not change. */
#pragma once

#include "ingest/delta/erase/erase.h"
#include "tools/verb.h"

struct remaining_copy {
    const char
        *kind; /* "source", "spool", "archive", "bad_records", or "unknown" where the source's ledger is out of reach */
    char *location;
};

/* Gives struct remaining_copy; the caller unrefs the array. */
GArray *find_holders(const struct invocation *call, const struct erasure_report *report);
