/* Deliveries, their names and their timelines in the ledger. Arrays of numbers are int64_t, and the caller's. */
#pragma once

#include "base/job.h"
#include "state/facts.h"
#include "state/ledger/ledger.h"
#include "state/lifecycle.h"

struct tally {
    int64_t target, state, files, bytes, rows, rescued_rows, corrupt_rows;
};

/* One row of `delivery` (schema.c), with 0 for NULL. Its strings are borrowed. */
struct delivery {
    int64_t number;
    enum delivery_state state;
    int64_t queue, due, flags, target, feed, earlier;
    const char *id, *path, *location;
    struct facts file;
    int64_t discovery_time, close_time, processed_time, commit_time, archive_time;
    const char *writer, *reason, *evidence;
    int64_t job, marker_stamp;
    int64_t expected_rows; /* one more than the marker says */
    const char *expected_sha256;
    int64_t start;
    struct load_mark mark;
    int64_t rows, rescued_rows, corrupt_rows, dropped_rows, table_version;
    const char *dialect, *rescued_columns, *expectations, *archive_mode, *move_location;
    struct tally counted; /* what the stored row adds to the tallies; no files while there is no row */
};

/* Each returns whether it found one, and puts its strings in `arena`. */
bool ledger_get(struct ledger *ledger, int64_t number, struct delivery *delivery, struct arena *arena);
/* Replaces `delivery` by the one with the next higher number. */
bool ledger_get_next(struct ledger *ledger, struct delivery *delivery, struct arena *arena);
bool ledger_get_by_file(struct ledger *ledger, const struct facts *file, struct delivery *latest, struct arena *arena);
/* The latest of a file that has been deleted from that path. It reads back through the ledger. */
bool ledger_get_by_birth(struct ledger *ledger, const struct facts *file, const char *path, struct delivery *latest,
                         struct arena *arena);

void ledger_put(struct ledger *ledger, struct delivery *delivery);
void ledger_erase(struct ledger *ledger, struct delivery *delivery);
int64_t ledger_last_number(struct ledger *ledger);
void ledger_note(struct ledger *ledger, int64_t number, const char *kind, const char *detail);

/* While it is claimed for a batch, a ready delivery reads as STATE_LOADING. That saves a write for each. */
struct claim {
    int64_t number;
    bool stale;     /* the row was written since */
    bool disturbed; /* what the worker read of it cannot be trusted */
};
void ledger_claim(struct ledger *ledger, struct claim *claim);
void ledger_unclaim(struct ledger *ledger, struct claim *claim);
void ledger_disturb(struct ledger *ledger, int64_t number);

int64_t ledger_named(struct ledger *ledger, const char *path);
/* 0 forgets the path. */
void ledger_name(struct ledger *ledger, const char *path, int64_t number);
/* The paths that start with `prefix`, in order. The array owns them. */
GPtrArray *ledger_names_with(struct ledger *ledger, const char *prefix);

/* A walk through one queue of the agenda, in order of `due` and number. */
struct agenda {
    enum delivery_state state;
    int64_t queue, until; /* the greatest `due` */
    int64_t due, number;  /* of the last one given; start at 0 */
};
/* Gives the next; rows may change between calls. */
bool ledger_next(struct ledger *ledger, struct agenda *agenda, struct delivery *delivery, struct arena *arena);
/* The least `due` in a queue, or 0. */
int64_t ledger_first_due(struct ledger *ledger, enum delivery_state state, int64_t queue);
bool ledger_queues_before(struct ledger *ledger, enum delivery_state state, int64_t queue, int64_t number);

/* The versions that hold an inode, oldest first. */
GArray *ledger_versions(struct ledger *ledger, const struct facts *file);

/* The newest deliveries whose path this is, also those that its name no longer leads to. Reads every later row. */
GArray *ledger_last_at(struct ledger *ledger, const char *path, int count);
/* A loaded delivery of this table with these bytes, or 0. The first call builds an index. */
int64_t ledger_with_content(struct ledger *ledger, int64_t target, const struct load_mark *mark);
/* Those that an unfinished delivery or a file that is still there depends on, through `earlier`. */
GArray *ledger_depended_on(struct ledger *ledger);
/* Of waiting and ready deliveries. */
struct tally ledger_outstanding(struct ledger *ledger);
