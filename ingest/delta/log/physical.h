/* A schema as data files, statistics and partition values name it. With column mapping a field has a physical name
 * and an id, which stay the same when it is renamed; without, its physical name is its name. */
#pragma once

#include "ingest/delta/log/snapshot.h"

#define MAX_COLUMN_ID_PROPERTY "delta.columnMapping.maxColumnId"

enum column_mapping { MAPPING_NONE, MAPPING_BY_NAME, MAPPING_BY_ID };
enum column_mapping column_mapping_of(const struct snapshot *snapshot);

/* A copy with physical names and ids throughout. Each field's `source_name` is the name that it has in the table. */
struct field *physical_field(const struct snapshot *snapshot, const struct field *field);
/* Like physical_field, of a schema, without the table's partition columns: what a data file holds. */
struct field *physical_stored(const struct snapshot *snapshot, const struct field *schema);
/* The physical names of those columns of the schema. The caller frees the list. */
char **physical_names(const struct snapshot *snapshot, const struct field *schema, const char *const *names);
/* The highest id that the schema has, or that the table has ever given. */
int64_t physical_last_id(const struct snapshot *snapshot, const struct field *schema);
