#include "ingest/schema/sql/expression.h"

#include "base/units.h"
#include "ingest/json/spell.h"
#include "ingest/schema/sql/functions.h"
#include "ingest/schema/value/calendar.h"
#include "ingest/schema/value/parse.h"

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
    arena_free(&expression->arena);
}

/* Times compare as text, so a literal has to be spelled as the column is. False if it is not such a literal. */
static bool append_time(struct buf *sql, const struct expression *expression, size_t at) {
    struct span quoted = expression->tokens[at].text;
    const struct field *field = expression->inputs[at].compared_with;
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

/* A typical value need not be a number, and the type of the result must not depend on that. */
static void append_conversions(struct buf *sql, const struct formula_input *input, bool is_for_rows) {
    for (int i = 0; is_for_rows && i < input->numbers_closed; i++)
        buf_append_byte(sql, ')');
    for (int i = 0; is_for_rows && i < input->numbers_opened; i++)
        buf_append_text(sql, " " NUMBER_OF "(");
}

void expression_append(struct buf *sql, const struct expression *expression, GArray *inputs) {
    buf_append_byte(sql, '(');
    for (size_t i = 1; i < expression->end; i++) {
        const struct token *token = &expression->tokens[i];
        append_conversions(sql, &expression->inputs[i], inputs);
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
    append_conversions(sql, &expression->inputs[expression->end], inputs);
    buf_append_byte(sql, ')');
}

bool expression_has(const struct expression *expression, const char *words) {
    for (size_t i = 1; i < expression->end; i++)
        if (token_is(&expression->tokens[i], words))
            return true;
    return false;
}
