/* Tables, feeds and their figures in the ledger. */
#pragma once

#include "base/job.h"
#include "state/ledger/ledger.h"

/* Stored: never change these numbers. */
enum table_repair {
    REPAIR_NONE,
    REPAIR_RESET,    /* the ledger must be matched with the table as it now is */
    REPAIR_ACCEPTED, /* it has been, and the next commit ends the table's rollback */
    REPAIR_REFILE,   /* every manifest must be replayed, to file the loads of an earlier format */
};

/* One row of `target` (schema.c), but for the schema. It owns its strings. */
struct table_row {
    int64_t number;
    char *name, *location, *table_id;
    int64_t batch, version, commit_time;
    char *problem;
    int64_t problem_time;
    bool paused;
    int64_t loading_from, loading_to;
    enum table_repair repair;
    char *source_id;
    int64_t carried;
};

struct feed_row {
    int64_t number, table;
    char *section, *extra;
};

/* Arrays of these rows, in order of number. The caller takes over their strings. */
GArray *ledger_tables(struct ledger *ledger);
GArray *ledger_feeds(struct ledger *ledger);
void ledger_put_table(struct ledger *ledger, const struct table_row *table);

/* What reports need to know of a feed's settings. */
struct feed_facts {
    const char *options;
    int64_t expect_every;
    bool is_automatic;
};

void ledger_put_feed(struct ledger *ledger, const struct feed_row *feed, struct feed_facts facts, int64_t time);
/* A commit at that time added rows of this feed. */
void ledger_note_fed(struct ledger *ledger, int64_t feed, int64_t time);
/* Whether a delivery is on its way to the table. */
bool ledger_has_pending(struct ledger *ledger, int64_t table);
/* Returns whether it is news: neither the table's last commit with rows showed it, nor any other within a day. */
bool ledger_note_drift(struct ledger *ledger, int64_t table, enum drift_kind kind, const char *name, int64_t time);
/* Adds to the history of the schema, if it differs from the last. */
void ledger_put_schema(struct ledger *ledger, int64_t table, const struct table_state *state, int64_t time);

struct commit_figures {
    int64_t version, time, files, bytes, rows, rescued_rows, corrupt_rows, duration, latency;
};

void ledger_count_commit(struct ledger *ledger, int64_t table, const struct commit_figures *commit);
void ledger_count_problem(struct ledger *ledger, int64_t table, int64_t time);
/* Its rescued columns and its expectations. */
void ledger_count_quality(struct ledger *ledger, int64_t table, int64_t delivery, const struct outcome *outcome);
