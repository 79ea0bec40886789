#include "state/report/human.h"
#include "state/report/overview.h"
#include "state/report/panel.h"
#include "state/report/reports.h"

#include <unistd.h>

enum { KIND_COLUMN = 14 };

static void put_findings(struct page *page, const GArray *findings, bool problems) {
    bool titled = false;
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        if (finding->is_problem != problems)
            continue;
        if (!titled) {
            page_newline(page);
            page_line(page, TONE_STRONG, problems ? "Needs attention" : "Worth knowing");
            titled = true;
        }
        const char *subject = finding->path ? finding->path : finding->table;
        page_put(page, problems ? TONE_BAD : TONE_WARNING, "  %s", finding->kind);
        page_paragraph(page, KIND_COLUMN, "%s%s%s", subject ? subject : "", subject ? ": " : "", finding->message);
        advice_put(page, KIND_COLUMN, &finding->advice);
    }
}

static void put_table_row(struct report *report, struct panel *panel, const struct table_overview *table) {
    const struct figures *figures = &table->figures;
    bool has_problem = table->problem || table->late || table->stalled_for || table->behind_by;
    panel_cell(panel, has_problem ? TONE_BAD : TONE_PLAIN, table->name);
    panel_cell(panel, TONE_PLAIN, human_number(figures->files[STATE_LOADED]).text);
    panel_cell(panel, TONE_PLAIN, human_number(figures->rows).text);
    panel_cell(panel, TONE_PLAIN,
               !figures->outstanding_files
                   ? "-"
                   : report_printf(report, "%s (%s)", human_number(figures->outstanding_files).text,
                                   human_size(figures->outstanding_bytes).text));
    panel_cell(panel, TONE_PLAIN, figures->owed_since ? human_duration(report->now - figures->owed_since).text : "-");
    panel_cell(panel, TONE_PLAIN,
               figures->rows_rate > 0 && report->origin.keeper
                   ? human_number((int64_t)(figures->rows_rate * 60 + 0.5)).text
                   : "-");
    panel_cell(
        panel, TONE_PLAIN,
        table->version < 0 || !figures->commit_time
            ? "none yet"
            : report_printf(report, "v%" G_GINT64_FORMAT ", %s", table->version, human_age(figures->commit_time).text));
}

static void put_tables(struct report *report, struct page *page, const struct overview *overview) {
    page_newline(page);
    if (overview->table_count == 0) {
        page_line(page, TONE_PLAIN, "No file has been routed to a table yet.");
        return;
    }
    g_autoptr(Panel) panel = panel_new(page);
    panel_column(panel, "TABLE", PANEL_TEXT);
    for (const char *const *title = (const char *[]){"FILES", "ROWS", "BACKLOG", "LAG", "ROWS/MIN", NULL}; *title;
         title++)
        panel_column(panel, *title, PANEL_NUMBER);
    panel_column(panel, "LAST COMMIT", PANEL_WHOLE);
    for (size_t i = 0; i < overview->table_count; i++)
        put_table_row(report, panel, &overview->tables[i]);
    panel_print(panel);
}

/* The ledger counts a batch in flight as ready. */
static int64_t files_in(const struct overview *overview, enum delivery_state state) {
    int64_t loading = MIN(overview->live.loading_files, overview->total.files[STATE_READY]);
    return state == STATE_LOADING ? loading : overview->total.files[state] - (state == STATE_READY ? loading : 0);
}

static void put_totals(struct page *page, const struct overview *overview) {
    AUTO_BUF line = {0};
    for (enum delivery_state state = 0; state < STATE_COUNT; state++)
        if (files_in(overview, state) > 0)
            buf_printf(&line, "%s%s %s", line.len ? ", " : "Files: ", human_number(files_in(overview, state)).text,
                       state_name(state));
    if (line.len)
        buf_append_text(&line, ". ");
    if (overview->live.listing)
        buf_printf(&line, "Listing the source: %s so far. ", human_count(overview->live.listed_files, "file").text);
    if (overview->spool_files > 0)
        buf_printf(&line, "The spool holds %s (%s). ", human_count(overview->spool_files, "version").text,
                   human_size(overview->spool_bytes).text);
    if (overview->source_free >= 0)
        buf_printf(&line, "%s free.", human_size(overview->source_free).text);
    page_newline(page);
    page_paragraph(page, 0, "%s", buf_text(&line));
}

static void put_text(struct report *report, struct page *page, const struct overview *overview,
                     const GArray *findings) {
    page_line(page, TONE_STRONG, "%s → %s", report->source, report->destination);
    if (report->origin.keeper)
        page_put(page, TONE_PLAIN, "%s for %s. ", report->is_mount ? "Mounted" : "Loading",
                 human_duration(report->now - overview->started).text);
    else
        page_put(page, TONE_PLAIN, "Not running; last %s %s. ", report->is_mount ? "mounted" : "loaded",
                 human_age(overview->started).text);
    if (overview->problems)
        page_line(page, TONE_BAD, "%s.", human_count(overview->problems, "problem").text);
    else
        page_line(page, TONE_GOOD, "No problems.");
    put_findings(page, findings, true);
    put_tables(report, page, overview);
    put_findings(page, findings, false);
    put_totals(page, overview);
}

static void put_rate(struct page *page, const char *name, double rate) {
    page_member(page, name);
    buf_printf(&page->text, "%.3f", rate);
}

/* `overview` is given for the total, which alone can tell the loading from the ready. */
static void put_figures(struct report *report, struct page *page, const struct figures *figures,
                        const struct overview *overview) {
    page_number(page, "numFilesOutstanding", figures->outstanding_files);
    page_number(page, "numBytesOutstanding", figures->outstanding_bytes);
    page_seconds(page, "lag_seconds", figures->owed_since ? MAX(report->now - figures->owed_since, 0) : 0);
    page_open(page, "files", '{');
    for (enum delivery_state state = 0; state < STATE_COUNT; state++)
        page_number(page, state_name(state), overview ? files_in(overview, state) : figures->files[state]);
    page_close(page, '}');
    page_number(page, "rows", figures->rows);
    page_number(page, "rescued_rows", figures->rescued_rows);
    page_number(page, "corrupt_rows", figures->corrupt_rows);
    page_number(page, "bytes", figures->loaded_bytes);
    page_number(page, "commits", figures->commits);
    page_time(page, "commit_time", figures->commit_time);
    put_rate(page, "files_per_second", figures->files_rate);
    put_rate(page, "rows_per_second", figures->rows_rate);
    put_rate(page, "bytes_per_second", figures->bytes_rate);
}

static void put_table_json(struct report *report, struct page *page, const struct table_overview *table) {
    page_open(page, table->name, '{');
    page_string(page, "location", table->location);
    page_number(page, "version", table->version);
    page_string(page, "problem", table->problem);
    page_bool(page, "paused", table->paused);
    page_bool(page, "late", table->late);
    page_bool(page, "stalled", table->stalled_for > 0);
    page_bool(page, "behind", table->behind_by > 0);
    page_seconds(page, "commit_latency_seconds", table->commit_latency);
    put_figures(report, page, &table->figures, NULL);
    page_open(page, "expectations", '{');
    g_autoptr(sqlite3_stmt) query =
        report_query(report, "SELECT name, passed, failed FROM expectation WHERE target = ?", "i", table->target);
    while (report_next(report, query)) {
        page_open(page, query_text(query, 0), '{');
        page_number(page, "passed", query_number(query, 1));
        page_number(page, "failed", query_number(query, 2));
        page_close(page, '}');
    }
    page_close(page, '}');
    page_close(page, '}');
}

static void put_findings_json(struct page *page, const GArray *findings, bool problems) {
    page_open(page, problems ? "problems" : "notes", '[');
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        if (finding->is_problem != problems)
            continue;
        page_open(page, NULL, '{');
        page_string(page, "kind", finding->kind);
        page_string(page, "table", finding->table);
        page_string(page, "id", finding->id);
        page_string(page, "path", finding->path);
        page_string(page, "message", finding->message);
        advice_put_json(page, &finding->advice);
        page_close(page, '}');
    }
    page_close(page, ']');
}

static void put_json(struct report *report, struct page *page, const struct overview *overview,
                     const GArray *findings) {
    page_begin(page);
    page_time(page, "time", report->now);
    page_string(page, "source", report->source);
    page_string(page, "source_id", report->source_id);
    page_string(page, "destination", report->destination);
    page_string(page, "state_directory", report->origin.state_directory);
    page_string(page, "role", report->is_mount ? "mount" : "load");
    page_bool(page, "running", report->origin.keeper);
    if (report->origin.keeper)
        page_number(page, "pid", getpid());
    else
        page_string(page, "pid", NULL);
    page_time(page, "start_time", overview->started);
    page_bool(page, "listing", overview->live.listing);
    page_number(page, "problem_count", overview->problems);
    put_figures(report, page, &overview->total, overview);
    page_number(page, "free_bytes", overview->source_free);
    page_number(page, "spool_files", overview->spool_files);
    page_number(page, "spool_bytes", overview->spool_bytes);
    page_number(page, "worker_restarts", overview->live.worker_restarts);
    put_findings_json(page, findings, true);
    put_findings_json(page, findings, false);
    page_open(page, "tables", '{');
    for (size_t i = 0; i < overview->table_count; i++)
        put_table_json(report, page, &overview->tables[i]);
    page_close(page, '}');
    page_end(page);
}

static void put_health(struct report *report, struct page *page, const struct overview *overview,
                       const GArray *findings) {
    if (overview->problems == 0) {
        page_put(page, TONE_GOOD, "ok");
        page_line(page, TONE_PLAIN, ": %s outstanding; last commit %s",
                  human_count(overview->total.outstanding_files, "file").text,
                  human_age(overview->total.commit_time).text);
        return;
    }
    const struct finding *first = &g_array_index(findings, struct finding, 0);
    const char *subject = first->path ? first->path : first->table ? first->table : report->source;
    page_put(page, TONE_BAD, "%s", human_count(overview->problems, "problem").text);
    page_line(page, TONE_PLAIN, ": %s: %s: %s", first->kind, subject, first->message);
}

typedef void status_form(struct report *report, struct page *page, const struct overview *overview,
                         const GArray *findings);

static int put_status(struct report *report, struct page *page, status_form *for_a_person, struct error *err) {
    struct overview overview;
    overview_gather(report, &overview);
    g_autoptr(GArray) findings = overview_findings(report, &overview);
    TRY(report_check(report, err));
    (page->style.json ? put_json : for_a_person)(report, page, &overview, findings);
    TRY(report_check(report, err));
    return overview.problems > 0;
}

int report_status(struct report *report, struct page *page, struct error *err) {
    return put_status(report, page, put_text, err);
}

int report_health(struct report *report, struct page *page, struct error *err) {
    return put_status(report, page, put_health, err);
}
