/* Fixed-width files with line ends. Positions count characters, unless a copybook makes them bytes. */
#include "ingest/read/fixed/record.h"
#include "ingest/read/fixed/short_lines.h"
#include "ingest/read/format.h"
#include "ingest/read/input/lines.h"

enum { SAMPLED_BYTES = 64 << 10 };

struct fixed_lines {
    struct fixed_cells cells;
    struct buf line_sep, comment, preamble;
    struct lines lines;
    struct buf offsets; /* uint32_t: where each character of a line starts */
    struct read_facts *facts;
    size_t least_len; /* of a line that has as many fields as its neighbours */
    bool as_is, counts_bytes;
};

static void fixed_lines_destroy(void *state) {
    struct fixed_lines *fixed = state;
    fixed_cells_free(&fixed->cells);
    buf_free(&fixed->line_sep);
    buf_free(&fixed->comment);
    buf_free(&fixed->preamble);
    buf_free(&fixed->lines.spans);
    buf_free(&fixed->offsets);
    g_free(fixed);
}

static int fixed_lines_create(const struct options *options, void **state, struct error *err) {
    struct fixed_lines *fixed = g_new0(struct fixed_lines, 1);
    unescape_option(options->line_sep, &fixed->line_sep);
    unescape_option(options->comment, &fixed->comment);
    int rc = fixed_cells_init(&fixed->cells, options, err);
    if (rc < 0)
        fixed_lines_destroy(fixed);
    else
        *state = fixed;
    return rc;
}

static bool is_record(const struct fixed_lines *fixed, struct span line) {
    return !line_is_empty(line) &&
           !(fixed->comment.len && starts_with(line.data, line.data + line.len, buf_span(&fixed->comment)));
}

/* Every piece of a file is judged by the same lines, the first. */
static int sample_lengths(struct fixed_lines *fixed, struct stream *stream, struct error *err) {
    TRY(stream_fill(stream, SAMPLED_BYTES, err));
    struct line_lengths sample = {0};
    const uint8_t *at = stream->data, *end = at + MIN(stream->len, SAMPLED_BYTES), *stop;
    while (sample.count < SAMPLED_LINES && at < end && (stop = line_find_end(fixed->lines.sep, at, end)) < end) {
        struct span line = {at, (size_t)(stop - at)};
        if (is_record(fixed, line))
            line_lengths_add(&sample, line, fixed->counts_bytes);
        at = stop + line_end_at(fixed->lines.sep, stop, end);
    }
    fixed->least_len = line_lengths_least(&sample, &fixed->cells.layout);
    return 0;
}

static int fixed_lines_open(void *state, const struct read_request *request, struct stream *stream,
                            struct read_facts *facts, struct error *err) {
    struct fixed_lines *fixed = state;
    fixed->facts = facts;
    fixed->as_is = request->as_is;
    /* COBOL's sizes are in bytes, which a stream that is converted no longer has. */
    fixed->counts_bytes = fixed->cells.options->copybook && !stream_knows_encoding(stream);
    fixed->preamble.len = 0;
    lines_open(&fixed->lines, stream, request->growing);
    TRY(stream_fill(stream, 5, err));
    if (stream->len > 4 && !stream->data[0] && stream->data[1] && memmem(stream->data + 2, 3, "\0\0", 2))
        return error_set(err, ERR_BAD_DATA,
                         "it starts with the descriptor of a record; set recordFormat=V, or recordFormat=VB");
    fixed->lines.sep = buf_span(&fixed->line_sep);
    TRY(lines_notice_next_line(stream, fixed->cells.options->encoding, &fixed->lines.sep, err));
    TRY(lines_skip(stream, fixed->lines.sep, fixed_rows_to_skip(fixed->cells.options), &fixed->preamble, err));
    TRY(sample_lengths(fixed, stream, err));
    facts->preamble = fixed->preamble.len ? buf_text(&fixed->preamble) : NULL;
    facts->appendable = facts->splittable = true;
    facts->begin = facts->end = stream->position;
    return 0;
}

static int fixed_lines_select(void *state, int64_t begin, int64_t end, bool exact, struct error *err) {
    struct fixed_lines *fixed = state;
    TRY(lines_select(&fixed->lines, begin, end, exact, err));
    fixed->facts->begin = fixed->facts->end = fixed->lines.stream->position;
    return 0;
}

SIMD_INLINE uint64_t character_starts(enum simd_level level, const uint8_t *block) {
    uint8_t flipped[SIMD_BLOCK];
    for (int i = 0; i < SIMD_BLOCK; i++)
        flipped[i] = block[i] ^ 0x80;
    return ~simd_below(level, flipped, 0x40);
}

/* Only as far as the layout reaches. */
SIMD_INLINE struct fixed_record index_characters(enum simd_level level, struct fixed_lines *fixed, struct span line) {
    size_t most = MIN(line.len, fixed->cells.layout.record.len);
    uint32_t *offsets = (uint32_t *)buf_reserve(&fixed->offsets, (most + 2 * SIMD_BLOCK) * sizeof *offsets);
    uint32_t *next = offsets;
    for (size_t at = 0; at < line.len && next <= offsets + most; at += SIMD_BLOCK)
        next = simd_places(level, character_starts(level, line.data + at) & simd_first_bits(line.len - at),
                           (uint32_t)at, next);
    *next = (uint32_t)line.len;
    return (struct fixed_record){line, MIN((size_t)(next - offsets), most), offsets, .is_line = true};
}

/* Spares the text fields of `columns` a walk. */
SIMD_INLINE void read_columns(enum simd_level level, struct fixed_cells *cells, const struct fixed_record *record) {
    const struct fixed_field *layout = &cells->layout.record;
    for (size_t i = 0; i < layout->count; i++) {
        struct fixed_field *field = &layout->fields[i];
        if (field->kind == FIXED_TEXT)
            row_builder_set_text(&cells->builder, i,
                                 fixed_trim_at(level, fixed_slice(record, field->start, field->len)));
        else
            fixed_read_number(cells, record, field);
    }
    if (record->offsets[record->len] < record->bytes.len)
        fixed_rescue_rest(cells, record, layout->len);
}

SIMD_INLINE int add_line_at(enum simd_level level, struct fixed_lines *fixed, size_t index, struct error *err) {
    struct fixed_cells *cells = &fixed->cells;
    struct span line = lines_get(&fixed->lines, index);
    struct fixed_record record = fixed->counts_bytes ? (struct fixed_record){line, line.len, .is_line = true}
                                                     : index_characters(level, fixed, line);
    int64_t position = lines_position(&fixed->lines, index);
    bool cut = fixed->lines.unterminated && index + 1 == fixed->lines.count && record.len < cells->layout.record.len;
    if (cut && !fixed->as_is)
        return stream_fail(fixed->lines.stream, position, err, ERR_CUT,
                           "the last line has %zu of %zu characters and no line end", record.len,
                           cells->layout.record.len);
    if (record.offsets && !cells->options->copybook)
        read_columns(level, cells, &record);
    else if (fixed_read_record(cells, &record, err) < 0)
        return error_prefix(err, ERR_BAD_DATA, "line %" G_GINT64_FORMAT, stream_line(fixed->lines.stream, position));
    if ((cut || record.len < fixed->least_len) && cells->builder.corrupt->length <= cells->builder.rows)
        row_builder_mark_corrupt(&cells->builder, line,
                                 cut ? "the last line is short and has no line end"
                                     : "the line stops before a field that the other lines have");
    row_builder_end_row(&cells->builder, position);
    return 0;
}
SIMD_DISPATCH(static, int, add_line, (struct fixed_lines * fixed, size_t index, struct error *err), (fixed, index, err))

static int fixed_lines_next(void *state, const struct column_batch **batch, struct error *err) {
    struct fixed_lines *fixed = state;
    struct lines *lines = &fixed->lines;
    struct row_builder *builder = &fixed->cells.builder;
    fixed_begin(&fixed->cells);
    do {
        TRY(lines_take(lines, fixed_row_limit(&fixed->cells), err));
        for (size_t i = 0; i < lines->count; i++) {
            if (is_record(fixed, lines_get(lines, i)))
                TRY(add_line(fixed, i, err));
        }
    } while (builder->rows == 0 && lines->count > 0);
    fixed->facts->end = lines->stream->position;
    *batch = fixed_finish(&fixed->cells);
    return builder->rows > 0;
}

const struct format_reader fixed_lines_reader = {
    .name = "fixed",
    .input = INPUT_TEXT,
    .create = fixed_lines_create,
    .destroy = fixed_lines_destroy,
    .open = fixed_lines_open,
    .select = fixed_lines_select,
    .next = fixed_lines_next,
};
