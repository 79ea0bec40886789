/* The story of one delivery. */
#include "state/ledger/schema.h"
#include "state/report/advice.h"
#include "state/report/human.h"
#include "state/report/panel.h"
#include "state/report/reports.h"

enum { EARLIER_SHOWN = 8, EVENTS_SHOWN = 40, MOMENT_COLUMN = 35 };

struct timeline_entry {
    int64_t time;
    const char *kind, *detail;
};

struct story {
    struct report *report;
    const struct shown *shown;
    const char *verdict;
    GArray *moments;
    size_t earlier_count;
    struct shown earlier[EARLIER_SHOWN];
    bool more_earlier;
    struct advice advice;
};

static void add_moment(struct story *story, int64_t time, const char *kind, const char *detail) {
    if (time > 0)
        g_array_append_vals(story->moments, &(struct timeline_entry){time, kind, detail ? detail : ""}, 1);
}

static int by_time(const void *a, const void *b) {
    int64_t first = ((const struct timeline_entry *)a)->time, second = ((const struct timeline_entry *)b)->time;
    return (first > second) - (first < second);
}

static const char *describe_reading(struct report *report, const struct shown *shown) {
    AUTO_BUF text = {0};
    buf_printf(&text, "as %s", shown->dialect);
    if (shown->start > 0)
        buf_printf(&text, ", from byte %s on", human_number(shown->start).text);
    if (shown->rescued_rows > 0)
        buf_printf(&text, "; %s with values in _rescued_data", human_count(shown->rescued_rows, "row").text);
    if (shown->rescued_rows > 0 && shown->rescued_columns)
        buf_printf(&text, " (%s)", shown->rescued_columns);
    if (shown->corrupt_rows > 0)
        buf_printf(&text, "; %s in _corrupt_record", human_count(shown->corrupt_rows, "row").text);
    if (shown->dropped_rows > 0)
        buf_printf(&text, "; %s dropped", human_count(shown->dropped_rows, "row").text);
    g_autoptr(sqlite3_stmt) query =
        report_query(report, "SELECT key, json_extract(value, '$.failed') FROM json_each(?)", "t", shown->expectations);
    while (report_next(report, query))
        buf_printf(&text, "; %s failed expect.%s", human_count(query_number(query, 1), "row").text,
                   query_text(query, 0));
    return arena_strdup(&report->arena, buf_text(&text));
}

static void gather_moments(struct story *story) {
    struct report *report = story->report;
    const struct shown *shown = story->shown;
    struct phrase size = human_size(MAX(shown->size, 0));
    if (shown->container > 0 && !shown->is_reload) {
        add_moment(
            story, shown->close_time, "arrived",
            report_printf(report, "in %s",
                          report_text(report, "SELECT path FROM delivery WHERE number = ?", "i", shown->container)));
    } else if (shown->was_listed) {
        add_moment(story, shown->discovery_time, "found", report_printf(report, "by a listing, with %s", size.text));
    } else if (!shown->is_reload || shown->close_time > shown->discovery_time) {
        add_moment(story, shown->discovery_time, "written",
                   shown->writer ? report_printf(report, "by %s", shown->writer) : NULL);
        add_moment(story, shown->state == STATE_WRITING ? 0 : shown->close_time, "closed",
                   report_printf(report, "with %s", size.text));
    }
    if (shown->state == STATE_SPLIT)
        add_moment(story, shown->processed_time, "split", NULL);
    if (shown->dialect)
        add_moment(story,
                   shown->commit_time > 0 ? MIN(shown->processed_time, shown->commit_time) : shown->processed_time,
                   "read", describe_reading(report, shown));
    if (shown->state != STATE_DUPLICATE && shown->state != STATE_SPLIT && shown->table_version >= 0)
        add_moment(
            story, shown->commit_time, "committed",
            report_printf(report, "%s to %s, version %" G_GINT64_FORMAT, human_count(MAX(shown->rows, 0), "row").text,
                          report_text(report, "SELECT location FROM target WHERE target = ?", "i", shown->target),
                          shown->table_version));
    if (shown->archive_mode)
        add_moment(story, shown->archive_time, shown->move_location ? "moved" : "deleted",
                   shown->move_location ? report_printf(report, "to %s", shown->move_location) : "by clean-up");
    g_autoptr(sqlite3_stmt) query =
        report_query(report, "SELECT time, kind, detail FROM event WHERE delivery = ? ORDER BY time DESC LIMIT ?", "in",
                     shown->number, EVENTS_SHOWN);
    while (report_next(report, query))
        add_moment(story, query_number(query, 0), arena_strdup(&report->arena, query_text(query, 1)),
                   arena_strdup(&report->arena, query_text(query, 2)));
    g_array_sort(story->moments, by_time);
}

static void gather_earlier(struct story *story) {
    struct shown earlier = *story->shown;
    while (earlier.earlier && shown_by_number(story->report, earlier.earlier, &earlier)) {
        story->more_earlier = story->earlier_count == EARLIER_SHOWN;
        if (story->more_earlier)
            break;
        story->earlier[story->earlier_count++] = earlier;
    }
}

/* The path's previous version, if its rows are in the table beside this one's. */
static const struct shown *rival_of(const struct story *story) {
    bool within_own = story->shown->state == STATE_DUPLICATE || story->shown->start > 0 || story->shown->continues;
    if (!state_is_committed(story->shown->state))
        return NULL;
    for (const struct shown *earlier = story->earlier; earlier < story->earlier + story->earlier_count; earlier++) {
        if (earlier->state != STATE_LOADED || earlier->start > 0 || !g_str_equal(earlier->path, story->shown->path))
            continue;
        if (!within_own && earlier->rows > 0)
            return earlier;
        within_own = earlier->continues;
    }
    return NULL;
}

static bool is_on_its_way(const struct shown *shown) {
    return shown->stage == STAGE_READY;
}

static const char *verdict_on_owed(struct report *report, const struct shown *shown) {
    if (!shown->table)
        return report->origin.keeper ? "it is about to be split into its parts"
                                     : "it is split into its parts when landfs next runs";
    const char *problem = report_text(report, "SELECT problem FROM target WHERE target = ?", "i", shown->target);
    if (problem)
        return report_printf(report, "it is kept for %s, which cannot be loaded now: %s", shown->table, problem);
    return report_printf(report,
                         report->origin.keeper ? "it is on its way to %s" : "it loads into %s when landfs next runs",
                         shown->table);
}

static const char *verdict_on(struct report *report, const struct shown *shown) {
    const char *reason = shown_reason(shown), *own = NULL;
    if (shown->state == STATE_WRITING)
        own = report_printf(report, "opened %s; it loads once its writer has closed it",
                            human_age(shown->discovery_time).text);
    else if (is_on_its_way(shown))
        own = verdict_on_owed(report, shown);
    else if (shown->state == STATE_SPLIT)
        own = report_printf(report, "split into %s", shown_parts_summary(report, shown));
    else if (shown->stage == STAGE_ADOPTED)
        own = report_printf(report, "another tool loaded it into %s", shown->table);
    else if (shown->state == STATE_LOADED)
        own = report_printf(report, "%s %s in %s",
                            human_count(MAX(shown->rows, 0), shown->start > 0 ? "appended row" : "row").text,
                            shown->rows == 1 ? "is" : "are", shown->table);
    else if (shown->state == STATE_DUPLICATE && !reason)
        own = "the same bytes were loaded before, so no rows were added";
    if (own && reason)
        return report_printf(report, "%s; %s", own, reason);
    return own ? own : reason ? reason : "no reason was recorded";
}

static void gather_advice(struct story *story) {
    struct report *report = story->report;
    const struct shown *shown = story->shown, *rival = rival_of(story);
    if (rival) {
        story->verdict = report_printf(report, "%s, beside %s of an earlier version", story->verdict,
                                       human_count(rival->rows, "row").text);
        advice_add(&story->advice, "if this one corrects it, take the earlier rows out",
                   command_on_file(report, "retract", rival, NULL));
    }
    advise_on(report, shown, &story->advice);
    if (shown->state == STATE_SPLIT)
        advice_add(&story->advice, "take the rows of all its parts out",
                   command_on_file(report, "retract", shown, NULL));
    if (shown->state == STATE_LOADED && shown->rows > 0)
        advice_add(&story->advice, "take this one's rows out", command_on_file(report, "retract", shown, NULL));
    if (is_on_its_way(shown) && !report->origin.keeper)
        advice_add(&story->advice, "start landfs", command_to_start(report));
}

static void put_earlier(const struct story *story, struct page *page) {
    page_newline(page);
    g_autoptr(Panel) panel = panel_new(page);
    panel_column(panel, "EARLIER (UTC)", PANEL_WHOLE);
    panel_column(panel, "ID", PANEL_WHOLE);
    panel_column(panel, "STATE", PANEL_WHOLE);
    panel_column(panel, "ROWS", PANEL_NUMBER);
    panel_column(panel, "NOTE", PANEL_TEXT);
    for (const struct shown *earlier = story->earlier; earlier < story->earlier + story->earlier_count; earlier++) {
        panel_cell(panel, TONE_PLAIN, human_time(MAX(earlier->discovery_time, 0)).text);
        panel_cell(panel, TONE_PLAIN, report_printf(story->report, "@%s", earlier->id));
        panel_cell(panel, shown_tone(earlier->state), state_name(earlier->state));
        panel_cell(panel, TONE_PLAIN, earlier->state == STATE_LOADED ? human_number(MAX(earlier->rows, 0)).text : NULL);
        panel_cell(panel, TONE_PLAIN,
                   !g_str_equal(earlier->path, story->shown->path) ? earlier->path
                   : earlier->reason                               ? earlier->reason
                   : earlier->start > 0                            ? "appended"
                                                                   : NULL);
    }
    panel_print(panel);
    if (story->more_earlier)
        page_line(page, TONE_FAINT, "There are more; `landfs why @ID` goes further back.");
}

static void put_parts(const struct story *story, struct page *page) {
    page_newline(page);
    g_autoptr(Panel) panel = panel_new(page);
    panel_column(panel, "PART", PANEL_PATH);
    panel_column(panel, "STATE", PANEL_WHOLE);
    panel_column(panel, "TABLE", PANEL_WHOLE);
    panel_column(panel, "ROWS", PANEL_NUMBER);
    panel_column(panel, "NOTE", PANEL_TEXT);
    for (struct shown part = {0}; shown_next_part(story->report, story->shown, &part);) {
        panel_cell(panel, TONE_PLAIN, part.path);
        panel_cell(panel, shown_tone(part.state), state_name(part.state));
        panel_cell(panel, TONE_PLAIN, part.table);
        panel_cell(panel, TONE_PLAIN, part.state == STATE_LOADED ? human_number(MAX(part.rows, 0)).text : NULL);
        panel_cell(panel, TONE_PLAIN, part.reason ? part.reason : part.start > 0 ? "appended" : NULL);
    }
    panel_print(panel);
}

static void put_text(const struct story *story, struct page *page) {
    const struct shown *shown = story->shown;
    page_put(page, TONE_STRONG, "%s", shown->path);
    page_line(page, TONE_FAINT, "  @%s", shown->id);
    const char *state = state_name(shown->state);
    bool says_state = g_str_has_prefix(story->verdict, state);
    page_put(page, shown_tone(shown->state), "%s%s", state, says_state ? "" : ": ");
    page_paragraph(page, 2, "%s", story->verdict + (says_state ? strlen(state) : 0));
    page_newline(page);
    for (guint i = 0; i < story->moments->len; i++) {
        const struct timeline_entry *moment = &g_array_index(story->moments, struct timeline_entry, i);
        page_put(page, TONE_FAINT, "%s UTC", human_time(moment->time).text);
        page_put(page, TONE_PLAIN, " %s%s", moment->kind, *moment->detail ? " " : "");
        page_paragraph(page, MOMENT_COLUMN, "%s", moment->detail);
    }
    if (shown->state == STATE_SPLIT)
        put_parts(story, page);
    if (story->earlier_count)
        put_earlier(story, page);
    if (story->advice.count)
        page_newline(page);
    advice_put(page, 0, &story->advice);
}

static void put_json(const struct story *story, struct page *page) {
    page_begin(page);
    shown_put_members(page, story->report, story->shown);
    page_string(page, "summary", story->verdict);
    page_open(page, "timeline", '[');
    for (guint i = 0; i < story->moments->len; i++) {
        const struct timeline_entry *moment = &g_array_index(story->moments, struct timeline_entry, i);
        page_open(page, NULL, '{');
        page_time(page, "time", moment->time);
        page_string(page, "event", moment->kind);
        page_string(page, "detail", moment->detail);
        page_close(page, '}');
    }
    page_close(page, ']');
    page_open(page, "earlier", '[');
    for (size_t i = 0; i < story->earlier_count; i++) {
        page_open(page, NULL, '{');
        shown_put_members(page, story->report, &story->earlier[i]);
        page_close(page, '}');
    }
    page_close(page, ']');
    page_open(page, "parts", '[');
    for (struct shown part = {0}; shown_next_part(story->report, story->shown, &part);) {
        page_open(page, NULL, '{');
        shown_put_members(page, story->report, &part);
        page_close(page, '}');
    }
    page_close(page, ']');
    advice_put_json(page, &story->advice);
    page_end(page);
}

int report_why(struct report *report, const struct shown *shown, struct page *page, struct error *err) {
    g_autoptr(GArray) moments = g_array_new(false, false, sizeof(struct timeline_entry));
    struct story story = {report, shown, verdict_on(report, shown), .moments = moments};
    gather_moments(&story);
    gather_earlier(&story);
    gather_advice(&story);
    TRY(report_check(report, err));
    (page->style.json ? put_json : put_text)(&story, page);
    return shown_needs_attention(shown);
}
