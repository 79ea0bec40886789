/* A read-only view of a ledger, on a connection of its own. One thread's at a time.
 *
 * R1. All queries between report_open and report_renew see one snapshot.
 * R2. A snapshot keeps the ledger's log from being recycled, so nobody holds one while waiting for a reader.
 * R3. The first error sticks: later queries give no rows, and report_check returns it. */
#pragma once

#include "base/arena.h"
#include "base/path.h"
#include "state/keeper.h"

#include <sqlite3.h>

struct report_origin {
    const char *state_directory;
    struct keeper *keeper; /* NULL if none is running */
    bool state_stated;     /* a command that is suggested needs --state to find the ledger */
};

struct report {
    struct report_origin origin;
    const char *source, *source_id, *destination;
    bool is_mount;
    int64_t now;
    struct arena lasting; /* holds the texts above */
    struct arena arena;   /* for the results of queries */
    sqlite3 *db;
    int code;
    struct error error;
};

MUST_CHECK int report_open(const struct report_origin *origin, struct report **report, struct error *err);
void report_close(struct report *report);
typedef struct report Report;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_close)

/* Gives up the snapshot; the next query takes a new one. No query may be in progress. */
void report_renew(struct report *report);
MUST_CHECK int report_check(struct report *report, struct error *err);

/* `types` has a letter per argument: i for an int64_t, n for an int, t for text, which is copied. */
sqlite3_stmt *report_query(struct report *report, const char *sql, const char *types, ...);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)
/* The same for a query that is asked again and again, which stays prepared until the report is closed. */
sqlite3_stmt *report_kept_query(struct report *report, const char *sql, const char *types, ...);
typedef sqlite3_stmt KeptQuery;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeptQuery, sqlite3_reset)
bool report_next(struct report *report, sqlite3_stmt *query);
/* The first column of the first row; 0 or NULL if there is none. Text is put in the arena. */
int64_t report_number(struct report *report, const char *sql, const char *types, ...);
const char *report_text(struct report *report, const char *sql, const char *types, ...);
const char *report_meta(struct report *report, const char *key);
#define report_printf(report, ...) arena_printf(&(report)->arena, __VA_ARGS__)

/* SQL for the path of the file that brought a column, over json_each of a Delta schema's fields. */
#define FIELD_ORIGIN "json_extract(value, '$.metadata.\"landfs.origin\"')"

/* Valid until the next row. */
static inline const char *query_text(sqlite3_stmt *query, int column) {
    return (const char *)sqlite3_column_text(query, column);
}

/* -1 for NULL. */
static inline int64_t query_number(sqlite3_stmt *query, int column) {
    return sqlite3_column_type(query, column) == SQLITE_NULL ? -1 : sqlite3_column_int64(query, column);
}

/* How many deliveries are in this state; the loading count as ready. */
int64_t report_tally(struct report *report, enum delivery_state state);
/* The key of the table of this name. -ENOENT suggests the nearest. */
MUST_CHECK int report_find_table(struct report *report, const char *name, int64_t *target, struct error *err);
