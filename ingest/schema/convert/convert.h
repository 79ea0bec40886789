/* From a reader's columns to those of a plan's fields, with what does not fit set aside as JSON. */
#pragma once

#include "ingest/schema/convert/rescued_fields.h"
#include "ingest/schema/infer/nested_view.h"
#include "ingest/schema/infer/plan.h"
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
    struct value_parser cells, plain; /* for a file's own text; for any other */
    struct mapping *mappings;         /* by node id */
    size_t mapping_count;
    struct variant_encoder *variants;
};

void converter_init(struct converter *converter, const struct rules *rules, const struct full_plan *plan);
void converter_clear(struct converter *converter);

/* These return 0, SHAPE_OUTGROWN or ERR_BAD_DATA. */
/* Fills `children` by the places of the node's members. */
MUST_CHECK int convert_members(struct converter *converter, const struct node *node, const struct unfolded *parts,
                               const struct column **children, struct rescued_fields *rescued_fields,
                               struct error *err);

struct converted {
    const struct column *column;
    struct span *rescued_fields; /* NULL if no row has any */
};

/* For a folder's value, which stays constant where it can. */
MUST_CHECK int convert_constant(struct converter *converter, const struct node *node, const struct column *value,
                                size_t rows, struct converted *result, struct error *err);
