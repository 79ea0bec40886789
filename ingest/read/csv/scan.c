#include "ingest/read/csv/scan.h"

#include "ingest/read/lines.h"
#include "ingest/simd/simd.h"

enum { RUN_BLOCKS = 64 };

bool csv_can_scan(const struct csv_dialect *dialect) {
    return dialect->sep.len == 1 && (dialect->line_sep.len <= 1 || span_equal(dialect->line_sep, span_of("\r\n")));
}

/* What one block tells the next. */
struct carries {
    uint64_t inside, closing, may_open, back; /* bit 63 of a mask, moved to bit 0 */
    bool quoted, odd;
};

/* Given the block's separators and line ends, returns the bytes that are inside quotes, and adds to `odd`. */
SIMD_INLINE uint64_t follow_quotes(enum simd_level level, uint64_t quotes, uint64_t breaks, struct carries *carry,
                                   uint64_t *doubled, uint64_t *odd) {
    uint64_t inside = simd_prefix_xor(level, quotes) ^ -carry->inside;
    uint64_t opening = quotes & inside, closing = quotes & ~inside;
    uint64_t after_closing = closing << 1 | carry->closing;
    uint64_t may_open = (breaks & ~inside) << 1 | carry->may_open | after_closing;
    *odd |= (opening & ~may_open) | (after_closing & ~(breaks | quotes));
    *doubled = opening & after_closing;
    carry->inside = inside >> 63;
    carry->closing = closing >> 63;
    return inside;
}

/* Writes, for each bit of `marks`, `base` plus the number of `ends` before it. Like simd_positions, it
 * scribbles past what it writes. */
SIMD_INLINE uint32_t *write_ranks(uint64_t marks, uint64_t ends, uint32_t base, uint32_t *out) {
    uint32_t *end = out + simd_count(marks);
    do {
#pragma GCC unroll 2
        for (int i = 0; i < 2; i++) {
            out[i] = base + simd_count(ends & (marks - 1) & ~marks);
            marks &= marks - 1;
        }
        out += 2;
    } while (marks);
    return end;
}

/* With lineSep=\r\n, the CRs and LFs that are not such a pair. */
SIMD_INLINE uint64_t lone_line_ends(struct span rest, uint64_t feeds, uint64_t backs, struct carries *carry) {
    uint64_t next_block = rest.len > SIMD_BLOCK && rest.data[SIMD_BLOCK] == '\n';
    uint64_t before_feed = (feeds >> 1 | next_block << 63) & simd_first_bits(rest.len - 1);
    uint64_t after_back = backs << 1 | carry->back;
    carry->back = backs >> 63;
    return (backs & ~before_feed) | (feeds & ~after_back);
}

struct block_marks {
    uint64_t ends, line_ends, doubled;
};

/* Marks up to RUN_BLOCKS blocks of `text`, and returns how many; fewer once `carry->odd` is set. */
SIMD_INLINE size_t mark_run(enum simd_level level, const struct csv_dialect *d, struct span text, struct carries *carry,
                            struct block_marks *marks) {
    const bool pairs_only = d->line_sep.len == 2, single_line = !d->multi_line;
    const uint8_t feed = d->line_sep.len == 1 ? d->line_sep.data[0] : '\n', back = d->line_sep.len == 1 ? feed : '\r';
    const uint8_t sep = d->sep.data[0], quote = (uint8_t)d->quote;
    const uint64_t quoting = d->quote == CSV_NONE ? 0 : UINT64_MAX;
    const int escape = d->escape;
    size_t count = 0;
    for (size_t at = 0; at < text.len && count < RUN_BLOCKS; at += SIMD_BLOCK) {
        const uint8_t *block = text.data + at;
        uint64_t feeds = simd_equal(level, block, feed), backs = simd_equal(level, block, back);
        uint64_t line_ends = feeds | backs, ends = simd_equal(level, block, sep) | line_ends;
        uint64_t quotes = simd_equal(level, block, quote) & quoting, doubled = 0, inside = 0, odd = 0;
        if (quotes || carry->quoted) {
            carry->quoted = true;
            inside = follow_quotes(level, quotes, ends, carry, &doubled, &odd);
            if (escape != CSV_NONE)
                odd |= simd_equal(level, block, (uint8_t)escape) & inside;
            if (single_line)
                odd |= line_ends & inside;
        }
        if (pairs_only)
            odd |= lone_line_ends((struct span){block, text.len - at}, feeds, backs, carry) & ~inside;
        ends &= ~inside;
        carry->may_open = ends >> 63;
        marks[count++] = (struct block_marks){ends, line_ends, doubled};
        if (G_UNLIKELY(odd || text.len - at < SIMD_BLOCK)) {
            odd &= simd_first_bits(text.len - at);
            marks[count - 1].ends &= simd_first_bits(text.len - at) & (odd - 1) & ~odd;
            carry->odd = odd != 0;
            break;
        }
    }
    return count;
}

/* Marking and indexing are separate passes, since a load may have to wait for the address of every earlier store, and
 * the index's addresses depend on all of the marking. */
SIMD_INLINE bool scan_at(enum simd_level level, const struct csv_dialect *d, struct span text,
                         struct csv_index *index) {
    uint32_t *first = index->starts + 1, *starts = first, *lines = index->lines, *doubles = index->doubled;
    struct carries carry = {.may_open = 1};
    struct block_marks marks[RUN_BLOCKS + 1];
    for (size_t at = 0; at < text.len && !carry.odd;) {
        size_t count = mark_run(level, d, (struct span){text.data + at, text.len - at}, &carry, marks);
        marks[count] = (struct block_marks){0};
        struct block_marks next = marks[0];
        for (size_t i = 0; i < count; i++, at += SIMD_BLOCK) {
            struct block_marks block = next;
            next = marks[i + 1];
            uint32_t field = (uint32_t)(starts - first);
            if (block.doubled)
                doubles = write_ranks(block.doubled, block.ends, field, doubles);
            lines = write_ranks(block.line_ends & block.ends, block.ends, field + 1, lines);
            starts = simd_positions(block.ends, (uint32_t)at + 1, starts);
        }
    }
    index->line_count = (size_t)(lines - index->lines);
    index->doubled_count = (size_t)(doubles - index->doubled);
    index->quoted = carry.quoted;
    return carry.odd;
}
SIMD_DISPATCH(static, bool, scan, (const struct csv_dialect *d, struct span text, struct csv_index *index),
              (d, text, index))

void csv_index_free(struct csv_index *index) {
    g_free(index->starts);
    g_free(index->lines);
    g_free(index->doubled);
}

void csv_scan(const struct csv_dialect *dialect, struct span text, struct csv_index *index) {
    if (index->capacity < text.len + 2 * SIMD_BLOCK) {
        csv_index_free(index);
        index->capacity = MAX(text.len + 2 * SIMD_BLOCK, 2 * index->capacity);
        index->starts = g_new(uint32_t, index->capacity);
        index->lines = g_new(uint32_t, index->capacity);
        index->doubled = g_new(uint32_t, index->capacity);
    }
    index->starts[0] = 0;
    index->doubled_done = 0;
    index->stopped = scan(dialect, text, index);
}

/* `starts` is offset by the column's number, and `quote` is a constant where it is CSV_NONE. */
SIMD_INLINE void fill_column(const uint8_t *restrict text, const uint32_t *restrict starts,
                             const uint32_t *restrict firsts, size_t count, int quote, struct span *restrict spans,
                             uint8_t *restrict tags) {
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) {
        const uint32_t *bounds = starts + firsts[row];
        size_t start = bounds[0], len = bounds[1] - start - 1;
        size_t quoted = quote != CSV_NONE && text[start] == quote;
        spans[row] = (struct span){text + start + quoted, len - 2 * quoted};
        tags[row] = len != 0;
    }
}
_Static_assert(TAG_NULL == 0 && TAG_VALUE == 1, "a tag is written as a truth value");

/* Where most fields are empty, a branch is predictable, and the slots that it skips stay out of the cache. */
static void fill_sparse_column(const uint8_t *restrict text, const uint32_t *restrict starts,
                               const uint32_t *restrict firsts, size_t count, int quote, struct span *restrict spans,
                               uint8_t *restrict tags) {
    memset(tags, TAG_NULL, count);
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++)
        if (G_UNLIKELY((starts + 1)[firsts[row]] - starts[firsts[row]] > 1))
            fill_column(text, starts, firsts + row, 1, quote, spans + row, tags + row);
}

static void resolve_doubled(const struct csv_dialect *dialect, struct csv_index *index, const uint32_t *firsts,
                            size_t count, struct grid *grid) {
    uint32_t previous = UINT32_MAX;
    for (size_t row = 0; index->doubled_done < index->doubled_count; index->doubled_done++) {
        uint32_t field = index->doubled[index->doubled_done];
        while (row < count && field >= firsts[row] + grid->width)
            row++;
        if (row == count)
            return;
        if (field >= firsts[row] && field != previous) {
            struct span *span = &grid->columns[field - firsts[row]]->spans[grid->rows + row];
            *span = csv_unescape(dialect, *span, &grid->arena);
        }
        previous = field;
    }
}

static void trim_unquoted(const struct csv_dialect *dialect, const uint8_t *text, const uint32_t *starts,
                          const uint32_t *firsts, size_t count, struct span *spans, uint8_t *tags) {
    for (size_t row = 0; row < count; row++) {
        if (tags[row] == TAG_NULL || text[starts[firsts[row]]] == dialect->quote)
            continue;
        if (dialect->trim_start)
            spans[row] = trim_start(spans[row]);
        if (dialect->trim_end)
            spans[row] = trim_end(spans[row]);
        tags[row] = spans[row].len != 0;
    }
}

void csv_fill(const struct csv_dialect *dialect, const uint8_t *text, int64_t position, struct csv_index *index,
              const uint32_t *firsts, size_t count, struct grid *grid) {
    if (count == 0)
        return;
    grid_reserve(grid, count);
    size_t fields = firsts[count - 1] + grid->width - firsts[0];
    bool sparse = 2 * (size_t)(index->starts[firsts[0] + fields] - index->starts[firsts[0]]) < 3 * fields;
    for (size_t i = 0; i < grid->width; i++) {
        struct span *spans = grid->columns[i]->spans + grid->rows;
        uint8_t *tags = grid->columns[i]->tags + grid->rows;
        if (sparse)
            fill_sparse_column(text, index->starts + i, firsts, count, dialect->quote, spans, tags);
        else if (index->quoted)
            fill_column(text, index->starts + i, firsts, count, (uint8_t)dialect->quote, spans, tags);
        else
            fill_column(text, index->starts + i, firsts, count, CSV_NONE, spans, tags);
        if (dialect->trim_start || dialect->trim_end)
            trim_unquoted(dialect, text, index->starts + i, firsts, count, spans, tags);
    }
    resolve_doubled(dialect, index, firsts, count, grid);
    for (size_t row = 0; row < count; row++)
        grid->positions[grid->rows + row] = position + index->starts[firsts[row]];
    grid->rows += count;
}
