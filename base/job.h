/* What the keeper and a worker say to each other. The keeper sends one job and reads replies until REPLY_DONE.
 *
 * A batch takes two jobs, so that the keeper has the last word. JOB_LOAD reads the inputs and writes data files that no
 * reader can see yet. If no input was disturbed meanwhile and the keeper accepts every outcome, JOB_COMMIT publishes
 * them; otherwise JOB_DISCARD removes them. A worker holds one prepared batch at a time. */
#pragma once

#include "base/shard.h"
#include "base/wire.h"

/* The hidden verb that runs a worker, and the descriptors that it inherits. It inherits no other, but standard error.
 */
#define WORKER_VERB "worker"
enum { WORKER_CHANNEL_FD = 3, WORKER_SOURCE_FD = 4 /* the source directory, underneath any mount */ };

/* For this long after a commit, a writer that checks and then writes may still overwrite it. */
#define OVERWRITE_WINDOW G_TIME_SPAN_MINUTE

/* XXH3-128. */
struct content_hash {
    uint64_t high, low;
};

/* How far a path has been loaded: all that is needed to tell a duplicate or an append, and to go on from there. */
struct load_mark {
    int64_t size;             /* bytes from the start of the file; 0 with no earlier load */
    struct content_hash hash; /* of those bytes */
    int64_t next_row_index;
    const char *header; /* the reader's own note of the first header and dialect, or NULL */
    bool open_ended;    /* CSV, text or fixed-width lines with no final line end: the last record may be cut */
};

/* A load that a file may be a copy of, perhaps with more lines and perhaps compressed since. */
struct original_load {
    int64_t number; /* of its delivery */
    struct load_mark mark;
};

struct job_input {
    const char *id;       /* the delivery's id */
    const char *path;     /* relative to the source: the name that the table records */
    const char *location; /* where the bytes are now, beneath WORKER_SOURCE_FD; NULL: send REPLY_OPEN */
    int64_t stamp;        /* of an object, which is read by its `path`, and only in this version; 0 for a file */
    uint64_t inode;       /* a worker that cannot open `location`, or finds another file, sends REPLY_OPEN */
    int64_t size;         /* the owed length; the file may have grown since */
    int64_t modified;
    int64_t file_key; /* for its outcome */
    struct load_mark previous;
    int64_t previous_number; /* for its outcome */
    size_t original_count;   /* for if it neither repeats nor extends `previous`; the shortest first */
    struct original_load *originals;
    bool whole;      /* load from the first byte even if `previous` is a prefix, or the same */
    bool may_resume; /* the file of `previous` has left the path, so its producer may have gone on without a header */
    bool only_new;   /* allowOverwrites=false: content that neither repeats nor extends `previous` is `failed` */
    bool as_is;      /* released by an operator: a cut last record or a missing trailer does not hold it back */
    bool released;   /* as_is by an operator's word, and not because the bytes are about to go */
    bool line_end_waived; /* a load of this table had `waives_line_end` */
    bool growing;         /* tail: load only up to the last complete record */
    /* A mount watches over the owed bytes. Unless this or `growing` is set, a file that is open for writing, as far as
     * a read lease tells, or whose size or time is not as given here, is OUTCOME_CHANGED. */
    bool guarded;
    bool adopt;                  /* only hash it: OUTCOME_ADOPTED */
    const char *writer;          /* "alice (rsync)", or NULL */
    int64_t expected_rows;       /* from a marker, or -1 */
    const char *expected_sha256; /* from a marker, in hex, or NULL */
};

/* Rows to take out in the same commit. */
struct job_removal {
    const char *id;
    int64_t input;       /* only if this input loads whole; -1: in any case */
    bool unless_resumed; /* and not if that is empty, or goes on under the remembered header */
    bool has_rows;
};

enum job_kind {
    JOB_SYNC,     /* the table's state; REPLY_ENTRIES, oldest first, for this source's batches after `previous_batch` */
    JOB_LOAD,     /* REPLY_DONE holds one outcome per input, in order */
    JOB_COMMIT,   /* commits what JOB_LOAD prepared, as `batch`, while the table's txn is still `previous_batch` */
    JOB_DISCARD,  /* removes what JOB_LOAD prepared */
    JOB_MAINTAIN, /* checkpoint, log clean-up, folding, compaction and vacuum, as far as each is due */
    /* These need no table. */
    JOB_LIST,        /* REPLY_OBJECTS for all that is in the source, a bucket */
    JOB_RECEIVE,     /* waits a while for the bucket's events; REPLY_DONE holds the objects that they name */
    JOB_ACKNOWLEDGE, /* takes those events off their queue */
    JOB_TAKE,        /* copies the one input to `archive`, if there is one, and deletes it if it is an object */
};

struct job {
    enum job_kind kind;
    const char *table;      /* an absolute path or a URL */
    const char *table_id;   /* the table that the ledger expects, or NULL before the first commit */
    const char *source_id;  /* names the txn and the folder of manifests */
    const char *source;     /* `host:DIR`, or the URL */
    int64_t previous_batch; /* the ledger's last batch; 0 for none */
    int64_t batch;          /* JOB_COMMIT: never used before, and above `previous_batch` */
    size_t setting_count;   /* options.settings: "name=value" */
    const char **settings;
    size_t input_count;
    struct job_input *inputs;
    size_t removal_count;
    struct job_removal *removals;
    size_t record_count; /* JOB_LOAD: more entries for the manifest, to be written as they are */
    struct outcome *records;
    struct shard shard;               /* the objects to tell of */
    uint64_t kin_stamp;               /* the table's, as the ledger knows it: no batch is committed once it differs */
    const char *archive, *spare_name; /* a URL; and the path in it for a file whose own is taken */
    /* JOB_SYNC: REPLY_DONE holds the entries of the batches after `audited_batch` whose commits another writer has
     * overwritten. `batch` is then the ledger's last. */
    bool audit;
    int64_t audited_batch;
    bool dry_run; /* JOB_SYNC: the table is not registered in a catalog */
};

/* From options.settings. */
void job_copy_settings(struct job *job, const GPtrArray *settings, struct arena *arena);
/* Equal for jobs with the same settings. The caller frees it. */
char *job_settings_key(const struct job *job);

struct found_object {
    const char *path; /* NULL: more has changed than the events tell */
    int64_t size, modified, stamp;
};

/* Stands for one version of one object. Ledgers keep it in place of a birth time: it is 2^62 or more, which no time is.
 */
int64_t object_stamp(const char *path, const char *version);

/* The first five are also the actions of a manifest, and are stored: never renumber them. */
enum outcome_kind {
    OUTCOME_LOADED,    /* from the first byte */
    OUTCOME_APPENDED,  /* from `previous.size` */
    OUTCOME_DUPLICATE, /* the bytes of `previous` */
    OUTCOME_REMOVED,   /* in a manifest: this delivery's rows were taken out */
    OUTCOME_ADOPTED,   /* in a manifest: another tool loaded it */
    OUTCOME_INCOMPLETE,
    OUTCOME_FAILED,
    OUTCOME_IGNORED,
    OUTCOME_CHANGED, /* the file is gone or was written to while it was read: look at it again */
    OUTCOME_MENDS,   /* it completes the cut last record of `continues`: load it whole, in place of that one's rows */
};

struct expectation_count {
    const char *name;
    int64_t passed, failed;
};

/* What became of one input; also one entry of a manifest. */
struct outcome {
    enum outcome_kind kind;
    const char *id, *path;
    const char *reason;  /* why it added no rows, or a remark on one that did; or NULL */
    const char *dialect; /* such as "csv sep=; header=true", or NULL */
    int64_t offset;      /* where the loaded bytes start; they end at `mark.size` */
    struct load_mark mark;
    int64_t modified;
    int64_t file_key;  /* tells its file from every other, under any name; 0 if unknown */
    int64_t continues; /* the number of the delivery that it appends to or repeats, or 0 */
    int64_t rows, rescued_rows, corrupt_rows, dropped_rows;
    const char *rescued_columns; /* comma-separated names of the columns that had values rescued, or NULL */
    bool keep_source;            /* something in the file is not in the table: clean-up must not delete it */
    bool waives_line_end;        /* it was released without a final line end, so its table's files need none */
    size_t expectation_count;
    struct expectation_count *expectations;
    int64_t batch, table_version, commit_time; /* REPLY_ENTRIES only; the version is -1 where it is unknown */
};

#define DIALECT_REMEMBERED " header=remembered"
/* Whether a file had no header, and was read under that of its path's last load. `dialect` may be NULL. */
static inline bool dialect_is_remembered(const char *dialect) {
    return dialect && strstr(dialect, DIALECT_REMEMBERED);
}

/* Whether a load that ended like this went on from an earlier one, whose rows then stay. */
static inline bool load_resumes(const struct load_mark *mark, const char *dialect) {
    return mark->size == 0 || dialect_is_remembered(dialect);
}

/* `outcomes` are those of the removal's job. */
bool removal_applies(const struct job_removal *removal, const struct outcome *outcomes);

enum reply_kind {
    REPLY_DONE,
    REPLY_PROGRESS, /* `bytes_done` of the inputs have been read; sent about every 100 ms while that advances */
    REPLY_OPEN,     /* asks for `input`; the keeper answers with channel_send_fd */
    REPLY_ENTRIES,
    REPLY_OBJECTS,
};

/* A source for which shards_are_kin holds, and its txn. */
struct kin {
    const char *source_id;
    int64_t batch;
};

struct table_state {
    bool exists;
    bool has_foreign_rows; /* it holds rows, and no landfs source has ever committed to it */
    bool rolled_back;      /* a RESTORE took it to before this source's last commit */
    bool overwritten;      /* it lacks the ledger's last batches only because their commits were overwritten */
    const char *id;
    int64_t version;
    int64_t batch; /* this source's txn; 0 for none */
    int64_t commit_time;
    const char *schema_json; /* Delta's schemaString; a field's metadata says which file brought it */
    const char *schema_text; /* for a person */
    bool maintenance_due;
    uint64_t kin_stamp;
    size_t kin_count;
    struct kin *kin;
    const char *catalog_problem; /* why it is not registered as the options ask, or NULL */
};

struct reply {
    enum reply_kind kind;
    /* REPLY_DONE: 0, or why the whole job failed, which is never the fault of a file. -ESTALE: the table is not the
     * one, or not at the batch, that the job expects. After any failed JOB_COMMIT, only JOB_SYNC tells what happened.
     */
    int code;
    const char *message; /* after a JOB_TAKE that went well: the URL of the copy */
    int64_t bytes_done;
    int64_t input;
    struct table_state table; /* after JOB_SYNC and JOB_COMMIT */
    size_t outcome_count;
    struct outcome *outcomes;
    size_t object_count;
    struct found_object *objects;
};

/* All block. A received message lives in `arena`. -EPIPE: the other process is gone. */
MUST_CHECK int job_send(int channel, const struct job *job, struct error *err);
MUST_CHECK int job_receive(int channel, struct job *job, struct arena *arena, struct error *err);
MUST_CHECK int reply_send(int channel, const struct reply *reply, struct error *err);
MUST_CHECK int reply_receive(int channel, struct reply *reply, struct arena *arena, struct error *err);
