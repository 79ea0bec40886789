/* An SQL expression as tokens. */
#pragma once

#include "base/buf.h"

enum token_kind {
    TOKEN_END, /* before the first token and after the last */
    TOKEN_KEYWORD,
    TOKEN_FUNCTION,
    TOKEN_COLUMN,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_MARK,
};

struct token {
    enum token_kind kind;
    struct span text;
    char **path; /* of a column: its name, then those of nested fields */
    int depth;   /* how many parentheses and CASEs it is inside */
};

/* `*tokens` holds struct token, with a TOKEN_END at either end. ERR_SETTING unless the text could be one expression. */
MUST_CHECK int tokens_read(const char *sql, GArray **tokens, struct error *err);
/* Whether it is a keyword, function or mark among the upper-case words, each of which has a space on either side. */
bool token_is(const struct token *token, const char *words);
