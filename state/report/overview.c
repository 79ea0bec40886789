#include "state/report/overview.h"

#include "state/ledger/schema.h"
#include "state/model/spool_entry.h"

#include <fcntl.h>
#include <sys/stat.h>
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

/* A section is a feed of its own, even if it shares a table. Without one, any rows of the table will do. */
static void expect_known_feeds(struct report *report, GArray *expected) {
    g_autoptr(sqlite3_stmt) query = report_query(
        report,
        "SELECT name, section, min(expect_every), (SELECT coalesce(max(fed_time), min(created)) FROM feed o"
        " WHERE o.target = f.target AND f.section IN ('', o.section)) FROM feed f JOIN target USING(target)"
        " WHERE expect_every > 0 AND NOT (section = '' AND EXISTS (SELECT 1 FROM feed s WHERE s.target = f.target"
        " AND s.section <> '' AND s.expect_every > 0)) GROUP BY name, target, section",
        "");
    while (report_next(report, query)) {
        struct expected_feed feed = {arena_strdup(&report->arena, query_text(query, 0)),
                                     arena_strdup(&report->arena, query_text(query, 1)), query_number(query, 2),
                                     query_number(query, 3)};
        g_array_append_val(expected, feed);
    }
}

/* Where folders name the tables, a feed that has never sent has none. */
static void expect_silent_sections(struct report *report, GArray *expected) {
    g_autoptr(Config) config = keeper_config(report->origin.keeper);
    for (size_t i = 0; i < MAX(config->section_count, 1); i++) {
        const char *section = config->section_count ? config->sections[i].name : "";
        int64_t every = (config->section_count ? config->sections[i].options : config->common)->expect_every;
        if (every <= 0 || report_number(report, "SELECT 1 FROM feed WHERE ? IN ('', section)", "t", section))
            continue;
        struct expected_feed feed = {NULL, arena_strdup(&report->arena, section), every,
                                     meta_time(report, "configured")};
        g_array_append_val(expected, feed);
    }
}

static void gather_expected(struct report *report, struct overview *overview) {
    g_autoptr(GArray) expected = g_array_new(false, false, sizeof(struct expected_feed));
    expect_known_feeds(report, expected);
    if (report->origin.keeper)
        expect_silent_sections(report, expected);
    overview->expected = arena_alloc(&report->arena, expected->len * sizeof *overview->expected);
    for (guint i = 0; i < expected->len; i++) {
        struct expected_feed feed = g_array_index(expected, struct expected_feed, i);
        overview->expected[overview->expected_count++] = feed;
        for (size_t at = 0; report->now >= feed.quiet_since + feed.every && at < overview->table_count; at++)
            overview->tables[at].late |= g_strcmp0(overview->tables[at].name, feed.table) == 0;
    }
}

/* Each version in it has a note beside it, whose name has a dot. */
static void measure_spool(struct report *report, struct overview *overview) {
    struct keeper *keeper = report->origin.keeper;
    AUTO_FD source = keeper ? -1 : open(report->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD spool = io_open_beneath(keeper ? keeper_source_fd(keeper) : source, SPOOL_PATH, O_RDONLY | O_DIRECTORY, 0);
    overview->spool_files = overview->spool_bytes = spool == -EACCES ? -1 : 0;
    g_autoptr(GDir) folder = spool < 0 ? NULL : g_dir_open(io_link_to(spool).path, 0, NULL);
    struct stat status;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (strchr(name, '.') || fstatat(spool, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        overview->spool_files++;
        overview->spool_bytes += status.st_size;
    }
}

static void read_table(struct report *report, sqlite3_stmt *row, int64_t started, struct table_overview *table) {
    *table = (struct table_overview){.target = query_number(row, 0),
                                     .name = arena_strdup(&report->arena, query_text(row, 1)),
                                     .location = arena_strdup(&report->arena, query_text(row, 2)),
                                     .version = query_number(row, 3),
                                     .figures.commit_time = sqlite3_column_int64(row, 4),
                                     .problem = arena_strdup(&report->arena, query_text(row, 5)),
                                     .problem_time = sqlite3_column_int64(row, 6),
                                     .paused = sqlite3_column_int(row, 7)};
    add_tally(report, TALLY_SELECT "WHERE target = ?", table->target, &table->figures);
    read_commits(report, started, table);
    if (table->figures.files[STATE_READY] > 0)
        table->figures.owed_since = owed_since(report, table->target);
    if (table->figures.files[STATE_READY] > 0 && report->origin.keeper) {
        table->stalled_for = keeper_stalled_for(report->origin.keeper, table->target);
        table->behind_by = keeper_behind_by(report->origin.keeper, table->target);
    }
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
        "SELECT target, name, location, version, commit_time, problem, problem_time, paused FROM target ORDER BY name",
        "");
    while (overview->table_count < room && report_next(report, query)) {
        struct table_overview *table = &overview->tables[overview->table_count++];
        read_table(report, query, overview->started, table);
        add_to_total(&overview->total, &table->figures);
    }
    gather_expected(report, overview);
    measure_spool(report, overview);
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
