/* The names of a union's members, in Avro and ORC. A member is named by its type, since another file may list the same
 * types in another order. */
#pragma once

#include "base/options.h"
#include "ingest/column/column.h"

/* `member_string`; or `member0`, if the user asked for positions. The caller frees it. */
char *union_member_name(const struct options *options, const char *type_name, size_t position);
/* Where the table has a union as `member0`, `member1` and so on, renames each of the file's members to the one that has
 * its type. ERR_BAD_DATA if the types do not tell them apart. `known` may be NULL. */
MUST_CHECK int union_members_match(struct column *root, const struct field *known, const struct options *options,
                                   struct error *err);
