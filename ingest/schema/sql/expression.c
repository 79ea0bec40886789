#include "ingest/schema/sql/expression.h"

#include "base/units.h"
#include "ingest/json/spell.h"
#include "ingest/schema/sql/functions.h"
#include "ingest/schema/value/calendar.h"
#include "ingest/schema/value/parse.h"

#define ARITHMETIC " + - * / % "
#define COMPARISONS " = == != <> < <= > >= <=> IS IN BETWEEN "
#define NUMBER_FUNCTIONS " ABS ROUND CEIL CEILING FLOOR SIGN SQRT POW POWER MOD LN LOG EXP "
#define TEXT_FUNCTIONS " TRIM LTRIM RTRIM REPLACE SUBSTR SUBSTRING STRFTIME LOWER UPPER PRINTF FORMAT" REGEXP_FUNCTIONS
#define CHOOSING_FUNCTIONS " COALESCE IFNULL NULLIF MIN MAX "

int expression_read(const char *sql, struct expression *expression, struct error *err) {
    TRY(tokens_read(sql, &expression->list, err));
    expression->tokens = (const struct token *)expression->list->data;
    expression->end = expression->list->len - 1;
    expression->inputs = g_new0(struct formula_input, expression->list->len);
    return 0;
}

void expression_clear(struct expression *expression) {
    g_clear_pointer(&expression->list, g_array_unref);
    g_free(expression->inputs);
}

static bool is_numeric(const struct expression *expression, size_t at) {
    const struct token *token = &expression->tokens[at];
    const struct field *field = expression->inputs[at].field;
    return token->kind == TOKEN_NUMBER || token_is(token, ARITHMETIC) || token_is(token, NUMBER_FUNCTIONS) ||
           token_is(token, " TRUE FALSE LENGTH INT INTEGER BIGINT REAL DOUBLE DECIMAL ") ||
           (field && (type_is_number(field->type) || field->type.kind == TYPE_BOOLEAN));
}

/* Whether the operand that starts at `at`, and runs in the direction of `step`, is plainly a number. The arguments of
 * most functions say nothing about that. */
static bool operand_is_number(const struct expression *expression, size_t at, int step, int depth) {
    bool number = false;
    for (const struct token *token; (token = &expression->tokens[at])->kind != TOKEN_END; at += (size_t)step) {
        if (token->depth < depth || (token->depth == depth && token_is(token, " AND OR WHEN THEN ELSE , ")))
            break;
        size_t open = at;
        while (expression->tokens[open].depth >= token->depth && token->depth > depth)
            open--;
        const struct token *function = &expression->tokens[open - 1];
        bool argument = open < at && function->kind == TOKEN_FUNCTION && !token_is(function, CHOOSING_FUNCTIONS);
        if (token->depth > depth + 1 || (argument && !token_is(token - 1, " AS ")))
            continue;
        if (token->kind == TOKEN_STRING || token_is(token, " || "))
            return false;
        number |= is_numeric(expression, at);
    }
    return number;
}

static bool is_used_as_number(const struct expression *expression, size_t first, size_t last, bool predicate);

/* For a value that is all of an argument, or all that stands in parentheses. */
static bool argument_is_number(const struct expression *expression, size_t first, size_t last, bool predicate) {
    const struct token *tokens = expression->tokens;
    size_t open = first - 1, close = last + 1;
    while (tokens[open].depth >= tokens[first].depth)
        open--;
    while (tokens[close].depth >= tokens[first].depth)
        close++;
    const struct token *function = &tokens[open - 1];
    if (function->kind != TOKEN_FUNCTION)
        return !token_is(function, " IN ") && is_used_as_number(expression, open, close, predicate);
    if (!token_is(function, CHOOSING_FUNCTIONS))
        return token_is(function, NUMBER_FUNCTIONS);
    return operand_is_number(expression, open - 1, 1, function->depth) ||
           is_used_as_number(expression, open - 1, close, predicate);
}

/* The position of the BETWEEN that this AND belongs to, or 0. */
static size_t start_of_range(const struct token *tokens, size_t conjunction) {
    int depth = tokens[conjunction].depth;
    for (size_t at = conjunction - 1; at > 0 && tokens[at].depth >= depth; at--)
        if (tokens[at].depth == depth && token_is(&tokens[at], " AND OR BETWEEN "))
            return token_is(&tokens[at], " BETWEEN ") ? at : 0;
    return 0;
}

/* The tokens from `first` to `last` stand for one value. */
static bool is_used_as_number(const struct expression *expression, size_t first, size_t last, bool predicate) {
    const struct token *tokens = expression->tokens, *before = &tokens[first - 1], *after = &tokens[last + 1];
    int depth = tokens[first].depth;
    if (token_is(before, " || ") || token_is(after, " || -> ->> "))
        return false;
    if (token_is(before, ARITHMETIC) || token_is(after, ARITHMETIC))
        return true;
    if (token_is(after, " AS "))
        return !token_is(after + 1, " TEXT STRING VARCHAR CHAR BLOB ");
    size_t comparison = last + 1 + token_is(after, " NOT ");
    if (token_is(&tokens[comparison], COMPARISONS))
        return operand_is_number(expression, comparison + 1, 1, depth);
    if (token_is(before, COMPARISONS))
        return operand_is_number(expression, first - 2, -1, depth);
    if (depth > 0 && token_is(before, " ( , ") && token_is(after, " ) , "))
        return argument_is_number(expression, first, last, predicate);
    if (token_is(before, " WHEN "))
        return token_is(after, " THEN ") && token_is(before - 1, " CASE ");
    size_t range = token_is(before, " AND ") ? start_of_range(tokens, first - 1) : 0;
    if (range)
        return operand_is_number(expression, range - 1, -1, depth);
    return predicate && (before->kind == TOKEN_END || token_is(before, " NOT AND OR ")) &&
           (after->kind == TOKEN_END || token_is(after, " AND OR ) "));
}

/* The position of the parenthesis that closes a function's arguments. */
static size_t end_of_call(const struct token *tokens, size_t function) {
    size_t close = function + 2;
    while (tokens[close].depth > tokens[function].depth)
        close++;
    return close;
}

/* The position of what a literal is plainly compared with, or 0. */
static size_t counterpart_of(const struct token *tokens, size_t literal) {
    size_t before = literal - 1 - token_is(&tokens[literal - 1], " DATE TIMESTAMP ");
    if (token_is(&tokens[before], " ( , ") && tokens[literal].depth > 0 && token_is(&tokens[literal + 1], " ) , ")) {
        while (tokens[before].depth >= tokens[literal].depth)
            before--;
        before = token_is(&tokens[before - 1], " IN ") ? before - 1 : 0;
    } else if (token_is(&tokens[before], " AND ") && start_of_range(tokens, before)) {
        before = start_of_range(tokens, before);
    }
    if (token_is(&tokens[before], COMPARISONS) && before > 1)
        return before - 1 - token_is(&tokens[before - 1], " NOT ");
    return token_is(&tokens[literal + 1], COMPARISONS) ? literal + 2 : 0;
}

/* Times compare as text, so a literal has to be spelled as the column is. False if it is not such a literal. */
static bool append_time(struct buf *sql, const struct expression *expression, size_t at) {
    struct span quoted = expression->tokens[at].text;
    const struct field *field = expression->inputs[counterpart_of(expression->tokens, at)].field;
    enum type_kind kind = field ? field->type.kind : TYPE_STRING;
    g_autofree char *text = g_strndup((const char *)quoted.data + 1, quoted.len - 2);
    int64_t time;
    struct error ignored;
    if ((kind != TYPE_DATE && kind != TYPE_TIMESTAMP && kind != TYPE_TIMESTAMP_NTZ) || !g_ascii_isdigit(*text) ||
        parse_time(text, "UTC", &time, &ignored) < 0)
        return false;
    int64_t day = floor_divide(time, G_TIME_SPAN_DAY), clock = time - day * G_TIME_SPAN_DAY;
    buf_append_byte(sql, '\'');
    spell_date(sql, day);
    if (kind != TYPE_DATE || clock) {
        buf_append_byte(sql, ' ');
        spell_time(sql, clock, 6);
    }
    buf_append_byte(sql, '\'');
    return true;
}

void expression_find_numbers(struct expression *expression, bool predicate) {
    for (size_t i = 1; i < expression->end; i++) {
        struct formula_input *input = &expression->inputs[i];
        input->as_number =
            input->field && input->field->type.kind == TYPE_STRING && is_used_as_number(expression, i, i, predicate);
        const struct token *token = &expression->tokens[i];
        input->as_text = input->field && i > 2 && token_is(token - 1, " ( ") && token_is(token + 1, " ) , ") &&
                         (token_is(token - 2, HASH_FUNCTIONS) || token_is(token - 2, REGEXP_FUNCTIONS));
        size_t close =
            token->kind == TOKEN_FUNCTION && token_is(token, TEXT_FUNCTIONS) ? end_of_call(expression->tokens, i) : 0;
        if (close && close < expression->end &&
            (token_is(token - 1, COMPARISONS "AND ") || token_is(&expression->tokens[close + 1], COMPARISONS "NOT ")) &&
            is_used_as_number(expression, i, close, false))
            input->opens_number = expression->inputs[close].closes_number = true;
    }
}

static const char *typical_value(const struct formula_input *input) {
    if (!input->field)
        return "NULL";
    struct type type = input->field->type;
    if (type_is_integer(type) || type.kind == TYPE_BOOLEAN)
        return "1";
    if (type_is_number(type) || input->as_number)
        return "1.5";
    return type.kind == TYPE_STRING ? "'1'" : type_is_nested(type) ? "'{}'" : "'2001-02-03 04:05:06'";
}

/* For an AS. SQLite takes any type whose name holds INT for an integer. */
static bool casts_to_integer(const struct token *as) {
    g_autofree char *type = g_ascii_strup((const char *)as[1].text.data, (gssize)as[1].text.len);
    return token_is(as + 1, " LONG SHORT BYTE ") || strstr(type, "INT");
}

/* Whether the token is the parenthesis of a CAST to an integer. */
static bool opens_integer_cast(const struct token *token) {
    if (!token_is(token - 1, " CAST ") || !token_is(token, " ( "))
        return false;
    for (const struct token *inner = token + 1; inner->depth > token->depth; inner++)
        if (inner->depth == token->depth + 1 && token_is(inner, " AS "))
            return casts_to_integer(inner);
    return false;
}

/* Whether the token is all of an argument, but not the first, of regexp_extract or regexp_replace. */
static bool is_pattern(const struct token *token) {
    if (!token_is(token - 1, " , ") || !token_is(token + 1, " , ) ") || token->depth == 0)
        return false;
    const struct token *open = token;
    while (open->depth >= token->depth)
        open--;
    return token_is(open - 1, REGEXP_FUNCTIONS);
}

/* Spark's literals double a backslash, and SQLite's do not. Both '\\d' and '\d' are a digit here. */
static void append_literal(struct buf *sql, const struct token *token) {
    bool halves = is_pattern(token);
    for (const uint8_t *at = token->text.data, *end = at + token->text.len; at < end; at++) {
        buf_append_byte(sql, *at);
        at += halves && at[0] == '\\' && at[1] == '\\';
    }
}

void expression_append_trial(struct buf *sql, const struct expression *expression, size_t function) {
    const struct token *name = &expression->tokens[function];
    buf_printf(sql, "SELECT %.*s(''", SPAN_PRINTF(name->text));
    for (const struct token *token = name + 2; token->depth > name->depth; token++) {
        if (token->depth > name->depth + 1 || !token_is(token, " , "))
            continue;
        buf_append_byte(sql, ',');
        if ((token[1].kind == TOKEN_STRING || token[1].kind == TOKEN_NUMBER) && token_is(token + 2, " , ) "))
            append_literal(sql, token + 1);
        else
            buf_append_text(sql, token_is(name, " SHA2 ") ? "256" : "NULL");
    }
    buf_append_byte(sql, ')');
}

void expression_append(struct buf *sql, const struct expression *expression, GArray *inputs) {
    buf_append_byte(sql, '(');
    for (size_t i = 1; i < expression->end; i++) {
        const struct token *token = &expression->tokens[i];
        buf_append_text(sql, expression->inputs[i].opens_number    ? NUMBER_OF "("
                             : expression->inputs[i].closes_number ? ")"
                                                                   : "");
        if (token->kind == TOKEN_COLUMN && inputs && expression->inputs[i].field) {
            buf_printf(sql, "c%u", inputs->len);
            g_array_append_val(inputs, expression->inputs[i]);
        } else if (token->kind == TOKEN_COLUMN) {
            buf_append_text(sql, typical_value(&expression->inputs[i]));
        } else if (opens_integer_cast(token)) {
            buf_append_text(sql, "(" WITHIN_64_BITS "(");
        } else if (token_is(token, " AS ") && token[1].kind != TOKEN_END && casts_to_integer(token)) {
            buf_append_text(sql, ") AS");
        } else if (token_is(token, " / ")) {
            buf_append_text(sql, "* 1.0 /"); /* SQLite would drop the remainder of 5 / 2 */
        } else if (token_is(token, " RLIKE <=> ")) {
            buf_append_text(sql, token->kind == TOKEN_MARK ? "IS" : "REGEXP");
        } else if (token_is(token - 1, " AS ") && token_is(token, " STRING LONG SHORT BYTE ")) {
            buf_append_text(sql, token_is(token, " STRING ") ? "TEXT" : "INTEGER");
        } else if (token->kind == TOKEN_STRING) {
            if (!append_time(sql, expression, i))
                append_literal(sql, token);
        } else if (token->kind != TOKEN_KEYWORD || !token_is(token, " DATE TIMESTAMP ")) {
            buf_append(sql, token->text.data, token->text.len);
        }
        buf_append_byte(sql, ' ');
    }
    buf_append_byte(sql, ')');
}

bool expression_has(const struct expression *expression, const char *words, int deepest) {
    for (size_t i = 1; i < expression->end; i++)
        if (expression->tokens[i].depth <= deepest && token_is(&expression->tokens[i], words))
            return true;
    return false;
}

static bool is_call_of(const struct expression *expression, const char *functions) {
    bool whole = token_is(&expression->tokens[1], functions);
    for (size_t i = 3; whole && i + 1 < expression->end; i++)
        whole = expression->tokens[i].depth > 0;
    return whole;
}

/* Typical values take one branch, and another may have a fraction. */
static bool may_give_fractions(const struct expression *expression) {
    for (size_t i = 1; i < expression->end; i++) {
        const struct token *token = &expression->tokens[i];
        const struct formula_input *input = &expression->inputs[i];
        bool fraction = (token->kind == TOKEN_NUMBER && memchr(token->text.data, '.', token->text.len)) ||
                        input->as_number ||
                        (input->field && type_is_number(input->field->type) && !type_is_integer(input->field->type));
        bool compared =
            token_is(token - 1, COMPARISONS) || token_is(token + 1, COMPARISONS) || token_is(token + 1, " AS ");
        if ((fraction && !compared) || token_is(token, " / DECIMAL NUMERIC "))
            return true;
    }
    return false;
}

struct type expression_type(const struct expression *expression, sqlite3 *database) {
    if (expression->end == 2 && expression->inputs[1].field && !type_is_nested(expression->inputs[1].field->type))
        return expression->inputs[1].field->type;
    if (expression_has(expression, COMPARISONS "AND OR NOT LIKE GLOB REGEXP RLIKE ISNULL NOTNULL TRUE FALSE ", 0))
        return (struct type){.kind = TYPE_BOOLEAN};
    if (is_call_of(expression, HASH_FUNCTIONS) || is_call_of(expression, REGEXP_FUNCTIONS))
        return (struct type){.kind = TYPE_STRING};
    if (is_call_of(expression, " DATE CURRENT_DATE "))
        return (struct type){.kind = TYPE_DATE};
    if (is_call_of(expression, " DATETIME TIMESTAMP CURRENT_TIMESTAMP "))
        return (struct type){.kind = TYPE_TIMESTAMP};
    AUTO_BUF sql = {0};
    buf_append_text(&sql, "SELECT ");
    expression_append(&sql, expression, NULL);
    g_autoptr(sqlite3_stmt) probe = NULL;
    struct error ignored;
    bool ran = database_prepare(database, buf_text(&sql), &probe, &ignored) == 0 && sqlite3_step(probe) == SQLITE_ROW;
    int storage = ran ? sqlite3_column_type(probe, 0) : SQLITE_NULL;
    bool casts = is_call_of(expression, " CAST ") && !expression_has(expression, " DECIMAL NUMERIC ", 1);
    if (storage == SQLITE_INTEGER && (casts || !may_give_fractions(expression)))
        return (struct type){.kind = TYPE_LONG};
    if (storage == SQLITE_INTEGER || storage == SQLITE_FLOAT)
        return (struct type){.kind = TYPE_DOUBLE};
    return (struct type){.kind = storage == SQLITE_BLOB ? TYPE_BINARY : TYPE_STRING};
}
