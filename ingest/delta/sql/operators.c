/* Logic, comparisons, arithmetic and CASE. */
#include "ingest/delta/sql/node.h"
#include "ingest/schema/types/widen.h"
#include "ingest/schema/value/parse.h"

#include <math.h>

static const struct type boolean = {.kind = TYPE_BOOLEAN};

static bool compare(const struct sql_node *node, struct sql_row *row, struct sql_value *value) {
    struct sql_value left, right;
    if (!sql_evaluate(node->operands[0], row, &left) || !sql_evaluate(node->operands[1], row, &right))
        return false;
    if (left.is_null || right.is_null) {
        *value = (struct sql_value){!(node->variant & ORDER_NULL_SAFE), .exact = left.is_null && right.is_null};
        return true;
    }
    int order = sql_compare(node->operands[0]->type, left, right);
    value->exact = (node->variant & (order < 0 ? ORDER_LESS : order > 0 ? ORDER_GREATER : ORDER_EQUAL)) != 0;
    return true;
}

const struct sql_node *build_comparison(struct sql_builder *builder, unsigned orders, const struct sql_node *left,
                                        const struct sql_node *right) {
    const struct sql_node *pair[] = {left, right};
    unify_compared(builder, pair);
    return build_node(builder, (struct sql_node){boolean, .lazy = compare, .variant = (int)orders}, 2, pair);
}

static const struct sql_node *as_condition(struct sql_builder *builder, const struct sql_node *operand) {
    return build_cast(builder, operand, boolean);
}

/* `variant` is the value that decides at once: true for OR, false for AND. */
static bool join(const struct sql_node *node, struct sql_row *row, struct sql_value *value) {
    bool has_null = false;
    for (size_t i = 0; i < node->count; i++) {
        if (!sql_evaluate(node->operands[i], row, value))
            return false;
        if (!value->is_null && value->exact == node->variant)
            return true;
        has_null |= value->is_null;
    }
    *value = (struct sql_value){has_null, .exact = !node->variant};
    return true;
}

const struct sql_node *build_junction(struct sql_builder *builder, bool is_or, size_t count,
                                      const struct sql_node *const *operands) {
    g_autofree const struct sql_node **conditions = g_new(const struct sql_node *, count);
    for (size_t i = 0; i < count; i++)
        conditions[i] = as_condition(builder, operands[i]);
    return build_node(builder, (struct sql_node){boolean, .lazy = join, .variant = is_or}, count, conditions);
}

const struct sql_node *build_not(struct sql_builder *builder, const struct sql_node *operand) {
    return build_comparison(builder, ORDER_EQUAL, as_condition(builder, operand),
                            build_constant(builder, boolean, (struct sql_value){.exact = false}));
}

static bool is_null(const struct sql_node *node, struct sql_row *row, struct sql_value *value) {
    if (!sql_evaluate(node->operands[0], row, value))
        return false;
    *value = (struct sql_value){.exact = value->is_null};
    return true;
}

const struct sql_node *build_is_null(struct sql_builder *builder, const struct sql_node *operand) {
    return build_node(builder, (struct sql_node){boolean, .lazy = is_null}, OPERANDS(operand));
}

static bool compute_real(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                         struct sql_value *value) {
    double a = operands[0].real, b = operands[1].real;
    int symbol = node->variant;
    if (b == 0 && (symbol == '/' || symbol == '%'))
        return sql_fail(row, "a division by zero");
    value->real = symbol == '+'   ? a + b
                  : symbol == '-' ? a - b
                  : symbol == '*' ? a * b
                  : symbol == '/' ? a / b
                                  : fmod(a, b);
    return true;
}

/* The result's type has at most 38 digits, so 128 bits do not overflow. */
static bool compute_exact(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                          struct sql_value *value) {
    int128_t a = operands[0].exact, b = operands[1].exact;
    int symbol = node->variant;
    if (b == 0 && symbol == '%')
        return sql_fail(row, "a division by zero");
    value->exact = symbol == '+' ? a + b : symbol == '-' ? a - b : symbol == '*' ? a * b : a % b;
    return exact_fits(node->type, value->exact) || sql_fail(row, "a result is too large for its type");
}

/* Past 38 digits Spark rounds the result, by a rule that a setting changes. */
static const struct sql_node *build_decimal(struct sql_builder *builder, char symbol, const struct sql_node **pair) {
    struct type a = pair[0]->type, b = pair[1]->type;
    int scale = symbol == '*' ? a.scale + b.scale : MAX(a.scale, b.scale);
    int precision =
        1 + scale +
        (symbol == '*' ? type_whole_digits(a) + type_whole_digits(b) : MAX(type_whole_digits(a), type_whole_digits(b)));
    if (symbol == '/' || precision > DECIMAL_MAX_PRECISION)
        return build_refusal(builder, "a DECIMAL result of %c that may be rounded", symbol);
    if (symbol != '*')
        unify(builder, 2, pair);
    struct type type = {TYPE_DECIMAL, (uint8_t)precision, (uint8_t)scale};
    return build_node(builder, (struct sql_node){type, compute_exact, .variant = symbol}, 2, pair);
}

const struct sql_node *build_arithmetic(struct sql_builder *builder, char symbol, const struct sql_node *left,
                                        const struct sql_node *right) {
    const struct sql_node *pair[] = {left, right};
    if (type_is_exact_number(left->type) && type_is_exact_number(right->type) &&
        (left->type.kind == TYPE_DECIMAL || right->type.kind == TYPE_DECIMAL))
        return build_decimal(builder, symbol, pair);
    struct type type = unify(builder, 2, pair);
    if (type.kind != TYPE_DOUBLE && !type_is_integer(type))
        return build_refusal(builder, "%c on a %s", symbol, type_kind_name(type.kind));
    type = symbol == '/' ? TYPE_OF(TYPE_DOUBLE) : type;
    return build_node(
        builder, (struct sql_node){type, type.kind == TYPE_DOUBLE ? compute_real : compute_exact, .variant = symbol},
        OPERANDS(build_cast(builder, pair[0], type), build_cast(builder, pair[1], type)));
}

static bool negate(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                   struct sql_value *value) {
    if (!type_is_exact_number(node->type)) {
        value->real = -operands[0].real;
        return true;
    }
    value->exact = -operands[0].exact;
    return exact_fits(node->type, value->exact) || sql_fail(row, "a result is too large for its type");
}

const struct sql_node *build_negation(struct sql_builder *builder, const struct sql_node *operand) {
    if (!type_is_number(operand->type))
        return build_refusal(builder, "- on a %s", type_kind_name(operand->type.kind));
    return build_node(builder, (struct sql_node){operand->type, .strict = negate}, OPERANDS(operand));
}

static bool choose(const struct sql_node *node, struct sql_row *row, struct sql_value *value) {
    for (size_t i = 0; i + 1 < node->count; i += 2) {
        if (!sql_evaluate(node->operands[i], row, value))
            return false;
        if (!value->is_null && value->exact)
            return sql_evaluate(node->operands[i + 1], row, value);
    }
    return sql_evaluate(node->operands[node->count - 1], row, value);
}

const struct sql_node *build_case(struct sql_builder *builder, size_t count, const struct sql_node **operands) {
    size_t branches = count / 2 + 1;
    g_autofree const struct sql_node **results = g_new(const struct sql_node *, branches);
    for (size_t i = 0; i < branches; i++)
        results[i] = operands[MIN(2 * i + 1, count - 1)];
    struct type type = unify(builder, branches, results);
    for (size_t i = 0; i < count; i++)
        operands[i] = i % 2 || i == count - 1 ? results[i / 2] : as_condition(builder, operands[i]);
    return build_node(builder, (struct sql_node){type, .lazy = choose}, count, operands);
}
