/* What `status` points out. Every query here looks at a bounded number of rows. */
#include "state/ledger/schema.h"
#include "state/report/human.h"
#include "state/report/overview.h"

enum {
    FILES_NAMED = 3,       /* in each state; the rest are counted */
    REMARKS_OF_A_KIND = 3, /* so that the status stays one screen */
    RECENT_DELIVERIES = 500,
    RECENT_DAYS = 7,
    LITTLE_SPACE = 64 << 20,
};
#define LONG_OPEN (10 * G_TIME_SPAN_MINUTE)

struct search {
    struct report *report;
    const struct overview *overview;
    GArray *findings;
};

/* The result is valid until the next is added. */
static struct finding *add(struct search *search, bool is_problem, const char *kind, const char *table,
                           const char *message) {
    g_array_append_vals(search->findings,
                        &(struct finding){.is_problem = is_problem, .kind = kind, .table = table, .message = message},
                        1);
    return &g_array_index(search->findings, struct finding, search->findings->len - 1);
}

static struct finding *add_file(struct search *search, bool is_problem, const char *kind, const struct shown *shown,
                                const char *message) {
    struct finding *finding = add(search, is_problem, kind, shown->table, message ? message : "");
    finding->id = shown->id;
    finding->path = shown->path;
    return finding;
}

static void advise_why(struct search *search, struct finding *finding, const struct shown *shown, const char *purpose) {
    advice_add(&finding->advice, purpose, command_on_file(search->report, "why", shown, NULL));
}

static void find_source_problems(struct search *search) {
    struct report *report = search->report;
    const struct overview *overview = search->overview;
    if (!report->origin.keeper && report->is_mount)
        advice_add(
            &add(search, true, "stopped", NULL, "landfs is not running; files that arrive now wait for it")->advice,
            "start it", command_to_start(report));
    else if (!report->origin.keeper && overview->total.outstanding_files > overview->without_marker)
        advice_add(&add(search, true, "stopped", NULL, "the last load ended with files still to load")->advice,
                   "go on from there", command_to_start(report));
    if (overview->live.ledger_problem[0])
        add(search, true, "ledger", NULL, arena_strdup(&report->arena, overview->live.ledger_problem));
    const char *problem = report_meta(report, "problem"), *cleanup = report_meta(report, "cleanup_problem");
    if (problem)
        add(search, true, "source", NULL, problem);
    const char *queue = report_meta(report, "queue_problem"), *catalog = report_meta(report, "catalog_problem");
    if (queue)
        add(search, true, "queue", NULL, queue);
    if (catalog)
        add(search, true, "catalog", NULL, catalog);
    if (cleanup)
        add(search, true, "clean-up", NULL, report_printf(report, "%s; it is retried until it works", cleanup));
}

static void find_little_space(struct search *search) {
    struct report *report = search->report;
    const struct overview *overview = search->overview;
    const char *places[] = {report->source, report->origin.state_directory};
    int64_t room[] = {overview->source_free, overview->state_free};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (room[i] >= 0 && room[i] < LITTLE_SPACE && report->origin.keeper)
            add(search, false, "space", NULL,
                report_printf(report, "only %s is free under %s", human_size(room[i]).text, places[i]));
}

static void find_held_cleanup(struct search *search) {
    const char *until = report_meta(search->report, "cleanup_held_until");
    if (until && g_ascii_strtoll(until, NULL, 10) > search->report->now)
        add(search, false, "clean-up", NULL,
            "it waits until an hour after a file's last change, since landfs cannot tell whether the file is still "
            "open; only root or the file's owner can, on a local disk");
}

static void find_table_problems(struct search *search, const struct table_overview *table) {
    struct report *report = search->report;
    if (table->problem) {
        const char *message =
            report_printf(report, "%s (since %s UTC%s)", table->problem, human_time(table->problem_time).text,
                          table->paused || !report->origin.keeper ? "" : "; landfs keeps trying");
        struct finding *finding = add(search, true, table->paused ? "paused" : "table", table->name, message);
        if (table->paused)
            advice_add(&finding->advice, "only if it was dropped or rolled back on purpose",
                       command_on_source(report, "reset", "--table", table->name, NULL));
    }
    if (table->late) {
        struct finding *finding = add(search, true, "late", table->name, overview_lateness(report, table));
        advice_add(&finding->advice, "see what came last, and who wrote it",
                   command_on_source(report, "files", "--table", table->name, "-n", "5", NULL));
    }
}

/* What a reason says to do, which comes last. */
static const char *remedy_in(const char *reason) {
    const char *semicolon = reason ? g_strrstr(reason, "; ") : NULL;
    return semicolon ? semicolon : reason;
}

static void count_other_files(struct search *search, const char *kind, enum delivery_state state, int64_t count) {
    struct report *report = search->report;
    struct advice *advice =
        &add(search, true, kind, NULL, report_printf(report, "and %s", human_count(count, "more file").text))->advice;
    advice_add(advice, "list them all", command_on_source(report, "files", "--in", state_name(state), NULL));
    if (state == STATE_FAILED)
        advice_add(advice, "try them all again", command_on_source(report, "retry", NULL));
}

/* Names the latest few, but only one of a run that have the same trouble. */
static void find_files_in(struct search *search, enum delivery_state state, int queue, int64_t count) {
    struct report *report = search->report;
    const char *kind = state == STATE_WAITING ? "no marker" : state_name(state), *remedy = NULL;
    g_autoptr(sqlite3_stmt) query = report_query(
        report,
        "SELECT number FROM delivery WHERE state = ? AND queue = ? AND due IS NOT NULL ORDER BY due DESC LIMIT ?",
        "nnn", (int)state, queue, FILES_NAMED);
    bool many = count > FILES_NAMED;
    struct shown shown;
    while (report_next(report, query) && shown_by_number(report, query_number(query, 0), &shown)) {
        if (many && remedy && (state == STATE_WAITING || g_strcmp0(remedy, remedy_in(shown.reason)) == 0))
            continue;
        remedy = remedy_in(shown.reason);
        advise_on(report, &shown, &add_file(search, true, kind, &shown, shown_reason(&shown))->advice);
        count--;
    }
    if (count > 0)
        count_other_files(search, kind, state, count);
}

static void find_ignored(struct search *search) {
    struct report *report = search->report;
    int64_t count = search->overview->total.files[STATE_IGNORED];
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
    advice_add(&add(search, false, "ignored", NULL, message)->advice, "see which rule matched",
               command_on_source(report, "files", "--in", "ignored", NULL));
}

static void find_long_open(struct search *search) {
    struct report *report = search->report;
    g_autoptr(sqlite3_stmt) query = report_query(
        report, "SELECT number FROM delivery WHERE state = ? AND due IS NOT NULL AND discovery_time < ? LIMIT ?", "nin",
        STATE_WRITING, report->now - LONG_OPEN, REMARKS_OF_A_KIND);
    struct shown shown;
    while (report_next(report, query) && shown_by_number(report, query_number(query, 0), &shown))
        add_file(search, false, "open", &shown,
                 report_printf(report, "%s has had it open for %s; it loads once it is closed",
                               shown.writer ? shown.writer : "a writer",
                               human_duration(report->now - shown.discovery_time).text));
}

static void find_sent_again(struct search *search) {
    struct report *report = search->report;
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
        advise_why(search, add_file(search, false, "sent again", &shown, message), &shown, "if it was a correction");
    }
}

/* The run of days, up to the table's latest, on each of which the column had values rescued. */
static void describe_rescue(struct search *search, const struct table_overview *table, const char *column) {
    struct report *report = search->report;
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
    struct finding *finding =
        add(search, false, "rescued", table->name,
            report_printf(report, "values of %s went to _rescued_data in %s of %s since %s", column,
                          human_number(affected).text, human_count(MAX(files, affected), "file").text, since.text));
    struct shown shown;
    if (shown_by_number(report, first, &shown))
        advise_why(search, finding, &shown, "the first of them");
    if (affected > 1)
        advice_add(&finding->advice, "all of them",
                   command_on_source(report, "files", "--table", table->name, "--since",
                                     report_printf(report, "%s UTC", strchr(since.text, ' ') + 1), NULL));
}

static void find_rescued(struct search *search, const struct table_overview *table) {
    if (table->figures.rescued_rows == 0)
        return;
    g_autoptr(sqlite3_stmt) query =
        report_query(search->report,
                     "SELECT name FROM rescue WHERE target = ?1 AND files > 0 AND day = (SELECT max(day) FROM day"
                     " WHERE target = ?1 AND rows > 0) ORDER BY files DESC LIMIT ?2",
                     "in", table->target, REMARKS_OF_A_KIND);
    while (report_next(search->report, query))
        describe_rescue(search, table, query_text(query, 0));
}

static void find_corrupt(struct search *search, const struct table_overview *table) {
    struct report *report = search->report;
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
    advise_why(search, add_file(search, false, "corrupt", &shown, message), &shown, "see how it was read");
}

/* A file that was read wrongly, or sent to the wrong place, mostly shows as new columns. */
static void find_new_columns(struct search *search, const struct table_overview *table) {
    struct report *report = search->report;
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
                     "SELECT group_concat(substr(value ->> 'name', 1, 60), ', '), min(" FIELD_ORIGIN ")"
                     " FROM (SELECT value FROM json_each(?, '$.fields') WHERE value ->> 'name' NOT IN"
                     " (SELECT value ->> 'name' FROM json_each(?, '$.fields')) LIMIT 5)",
                     "tt", latest, query_text(query, 1));
    if (!report_next(report, added) || !query_text(added, 0))
        return;
    const char *origin = query_text(added, 1);
    struct finding *finding = add(search, false, "new column", table->name,
                                  report_printf(report, "%s, added %s%s%s", query_text(added, 0), human_age(time).text,
                                                origin ? " by " : "", origin ? origin : ""));
    struct shown shown;
    if (origin && shown_by_name(report, origin, &shown))
        advise_why(search, finding, &shown, "see how it was read");
}

GArray *overview_findings(struct report *report, struct overview *overview) {
    struct search search = {report, overview, g_array_new(false, false, sizeof(struct finding))};
    find_source_problems(&search);
    for (size_t i = 0; i < overview->table_count; i++)
        find_table_problems(&search, &overview->tables[i]);
    overview->problems = search.findings->len + overview->total.files[STATE_FAILED] +
                         overview->total.files[STATE_INCOMPLETE] + overview->without_marker;
    find_files_in(&search, STATE_FAILED, 0, overview->total.files[STATE_FAILED]);
    find_files_in(&search, STATE_INCOMPLETE, 0, overview->total.files[STATE_INCOMPLETE]);
    find_files_in(&search, STATE_WAITING, QUEUE_MARKER, overview->without_marker);
    find_little_space(&search);
    find_held_cleanup(&search);
    find_ignored(&search);
    find_long_open(&search);
    find_sent_again(&search);
    for (size_t i = 0; i < overview->table_count; i++) {
        find_rescued(&search, &overview->tables[i]);
        find_corrupt(&search, &overview->tables[i]);
        find_new_columns(&search, &overview->tables[i]);
    }
    const char *blind = report->origin.keeper ? report_meta(report, "blind") : NULL;
    if (blind)
        add(&search, false, "blind", NULL, blind);
    return search.findings;
}
