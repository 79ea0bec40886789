/* Runs a program over the rows of a batch, which SQLite reads in place as a virtual table. One thread's. */
#pragma once

#include "ingest/schema/scratch.h"
#include "ingest/schema/sql/program.h"

struct engine;
MUST_CHECK int engine_new(const struct rules *rules, const struct program *program, struct engine **engine,
                          struct error *err);
void engine_free(struct engine *engine);

struct verdicts {
    uint32_t *kept; /* the caller's room for the rows that no expectation drops */
    size_t kept_count;
    struct expectation_count *counts; /* the caller's room, zeroed, for one per expectation */
    struct column *quarantine;        /* NULL if no row is quarantined */
};

/* Fills in the computed ones among the table's `columns`, then applies the expectations. With ERR_BAD_DATA, `*bad_row`
 * is set if one row is to blame. */
MUST_CHECK int engine_run(struct engine *engine, const struct column **columns, size_t rows, struct scratch *scratch,
                          struct verdicts *verdicts, int64_t *bad_row, struct error *err);
