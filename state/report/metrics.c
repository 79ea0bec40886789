#include "base/escape.h"
#include "state/report/overview.h"
#include "state/report/reports.h"

#include <math.h>

static void put_family(struct buf *out, const char *name, const char *help) {
    buf_printf(out, "# HELP landfs_%s %s\n# TYPE landfs_%s %s\n", name, help, name,
               g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

/* `labels` alternates names and raw values, up to a NULL. A value that is NAN has no sample. */
static void put_sample(struct buf *out, const char *name, const char *const *labels, double value) {
    if (isnan(value))
        return;
    buf_printf(out, "landfs_%s", name);
    for (const char *const *label = labels; label && *label; label += 2) {
        /* With no control character left, JSON's escapes are Prometheus's. */
        AUTO_BUF printable = {0};
        escape_printable(&printable, span_of(label[1] ? label[1] : ""));
        buf_printf(out, "%c%s=", label == labels ? '{' : ',', label[0]);
        escape_json(out, buf_span(&printable));
    }
    buf_printf(out, "%s %.15g\n", labels ? "}" : "", value);
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void put_single(struct buf *out, const char *name, const char *help, double value) {
    put_family(out, name, help);
    put_sample(out, name, NULL, value);
}

static double seconds(int64_t time) {
    return time < 0 ? NAN : (double)time / G_TIME_SPAN_SECOND;
}

struct measure {
    const char *name, *help;
    double value;
};

struct measures {
    struct measure at[16];
};

static struct measures measures_of(const struct table_overview *table, int64_t now) {
    const struct figures *figures = &table->figures;
    return (struct measures){{
        {"backlog_files", "Files that are waiting, ready or loading.", (double)figures->outstanding_files},
        {"backlog_bytes", "Their size.", (double)figures->outstanding_bytes},
        {"oldest_owed_age_seconds", "Time since the oldest file that is ready or loading was closed.",
         seconds(figures->owed_since ? MAX(now - figures->owed_since, 0) : 0)},
        {"loaded_bytes", "Size of the loaded files.", (double)figures->loaded_bytes},
        {"rows", "Rows loaded and not retracted.", (double)figures->rows},
        {"rescued_rows", "Those of them that have rescued values.", (double)figures->rescued_rows},
        {"corrupt_rows", "Those of them that are corrupt records.", (double)figures->corrupt_rows},
        {"commits_total", "Commits made by this source.", (double)figures->commits},
        {"table_version", "The table version of the last commit.", table->version < 0 ? NAN : (double)table->version},
        {"last_commit_timestamp_seconds", "When the last commit was made.",
         seconds(figures->commit_time ? figures->commit_time : -1)},
        {"commit_latency_seconds", "Time from the close of the last commit's oldest file to that commit.",
         seconds(table->commit_latency)},
        {"commit_duration_seconds", "Time that the last batch took to load and commit.",
         seconds(table->commit_duration)},
        {"table_late", "1 if no rows have come within expectEvery.", table->late},
        {"table_stalled", "1 while its backlog does not move.", table->stalled_for > 0},
        {"table_behind", "1 while a file that is ready has waited too long to load.", table->behind_by > 0},
        {"table_blocked", "1 while the table is paused or cannot be written.", table->problem != NULL},
    }};
}

static void put_tables(struct report *report, const struct overview *overview, struct buf *out) {
    struct measures families = measures_of(&(struct table_overview){0}, 0);
    for (size_t at = 0; at < G_N_ELEMENTS(families.at); at++) {
        put_family(out, families.at[at].name, families.at[at].help);
        for (const struct table_overview *table = overview->tables; table < overview->tables + overview->table_count;
             table++)
            put_sample(out, families.at[at].name, LABELS("table", table->name),
                       measures_of(table, report->now).at[at].value);
    }
}

static void put_deliveries(const struct overview *overview, struct buf *out) {
    put_family(out, "deliveries",
               "Deliveries by state; the loading count as ready. With no table, those routed to none.");
    for (enum delivery_state state = 0; state < STATE_COUNT; state++) {
        if (state == STATE_LOADING)
            continue;
        int64_t unrouted = overview->total.files[state];
        for (const struct table_overview *table = overview->tables; table < overview->tables + overview->table_count;
             table++) {
            put_sample(out, "deliveries", LABELS("table", table->name, "state", state_name(state)),
                       (double)table->figures.files[state]);
            unrouted -= table->figures.files[state];
        }
        put_sample(out, "deliveries", LABELS("state", state_name(state)), (double)unrouted);
    }
}

static void put_expectations(struct report *report, struct buf *out) {
    put_family(out, "expectation_rows_total", "Rows that passed or failed each expectation.");
    g_autoptr(sqlite3_stmt) query = report_query(
        report, "SELECT t.name, e.name, passed, failed FROM expectation e JOIN target t USING(target)", "");
    while (report_next(report, query))
        for (int failed = 0; failed <= 1; failed++)
            put_sample(out, "expectation_rows_total",
                       LABELS("table", query_text(query, 0), "expectation", query_text(query, 1), "result",
                              failed ? "failed" : "passed"),
                       sqlite3_column_double(query, 2 + failed));
}

int report_metrics(struct report *report, struct buf *out, struct error *err) {
    struct overview overview;
    overview_gather(report, &overview);
    g_autoptr(GArray) findings = overview_findings(report, &overview);
    put_family(out, "info", "The source and its destination.");
    put_sample(out, "info",
               LABELS("source", report->source, "destination", report->destination, "version", LANDFS_VERSION), 1);
    put_single(out, "start_time_seconds", "When landfs started.", seconds(overview.started));
    put_single(out, "problems", "Files and other things that need attention.", (double)overview.problems);
    put_single(out, "files_without_marker", "Files that are waiting for their marker.",
               (double)overview.without_marker);
    put_single(out, "worker_restarts_total", "Times that the worker died or hung.",
               (double)overview.live.worker_restarts);
    put_single(out, "spool_files", "Versions that were overwritten or deleted, and are kept in the spool.",
               overview.spool_files < 0 ? NAN : (double)overview.spool_files);
    put_single(out, "spool_bytes", "Their size.", overview.spool_bytes < 0 ? NAN : (double)overview.spool_bytes);
    put_family(out, "free_bytes", "Free space under the source and under the ledger.");
    put_sample(out, "free_bytes", LABELS("place", "source"),
               overview.source_free < 0 ? NAN : (double)overview.source_free);
    put_sample(out, "free_bytes", LABELS("place", "state"),
               overview.state_free < 0 ? NAN : (double)overview.state_free);
    put_family(out, "last_error_info", "The first problem that `landfs status` lists, while there is one.");
    const struct finding *first =
        overview.problems && findings->len ? &g_array_index(findings, struct finding, 0) : NULL;
    if (first)
        put_sample(out, "last_error_info", LABELS("kind", first->kind, "table", first->table), 1);
    put_deliveries(&overview, out);
    put_tables(report, &overview, out);
    put_expectations(report, out);
    return report_check(report, err);
}
