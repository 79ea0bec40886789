#include "ingest/read/log/w3c.h"

#include "ingest/read/format.h"
#include "ingest/read/input/lines.h"
#include "ingest/read/log/fields.h"
#include "ingest/read/tabular/cell.h"

#define FIELDS "#Fields:"

struct w3c {
    const struct options *options;
    struct read_facts *facts;
    struct lines lines;
    size_t next_line;         /* among `lines` */
    struct buf fields_line;   /* the one that holds now; empty before the first */
    struct buf kinds, values; /* enum log_kind and struct span, for each field */
    struct buf preamble;
    struct row_builder builder;
};

static bool names_fields(struct span line) {
    return starts_with(line.data, line.data + line.len, span_of(FIELDS));
}

bool w3c_recognises(struct span text, const char *remembered) {
    for (const uint8_t *at = text.data, *end = at + text.len; at < end && *at == '#';) {
        struct span line = {at, (size_t)(line_find_end(span_of(""), at, end) - at)};
        if (names_fields(line))
            return !memchr(line.data, ',', line.len);
        at += line.len + line_end_at(span_of(""), at + line.len, end);
    }
    return remembered && names_fields(span_of(remembered));
}

static int w3c_create(const struct options *options, void **state, struct error *err G_GNUC_UNUSED) {
    struct w3c *w3c = *state = g_new0(struct w3c, 1);
    w3c->options = options;
    return 0;
}

static void w3c_destroy(void *state) {
    struct w3c *w3c = state;
    buf_free(&w3c->lines.spans);
    buf_free(&w3c->fields_line);
    buf_free(&w3c->kinds);
    buf_free(&w3c->values);
    buf_free(&w3c->preamble);
    row_builder_clear(&w3c->builder);
    g_free(w3c);
}

/* Into `values`, at tabs if the line has any. Returns how many there are. */
static size_t split(struct w3c *w3c, struct span line) {
    uint8_t sep = memchr(line.data, '\t', line.len) ? '\t' : ' ';
    w3c->values.len = 0;
    for (const uint8_t *at = line.data, *end = at + line.len, *stop; at < end; at = stop + 1) {
        const uint8_t *quote = sep == ' ' && *at == '"' ? memchr(at + 1, '"', (size_t)(end - at - 1)) : NULL;
        bool is_quoted = quote && (quote + 1 == end || quote[1] == sep);
        stop = is_quoted ? quote + 1 : memchr(at, sep, (size_t)(end - at));
        stop = stop ? stop : end;
        struct span value = {at + is_quoted, (size_t)(stop - at) - (is_quoted ? 2 : 0)};
        buf_append(&w3c->values, &value, sizeof value);
    }
    return w3c->values.len / sizeof(struct span);
}

static enum log_kind kind_of(struct span name) {
    if (cell_is_among(name, " sc-status sc-substatus s-port c-port "))
        return LOG_INT;
    if (cell_is_among(name, " sc-bytes cs-bytes bytes sc-content-len sc-win32-status "))
        return LOG_LONG;
    return cell_is_among(name, " date ") ? LOG_DATE : LOG_WORD;
}

static int take_fields(struct w3c *w3c, struct span line, struct error *err) {
    w3c->fields_line.len = w3c->kinds.len = 0;
    buf_append(&w3c->fields_line, line.data, line.len);
    w3c->facts->header = buf_text(&w3c->fields_line);
    size_t width =
        split(w3c, trim_end(trim_start((struct span){line.data + strlen(FIELDS), line.len - strlen(FIELDS)})));
    if (width == 0 || (w3c->options->max_columns >= 0 && width > (size_t)w3c->options->max_columns))
        return error_set(err, ERR_BAD_DATA, "its " FIELDS " line names no field, or more than maxColumns");
    const struct span *names = (const struct span *)w3c->values.data;
    g_autofree struct type *types = g_new(struct type, width);
    for (size_t i = 0; i < width; i++) {
        buf_append_byte(&w3c->kinds, kind_of(names[i]));
        types[i] = log_type(kind_of(names[i]));
    }
    row_builder_set_columns(&w3c->builder, names, types, width);
    row_builder_begin(&w3c->builder);
    return 0;
}

static int w3c_open(void *state, const struct read_request *request, struct stream *stream, struct read_facts *facts,
                    struct error *err) {
    struct w3c *w3c = state;
    w3c->facts = facts;
    w3c->fields_line.len = w3c->preamble.len = w3c->lines.count = w3c->next_line = 0;
    lines_open(&w3c->lines, stream, request->growing);
    facts->appendable = true;
    facts->begin = facts->end = stream->position;
    const char *remembered = request->remembered_header;
    return remembered && names_fields(span_of(remembered)) ? take_fields(w3c, span_of(remembered), err) : 0;
}

/* Only an append selects. The load before it has remembered the fields, unless that was of another path. */
static int w3c_select(void *state, int64_t begin, int64_t end, bool exact, struct error *err) {
    struct w3c *w3c = state;
    struct lines *lines = &w3c->lines;
    lines->stop = w3c->fields_line.len ? 0 : begin;
    do {
        TRY(lines_take(lines, 1024, err));
        for (size_t i = 0; i < lines->count; i++)
            if (names_fields(lines_get(lines, i)))
                TRY(take_fields(w3c, lines_get(lines, i), err));
    } while (lines->count > 0);
    TRY(lines_select(lines, begin, end, exact, err));
    w3c->facts->begin = w3c->facts->end = lines->stream->position;
    return 0;
}

static void add_record(struct w3c *w3c, struct span line, int64_t position) {
    struct row_builder *builder = &w3c->builder;
    row_builder_reserve(builder, 1);
    if (split(w3c, line) != builder->width) {
        log_add_corrupt(builder, line, position, "the line has more or fewer fields than " FIELDS " names");
        return;
    }
    for (size_t i = 0; i < builder->width; i++)
        log_set(builder, i, w3c->kinds.data[i], ((const struct span *)w3c->values.data)[i], NULL);
    row_builder_end_row(builder, position);
}

/* Stops before other fields, since a batch has one set of columns. */
static int take_lines(struct w3c *w3c, size_t *rows, struct error *err) {
    struct lines *lines = &w3c->lines;
    for (; w3c->next_line < lines->count; w3c->next_line++) {
        struct span line = lines_get(lines, w3c->next_line);
        int64_t position = lines_position(lines, w3c->next_line);
        if (names_fields(line)) {
            if (*rows > 0)
                return 0;
            TRY(take_fields(w3c, line, err));
        } else if (line_is_empty(line) || line.data[0] == '#') {
            if (!w3c->fields_line.len)
                preamble_add(&w3c->preamble, line);
        } else if (w3c->fields_line.len == 0) {
            return stream_fail(lines->stream, position, err, ERR_BAD_DATA,
                               "no " FIELDS " line is above this record; add one, or set another `pattern`");
        } else {
            add_record(w3c, line, position);
            ++*rows;
        }
    }
    return stream_check_record(lines->stream, lines->position, w3c->preamble.len, err);
}

static int w3c_next(void *state, const struct column_batch **batch, struct error *err) {
    struct w3c *w3c = state;
    if (w3c->fields_line.len)
        row_builder_begin(&w3c->builder);
    for (size_t rows = 0; rows == 0;) {
        if (w3c->next_line == w3c->lines.count) {
            w3c->next_line = 0;
            TRY(lines_take(&w3c->lines, row_builder_row_limit(&w3c->builder), err));
            w3c->facts->end = w3c->lines.stream->position;
            if (w3c->lines.count == 0)
                return 0;
        }
        TRY(take_lines(w3c, &rows, err));
    }
    w3c->facts->preamble = w3c->preamble.len ? buf_text(&w3c->preamble) : NULL;
    *batch = row_builder_finish(&w3c->builder);
    return 1;
}

const struct format_reader w3c_reader = {
    .name = "w3c",
    .input = INPUT_TEXT,
    .create = w3c_create,
    .destroy = w3c_destroy,
    .open = w3c_open,
    .select = w3c_select,
    .next = w3c_next,
};
