/* One formula, from the user's SQL to SQLite's. */
#pragma once

#include "ingest/schema/sql/database.h"
#include "ingest/schema/sql/syntax.h"
#include "ingest/schema/types/ddl.h"

/* One use of a column or a nested field. */
struct formula_input {
    size_t depth, path[DEEPEST_FIELD]; /* positions, from the schema down */
    const struct field *field;
    bool as_number;
    bool as_text;                       /* it is hashed or searched, so a decimal keeps every digit */
    int numbers_opened, numbers_closed; /* texts that are read as numbers: how many start here, and end just before */
    const struct field *compared_with;  /* of a literal: the column on the other side, or NULL */
};

/* Each token has the input at the same position, with a NULL field unless it is a known column. */
struct expression {
    GArray *list;
    const struct token *tokens;
    struct formula_input *inputs;
    size_t end;                /* the position of the last TOKEN_END */
    const struct syntax *tree; /* set by typing_mark */
    struct arena arena;
};

MUST_CHECK int expression_read(const char *sql, struct expression *expression, struct error *err);
void expression_clear(struct expression *expression);
#define AUTO_EXPRESSION __attribute__((cleanup(expression_clear))) struct expression

/* With `inputs`, each column is added to them and called c0, c1, ...; without, it becomes a typical value. */
void expression_append(struct buf *sql, const struct expression *expression, GArray *inputs);
/* A statement that calls the function at that position on an empty text, with null for all but literal arguments. */
void expression_append_trial(struct buf *sql, const struct expression *expression, size_t function);
bool expression_has(const struct expression *expression, const char *words);
