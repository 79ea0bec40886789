#include "state/report/documents.h"

#include "base/units.h"
#include "state/report/human.h"
#include "state/report/panel.h"
#include "state/report/reports.h"

static int write_readme(struct report *report, int64_t target, struct page *page, struct error *err) {
    (void)report, (void)target, (void)err;
    buf_append_text(&page->text,
                    "landfs loads each file that is written into this mount into a Delta Lake table, once.\n"
                    "This directory shows how that is going. It is read-only and always current.\n"
                    "\n"
                    "  status           start here: problems first, each with the command that mends it\n"
                    "  status.json      the same for programs\n"
                    "  files.csv        every delivery (one finished version of one file); files.jsonl too\n"
                    "  metrics          for Prometheus\n"
                    "  tables/NAME/     schema, schema.json, history, options\n"
                    "\n"
                    "There is a tree of paths for each state. Each entry tells that file's story: try `ls -R failed`.\n"
                    "\n"
                    "  writing/         open for writing\n"
                    "  waiting/         closed; waiting for the settle time, its marker or its job\n"
                    "  ready/           owed to its table\n"
                    "  loading/         in a batch\n"
                    "  loaded/          its rows are in the table\n"
                    "  duplicate/       the same bytes were loaded before\n"
                    "  incomplete/      its writer did not finish; kept, no rows\n"
                    "  failed/          it could not be read, or broke a rule; kept, no rows\n"
                    "  ignored/         it matched an ignore rule, or is of no known format\n"
                    "  withdrawn/       deleted or rewritten before it was ready, dismissed, or retracted\n"
                    "  split/           its members, sheets or record types are deliveries of their own\n"
                    "\n"
                    "`landfs help` lists the commands.\n");
    return 0;
}

static int write_status(struct report *report, int64_t target, struct page *page, struct error *err) {
    (void)target;
    return report_status(report, page, err);
}

static int write_metrics(struct report *report, int64_t target, struct page *page, struct error *err) {
    (void)target;
    return report_metrics(report, &page->text, err);
}

/* The text that the query finds was made safe for a terminal, or is JSON. */
static int write_stored(struct report *report, const char *sql, int64_t target, struct page *page, struct error *err) {
    const char *text = report_text(report, sql, "i", target);
    buf_append_text(&page->text, text ? text : "");
    if (text && *text && !g_str_has_suffix(text, "\n"))
        page_newline(page);
    return report_check(report, err);
}

static int write_schema(struct report *report, int64_t target, struct page *page, struct error *err) {
    return write_stored(report,
                        page->style.json ? "SELECT coalesce(schema_json, 'null') FROM target WHERE target = ?"
                                         : "SELECT schema_text FROM target WHERE target = ?",
                        target, page, err);
}

static int write_options(struct report *report, int64_t target, struct page *page, struct error *err) {
    return write_stored(
        report,
        "SELECT group_concat(iif(section = '', '', '[' || section || ']' || char(10)) || options, char(10))"
        " FROM feed WHERE target = ? AND extra = ''",
        target, page, err);
}

/* The columns that are new, or of another type, in each version that changed the schema. */
static void put_schema_changes(struct report *report, int64_t target, struct page *page) {
    g_autoptr(Panel) panel = panel_new(page);
    panel_column(panel, "VERSION", PANEL_NUMBER);
    for (const char *const *title = (const char *[]){"TIME", "NEW OR CHANGED COLUMN", "TYPE", "FIRST IN", NULL}; *title;
         title++)
        panel_column(panel, *title, PANEL_TEXT);
    g_autoptr(sqlite3_stmt) versions = report_query(report,
                                                    "SELECT version, time, schema_json, lag(schema_json) OVER (ORDER "
                                                    "BY version) FROM schema_change WHERE target = ?",
                                                    "i", target);
    while (report_next(report, versions)) {
        g_autoptr(sqlite3_stmt) columns = report_query(
            report,
            "SELECT json_extract(value, '$.name'), coalesce(json_extract(value, '$.type.type'), json_extract(value, "
            "'$.type')), " FIELD_ORIGIN
            " FROM json_each(?, '$.fields') WHERE value NOT IN (SELECT value FROM json_each(?, '$.fields'))",
            "tt", query_text(versions, 2), query_text(versions, 3));
        while (report_next(report, columns)) {
            char time[TIME_TEXT_SIZE];
            panel_cell(panel, TONE_PLAIN, query_text(versions, 0));
            panel_cell(panel, TONE_PLAIN, format_time(query_number(versions, 1), time));
            for (int column = 0; column < 3; column++)
                panel_cell(panel, TONE_PLAIN, query_text(columns, column));
        }
    }
    panel_print(panel);
}

static void put_commits(struct report *report, int64_t target, struct page *page) {
    g_autoptr(Panel) panel = panel_new(page);
    panel_column(panel, "VERSION", PANEL_NUMBER);
    panel_column(panel, "TIME", PANEL_TEXT);
    for (const char *const *title =
             (const char *[]){"FILES", "ROWS", "RESCUED", "CORRUPT", "SIZE", "TOOK", "AFTER CLOSE", NULL};
         *title; title++)
        panel_column(panel, *title, PANEL_NUMBER);
    g_autoptr(sqlite3_stmt) query = report_query(
        report,
        "SELECT version, time, files, rows, rescued_rows, corrupt_rows, bytes, duration, latency FROM history"
        " WHERE target = ? ORDER BY version",
        "i", target);
    while (report_next(report, query)) {
        char time[TIME_TEXT_SIZE];
        panel_cell(panel, TONE_PLAIN, query_text(query, 0));
        panel_cell(panel, TONE_PLAIN, format_time(query_number(query, 1), time));
        for (int column = 2; column <= 5; column++)
            panel_cell(panel, TONE_PLAIN, query_text(query, column));
        panel_cell(panel, TONE_PLAIN, human_size(query_number(query, 6)).text);
        panel_cell(panel, TONE_PLAIN, human_duration(query_number(query, 7)).text);
        panel_cell(panel, TONE_PLAIN, human_duration(query_number(query, 8)).text);
    }
    panel_print(panel);
}

static int write_history(struct report *report, int64_t target, struct page *page, struct error *err) {
    put_schema_changes(report, target, page);
    page_newline(page);
    put_commits(report, target, page);
    return report_check(report, err);
}

const struct document top_documents[] = {
    {"README", write_readme, false},
    {"status", write_status, false},
    {"status.json", write_status, true},
    {"metrics", write_metrics, false},
    {"files.csv", NULL, false},
    {"files.jsonl", NULL, true},
    {0},
};

const struct document table_documents[] = {
    {"schema", write_schema, false},
    {"schema.json", write_schema, true},
    {"history", write_history, false},
    {"options", write_options, false},
    {0},
};
