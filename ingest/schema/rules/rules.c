#include "ingest/schema/rules/rules.h"

#include "ingest/schema/rules/program.h"
#include "ingest/schema/types/ddl.h"
#include "ingest/schema/types/names.h"

bool rules_own_name(const struct rules *rules, const char *name) {
    g_autofree char *key = name_key(name);
    return g_hash_table_contains(rules->own_keys, key);
}

static int check_column_name(const char *option, const char *name, struct error *err) {
    if (!g_utf8_validate(name, -1, NULL))
        return error_set(err, ERR_SETTING, "%s: the name is not UTF-8", option);
    g_autofree char *substitute = name_substitute(name);
    if (!g_str_equal(substitute, name))
        return error_set(err, ERR_SETTING, "%s: \"%s\" cannot name a column; use letters, digits and _", option, name);
    return 0;
}

/* Returns, through `hint`, what the user declared for it; Auto Loader's users declare `_corrupt_record STRING`. */
static int reserve_name(struct rules *rules, const char *option, const char *name, struct field **hint,
                        struct error *err) {
    TRY(check_column_name(option, name, err));
    if (!g_hash_table_add(rules->own_keys, name_key(name)))
        return error_set(err, ERR_SETTING, "%s: landfs already fills a column called %s; choose another name", option,
                         name);
    struct field *hints = rules->hints, *found = ddl_child(hints, name);
    if (found) {
        size_t place = (size_t)field_find(hints, found->name);
        memmove(hints->children + place, hints->children + place + 1, (--hints->child_count - place) * sizeof found);
    }
    if (hint)
        *hint = found;
    else
        field_free(found);
    return 0;
}

static int read_evolution(struct rules *rules, struct error *err) {
    const struct options *options = rules->options;
    bool stated = options->given.schema_evolution_mode;
    rules->evolution = options->schema && !stated ? EVOLUTION_RESCUE : options->schema_evolution_mode;
    if (options->fail_on_unknown_fields) {
        if (stated && rules->evolution != EVOLUTION_FAIL)
            return error_set(err, ERR_SETTING, "failOnUnknownFields contradicts schemaEvolutionMode; set one of them");
        rules->evolution = EVOLUTION_FAIL;
    }
    if (options->fail_on_widened_fields && rules->evolution == EVOLUTION_WIDEN)
        return error_set(err, ERR_SETTING, "failOnWidenedFields contradicts schemaEvolutionMode; set one of them");
    if (options->bad_records_path && options->given.mode)
        return error_set(err, ERR_SETTING,
                         "mode and badRecordsPath both say where corrupt records go; set one of them");
    bool rescues = rules->evolution != EVOLUTION_NONE && !options->single_variant_column;
    rules->rescued_column = rescues || options->given.rescued_data_column ? options->rescued_data_column : NULL;
    return 0;
}

static int read_hints(struct rules *rules, struct error *err) {
    const struct options *options = rules->options;
    const char *variant = options->single_variant_column;
    if (options->schema && variant)
        return error_set(err, ERR_SETTING, "schema and singleVariantColumn both give the columns; set one of them");
    if (options->schema)
        return error_prefix(err, ddl_read_schema(options->schema, &rules->hints, err), "schema");
    TRY(error_prefix(err, ddl_read_hints(options->schema_hints ? options->schema_hints : "", &rules->hints, err),
                     "schemaHints"));
    if (!variant)
        return 0;
    TRY(check_column_name("singleVariantColumn", variant, err));
    const struct field *hint = ddl_child(rules->hints, variant);
    if (hint && hint->type.kind != TYPE_VARIANT && hint->type.kind != TYPE_MAP)
        return error_set(err, ERR_SETTING, "schemaHints: %s is the singleVariantColumn, and so a VARIANT or a MAP",
                         variant);
    if (!hint)
        field_add(rules->hints, field_new(variant, (struct type){.kind = TYPE_VARIANT}));
    return 0;
}

static int read_folders(struct rules *rules, struct error *err) {
    const char *list = rules->options->partition_columns;
    if (!list)
        return 0;
    if (!g_utf8_validate(list, -1, NULL))
        return error_set(err, ERR_SETTING, "partitionColumns: it is not UTF-8");
    rules->folders = g_strsplit(g_str_equal(list, "\"\"") ? "" : list, ",", -1);
    for (char **name = rules->folders; *name; name++)
        if (!name_trimmed(g_strstrip(*name)).len)
            return error_set(err, ERR_SETTING, "partitionColumns: a name is blank");
    return 0;
}

static int read_computed(struct rules *rules, struct error *err) {
    const GPtrArray *settings = rules->options->computed_columns;
    rules->computed = g_new0(struct formula, settings->len);
    for (size_t i = 0; i < settings->len; i++) {
        const struct named_value *setting = settings->pdata[i];
        struct formula *formula = &rules->computed[rules->computed_count++];
        *formula =
            (struct formula){setting->name, setting->value, g_strconcat("column.", setting->name, NULL), 0, NULL};
        TRY(reserve_name(rules, formula->option, formula->name, &formula->hint, err));
        if (formula->hint && (type_is_nested(formula->hint->type) || formula->hint->type.kind == TYPE_TEXT))
            return error_set(err, ERR_SETTING, "%s: a computed column cannot have a nested type", formula->option);
    }
    return 0;
}

static int read_expectations(struct rules *rules, struct error *err) {
    static const char *const actions[] = {"warn", "drop", "quarantine", "fail"};
    const GPtrArray *settings = rules->options->expectations;
    rules->expectations = g_new0(struct formula, settings->len);
    for (size_t i = 0; i < settings->len; i++) {
        const struct named_value *setting = settings->pdata[i];
        struct formula *formula = &rules->expectations[rules->expectation_count++];
        *formula =
            (struct formula){setting->name, setting->value, g_strconcat("expect.", setting->name, NULL), 0, NULL};
        if (!g_utf8_validate(formula->name, -1, NULL) || strchr(formula->name, ','))
            return error_set(err, ERR_SETTING, "%s: the name must be UTF-8 and have no comma", formula->option);
        size_t len = strcspn(formula->sql, " \t:(");
        for (size_t action = 0; action < G_N_ELEMENTS(actions); action++) {
            if (len == strlen(actions[action]) && g_ascii_strncasecmp(setting->value, actions[action], len) == 0) {
                formula->action = (enum expectation_action)action;
                formula->sql += len + (formula->sql[len] == ':');
            }
        }
        rules->quarantines |= formula->action == ACTION_QUARANTINE;
    }
    return rules->quarantines ? reserve_name(rules, "expect.NAME", QUARANTINE_COLUMN, NULL, err) : 0;
}

static int read_options(struct rules *rules, struct error *err) {
    const struct options *options = rules->options;
    TRY(notation_init(&rules->notation, options, err));
    TRY(read_evolution(rules, err));
    TRY(read_hints(rules, err));
    TRY(read_folders(rules, err));
    TRY(reserve_name(rules, "rescuedDataColumn", options->rescued_data_column, NULL, err));
    TRY(reserve_name(rules, "columnNameOfCorruptRecord", options->corrupt_record_column, NULL, err));
    TRY(reserve_name(rules, "metadataColumn", options->metadata_column, NULL, err));
    TRY(read_computed(rules, err));
    TRY(read_expectations(rules, err));
    if (options->single_variant_column && rules_own_name(rules, options->single_variant_column))
        return error_set(err, ERR_SETTING, "singleVariantColumn: landfs already fills a column of that name");
    TRY(program_check(rules, err));
    return projection_compile(rules, err);
}

int rules_compile(const struct options *options, struct rules **rules, struct error *err) {
    struct rules *made = g_new0(struct rules, 1);
    made->options = options;
    made->own_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int rc = read_options(made, err);
    if (rc < 0)
        rules_free(made);
    else
        *rules = made;
    return rc;
}

static void formulas_free(struct formula *formulas, size_t count) {
    for (size_t i = 0; i < count; i++) {
        g_free(formulas[i].option);
        field_free(formulas[i].hint);
    }
    g_free(formulas);
}

void rules_free(struct rules *rules) {
    if (!rules)
        return;
    notation_clear(&rules->notation);
    field_free(rules->hints);
    projection_clear(&rules->projection);
    g_strfreev(rules->folders);
    formulas_free(rules->computed, rules->computed_count);
    formulas_free(rules->expectations, rules->expectation_count);
    g_hash_table_unref(rules->own_keys);
    g_free(rules);
}
