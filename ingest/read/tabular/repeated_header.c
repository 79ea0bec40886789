#include "ingest/read/tabular/repeated_header.h"

#include "ingest/read/input/lines.h"

#include <stdlib.h>

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

size_t announcement_length(struct span text) {
    if (text.len < 9 || text.data[0] != '#' || g_ascii_strncasecmp((const char *)text.data, "#fields", 7) != 0 ||
        (text.data[7] != ':' && text.data[7] != '\t'))
        return 0;
    return text.len - trim_start((struct span){text.data + 8, text.len - 8}).len;
}

/* A second file's byte-order mark hides the quotes of its first name from the parser. */
static struct span as_name(struct span cell) {
    if (cell.len > 3 && memcmp(cell.data, BYTE_ORDER_MARK, 3) == 0) {
        size_t quoted = cell.len > 4 && cell.data[3] == '"' && cell.data[cell.len - 1] == '"';
        cell = (struct span){cell.data + 3 + quoted, cell.len - 3 - 2 * quoted};
    }
    size_t skipped = announcement_length(cell);
    return trim_end(trim_start(skipped ? (struct span){cell.data + skipped, cell.len - skipped} : cell));
}

static int compare_names(const void *left, const void *right) {
    const struct span *a = left, *b = right;
    if (a->len != b->len)
        return a->len < b->len ? -1 : 1;
    return g_ascii_strncasecmp((const char *)a->data, (const char *)b->data, a->len);
}

/* For text that is not empty. The two cases of a letter are 32 apart, so they give one bit. */
static uint32_t sieve_bit(struct span text) {
    return UINT32_C(1) << (text.len * 5 + text.data[text.len - 1]) % 32;
}

static void learn_names(struct header_search *search, const struct row_builder *builder) {
    search->layout = builder->batch.layout;
    search->names.len = 0;
    memset(search->sieve, 0, sizeof search->sieve);
    search->sieve['#'] = search->sieve[(uint8_t)BYTE_ORDER_MARK[0]] = UINT32_MAX;
    for (size_t i = 0; i < builder->width; i++) {
        struct span written = span_of(builder->columns[i]->name), name = as_name(written);
        if (name.len == 0)
            continue;
        search->sieve[written.data[0] | 0x20] |= sieve_bit(written);
        search->sieve[name.data[0] | 0x20] |= sieve_bit(name);
        buf_append(&search->names, &name, sizeof name);
    }
    if (search->names.len)
        qsort(search->names.data, search->names.len / sizeof(struct span), sizeof(struct span), compare_names);
}

static const struct span *find_name(const struct header_search *search, struct span name) {
    return bsearch(&name, search->names.data, search->names.len / sizeof name, sizeof name, compare_names);
}

/* The first row from `row` on that has a name in this column, or `end`. */
static size_t next_name(const struct header_search *search, const struct column *column, size_t row, size_t end) {
    const uint8_t *tags = column->tags;
    const struct span *cells = column->spans;
#pragma GCC unroll 4
    for (; row < end; row++)
        if (tags[row] != TAG_NULL && cells[row].len &&
            G_UNLIKELY(search->sieve[cells[row].data[0] | 0x20] & sieve_bit(cells[row])) &&
            find_name(search, as_name(cells[row])))
            break;
    return row;
}

enum row_kind { ROW_RECORD, ROW_SAME_HEADER, ROW_OTHER_HEADER };

static struct span cell_at(const struct column *column, size_t row) {
    return column->tags[row] == TAG_NULL ? span_of("") : as_name(column->spans[row]);
}

/* Whether it has two words or more and no value, although the records have one. */
static bool is_unlike_records(const struct header_search *search, const struct row_builder *builder, size_t row) {
    size_t words = 0, column = search->head->value_column;
    if (column >= builder->width || cell_classify(cell_at(builder->columns[column], row)).kind != CELL_WORDS)
        return false;
    for (size_t i = 0; i < builder->width; i++) {
        enum cell_category kind = cell_classify(cell_at(builder->columns[i], row)).kind;
        if (kind >= CELL_NUMBER)
            return false;
        words += kind == CELL_WORDS;
    }
    return words > 1;
}

/* Most of a header's cells are names: two different ones at least, and not only single letters, which may be codes. */
static enum row_kind judge_row(const struct header_search *search, const struct row_builder *builder, size_t row,
                               bool likely) {
    size_t filled = 0, named = 0, longest = 0;
    const struct span *first = NULL;
    bool varied = false, same = row >= builder->rescued->length || builder->rescued->tags[row] == TAG_NULL;
    for (size_t i = 0; i < builder->width; i++) {
        const struct column *column = builder->columns[i];
        struct span cell = cell_at(column, row);
        struct span own = as_name(span_of(column->name));
        const struct span *name = cell.len ? find_name(search, cell) : NULL;
        if (!name && cell_classify(cell).kind >= CELL_NUMBER)
            return ROW_RECORD;
        same = same && compare_names(&cell, &own) == 0;
        filled += cell.len > 0;
        if (!name || (!same && cell_classify(cell).kind >= CELL_NUMBER))
            continue;
        named++;
        longest = MAX(longest, name->len);
        varied = varied || (first && name != first);
        first = first ? first : name;
    }
    bool plain = varied && longest > 1 && 2 * named > filled;
    if (same)
        return plain || likely ? ROW_SAME_HEADER : ROW_RECORD;
    bool is_set_apart =
        longest > 1 && filled > 1 && !search->head->is_double_spaced && search->follows_gap(search->reader, row);
    return plain || is_set_apart || (likely && named > 0 && is_unlike_records(search, builder, row)) ? ROW_OTHER_HEADER
                                                                                                     : ROW_RECORD;
}

static bool is_all_null(const struct row_builder *builder, size_t row) {
    for (size_t i = 0; i < builder->width; i++)
        if (builder->columns[i]->tags[row] != TAG_NULL)
            return false;
    return true;
}

/* Another table need share no name with the first. It shows by words where the records have values, after a gap. */
static ssize_t find_other_table(const struct header_search *search, const struct row_builder *builder) {
    if (search->head->value_column >= builder->width || search->head->is_double_spaced)
        return -1;
    const struct column *column = builder->columns[search->head->value_column];
    for (size_t row = 0; row + 1 < builder->rows; row++)
        if (G_UNLIKELY(column->tags[row] != TAG_NULL && column->spans[row].len && column->spans[row].data[0] >= 'A') &&
            search->follows_gap(search->reader, row) && is_unlike_records(search, builder, row) &&
            judge_row(search, builder, row, false) == ROW_RECORD && !is_all_null(builder, row + 1))
            return (ssize_t)row;
    return -1;
}

ssize_t repeated_headers_remove(struct header_search *search, struct row_builder *builder, bool starts_append) {
    if (search->layout != builder->batch.layout)
        learn_names(search, builder);
    ssize_t other = find_other_table(search, builder);
    if (search->names.len == 0 || other >= 0)
        return other;
    bool *repeats = NULL;
    /* Only two columns are searched: another header has one of the names there. */
    const struct column *first = builder->columns[0], *second = builder->columns[builder->width > 1];
    for (size_t row = 0, in_first = 0; row < builder->rows; row++) {
        if (in_first <= row)
            in_first = next_name(search, first, row, builder->rows);
        if ((row = next_name(search, second, row, in_first)) == builder->rows)
            break;
        enum row_kind kind = judge_row(search, builder, row, starts_append && row == 0);
        if (kind == ROW_OTHER_HEADER)
            return (ssize_t)row;
        if (kind == ROW_SAME_HEADER) {
            repeats = repeats ? repeats : arena_alloc(&builder->arena, builder->rows * sizeof *repeats);
            repeats[row] = true;
            if (search->starts_section)
                search->starts_section(search->reader, row);
        }
    }
    if (repeats)
        row_builder_remove_rows(builder, repeats);
    return -1;
}
