/* What `status` lists as needing attention. */
#include "state/ledger/schema.h"
#include "state/report/finder.h"
#include "state/report/human.h"

enum { MOST_MISPLACED_COUNTED = 1000 };

struct finding *finder_add(struct finder *finder, bool is_problem, const char *kind, const char *table,
                           const char *message) {
    g_array_append_vals(finder->findings,
                        &(struct finding){.is_problem = is_problem, .kind = kind, .table = table, .message = message},
                        1);
    return &g_array_index(finder->findings, struct finding, finder->findings->len - 1);
}

struct finding *finder_add_file(struct finder *finder, bool is_problem, const char *kind, const struct shown *shown,
                                const char *message) {
    struct finding *finding = finder_add(finder, is_problem, kind, shown->table, message ? message : "");
    finding->id = shown->id;
    finding->path = shown->path;
    return finding;
}

static void find_source_problems(struct finder *finder) {
    struct report *report = finder->report;
    const struct overview *overview = finder->overview;
    if (!report->origin.keeper && report->is_mount)
        advice_add(
            &finder_add(finder, true, "stopped", NULL, "landfs is not running; files that arrive now wait for it")
                 ->advice,
            "start it", command_to_start(report));
    else if (!report->origin.keeper && overview->total.outstanding_files > overview->without_marker)
        advice_add(&finder_add(finder, true, "stopped", NULL, "the last load ended with files still to load")->advice,
                   "go on from there", command_to_start(report));
    if (overview->live.ledger_problem[0])
        finder_add(finder, true, "ledger", NULL, arena_strdup(&report->arena, overview->live.ledger_problem));
    const char *rejection = report->origin.keeper ? report_meta(report, "settings_problem") : NULL;
    if (rejection)
        advice_add(&finder_add(finder, true, "settings", NULL, rejection)->advice,
                   "once they are mended and pass this, send SIGHUP", command_on_source(report, "check", NULL));
    const char *problem = report_meta(report, "problem"), *cleanup = report_meta(report, "cleanup_problem");
    if (problem)
        finder_add(finder, true, "source", NULL, problem);
    const char *queue = report_meta(report, "queue_problem"), *catalog = report_meta(report, "catalog_problem");
    if (queue)
        finder_add(finder, true, "queue", NULL, queue);
    if (catalog)
        finder_add(finder, true, "catalog", NULL, catalog);
    const char *split = report_meta(report, "split_problem");
    if (split)
        finder_add(finder, true, "source", NULL, split);
    if (cleanup)
        finder_add(finder, true, "clean-up", NULL, report_printf(report, "%s; it is retried until it works", cleanup));
}

static void find_table_problems(struct finder *finder, const struct table_overview *table) {
    struct report *report = finder->report;
    if (table->problem) {
        const char *message =
            report_printf(report, "%s (since %s UTC%s)", table->problem, human_time(table->problem_time).text,
                          table->paused || !report->origin.keeper ? "" : "; landfs keeps trying");
        struct finding *finding = finder_add(finder, true, table->paused ? "paused" : "table", table->name, message);
        if (table->paused)
            advice_add(&finding->advice, "only if it was dropped or rolled back on purpose",
                       command_on_source(report, "reset", "--table", table->name, NULL));
    }
    if (table->stalled_for && !table->problem) {
        const char *message = report_printf(report, "%s waiting, and nothing has moved for %s",
                                            human_count(table->figures.files[STATE_READY], "file").text,
                                            human_duration(table->stalled_for).text);
        struct finding *finding = finder_add(finder, true, "stalled", table->name, message);
        finding->episode = report_printf(report, "%" G_GINT64_FORMAT, table->figures.commit_time);
        advice_add(&finding->advice, "see what it is reading; a store or `decode` may hang",
                   command_on_source(report, "files", "--table", table->name, "--in", "loading,ready", NULL));
    } else if (table->behind_by && !table->problem) {
        const char *message =
            report_printf(report, "loading is %s behind, with %s waiting", human_duration(table->behind_by).text,
                          human_count(table->figures.files[STATE_READY], "file").text);
        struct finding *finding = finder_add(finder, true, "behind", table->name, message);
        finding->episode = "";
        advice_add(&finding->advice, "see what waits; files may come faster than they load",
                   command_on_source(report, "files", "--table", table->name, "--in", "loading,ready", NULL));
    }
}

static void find_lateness(struct finder *finder, const struct expected_feed *feed) {
    struct report *report = finder->report;
    if (report->now < feed->quiet_since + feed->every)
        return;
    bool names_section = *feed->section && g_strcmp0(feed->section, feed->table) != 0;
    const char *message = report_printf(report, "no rows have come%s for %s, since %s UTC; expectEvery is %s",
                                        names_section ? report_printf(report, " from [%s]", feed->section) : "",
                                        human_duration(report->now - feed->quiet_since).text,
                                        human_time(feed->quiet_since).text, human_duration(feed->every).text);
    struct finding *finding = finder_add(finder, true, "late", feed->table, message);
    finding->section = feed->section;
    finding->episode = report_printf(report, "%" G_GINT64_FORMAT, feed->quiet_since);
    if (feed->table)
        advice_add(&finding->advice, "see what came last, and who wrote it",
                   command_on_source(report, "files", "--table", feed->table, "-n", "5", NULL));
}

/* Returns how many there are. */
static int64_t find_misplaced(struct finder *finder) {
    struct report *report = finder->report;
    g_autoptr(sqlite3_stmt) query =
        report_query(report, "SELECT number, wanted_in FROM misplaced LIMIT ?", "n", MOST_MISPLACED_COUNTED);
    int64_t count = 0;
    struct shown shown;
    while (report_next(report, query)) {
        if (++count > FILES_NAMED || !shown_by_number(report, query_number(query, 0), &shown))
            continue;
        const char *message = report_printf(report, "it loaded into %s, and was then moved to a folder of the table %s",
                                            shown.table, query_text(query, 1));
        struct finding *finding = finder_add_file(finder, true, "moved", &shown, message);
        finding->episode = shown.id;
        advice_add(&finding->advice, "move its rows there", command_on_file(report, "reload", &shown, NULL));
        advice_add(&finding->advice, "leave them where they are", command_on_file(report, "dismiss", &shown, NULL));
    }
    if (count > FILES_NAMED)
        finder_add(finder, true, "moved", NULL,
                   report_printf(report, "and %s%s", count == MOST_MISPLACED_COUNTED ? "at least " : "",
                                 human_count(count - FILES_NAMED, "more file").text));
    return count;
}

/* What a reason says to do, which comes last. */
static const char *remedy_in(const char *reason) {
    const char *semicolon = reason ? g_strrstr(reason, "; ") : NULL;
    return semicolon ? semicolon : reason;
}

static void count_other_files(struct finder *finder, const char *kind, enum delivery_state state, int64_t count) {
    struct report *report = finder->report;
    struct advice *advice =
        &finder_add(finder, true, kind, NULL, report_printf(report, "and %s", human_count(count, "more file").text))
             ->advice;
    advice_add(advice, "list them all", command_on_source(report, "files", "--in", state_name(state), NULL));
    if (state == STATE_FAILED)
        advice_add(advice, "try them all again", command_on_source(report, "retry", NULL));
}

/* Names the latest few, but only one of a run that have the same trouble. */
static void find_files_in(struct finder *finder, enum delivery_state state, int queue, int64_t count) {
    struct report *report = finder->report;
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
        advise_on(report, &shown, &finder_add_file(finder, true, kind, &shown, shown_reason(&shown))->advice);
        count--;
    }
    if (count > 0)
        count_other_files(finder, kind, state, count);
}

GArray *overview_findings(struct report *report, struct overview *overview) {
    struct finder finder = {report, overview, g_array_new(false, false, sizeof(struct finding))};
    find_source_problems(&finder);
    for (size_t i = 0; i < overview->table_count; i++)
        find_table_problems(&finder, &overview->tables[i]);
    for (size_t i = 0; i < overview->expected_count; i++)
        find_lateness(&finder, &overview->expected[i]);
    overview->problems = finder.findings->len + overview->total.files[STATE_FAILED] +
                         overview->total.files[STATE_INCOMPLETE] + overview->without_marker;
    overview->problems += find_misplaced(&finder);
    find_files_in(&finder, STATE_FAILED, 0, overview->total.files[STATE_FAILED]);
    find_files_in(&finder, STATE_INCOMPLETE, 0, overview->total.files[STATE_INCOMPLETE]);
    find_files_in(&finder, STATE_WAITING, QUEUE_MARKER, overview->without_marker);
    find_remarks(&finder);
    return finder.findings;
}
