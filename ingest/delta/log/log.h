/* The open table, and reading and extending its log. Private to this folder. */
#pragma once

#include "ingest/delta/log/snapshot.h"
#include "ingest/delta/table.h"

#define LOG_FOLDER "_delta_log"
#define LAST_CHECKPOINT_KEY LOG_FOLDER "/_last_checkpoint"
#define OWN_FOLDER "_landfs"
#define BAD_RECORDS_NOTES OWN_FOLDER "/.bad-records"
#define DATA_FILE_PREFIX "landfs-"
#define FOREIGN_COPY_PREFIX DATA_FILE_PREFIX "copy-"
#define DELIVERY_ID_FIELD "delivery_id"
#define UUID_PATTERN "*-*-*-*-????????????"
#define OPTIMIZE_PARAMETERS "{\"predicate\":\"[]\",\"zOrderBy\":\"[]\"}"

struct recent_commit {
    int64_t version;
    int64_t seen; /* on the monotonic clock */
    struct object_info info;
};

struct delta_table {
    struct store *store;
    struct options *options;
    enum compression compression;
    enum parquet_encodings encodings;
    const char *metadata_column;
    bool may_overlap; /* the settings say what to do with files that another source may have loaded */
    struct snapshot snapshot;
    struct object_info head;    /* of the commit at snapshot.version; its version is empty if that is gone */
    int64_t checkpoint_version; /* the newest one known, or -1 */
    int64_t first_read;         /* snapshot.restores covers the commits from this one on */
    GArray *recent;             /* struct recent_commit: those that another writer may yet overwrite */
    bool maintenance_due;
    bool is_draft; /* its log is only in memory: see change/draft.h */
};

void table_set_options(struct delta_table *table, const struct options *options);

enum log_entry_kind { LOG_OTHER, LOG_COMMIT, LOG_CHECKPOINT, LOG_V2_CHECKPOINT, LOG_CHECKSUM };

struct log_entry {
    enum log_entry_kind kind;
    int64_t version;
    int64_t parts;   /* of a checkpoint in several files; otherwise 0 */
    char suffix[64]; /* of a V2 checkpoint, whose name holds a UUID; otherwise empty */
};

/* What a name in the log's folder is. */
struct log_entry log_parse_name(const char *name);
/* `suffix` is such as ".json". The caller frees it. */
char *log_key(int64_t version, const char *suffix);
/* The version that _last_checkpoint names, or -1. */
int64_t log_checkpoint_hint(struct delta_table *table);

/* Notes that `table->head` is the commit at `version`, for delta_confirm. */
void log_note_recent(struct delta_table *table, int64_t version);
/* From now on the snapshot holds the live files and the tombstones. The first call refreshes it. */
MUST_CHECK int log_track_files(struct delta_table *table, struct error *err);
/* Like log_track_files, and -ENOENT if there is no table. */
MUST_CHECK int log_require_files(struct delta_table *table, struct error *err);
/* Fills `alone`, which the caller has initialised, with the actions of just that commit. */
MUST_CHECK int log_read_commit(struct delta_table *table, int64_t version, struct snapshot *alone, struct error *err);

/* Fills `actions` for the version after the table's, starting with log_begin_commit. */
typedef int commit_composer(void *context, struct buf *actions, struct error *err);
/* Refreshes, composes and commits, again for as long as another writer takes that version first. */
MUST_CHECK int log_commit(struct delta_table *table, commit_composer *compose, void *context, struct error *err);
/* -ESTALE unless snapshot_erasures is still `known`. */
MUST_CHECK int log_check_erasures(const struct delta_table *table, int64_t known, struct error *err);
/* `parameters` is a JSON object. */
void log_begin_commit(const struct delta_table *table, const char *operation, const char *parameters, bool blind,
                      struct buf *actions);
/* `updated` is in milliseconds, or -1. */
void append_transaction_body(const char *app, int64_t version, int64_t updated, struct buf *out);
/* Leaves the action open after its path, partition values and size. */
void log_begin_file_action(const char *kind, const struct data_file *file, struct buf *actions);
void log_append_add(const struct data_file *file, bool data_change, struct buf *actions);
void log_append_remove(const struct live_file *file, bool data_change, struct buf *actions);

/* Hadoop keeps a checksum beside each local file, and would refuse a changed one for it. */
MUST_CHECK int delete_checksum(struct store *store, const char *key, struct error *err);
MUST_CHECK int delete_with_checksum(struct store *store, const char *key, struct error *err);

/* Takes a shell pattern. A name in a table's folders may be any bytes. */
bool name_fits(const char *pattern, const char *name);
