/* What `status` lists as worth knowing. */
#include "base/job.h"
#include "state/ledger/schema.h"
#include "state/report/finder.h"
#include "state/report/human.h"

enum { LITTLE_SPACE = 64 << 20 };
#define LONG_OPEN (10 * G_TIME_SPAN_MINUTE)

static void advise_why(struct finder *finder, struct finding *finding, const struct shown *shown, const char *purpose) {
    advice_add(&finding->advice, purpose, command_on_file(finder->report, "why", shown, NULL));
}

static void find_little_space(struct finder *finder) {
    struct report *report = finder->report;
    const struct overview *overview = finder->overview;
    const char *places[] = {report->source, report->origin.state_directory};
    int64_t room[] = {overview->source_free, overview->state_free};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (room[i] >= 0 && room[i] < LITTLE_SPACE && report->origin.keeper)
            finder_add(finder, false, "space", NULL,
                       report_printf(report, "only %s is free under %s", human_size(room[i]).text, places[i]));
}

static void find_held_cleanup(struct finder *finder) {
    const char *until = report_meta(finder->report, "cleanup_held_until");
    if (until && g_ascii_strtoll(until, NULL, 10) > finder->report->now)
        finder_add(
            finder, false, "clean-up", NULL,
            "it waits until an hour after a file's last change, since landfs cannot tell whether the file is still "
            "open; only root or the file's owner can, on a local disk");
}

static void find_ignored(struct finder *finder) {
    struct report *report = finder->report;
    int64_t count = finder->overview->total.files[STATE_IGNORED];
    if (count == 0)
        return;
    const char *latest = report_text(report,
                                     "SELECT path FROM delivery WHERE state = ? AND queue = 0 AND due IS NOT NULL"
                                     " ORDER BY due DESC LIMIT 1",
                                     "n", STATE_IGNORED);
    const char *message = report_printf(report, "%s%s%s", human_count(count, "file").text,
                                        !latest     ? ""
                                        : count > 1 ? ", such as "
                                                    : ", ",
                                        latest ? latest : "");
    advice_add(&finder_add(finder, false, "ignored", NULL, message)->advice, "see which rule matched",
               command_on_source(report, "files", "--in", "ignored", NULL));
}

static void find_long_open(struct finder *finder) {
    struct report *report = finder->report;
    g_autoptr(sqlite3_stmt) query = report_query(
        report, "SELECT number FROM delivery WHERE state = ? AND due IS NOT NULL AND discovery_time < ? LIMIT ?", "nin",
        STATE_WRITING, report->now - LONG_OPEN, REMARKS_OF_A_KIND);
    struct shown shown;
    while (report_next(report, query) && shown_by_number(report, query_number(query, 0), &shown))
        finder_add_file(finder, false, "open", &shown,
                        report_printf(report, "%s has had it open for %s; it loads once it is closed",
                                      shown.writer ? shown.writer : "a writer",
                                      human_duration(report->now - shown.discovery_time).text));
}

static void find_sent_again(struct finder *finder) {
    struct report *report = finder->report;
    g_autoptr(sqlite3_stmt) query =
        report_query(report,
                     "SELECT d.number FROM (SELECT * FROM shown ORDER BY number DESC LIMIT ?) d, delivery e"
                     " WHERE " SHOWN_ADDS_TO " AND d.commit_time > ? GROUP BY d.path HAVING d.number = max(d.number)"
                     " ORDER BY d.number DESC LIMIT ?",
                     "nin", RECENT_DELIVERIES, report->now - RECENT_DAYS * G_TIME_SPAN_DAY, REMARKS_OF_A_KIND);
    struct shown shown;
    while (report_next(report, query) && shown_by_number(report, query_number(query, 0), &shown)) {
        const char *message = report_printf(report, "came again with other content %s; the table has the rows of both",
                                            human_age(shown.commit_time).text);
        advise_why(finder, finder_add_file(finder, false, "sent again", &shown, message), &shown,
                   "if it was a correction");
    }
}

/* The run of days, up to the table's latest, on each of which the column had values rescued. */
static void describe_rescue(struct finder *finder, const struct table_overview *table, const char *column) {
    struct report *report = finder->report;
    g_autoptr(sqlite3_stmt) query = report_query(
        report,
        "SELECT d.day, d.files, r.files, r.first_delivery FROM day d LEFT JOIN rescue r ON r.target = d.target"
        " AND r.name = ? AND r.day = d.day WHERE d.target = ? AND d.rows > 0 ORDER BY d.day DESC LIMIT 400",
        "ti", column, table->target);
    int64_t day = 0, files = 0, affected = 0, first = 0;
    while (report_next(report, query) && query_number(query, 2) > 0) {
        day = query_number(query, 0);
        files += query_number(query, 1);
        affected += query_number(query, 2);
        first = query_number(query, 3);
    }
    struct phrase since = human_day(day * G_TIME_SPAN_DAY);
    struct finding *finding = finder_add(
        finder, false, "rescued", table->name,
        report_printf(report, "values of %s went to _rescued_data in %s of %s since %s", column,
                      human_number(affected).text, human_count(MAX(files, affected), "file").text, since.text));
    struct shown shown;
    if (shown_by_number(report, first, &shown))
        advise_why(finder, finding, &shown, "the first of them");
    if (affected > 1)
        advice_add(&finding->advice, "all of them",
                   command_on_source(report, "files", "--table", table->name, "--since",
                                     report_printf(report, "%s UTC", strchr(since.text, ' ') + 1), NULL));
}

static void find_rescued(struct finder *finder, const struct table_overview *table) {
    if (table->figures.rescued_rows == 0)
        return;
    g_autoptr(sqlite3_stmt) query =
        report_query(finder->report,
                     "SELECT name FROM rescue WHERE target = ?1 AND files > 0 AND day = (SELECT max(day) FROM day"
                     " WHERE target = ?1 AND rows > 0) ORDER BY files DESC LIMIT ?2",
                     "in", table->target, REMARKS_OF_A_KIND);
    while (report_next(finder->report, query))
        describe_rescue(finder, table, query_text(query, 0));
}

static void find_corrupt(struct finder *finder, const struct table_overview *table) {
    struct report *report = finder->report;
    struct shown shown;
    if (table->figures.corrupt_rows == 0 ||
        !shown_by_number(report,
                         report_number(report,
                                       "SELECT number FROM (SELECT * FROM delivery ORDER BY number DESC LIMIT ?)"
                                       " WHERE target = ? AND state = ? AND corrupt_rows > 0",
                                       "nin", RECENT_DELIVERIES, table->target, STATE_LOADED),
                         &shown) ||
        shown.commit_time < report->now - RECENT_DAYS * G_TIME_SPAN_DAY)
        return;
    const char *message = report_printf(report, "%s of its %s went to _corrupt_record",
                                        human_number(shown.corrupt_rows).text, human_count(shown.rows, "row").text);
    advise_why(finder, finder_add_file(finder, false, "corrupt", &shown, message), &shown, "see how it was read");
}

/* A file that was read wrongly, or sent to the wrong place, mostly shows as new columns. */
static void find_new_columns(struct finder *finder, const struct table_overview *table) {
    struct report *report = finder->report;
    g_autoptr(sqlite3_stmt) query = report_query(
        report, "SELECT time, schema_json FROM schema_change WHERE target = ? ORDER BY version DESC LIMIT 2", "i",
        table->target);
    if (!report_next(report, query) || query_number(query, 0) < report->now - RECENT_DAYS * G_TIME_SPAN_DAY)
        return;
    int64_t time = query_number(query, 0);
    const char *latest = arena_strdup(&report->arena, query_text(query, 1));
    if (!report_next(report, query))
        return;
    g_autoptr(sqlite3_stmt) added =
        report_query(report,
                     "SELECT group_concat(substr(json_extract(value, '$.name'), 1, 60), ', '), min(" FIELD_ORIGIN ")"
                     " FROM (SELECT value FROM json_each(?, '$.fields') WHERE json_extract(value, '$.name') NOT IN"
                     " (SELECT json_extract(value, '$.name') FROM json_each(?, '$.fields')) LIMIT 5)",
                     "tt", latest, query_text(query, 1));
    if (!report_next(report, added) || !query_text(added, 0))
        return;
    const char *origin = query_text(added, 1);
    struct finding *finding =
        finder_add(finder, false, "new column", table->name,
                   report_printf(report, "%s, added %s%s%s", query_text(added, 0), human_age(time).text,
                                 origin ? " by " : "", origin ? origin : ""));
    struct shown shown;
    if (origin && shown_by_name(report, origin, &shown))
        advise_why(finder, finding, &shown, "see how it was read");
}

static void find_missing_columns(struct finder *finder, const struct table_overview *table) {
    const char *names =
        report_text(finder->report,
                    "SELECT group_concat(name, ', ') FROM (SELECT substr(name, 1, 60) AS name FROM drift"
                    " WHERE target = ?1 AND kind = ?2 AND time >= (SELECT time FROM history WHERE target = ?1"
                    " AND rows > 0 ORDER BY version DESC) LIMIT 5)",
                    "in", table->target, DRIFT_MISSING);
    if (names)
        finder_add(finder, false, "no column", table->name,
                   report_printf(finder->report, "no file of the last commit had %s", names));
}

/* One `exclude` may serve many tables, so a match in any of them shows that the name is right. */
static void find_idle_exclusions(struct finder *finder, const struct table_overview *table) {
    const char *names =
        report_text(finder->report,
                    "SELECT group_concat(name, ', ') FROM (SELECT substr(name, 1, 60) AS name FROM drift d"
                    " WHERE target = ?1 AND kind = ?2 AND time >= (SELECT time FROM history WHERE target = ?1"
                    " AND rows > 0 ORDER BY version DESC) AND NOT EXISTS (SELECT 1 FROM target t CROSS JOIN drift m"
                    " ON m.target = t.target AND m.kind = ?3 AND m.name = d.name) LIMIT 5)",
                    "inn", table->target, DRIFT_NOT_EXCLUDED, DRIFT_EXCLUDED);
    if (names)
        finder_add(
            finder, false, "exclude", table->name,
            report_printf(finder->report, "no file has had %s, which `exclude` names; check the spelling", names));
}

/* Nothing relates the two files, so both have loaded. */
static void find_same_content(struct finder *finder) {
    struct report *report = finder->report;
    g_autoptr(sqlite3_stmt) query = report_query(
        report,
        "SELECT t.original, max(t.number) FROM (SELECT * FROM twin ORDER BY number DESC LIMIT ?1) t"
        " CROSS JOIN delivery d ON d.number = t.number CROSS JOIN delivery o ON o.number = t.original"
        " WHERE d.state = ?2 AND o.state = ?2 AND d.commit_time > ?3 GROUP BY t.original ORDER BY 2 DESC LIMIT ?4",
        "nnin", RECENT_DELIVERIES, STATE_LOADED, report->now - RECENT_DAYS * G_TIME_SPAN_DAY, REMARKS_OF_A_KIND);
    struct shown first, last;
    while (report_next(report, query) && shown_by_number(report, query_number(query, 0), &first) &&
           shown_by_number(report, query_number(query, 1), &last)) {
        const char *message = report_printf(
            report,
            "has the same content as %s, and the table has the rows of both; duplicates=content skips such files",
            first.path);
        advice_add(&finder_add_file(finder, false, "same file", &last, message)->advice,
                   "if it is only a copy, take its rows out", command_on_file(report, "retract", &last, NULL));
    }
}

/* A mistyped folder makes a table like any other. */
static void find_new_tables(struct finder *finder) {
    struct report *report = finder->report;
    g_autoptr(sqlite3_stmt) query = report_query(
        report,
        "SELECT name, time FROM target JOIN history USING(target) WHERE history.version = 0 AND time > ?"
        " AND name <> 'default' AND target IN (SELECT target FROM feed WHERE automatic) ORDER BY time DESC",
        "i", report->now - RECENT_DAYS * G_TIME_SPAN_DAY);
    int64_t count = 0;
    while (report_next(report, query))
        if (++count <= REMARKS_OF_A_KIND)
            finder_add(finder, false, "new table", arena_strdup(&report->arena, query_text(query, 0)),
                       report_printf(report, "made %s for a new folder", human_age(query_number(query, 1)).text));
    if (count > REMARKS_OF_A_KIND)
        finder_add(finder, false, "new table", NULL,
                   report_printf(report, "and %s in the last %d days",
                                 human_count(count - REMARKS_OF_A_KIND, "more table").text, RECENT_DAYS));
}

void find_remarks(struct finder *finder) {
    struct report *report = finder->report;
    const struct overview *overview = finder->overview;
    find_little_space(finder);
    find_held_cleanup(finder);
    find_ignored(finder);
    find_long_open(finder);
    find_sent_again(finder);
    find_same_content(finder);
    find_new_tables(finder);
    for (size_t i = 0; i < overview->table_count; i++) {
        find_rescued(finder, &overview->tables[i]);
        find_corrupt(finder, &overview->tables[i]);
        find_new_columns(finder, &overview->tables[i]);
        find_missing_columns(finder, &overview->tables[i]);
        find_idle_exclusions(finder, &overview->tables[i]);
    }
    const char *blind = report->origin.keeper ? report_meta(report, "blind") : NULL;
    if (blind)
        finder_add(finder, false, "blind", NULL, blind);
}
