#include "state/report/panel.h"

#include "base/arena.h"
#include "base/escape.h"

enum { GAP = 2, NARROWEST_CUT = 14, SPILL_CELLS = 20000 };
static const char ellipsis[] = "…";

struct panel_entry {
    struct span text;
    int width;
    enum tone tone;
};

struct panel_column {
    enum panel_fit fit;
    int widest, width;
};

struct panel {
    struct page *page;
    GArray *columns, *cells;
    struct arena texts;
    struct buf escaped;
};

struct panel *panel_new(struct page *page) {
    struct panel *panel = g_new0(struct panel, 1);
    panel->page = page;
    panel->columns = g_array_new(false, false, sizeof(struct panel_column));
    panel->cells = g_array_new(false, false, sizeof(struct panel_entry));
    return panel;
}

void panel_free(struct panel *panel) {
    if (!panel)
        return;
    g_array_unref(panel->columns);
    g_array_unref(panel->cells);
    arena_free(&panel->texts);
    buf_free(&panel->escaped);
    g_free(panel);
}

static struct panel_column *column_at(const struct panel *panel, size_t at) {
    return &g_array_index(panel->columns, struct panel_column, at);
}

void panel_column(struct panel *panel, const char *title, enum panel_fit fit) {
    g_array_append_vals(panel->columns, &(struct panel_column){.fit = fit}, 1);
    panel_cell(panel, TONE_STRONG, title);
}

void panel_cell_bytes(struct panel *panel, enum tone tone, struct span text) {
    panel->escaped.len = 0;
    escape_printable(&panel->escaped, text);
    struct panel_entry cell = {arena_copy(&panel->texts, buf_span(&panel->escaped)),
                               text_width(buf_span(&panel->escaped)), tone};
    struct panel_column *column = column_at(panel, panel->cells->len % panel->columns->len);
    column->widest = MAX(column->widest, cell.width);
    g_array_append_val(panel->cells, cell);
}

void panel_cell(struct panel *panel, enum tone tone, const char *text) {
    panel_cell_bytes(panel, tone, span_of(text ? text : ""));
}

static int capped_width(const struct panel_column *column, int cap) {
    return column->fit == PANEL_TEXT || column->fit == PANEL_PATH ? MIN(column->widest, cap) : column->widest;
}

static int64_t total_width(const struct panel *panel, size_t count, int cap) {
    int64_t total = -GAP;
    for (size_t i = 0; i < count; i++)
        total += capped_width(column_at(panel, i), cap) + GAP;
    return total;
}

/* Sets the widths, and returns how many columns there is room for. */
static size_t fit_columns(struct panel *panel) {
    int room = panel->page->style.width, cap = room ? room : G_MAXINT;
    size_t count = room ? 1 : panel->columns->len;
    while (count < panel->columns->len && total_width(panel, count + 1, NARROWEST_CUT) <= room)
        count++;
    while (room && cap > NARROWEST_CUT && total_width(panel, count, cap) > room)
        cap--;
    for (size_t i = 0; i < count; i++)
        column_at(panel, i)->width = capped_width(column_at(panel, i), cap);
    return count;
}

/* The longest start, or end, of a cell that is no wider than `width`. */
static struct span cut(struct panel_entry cell, int width, bool keep_end) {
    size_t at = 0;
    for (int passed = 0; at < cell.text.len; at += g_utf8_skip[cell.text.data[at]]) {
        int next = passed + text_width((struct span){cell.text.data + at, 1});
        if (keep_end ? cell.width - passed <= width : next > width)
            break;
        passed = next;
    }
    return keep_end ? (struct span){cell.text.data + at, cell.text.len - at} : (struct span){cell.text.data, at};
}

static void print_row(const struct panel *panel, const struct panel_entry *cells, size_t count) {
    int owed = 0; /* blanks are put only before text, so that no line ends in them */
    for (size_t i = 0; i < count; i++) {
        const struct panel_column *column = column_at(panel, i);
        struct panel_entry cell = cells[i];
        const char *before = "", *after = "";
        if (cell.width > column->width) {
            cell.text = cut(cell, column->width - 1, column->fit == PANEL_PATH);
            cell.width = text_width(cell.text) + 1;
            *(column->fit == PANEL_PATH ? &before : &after) = ellipsis;
        }
        int spare = column->width - cell.width, left = column->fit == PANEL_NUMBER ? spare : 0;
        owed += left;
        if (cell.width > 0) {
            page_put(panel->page, TONE_PLAIN, "%*s", owed, "");
            page_put(panel->page, cell.tone, "%s%.*s%s", before, SPAN_PRINTF(cell.text), after);
            owed = 0;
        }
        owed += spare - left + GAP;
    }
    page_newline(panel->page);
}

size_t panel_print(struct panel *panel) {
    if (panel->columns->len == 0)
        return 0;
    size_t count = fit_columns(panel);
    for (size_t at = 0; at + panel->columns->len <= panel->cells->len; at += panel->columns->len)
        print_row(panel, &g_array_index(panel->cells, struct panel_entry, at), count);
    g_array_set_size(panel->cells, 0);
    arena_reset(&panel->texts);
    return panel->columns->len - count;
}

int panel_spill(struct panel *panel, struct error *err) {
    if (panel->cells->len >= SPILL_CELLS)
        panel_print(panel);
    return page_spill(panel->page, err);
}
