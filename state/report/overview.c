#include "state/report/overview.h"

#include "state/ledger/schema.h"
#include "state/report/human.h"

#include <sys/statvfs.h>

static void add_tally(struct report *report, const char *sql, int64_t target, struct figures *figures) {
    g_autoptr(sqlite3_stmt) query = report_query(report, sql, "i", target);
    while (report_next(report, query)) {
        int64_t state = sqlite3_column_int64(query, 0), files = sqlite3_column_int64(query, 1);
        int64_t bytes = sqlite3_column_int64(query, 2);
        if (state < 0 || state >= STATE_COUNT)
            continue;
        figures->files[state] += files;
        if (state == STATE_WAITING || state == STATE_READY) {
            figures->outstanding_files += files;
            figures->outstanding_bytes += bytes;
        } else if (state == STATE_LOADED) {
            figures->loaded_bytes += bytes;
            figures->rows += sqlite3_column_int64(query, 3);
            figures->rescued_rows += sqlite3_column_int64(query, 4);
            figures->corrupt_rows += sqlite3_column_int64(query, 5);
        }
    }
}

#define TALLY_SELECT "SELECT state, files, bytes, rows, rescued_rows, corrupt_rows FROM tally "

static void read_commits(struct report *report, int64_t started, struct table_overview *table) {
    struct figures *figures = &table->figures;
    int64_t from = report->now - RATE_PERIOD;
    table->commit_latency = table->commit_duration = -1;
    g_autoptr(sqlite3_stmt) query =
        report_query(report,
                     "SELECT time, files, rows, bytes, latency, duration FROM history WHERE target = ?"
                     " ORDER BY version DESC",
                     "i", table->target);
    for (bool last = true; report_next(report, query); last = false) {
        if (last) {
            table->commit_latency = query_number(query, 4);
            table->commit_duration = query_number(query, 5);
        }
        if (sqlite3_column_int64(query, 0) < MAX(from, started))
            break;
        figures->files_rate += sqlite3_column_double(query, 1);
        figures->rows_rate += sqlite3_column_double(query, 2);
        figures->bytes_rate += sqlite3_column_double(query, 3);
    }
    /* A minute at least, so that a burst just after the start is not taken for a steady flow. */
    double seconds = (double)MAX(report->now - MAX(from, started), G_TIME_SPAN_MINUTE) / G_TIME_SPAN_SECOND;
    figures->files_rate /= seconds;
    figures->rows_rate /= seconds;
    figures->bytes_rate /= seconds;
    figures->commits = report_number(report, "SELECT sum(commits) FROM day WHERE target = ?", "i", table->target);
}

/* A feed has two queues, of arrivals and of backlog, each in order of arrival. */
static int64_t owed_since(struct report *report, int64_t target) {
    return report_number(report,
                         "SELECT min((SELECT coalesce(close_time, discovery_time) FROM delivery WHERE state = ?"
                         " AND queue = feed.feed AND due = kind.column1 ORDER BY number LIMIT 1))"
                         " FROM feed, (VALUES (?), (?)) kind WHERE target = ?",
                         "nnni", STATE_READY, RANK_ARRIVAL, RANK_BACKLOG, target);
}

static int64_t meta_time(struct report *report, const char *key) {
    return report_number(report, "SELECT value FROM meta WHERE key = ?", "t", key);
}

static int64_t quiet_since(struct report *report, const struct table_overview *table) {
    return table->figures.commit_time ? table->figures.commit_time : meta_time(report, "first_start");
}

const char *overview_lateness(struct report *report, const struct table_overview *table) {
    int64_t since = quiet_since(report, table);
    return report_printf(report, "nothing has been loaded for %s, since %s UTC; expectEvery is %s",
                         human_duration(report->now - since).text, human_time(since).text,
                         human_duration(table->expect_every).text);
}

static void read_table(struct report *report, sqlite3_stmt *row, int64_t started, struct table_overview *table) {
    *table = (struct table_overview){.target = query_number(row, 0),
                                     .name = arena_strdup(&report->arena, query_text(row, 1)),
                                     .location = arena_strdup(&report->arena, query_text(row, 2)),
                                     .version = query_number(row, 3),
                                     .figures.commit_time = sqlite3_column_int64(row, 4),
                                     .problem = arena_strdup(&report->arena, query_text(row, 5)),
                                     .problem_time = sqlite3_column_int64(row, 6),
                                     .paused = sqlite3_column_int(row, 7),
                                     .expect_every = query_number(row, 8)};
    add_tally(report, TALLY_SELECT "WHERE target = ?", table->target, &table->figures);
    read_commits(report, started, table);
    if (table->figures.files[STATE_READY] > 0)
        table->figures.owed_since = owed_since(report, table->target);
    table->late_from = table->expect_every > 0 ? quiet_since(report, table) + table->expect_every : 0;
    table->late = table->late_from && report->now >= table->late_from;
}

static void add_to_total(struct figures *total, const struct figures *figures) {
    total->commits += figures->commits;
    total->commit_time = MAX(total->commit_time, figures->commit_time);
    if (figures->owed_since && (!total->owed_since || figures->owed_since < total->owed_since))
        total->owed_since = figures->owed_since;
    total->files_rate += figures->files_rate;
    total->rows_rate += figures->rows_rate;
    total->bytes_rate += figures->bytes_rate;
}

static int64_t free_bytes(int result, const struct statvfs *disk) {
    return result < 0 ? -1 : (int64_t)(disk->f_bavail * disk->f_frsize);
}

void overview_gather(struct report *report, struct overview *overview) {
    *overview = (struct overview){.started = meta_time(report, "started")};
    add_tally(report, TALLY_SELECT "WHERE target >= ?", 0, &overview->total);
    size_t room = report_number(report, "SELECT count(*) FROM target", "");
    overview->tables = arena_alloc(&report->arena, room * sizeof *overview->tables);
    g_autoptr(sqlite3_stmt) query = report_query(
        report,
        "SELECT target, name, location, version, commit_time, problem, problem_time, paused, every FROM target"
        " LEFT JOIN (SELECT target, min(expect_every) AS every FROM feed WHERE expect_every > 0 GROUP BY target)"
        " USING(target) ORDER BY name",
        "");
    while (overview->table_count < room && report_next(report, query)) {
        struct table_overview *table = &overview->tables[overview->table_count++];
        read_table(report, query, overview->started, table);
        add_to_total(&overview->total, &table->figures);
    }
    overview->without_marker =
        report_number(report, "SELECT count(*) FROM delivery WHERE state = ? AND queue = ? AND due IS NOT NULL", "nn",
                      STATE_WAITING, QUEUE_MARKER);

    struct keeper *keeper = report->origin.keeper;
    struct statvfs disk;
    overview->source_free =
        free_bytes(keeper ? fstatvfs(keeper_source_fd(keeper), &disk) : statvfs(report->source, &disk), &disk);
    overview->state_free = free_bytes(statvfs(report->origin.state_directory, &disk), &disk);
    if (keeper)
        keeper_status(keeper, &overview->live);
}
