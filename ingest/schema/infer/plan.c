/* From an inference's nodes to a schema: names, order, types, and the columns that landfs fills. */
#include "ingest/schema/infer/plan.h"

#include "ingest/schema/infer/inference.h"
#include "ingest/schema/infer/path_columns.h"
#include "ingest/schema/infer/type_evidence.h"
#include "ingest/schema/rules/program.h"
#include "ingest/schema/types/ddl.h"
#include "ingest/schema/types/names.h"
#include "ingest/schema/types/widen.h"

struct planning {
    const struct rules *rules;
    struct full_plan *plan;
    struct error *err;
};

static int by_order_met(const void *a, const void *b, void *parent) {
    const struct node *x = *(struct node *const *)a, *y = *(struct node *const *)b;
    bool x_declared = x->hint && node_is_declared(parent), y_declared = y->hint && node_is_declared(parent);
    if (x_declared || y_declared)
        return x_declared && y_declared ? x->index - y->index : y_declared - x_declared;
    if (x->goes_last != y->goes_last)
        return x->goes_last - y->goes_last;
    /* One that no file has had, with rank 0, comes last. */
    return (x->rank - 1 > y->rank - 1) - (x->rank - 1 < y->rank - 1);
}

static bool take_name(GHashTable *taken, const char *name) {
    return g_hash_table_add(taken, name_key(name));
}

/* A change data feed adds three columns of its own, and cannot be turned on for a table that has one of them. */
static bool is_reserved(const struct planning *planning, const struct node *parent, const char *name) {
    if (parent->depth > 0)
        return false;
    g_autofree char *key = name_key(name);
    return rules_own_name(planning->rules, name) ||
           g_strv_contains((const char *const[]){"_change_type", "_commit_version", "_commit_timestamp", NULL}, key);
}

/* For a member whose substitute is in use. The hash is of its own name, and so the same on every host. */
static char *other_name(const struct planning *planning, const struct node *parent, const struct node *member,
                        const char *substitute, GHashTable *taken) {
    g_autofree char *key = name_key(member->source);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    bool repeats = node_find_source(parent, member->source) != member;
    bool reserved = is_reserved(planning, parent, substitute);
    g_autofree char *stem = reserved  ? g_strconcat(substitute, "_source", NULL)
                            : repeats ? g_strdup(substitute)
                                      : g_strdup_printf("%s_%.4s", substitute, hash);
    char *name = g_strdup(stem);
    for (size_t number = 2; (repeats && number == 2) || !take_name(taken, name); number++) {
        g_free(name);
        name = g_strdup_printf("%s_%zu", stem, number);
    }
    return name;
}

/* A name that needs no substitute is kept. A substitute goes to no member if two different ones want it. */
static char **choose_names(const struct planning *planning, const struct node *parent, struct node *const *members,
                           size_t count) {
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) contested = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) substitutes = g_new0(char *, count + 1);
    char **names = g_new0(char *, count + 1);
    for (size_t i = 0; count && parent->committed && i < parent->committed->child_count; i++)
        take_name(taken, parent->committed->children[i]->name);
    for (size_t i = 0; i < count; i++) {
        const char *substitute = substitutes[i] = name_substitute(members[i]->source);
        if (is_reserved(planning, parent, substitute))
            take_name(taken, substitute);
        if (node_find_source(parent, members[i]->source) != members[i])
            continue;
        if (span_equal(name_trimmed(members[i]->source), span_of(substitute)) && take_name(taken, substitute))
            names[i] = g_strdup(substitute);
        else if (!take_name(wanted, substitute))
            take_name(contested, substitute);
    }
    for (size_t i = 0; i < count; i++) {
        g_autofree char *key = names[i] ? NULL : name_key(substitutes[i]);
        if (key && node_find_source(parent, members[i]->source) == members[i] &&
            !g_hash_table_contains(contested, key) && take_name(taken, substitutes[i]))
            names[i] = g_strdup(substitutes[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (!names[i])
            names[i] = other_name(planning, parent, members[i], substitutes[i], taken);
    return names;
}

static bool hint_can_apply(const struct planning *planning, const struct field *hint, struct type type) {
    if (hint->type.kind != TYPE_TEXT)
        return type_equal(hint->type, type) || type_widens(hint->type, type) ||
               (planning->rules->evolution == EVOLUTION_WIDEN && type_widens(type, hint->type));
    size_t parts = type.kind == TYPE_ARRAY ? ddl_child(hint, "element") != NULL
                   : type.kind == TYPE_MAP ? (ddl_child(hint, "key") != NULL) + (ddl_child(hint, "value") != NULL)
                                           : 0;
    return type.kind == TYPE_STRUCT || parts == hint->child_count;
}

static int check_hint(const struct planning *planning, const struct field *hint, const struct field *committed) {
    if (!hint || !committed || hint_can_apply(planning, hint, committed->type))
        return 0;
    AUTO_BUF has = {0};
    AUTO_BUF wanted = {0};
    field_describe_type(committed, &has);
    if (hint->type.kind == TYPE_TEXT)
        buf_printf(&wanted, "have the field %s", hint->children[0]->name);
    else {
        buf_append_text(&wanted, "become ");
        field_describe_type(hint, &wanted);
    }
    return error_set(planning->err, ERR_SETTING, "%s: the table's column %s is %s, and cannot %s; %s",
                     planning->rules->options->schema ? "schema" : "schemaHints", committed->name, buf_text(&has),
                     buf_text(&wanted),
                     planning->plan->plan.committed->is_outline
                         ? "a constraint or the clustering relies on it, so drop that with ALTER TABLE first"
                     : type_widens(committed->type, hint->type)
                         ? "set schemaEvolutionMode=addNewColumnsWithTypeWidening to widen it"
                         : "declare the type that it has, or change that with `landfs rebuild`");
}

static void describe_new_member(const struct node *member, struct field *field) {
    const char *spelling = member->spelling;
    if (!spelling || (member->hint && names_are_alike(spelling, member->source)))
        spelling = member->source;
    field->source_name = g_str_equal(spelling, field->name) ? NULL : g_strdup(spelling);
    field->origin = g_strdup(member->origin);
    field->metadata = g_strdup(member->hint ? member->hint->metadata : NULL);
    if (member->from_folder && !field->metadata)
        field->metadata = g_strdup("{" FOLDER_METADATA_KEY ":true}");
}

static struct field *new_field(const struct planning *planning, const struct node *node, const char *name) {
    return field_new(name, evidence_type(&node->evidence, planning->rules, node));
}

static int plan_field(const struct planning *planning, struct node *node, struct field *field);

static int plan_members(const struct planning *planning, struct node *node, struct field *field) {
    g_autofree struct node **added = g_new(struct node *, node->member_count);
    size_t count = 0;
    for (size_t i = 0; i < node->member_count; i++)
        if (!node->members[i]->committed)
            added[count++] = node->members[i];
    g_qsort_with_data(added, (gint)count, sizeof *added, by_order_met, node);
    g_auto(GStrv) names = choose_names(planning, node, added, count);
    for (size_t i = 0; i < count; i++) {
        added[i]->place = field->child_count;
        struct field *child = field_add(field, new_field(planning, added[i], names[i]));
        describe_new_member(added[i], child);
        /* The rows that a table already has would be null in it. */
        child->required =
            added[i]->hint && added[i]->hint->required && (!node->committed || node->committed->is_outline);
    }
    for (size_t i = 0; i < node->member_count; i++)
        TRY(plan_field(planning, node->members[i], field->children[node->members[i]->place]));
    return 0;
}

/* `field` is a copy of the committed one, or new and empty. */
static int plan_field(const struct planning *planning, struct node *node, struct field *field) {
    node->field = field;
    node->id = planning->plan->node_count++;
    if (node->depth > 0) {
        TRY(check_hint(planning, node->hint, node->committed));
        field->type = evidence_type(&node->evidence, planning->rules, node);
    }
    if (field->type.kind == TYPE_STRUCT)
        return plan_members(planning, node, field);
    size_t count = field->type.kind == TYPE_ARRAY ? 1 : field->type.kind == TYPE_MAP ? 2 : 0;
    for (size_t i = 0; i < count; i++) {
        struct node *inner = node_inner(node, count == 1 ? INNER_ELEMENT : INNER_KEY + i);
        if (!node->committed)
            field_add(field, new_field(planning, inner, inner->source))->required = inner == node->inner[INNER_KEY];
        TRY(plan_field(planning, inner, field->children[i]));
    }
    return 0;
}

static ssize_t find_alike(const struct field *schema, const char *name) {
    for (size_t i = 0; i < schema->child_count; i++)
        if (names_are_alike(schema->children[i]->name, name))
            return (ssize_t)i;
    return -1;
}

static bool have_one_type(const struct field *a, const struct field *b) {
    bool same = type_equal(a->type, b->type) && a->child_count == b->child_count;
    for (size_t i = 0; same && i < a->child_count; i++)
        same = field_equal(a->children[i], b->children[i]);
    return same;
}

/* Takes `own`. */
static int place_own_column(const struct planning *planning, const char *option, struct field *own, size_t *place) {
    struct field *schema = planning->plan->plan.schema;
    ssize_t found = find_alike(schema, own->name);
    *place = found < 0 ? schema->child_count : (size_t)found;
    if (found < 0) {
        field_add(schema, own);
        return 0;
    }
    bool same = have_one_type(own, schema->children[found]);
    field_free(own);
    return same ? 0
                : error_set(planning->err, ERR_SETTING,
                            "the table has a column %s that is not of the type that landfs writes; %s",
                            schema->children[found]->name, option);
}

static struct field *metadata_field(const char *name) {
    static const struct {
        const char *name;
        enum type_kind kind;
    } children[ORIGIN_FIELD_COUNT] = {
        {"delivery_id", TYPE_STRING},
        {"file_path", TYPE_STRING},
        {"file_name", TYPE_STRING},
        {"file_size", TYPE_LONG},
        {"file_modification_time", TYPE_TIMESTAMP},
        {"row_index", TYPE_LONG},
        {"preamble", TYPE_STRING},
        {"source", TYPE_STRING},
        {"ingest_time", TYPE_TIMESTAMP},
    };
    struct field *field = field_new(name, (struct type){.kind = TYPE_STRUCT});
    for (size_t i = 0; i < ORIGIN_FIELD_COUNT; i++)
        field_add(field, field_new(children[i].name, (struct type){.kind = children[i].kind}));
    return field;
}

/* The three columns that every table has stay last, if they were. */
static GPtrArray *take_last_columns(const struct options *options, struct field *schema) {
    GPtrArray *last = g_ptr_array_new_with_free_func((GDestroyNotify)field_free);
    while (schema->child_count) {
        const char *name = schema->children[schema->child_count - 1]->name;
        if (!names_are_alike(name, options->metadata_column) &&
            !names_are_alike(name, options->corrupt_record_column) &&
            !names_are_alike(name, options->rescued_data_column))
            break;
        g_ptr_array_add(last, schema->children[--schema->child_count]);
    }
    return last;
}

/* The computed columns are added with TYPE_TEXT where their expressions are to decide the type. */
static int plan_own_columns(const struct planning *planning, GPtrArray *last) {
    const struct rules *rules = planning->rules;
    const struct type string = {.kind = TYPE_STRING};
    struct full_plan *plan = planning->plan;
    struct field *schema = plan->plan.schema;
    for (size_t i = 0; i < rules->computed_count; i++) {
        const struct formula *formula = &rules->computed[i];
        ssize_t found = find_alike(schema, formula->name);
        if (found >= 0)
            TRY(check_hint(planning, formula->hint, schema->children[found]));
        else
            field_add(schema, field_new(formula->name, formula->hint ? formula->hint->type : (struct type){0}));
    }
    if (rules->quarantines)
        TRY(place_own_column(planning, "quarantine needs it to be a STRING", field_new(QUARANTINE_COLUMN, string),
                             &plan->quarantine_place));
    while (last->len)
        field_add(schema, g_ptr_array_steal_index(last, last->len - 1));
    if (rules->rescued_column)
        TRY(place_own_column(planning, "set rescuedDataColumn to another name",
                             field_new(rules->rescued_column, string), &plan->rescued_place));
    TRY(place_own_column(planning, "set columnNameOfCorruptRecord to another name",
                         field_new(rules->options->corrupt_record_column, string), &plan->corrupt_place));
    return place_own_column(planning, "set metadataColumn to another name",
                            metadata_field(rules->options->metadata_column), &plan->metadata_place);
}

static struct field *known_fields(const struct rules *rules, const struct full_plan *plan) {
    const struct field *schema = plan->plan.schema;
    struct field *known = field_new("", schema->type);
    g_autofree bool *filled = g_new0(bool, schema->child_count);
    for (size_t i = 0; i < plan->root->member_count && !rules->options->single_variant_column; i++)
        filled[plan->root->members[i]->place] = !plan->root->members[i]->from_folder;
    for (size_t i = 0; i < schema->child_count; i++)
        if (filled[i])
            field_add(known, field_copy(schema->children[i]));
    projection_add_known(rules, known);
    return known;
}

static struct field *feed_fields(const struct rules *rules, const struct node *root) {
    struct field *feed = NULL;
    for (size_t i = 0; i < root->member_count && !rules->options->single_variant_column; i++) {
        const struct field *committed = root->members[i]->committed;
        if (!committed || !committed->origin || !node_was_loaded(root) || root->members[i]->from_folder)
            continue;
        feed = feed ? feed : field_new("", (struct type){.kind = TYPE_STRUCT});
        field_add(feed, field_new(committed->name, (struct type){0}))->source_name = g_strdup(committed->source_name);
    }
    return feed;
}

static bool has_required(const struct field *field) {
    for (size_t i = 0; field->type.kind != TYPE_VARIANT && i < field->child_count; i++)
        if ((field->children[i]->required && !(field->type.kind == TYPE_MAP && i == 0)) ||
            has_required(field->children[i]))
            return true;
    return false;
}

static int fill_plan(const struct planning *planning) {
    struct full_plan *plan = planning->plan;
    const struct rules *rules = planning->rules;
    g_autoptr(GPtrArray) last = take_last_columns(rules->options, plan->plan.schema);
    TRY(plan_field(planning, plan->root, plan->plan.schema));
    TRY(plan_own_columns(planning, last));
    if (rules->computed_count || rules->expectation_count)
        TRY(program_compile(rules, plan->plan.schema, &plan->program, planning->err));
    plan->plan.known = known_fields(rules, plan);
    plan->plan.feed = feed_fields(rules, plan->root);
    plan->plan.other_names = rules->projection.other_names;
    plan->plan.open_new = rules->options->infer_column_types && node_grows(rules, plan->root);
    plan->has_required = has_required(plan->plan.schema);
    return 0;
}

int inference_plan(const struct inference *inference, struct schema_plan **plan, struct error *err) {
    struct full_plan *made = g_new0(struct full_plan, 1);
    made->root = node_copy(inference->root);
    made->plan.committed = inference->committed;
    made->plan.schema =
        inference->committed ? field_copy(inference->committed) : field_new("", (struct type){.kind = TYPE_STRUCT});
    int rc = fill_plan(&(struct planning){inference->rules, made, err});
    made->awaits_column = made->program && made->program->missing && !inference->resumed;
    if (rc < 0)
        plan_free(&made->plan);
    else
        *plan = &made->plan;
    return rc;
}

size_t plan_metadata_place(const struct schema_plan *plan) {
    return full_plan_of(plan)->metadata_place;
}

void plan_free(struct schema_plan *plan) {
    if (!plan)
        return;
    const struct full_plan *full = full_plan_of(plan);
    program_free(full->program);
    node_free(full->root);
    field_free(plan->schema);
    field_free(plan->known);
    field_free(plan->feed);
    g_free(plan);
}

/* Some readers cannot take files in which a struct inside an array lacks a field. */
static bool field_keeps(const struct field *field, const struct field *old, bool in_array) {
    if (!type_equal(field->type, old->type) || g_strcmp0(field->source_name, old->source_name) != 0 ||
        (in_array && field->child_count != old->child_count))
        return false;
    for (size_t i = 0, at = 0; i < old->child_count; i++) {
        size_t tried = 0;
        for (; tried < field->child_count && !g_str_equal(field->children[at]->name, old->children[i]->name); tried++)
            at = (at + 1) % field->child_count;
        if (tried == field->child_count ||
            !field_keeps(field->children[at], old->children[i], in_array || field->type.kind > TYPE_STRUCT))
            return false;
    }
    return true;
}

bool plan_keeps(const struct schema_plan *plan, const struct schema_plan *old) {
    return field_keeps(plan->schema, old->schema, false);
}
