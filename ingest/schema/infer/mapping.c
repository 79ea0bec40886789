/* Matches a file's columns to a struct's members. A column goes to the member that is spelled as it is, or else to one
 * that is alike, or else to the one whose name in the table is the substitute for its own.
 *
 * Members that the table or the user settled come first, so that what goes to them does not depend on the other files
 * of a load. */
#include "ingest/schema/infer/node.h"
#include "ingest/schema/types/names.h"

static struct node *look_up(GHashTable *index, const char *name) {
    if (!index)
        return NULL;
    g_autofree char *key = name_key(name);
    return g_hash_table_lookup(index, key);
}

static bool are_spelled_the_same(const char *a, const char *b) {
    return span_equal(name_trimmed(a), name_trimmed(b));
}

static const char *table_name(const struct node *node) {
    return node->committed ? node->committed->name : node->hint->name;
}

struct node *node_find_source(const struct node *parent, const char *source) {
    return look_up(parent->by_source, source);
}

/* `a b` finds the column `a_b`, and the other way round; it does not find the one that stands for `a.b`. */
static struct node *find_by_name(const struct node *parent, const char *label) {
    g_autofree char *substitute = name_substitute(label);
    struct node *member = look_up(parent->by_name, substitute);
    return member && (names_are_alike(substitute, label) || names_are_alike(substitute, member->source)) ? member
                                                                                                         : NULL;
}

struct node *node_find(const struct node *parent, const char *name) {
    struct node *member = node_find_source(parent, name);
    return member ? member : find_by_name(parent, name);
}

const char *mapping_source(const struct mapping *mapping, size_t column) {
    if (name_trimmed(mapping->names[column]).len)
        return mapping->names[column];
    return mapping->naming == NAMING_HEADER ? mapping->labels[column] : "_c";
}

struct matching {
    struct mapping *mapping;
    const struct node *parent;
    bool case_sensitive;
    int *leaders; /* for each member: the column that has it, or MATCH_NONE */
};

static void claim(struct matching *matching, size_t column, const struct node *member) {
    struct mapping *mapping = matching->mapping;
    int *link = &matching->leaders[member->index];
    /* In an order that does not depend on which spelling a batch met first. Of equal ones, the last leads. */
    bool exact = g_str_equal(mapping->names[column], member->source);
    while (*link != MATCH_NONE && !exact &&
           (g_str_equal(mapping->names[*link], member->source) ||
            strcmp(mapping->names[*link], mapping->names[column]) < 0))
        link = &mapping->next_spellings[*link];
    bool leads = link == &matching->leaders[member->index];
    if (leads && *link != MATCH_NONE)
        mapping->members[*link] = MATCH_SPELLING;
    mapping->members[column] = leads ? member->index : MATCH_SPELLING;
    mapping->next_spellings[column] = *link;
    *link = (int)column;
}

static bool is_free(const struct matching *matching, const struct node *member, size_t column) {
    const struct mapping *mapping = matching->mapping;
    int leader = matching->leaders[member->index];
    return leader == MATCH_NONE ||
           (mapping->naming != NAMING_HEADER && names_are_alike(mapping->names[leader], mapping->names[column]));
}

static void match_by_source(struct matching *matching, size_t column, bool open, bool exactly) {
    const char *source = mapping_source(matching->mapping, column);
    const struct node *parent = matching->parent, *member = node_find_source(parent, source);
    while (member && !(node_is_open(member) == open && (!exactly || are_spelled_the_same(source, member->source)) &&
                       is_free(matching, member, column)))
        member = member->next_alike == MATCH_NONE ? NULL : parent->members[member->next_alike];
    if (member && !exactly && matching->case_sensitive)
        matching->mapping->members[column] = MATCH_WRONG_CASE;
    else if (member)
        claim(matching, column, member);
}

static void match_by_name(struct matching *matching, size_t column) {
    const char *label = matching->mapping->labels[column];
    const struct node *member = find_by_name(matching->parent, label);
    if (!member || !is_free(matching, member, column))
        return;
    g_autofree char *substitute = name_substitute(label), *name = name_substitute(table_name(member));
    if (matching->case_sensitive && !g_str_equal(substitute, name))
        matching->mapping->members[column] = MATCH_WRONG_CASE;
    else
        claim(matching, column, member);
    matching->mapping->used_substitute = true;
}

/* Matches the columns that have no member yet. */
static void match_rest(struct mapping *mapping, const struct node *parent, bool case_sensitive) {
    enum { SETTLED_EXACTLY, SETTLED_ALIKE, BY_NAME, OPEN_EXACTLY, OPEN_ALIKE };
    mapping->member_count = parent->member_count;
    if (parent->member_count == 0)
        return;
    g_autofree int *leaders = g_new(int, parent->member_count);
    for (size_t i = 0; i < parent->member_count; i++)
        leaders[i] = MATCH_NONE;
    for (size_t i = 0; i < mapping->count; i++)
        if (mapping->members[i] >= 0)
            leaders[mapping->members[i]] = (int)i;
    struct matching matching = {mapping, parent, case_sensitive, leaders};
    for (int pass = g_hash_table_size(parent->by_name) ? SETTLED_EXACTLY : OPEN_EXACTLY; pass <= OPEN_ALIKE; pass++) {
        for (size_t i = 0; i < mapping->count; i++) {
            if (mapping->members[i] != MATCH_NONE)
                continue;
            if (pass == BY_NAME)
                match_by_name(&matching, i);
            else
                match_by_source(&matching, i, pass > BY_NAME, pass == SETTLED_EXACTLY || pass == OPEN_EXACTLY);
        }
    }
}

/* `names` follow those that the mapping has. */
static void add_names(struct mapping *mapping, const char *const *names, size_t added) {
    g_autofree char **labels = name_labels(names, added, mapping->naming);
    size_t count = mapping->count + added;
    mapping->names = g_renew(char *, mapping->names, count + 1);
    mapping->labels = g_renew(char *, mapping->labels, count + 1);
    mapping->members = g_renew(int, mapping->members, count);
    mapping->next_spellings = g_renew(int, mapping->next_spellings, count);
    for (size_t i = 0; i < added; i++, mapping->count++) {
        mapping->names[mapping->count] = g_strdup(names[i]);
        mapping->labels[mapping->count] = labels[i];
        mapping->members[mapping->count] = mapping->next_spellings[mapping->count] = MATCH_NONE;
    }
    mapping->names[count] = mapping->labels[count] = NULL;
}

void mapping_build(struct mapping *mapping, const struct node *parent, const char *const *names, size_t count) {
    *mapping = (struct mapping){.naming = NAMING_HEADER};
    add_names(mapping, names, count);
    match_rest(mapping, parent, false);
}

static const char *name_of(const struct column *column) {
    return column && column->name ? column->name : "";
}

void mapping_update(struct mapping *mapping, const struct node *parent, struct column *const *columns, size_t count,
                    enum naming naming, bool case_sensitive) {
    bool same_start = mapping->names && mapping->count <= count && mapping->naming == naming;
    for (size_t i = 0; same_start && i < mapping->count; i++)
        same_start = strcmp(mapping->names[i], name_of(columns[i])) == 0;
    if (same_start && mapping->count == count && mapping->member_count == parent->member_count)
        return;
    /* A key keeps its member when more keys come, unless it only borrowed one that a later key may claim. */
    if (!same_start || naming == NAMING_HEADER || (mapping->used_substitute && mapping->count < count)) {
        mapping_clear(mapping);
        mapping->naming = naming;
    }
    size_t known = mapping->count;
    g_autofree const char **names = g_new(const char *, count - known);
    for (size_t i = known; i < count; i++)
        names[i - known] = name_of(columns[i]);
    add_names(mapping, names, count - known);
    match_rest(mapping, parent, case_sensitive);
}

void mapping_clear(struct mapping *mapping) {
    g_strfreev(mapping->names);
    g_strfreev(mapping->labels);
    g_free(mapping->members);
    g_free(mapping->next_spellings);
    *mapping = (struct mapping){0};
}
