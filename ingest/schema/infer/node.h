/* A tree of what is known about each column and nested field: what the table has, what the user declared and what the
 * files have shown. An inference grows one; a plan keeps a copy, with the field that each node became. */
#pragma once

#include "ingest/schema/rules/rules.h"

/* XML cannot say that an element might have repeated, or had attributes: each form takes in those before it. */
enum xml_form { XML_TEXT, XML_STRUCT, XML_ARRAY };

/* It only grows, and adding the same values again changes nothing. */
struct evidence {
    struct type typed; /* what the typed columns have in common; TYPE_TEXT with none */
    bool seen;         /* some text had a bearing */
    bool has_members;  /* some object was not empty */
    unsigned ruled_out;
    int whole_digits, scale;
    enum xml_form form;
};

enum {
    MATCH_NONE = -1,
    MATCH_WRONG_CASE = -2, /* rescued, under readerCaseSensitive */
    MATCH_SPELLING = -3,   /* goes to the same member as a column that is spelled otherwise, and leads the chain */
};

/* Where a struct's columns go. Zeroed, it is empty. */
struct mapping {
    size_t count, member_count;
    enum naming naming;
    bool used_substitute; /* some column was matched by a name in the table */
    char **names, **labels;
    int *members;        /* for each column: an index into the node's members, or a MATCH_ value */
    int *next_spellings; /* for each column: the next of its chain, or MATCH_NONE */
};

enum inner { INNER_ELEMENT, INNER_KEY, INNER_VALUE, INNER_COUNT };

struct node {
    const struct field *committed, *hint; /* either may be NULL */
    char *source;                         /* the name that files' columns are matched against */
    char *spelling, *origin;              /* its name in the file that first had it, and that file; or NULL */
    size_t rank;                          /* the order in which members were first met, from 1; 0 if never */
    int records;                          /* how many have had it as a JSON key, up to 2 */
    bool goes_last, from_folder;
    int depth;
    struct evidence evidence;

    size_t member_count, members_met;
    struct node **members;
    struct node *inner[INNER_COUNT];

    int index, next_alike;           /* among its siblings */
    GHashTable *by_source, *by_name; /* name_key to the first such member; NULL with no members */
    struct mapping mapping;          /* an inference's last */

    const struct field *field; /* in a plan: what it became, or NULL */
    size_t place, id;          /* the field's position in its struct; a number that no other node of the plan has */
};

/* With the nodes that the table, the hints and partitionColumns call for. */
struct node *node_new_root(const struct rules *rules, const struct field *committed);
struct node *node_copy(const struct node *node);
void node_free(struct node *node);
typedef struct node Node;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Node, node_free)

struct node *node_add_member(struct node *parent, const char *source);
/* Notes that a file has this member, unless an earlier one had. */
void node_meet(struct node *parent, struct node *member, const char *spelling, const char *origin);
/* Creates the inner node if there is none yet. */
struct node *node_inner(struct node *node, enum inner which);

static inline bool node_is_declared(const struct node *node) {
    return node->hint && node->hint->type.kind != TYPE_TEXT;
}

/* Whether the files are still to decide the node's type. */
static inline bool node_is_open(const struct node *node) {
    return !node->committed && !node->hint;
}

/* Whether a column that matches none of its members becomes one. */
bool node_grows(const struct rules *rules, const struct node *node);

/* The first member that a column of this name would go to, or NULL. */
struct node *node_find(const struct node *parent, const char *name);
/* The first member whose source is alike, or NULL. */
struct node *node_find_source(const struct node *parent, const char *source);
/* What a column is matched by: its name, or a made one if that is blank. */
const char *mapping_source(const struct mapping *mapping, size_t column);
/* Does only what new names, or new members, call for. */
void mapping_update(struct mapping *mapping, const struct node *parent, struct column *const *columns, size_t count,
                    enum naming naming, bool case_sensitive);
/* A new mapping, for names that are taken as a header's. */
void mapping_build(struct mapping *mapping, const struct node *parent, const char *const *names, size_t count);
void mapping_clear(struct mapping *mapping);
/* Whether an earlier load has given it members. */
bool node_was_loaded(const struct node *node);
