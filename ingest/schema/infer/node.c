#include "ingest/schema/infer/node.h"

#include "ingest/schema/infer/path_columns.h"
#include "ingest/schema/types/ddl.h"
#include "ingest/schema/types/names.h"

static const char *const inner_names[] = {"element", "key", "value"};

static struct node *node_new(const char *source, int depth) {
    struct node *node = g_new(struct node, 1);
    *node = (struct node){.source = g_strdup(source), .depth = depth, .next_alike = MATCH_NONE};
    return node;
}

static GHashTable *index_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static struct node *adopt(struct node *parent, struct node *member) {
    size_t count = parent->member_count++;
    if (count == 0) {
        parent->by_source = index_new();
        parent->by_name = index_new();
    }
    if ((count & (count - 1)) == 0)
        parent->members = g_renew(struct node *, parent->members, MAX(2 * count, 1));
    parent->members[count] = member;
    member->index = (int)count;
    struct node *alike = node_find_source(parent, member->source);
    if (!alike)
        g_hash_table_insert(parent->by_source, name_key(member->source), member);
    while (alike && alike->next_alike != MATCH_NONE)
        alike = parent->members[alike->next_alike];
    if (alike)
        alike->next_alike = member->index;
    return member;
}

/* A member that has a name in the table, or in a hint, can be found by that too. */
static void index_name(struct node *parent, struct node *member) {
    if (member->committed) {
        g_hash_table_insert(parent->by_name, name_key(member->committed->name), member);
    } else if (member->hint) {
        g_autofree char *name = name_substitute(member->hint->name);
        g_autofree char *key = name_key(name);
        if (!g_hash_table_contains(parent->by_name, key))
            g_hash_table_insert(parent->by_name, g_steal_pointer(&key), member);
    }
}

struct node *node_add_member(struct node *parent, const char *source) {
    return adopt(parent, node_new(source, parent->depth + 1));
}

void node_meet(struct node *parent, struct node *member, const char *spelling, const char *origin) {
    if (member->rank || member->committed)
        return;
    member->rank = ++parent->members_met;
    member->spelling = g_strdup(spelling);
    member->origin = origin ? g_utf8_make_valid(origin, -1) : NULL;
}

static void apply_hint(struct node *node, const struct field *hint) {
    node->hint = hint;
    if (hint->type.kind != TYPE_TEXT && hint->type.kind != TYPE_STRUCT)
        return;
    g_autofree const char **names = g_new(const char *, hint->child_count);
    for (size_t i = 0; i < hint->child_count; i++)
        names[i] = hint->children[i]->name;
    struct mapping mapping;
    mapping_build(&mapping, node, names, hint->child_count);
    for (size_t i = 0; i < hint->child_count; i++) {
        struct node *member =
            mapping.members[i] >= 0 ? node->members[mapping.members[i]] : node_add_member(node, names[i]);
        apply_hint(member, hint->children[i]);
        index_name(node, member);
    }
    mapping_clear(&mapping);
}

static void apply_committed(const struct rules *rules, struct node *node, const struct field *field) {
    node->committed = field;
    for (size_t i = 0; field->type.kind == TYPE_STRUCT && i < field->child_count; i++) {
        const struct field *child = field->children[i];
        if (rules && rules_own_name(rules, child->name))
            continue;
        bool has_source = child->source_name && name_trimmed(child->source_name).len;
        struct node *member = node_add_member(node, has_source ? child->source_name : child->name);
        member->place = i;
        member->from_folder = child->metadata && strstr(child->metadata, FOLDER_METADATA_KEY);
        apply_committed(NULL, member, child);
        index_name(node, member);
    }
}

struct node *node_inner(struct node *node, enum inner which) {
    if (node->inner[which])
        return node->inner[which];
    struct node *inner = node->inner[which] = node_new(inner_names[which], node->depth + 1);
    if (node->committed && node->committed->type.kind == (which == INNER_ELEMENT ? TYPE_ARRAY : TYPE_MAP))
        apply_committed(NULL, inner, node->committed->children[which == INNER_VALUE]);
    const struct field *hint = node->hint ? ddl_child(node->hint, inner_names[which]) : NULL;
    if (hint)
        apply_hint(inner, hint);
    return inner;
}

struct node *node_new_root(const struct rules *rules, const struct field *committed) {
    struct node *root = node_new("", 0);
    if (committed)
        apply_committed(rules, root, committed);
    apply_hint(root, rules->hints);
    for (char **name = rules->folders; name && *name; name++) {
        struct node *member = node_find(root, *name);
        member = member ? member : node_add_member(root, *name);
        member->goes_last = member->from_folder = true;
    }
    return root;
}

struct node *node_copy(const struct node *node) {
    struct node *copy = node_new(node->source, node->depth);
    copy->committed = node->committed;
    copy->hint = node->hint;
    copy->spelling = g_strdup(node->spelling);
    copy->origin = g_strdup(node->origin);
    copy->rank = node->rank;
    copy->records = node->records;
    copy->goes_last = node->goes_last;
    copy->from_folder = node->from_folder;
    copy->evidence = node->evidence;
    copy->members_met = node->members_met;
    copy->place = node->place;
    for (size_t i = 0; i < node->member_count; i++)
        index_name(copy, adopt(copy, node_copy(node->members[i])));
    for (size_t i = 0; i < INNER_COUNT; i++)
        copy->inner[i] = node->inner[i] ? node_copy(node->inner[i]) : NULL;
    return copy;
}

void node_free(struct node *node) {
    if (!node)
        return;
    for (size_t i = 0; i < node->member_count; i++)
        node_free(node->members[i]);
    for (size_t i = 0; i < INNER_COUNT; i++)
        node_free(node->inner[i]);
    g_clear_pointer(&node->by_source, g_hash_table_unref);
    g_clear_pointer(&node->by_name, g_hash_table_unref);
    mapping_clear(&node->mapping);
    g_free(node->members);
    g_free(node->source);
    g_free(node->spelling);
    g_free(node->origin);
    g_free(node);
}

/* Committed members come first. */
bool node_was_loaded(const struct node *node) {
    return node->member_count && node->members[0]->committed && !node->committed->is_outline;
}

bool node_grows(const struct rules *rules, const struct node *node) {
    bool evolves = rules->evolution == EVOLUTION_ADD || rules->evolution == EVOLUTION_WIDEN;
    if (node->committed && node->committed->keeps_type)
        return false;
    if (node_is_declared(node))
        return evolves && rules->options->schema;
    /* The other modes freeze what the first load with data found. */
    return evolves || !node_was_loaded(node);
}
