/* Delta's schemaString, to and from fields. */
#pragma once

#include "ingest/column/field.h"
#include "ingest/delta/types/json_members.h"

/* -EOPNOTSUPP for a type that landfs does not have. */
MUST_CHECK int schema_from_json(const char *json, struct field **schema, struct error *err);
void schema_to_json(const struct field *schema, struct buf *out);
/* As Delta spells a type that is not a struct, an array or a map. The caller frees it. */
char *delta_type_name(struct type type);

/* The metadata entries that have no member of their own in struct field. `field` may be NULL. */
static inline struct json_members field_metadata(const struct field *field, struct arena *arena) {
    return members_in(field ? field->metadata : NULL, arena);
}
