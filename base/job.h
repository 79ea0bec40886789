/* What the keeper and a worker say to each other. The keeper sends one job and reads replies until REPLY_DONE.
 *
 * A batch takes two jobs, so that the keeper has the last word. JOB_LOAD reads the inputs and writes data files that no
 * reader can see yet. If no input was disturbed meanwhile and the keeper accepts every outcome, JOB_COMMIT publishes
 * them; otherwise JOB_DISCARD removes them. A worker holds one prepared batch at a time. */
#pragma once

#include "base/endings.h"
#include "base/shard.h"
#include "base/wire.h"

/* The hidden verb that runs a worker, and the descriptors that it inherits. It inherits no other, but standard error.
 */
#define WORKER_VERB "worker"
enum { WORKER_CHANNEL_FD = 3, WORKER_SOURCE_FD = 4 /* the source directory, underneath any mount */ };

/* A worker's answer to a job that its confinement does not allow. It has done nothing, and a new one can do the job. */
enum { ERR_OTHER_WORKER = -ECHRNG };

/* For this long after a commit, a writer that checks and then writes may still overwrite it. */
#define OVERWRITE_WINDOW G_TIME_SPAN_MINUTE

/* XXH3-128. */
struct content_hash {
    uint64_t high, low;
};

static inline bool hashes_equal(struct content_hash a, struct content_hash b) {
    return a.high == b.high && a.low == b.low;
}

/* How far a file has been loaded: all that is needed to compare another with it, and to go on from there. */
struct load_mark {
    int64_t size;             /* stored bytes, from the start of the file */
    struct content_hash hash; /* of those bytes */
    int64_t next_row_index;
    const char *header; /* the reader's own note of the first header and dialect, or NULL */
    bool open_ended;    /* CSV, text or fixed-width lines with no final line end: the last record may be cut */
    /* After decompression and `decode`; of a zip, its members in order. In format 3, the stored bytes again. */
    int64_t content_size;
    struct content_hash content_hash;
    /* Only a worker looks into these two. */
    const char *sample;       /* of its records; NULL in format 3, and for an adopted file */
    const char *hasher_state; /* spares an append from reading the old bytes; NULL for most, and in every manifest */
};

/* How a file's name and time stand to those of an earlier snapshot. */
enum repacking {
    REPACKING_NONE,
    REPACKING_POSSIBLE, /* the names differ only in the endings for compression and encryption */
    REPACKING_SHOWN,    /* and it has that one's modification time, which gzip and its like keep */
};

/* An earlier load that a file is compared with: see base/rule.h. */
struct related_load {
    int64_t number; /* of its delivery */
    struct load_mark mark;
    bool is_compared;        /* if not, it counts as different, but may be replaced */
    bool is_earlier_version; /* of this file or path, so a rewrite may replace it */
    bool is_retracted;
    bool is_tailed_log; /* the file is a rotated copy of it, and the same if it is shorter and starts alike */
    bool is_snapshot;   /* only the same content is like it */
    enum repacking repacking;
    bool yields; /* it is left out if an input that the file `follows` was accepted */
};

enum rewrite_policy { REWRITE_ASK, REWRITE_ADD, REWRITE_REPLACE, REWRITE_REFUSE };

struct job_input {
    const char *id;             /* the delivery's id */
    const char *row_id;         /* the id that its rows get, if that is another's; else NULL */
    const char *path;           /* relative to the source: the name that the table records */
    const char *location;       /* where the bytes are now, beneath WORKER_SOURCE_FD; NULL: send REPLY_OPEN */
    const char *other_location; /* in a job's `archive`: the key to try if there is none at `location` */
    int64_t stamp;  /* of an object, which is read by its `location`, and only in this version; 0 for a file */
    uint64_t inode; /* a worker that cannot open `location`, or finds another file, sends REPLY_OPEN */
    int64_t born;   /* the file's birth time if positive: an inode is reused */
    int64_t size;   /* the owed length; the file may have grown since */
    int64_t modified;
    int64_t number;          /* of the delivery */
    int64_t file_key, alias; /* for its outcome */
    int64_t resumes;         /* its outcome's `continues`, if it loads whole */
    size_t related_count;    /* with none, it loads whole */
    struct related_load *related;
    enum rewrite_policy policy;
    /* The place among the inputs of the version before it, or -1. The nearest such version that is accepted is the
     * first related load, and takes the place of `header` and `path_open_ended`. */
    int64_t follows;
    bool is_append;         /* a mount saw nothing but appends since the first related load */
    const char *header;     /* of its path's last load, or NULL */
    bool path_open_ended;   /* the same load's `open_ended` */
    bool may_resume;        /* that load's file has left the path, so its producer may have gone on without a header */
    bool continues_path;    /* it is known to have: the file was made by `>>` after clean-up */
    bool as_is;             /* released by an operator: a cut last record or a missing trailer does not hold it back */
    bool released;          /* as_is by an operator's word, and not because the bytes are about to go */
    bool checks_exclusions; /* even though it is `released` */
    bool line_end_waived;   /* a load of this table had `waives_line_end` */
    bool is_overtaken;      /* writeMode=snapshot: the one that the table holds arrived after it */
    bool is_only_a_look;    /* nobody delivered it anew, and no later input follows it */
    bool growing;           /* tail: load only up to the last complete record */
    /* A mount watches over the owed bytes. Unless this or `growing` is set, a file that is open for writing, as far as
     * a read lease tells, or whose size or time is not as given here, is OUTCOME_CHANGED. */
    bool guarded;
    bool adopt;                  /* only hash it: OUTCOME_ADOPTED */
    const char *writer;          /* "alice (rsync)", or NULL */
    int64_t expected_rows;       /* from a marker, or -1 */
    const char *expected_sha256; /* from a marker, in hex, or NULL */
    /* Of a part: its name, and the file that has its bytes. `size` is then the part's, as JOB_SPLIT gave it. */
    const char *part;
    struct job_input *container;
    /* Of a container: the settings that it is split by. */
    size_t setting_count;
    const char **settings;
};

enum { ERR_DELETED_ROWS = -EIDRM /* a commit would bring back rows that were erased, deleted or updated */ };

enum removal_purpose {
    REMOVAL_RETRACTS,
    REMOVAL_REPLACES, /* refused if any of its rows were erased, deleted or updated */
    REMOVAL_RESTORES_DELETED,
};

/* A delivery whose rows are to go. */
struct removed_delivery {
    const char *id;
    int64_t rows; /* the table has at least so many of them, unless some were deleted */
    enum removal_purpose purpose;
    int64_t table_version; /* that loaded it, or -1 */
};

enum job_kind {
    JOB_SYNC,     /* the table's state; REPLY_ENTRIES, oldest first, for this source's batches after `previous_batch` */
    JOB_LOAD,     /* REPLY_DONE holds one outcome per input, in order */
    JOB_COMMIT,   /* commits what JOB_LOAD prepared, as `batch`, while the table's txn is still `previous_batch` */
    JOB_DISCARD,  /* removes what JOB_LOAD prepared */
    JOB_MAINTAIN, /* checkpoint, log clean-up, folding, compaction and vacuum, as far as each is due */
    JOB_CHECK,    /* the table's state; ERR_SETTING if the settings cannot load into it. Writes nothing */
    /* These need no table. */
    JOB_LIST,        /* REPLY_OBJECTS for all that is in the source, a bucket */
    JOB_RECEIVE,     /* waits a while for the bucket's events; REPLY_DONE holds the objects that they name */
    JOB_ACKNOWLEDGE, /* takes those events off their queue */
    JOB_TAKE,        /* copies the one input to `archive`, if there is one, and deletes it if it is an object */
    /* REPLY_DONE holds one outcome per input. A loaded one has `rows` parts, whose names and sizes are the next
       objects. */
    JOB_SPLIT,
};

/* A rebuild loads batches into a draft of the table, which JOB_COMMIT then puts in that one's place. */
enum draft_step {
    DRAFT_NONE,   /* any draft is discarded */
    DRAFT_BEGINS, /* a JOB_LOAD with no inputs */
    DRAFT_GOES_ON,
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
    size_t removal_count; /* JOB_COMMIT: these go in the same commit */
    struct removed_delivery *removals;
    size_t record_count; /* JOB_LOAD: more entries for the manifest, to be written as they are */
    struct outcome *records;
    struct shard shard;               /* the objects to tell of */
    uint64_t kin_stamp;               /* the table's, as the ledger knows it: no batch is committed once it differs */
    const char *archive, *spare_name; /* a URL; and the path in it for a file whose own is taken */
    /* JOB_SYNC: REPLY_DONE holds the entries of the batches after `audited_batch` whose commits another writer has
     * overwritten. `batch` is then the ledger's last. */
    bool audit;
    int64_t audited_batch;
    bool dry_run; /* JOB_SYNC: the table is not registered in a catalog. A draft: its inputs are only read */
    /* The first and the last job of a draft have every delivery of the table in `removals`, and the last has `records`.
     * The inputs of a job with an `archive` are keys in that. */
    enum draft_step draft_step;
    bool may_not_grow; /* ERR_DELETED_ROWS if the draft has more rows than the table */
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
    OUTCOME_APPENDED,  /* from where the load that it `continues` ends */
    OUTCOME_DUPLICATE, /* the content of the load that it `continues` */
    OUTCOME_REMOVED,   /* in a manifest: this delivery's rows were taken out */
    OUTCOME_ADOPTED,   /* in a manifest: another tool loaded it */
    OUTCOME_INCOMPLETE,
    OUTCOME_FAILED,
    OUTCOME_IGNORED,
    OUTCOME_CHANGED,   /* the file is gone or was written to while it was read: look at it again */
    OUTCOME_UNDECIDED, /* it is like the load that it `continues`, and an operator has to choose */
};

/* What a load did to the rows before it. These are stored too. */
enum load_effect { EFFECT_ADDS, EFFECT_MERGES, EFFECT_REPLACES_ALL };

struct expectation_count {
    const char *name;
    int64_t passed, failed;
};

/* What became of one input; also one entry of a manifest. */
struct outcome {
    enum outcome_kind kind;
    enum load_effect effect; /* a duplicate of the current snapshot has that one's */
    const char *id, *path;
    const char *reason;  /* why it added no rows, or a remark on one that did; or NULL */
    const char *dialect; /* such as "csv sep=; header=true", or NULL */
    int64_t offset;      /* where the loaded bytes start; they end at `mark.size` */
    struct load_mark mark;
    int64_t modified;
    int64_t file_key;  /* tells its file from every other, under any name; 0 if unknown */
    int64_t alias;     /* the keeper's key for another name or file that it is known by, or 0 */
    int64_t continues; /* the number of the delivery that it appends to, repeats or resumes, or 0 */
    int64_t replaces;  /* the number of the delivery whose rows are to go for it, or 0; not in a manifest */
    int64_t rows, rescued_rows, corrupt_rows, dropped_rows;
    const char *rescued_columns; /* comma-separated names of the columns that had values rescued, or NULL */
    bool keep_source;            /* something in the file is not in the table: clean-up must not delete it */
    bool waives_line_end;        /* it was released without a final line end, so its table's files need none */
    bool blames_writer;          /* it is incomplete only for the program that wrote it */
    size_t expectation_count;
    struct expectation_count *expectations;
    int64_t batch, table_version, commit_time; /* REPLY_ENTRIES only; the version is -1 where it is unknown */
};

/* It held nothing new, and nobody delivered it. Neither the manifest nor the ledger records it. */
static inline bool outcome_is_void(const struct job_input *input, const struct outcome *outcome) {
    return input->is_only_a_look && (outcome->kind == OUTCOME_DUPLICATE ||
                                     (input->growing && outcome->kind == OUTCOME_LOADED && outcome->mark.size == 0));
}

#define DIALECT_REMEMBERED " header=remembered"
/* Whether a file had no header, and was read under that of its path's last load. `dialect` may be NULL. */
static inline bool dialect_is_remembered(const char *dialect) {
    return dialect && strstr(dialect, DIALECT_REMEMBERED);
}

/* Whether a load that ended like this went on from an earlier one, whose rows then stay. */
static inline bool load_resumes(const struct load_mark *mark, const char *dialect) {
    return mark->size == 0 || dialect_is_remembered(dialect);
}

enum reply_kind {
    REPLY_DONE,
    REPLY_PROGRESS, /* `bytes_done` of the inputs have been read; sent about every 100 ms while that advances */
    REPLY_OPEN,     /* asks for `input`; the keeper answers with channel_send_fd */
    REPLY_ENTRIES,
    REPLY_OBJECTS,
    REPLY_KEEP_UNPACKED, /* JOB_SPLIT: channel_send_fd follows, with a file that holds the parts */
    REPLY_OPEN_UNPACKED, /* as REPLY_OPEN, for that file of the input's container */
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

/* How a batch's columns differ from what its table had. Each is a list of names with a comma between them, or NULL. */
enum drift_kind {
    DRIFT_ADDED,
    DRIFT_MISSING,
    DRIFT_RESCUED,
    DRIFT_EXCLUDED,     /* names in `exclude` that matched something in a file */
    DRIFT_NOT_EXCLUDED, /* those that matched nothing in one */
    DRIFT_KIND_COUNT
};

struct reply {
    enum reply_kind kind;
    /* REPLY_DONE: 0, or why the whole job failed, which is never the fault of a file. -ESTALE: the table is not the
     * one, or not at the batch, that the job expects. After any failed JOB_COMMIT, only JOB_SYNC tells what happened.
     */
    int code;
    const char *message; /* after a JOB_TAKE that went well: the URL of the copy */
    int64_t bytes_done;
    int64_t input;            /* with ERR_DELETED_ROWS, the place of the removal to blame */
    struct table_state table; /* after JOB_SYNC and JOB_COMMIT */
    size_t outcome_count;
    struct outcome *outcomes;
    size_t object_count;
    struct found_object *objects;
    const char *drift[DRIFT_KIND_COUNT]; /* after JOB_COMMIT */
};

/* All block. A received message lives in `arena`. -EPIPE: the other process is gone. */
MUST_CHECK int job_send(int channel, const struct job *job, struct error *err);
MUST_CHECK int job_receive(int channel, struct job *job, struct arena *arena, struct error *err);
MUST_CHECK int reply_send(int channel, const struct reply *reply, struct error *err);
MUST_CHECK int reply_receive(int channel, struct reply *reply, struct arena *arena, struct error *err);
