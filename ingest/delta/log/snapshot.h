/* What the log adds up to at one version. It does no I/O. */
#pragma once

#include "ingest/delta/log/paths.h"
#include "ingest/delta/types/json_members.h"
#include "ingest/delta/types/schema_json.h"

#define OWN_APP_PREFIX "landfs/"
#define ERASE_APP "landfs.erase"
#define WIDENING_PROPERTY "delta.enableTypeWidening"

struct live_file {
    char *identity;  /* its decoded path, and its deletion vector if it has one */
    char *key;       /* its decoded path */
    char *action;    /* the body of its `add` */
    char *partition; /* its partitionValues, as JSON */
    int64_t size, modified;
    int64_t rows;         /* -1 with no statistics */
    int64_t sequence;     /* the order in which the files were met */
    int64_t deleted_rows; /* how many of `rows` its deletion vector takes away */
    bool is_clustered;
    bool has_vector; /* some of its rows are deleted by a deletion vector */
    bool has_portable_path;
    bool unreadable; /* compaction has given up on it */
};

/* Small, since a busy table has a week of them. */
struct tombstone {
    int64_t deleted;
    char *action; /* the body of its `remove` where that holds a deletion vector or an unusual path; otherwise NULL */
    char identity[];
};

struct transaction {
    int64_t version;
    int64_t updated;     /* milliseconds; -1 if it does not say */
    int64_t log_version; /* of its commit; -1 if it came from a checkpoint */
};

struct restore {
    int64_t version, target; /* a target of -1 is unknown */
};

struct protocol {
    int64_t reader, writer;
    char **reader_features, **writer_features; /* never NULL in a table that exists */
};

struct metadata {
    char *action; /* the body of the `metaData` */
    char *id, *schema_json;
    struct field *schema; /* NULL if it cannot be read, for the reason below */
    int schema_code;
    char *schema_problem;
    char **partition_columns;
    GHashTable *properties;
};

struct snapshot {
    int64_t version; /* -1: there is no table */
    int64_t commit_time, in_commit_timestamp;
    char *protocol_action;
    struct protocol protocol;
    struct metadata metadata;
    GHashTable *transactions; /* by appId */
    GHashTable *domains;      /* domain to the body of its `domainMetadata` */
    GArray *restores;         /* struct restore, oldest first */
    /* By identity. Both are NULL unless files are tracked: an appending writer has no use for them, and without them
     * its memory and its start do not grow with the table. */
    GHashTable *files, *tombstones;
    GPtrArray *sidecars; /* the decoded paths of the files that hold a V2 checkpoint's adds and removes */
    int64_t next_sequence;
};

void snapshot_init(struct snapshot *snapshot, bool track_files);
void snapshot_clear(struct snapshot *snapshot);
#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_clear))) struct snapshot

/* Applies one action, such as "add". `version` is -1 for those of a checkpoint. */
MUST_CHECK int snapshot_apply(struct snapshot *snapshot, const char *kind, struct json_value body, int64_t version,
                              struct arena *arena, struct error *err);
/* Applies a whole commit. After a failure the snapshot is of no further use. */
MUST_CHECK int snapshot_apply_commit(struct snapshot *snapshot, struct span commit, int64_t version, struct error *err);

/* The JSON members of the file's `add` action. */
static inline struct json_members live_file_action(const struct live_file *file, struct arena *arena) {
    return members_in(file->action, arena);
}

/* NULL if that source has never committed. */
struct transaction *snapshot_source(const struct snapshot *snapshot, const char *source_id);
/* How many commits `landfs erase` has made. */
int64_t snapshot_erasures(const struct snapshot *snapshot);
/* The live files, the oldest first. The caller unrefs the array, which is valid until the snapshot changes. */
GPtrArray *snapshot_files(const struct snapshot *snapshot);
