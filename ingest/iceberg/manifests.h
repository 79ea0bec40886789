/* A snapshot's manifests, and making the next snapshot's from them. */
#pragma once

#include "ingest/iceberg/metadata.h"

struct manifests {
    struct store *store;
    GArray *list; /* struct manifest_file, those that changed last at the end */
    /* For writing only. Every file's name starts with `number`, which is also the snapshot's sequence number. */
    const struct iceberg_schema *schema;
    int64_t schema_id, snapshot_id, number;
    struct buf draft; /* the manifest in the making, and what the list will say of it */
    struct manifest_file {
        char *url;
        int64_t size, sequence, first_sequence, snapshot_id;
        int64_t added_files, existing_files, added_rows, existing_rows;
    } drafted;
};

struct manifests manifests_new(struct store *store);
void manifests_clear(struct manifests *manifests);
#define AUTO_MANIFESTS __attribute__((cleanup(manifests_clear))) struct manifests

/* These fail with ERR_DAMAGED if a manifest or the list is missing or damaged. */
MUST_CHECK int manifests_read(struct manifests *manifests, const cJSON *snapshot, struct error *err);
/* Takes the files with these URLs out, and returns how many there were. */
MUST_CHECK int manifests_remove(struct manifests *manifests, GHashTable *urls, struct error *err);
MUST_CHECK int manifests_add(struct manifests *manifests, const struct live_file *file, const char *url, int64_t rows,
                             struct error *err);
/* Stages what is left and the list, whose URL the caller frees. */
MUST_CHECK int manifests_finish(struct manifests *manifests, char **list_url, struct error *err);
