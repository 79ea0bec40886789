/* From a reader's columns to those of a plan's fields, with what does not fit set aside as JSON. */
#pragma once

#include "ingest/schema/plan.h"
#include "ingest/schema/unfold.h"
#include "ingest/schema/value/parse.h"

/* Returns on SHAPE_OUTGROWN as well as on an error. */
#define PROCEED(call)             \
    do {                          \
        int proceed_rc_ = (call); \
        if (proceed_rc_ != 0)     \
            return proceed_rc_;   \
    } while (0)

/* One thread's. Its results last until its scratch is reset. */
struct converter {
    const struct rules *rules;
    struct scratch scratch;
    struct parser cells, plain; /* for a file's own text; for any other */
    struct mapping *mappings;   /* by node id */
    size_t mapping_count;
    struct variant_encoder *variants;
};

void converter_init(struct converter *converter, const struct rules *rules, const struct full_plan *plan);
void converter_clear(struct converter *converter);

/* What is to be rescued under one name: for each row, JSON or nothing. */
struct leftover {
    const char *name;
    struct span key; /* the name as JSON, with its colon */
    const struct span *values;
    struct leftover *next;
};

struct leftovers {
    struct leftover *first, *last;
};

void leftovers_add(struct leftovers *leftovers, struct scratch *scratch, const char *name, const struct span *values);
/* Appends a row's members, each with a comma after it. */
void leftovers_append(struct buf *out, const struct leftovers *leftovers, size_t row);
/* One value as JSON, in the scratch. */
struct span leftover_value(struct scratch *scratch, const struct column *column, size_t row);

/* These return 0, SHAPE_OUTGROWN or ERR_BAD_DATA. */
/* Fills `children` by the places of the node's members. */
MUST_CHECK int convert_members(struct converter *converter, const struct node *node, const struct unfolded *parts,
                               const struct column **children, struct leftovers *leftovers, struct error *err);

struct converted {
    const struct column *column;
    struct span *leftovers; /* NULL if no row has any */
};

/* For a folder's value, which stays constant where it can. */
MUST_CHECK int convert_constant(struct converter *converter, const struct node *node, const struct column *value,
                                size_t rows, struct converted *result, struct error *err);
