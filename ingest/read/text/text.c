/* The text format: one column, `value`, with a row for each line or for the whole file. */
#include "ingest/read/format.h"
#include "ingest/read/input/lines.h"
#include "ingest/read/output/row_builder.h"

struct text {
    const struct options *options;
    struct buf line_sep;
    struct lines lines;
    struct read_facts *facts;
    struct row_builder builder;
};

static int text_create(const struct options *options, void **state, struct error *err G_GNUC_UNUSED) {
    struct text *text = *state = g_new0(struct text, 1);
    text->options = options;
    unescape_option(options->line_sep, &text->line_sep);
    text->lines.sep = buf_span(&text->line_sep);
    struct span name = span_of("value");
    row_builder_set_columns(&text->builder, &name, &(struct type){.kind = TYPE_STRING}, 1);
    return 0;
}

static void text_destroy(void *state) {
    struct text *text = state;
    buf_free(&text->line_sep);
    buf_free(&text->lines.spans);
    row_builder_clear(&text->builder);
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
    row_builder_reserve(&text->builder, 1);
    row_builder_set_text(&text->builder, 0, (struct span){stream->data, stream->len});
    row_builder_end_row(&text->builder, stream->position);
    stream_consume(stream, stream->len);
    return 0;
}

static int take_lines(struct text *text, struct error *err) {
    struct lines *lines = &text->lines;
    struct row_builder *builder = &text->builder;
    TRY(lines_take(lines, row_builder_row_limit(builder), err));
    if (lines->count == 0)
        return 0;
    row_builder_reserve(builder, lines->count);
    memcpy(builder->columns[0]->spans, lines->spans.data, lines->count * sizeof(struct span));
    memset(builder->columns[0]->tags, TAG_VALUE, lines->count);
    for (size_t row = 0; row < lines->count; row++)
        builder->positions[row] = lines_position(lines, row);
    builder->rows = lines->count;
    return 0;
}

static int text_next(void *state, const struct column_batch **batch, struct error *err) {
    struct text *text = state;
    row_builder_begin(&text->builder);
    TRY(text->options->whole_text ? take_whole(text, err) : take_lines(text, err));
    text->facts->end = text->lines.stream->position;
    *batch = row_builder_finish(&text->builder);
    return text->builder.rows > 0;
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
