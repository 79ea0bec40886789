/* Columns and types as SQL's DDL writes them. These fail with ERR_SETTING. */
#pragma once

#include "ingest/column/field.h"

/* Deeper schemas are more than delta-rs can read. */
enum { DEEPEST_FIELD = 30 };

/* `id BIGINT NOT NULL, tags ARRAY<STRING>` as a struct. */
MUST_CHECK int ddl_read_schema(const char *text, struct field **schema, struct error *err);
/* Like ddl_read_schema, but a name may be a path. A field that is only a step on a path, as the root is, has TYPE_TEXT.
 */
MUST_CHECK int ddl_read_hints(const char *text, struct field **hints, struct error *err);
/* `ssn, buyer.card`: adds the names on each path to `paths`, as a NULL-terminated list. */
MUST_CHECK int ddl_read_paths(const char *text, GPtrArray *paths, struct error *err);
/* The child whose name is alike, or NULL. */
struct field *ddl_child(const struct field *parent, const char *name);
