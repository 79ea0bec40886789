#include "ingest/schema/sql/token.h"

static const char keywords[] =
    " AND OR NOT NULL IS IN LIKE GLOB REGEXP RLIKE BETWEEN CASE WHEN THEN ELSE END AS ESCAPE "
    "COLLATE TRUE FALSE DISTINCT FROM ISNULL NOTNULL CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP "
    "SELECT VALUES ";

static bool is_among(struct span text, const char *words) {
    for (const char *word = words + 1; *word; word += strcspn(word, " ") + 1)
        if (strcspn(word, " ") == text.len && g_ascii_strncasecmp(word, (const char *)text.data, text.len) == 0)
            return true;
    return false;
}

bool token_is(const struct token *token, const char *words) {
    return (token->kind == TOKEN_KEYWORD || token->kind == TOKEN_FUNCTION || token->kind == TOKEN_MARK) &&
           is_among(token->text, words);
}

static bool is_word_byte(char byte) {
    return g_ascii_isalnum(byte) || byte == '_' || (uint8_t)byte >= 0x80;
}

static bool starts_name(char byte) {
    return byte == '"' || byte == '`' || (is_word_byte(byte) && !g_ascii_isdigit(byte));
}

static const char *word_end(const char *at) {
    while (is_word_byte(*at))
        at++;
    return at;
}

/* NULL if the quote is not closed. A doubled one stands for itself. */
static const char *quoted_end(const char *at, GString *content) {
    for (char quote = *at++; *at != quote || *++at == quote; at++) {
        if (!*at)
            return NULL;
        if (content)
            g_string_append_c(content, *at);
    }
    return at;
}

static const char *path_end(const char *at, char ***path) {
    GPtrArray *names = g_ptr_array_new();
    do {
        GString *name = g_string_new("");
        const char *start = at + (names->len > 0);
        at = is_word_byte(*start) ? word_end(start) : quoted_end(start, name);
        if (is_word_byte(*start))
            g_string_append_len(name, start, at - start);
        g_ptr_array_add(names, g_string_free(name, FALSE));
    } while (at && at[0] == '.' && starts_name(at[1]));
    g_ptr_array_add(names, NULL);
    *path = (char **)g_ptr_array_free(names, FALSE);
    return at;
}

static const char *number_end(const char *at) {
    while (is_word_byte(*at) || *at == '.' || ((*at == '-' || *at == '+') && g_ascii_tolower(at[-1]) == 'e'))
        at++;
    return at;
}

static const char *mark_end(const char *at) {
    static const char *const long_marks[] = {"->>", "<=>", "->", "<=", ">=", "<>", "!=", "==", "||", "<<", ">>"};
    for (size_t i = 0; i < G_N_ELEMENTS(long_marks); i++)
        if (g_str_has_prefix(at, long_marks[i]))
            return at + strlen(long_marks[i]);
    return at + 1;
}

static const char *read_token(const char *at, const struct token *previous, struct token *token) {
    if (*at == '\'' || (g_ascii_tolower(at[0]) == 'x' && at[1] == '\'')) {
        token->kind = TOKEN_STRING;
        return quoted_end(at + (*at != '\''), NULL);
    }
    if (g_ascii_isdigit(at[0]) || (at[0] == '.' && g_ascii_isdigit(at[1]))) {
        token->kind = TOKEN_NUMBER;
        return number_end(at);
    }
    if (!starts_name(*at)) {
        token->kind = TOKEN_MARK;
        return mark_end(at);
    }
    const char *end = word_end(at), *next = end + strspn(end, " \t\r\n");
    struct span word = {(const uint8_t *)at, (size_t)(end - at)};
    bool typed_literal = *next == '\'' && is_among(word, " DATE TIMESTAMP ");
    if (word.len && *end != '.' && (is_among(word, keywords) || token_is(previous, " AS COLLATE ") || typed_literal)) {
        token->kind = TOKEN_KEYWORD;
        return end;
    }
    token->kind = word.len && *next == '(' ? TOKEN_FUNCTION : TOKEN_COLUMN;
    return token->kind == TOKEN_FUNCTION ? end : path_end(at, &token->path);
}

static const char *skip_blanks(const char *at) {
    for (;;) {
        while (g_ascii_isspace(*at))
            at++;
        if (g_str_has_prefix(at, "--"))
            at += strcspn(at, "\n");
        else if (g_str_has_prefix(at, "/*") && strstr(at + 2, "*/"))
            at = strstr(at + 2, "*/") + 2;
        else
            return at;
    }
}

static void token_clear(void *token) {
    g_strfreev(((struct token *)token)->path);
}

int tokens_read(const char *sql, GArray **tokens, struct error *err) {
    enum { DEEPEST = 100 };
    if (!g_utf8_validate(sql, -1, NULL))
        return error_set(err, ERR_SETTING, "it is not UTF-8");
    g_autoptr(GArray) list = g_array_new(FALSE, TRUE, sizeof(struct token));
    g_array_set_clear_func(list, token_clear);
    g_array_set_size(list, 1);
    int depth = 0;
    for (const char *at = skip_blanks(sql); *at; at = skip_blanks(at)) {
        g_array_set_size(list, list->len + 1);
        struct token *token = &g_array_index(list, struct token, list->len - 1);
        const char *end = read_token(at, token - 1, token);
        if (!end)
            return error_set(err, ERR_SETTING, "a quote is not closed");
        token->text = (struct span){(const uint8_t *)at, (size_t)(end - at)};
        token->depth = depth -= token_is(token, " ) END ");
        if (depth < 0)
            return error_set(err, ERR_SETTING, "%.*s closes nothing; put a column of that name in `backticks`",
                             SPAN_PRINTF(token->text));
        if (token_is(token, " ; ? : @ $ # [ ] SELECT VALUES "))
            return error_set(err, ERR_SETTING,
                             "%.*s has no place in an expression about one row; put a column's name in `backticks`",
                             SPAN_PRINTF(token->text));
        if ((depth += token_is(token, " ( CASE ")) > DEEPEST)
            return error_set(err, ERR_SETTING, "an expression may nest %d deep", DEEPEST);
        at = end;
    }
    if (depth || list->len == 1)
        return error_set(err, ERR_SETTING, depth ? "a ( or a CASE is not closed" : "the expression is missing");
    g_array_set_size(list, list->len + 1);
    *tokens = g_steal_pointer(&list);
    return 0;
}
