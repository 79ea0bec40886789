#include "ingest/delta/log/constraints.h"

#include "base/escape.h"
#include "ingest/delta/log/row_order.h"
#include "ingest/delta/types/string_limits.h"
#include "ingest/schema/types/scratch.h"

#define GENERATION_KEY "delta.generationExpression"
#define INVARIANT_KEY "delta.invariants"
#define DEFAULT_KEY "CURRENT_DEFAULT"

/* In the order in which they apply. */
enum rule_kind { RULE_GENERATED, RULE_LENGTH, RULE_CHECK, RULE_KINDS };

struct rule {
    enum rule_kind kind;
    const char *title; /* such as "the constraint positive (id > 0)" */
    size_t place;      /* of its column, unless it is a check */
    const struct sql_node *node;
    struct string_limit limit;
};

struct compiled {
    struct table_constraints public;
    struct sql_scope scope;
    const struct row_check *row_check; /* NULL while rows are only appended */
    struct arena arena;
    GArray *rules;
};

static bool mentions(const struct field *field, const char *key) {
    bool found = field->metadata && strstr(field->metadata, key);
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = mentions(field->children[i], key);
    return found;
}

static bool has_own_rule(const struct field *column) {
    return mentions(column, GENERATION_KEY) || mentions(column, INVARIANT_KEY) || mentions(column, DEFAULT_KEY) ||
           string_limits_apply(column);
}

static gboolean is_check(void *name, void *text, G_GNUC_UNUSED void *context) {
    return text && g_ascii_strncasecmp(name, CHECK_PREFIX, strlen(CHECK_PREFIX)) == 0;
}

bool constraints_exist(const struct metadata *metadata) {
    for (size_t i = 0; metadata->schema && i < metadata->schema->child_count; i++)
        if (has_own_rule(metadata->schema->children[i]))
            return true;
    return metadata->schema && g_hash_table_find(metadata->properties, is_check, NULL);
}

static bool names_column(const char *text, const struct field *column) {
    if (!text)
        return false;
    g_autofree char *name = g_regex_escape_string(column->name, -1);
    g_autofree char *pattern = g_strconcat("(?<!\\w)", name, "(?!\\w)", NULL);
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static gboolean is_check_of(void *name, void *text, void *column) {
    return is_check(name, text, NULL) && names_column(text, column);
}

bool constraints_involve(const struct metadata *metadata, const struct field *column) {
    AUTO_ARENA arena = {0};
    bool is_involved = has_own_rule(column) || g_hash_table_find(metadata->properties, is_check_of, (void *)column);
    for (size_t i = 0; !is_involved && i < metadata->schema->child_count; i++) {
        const struct field *other = metadata->schema->children[i];
        is_involved = other->metadata && strstr(other->metadata, GENERATION_KEY) &&
                      names_column(member_text(field_metadata(other, &arena), GENERATION_KEY), column);
    }
    return is_involved;
}

static int refuse_row(const struct rule *rule, const struct sql_row *row, const char *verdict, int64_t *bad_row,
                      struct error *err) {
    *bad_row = (int64_t)row->row;
    if (row->problem)
        return error_set(err, ERR_BAD_DATA, "%s cannot be evaluated for this record: %s", rule->title, row->problem);
    return error_set(err, ERR_BAD_DATA, "this record %s %s; correct the file, or have an expectation drop such rows",
                     verdict, rule->title);
}

/* A file may bring the value, as an export of the table does. It must then be the right one. */
static int generate(const struct rule *rule, struct type type, const struct column **columns, size_t rows,
                    struct sql_row *row, int64_t *bad_row, struct error *err) {
    struct column *generated = arena_column(row->arena, type, rows);
    for (row->row = 0; row->row < rows; row->row++) {
        struct sql_value value, given = sql_load(columns[rule->place], type, row->row);
        if (!sql_evaluate(rule->node, row, &value) ||
            (!given.is_null && (value.is_null || sql_compare(type, given, value) != 0)))
            return refuse_row(rule, row, "has another value for", bad_row, err);
        sql_store(generated, row->row, value);
    }
    columns[rule->place] = generated;
    return 0;
}

static int apply_rule(const struct rule *rule, const struct field *schema, const struct column **columns, size_t rows,
                      struct arena *arena, int64_t *bad_row, struct error *err) {
    struct sql_row row = {.columns = columns, .arena = arena};
    const struct field *field = schema->children[rule->place];
    if (rule->kind == RULE_GENERATED)
        return generate(rule, field->type, columns, rows, &row, bad_row, err);
    for (struct sql_value value; row.row < rows; row.row++) {
        int64_t limit =
            rule->kind == RULE_LENGTH ? string_limits_exceeded(&rule->limit, field, columns[rule->place], row.row) : 0;
        if (limit)
            return refuse_row(rule, &row, arena_printf(arena, "has over %lld characters in", (long long)limit), bad_row,
                              err);
        /* Unlike standard SQL, Delta takes null for a breach. */
        if (rule->kind == RULE_CHECK && (!sql_evaluate(rule->node, &row, &value) || value.is_null || !value.exact))
            return refuse_row(rule, &row, "breaks", bad_row, err);
    }
    return 0;
}

static int enforce(const struct table_constraints *constraints, const struct column **columns, size_t rows,
                   struct arena *arena, int64_t *bad_row, struct error *err) {
    const struct compiled *compiled = (const struct compiled *)constraints;
    for (enum rule_kind kind = 0; kind < RULE_KINDS; kind++) {
        for (size_t i = 0; i < compiled->rules->len; i++) {
            const struct rule *rule = &g_array_index(compiled->rules, struct rule, i);
            if (rule->kind == kind)
                TRY(apply_rule(rule, compiled->scope.schema, columns, rows, arena, bad_row, err));
        }
    }
    return compiled->row_check ? row_check_apply(compiled->row_check, columns, rows, arena, bad_row, err) : 0;
}

static const char *title_of(struct compiled *compiled, const char *kind, const char *name, const char *text) {
    g_autofree char *excerpt = escape_excerpt(span_of(text));
    return arena_printf(&compiled->arena, "the %s %s (%s)", kind, name, excerpt);
}

static int add_check(struct compiled *compiled, const char *kind, const char *name, const char *text,
                     struct error *err) {
    struct rule rule = {.kind = RULE_CHECK, .title = title_of(compiled, kind, name, text)};
    int rc =
        sql_compile(text, &compiled->scope, (struct type){.kind = TYPE_BOOLEAN}, &compiled->arena, &rule.node, err);
    g_array_append_val(compiled->rules, rule);
    return error_prefix(err, rc, "%s must be dropped or reworded, with ALTER TABLE ... DROP CONSTRAINT", rule.title);
}

static int add_invariants(struct compiled *compiled, const struct field *field, struct error *err) {
    const char *json = member_text(field_metadata(field, &compiled->arena), INVARIANT_KEY);
    const char *text = member_text(member_members(members_in(json, &compiled->arena), "expression"), "expression");
    if (json)
        TRY(add_check(compiled, "invariant of", field->name, text ? text : json, err));
    for (size_t i = 0; i < field->child_count; i++)
        TRY(add_invariants(compiled, field->children[i], err));
    return 0;
}

static int add_default(struct compiled *compiled, size_t place, const char *text, struct error *err) {
    const struct field *field = compiled->scope.schema->children[place];
    const struct sql_node *node;
    struct sql_value value;
    struct sql_scope no_columns = {&(struct field){.name = ""}, .now = compiled->scope.now};
    int rc = sql_compile(text, &no_columns, field->type, &compiled->arena, &node, err);
    TRY(error_prefix(err, rc, "%s must be dropped or reworded, with ALTER TABLE ... ALTER COLUMN ... DROP DEFAULT",
                     title_of(compiled, "default of", field->name, text)));
    if (!sql_evaluate(node, &(struct sql_row){.arena = &compiled->arena}, &value) || value.is_null)
        return 0;
    struct column *constant = arena_column(&compiled->arena, field->type, 1);
    constant->constant = true;
    sql_store(constant, 0, value);
    compiled->public.defaults[place] = constant;
    return 0;
}

static int add_column(struct compiled *compiled, size_t place, struct error *err) {
    const struct field *field = compiled->scope.schema->children[place];
    struct json_members metadata = field_metadata(field, &compiled->arena);
    const char *generation = member_text(metadata, GENERATION_KEY), *fallback = member_text(metadata, DEFAULT_KEY);
    if (generation) {
        struct rule rule = {RULE_GENERATED, title_of(compiled, "generated column", field->name, generation),
                            .place = place};
        int rc = sql_compile(generation, &compiled->scope, field->type, &compiled->arena, &rule.node, err);
        TRY(error_prefix(err, rc, "%s must be dropped, or the files loaded into another table", rule.title));
        g_array_append_val(compiled->rules, rule);
    }
    if (string_limits_apply(field)) {
        struct rule rule = {RULE_LENGTH, arena_printf(&compiled->arena, "the column %s", field->name), .place = place};
        if (!string_limits_read(field, &compiled->arena, &rule.limit))
            return error_set(err, -EOPNOTSUPP, "landfs cannot read the VARCHAR lengths of %s; make it a STRING",
                             rule.title);
        g_array_append_val(compiled->rules, rule);
    }
    if (fallback)
        TRY(add_default(compiled, place, fallback, err));
    return add_invariants(compiled, field, err);
}

static int add_rules(struct compiled *compiled, const struct metadata *metadata, struct error *err) {
    for (size_t i = 0; i < compiled->scope.schema->child_count; i++)
        if (has_own_rule(compiled->scope.schema->children[i]))
            TRY(add_column(compiled, i, err));
    GHashTableIter each;
    void *name, *text;
    for (g_hash_table_iter_init(&each, metadata->properties); g_hash_table_iter_next(&each, &name, &text);)
        if (is_check(name, text, NULL))
            TRY(add_check(compiled, "constraint", (char *)name + strlen(CHECK_PREFIX), text, err));
    return 0;
}

int constraints_compile(const struct delta_table *table, const struct field *schema, int64_t now,
                        struct table_constraints **constraints, struct error *err) {
    *constraints = NULL;
    bool exist = constraints_exist(&table->snapshot.metadata),
         appends = table->options->write_mode == WRITE_MODE_APPEND;
    if (!exist && appends)
        return 0;
    struct compiled *compiled = g_new(struct compiled, 1);
    *compiled =
        (struct compiled){.scope = {schema, .now = now}, .rules = g_array_new(false, false, sizeof(struct rule))};
    compiled->public.enforce = enforce;
    compiled->public.defaults = arena_alloc(&compiled->arena, (schema->child_count + 1) * sizeof(struct column *));
    compiled->row_check = appends ? NULL : row_check_new(table->options, schema, &compiled->arena);
    int rc = exist ? add_rules(compiled, &table->snapshot.metadata, err) : 0;
    if (rc < 0)
        constraints_free(&compiled->public);
    else
        *constraints = &compiled->public;
    return error_prefix(err, rc, "%s", store_location(table->store));
}

void constraints_free(struct table_constraints *constraints) {
    struct compiled *compiled = (struct compiled *)constraints;
    if (!compiled)
        return;
    g_array_unref(compiled->rules);
    arena_free(&compiled->arena);
    g_free(compiled);
}
