/* Lists of deliveries: `files`, and the summary of `load` and `wait`. */
#include "state/ledger/schema.h"
#include "state/report/human.h"
#include "state/report/overview.h"
#include "state/report/panel.h"
#include "state/report/reports.h"

enum { STEP_ROWS = 1000, FEW_FILES = 20000, FILES_ADVISED = 10 };

struct files_walk {
    struct report *report;
    struct page *page;
    unsigned states;
    int64_t target, since;
    void (*visit)(struct files_walk *walk, const struct shown *shown);
    struct panel *panel;
    int64_t count;
};

/* The condition on the parameters 1 to 3. Few deliveries that are not at rest are found by their index, and sorted;
 * any others by going through the ledger in order. */
static char *condition_of(const struct files_walk *walk) {
    AUTO_BUF stored = {0};
    int64_t count = 0;
    for (enum delivery_state state = 0; state < STATE_COUNT; state++) {
        if (!(walk->states >> state & 1))
            continue;
        count += state_is_lasting(state) ? FEW_FILES : report_tally(walk->report, state);
        buf_printf(&stored, "%s%d", stored.len ? "," : "", state == STATE_LOADING ? STATE_READY : state);
    }
    g_autofree char *indexed = g_strdup_printf(
        "number IN (SELECT number FROM delivery WHERE state IN (%s) AND due IS NOT NULL) AND", buf_text(&stored));
    return g_strdup_printf(
        "WHERE %s ?1 >> shown_state & 1 AND ?2 IN (0, target)"
        " AND max(coalesce(discovery_time, 0), coalesce(close_time, 0), coalesce(commit_time, 0)) >= ?3",
        count < FEW_FILES ? indexed : "");
}

/* `last` is as in struct file_filter. */
static int walk_files(struct files_walk *walk, int64_t last, struct error *err) {
    struct report *report = walk->report;
    g_autofree char *condition = condition_of(walk);
    g_autofree char *find_start =
        g_strdup_printf("SELECT number FROM shown %s ORDER BY number DESC LIMIT 1 OFFSET ?4", condition);
    g_autofree char *step = g_strdup_printf("%s%s AND number > ?4 ORDER BY number LIMIT ?5",
                                            walk->page->style.json ? SHOWN_SELECT_FIELDS : SHOWN_SELECT, condition);
    int64_t after = last ? report_number(report, find_start, "niii", walk->states, walk->target, walk->since, last) : 0;
    for (int rows = STEP_ROWS; rows == STEP_ROWS;) {
        sqlite3_stmt *query =
            report_query(report, step, "niiin", walk->states, walk->target, walk->since, after, STEP_ROWS);
        for (rows = 0; report_next(report, query); rows++) {
            struct shown shown;
            shown_read(query, &shown);
            after = shown.number;
            walk->visit(walk, &shown);
        }
        sqlite3_finalize(query);
        report_renew(report);
        TRY(report_check(report, err));
        TRY(walk->panel ? panel_spill(walk->panel, err) : page_spill(walk->page, err));
    }
    return 0;
}

static void add_remark(struct buf *note, const char *text) {
    buf_printf(note, "%s%s", note->len ? "; " : "", text);
}

static void describe(struct report *report, struct buf *note, const struct shown *shown) {
    if (shown_reason(shown))
        add_remark(note, shown_reason(shown));
    if (shown->state == STATE_SPLIT)
        add_remark(note, shown_parts_summary(report, shown));
    if (shown->adds_to)
        add_remark(note, "sent again");
    if (shown->state == STATE_LOADED && shown->start > 0)
        add_remark(note, "appended");
    if (shown->rescued_rows > 0) {
        add_remark(note, human_number(shown->rescued_rows).text);
        buf_printf(note, " rescued%s%s", shown->rescued_columns ? ": " : "",
                   shown->rescued_columns ? shown->rescued_columns : "");
    }
    if (shown->corrupt_rows > 0) {
        add_remark(note, human_number(shown->corrupt_rows).text);
        buf_append_text(note, " corrupt");
    }
    if (shown->archive_mode)
        add_remark(note, shown->move_location ? "archived" : "deleted");
    if (shown->writer && !note->len)
        buf_printf(note, "by %s", shown->writer);
    if (!shown->is_latest) {
        add_remark(note, "@");
        buf_append_text(note, shown->id);
    }
}

static void list_file(struct files_walk *walk, const struct shown *shown) {
    walk->count++;
    if (!walk->panel) {
        shown_put_json(walk->page, walk->report, shown);
        return;
    }
    AUTO_BUF note = {0};
    describe(walk->report, &note, shown);
    int64_t time = shown->close_time > 0 ? shown->close_time : MAX(shown->discovery_time, 0);
    panel_cell(walk->panel, TONE_PLAIN, walk->page->style.width ? human_age(time).text : human_time(time).text);
    panel_cell(walk->panel, shown_tone(shown->state), state_name(shown->state));
    panel_cell(walk->panel, TONE_PLAIN, shown->size < 0 ? NULL : human_size(shown->size).text);
    panel_cell(walk->panel, TONE_PLAIN,
               shown->state == STATE_LOADED && shown->rows >= 0 ? human_number(shown->rows).text : NULL);
    panel_cell(walk->panel, TONE_PLAIN, shown->path);
    panel_cell_bytes(walk->panel, TONE_PLAIN, buf_span(&note));
}

int report_files(struct report *report, const struct file_filter *filter, struct page *page, struct error *err) {
    struct files_walk walk = {report, page, filter->states ? filter->states : (1U << STATE_COUNT) - 1,
                              .since = filter->since, .visit = list_file};
    if (filter->table)
        TRY(report_find_table(report, filter->table, &walk.target, err));
    if (page->style.json)
        return walk_files(&walk, filter->last, err);
    g_autoptr(Panel) panel = walk.panel = panel_new(page);
    panel_column(panel, page->style.width ? "ARRIVED" : "ARRIVED (UTC)", PANEL_WHOLE);
    panel_column(panel, "STATE", PANEL_WHOLE);
    panel_column(panel, "SIZE", PANEL_NUMBER);
    panel_column(panel, "ROWS", PANEL_NUMBER);
    panel_column(panel, "PATH", PANEL_PATH);
    panel_column(panel, "NOTE", PANEL_TEXT);
    TRY(walk_files(&walk, filter->last, err));
    if (walk.count > 0)
        panel_print(panel);
    if (page->style.width)
        page_line(page, TONE_FAINT, "%s.%s", human_count(walk.count, "delivery").text,
                  walk.count ? " `landfs why FILE` tells the story of one, and what to do." : "");
    return 0;
}

static void put_outcome(struct report *report, const struct shown *shown, bool with_advice, struct page *page) {
    if (page->style.json) {
        shown_put_json(page, report, shown);
        return;
    }
    const char *reason = shown_reason(shown);
    page_put(page, shown_tone(shown->state), "%s ", state_name(shown->state));
    if (shown->state == STATE_LOADED)
        page_paragraph(page, 2, "%s: %s in %s%s%s", shown->path, human_count(MAX(shown->rows, 0), "row").text,
                       shown->table, shown->rescued_rows > 0 ? ", some with rescued values" : "",
                       shown->corrupt_rows > 0 ? ", some corrupt" : "");
    else
        page_paragraph(page, 2, "%s%s%s", shown->path, reason ? ": " : "", reason ? reason : "");
    struct advice advice = {0};
    if (with_advice && (shown_needs_attention(shown) || shown->stage == STAGE_DISMISSED))
        advise_on(report, shown, &advice);
    advice_put(page, 2, &advice);
}

bool report_outcome(struct report *report, const struct shown *shown, struct page *page) {
    if (shown->state != STATE_SPLIT) {
        put_outcome(report, shown, true, page);
        return shown_needs_attention(shown);
    }
    bool needs_attention = false;
    for (struct shown part = {0}; shown_next_part(report, shown, &part);)
        needs_attention |= report_outcome(report, &part, page);
    return needs_attention;
}

static void list_if_in_need(struct files_walk *walk, const struct shown *shown) {
    if (shown_needs_attention(shown))
        put_outcome(walk->report, shown, walk->count++ < FILES_ADVISED, walk->page);
}

struct summary {
    int64_t files, duplicates, bytes, rows, rescued_rows, corrupt_rows, commits, duration;
    int64_t dropped_rows; /* -1 if unknown */
};

static void put_summary_json(struct page *page, const struct summary *summary, const struct overview *overview) {
    page_begin(page);
    page_number(page, "loaded", summary->files);
    page_number(page, "duplicate", summary->duplicates);
    page_number(page, "failed", overview->total.files[STATE_FAILED]);
    page_number(page, "incomplete", overview->total.files[STATE_INCOMPLETE]);
    page_number(page, "without_marker", overview->without_marker);
    page_number(page, "ignored", overview->total.files[STATE_IGNORED]);
    page_number(page, "bytes", summary->bytes);
    page_number(page, "rows", summary->rows);
    page_number(page, "rescued_rows", summary->rescued_rows);
    page_number(page, "corrupt_rows", summary->corrupt_rows);
    page_number(page, "dropped_rows", summary->dropped_rows);
    page_number(page, "commits", summary->commits);
    page_seconds(page, "seconds", summary->duration);
    page_end(page);
}

static void put_summary_line(struct page *page, const struct summary *summary, const struct overview *overview) {
    bool whole_ledger = summary->duration < 0;
    page_put(page, TONE_STRONG, "%s%s, %s", whole_ledger ? "Loaded so far: " : "Loaded ",
             human_count(summary->files, "file").text, human_count(summary->rows, "row").text);
    if (!whole_ledger && summary->files > 0)
        page_put(page, TONE_PLAIN, " (%s in %s)", human_size(summary->bytes).text,
                 human_duration(summary->duration).text);
    page_put(page, summary->rescued_rows || summary->corrupt_rows ? TONE_WARNING : TONE_PLAIN,
             "; %s rescued, %s corrupt", human_count(summary->rescued_rows, "row").text,
             human_number(summary->corrupt_rows).text);
    if (summary->dropped_rows > 0)
        page_put(page, TONE_WARNING, ", %s dropped", human_number(summary->dropped_rows).text);
    page_put(page, TONE_PLAIN, "; %s ignored", human_count(overview->total.files[STATE_IGNORED], "file").text);
    const char *names[] = {"duplicate", "failed", "incomplete", "without a marker"};
    int64_t counts[] = {summary->duplicates, overview->total.files[STATE_FAILED],
                        overview->total.files[STATE_INCOMPLETE], overview->without_marker};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (counts[i] > 0)
            page_put(page, i ? TONE_BAD : TONE_PLAIN, ", %s %s", human_number(counts[i]).text, names[i]);
    page_line(page, TONE_PLAIN, ".");
}

int report_summary(struct report *report, const struct keeper_status *run, int64_t duration, struct page *page,
                   struct error *err) {
    struct overview overview;
    overview_gather(report, &overview);
    const struct figures *all = &overview.total;
    unsigned states = (all->files[STATE_FAILED] > 0) << STATE_FAILED |
                      (all->files[STATE_INCOMPLETE] > 0) << STATE_INCOMPLETE |
                      (overview.without_marker > 0) << STATE_WAITING;
    struct files_walk walk = {report, page, states, .visit = list_if_in_need};
    if (states)
        TRY(walk_files(&walk, 0, err));
    TRY(report_check(report, err));
    struct summary summary = {all->files[STATE_LOADED],
                              all->files[STATE_DUPLICATE],
                              all->loaded_bytes,
                              all->rows,
                              all->rescued_rows,
                              all->corrupt_rows,
                              all->commits,
                              -1,
                              -1};
    if (run)
        summary = (struct summary){run->loaded_files, run->duplicate_files, run->done_bytes, run->rows,
                                   run->rescued_rows, run->corrupt_rows,    run->commits,    duration,
                                   run->dropped_rows};
    (page->style.json ? put_summary_json : put_summary_line)(page, &summary, &overview);
    return walk.count > 0;
}
