/* A Delta table's schema and partitioning, in Iceberg's terms. */
#pragma once

#include "ingest/delta/log/snapshot.h"
#include "ingest/store/http/json.h"

enum { FIRST_PARTITION_FIELD_ID = 1000 };

struct iceberg_column {
    char *name;
    char *stored_name; /* in data files, statistics and partition values */
    int64_t id;
    struct type type;
    bool partitions;
    /* Delta has widened it, or something within it, in a way that Iceberg's readers cannot apply to old files. */
    bool outgrew_files;
    GPtrArray *children; /* struct iceberg_column * */
};

struct iceberg_schema {
    struct iceberg_column *root;
    GPtrArray *partition; /* struct iceberg_column *, borrowed from the root */
    cJSON *fields, *name_mapping, *partition_fields;
    int64_t last_id;
    bool keeps_manifests; /* what was written under the previous schema holds under this one */
};

/* `previous` holds the fields of the last schema, whose ids are kept, or is NULL. No id up to `last_id` is given anew.
 * Clear the schema even if this fails. */
MUST_CHECK int iceberg_schema_make(struct iceberg_schema *schema, const struct snapshot *snapshot,
                                   const cJSON *previous, int64_t last_id, struct error *err);
void iceberg_schema_clear(struct iceberg_schema *schema);
#define AUTO_ICEBERG_SCHEMA __attribute__((cleanup(iceberg_schema_clear))) struct iceberg_schema

/* With an id, as table metadata and manifests hold it. */
cJSON *iceberg_schema_json(const cJSON *fields, int64_t id);
/* Whether Iceberg's readers read a value that is stored as one type as the other. */
bool iceberg_reads_as(struct type stored, struct type wanted);
/* The caller frees it. */
char *iceberg_type_name(struct type type);
