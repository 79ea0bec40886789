/* `rename.NAME` and `exclude`, parsed: which of a file's columns go on to the table, and under what names. */
#pragma once

#include "base/options.h"
#include "ingest/column/column.h"

struct rules;

/* A path is a NULL-terminated list of steps, each as path_step gives it. */
#define ANY_STEP "*"

/* A value that is excluded, and that an expression reads. */
struct hidden_input {
    char **path;
    struct field *field; /* a string, unless the user declared a flat type */
};

struct projection {
    GHashTable *renames;  /* the step of a name in files -> the column's name, which the options own */
    char **other_names;   /* its keys, up to a NULL */
    GPtrArray *excluded;  /* char **: paths, in every spelling that may lead to an excluded value */
    GArray *name_of;      /* guint: for each of those, its place in `names` */
    GPtrArray *names;     /* char *: what `exclude` lists, each as its steps with points between them */
    GArray *hidden;       /* struct hidden_input */
    struct field *stated; /* the hints as the user gave them */
};

/* Takes what is excluded out of the rules' hints. The formulas must have been read. */
MUST_CHECK int projection_compile(struct rules *rules, struct error *err);
void projection_clear(struct projection *projection);

/* Equal for the names that would go to one column. */
struct span path_step(struct span name, struct arena *arena);
/* What is left of `path` below a member of that name, or NULL if it leads elsewhere. A flattened name, such as
 * `buyer.card` or `items[2].card`, takes several steps. */
char *const *path_below(char *const *path, struct span name, struct arena *arena);

/* Whether a member that does not take the path's first step has a name that the step may be a misspelling of. A name
 * that `exclude` has too is meant as it is spelt. */
bool projection_nearly_takes(const struct projection *projection, char *const *path, struct span name,
                             struct arena *arena);

bool projection_excludes(const struct projection *projection, const char *column);
/* The place among `hidden` of a column as an expression names it, or -1. */
ssize_t projection_find_hidden(const struct rules *rules, char *const *names);
/* Readers name the fields of a file with no header by their places, so they must know of the excluded ones too. */
void projection_add_known(const struct rules *rules, struct field *known);
/* Whether it is `_c0`, `_c1` or the like, which readers call a field that nothing names. */
bool is_numbered_name(struct span name);
