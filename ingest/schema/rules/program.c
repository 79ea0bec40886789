#include "ingest/schema/rules/program.h"

#include "base/suggest.h"
#include "ingest/schema/sql/functions.h"
#include "ingest/schema/sql/typing.h"
#include "ingest/schema/types/names.h"

static int check_token(const struct rules *rules, const struct token *token, struct error *err) {
    if (token_is(token - 1, " AS ") && token_is(token, " DATE TIMESTAMP TIMESTAMP_NTZ BOOLEAN "))
        return error_set(err, ERR_SETTING,
                         "SQLite would make a number of CAST(... AS %.*s); use date(...) or datetime(...), or give the "
                         "column its type in schemaHints",
                         SPAN_PRINTF(token->text));
    if (token_is(token, " HMAC ") && (!rules->options->hmac_key || !*rules->options->hmac_key))
        return error_set(err, ERR_SETTING, "hmac needs a key; set hmacKey in a file of settings");
    if (token->kind == TOKEN_COLUMN && token[-1].kind == TOKEN_COLUMN)
        return error_set(err, ERR_SETTING,
                         "nothing joins %.*s and %.*s; put a name that has spaces in `backticks`, and start an "
                         "expectation with warn, drop, quarantine or fail",
                         SPAN_PRINTF(token[-1].text), SPAN_PRINTF(token->text));
    if (token->kind == TOKEN_COLUMN && names_are_alike(token->path[0], rules->options->metadata_column) &&
        (!token->path[1] || names_are_alike(token->path[1], "row_index")))
        return error_set(err, ERR_SETTING,
                         "%s.row_index is not known yet while a large file loads in parts; the other fields of %s are",
                         token->path[0], token->path[0]);
    return 0;
}

/* So that a bad pattern or length is a bad setting, and fails no file. */
static int check_calls(sqlite3 *database, const struct expression *expression, struct error *err) {
    for (size_t i = 1; i < expression->end; i++) {
        AUTO_BUF sql = {0};
        g_autoptr(sqlite3_stmt) trial = NULL;
        if (!token_is(&expression->tokens[i], HASH_FUNCTIONS) && !token_is(&expression->tokens[i], REGEXP_FUNCTIONS))
            continue;
        expression_append_trial(&sql, expression, i);
        TRY(database_prepare(database, buf_text(&sql), &trial, err));
        if (sqlite3_step(trial) != SQLITE_ROW)
            return error_set(err, ERR_SETTING, "%s", sqlite3_errmsg(database));
    }
    return 0;
}

static int check_formula(const struct rules *rules, sqlite3 *database, const struct formula *formula,
                         struct error *err) {
    AUTO_EXPRESSION expression = {0};
    TRY(expression_read(formula->sql, &expression, err));
    for (size_t i = 1; i < expression.end; i++)
        TRY(check_token(rules, &expression.tokens[i], err));
    /* After WHERE, a function of many rows is an error. */
    AUTO_BUF sql = {0};
    buf_append_text(&sql, "SELECT 1 WHERE ");
    expression_append(&sql, &expression, NULL);
    g_autoptr(sqlite3_stmt) statement = NULL;
    TRY(database_prepare(database, buf_text(&sql), &statement, err));
    return check_calls(database, &expression, err);
}

int program_check(const struct rules *rules, struct error *err) {
    if (formula_count(rules) == 0)
        return 0;
    g_autoptr(sqlite3) database = NULL;
    TRY(database_open(rules->options->hmac_key, &database, err));
    for (size_t i = 0; i < formula_count(rules); i++)
        TRY(error_prefix(err, check_formula(rules, database, formula_at(rules, i), err), "%s",
                         formula_at(rules, i)->option));
    return 0;
}

struct compiling {
    const struct rules *rules;
    struct field *schema;
    struct program *program;
    sqlite3 *database;
    size_t computed; /* how many computed columns the formula at hand may use */
};

static bool is_visible(const struct compiling *compiling, const struct field *parent, const char *name) {
    const struct rules *rules = compiling->rules;
    for (size_t i = compiling->computed; parent == compiling->schema && i < rules->computed_count; i++)
        if (names_are_alike(name, rules->computed[i].name))
            return false;
    return parent != compiling->schema || !rules->quarantines || !names_are_alike(name, QUARANTINE_COLUMN);
}

/* By its name in the table, or else in the files. */
static ssize_t find_child(const struct compiling *compiling, const struct field *parent, const char *name) {
    for (int by_source = 0; by_source < 2 && parent->type.kind == TYPE_STRUCT; by_source++) {
        for (size_t i = 0; i < parent->child_count; i++) {
            const struct field *child = parent->children[i];
            const char *candidate = by_source ? child->source_name : child->name;
            if (candidate && names_are_alike(candidate, name) && is_visible(compiling, parent, child->name))
                return (ssize_t)i;
        }
    }
    return -1;
}

static char *advise(const struct compiling *compiling, const struct token *token, const struct field *parent,
                    const char *name) {
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; parent->type.kind == TYPE_STRUCT && i < parent->child_count; i++)
        if (is_visible(compiling, parent, parent->children[i]->name))
            suggestion_consider(&suggestion, parent->children[i]->name);
    if (parent->type.kind == TYPE_STRING)
        return g_strdup_printf("%s is a STRING, whose JSON json_extract can read", parent->name);
    if (suggestion.best[0])
        return g_strdup_printf("did you mean %s?", suggestion.best);
    return g_strdup(token->text.data[0] == '"' ? "put text in 'single quotes'" : "correct the name");
}

/* A computed column takes the place of an excluded one of its name, for the formulas after it. */
static bool resolve_hidden(const struct compiling *compiling, const struct token *token, struct formula_input *input) {
    const struct rules *rules = compiling->rules;
    ssize_t place = projection_find_hidden(rules, token->path);
    for (size_t i = 0; i < compiling->computed; i++)
        place = names_are_alike(token->path[0], rules->computed[i].name) ? -1 : place;
    if (place < 0)
        return false;
    input->path[input->depth++] = compiling->schema->child_count + (size_t)place;
    input->field = g_array_index(rules->projection.hidden, struct hidden_input, place).field;
    return true;
}

static void resolve_column(const struct compiling *compiling, const struct formula *formula, const struct token *token,
                           struct formula_input *input) {
    const struct field *field = compiling->schema;
    bool only_counts = compiling->computed == compiling->rules->computed_count && formula->action == ACTION_WARN;
    for (char **name = token->path; *name; name++) {
        ssize_t place = input->depth < DEEPEST_FIELD ? find_child(compiling, field, *name) : -1;
        if (place < 0 && !only_counts && !compiling->program->missing) {
            g_autofree char *advice = advise(compiling, token, field, *name);
            compiling->program->missing = g_strdup_printf(
                "%s: the table has no column %.*s: %s (a column that files may lack needs a type in schemaHints)",
                formula->option, SPAN_PRINTF(token->text), advice);
        }
        if (place < 0)
            return;
        field = field->children[input->path[input->depth++] = (size_t)place];
    }
    input->field = field;
}

static int compile_formula(const struct compiling *compiling, const struct formula *formula, bool predicate,
                           struct expression *expression, char **sql, struct error *err) {
    TRY(expression_read(formula->sql, expression, err));
    for (size_t i = 1; i < expression->end; i++)
        if (expression->tokens[i].kind == TOKEN_COLUMN &&
            !resolve_hidden(compiling, &expression->tokens[i], &expression->inputs[i]))
            resolve_column(compiling, formula, &expression->tokens[i], &expression->inputs[i]);
    typing_mark(expression, predicate);
    struct buf text = {0};
    expression_append(&text, expression, compiling->program->inputs);
    *sql = (char *)buf_text(&text);
    return 0;
}

static int compile_computation(const struct compiling *compiling, const struct formula *formula,
                               struct computation *computation, struct error *err) {
    struct field *field = ddl_child(compiling->schema, formula->name);
    const GArray *inputs = compiling->program->inputs;
    AUTO_EXPRESSION expression = {0};
    computation->first_input = inputs->len;
    TRY(compile_formula(compiling, formula, false, &expression, &computation->sql, err));
    if (field->type.kind == TYPE_TEXT)
        field->type = typing_result(&expression, compiling->database);
    if (type_is_nested(field->type))
        return error_set(err, ERR_SETTING,
                         "the table's column of that name has a nested type, which SQL cannot compute");
    const struct field *only = expression.end == 2 ? expression.inputs[1].field : NULL;
    computation->field = field;
    computation->place = (size_t)field_find(compiling->schema, field->name);
    computation->input_count = inputs->len - computation->first_input;
    computation->copies = only && type_equal(only->type, field->type);
    computation->varies = expression_has(&expression, " RANDOM RANDOMBLOB ");
    return 0;
}

int program_compile(const struct rules *rules, struct field *schema, struct program **program, struct error *err) {
    struct program *made = *program = g_new0(struct program, 1);
    made->inputs = g_array_new(FALSE, FALSE, sizeof(struct formula_input));
    made->computation_count = rules->computed_count;
    made->computations = g_new0(struct computation, rules->computed_count);
    made->predicates = g_new0(char *, rules->expectation_count + 1);
    g_autoptr(sqlite3) database = NULL;
    TRY(database_open(rules->options->hmac_key, &database, err));
    struct compiling compiling = {rules, schema, made, database, 0};
    for (; compiling.computed < rules->computed_count; compiling.computed++) {
        const struct formula *formula = &rules->computed[compiling.computed];
        TRY(error_prefix(err, compile_computation(&compiling, formula, &made->computations[compiling.computed], err),
                         "%s", formula->option));
    }
    for (size_t i = 0; i < rules->expectation_count; i++) {
        AUTO_EXPRESSION expression = {0};
        TRY(compile_formula(&compiling, &rules->expectations[i], true, &expression, &made->predicates[i], err));
    }
    return 0;
}

void program_free(struct program *program) {
    if (!program)
        return;
    for (size_t i = 0; i < program->computation_count; i++)
        g_free(program->computations[i].sql);
    g_free(program->computations);
    g_array_unref(program->inputs);
    g_strfreev(program->predicates);
    g_free(program->missing);
    g_free(program);
}
