/* The text format: one column, `value`, with a row for each line or for the whole file. */
#include "ingest/read/format.h"
#include "ingest/read/grid.h"
#include "ingest/read/lines.h"

struct text {
    const struct options *options;
    struct buf line_sep;
    struct lines lines;
    struct read_facts *facts;
    struct grid grid;
};

static int text_create(const struct options *options, void **state, struct error *err G_GNUC_UNUSED) {
    struct text *text = *state = g_new0(struct text, 1);
    text->options = options;
    unescape_option(options->line_sep, &text->line_sep);
    text->lines.sep = buf_span(&text->line_sep);
    struct span name = span_of("value");
    grid_set_columns(&text->grid, &name, &(struct type){.kind = TYPE_STRING}, 1);
    return 0;
}

static void text_destroy(void *state) {
    struct text *text = state;
    buf_free(&text->line_sep);
    buf_free(&text->lines.spans);
    grid_clear(&text->grid);
    g_free(text);
}

static int text_open(void *state, const struct read_request *request, struct stream *stream, struct read_facts *facts,
                     struct error *err G_GNUC_UNUSED) {
    struct text *text = state;
    lines_open(&text->lines, stream, request->growing);
    text->facts = facts;
    facts->appendable = facts->splittable = !text->options->whole_text;
    facts->begin = facts->end = stream->position;
    return 0;
}

static int text_select(void *state, int64_t begin, int64_t end, bool exact, struct error *err) {
    struct text *text = state;
    TRY(lines_select(&text->lines, begin, end, exact, err));
    text->facts->begin = text->facts->end = text->lines.stream->position;
    return 0;
}

static int take_whole(struct text *text, struct error *err) {
    struct stream *stream = text->lines.stream;
    if (text->lines.growing)
        return 0;
    while (!stream->ends)
        TRY(stream_grow(stream, err));
    if (stream->len == 0)
        return 0;
    TRY(stream_check_record(stream, stream->position, stream->len, err));
    TRY(stream_check_utf8(stream, stream->len, err));
    grid_reserve(&text->grid, 1);
    grid_set_text(&text->grid, 0, (struct span){stream->data, stream->len});
    grid_end_row(&text->grid, stream->position);
    stream_consume(stream, stream->len);
    return 0;
}

static int take_lines(struct text *text, struct error *err) {
    struct lines *lines = &text->lines;
    struct grid *grid = &text->grid;
    TRY(lines_take(lines, grid_row_limit(grid), err));
    if (lines->count == 0)
        return 0;
    grid_reserve(grid, lines->count);
    memcpy(grid->columns[0]->spans, lines->spans.data, lines->count * sizeof(struct span));
    memset(grid->columns[0]->tags, TAG_VALUE, lines->count);
    for (size_t row = 0; row < lines->count; row++)
        grid->positions[row] = lines_position(lines, row);
    grid->rows = lines->count;
    return 0;
}

static int text_next(void *state, const struct batch **batch, struct error *err) {
    struct text *text = state;
    grid_begin(&text->grid);
    TRY(text->options->whole_text ? take_whole(text, err) : take_lines(text, err));
    text->facts->end = text->lines.stream->position;
    *batch = grid_finish(&text->grid);
    return text->grid.rows > 0;
}

const struct format_reader text_reader = {
    .name = "text",
    .input = INPUT_TEXT,
    .create = text_create,
    .destroy = text_destroy,
    .open = text_open,
    .select = text_select,
    .next = text_next,
};
