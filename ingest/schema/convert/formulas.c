#include "ingest/schema/convert/formulas.h"

#include "base/escape.h"
#include "ingest/json/spell.h"
#include "ingest/schema/sql/table.h"
#include "ingest/simd/utf8.h"

#include <math.h>

struct formula_engine {
    const struct rules *rules;
    const struct program *program;
    sqlite3 *database;
    struct batch_table table;
    struct value_parser cells, results;
    sqlite3_stmt **statements; /* one per formula */
};

static int prepare_statements(struct formula_engine *engine, struct error *err) {
    const struct program *program = engine->program;
    TRY(database_open(engine->rules->options->hmac_key, &engine->database, err));
    TRY(batch_table_attach(engine->database, &engine->table, err));
    for (size_t i = 0; i < formula_count(engine->rules); i++) {
        /* An expectation's statement leaves SQLite only for the rows that break it. */
        g_autofree char *sql = i < program->computation_count
                                   ? g_strdup_printf("SELECT %s FROM batch", program->computations[i].sql)
                                   : g_strdup_printf("SELECT 1 FROM batch WHERE %s IS NOT TRUE",
                                                     program->predicates[i - program->computation_count]);
        TRY(error_prefix(err, database_prepare(engine->database, sql, &engine->statements[i], err), "%s",
                         formula_at(engine->rules, i)->option));
    }
    return 0;
}

int formulas_new(const struct rules *rules, const struct program *program, struct formula_engine **engine,
                 struct error *err) {
    struct formula_engine *made = g_new(struct formula_engine, 1);
    *made = (struct formula_engine){
        .rules = rules,
        .program = program,
        .table = {.inputs = (const struct formula_input *)program->inputs->data,
                  .input_count = program->inputs->len,
                  .columns = g_new0(const struct column *, program->inputs->len),
                  .texts = g_new0(struct buf, program->inputs->len),
                  .parser = &made->cells},
        .cells = {.notation = rules->notation},
        .results = {.notation = notation_plain(&rules->notation)},
        .statements = g_new0(sqlite3_stmt *, formula_count(rules)),
    };
    made->results.notation.zone = NULL;
    int rc = prepare_statements(made, err);
    if (rc < 0)
        formulas_free(made);
    else
        *engine = made;
    return rc;
}

void formulas_free(struct formula_engine *engine) {
    if (!engine)
        return;
    for (size_t i = 0; i < formula_count(engine->rules); i++)
        sqlite3_finalize(engine->statements[i]);
    sqlite3_close(engine->database);
    parser_clear(&engine->cells);
    parser_clear(&engine->results);
    for (size_t i = 0; i < engine->table.input_count; i++)
        buf_free(&engine->table.texts[i]);
    g_free(engine->table.texts);
    g_free(engine->table.columns);
    g_free(engine->statements);
    g_free(engine);
}

static void bind_inputs(struct batch_table *table, const struct column *const *columns) {
    for (size_t i = 0; i < table->input_count; i++) {
        const struct formula_input *input = &table->inputs[i];
        const struct column *column = columns[input->path[0]];
        for (size_t level = 1; column && level < input->depth; level++)
            column = column->children[input->path[level]];
        table->columns[i] = column;
    }
}

/* 1 for a row, which is the one that the table is at; 0 at the end. */
static int step(struct formula_engine *engine, size_t formula, struct error *err) {
    int rc = sqlite3_step(engine->statements[formula]);
    if (rc == SQLITE_ROW || rc == SQLITE_DONE)
        return rc == SQLITE_ROW;
    /* Some of SQLite's messages quote an argument. */
    const char *message = sqlite3_errmsg(engine->database);
    size_t len = engine->rules->projection.hidden->len ? strcspn(message, "'\"") : strlen(message);
    return error_set(err, rc == SQLITE_NOMEM ? -ENOMEM : ERR_BAD_DATA, "%.*s%s", (int)len, message,
                     message[len] ? WITHHELD : "");
}

/* SQLite spells a double with 15 digits. That hides the noise in 0.1 * 3, but would round a large amount. */
static struct span spell_result(sqlite3_value *result, struct type type, struct scratch *scratch) {
    if (type_is_exact_number(type) && sqlite3_value_type(result) == SQLITE_FLOAT &&
        fabs(sqlite3_value_double(result)) * (double)wide_power_of_ten(type.scale) >=
            double_powers_of_ten[DOUBLE_DIGITS]) {
        spell_real(&scratch->text, sqlite3_value_double(result), false);
        return scratch_keep_text(scratch);
    }
    const uint8_t *bytes = sqlite3_value_text(result);
    return arena_copy(&scratch->arena, (struct span){bytes, (size_t)sqlite3_value_bytes(result)});
}

static bool store_result(struct formula_engine *engine, sqlite3_value *result, struct column *column, size_t row,
                         struct scratch *scratch) {
    int storage = sqlite3_value_type(result);
    enum type_kind kind = column->type.kind;
    column->tags[row] = storage == SQLITE_NULL ? TAG_NULL : TAG_VALUE;
    if (storage == SQLITE_NULL)
        return true;
    if (kind == TYPE_LONG && storage == SQLITE_INTEGER) {
        column->longs[row] = sqlite3_value_int64(result);
        return true;
    }
    if (kind == TYPE_DOUBLE && (storage == SQLITE_FLOAT || storage == SQLITE_INTEGER)) {
        column->doubles[row] = sqlite3_value_double(result);
        return true;
    }
    struct span text = spell_result(result, column->type, scratch);
    if (kind == TYPE_STRING || kind == TYPE_BINARY) {
        column->spans[row] = text;
        return kind == TYPE_BINARY || utf8_is_valid(text);
    }
    enum fit fit = parse_value(&engine->results, column->type, FOOTING_DECLARED, (struct json_value){TAG_VALUE, text},
                               (uint8_t *)column->slots + row * type_slot_size(column->type));
    column->tags[row] = fit == FIT_BLANK ? TAG_NULL : TAG_VALUE;
    return fit == FIT_EXACT || fit == FIT_BLANK;
}

static int refuse_result(const struct field *field, sqlite3_value *result, struct error *err) {
    const uint8_t *bytes = sqlite3_value_text(result);
    g_autofree char *shown = escape_excerpt((struct span){bytes, (size_t)sqlite3_value_bytes(result)});
    AUTO_BUF type = {0};
    field_describe_type(field, &type);
    return error_set(err, ERR_BAD_DATA,
                     "the result \"%s\" does not fit the column's type, %s; change the expression, or "
                     "declare the type in schemaHints",
                     shown, buf_text(&type));
}

static int compute(struct formula_engine *engine, size_t index, const struct column **columns, size_t rows,
                   struct scratch *scratch, struct error *err) {
    const struct computation *computation = &engine->program->computations[index];
    struct batch_table *table = &engine->table;
    if (computation->copies) {
        columns[computation->place] = table->columns[computation->first_input];
        return 0;
    }
    bool constant = !computation->varies;
    for (size_t i = computation->first_input; i < computation->first_input + computation->input_count; i++)
        constant &= !table->columns[i] || table->columns[i]->constant;
    table->base.rows = constant ? 1 : rows;
    struct column *column = arena_column(&scratch->arena, computation->field->type, table->base.rows);
    column->constant = constant;
    column->length = rows;
    columns[computation->place] = column;
    int rc;
    while ((rc = step(engine, index, err)) > 0) {
        sqlite3_value *result = sqlite3_column_value(engine->statements[index], 0);
        if (!store_result(engine, result, column, table->base.row, scratch))
            return refuse_result(computation->field, result, err);
    }
    return rc;
}

static void quarantine(struct scratch *scratch, struct verdicts *verdicts, size_t rows, size_t row, const char *name) {
    struct column *names = verdicts->quarantine;
    if (!names) {
        verdicts->quarantine = names = arena_column(&scratch->arena, (struct type){.kind = TYPE_STRING}, rows);
        memset(names->tags, TAG_NULL, rows);
    }
    if (names->tags[row] != TAG_NULL) {
        buf_append(&scratch->text, names->spans[row].data, names->spans[row].len);
        buf_append_byte(&scratch->text, ',');
    }
    buf_append_text(&scratch->text, name);
    names->tags[row] = TAG_VALUE;
    names->spans[row] = scratch_keep_text(scratch);
}

/* Until every expectation has run, `kept` has a flag for each row. */
static int check(struct formula_engine *engine, size_t index, size_t rows, struct scratch *scratch,
                 struct verdicts *verdicts, struct error *err) {
    const struct formula *formula = formula_at(engine->rules, index);
    struct expectation_count *count = &verdicts->counts[index - engine->rules->computed_count];
    engine->table.base.rows = rows;
    int rc;
    while ((rc = step(engine, index, err)) > 0) {
        count->failed++;
        if (formula->action == ACTION_FAIL)
            return error_set(err, ERR_BAD_DATA, "a row does not meet %s", formula->sql + strspn(formula->sql, " \t"));
        if (formula->action == ACTION_DROP)
            verdicts->kept[engine->table.base.row] = false;
        if (formula->action == ACTION_QUARANTINE)
            quarantine(scratch, verdicts, rows, engine->table.base.row, formula->name);
    }
    count->passed = (int64_t)rows - count->failed;
    return rc;
}

int formulas_run(struct formula_engine *engine, const struct column **columns, size_t rows, struct scratch *scratch,
                 struct verdicts *verdicts, int64_t *bad_row, struct error *err) {
    size_t computed = engine->rules->computed_count;
    for (size_t i = 0; i < engine->rules->expectation_count; i++)
        verdicts->counts[i].name = engine->rules->expectations[i].name;
    if (rows == 0)
        return 0;
    /* Taking a misspelt name for null would let `drop` throw every row away. */
    if (engine->program->missing)
        return error_set(err, ERR_BAD_DATA, "%s", engine->program->missing);
    for (size_t row = 0; row < rows; row++)
        verdicts->kept[row] = true;
    for (size_t i = 0; i < formula_count(engine->rules); i++) {
        if (i <= computed)
            bind_inputs(&engine->table, columns);
        engine->table.base.row = 0;
        int rc = i < computed ? compute(engine, i, columns, rows, scratch, err)
                              : check(engine, i, rows, scratch, verdicts, err);
        sqlite3_reset(engine->statements[i]);
        if (rc < 0) {
            *bad_row = (int64_t)MIN(engine->table.base.row, rows - 1);
            return error_prefix(err, rc, "%s", formula_at(engine->rules, i)->option);
        }
    }
    for (size_t row = 0; row < rows; row++)
        if (verdicts->kept[row])
            verdicts->kept[verdicts->kept_count++] = (uint32_t)row;
    return 0;
}
