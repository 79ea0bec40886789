/* Gathers evidence from batches. It walks them exactly as convert.c does, so that a plan made from it takes them. */
#include "ingest/schema/infer/inference.h"

#include "base/escape.h"
#include "ingest/schema/infer/path_columns.h"
#include "ingest/schema/infer/plan.h"
#include "ingest/schema/infer/type_evidence.h"
#include "ingest/schema/infer/unshared_keys.h"
#include "ingest/schema/types/names.h"

static size_t count_members(const struct node *node) {
    size_t count = node->member_count;
    for (size_t i = 0; i < node->member_count; i++)
        count += count_members(node->members[i]);
    for (size_t i = 0; i < INNER_COUNT; i++)
        count += node->inner[i] ? count_members(node->inner[i]) : 0;
    return count;
}

static struct inference *inference_from(const struct rules *rules, const struct field *committed, struct node *root) {
    struct inference *inference = g_new(struct inference, 1);
    *inference = (struct inference){
        .rules = rules,
        .committed = committed,
        .root = root,
        .column_count = count_members(root),
        .parser = {.notation = rules->notation},
    };
    return inference;
}

struct inference *inference_new(const struct rules *rules, const struct field *committed) {
    return inference_from(rules, committed, node_new_root(rules, committed));
}

struct inference *inference_resume(const struct rules *rules, const struct schema_plan *plan) {
    struct inference *inference = inference_from(rules, plan->committed, node_copy(full_plan_of(plan)->root));
    inference->resumed = true;
    return inference;
}

void inference_free(struct inference *inference) {
    if (!inference)
        return;
    node_free(inference->root);
    parser_clear(&inference->parser);
    scratch_free(&inference->scratch);
    g_free(inference);
}

static struct node *add_member(struct inference *inference, struct node *parent, const char *source) {
    inference->column_count++;
    return node_add_member(parent, source);
}

static void merge_nodes(struct inference *inference, struct node *into, const struct node *from);

/* The field that an XML struct's own text goes to. Its place must not depend on when it was met. */
static struct node *text_member(struct inference *inference, struct node *node) {
    const char *name = inference->rules->options->value_tag;
    struct node *member = node_find_source(node, name);
    if (!member)
        member = add_member(inference, node, name);
    member->goes_last = true;
    node_meet(node, member, name, node->origin);
    return member;
}

/* Hands down what a node of a lesser form knew, to the part of `into` that now stands for it. The structs and arrays of
 * other formats have no such part. */
static void hand_down(struct inference *inference, struct node *into, enum xml_form form, const struct node *lesser) {
    if (lesser->evidence.form == XML_TEXT && (lesser->member_count || lesser->inner[INNER_ELEMENT]))
        return;
    if (form == XML_ARRAY)
        merge_nodes(inference, node_inner(into, INNER_ELEMENT), lesser);
    else if (lesser->evidence.seen)
        evidence_merge(&text_member(inference, into)->evidence, into, &lesser->evidence);
}

static void promote(struct inference *inference, struct node *node, enum xml_form form) {
    if (form <= node->evidence.form)
        return;
    g_autoptr(Node) lesser = node_copy(node);
    node->evidence = (struct evidence){.typed = node->evidence.typed, .form = form};
    hand_down(inference, node, form, lesser);
}

static int by_rank(const void *a, const void *b, G_GNUC_UNUSED void *unused) {
    size_t rank_a = (*(struct node *const *)a)->rank, rank_b = (*(struct node *const *)b)->rank;
    return (rank_a > rank_b) - (rank_a < rank_b);
}

static void merge_members(struct inference *inference, struct node *into, const struct node *from) {
    size_t count = from->member_count, known = into->member_count;
    g_autofree struct node **members = g_memdup2(from->members, count * sizeof *members);
    g_autofree const char **sources = g_new(const char *, count);
    g_qsort_with_data(members, (gint)count, sizeof *members, by_rank, NULL);
    for (size_t i = 0; i < count; i++)
        sources[i] = members[i]->source;
    struct mapping mapping;
    mapping_build(&mapping, into, sources, count);
    for (size_t i = 0; i < count; i++) {
        /* The members that both surveys began with are in the same places. */
        size_t index = (size_t)members[i]->index;
        bool shared = index < known && g_str_equal(into->members[index]->source, sources[i]);
        struct node *member = shared                    ? into->members[index]
                              : mapping.members[i] >= 0 ? into->members[mapping.members[i]]
                                                        : add_member(inference, into, sources[i]);
        if (members[i]->rank && !member->rank) {
            node_meet(into, member, members[i]->spelling, members[i]->origin);
            member->goes_last = members[i]->goes_last;
            member->from_folder = members[i]->from_folder;
        }
        merge_nodes(inference, member, members[i]);
    }
    mapping_clear(&mapping);
}

static void merge_nodes(struct inference *inference, struct node *into, const struct node *from) {
    promote(inference, into, from->evidence.form);
    if (from->evidence.form < into->evidence.form)
        hand_down(inference, into, into->evidence.form, from);
    evidence_merge(&into->evidence, into, &from->evidence);
    into->records = MAX(into->records, from->records);
    if (from->member_count)
        merge_members(inference, into, from);
    for (enum inner which = 0; which < INNER_COUNT; which++)
        if (from->inner[which])
            merge_nodes(inference, node_inner(into, which), from->inner[which]);
}

void inference_merge(struct inference *inference, const struct inference *later) {
    inference->resumed |= later->resumed;
    merge_nodes(inference, inference->root, later->root);
}

bool is_left_out(const struct rules *rules, const struct unfolded *parts, size_t column) {
    return !parts->children[column] || (rules->options->drop_field_if_all_null && parts->naming != NAMING_HEADER &&
                                        column_is_hollow(parts->children[column], parts->child_rows));
}

int refuse_new_column(const struct node *parent, const char *name, struct error *err) {
    g_autofree char *shown = escape_name(span_of(name)), *within = escape_name(span_of(parent->source));
    return error_set(
        err, ERR_BAD_DATA,
        "the column \"%s\"%s%s is not in the table, and schemaEvolutionMode is failOnNewColumns; add it to "
        "schema or schemaHints, or take it out of the file",
        shown, parent->depth ? " of " : "", within);
}

static int add_new_members(struct inference *inference, struct node *node, const struct unfolded *parts,
                           struct error *err) {
    const struct rules *rules = inference->rules;
    bool grows = node_grows(rules, node);
    if (!grows && rules->evolution != EVOLUTION_FAIL)
        return 0;
    const struct mapping *mapping = &node->mapping;
    int rc = 0;
    for (size_t i = 0; i < parts->child_count && rc == 0; i++) {
        if (mapping->members[i] != MATCH_NONE || is_left_out(rules, parts, i))
            continue;
        const char *source = mapping_source(mapping, i);
        if (!grows)
            rc = refuse_new_column(node, mapping->labels[i], err);
        else if (inference->column_count >= (size_t)rules->options->max_columns)
            rc = error_set(err, ERR_BAD_DATA,
                           "the table would have more than %" G_GINT64_FORMAT " columns and nested fields; raise "
                           "maxColumns, or give an object with many keys a MAP or VARIANT type in schemaHints",
                           rules->options->max_columns);
        else if (parts->naming == NAMING_HEADER || !node_find_source(node, source))
            add_member(inference, node, source);
    }
    return rc;
}

static int infer_column(struct inference *inference, struct node *node, const struct column *column, size_t rows,
                        enum naming naming, struct error *err);

static int infer_members(struct inference *inference, struct node *node, const struct unfolded *parts,
                         struct error *err) {
    const struct rules *rules = inference->rules;
    bool case_sensitive = rules->options->reader_case_sensitive;
    struct mapping *mapping = &node->mapping;
    size_t known;
    do {
        known = node->member_count;
        mapping_update(mapping, node, parts->children, parts->child_count, parts->naming, case_sensitive);
        TRY(add_new_members(inference, node, parts, err));
    } while (node->member_count > known);
    for (size_t i = 0; i < parts->child_count; i++) {
        if (mapping->members[i] < 0)
            continue;
        struct node *member = node->members[mapping->members[i]];
        member->goes_last |= parts->naming == NAMING_XML && g_str_equal(member->source, rules->options->value_tag);
        node_meet(node, member, mapping->names[i], inference->path);
        const struct column *column = mapping->next_spellings[i] == MATCH_NONE
                                          ? parts->children[i]
                                          : merge_spellings(&inference->scratch, parts, mapping, (int)i, NULL);
        for (size_t row = 0; parts->naming == NAMING_JSON && member->records < 2 && row < parts->child_rows; row++)
            member->records += !column_is_null(column, row);
        TRY(infer_column(inference, member, column, parts->child_rows, parts->naming, err));
    }
    return 0;
}

static int infer_column(struct inference *inference, struct node *node, const struct column *column, size_t rows,
                        enum naming naming, struct error *err) {
    const struct rules *rules = inference->rules;
    if (!column)
        return 0;
    if (node_is_open(node) || rules->evolution == EVOLUTION_WIDEN || (!node->committed && !node_is_declared(node))) {
        struct evidence evidence = node->evidence;
        evidence_note(&evidence, rules, &inference->parser, node, column, rows, naming);
        if (evidence.form > node->evidence.form)
            promote(inference, node, evidence.form);
        else
            node->evidence = evidence;
    }
    /* Another inference may have found members where this one has met only empty objects. */
    struct evidence hopeful = node->evidence;
    hopeful.has_members = true;
    enum type_kind kind = evidence_type(&hopeful, rules, node).kind;
    if (kind < TYPE_STRUCT)
        return 0;
    struct unfolded parts = unfold(rules, &inference->scratch, node, column, rows, kind, naming);
    if (kind == TYPE_STRUCT)
        return infer_members(inference, node, &parts, err);
    for (size_t i = 0; i < parts.child_count; i++) {
        struct node *inner = node_inner(node, kind == TYPE_ARRAY ? INNER_ELEMENT : INNER_KEY + i);
        TRY(infer_column(inference, inner, parts.children[i], parts.child_rows, parts.naming, err));
    }
    return 0;
}

static void infer_path_columns(struct inference *inference) {
    struct value_parser parser = {.notation = notation_plain(&inference->rules->notation)};
    struct path_column *folders;
    size_t count = path_columns_read(inference->rules, inference->path, &inference->scratch.arena, &folders);
    for (size_t i = 0; i < count; i++) {
        struct node *member = node_find(inference->root, folders[i].key);
        if (!member && path_columns_grow(inference->rules, inference->root))
            member = add_member(inference, inference->root, folders[i].key);
        if (!member)
            continue;
        if (!member->rank && !member->committed)
            member->goes_last = member->from_folder = true;
        node_meet(inference->root, member, folders[i].key, inference->path);
        if (node_is_open(member) || inference->rules->evolution == EVOLUTION_WIDEN)
            evidence_note(&member->evidence, inference->rules, &parser, member, folders[i].value, 1, NAMING_HEADER);
    }
    parser_clear(&parser);
}

int inference_add(struct inference *inference, const struct row_origin *origin, const struct column_batch *batch,
                  struct error *err) {
    scratch_reset(&inference->scratch);
    inference->path = origin->path;
    if (!inference->rules->options->single_variant_column) {
        struct unfolded parts = nested_view_batch(inference->rules, &inference->scratch, batch);
        TRY(infer_members(inference, inference->root, &parts, err));
    }
    infer_path_columns(inference);
    if (inference->column_count <= MAX_UNSHARED_KEYS || inference->rules->options->given.max_columns)
        return 0;
    return unshared_keys_check(inference->root, origin->path, err);
}
