/* Tables, feeds and their figures in the ledger. */
#pragma once

#include "base/job.h"
#include "state/ledger/ledger.h"

enum reset_step {
    RESET_NONE,
    RESET_ASKED,    /* the ledger must be matched with the table as it now is */
    RESET_ACCEPTED, /* it has been, and the next commit ends the table's rollback */
};

/* One row of `target` (schema.c), but for the schema. It owns its strings. */
struct target_row {
    int64_t number;
    char *name, *location, *table_id;
    int64_t batch, version, commit_time;
    char *problem;
    int64_t problem_time;
    bool paused;
    int64_t loading_from, loading_to;
    enum reset_step reset;
    char *source_id;
    int64_t carried;
};

struct feed_row {
    int64_t number, target;
    char *section, *extra;
};

/* Arrays of these rows, in order of number. The caller takes over their strings. */
GArray *ledger_targets(struct ledger *ledger);
GArray *ledger_feeds(struct ledger *ledger);
void ledger_put_target(struct ledger *ledger, const struct target_row *target);
void ledger_put_feed(struct ledger *ledger, const struct feed_row *feed, const char *options, int64_t expect_every);
/* Adds to the history of the schema, if it differs from the last. */
void ledger_put_schema(struct ledger *ledger, int64_t target, const struct table_state *table);

struct commit_figures {
    int64_t version, time, files, bytes, rows, rescued_rows, corrupt_rows, duration, latency;
};

void ledger_count_commit(struct ledger *ledger, int64_t target, const struct commit_figures *commit);
void ledger_count_problem(struct ledger *ledger, int64_t target);
/* Its rescued columns and its expectations. */
void ledger_count_quality(struct ledger *ledger, int64_t target, int64_t delivery, const struct outcome *outcome);
