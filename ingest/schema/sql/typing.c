#include "ingest/schema/sql/typing.h"

#include "ingest/schema/sql/functions.h"
#include "ingest/schema/value/parse.h"

#define MATH_FUNCTIONS " ABS ROUND CEIL CEILING FLOOR SIGN SQRT POW POWER MOD LN LOG EXP "
#define COUNTING_FUNCTIONS " LENGTH INSTR UNICODE JULIANDAY UNIXEPOCH JSON_ARRAY_LENGTH "
#define TEXT_FUNCTIONS \
    " TRIM LTRIM RTRIM REPLACE SUBSTR SUBSTRING STRFTIME LOWER UPPER PRINTF FORMAT JSON_EXTRACT" REGEXP_FUNCTIONS
#define CHOOSING_FUNCTIONS " COALESCE IFNULL NULLIF MIN MAX "
#define TEXT_TYPES " TEXT STRING VARCHAR CHAR BLOB "

/* What the enclosing operation does with a value. */
enum use { USE_AS_IT_IS, USE_AS_NUMBER, USE_COMPARED_WITH_NUMBER };

static struct formula_input *input_at(const struct expression *expression, const struct token *token) {
    return &expression->inputs[token - expression->tokens];
}

/* NULL unless the node is a known column. */
static const struct field *field_of(const struct expression *expression, const struct syntax *node) {
    return node->kind == SYNTAX_LEAF ? input_at(expression, node->token)->field : NULL;
}

static bool is_text_literal(const struct syntax *node) {
    return node->kind == SYNTAX_LEAF && node->last->kind == TOKEN_STRING;
}

static bool is_number(const struct expression *expression, const struct syntax *node);

static bool any_is_number(const struct expression *expression, const struct syntax *list) {
    for (; list; list = list->next)
        if (is_number(expression, list))
            return true;
    return false;
}

/* For values that stand in for each other: `coalesce(qty, 0)` is a number, and `coalesce(qty, 0, 'none')` is not. */
static bool are_numbers(const struct expression *expression, const struct syntax *list) {
    for (const struct syntax *node = list; node; node = node->next)
        if (is_text_literal(node) || token_is(node->token, " || "))
            return false;
    return any_is_number(expression, list);
}

static bool is_number(const struct expression *expression, const struct syntax *node) {
    const struct field *field = field_of(expression, node);
    switch (node->kind) {
    case SYNTAX_LEAF:
        return node->token->kind == TOKEN_NUMBER || token_is(node->token, " TRUE FALSE ") ||
               (field && (type_is_number(field->type) || field->type.kind == TYPE_BOOLEAN));
    case SYNTAX_GROUP:
        return are_numbers(expression, node->operands);
    case SYNTAX_CASE:
        return are_numbers(expression, node->operands->next);
    case SYNTAX_CALL:
        return token_is(node->token, MATH_FUNCTIONS) || token_is(node->token, COUNTING_FUNCTIONS) ||
               (token_is(node->token, CHOOSING_FUNCTIONS) && are_numbers(expression, node->operands));
    case SYNTAX_CAST:
        return !token_is(node->token, TEXT_TYPES);
    default:
        return node->kind != SYNTAX_TEXT_OPERATOR;
    }
}

/* A literal has to be spelled like the date or timestamp column that it is compared with. */
static void pair_literals(struct expression *expression, const struct syntax *subject) {
    for (const struct syntax *other = subject->next; other; other = other->next) {
        if (is_text_literal(other))
            input_at(expression, other->last)->compared_with = field_of(expression, subject);
        if (is_text_literal(subject) && other == subject->next)
            input_at(expression, subject->last)->compared_with = field_of(expression, other);
    }
}

static enum use use_of_operands(const struct expression *expression, const struct syntax *node, enum use use) {
    switch (node->kind) {
    case SYNTAX_GROUP:
    case SYNTAX_CASE:
        return use;
    case SYNTAX_TESTS:
    case SYNTAX_LOGIC:
    case SYNTAX_ARITHMETIC:
        return USE_AS_NUMBER;
    case SYNTAX_CAST:
        return is_number(expression, node) ? USE_AS_NUMBER : USE_AS_IT_IS;
    case SYNTAX_COMPARISON:
        return (token_is(node->token, " IN CASE ") ? are_numbers : any_is_number)(expression, node->operands)
                   ? USE_COMPARED_WITH_NUMBER
                   : USE_AS_IT_IS;
    case SYNTAX_CALL:
        if (token_is(node->token, CHOOSING_FUNCTIONS))
            return use == USE_AS_IT_IS && is_number(expression, node) ? USE_AS_NUMBER : use;
        return token_is(node->token, MATH_FUNCTIONS) ? USE_AS_NUMBER : USE_AS_IT_IS;
    default:
        return USE_AS_IT_IS;
    }
}

static void mark(struct expression *expression, const struct syntax *node, enum use use) {
    const struct field *field = field_of(expression, node);
    if (field)
        input_at(expression, node->token)->as_number = field->type.kind == TYPE_STRING && use != USE_AS_IT_IS;
    /* SQLite would take any text for 0 in a sum, and for more than any number in a comparison. */
    bool gives_text =
        node->kind == SYNTAX_TEXT_OPERATOR || (node->kind == SYNTAX_CALL && token_is(node->token, TEXT_FUNCTIONS));
    if (use != USE_AS_IT_IS && gives_text) {
        input_at(expression, node->start)->numbers_opened++;
        input_at(expression, node->end)->numbers_closed++;
    }
    if (!node->operands)
        return;
    if (field_of(expression, node->operands) &&
        (token_is(node->token, HASH_FUNCTIONS) || token_is(node->token, REGEXP_FUNCTIONS)))
        input_at(expression, node->operands->token)->as_text = true;
    if (node->kind == SYNTAX_COMPARISON)
        pair_literals(expression, node->operands);
    enum use inner = use_of_operands(expression, node, use);
    for (const struct syntax *operand = node->operands; operand; operand = operand->next)
        mark(expression, operand, inner);
}

void typing_mark(struct expression *expression, bool is_predicate) {
    expression->tree = syntax_parse(expression->tokens, &expression->arena);
    mark(expression, expression->tree, is_predicate ? USE_AS_NUMBER : USE_AS_IT_IS);
}

/* Typical values take one branch, and another may have a fraction. A value that is only compared or cast adds none. */
static bool may_give_fractions(const struct expression *expression, const struct syntax *node) {
    const struct field *field = field_of(expression, node);
    const struct token *token = node->token;
    if (field)
        return input_at(expression, token)->as_number || (type_is_number(field->type) && !type_is_integer(field->type));
    if (token_is(token, " / DECIMAL NUMERIC ") ||
        (token->kind == TOKEN_NUMBER && memchr(token->text.data, '.', token->text.len)))
        return true;
    bool hides_leaves = node->kind == SYNTAX_COMPARISON || node->kind == SYNTAX_CAST;
    for (const struct syntax *operand = node->operands; operand; operand = operand->next)
        if (!(hides_leaves && operand->kind == SYNTAX_LEAF) && may_give_fractions(expression, operand))
            return true;
    return false;
}

/* SQLITE_NULL if it cannot run on them. */
static int storage_for_typical_values(const struct expression *expression, sqlite3 *database) {
    AUTO_BUF sql = {0};
    buf_append_text(&sql, "SELECT ");
    expression_append(&sql, expression, NULL);
    g_autoptr(sqlite3_stmt) probe = NULL;
    struct error ignored;
    bool ran = database_prepare(database, buf_text(&sql), &probe, &ignored) == 0 && sqlite3_step(probe) == SQLITE_ROW;
    return ran ? sqlite3_column_type(probe, 0) : SQLITE_NULL;
}

struct type typing_result(const struct expression *expression, sqlite3 *database) {
    const struct syntax *root = expression->tree;
    const struct field *field = field_of(expression, root);
    if (field && !type_is_nested(field->type))
        return field->type;
    if (root->kind == SYNTAX_LOGIC || root->kind == SYNTAX_COMPARISON || root->kind == SYNTAX_TEXT_TEST ||
        token_is(root->token, " TRUE FALSE LIKE GLOB REGEXP RLIKE "))
        return (struct type){.kind = TYPE_BOOLEAN};
    if (token_is(root->token, HASH_FUNCTIONS) || token_is(root->token, REGEXP_FUNCTIONS))
        return (struct type){.kind = TYPE_STRING};
    if (token_is(root->token, " DATE CURRENT_DATE "))
        return (struct type){.kind = TYPE_DATE};
    if (root->kind != SYNTAX_CAST && token_is(root->token, " DATETIME TIMESTAMP CURRENT_TIMESTAMP "))
        return (struct type){.kind = TYPE_TIMESTAMP};
    int storage = storage_for_typical_values(expression, database);
    bool casts = root->kind == SYNTAX_CAST && !token_is(root->token, " DECIMAL NUMERIC ");
    if (storage == SQLITE_INTEGER && (casts || !may_give_fractions(expression, root)))
        return (struct type){.kind = TYPE_LONG};
    if (storage == SQLITE_INTEGER || storage == SQLITE_FLOAT)
        return (struct type){.kind = TYPE_DOUBLE};
    return (struct type){.kind = storage == SQLITE_BLOB ? TYPE_BINARY : TYPE_STRING};
}
