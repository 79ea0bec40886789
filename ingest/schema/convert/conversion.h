/* One column on its way to one field: what convert.c, convert_bytes.c and convert_nested.c share. */
#pragma once

#include "ingest/schema/convert/convert.h"

struct conversion {
    const struct node *node;
    const struct column *column;
    size_t rows;
    enum naming naming;
    struct value_parser *parser;
};

static inline void set_aside(struct scratch *scratch, const struct conversion *task, size_t row,
                             struct span **rescued_fields) {
    *rescued_field_slot(scratch, rescued_fields, task->rows, row) = rescued_field_value(scratch, task->column, row);
}

static inline struct column *nested_column(struct scratch *scratch, const struct field *field, size_t rows) {
    struct column *column = arena_column(&scratch->arena, field->type, rows);
    column->child_count = field->child_count;
    column->children = arena_alloc(&scratch->arena, field->child_count * sizeof *column->children);
    return column;
}

/* Says SHAPE_OUTGROWN if an inference that had this column would have given the node another type. */
MUST_CHECK int check_type(const struct converter *converter, const struct conversion *task, struct error *err);
MUST_CHECK int convert_column(struct converter *converter, const struct conversion *task, struct converted *result,
                              struct error *err);

/* For a column that is not constant, and to a field of the kind that each names. */
MUST_CHECK int convert_nested(struct converter *converter, const struct conversion *task, struct converted *result,
                              struct error *err);
void convert_to_string(struct scratch *scratch, const struct conversion *task, struct converted *result);
void convert_to_binary(struct scratch *scratch, const struct conversion *task, struct converted *result);
void convert_to_variant(struct converter *converter, const struct conversion *task, struct converted *result);
