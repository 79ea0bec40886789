#include "ingest/read/csv/scan.h"

#include "ingest/read/input/lines.h"
#include "ingest/simd/simd.h"

enum { RUN_BLOCKS = 64 };

bool csv_can_scan(const struct csv_dialect *dialect) {
    return dialect->sep.len == 1 && !csv_splits_at_nul(dialect) && !dialect->merges_spaces && !dialect->quoted_lines &&
           (dialect->line_sep.len <= 1 || span_equal(dialect->line_sep, span_of("\r\n")));
}

/* Writes, for each bit of `marks`, `base` plus the number of `ends` before it. Like simd_places, it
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

/* The masks of a run of blocks. Each step over them is a small loop of its own, which keeps its values in registers. */
struct block_run {
    size_t count;
    uint64_t ends[RUN_BLOCKS], line_ends[RUN_BLOCKS], quotes[RUN_BLOCKS], doubled[RUN_BLOCKS];
    uint64_t odd_inside[RUN_BLOCKS], odd_outside[RUN_BLOCKS]; /* what the scan cannot take, by where it stands */
};

/* What one run tells the next: each is bit 63 of a mask, moved to bit 0. */
struct carries {
    uint64_t inside, closing, may_open;
};

/* Returns whether there is a quote. */
SIMD_INLINE bool mark_characters(enum simd_level level, const struct csv_dialect *d, const uint8_t *text,
                                 struct block_run *run) {
    const uint8_t feed = d->line_sep.len == 1 ? d->line_sep.data[0] : '\n', back = d->line_sep.len == 1 ? feed : '\r';
    const uint8_t sep = d->sep.data[0], quote = (uint8_t)d->quote;
    uint64_t quoting = d->quote == CSV_NONE ? 0 : UINT64_MAX, any_quote = 0;
    for (size_t i = 0, count = run->count; i < count; i++, text += SIMD_BLOCK) {
        uint64_t line_ends = simd_equal(level, text, feed) | simd_equal(level, text, back);
        uint64_t ends = simd_equal(level, text, sep) | line_ends, quotes = simd_equal(level, text, quote) & quoting;
        run->ends[i] = ends;
        run->line_ends[i] = line_ends;
        run->quotes[i] = quotes;
        any_quote |= quotes;
    }
    return any_quote != 0;
}

static bool has_odd_characters(const struct csv_dialect *d) {
    return d->escape != CSV_NONE || !d->multi_line || d->line_sep.len == 2;
}

SIMD_INLINE void mark_odd_characters(enum simd_level level, const struct csv_dialect *d, struct span text, size_t at,
                                     struct block_run *run) {
    for (size_t i = 0; i < run->count; i++, at += SIMD_BLOCK) {
        const uint8_t *block = text.data + at;
        run->odd_inside[i] = (d->escape == CSV_NONE ? 0 : simd_equal(level, block, (uint8_t)d->escape)) |
                             (d->multi_line && !csv_is_seldom_quoted(d) ? 0 : run->line_ends[i]);
        run->odd_outside[i] = d->escapes_unquoted ? simd_equal(level, block, (uint8_t)d->escape) : 0;
        if (d->line_sep.len != 2)
            continue;
        /* With lineSep=\r\n, a CR or an LF by itself is data. */
        uint64_t feeds = simd_equal(level, block, '\n'), backs = run->line_ends[i] & ~feeds;
        uint64_t feed_follows = at + SIMD_BLOCK < text.len && block[SIMD_BLOCK] == '\n';
        uint64_t before_feed = (feeds >> 1 | feed_follows << 63) & simd_first_bits(text.len - at - 1);
        run->odd_outside[i] |= (backs & ~before_feed) | (feeds & ~(backs << 1 | (at > 0 && block[-1] == '\r')));
    }
}

/* Drops the ends that are inside quotes. Cuts the run at the first thing that the scan cannot take, and returns its
 * mask, or 0. */
SIMD_INLINE uint64_t follow_quotes(enum simd_level level, struct block_run *run, bool has_odd,
                                   struct carries *carries) {
    struct carries carry = *carries;
    for (size_t i = 0, count = run->count; i < count; i++) {
        uint64_t quotes = run->quotes[i], breaks = run->ends[i];
        uint64_t inside = simd_prefix_xor(level, quotes) ^ -carry.inside, ends = breaks & ~inside;
        uint64_t opening = quotes & inside, closing = quotes & ~inside, after_closing = closing << 1 | carry.closing;
        uint64_t odd = (opening & ~(ends << 1 | carry.may_open | after_closing)) | (after_closing & ~(breaks | quotes));
        if (has_odd)
            odd |= (run->odd_inside[i] & inside) | (run->odd_outside[i] & ~inside);
        carry = (struct carries){inside >> 63, closing >> 63, ends >> 63};
        run->ends[i] = ends;
        run->doubled[i] = opening & after_closing;
        if (G_UNLIKELY(odd)) {
            run->ends[i] &= (odd - 1) & ~odd;
            run->count = i + 1;
            return odd;
        }
    }
    *carries = carry;
    return 0;
}

SIMD_INLINE bool scan_at(enum simd_level level, const struct csv_dialect *d, struct span text,
                         struct csv_index *index) {
    uint32_t *first = index->starts + 1, *starts = first, *lines = index->lines, *doubles = index->doubled;
    struct carries carries = {.may_open = 1};
    struct block_run run;
    uint64_t odd = 0;
    bool has_odd = has_odd_characters(d), quoted = false;
    /* The first runs are short, since a file with many odd records starts a scan after each. */
    for (size_t at = 0, most = 2; at < text.len && !odd; most = MIN(2 * most, RUN_BLOCKS)) {
        run.count = MIN((text.len - at + SIMD_BLOCK - 1) / SIMD_BLOCK, most);
        quoted |= mark_characters(level, d, text.data + at, &run);
        if (has_odd || (quoted && csv_is_seldom_quoted(d))) {
            mark_odd_characters(level, d, text, at, &run);
            odd = follow_quotes(level, &run, true, &carries);
        } else if (quoted) {
            odd = follow_quotes(level, &run, false, &carries);
        }
        uint64_t in_text = simd_first_bits(text.len - at - (run.count - 1) * SIMD_BLOCK);
        run.ends[run.count - 1] &= in_text;
        odd &= in_text;
        carries.may_open = run.ends[run.count - 1] >> 63;
        for (size_t i = 0; i < run.count; i++, at += SIMD_BLOCK) {
            uint64_t ends = run.ends[i], line_ends = run.line_ends[i] & ends, doubled = quoted ? run.doubled[i] : 0;
            uint32_t field = (uint32_t)(starts - first);
            if (doubled)
                doubles = write_ranks(doubled, ends, field, doubles);
            if (!ends)
                continue;
            starts = simd_places(level, ends, (uint32_t)at + 1, starts);
            lines = write_ranks(line_ends, ends, field + 1, lines);
        }
    }
    index->line_count = (size_t)(lines - index->lines);
    index->doubled_count = (size_t)(doubles - index->doubled);
    index->quoted = quoted;
    return odd != 0;
}
SIMD_DISPATCH_WIDE(static, bool, scan, (const struct csv_dialect *d, struct span text, struct csv_index *index),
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
                            size_t count, struct row_builder *builder) {
    uint32_t previous = UINT32_MAX;
    for (size_t row = 0; index->doubled_done < index->doubled_count; index->doubled_done++) {
        uint32_t field = index->doubled[index->doubled_done];
        while (row < count && field >= firsts[row] + builder->width)
            row++;
        if (row == count)
            return;
        if (field >= firsts[row] && field != previous) {
            struct span *span = &builder->columns[field - firsts[row]]->spans[builder->rows + row];
            *span = csv_unescape(dialect, *span, &builder->arena);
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
              const uint32_t *firsts, size_t count, struct row_builder *builder) {
    if (count == 0)
        return;
    row_builder_reserve(builder, count);
    size_t fields = firsts[count - 1] + builder->width - firsts[0];
    bool sparse = 2 * (size_t)(index->starts[firsts[0] + fields] - index->starts[firsts[0]]) < 3 * fields;
    for (size_t i = 0; i < builder->width; i++) {
        struct span *spans = builder->columns[i]->spans + builder->rows;
        uint8_t *tags = builder->columns[i]->tags + builder->rows;
        if (sparse)
            fill_sparse_column(text, index->starts + i, firsts, count, dialect->quote, spans, tags);
        else if (index->quoted)
            fill_column(text, index->starts + i, firsts, count, (uint8_t)dialect->quote, spans, tags);
        else
            fill_column(text, index->starts + i, firsts, count, CSV_NONE, spans, tags);
        if (dialect->trim_start || dialect->trim_end)
            trim_unquoted(dialect, text, index->starts + i, firsts, count, spans, tags);
    }
    resolve_doubled(dialect, index, firsts, count, builder);
    for (size_t row = 0; row < count; row++)
        builder->positions[builder->rows + row] = position + index->starts[firsts[row]];
    builder->rows += count;
}
