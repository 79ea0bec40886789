/* A delivery as reports show it. */
#pragma once

#include "state/model/spool_entry.h"
#include "state/report/page.h"
#include "state/report/report.h"

/* A number or a time that is not known is -1. */
struct shown {
    int64_t number, earlier, queue, due, target, container;
    enum stage stage;
    enum delivery_state state;
    const char *id, *path, *table, *reason, *dialect, *writer, *rescued_columns, *expectations;
    const char *archive_mode, *move_location, *spool_location;
    const char *adds_to; /* the id of the path's previous version, if both were loaded whole */
    char hash[33];       /* in hex, or empty */
    int64_t size, start, rows, rescued_rows, corrupt_rows, dropped_rows, table_version;
    int64_t create_time, discovery_time, close_time, processed_time, commit_time, archive_time;
    bool is_latest; /* its path names it */
    bool was_listed, is_reload, is_spooled;
    bool continues; /* it extends or repeats `earlier` */
};

/* True of a delivery `d` that brought other rows under a name whose previous version `e` is in the table too.
 * One that continues it, as `>>` does after clean-up, is no new version. */
#define SHOWN_ADDS_TO                                                                                      \
    "e.number = d.earlier AND d.state = 4 AND coalesce(d.start, 0) = 0 AND d.rows > 0 AND e.path = d.path" \
    " AND coalesce(d.continues, 0) = 0 AND (e.state = 5 OR e.state = 4 AND e.rows > 0)"

#define SHOWN_SELECT_WITH(earlier, adds_to, is_latest)                                                            \
    "SELECT number, " earlier ", queue, due, target, container, stage, shown_state, id, path, table_name,"        \
    " coalesce(cleanup_problem, reason) AS reason, dialect, writer, rescued_columns, expectations, archive_mode," \
    " move_location, iif(instr(location, '" SPOOL_PATH "') = 1, location, NULL), " adds_to                        \
    ", hash, size, start, rows, rescued_rows, corrupt_rows, dropped_rows, table_version,"                         \
    " iif(born BETWEEN 1 AND 1 << 62, born, modified), discovery_time, close_time, processed_time, commit_time,"  \
    " archive_time, " is_latest ", was_listed, is_reload, is_spooled, continues > 0 FROM shown d "
/* The start of a query for shown_read, in which the delivery is `d`. */
#define SHOWN_SELECT \
    SHOWN_SELECT_WITH("earlier", "(SELECT e.id FROM delivery e WHERE " SHOWN_ADDS_TO ")", "latest = number")
/* The same for only the documented fields, which need no look at the other versions of its path. */
#define SHOWN_SELECT_FIELDS SHOWN_SELECT_WITH("0", "NULL", "0")

/* The texts last until the query's next row. */
void shown_read(sqlite3_stmt *query, struct shown *shown);
/* These put the texts in the report's arena, and return false if there is no such delivery. */
bool shown_by_number(struct report *report, int64_t number, struct shown *shown);
/* `name` is a path, for its latest delivery, or "@ID". */
bool shown_by_name(struct report *report, const char *name, struct shown *shown);
/* Replaces `part`, which starts zeroed, by the container's next one. One that has been reloaded comes only once. */
bool shown_next_part(struct report *report, const struct shown *container, struct shown *part);
/* "3 parts: 2 loaded, 1 failed". */
const char *shown_parts_summary(struct report *report, const struct shown *container);

/* Whether it is failed, incomplete or without its marker. */
bool shown_needs_attention(const struct shown *shown);
enum tone shown_tone(enum delivery_state state);
/* Its reason, or what it is waiting for; NULL if there is nothing to say. */
const char *shown_reason(const struct shown *shown);

/* The documented fields, as members of a JSON object, or as a line of JSON or CSV. */
void shown_put_members(struct page *page, const struct report *report, const struct shown *shown);
void shown_put_json(struct page *page, const struct report *report, const struct shown *shown);
void shown_put_csv(struct buf *out, const struct report *report, const struct shown *shown);
void shown_put_csv_header(struct buf *out);
