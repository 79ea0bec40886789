#include "state/report/grid.h"

#include "base/arena.h"
#include "base/escape.h"

enum { GAP = 2, NARROWEST_CUT = 14, SPILL_CELLS = 20000 };
static const char ellipsis[] = "…";

struct cell {
    struct span text;
    int width;
    enum tone tone;
};

struct grid_column {
    enum grid_fit fit;
    int widest, width;
};

struct grid {
    struct page *page;
    GArray *columns, *cells;
    struct arena texts;
    struct buf escaped;
};

struct grid *grid_new(struct page *page) {
    struct grid *grid = g_new0(struct grid, 1);
    grid->page = page;
    grid->columns = g_array_new(false, false, sizeof(struct grid_column));
    grid->cells = g_array_new(false, false, sizeof(struct cell));
    return grid;
}

void grid_free(struct grid *grid) {
    if (!grid)
        return;
    g_array_unref(grid->columns);
    g_array_unref(grid->cells);
    arena_free(&grid->texts);
    buf_free(&grid->escaped);
    g_free(grid);
}

static struct grid_column *column_at(const struct grid *grid, size_t at) {
    return &g_array_index(grid->columns, struct grid_column, at);
}

void grid_column(struct grid *grid, const char *title, enum grid_fit fit) {
    g_array_append_vals(grid->columns, &(struct grid_column){.fit = fit}, 1);
    grid_cell(grid, TONE_STRONG, title);
}

void grid_cell_bytes(struct grid *grid, enum tone tone, struct span text) {
    grid->escaped.len = 0;
    escape_printable(&grid->escaped, text);
    struct cell cell = {arena_copy(&grid->texts, buf_span(&grid->escaped)), text_width(buf_span(&grid->escaped)), tone};
    struct grid_column *column = column_at(grid, grid->cells->len % grid->columns->len);
    column->widest = MAX(column->widest, cell.width);
    g_array_append_val(grid->cells, cell);
}

void grid_cell(struct grid *grid, enum tone tone, const char *text) {
    grid_cell_bytes(grid, tone, span_of(text ? text : ""));
}

static int capped_width(const struct grid_column *column, int cap) {
    return column->fit == GRID_TEXT || column->fit == GRID_PATH ? MIN(column->widest, cap) : column->widest;
}

static int64_t total_width(const struct grid *grid, size_t count, int cap) {
    int64_t total = -GAP;
    for (size_t i = 0; i < count; i++)
        total += capped_width(column_at(grid, i), cap) + GAP;
    return total;
}

/* Sets the widths, and returns how many columns there is room for. */
static size_t fit_columns(struct grid *grid) {
    int room = grid->page->style.width, cap = room ? room : G_MAXINT;
    size_t count = room ? 1 : grid->columns->len;
    while (count < grid->columns->len && total_width(grid, count + 1, NARROWEST_CUT) <= room)
        count++;
    while (room && cap > NARROWEST_CUT && total_width(grid, count, cap) > room)
        cap--;
    for (size_t i = 0; i < count; i++)
        column_at(grid, i)->width = capped_width(column_at(grid, i), cap);
    return count;
}

/* The longest start, or end, of a cell that is no wider than `width`. */
static struct span cut(struct cell cell, int width, bool keep_end) {
    size_t at = 0;
    for (int passed = 0; at < cell.text.len; at += g_utf8_skip[cell.text.data[at]]) {
        int next = passed + text_width((struct span){cell.text.data + at, 1});
        if (keep_end ? cell.width - passed <= width : next > width)
            break;
        passed = next;
    }
    return keep_end ? (struct span){cell.text.data + at, cell.text.len - at} : (struct span){cell.text.data, at};
}

static void print_row(const struct grid *grid, const struct cell *cells, size_t count) {
    int owed = 0; /* blanks are put only before text, so that no line ends in them */
    for (size_t i = 0; i < count; i++) {
        const struct grid_column *column = column_at(grid, i);
        struct cell cell = cells[i];
        const char *before = "", *after = "";
        if (cell.width > column->width) {
            cell.text = cut(cell, column->width - 1, column->fit == GRID_PATH);
            cell.width = text_width(cell.text) + 1;
            *(column->fit == GRID_PATH ? &before : &after) = ellipsis;
        }
        int spare = column->width - cell.width, left = column->fit == GRID_NUMBER ? spare : 0;
        owed += left;
        if (cell.width > 0) {
            page_put(grid->page, TONE_PLAIN, "%*s", owed, "");
            page_put(grid->page, cell.tone, "%s%.*s%s", before, SPAN_PRINTF(cell.text), after);
            owed = 0;
        }
        owed += spare - left + GAP;
    }
    page_newline(grid->page);
}

size_t grid_print(struct grid *grid) {
    if (grid->columns->len == 0)
        return 0;
    size_t count = fit_columns(grid);
    for (size_t at = 0; at + grid->columns->len <= grid->cells->len; at += grid->columns->len)
        print_row(grid, &g_array_index(grid->cells, struct cell, at), count);
    g_array_set_size(grid->cells, 0);
    arena_reset(&grid->texts);
    return grid->columns->len - count;
}

int grid_spill(struct grid *grid, struct error *err) {
    if (grid->cells->len >= SPILL_CELLS)
        grid_print(grid);
    return page_spill(grid->page, err);
}
