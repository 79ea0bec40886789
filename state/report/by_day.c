#include "state/report/advice.h"
#include "state/report/human.h"
#include "state/report/panel.h"
#include "state/report/reports.h"

enum { DAYS = 14, BAR_CELLS = 20 };
enum day_measure { FILES, BYTES, ROWS, RESCUED, CORRUPT, PROBLEMS, COMMITS, MEASURES };

struct days {
    int64_t first, count; /* since the epoch; the last is today */
    int64_t figures[DAYS][MEASURES];
};

static void read_days(struct report *report, int64_t target, struct days *days) {
    int64_t today = report->now / G_TIME_SPAN_DAY;
    int64_t earliest =
        report_number(report, "SELECT coalesce(min(day), ?) FROM day WHERE target = ?", "ii", today, target);
    *days = (struct days){.first = CLAMP(earliest, today - DAYS + 1, today)};
    days->count = today - days->first + 1;
    g_autoptr(sqlite3_stmt) query =
        report_query(report,
                     "SELECT files, bytes, rows, rescued_rows, corrupt_rows, problems, commits, day FROM day"
                     " WHERE target = ? AND day BETWEEN ? AND ?",
                     "iii", target, days->first, today);
    while (report_next(report, query))
        for (int measure = 0; measure < MEASURES; measure++)
            days->figures[query_number(query, MEASURES) - days->first][measure] = sqlite3_column_int64(query, measure);
}

static const char *date_in(const struct phrase *day) {
    return strchr(day->text, ' ') + 1;
}

static void put_json(struct page *page, const char *table, const struct days *days) {
    static const char *const names[MEASURES] = {"files",        "bytes",    "rows",   "rescued_rows",
                                                "corrupt_rows", "problems", "commits"};
    for (int64_t i = 0; i < days->count; i++) {
        struct phrase day = human_day((days->first + i) * G_TIME_SPAN_DAY);
        page_begin(page);
        page_string(page, "table", table);
        page_string(page, "day", date_in(&day));
        for (int measure = 0; measure < MEASURES; measure++)
            page_number(page, names[measure], days->figures[i][measure]);
        page_end(page);
    }
}

static void put_bar(struct panel *panel, int64_t rows, int64_t most) {
    static const char *const parts[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    int eighths = rows > 0 ? MAX((int)((double)rows / (double)most * BAR_CELLS * 8), 1) : 0;
    AUTO_BUF bar = {0};
    for (int cell = 0; cell < eighths / 8; cell++)
        buf_append_text(&bar, "█");
    buf_append_text(&bar, parts[eighths % 8]);
    panel_cell_bytes(panel, TONE_GOOD, buf_span(&bar));
}

static void put_chart(struct page *page, const char *table, const struct days *days) {
    int64_t most = 1;
    for (int64_t i = 0; i < days->count; i++)
        most = MAX(most, days->figures[i][ROWS]);
    page_line(page, TONE_STRONG, "%s", table);
    g_autoptr(Panel) panel = panel_new(page);
    panel_column(panel, "DAY (UTC)", PANEL_WHOLE);
    panel_column(panel, "FILES", PANEL_NUMBER);
    panel_column(panel, "ROWS", PANEL_NUMBER);
    panel_column(panel, "", PANEL_WHOLE);
    panel_column(panel, "RESCUED", PANEL_NUMBER);
    panel_column(panel, "CORRUPT", PANEL_NUMBER);
    panel_column(panel, "BAD FILES", PANEL_NUMBER);
    for (int64_t i = 0; i < days->count; i++) {
        const int64_t *figures = days->figures[i];
        enum tone tone = figures[FILES] ? TONE_PLAIN : TONE_FAINT;
        panel_cell(panel, tone, human_day((days->first + i) * G_TIME_SPAN_DAY).text);
        panel_cell(panel, tone, human_number(figures[FILES]).text);
        panel_cell(panel, tone, human_number(figures[ROWS]).text);
        put_bar(panel, figures[ROWS], most);
        for (int measure = RESCUED; measure <= PROBLEMS; measure++)
            panel_cell(panel, figures[measure] ? TONE_WARNING : TONE_FAINT,
                       figures[measure] ? human_number(figures[measure]).text : "-");
    }
    panel_print(panel);
    page_newline(page);
}

int report_by_day(struct report *report, const char *table, struct page *page, struct error *err) {
    int64_t only = 0;
    if (table)
        TRY(report_find_table(report, table, &only, err));
    g_autoptr(sqlite3_stmt) query =
        report_query(report, "SELECT target, name FROM target WHERE ? IN (0, target) ORDER BY name", "i", only);
    while (report_next(report, query)) {
        struct days days;
        read_days(report, query_number(query, 0), &days);
        (page->style.json ? put_json : put_chart)(page, query_text(query, 1), &days);
    }
    if (!page->style.json) {
        struct phrase yesterday = human_day(report->now - G_TIME_SPAN_DAY);
        struct advice advice = {0};
        advice_add(
            &advice, "the files behind a day",
            command_on_source(report, "files", "--since", report_printf(report, "%s UTC", date_in(&yesterday)), NULL));
        advice_put(page, 0, &advice);
    }
    return report_check(report, err);
}
