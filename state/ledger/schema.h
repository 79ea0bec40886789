/* The ledger's format; schema.c has its tables. The keeper is the only writer, and reports read on connections of their
 * own. Times are microseconds since the epoch. Paths are raw bytes, relative to the source. Absent values are NULL. */
#pragma once

#define LEDGER_FILE "ledger.db"
enum { LEDGER_FORMAT = 1 }; /* PRAGMA user_version */

/* delivery.queue of a waiting delivery. For one that is ready, or awaits clean-up, it is its feed. Otherwise 0. */
enum { QUEUE_SETTLE, QUEUE_MARKER, QUEUE_JOB };

/* delivery.due of a ready delivery is no time, but its rank. */
enum { DUE_ARRIVAL = 1, DUE_BACKLOG = 2 };

/* delivery.flags */
enum {
    FLAG_LISTED = 1 << 0,          /* no close was seen */
    FLAG_CONTINUES = 1 << 1,       /* the same file as `earlier`, and only added to as far as is known */
    FLAG_RECHECK = 1 << 2,         /* probably just `earlier` again: if the bytes agree, it never was a delivery */
    FLAG_GROWING = 1 << 3,         /* a snapshot of a file that is still open */
    FLAG_RESUMED = 1 << 4,         /* appended to after its writer was cut off */
    FLAG_RELEASED = 1 << 5,        /* an operator said to load it as it is */
    FLAG_RELOAD = 1 << 6,          /* loads whole and replaces the rows of `earlier` */
    FLAG_ADOPTED = 1 << 7,         /* another tool loaded it */
    FLAG_RETRACTED = 1 << 8,       /* it was loaded, and its rows were taken out */
    FLAG_KEEP = 1 << 9,            /* something in the file is not in the table: never deleted */
    FLAG_SPOOLED = 1 << 10,        /* the bytes are in the spool */
    FLAG_SUPERSEDED = 1 << 11,     /* its path or file has a later version */
    FLAG_PINNED = 1 << 12,         /* something besides its own name may refer to this row */
    FLAG_HANDED_OVER = 1 << 13,    /* needs no settle */
    FLAG_EXCLUDED = 1 << 14,       /* ignored as older than the first start */
    FLAG_TWIN = 1 << 15,           /* `earlier` is another path's delivery with the same bytes */
    FLAG_UNKNOWN_FORMAT = 1 << 16, /* ignored by the worker, not by a rule */
    FLAG_GUARDED = 1 << 17,        /* the mount spools its bytes before they can change */
    FLAG_RECOVERED = 1 << 18,      /* known from a manifest, and not yet matched with a file */
    FLAG_DOUBTED = 1 << 19,        /* during a reset: not yet found in the table's manifests */
    FLAG_REOPENED = 1 << 20,       /* changed again while it was settling, so maxSettle applies */
    FLAG_UNJOURNALED = 1 << 21,    /* open, and the journal had no room to say so */
    FLAG_ROTATED_COPY = 1 << 22,   /* made by copying or compressing a log that is tailed */
    FLAG_LAST_SNAPSHOT = 1 << 23,  /* the file is about to be truncated, so even a cut last line loads */
    FLAG_INHERITED = 1 << 24,      /* in the manifests of another shard, under another id */
    FLAG_SYNCED = 1 << 25,         /* its producer put it on disk, and counts on it to outlast a power cut */
    FLAG_MAY_BE_WHOLE = 1 << 26,   /* incomplete only because landfs or the machine stopped */
    FLAG_ABANDONED = 1 << 27,      /* it holds whole lines of a job that failed, which an append does not mend */
    FLAG_OPEN_ENDED = 1 << 28,     /* load_mark's `open_ended` */
};

/* The statements that make an empty ledger. */
extern const char ledger_schema[];
