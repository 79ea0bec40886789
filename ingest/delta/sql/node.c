#include "ingest/delta/sql/node.h"

#include "ingest/schema/value/parse.h"

#include <math.h>

enum { MAX_TREE_SIZE = 5000 }; /* bounds the stack and the time of an evaluation */

const struct sql_node *build_constant(struct sql_builder *builder, struct type type, struct sql_value value) {
    struct sql_node *node = arena_alloc(builder->arena, sizeof *node);
    *node = (struct sql_node){.type = type, .constant = value, .size = 1};
    return node;
}

const struct sql_node *build_refusal(struct sql_builder *builder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!builder->refusal)
        builder->refusal = arena_strdup(builder->arena, text);
    return build_constant(builder, TYPE_OF(TYPE_TEXT), (struct sql_value){.is_null = true});
}

const struct sql_node *build_node(struct sql_builder *builder, struct sql_node shape, size_t count,
                                  const struct sql_node *const *operands) {
    bool is_constant = count > 0;
    shape.count = count;
    shape.size = 1;
    shape.operands = arena_alloc(builder->arena, (count + 1) * sizeof *shape.operands);
    for (size_t i = 0; i < count; i++) {
        shape.operands[i] = operands[i];
        shape.size += operands[i]->size;
        is_constant &= node_is_constant(operands[i]);
    }
    if (builder->refusal || shape.size > MAX_TREE_SIZE)
        return build_refusal(builder, "more than %d operations", MAX_TREE_SIZE);
    if (!is_constant)
        return memcpy(arena_alloc(builder->arena, sizeof shape), &shape, sizeof shape);
    struct sql_row row = {.arena = builder->arena};
    struct sql_value value;
    return sql_evaluate(&shape, &row, &value) ? build_constant(builder, shape.type, value)
                                              : build_refusal(builder, "%s", row.problem);
}

static const struct column *find_column(const struct sql_node *node, const struct sql_row *row) {
    if (node->count == 0)
        return row->columns[node->variant];
    const struct column *parent = find_column(node->operands[0], row);
    return parent && (size_t)node->variant < parent->child_count ? parent->children[node->variant] : NULL;
}

static bool load_column(const struct sql_node *node, struct sql_row *row, struct sql_value *value) {
    *value = sql_load(find_column(node, row), node->type, row->row);
    return true;
}

const struct sql_node *build_column(struct sql_builder *builder, const struct sql_node *parent, size_t place,
                                    struct type type) {
    return build_node(builder, (struct sql_node){type, .lazy = load_column, .variant = (int)place}, parent != NULL,
                      &parent);
}

struct type sql_type(const struct sql_node *node) {
    return node->type;
}

bool sql_evaluate(const struct sql_node *node, struct sql_row *row, struct sql_value *value) {
    *value = node->constant;
    if (!node->strict)
        return !node->lazy || node->lazy(node, row, value);
    struct sql_value operands[MAX_STRICT_OPERANDS];
    for (size_t i = 0; i < node->count; i++) {
        if (!sql_evaluate(node->operands[i], row, &operands[i]))
            return false;
        if ((value->is_null = operands[i].is_null))
            return true;
    }
    return node->strict(node, operands, row, value);
}

struct sql_value sql_load(const struct column *column, struct type type, size_t row) {
    if (column_is_null(column, row))
        return (struct sql_value){.is_null = true};
    size_t slot = column_slot(column, row);
    switch (type.kind) {
    case TYPE_BOOLEAN:
        return (struct sql_value){.exact = column->booleans[slot]};
    case TYPE_FLOAT:
        return (struct sql_value){.real = column->floats[slot]};
    case TYPE_DOUBLE:
        return (struct sql_value){.real = column->doubles[slot]};
    case TYPE_STRING:
    case TYPE_BINARY:
        return (struct sql_value){.text = column->spans[slot]};
    default:
        return (struct sql_value){.exact = type_is_nested(type) ? 0 : load_unscaled(column, slot)};
    }
}

void sql_store(struct column *column, size_t row, struct sql_value value) {
    enum type_kind kind = column->type.kind;
    size_t size = type_slot_size(column->type);
    column->tags[row] = value.is_null ? TAG_NULL : TAG_VALUE;
    if (value.is_null)
        return;
    if (kind == TYPE_BOOLEAN)
        column->booleans[row] = (uint8_t)value.exact;
    else if (kind == TYPE_FLOAT)
        column->floats[row] = (float)value.real;
    else if (kind == TYPE_DOUBLE)
        column->doubles[row] = value.real;
    else if (kind == TYPE_STRING || kind == TYPE_BINARY)
        column->spans[row] = value.text;
    else
        store_unscaled((uint8_t *)column->slots + row * size, size, value.exact);
}

/* NaN equals itself, and is above all else. */
int sql_compare(struct type type, struct sql_value a, struct sql_value b) {
    if (type.kind == TYPE_FLOAT || type.kind == TYPE_DOUBLE)
        return isnan(a.real) || isnan(b.real) ? !isnan(b.real) - !isnan(a.real) : (a.real > b.real) - (a.real < b.real);
    if (type.kind != TYPE_STRING && type.kind != TYPE_BINARY)
        return (a.exact > b.exact) - (a.exact < b.exact);
    int order = a.text.len && b.text.len ? memcmp(a.text.data, b.text.data, MIN(a.text.len, b.text.len)) : 0;
    return order ? order : (a.text.len > b.text.len) - (a.text.len < b.text.len);
}
