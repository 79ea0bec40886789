/* The figures of a source and its tables. Gathering them takes no longer for a larger ledger. */
#pragma once

#include "state/report/advice.h"

/* The period that rates are taken over. */
#define RATE_PERIOD (5 * G_TIME_SPAN_MINUTE)

struct figures {
    int64_t files[STATE_COUNT]; /* the loading count as ready */
    int64_t outstanding_files, outstanding_bytes, loaded_bytes, rows, rescued_rows, corrupt_rows, commits;
    int64_t owed_since;                       /* when the oldest owed file was closed, or 0 */
    int64_t commit_time;                      /* of the last, or 0 */
    double files_rate, rows_rate, bytes_rate; /* per second */
};

struct table_overview {
    int64_t target, version; /* the version is -1 before the first commit */
    const char *name, *location, *problem;
    int64_t problem_time;
    bool paused;
    int64_t commit_latency, commit_duration; /* of the last, or -1 */
    int64_t stalled_for;                     /* as keeper_stalled_for */
    int64_t behind_by;                       /* as keeper_behind_by */
    bool late;                               /* one of its feeds is */
    struct figures figures;
};

/* A feed with expectEvery. */
struct expected_feed {
    const char *table; /* NULL if no file has named one yet */
    const char *section;
    int64_t every, quiet_since;
};

struct overview {
    struct figures total;
    size_t table_count;
    struct table_overview *tables; /* by name */
    size_t expected_count;
    struct expected_feed *expected;
    int64_t without_marker;
    int64_t spool_files, spool_bytes; /* -1 if it cannot be read */
    int64_t problems;                 /* files and other things that need attention; set by overview_findings */
    int64_t started;
    int64_t source_free, state_free; /* bytes, or -1 */
    struct keeper_status live;       /* zeroed if none is running */
};

/* It lives in the report's arena. */
void overview_gather(struct report *report, struct overview *overview);

/* Something that `status` points out. */
struct finding {
    bool is_problem; /* otherwise only a remark */
    const char *kind, *table, *id, *path, *message;
    const char *section; /* whose hook is to hear of it, or NULL */
    const char *episode; /* for a problem that no event announces: differs each time that it begins anew */
    struct advice advice;
};

/* An array of struct finding, problems first, whose texts are in the report's arena. */
GArray *overview_findings(struct report *report, struct overview *overview);
