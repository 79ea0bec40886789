/* An expression as a tree, with SQLite's precedence. */
#pragma once

#include "base/arena.h"
#include "ingest/schema/sql/token.h"

enum syntax_kind {
    SYNTAX_LEAF,          /* a column or a literal */
    SYNTAX_GROUP,         /* parentheses around a value or a row of values; also COLLATE */
    SYNTAX_CALL,          /* its operands are the arguments */
    SYNTAX_CAST,          /* `token` is the name of the type */
    SYNTAX_CASE,          /* its operands are one SYNTAX_TESTS, then the results */
    SYNTAX_TESTS,         /* what follows each WHEN of a CASE that has no subject */
    SYNTAX_LOGIC,         /* AND, OR, NOT */
    SYNTAX_COMPARISON,    /* the first operand with each of the others; also in place of SYNTAX_TESTS, with a subject */
    SYNTAX_TEXT_TEST,     /* LIKE, REGEXP and the like, and ISNULL */
    SYNTAX_BITS,          /* & | << >> ~ */
    SYNTAX_ARITHMETIC,    /* + - * / % */
    SYNTAX_TEXT_OPERATOR, /* || -> ->> */
};

struct syntax {
    enum syntax_kind kind;
    const struct token *token;       /* the operator, the function's name or the leaf itself */
    const struct token *last;        /* of a leaf or a call: the value or the closing parenthesis */
    const struct token *start, *end; /* of an operand: its first token, and the one after its last */
    struct syntax *operands, *next;
};

/* `tokens` come from tokens_read. It is SQLite that reports syntax errors, so this never fails: for a text that SQLite
 * refuses, it gives a tree that means nothing. */
const struct syntax *syntax_parse(const struct token *tokens, struct arena *arena);
