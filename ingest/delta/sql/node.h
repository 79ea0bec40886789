/* Typed expression trees, and how the parser builds them. Private to this folder. */
#pragma once

#include "ingest/delta/sql/sql.h"

enum { MAX_STRICT_OPERANDS = 3 };

/* Computes a node from operands none of which is null. False sets `row->problem`. */
typedef bool strict_function(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                             struct sql_value *value);
/* Evaluates the operands that it needs by itself. */
typedef bool lazy_function(const struct sql_node *node, struct sql_row *row, struct sql_value *value);

struct sql_node {
    struct type type; /* TYPE_TEXT for the literal NULL */
    strict_function *strict;
    lazy_function *lazy; /* with neither, it is a constant */
    struct sql_value constant;
    int variant; /* tells apart the operations that share a function */
    size_t count;
    const struct sql_node **operands;
    size_t size; /* of the whole tree */
};

static inline bool node_is_constant(const struct sql_node *node) {
    return !node->strict && !node->lazy;
}

static inline bool sql_fail(struct sql_row *row, const char *problem) {
    row->problem = problem;
    return false;
}

/* After the first refusal every function gives a placeholder, so callers need not check each step. */
struct sql_builder {
    struct arena *arena;
    int64_t now;
    const char *refusal;
    bool is_malformed; /* the refusal owes nothing to the schema */
};

#define TYPE_OF(name) ((struct type){.kind = (name)})
#define OPERANDS(...)                                                                                \
    sizeof((const struct sql_node *[]){__VA_ARGS__}) / sizeof(void *), (const struct sql_node *[]) { \
        __VA_ARGS__                                                                                  \
    }

const struct sql_node *build_refusal(struct sql_builder *builder, const char *format, ...) G_GNUC_PRINTF(2, 3);
const struct sql_node *build_constant(struct sql_builder *builder, struct type type, struct sql_value value);
/* Completes `shape` with copies of the operands. A node of constants becomes a constant. */
const struct sql_node *build_node(struct sql_builder *builder, struct sql_node shape, size_t count,
                                  const struct sql_node *const *operands);
/* The member at `place` of a struct or, with no `parent`, of the schema. */
const struct sql_node *build_column(struct sql_builder *builder, const struct sql_node *parent, size_t place,
                                    struct type type);

/* cast.c */
const struct sql_node *build_cast(struct sql_builder *builder, const struct sql_node *operand, struct type type);
/* Casts the nodes, in place, to the type that Spark gives them in common. */
struct type unify(struct sql_builder *builder, size_t count, const struct sql_node **nodes);
/* Like unify, for the two sides of a comparison, where a string takes the other side's type. */
void unify_compared(struct sql_builder *builder, const struct sql_node **pair);
/* False unless the type holds the value. */
bool exact_fits(struct type type, int128_t value);

/* operators.c */
enum sql_order { ORDER_LESS = 1, ORDER_EQUAL = 2, ORDER_GREATER = 4, ORDER_NULL_SAFE = 8 };
const struct sql_node *build_comparison(struct sql_builder *builder, unsigned orders, const struct sql_node *left,
                                        const struct sql_node *right);
const struct sql_node *build_junction(struct sql_builder *builder, bool is_or, size_t count,
                                      const struct sql_node *const *operands);
const struct sql_node *build_not(struct sql_builder *builder, const struct sql_node *operand);
const struct sql_node *build_is_null(struct sql_builder *builder, const struct sql_node *operand);
/* One of + - * / %. */
const struct sql_node *build_arithmetic(struct sql_builder *builder, char symbol, const struct sql_node *left,
                                        const struct sql_node *right);
const struct sql_node *build_negation(struct sql_builder *builder, const struct sql_node *operand);
/* Conditions and their results in turn, then the result for none of them. */
const struct sql_node *build_case(struct sql_builder *builder, size_t count, const struct sql_node **operands);

/* functions.c. `name` is in lower case; `like` and `concat` serve their operators too. */
const struct sql_node *build_call(struct sql_builder *builder, const char *name, size_t count,
                                  const struct sql_node **operands);
