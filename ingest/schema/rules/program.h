/* The computed columns and expectations of a plan, as SQL over one table whose columns c0, c1, ... are `inputs`. */
#pragma once

#include "ingest/schema/rules/rules.h"
#include "ingest/schema/sql/expression.h"

struct computation {
    char *sql;
    size_t place;
    const struct field *field;
    size_t first_input, input_count;
    bool copies; /* it is nothing but a column of its own type */
    bool varies; /* it calls random() or the like */
};

struct program {
    GArray *inputs; /* struct formula_input */
    size_t computation_count;
    struct computation *computations;
    char **predicates;
    char *missing; /* why it cannot run until the table has another column, or NULL */
};

/* The computed columns, then the expectations. */
static inline size_t formula_count(const struct rules *rules) {
    return rules->computed_count + rules->expectation_count;
}

static inline const struct formula *formula_at(const struct rules *rules, size_t i) {
    return i < rules->computed_count ? &rules->computed[i] : &rules->expectations[i - rules->computed_count];
}

/* Whether each formula is sound, whatever columns the table will have. */
MUST_CHECK int program_check(const struct rules *rules, struct error *err);
/* Gives a type to each computed column of `schema` that has TYPE_TEXT. Free `*program` even if this fails. */
MUST_CHECK int program_compile(const struct rules *rules, struct field *schema, struct program **program,
                               struct error *err);
void program_free(struct program *program);
