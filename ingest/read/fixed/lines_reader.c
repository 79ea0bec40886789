/* Fixed-width files with line ends. Positions count characters. */
#include "ingest/read/fixed/cells.h"
#include "ingest/read/format.h"
#include "ingest/read/lines.h"

enum { LINE_END_REACH = 64 << 10 };

struct fixed_lines {
    struct fixed_cells cells;
    struct buf line_sep, comment, preamble;
    struct lines lines;
    struct buf offsets; /* uint32_t: where each character of a line starts */
    struct read_facts *facts;
    bool as_is;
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

static int fixed_lines_open(void *state, const struct read_request *request, struct stream *stream,
                            struct read_facts *facts, struct error *err) {
    struct fixed_lines *fixed = state;
    struct span next_line = span_of("\xc2\x85");
    fixed->facts = facts;
    fixed->as_is = request->as_is;
    fixed->preamble.len = 0;
    lines_open(&fixed->lines, stream, request->growing);
    TRY(stream_fill(stream, LINE_END_REACH, err));
    /* EBCDIC has a line end of its own. */
    bool uses_next_line = fixed->cells.ebcdic && fixed->line_sep.len == 0 &&
                          memmem(stream->data, MIN(stream->len, LINE_END_REACH), next_line.data, next_line.len);
    fixed->lines.sep = uses_next_line ? next_line : buf_span(&fixed->line_sep);
    TRY(lines_skip(stream, fixed->lines.sep, fixed_rows_to_skip(fixed->cells.options), &fixed->preamble, err));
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

/* A line, by character, as far as the layout reaches. */
struct characters {
    const uint32_t *offsets;
    size_t count;
};

SIMD_INLINE uint64_t character_starts(enum simd_level level, const uint8_t *block) {
    uint8_t flipped[SIMD_BLOCK];
    for (int i = 0; i < SIMD_BLOCK; i++)
        flipped[i] = block[i] ^ 0x80;
    return ~simd_below(level, flipped, 0x40);
}

SIMD_INLINE struct characters index_characters(enum simd_level level, struct fixed_lines *fixed, struct span line) {
    size_t most = MIN(line.len, fixed->cells.layout.extent);
    uint32_t *offsets = (uint32_t *)buf_reserve(&fixed->offsets, (most + 2 * SIMD_BLOCK) * sizeof *offsets);
    uint32_t *next = offsets;
    for (size_t at = 0; at < line.len && next <= offsets + most; at += SIMD_BLOCK)
        next =
            simd_places(character_starts(level, line.data + at) & simd_first_bits(line.len - at), (uint32_t)at, next);
    *next = (uint32_t)line.len;
    return (struct characters){offsets, MIN((size_t)(next - offsets), most)};
}

static size_t offset_of(const struct characters *line, size_t character) {
    return line->offsets[MIN(character, line->count)];
}

SIMD_INLINE int add_line_at(enum simd_level level, struct fixed_lines *fixed, size_t index, struct error *err) {
    struct fixed_cells *cells = &fixed->cells;
    struct span line = lines_get(&fixed->lines, index);
    struct characters characters = index_characters(level, fixed, line);
    int64_t position = lines_position(&fixed->lines, index);
    bool cut = fixed->lines.unterminated && index + 1 == fixed->lines.count && characters.count < cells->layout.extent;
    if (cut && !fixed->as_is)
        return stream_fail(fixed->lines.stream, position, err, ERR_CUT,
                           "the last line has %zu of %zu characters and no line end", characters.count,
                           cells->layout.extent);
    for (size_t i = 0; i < cells->layout.count; i++) {
        const struct fixed_field *field = &cells->layout.fields[i];
        size_t start = offset_of(&characters, field->start);
        struct span text = {line.data + start, offset_of(&characters, field->start + field->len) - start};
        if (field->kind == FIXED_TEXT) {
            grid_set_text(&cells->grid, i, fixed_trim_at(level, text));
        } else if (characters.count < field->start + field->len && fixed_trim(text).len > 0) {
            /* The point of a number that has lost its end would be in the wrong place. */
            fixed_set_null(cells, i);
            grid_rescue(&cells->grid, field->name, fixed_trim(text));
        } else {
            fixed_set_text(cells, i, text);
        }
    }
    size_t covered = offset_of(&characters, characters.count);
    struct span rest = trim_end((struct span){line.data + covered, line.len - covered});
    if (rest.len > 0)
        grid_rescue_unnamed(&cells->grid, cells->layout.count, rest);
    if (cut)
        grid_mark_corrupt(&cells->grid, line, "the last line is short and has no line end");
    grid_end_row(&cells->grid, position);
    return 0;
}
SIMD_DISPATCH(static, int, add_line, (struct fixed_lines * fixed, size_t index, struct error *err), (fixed, index, err))

static int fixed_lines_next(void *state, const struct batch **batch, struct error *err) {
    struct fixed_lines *fixed = state;
    struct lines *lines = &fixed->lines;
    struct grid *grid = &fixed->cells.grid;
    grid_begin(grid);
    do {
        TRY(lines_take(lines, grid_row_limit(grid), err));
        grid_reserve(grid, lines->count);
        for (size_t i = 0; i < lines->count; i++) {
            struct span line = lines_get(lines, i);
            if (!line_is_empty(line) &&
                !(fixed->comment.len && starts_with(line.data, line.data + line.len, buf_span(&fixed->comment))))
                TRY(add_line(fixed, i, err));
        }
    } while (grid->rows == 0 && lines->count > 0);
    fixed->facts->end = lines->stream->position;
    *batch = fixed_finish(&fixed->cells);
    return grid->rows > 0;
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
