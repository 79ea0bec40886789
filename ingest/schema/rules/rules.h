/* The schema options, parsed, as the parts of this folder see them. */
#pragma once

#include "ingest/schema/rules/projection.h"
#include "ingest/schema/shape.h"
#include "ingest/schema/value/notation.h"

#define QUARANTINE_COLUMN "_quarantine"

enum expectation_action { ACTION_WARN, ACTION_DROP, ACTION_QUARANTINE, ACTION_FAIL };

/* A computed column or an expectation. */
struct formula {
    const char *name, *sql;
    char *option;                   /* "column.day", for messages */
    enum expectation_action action; /* of an expectation */
    struct field *hint;             /* of a computed column, or NULL */
};

struct rules {
    const struct options *options;
    struct notation notation;
    enum schema_evolution_mode evolution;
    struct field *hints;        /* a struct for `schema`; see ddl_read_hints otherwise */
    const char *rescued_column; /* NULL if there is none */
    bool quarantines;
    char **folders; /* partitionColumns; NULL if unset */
    size_t computed_count, expectation_count;
    struct formula *computed, *expectations;
    struct projection projection;
    GHashTable *own_keys; /* name_key of each column that landfs fills */
};

bool rules_own_name(const struct rules *rules, const char *name);
