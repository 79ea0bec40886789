/* The `key=value` folders of a file's path. */
#pragma once

#include "ingest/schema/infer/node.h"

/* Marks, in a field's metadata, a column that files do not have. */
#define FOLDER_METADATA_KEY "\"landfs.fromFolder\""

struct path_column {
    const char *key;
    struct column *value; /* constant text */
};

/* Those that partitionColumns allows, in `arena`. Of two with one key, the deeper counts. */
size_t path_columns_read(const struct rules *rules, const char *path, struct arena *arena,
                         struct path_column **folders);
/* Whether a key that matches no column becomes one: only while the table is getting its first columns. */
bool path_columns_grow(const struct rules *rules, const struct node *root);
