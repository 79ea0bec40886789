#include "ingest/read/rehead.h"

#include "ingest/read/lines.h"
#include "ingest/read/sample.h"

#include <stdlib.h>

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

/* A second file's byte-order mark hides the quotes of its first name from the parser. */
static struct span as_name(struct span cell) {
    if (cell.len > 3 && memcmp(cell.data, BYTE_ORDER_MARK, 3) == 0) {
        size_t quoted = cell.len > 4 && cell.data[3] == '"' && cell.data[cell.len - 1] == '"';
        cell = (struct span){cell.data + 3 + quoted, cell.len - 3 - 2 * quoted};
    }
    return trim_end(trim_start(cell));
}

static int compare_names(const void *left, const void *right) {
    const struct span *a = left, *b = right;
    if (a->len != b->len)
        return a->len < b->len ? -1 : 1;
    return g_ascii_strncasecmp((const char *)a->data, (const char *)b->data, a->len);
}

/* For text that is not empty. */
static uint8_t sieve_slot(struct span text) {
    return (uint8_t)((text.data[0] | 0x20) * 37 + (text.data[text.len - 1] | 0x20));
}

static uint32_t length_bit(struct span text) {
    return UINT32_C(1) << text.len % 32;
}

static void learn_names(struct rehead *rehead, const struct grid *grid) {
    rehead->layout = grid->batch.layout;
    rehead->names.len = 0;
    memset(rehead->sieve, 0, sizeof rehead->sieve);
    for (size_t i = 0; i < grid->width; i++) {
        struct span written = span_of(grid->columns[i]->name), name = as_name(written);
        if (name.len == 0)
            continue;
        rehead->sieve[sieve_slot(written)] |= length_bit(written);
        rehead->sieve[sieve_slot(name)] |= length_bit(name);
        buf_append(&rehead->names, &name, sizeof name);
    }
    if (rehead->names.len)
        qsort(rehead->names.data, rehead->names.len / sizeof(struct span), sizeof(struct span), compare_names);
}

static const struct span *find_name(const struct rehead *rehead, struct span name) {
    return bsearch(&name, rehead->names.data, rehead->names.len / sizeof name, sizeof name, compare_names);
}

/* The first row from `row` on that has a name in this column, or `end`. */
static size_t next_name(const struct rehead *rehead, const struct column *column, size_t row, size_t end) {
    const uint8_t *tags = column->tags;
    const struct span *cells = column->spans;
    for (; row < end; row++) {
        struct span cell = cells[row];
        if (tags[row] == TAG_NULL || cell.len == 0)
            continue;
        bool passes = rehead->sieve[sieve_slot(cell)] & length_bit(cell) || cell.data[0] == (uint8_t)BYTE_ORDER_MARK[0];
        if (G_UNLIKELY(passes) && find_name(rehead, as_name(cell)))
            break;
    }
    return row;
}

enum row_kind { ROW_RECORD, ROW_SAME_HEADER, ROW_OTHER_HEADER };

static struct span cell_at(const struct column *column, size_t row) {
    return column->tags[row] == TAG_NULL ? span_of("") : as_name(column->spans[row]);
}

static bool has_words_above_numbers(const struct grid *grid, size_t row) {
    for (size_t i = 0; i < grid->width && row + 1 < grid->rows; i++)
        if (cell_kind(cell_at(grid->columns[i], row)) == CELL_WORDS &&
            cell_kind(cell_at(grid->columns[i], row + 1)) >= CELL_NUMBER)
            return true;
    return false;
}

/* Most of a header's cells are names: two different ones at least, and not only single letters, which may be codes. */
static enum row_kind judge_row(const struct rehead *rehead, const struct grid *grid, size_t row, bool likely) {
    size_t filled = 0, named = 0, longest = 0;
    const struct span *first = NULL;
    bool varied = false, same = row >= grid->rescued->length || grid->rescued->tags[row] == TAG_NULL;
    for (size_t i = 0; i < grid->width; i++) {
        const struct column *column = grid->columns[i];
        struct span cell = cell_at(column, row);
        struct span own = as_name(span_of(column->name));
        const struct span *name = cell.len ? find_name(rehead, cell) : NULL;
        if (!name && cell_kind(cell) >= CELL_NUMBER)
            return ROW_RECORD;
        same = same && compare_names(&cell, &own) == 0;
        filled += cell.len > 0;
        if (!name || (!same && cell_kind(cell) >= CELL_NUMBER))
            continue;
        named++;
        longest = MAX(longest, name->len);
        varied = varied || (first && name != first);
        first = first ? first : name;
    }
    bool plain = varied && longest > 1 && 2 * named > filled;
    if (same)
        return plain || likely ? ROW_SAME_HEADER : ROW_RECORD;
    return plain || (likely && named > 0 && has_words_above_numbers(grid, row)) ? ROW_OTHER_HEADER : ROW_RECORD;
}

ssize_t rehead_sift(struct rehead *rehead, struct grid *grid, bool starts_append) {
    if (rehead->layout != grid->batch.layout)
        learn_names(rehead, grid);
    if (rehead->names.len == 0)
        return -1;
    bool *repeats = NULL;
    /* Only two columns are searched: another header has one of the names there. */
    const struct column *first = grid->columns[0], *second = grid->columns[grid->width > 1];
    for (size_t row = 0, in_first = 0; row < grid->rows; row++) {
        if (in_first <= row)
            in_first = next_name(rehead, first, row, grid->rows);
        if ((row = next_name(rehead, second, row, in_first)) == grid->rows)
            break;
        enum row_kind kind = judge_row(rehead, grid, row, starts_append && row == 0);
        if (kind == ROW_OTHER_HEADER)
            return (ssize_t)row;
        if (kind == ROW_SAME_HEADER) {
            repeats = repeats ? repeats : arena_alloc(&grid->arena, grid->rows * sizeof *repeats);
            repeats[row] = true;
        }
    }
    if (repeats)
        grid_remove_rows(grid, repeats);
    return -1;
}
