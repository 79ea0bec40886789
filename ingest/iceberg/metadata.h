/* The numbered table metadata files, and the hint that names the newest. */
#pragma once

#include "ingest/iceberg/schema.h"
#include "ingest/store/store.h"

#define ICEBERG_FOLDER "_iceberg"
#define METADATA_FOLDER ICEBERG_FOLDER "/metadata"
#define VERSION_HINT_KEY METADATA_FOLDER "/version-hint.text"
/* Holds the snapshots that a catalog was last given. */
#define PUBLISHED_KEY ICEBERG_FOLDER "/published"
/* In the summary of each snapshot that landfs made: the Delta version that it shows. */
#define DELTA_VERSION_KEY "landfs.delta-version"

struct iceberg_metadata {
    int64_t number; /* 0: there is none */
    cJSON *json;    /* NULL if there is none, or it is damaged */
};
void iceberg_metadata_clear(struct iceberg_metadata *metadata);
#define AUTO_ICEBERG_METADATA __attribute__((cleanup(iceberg_metadata_clear))) struct iceberg_metadata

/* The number in the name of a table metadata file, or 0 for any other name. */
int64_t metadata_number_of(const char *name);
/* The caller frees it. */
char *metadata_key(int64_t number);
/* -ENOENT if there is none. */
MUST_CHECK int metadata_read(struct store *store, int64_t number, struct iceberg_metadata *metadata, struct error *err);
/* Mends the hint if a crash left it behind. */
MUST_CHECK int metadata_read_newest(struct store *store, struct iceberg_metadata *metadata, struct error *err);
/* Makes all staged files durable first. -EEXIST: another writer has that number, or a later one. */
MUST_CHECK int metadata_commit(struct store *store, int64_t number, const cJSON *json, struct error *err);

/* Each takes NULL, and gives NULL for what is missing. */
const cJSON *metadata_current_schema(const cJSON *json);
const cJSON *metadata_current_snapshot(const cJSON *json);
const cJSON *metadata_partition_fields(const cJSON *json);
/* The item of `array` whose member `name` is `id`. */
const cJSON *metadata_item(const cJSON *array, const char *name, int64_t id);

/* A key as Iceberg spells a location, which is without escapes; NULL is the table itself. The caller frees it. */
char *metadata_url(const struct store *store, const char *key);
/* The key of a manifest, or of a list of them, that landfs wrote. The caller frees it. */
char *metadata_key_of(const char *url);
