/* Runs a program over the rows of a batch, which SQLite reads in place as a virtual table. One thread's. */
#pragma once

#include "ingest/schema/rules/program.h"
#include "ingest/schema/types/scratch.h"

struct formula_engine;
MUST_CHECK int formulas_new(const struct rules *rules, const struct program *program, struct formula_engine **engine,
                            struct error *err);
void formulas_free(struct formula_engine *engine);

struct verdicts {
    uint32_t *kept; /* the caller's room for the rows that no expectation drops */
    size_t kept_count;
    struct expectation_count *counts; /* the caller's room, zeroed, for one per expectation */
    struct column *quarantine;        /* NULL if no row is quarantined */
};

/* Fills in the computed ones among the table's `columns`, then applies the expectations. With ERR_BAD_DATA, `*bad_row`
 * is set if one row is to blame. */
MUST_CHECK int formulas_run(struct formula_engine *engine, const struct column **columns, size_t rows,
                            struct scratch *scratch, struct verdicts *verdicts, int64_t *bad_row, struct error *err);
