/* A delivery is one version of one file. The numbers of these enums are stored: never change one. */
#pragma once

#include "base/arena.h"
#include "base/job.h"
#include "state/model/file_stat.h"
#include "state/model/lifecycle.h"

/* How landfs learned of it. */
enum origin {
    ORIGIN_CLOSED,       /* a mount saw it being written */
    ORIGIN_LISTED,       /* nobody did */
    ORIGIN_LISTED_AGAIN, /* an object that the store has once failed to hand out */
    ORIGIN_PREEXISTING,  /* listed, and left out by includeExistingFiles=false */
    ORIGIN_OPERATOR,
    ORIGIN_MANIFEST,
    ORIGIN_PEER,        /* the manifest of another shard, which has it under another id */
    ORIGIN_OVERWRITTEN, /* it loads again what `continues` did, in a commit that another writer overwrote */
};

/* How its bytes came about. */
enum change {
    CHANGE_UNKNOWN,  /* unseen, or edited in place */
    CHANGE_WRITTEN,  /* from the first byte */
    CHANGE_APPENDED, /* to the version `extends`, and nothing else */
    CHANGE_RESUMED,  /* from the first byte, by a writer that meant to append */
};

/* How much of it counts. */
enum extent {
    EXTENT_WHOLE,
    EXTENT_LINES,      /* a snapshot of a file that is still open: its whole lines */
    EXTENT_LAST_LINES, /* the same just before the bytes go, so a cut last line loads too */
};

/* What speaks against its writer. */
enum doubt {
    DOUBT_NONE,
    DOUBT_MENDED,      /* appended to after it was cut off: it loads if that left every record in shape */
    DOUBT_CUT_OFF,     /* its writer was killed, or a write failed */
    DOUBT_INTERRUPTED, /* only landfs or the machine stopped, so it may well be whole */
    DOUBT_FAILED_JOB,  /* it holds whole lines of a job that failed, which an append does not mend */
};

/* What an operator has said of it. */
enum order {
    ORDER_NONE,
    ORDER_RETRY,
    ORDER_RELEASE,
    ORDER_RELOAD, /* it loads whole, in place of the rows of `continues` */
    ORDER_RELOAD_AS_IS,
    ORDER_ADOPT,
};

/* Where its bytes are. */
enum storage {
    STORAGE_SOURCE,
    STORAGE_SPOOL_LINK, /* a second name of the file, which changes with it */
    STORAGE_SPOOL_COPY,
    STORAGE_ARCHIVE,
    STORAGE_CONTAINER, /* it is a part: see core/parts.h */
};

/* What has become of its file. */
enum presence {
    PRESENCE_CURRENT,  /* as far as is known, this is the file's latest version: its head */
    PRESENCE_EXTENDED, /* a later version begins with these bytes */
    PRESENCE_OVERWRITTEN,
    PRESENCE_REMOVED, /* by a producer */
    PRESENCE_CLEANED,
    PRESENCE_UNKNOWN, /* only a manifest tells of it */
};

/* What one delivery adds to its table's figures. */
struct tally {
    int64_t table, state, files, bytes, rows, rescued_rows, corrupt_rows;
};

/* Its strings are borrowed. A number that refers to a delivery, a table or a feed is 0 for none. */
struct delivery {
    int64_t number; /* rises with time, and starts its id */
    const char *id, *path;
    const char *location; /* of its bytes if that is not `path`: relative to the source, or absolute in the archive */
    int64_t table, feed;
    int64_t container; /* of a part, as long as that is known */
    const char *part;  /* its name there */
    struct file_stat file;

    enum stage stage;
    enum origin origin;
    enum change change;
    enum extent extent;
    enum doubt doubt;
    enum order order;
    enum storage storage;
    enum presence presence;
    const char *reason;   /* for its stage, or a remark on a load */
    const char *evidence; /* for its doubt */
    const char *writer;
    bool handed_over;      /* it needs no time to settle */
    bool synced;           /* its producer put it on disk, and counts on it to outlast a power cut */
    bool restores_deleted; /* its reload may bring back rows that were erased or deleted */
    bool in_backlog;       /* it was there at the start, so arrivals go first */

    /* On the keeper's steady clock. */
    int64_t quiet_since;    /* its last change */
    int64_t restless_since; /* its first, if it changed again while it settled; else 0 */
    int64_t ready_since;    /* 0 unless it is ready */
    int64_t due;            /* when it has settled, or was last stopped; for a load, from when clean-up counts, or 0 */
    /* On the wall clock, for people. */
    int64_t discovery_time, close_time, processed_time, commit_time, archive_time;

    int64_t arrived_as; /* the number that it had when its bytes arrived, if it has another now */
    int64_t extends;    /* see CHANGE_APPENDED */
    int64_t source;     /* the version that its writer had last opened for reading */
    int64_t job;        /* that it waits for */
    int64_t glimpse;    /* of a file that was left out: a hash of its two ends, which tells a touch from a rewrite */
    int64_t marker_stamp;
    int64_t expected_rows; /* from its marker, or -1 */
    const char *expected_sha256;

    /* What its manifest says. */
    int64_t continues; /* the load that it repeats, appends to or goes on from; if undecided, the one that it is like */
    int64_t first;     /* the load at which its file's rows begin; its own number if it loaded whole */
    int64_t file_key, start;
    struct load_mark mark;
    enum load_effect effect;
    int64_t rows, rescued_rows, corrupt_rows, dropped_rows, table_version;
    const char *dialect, *rescued_columns, *expectations;
    bool keep_source; /* something in the file is not in the table, so it is never deleted */
    bool unconfirmed; /* during a reset: not yet found in the table's manifests */

    const char *cleanup_problem, *move_location;

    /* The row as the ledger has it. */
    struct tally stored_tally;
    enum stage stored_stage;
    bool is_unmentioned; /* it has no row, and nothing had its stem when its batch was gathered */
};

enum { DELIVERY_ID_LENGTH = 22 };

/* `tag` tells this run of landfs from others. */
const char *delivery_id_for(int64_t number, uint32_t tag, struct arena *arena);
/* 0 if the text does not start with the id of a delivery. */
int64_t delivery_number_of(const char *id);
/* For the archive: `a.csv` becomes `a.ID.csv`. The caller frees it. */
char *name_with_id(const char *name, const char *id);

/* The only way in which a stage changes. */
void delivery_enter(struct delivery *delivery, enum stage stage, const char *reason);
/* Its file is changing, so what was concluded from the old bytes no longer holds. */
void delivery_renew(struct delivery *delivery);

enum doubt doubt_after_append(enum doubt doubt);
/* Some of the old bytes were overwritten or cut off. */
enum doubt doubt_after_edit(enum doubt doubt);

static inline bool doubt_holds_back(enum doubt doubt) {
    return doubt > DOUBT_MENDED;
}

static inline bool delivery_is(const struct delivery *delivery, stage_set set) {
    return stage_is_in(delivery->stage, set);
}

static inline const char *delivery_place(const struct delivery *delivery) {
    return delivery->location ? delivery->location : delivery->path;
}

static inline bool delivery_is_spooled(const struct delivery *delivery) {
    return delivery->storage == STORAGE_SPOOL_LINK || delivery->storage == STORAGE_SPOOL_COPY;
}

/* Whether it is what its file in the source now holds. */
static inline bool delivery_is_head(const struct delivery *delivery) {
    return delivery->presence == PRESENCE_CURRENT && delivery->storage == STORAGE_SOURCE;
}

static inline bool delivery_was_listed(const struct delivery *delivery) {
    return delivery->origin == ORIGIN_LISTED || delivery->origin == ORIGIN_LISTED_AGAIN ||
           delivery->origin == ORIGIN_PREEXISTING;
}

static inline bool delivery_is_reload(const struct delivery *delivery) {
    return delivery->order == ORDER_RELOAD || delivery->order == ORDER_RELOAD_AS_IS;
}

/* An operator's reload that was refused or dismissed. The load that it `continues` stands for it. */
static inline bool delivery_is_abandoned_reload(const struct delivery *delivery) {
    return delivery->origin == ORIGIN_OPERATOR && delivery->stage == STAGE_DISMISSED;
}

static inline bool delivery_is_released(const struct delivery *delivery) {
    return delivery->order == ORDER_RELEASE || delivery->order == ORDER_RELOAD_AS_IS;
}

/* Whether an operator's word overrules rules, evidence and markers. */
static inline bool delivery_is_forced(const struct delivery *delivery) {
    return delivery->order >= ORDER_RELEASE;
}

/* Not owed, but its producer was told that it was written: it failed, or a crash put it in doubt. */
bool delivery_is_worth_keeping(const struct delivery *delivery);
/* For sorting and searching arrays of int64_t. */
int compare_numbers(const void *a, const void *b);
