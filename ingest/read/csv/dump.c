/* The text format of PostgreSQL's COPY and MySQL's SELECT INTO OUTFILE. Unlike CSV it has no quotes, an empty field is
 * the empty string, and every line is a record. */
#include "ingest/read/format.h"
#include "ingest/read/input/lines.h"
#include "ingest/read/tabular/header.h"
#include "ingest/simd/simd.h"
#include "ingest/simd/utf8.h"

enum { STEP = 128 << 10 };

struct dump {
    const struct options *options;
    uint8_t sep;
    struct buf line_sep, preamble;
    struct buf fields; /* struct span, as written */
    struct row_builder builder;
    struct table_head head;
    struct arena arena;

    const struct read_request *request;
    struct read_facts *facts;
    struct lines lines;
    int64_t utf8_from, utf8_to; /* these positions hold valid UTF-8 */
    bool has_carriage_returns, has_columns;
};

/* A record in the window. */
struct dump_record {
    struct span text;
    size_t width, next;
    size_t first_escaped, end_escaped; /* no field outside these has a backslash */
};

static void dump_destroy(void *state) {
    struct dump *dump = state;
    buf_free(&dump->line_sep);
    buf_free(&dump->preamble);
    buf_free(&dump->fields);
    buf_free(&dump->head.runner_up);
    row_builder_clear(&dump->builder);
    arena_free(&dump->arena);
    g_free(dump);
}

static int dump_create(const struct options *options, void **state, struct error *err) {
    struct dump *dump = *state = g_new0(struct dump, 1);
    AUTO_BUF sep = {0};
    unescape_option(options->sep ? options->sep : "\t", &sep);
    unescape_option(options->line_sep, &dump->line_sep);
    dump->options = options;
    dump->sep = (uint8_t)buf_text(&sep)[0];
    dump->lines.sep = span_of("\n");
    bool ends_with_feed = !options->line_sep || g_str_has_suffix("\r\n", buf_text(&dump->line_sep));
    if (options->database_dump && (sep.len != 1 || dump->sep >= 0x80 || strchr("\\\r\n", dump->sep) || !ends_with_feed))
        return error_set(err, ERR_SETTING,
                         "databaseDump needs a `sep` of one ASCII character, and lines that end in \\n");
    return 0;
}

/* Splits the record that starts the window. Its `next` is its length if it has no line end. */
SIMD_INLINE struct dump_record split_at(enum simd_level level, struct dump *dump) {
    const uint8_t *text = dump->lines.stream->data, *field = text;
    size_t len = dump->lines.stream->len, most = (size_t)dump->options->max_columns, width = 0;
    struct dump_record record = {{text, len}, .next = len};
    uint64_t feeds = 0, carried = 0;
    for (size_t block = 0; block < len && !feeds; block += SIMD_BLOCK) {
        uint64_t within = simd_first_bits(len - block), literals = carried;
        uint64_t slashes = simd_equal(level, text + block, '\\') & within;
        for (uint64_t left = slashes & ~literals; left; left &= left - 1, left &= ~literals)
            literals |= (left & -left) << 1;
        carried = (slashes & ~literals) >> 63;
        feeds = simd_equal(level, text + block, '\n') & within & ~literals;
        within &= (feeds - 1) & ~feeds;
        uint64_t seps = simd_equal(level, text + block, dump->sep) & within & ~literals;
        if (slashes & within) {
            record.first_escaped =
                record.end_escaped ? record.first_escaped : width + simd_count(seps & (slashes - 1) & ~slashes);
            record.end_escaped =
                width + simd_count(seps & simd_first_bits(63 - (size_t)__builtin_clzll(slashes & within))) + 1;
        }
        /* Past the limit, only that it is passed matters. */
        dump->fields.len = (width = MIN(width, most)) * sizeof(struct span);
        struct span *out = (struct span *)buf_reserve(&dump->fields, (SIMD_BLOCK + 1) * sizeof *out);
        for (width += simd_count(seps); seps; seps &= seps - 1) {
            const uint8_t *at = text + block + simd_first(seps);
            *out++ = (struct span){field, (size_t)(at - field)};
            field = at + 1;
        }
        if (feeds) {
            const uint8_t *at = text + block + simd_first(feeds);
            record.next = (size_t)(at - text) + 1;
            record.text.len = record.next - 1 - (dump->has_carriage_returns && at > field && at[-1] == '\r');
        }
    }
    dump->fields.len = width * sizeof(struct span);
    buf_append(&dump->fields, &(struct span){field, (size_t)(text + record.text.len - field)}, sizeof(struct span));
    record.width = width + 1;
    return record;
}
SIMD_DISPATCH_WIDE(static, struct dump_record, split, (struct dump * dump), (dump))

/* Both programs write only these escapes; before anything else a backslash makes it literal. */
static struct span decode(struct span field, struct arena *arena) {
    static const char letters[] = "0bfnrtvZ", meanings[] = "\0\b\f\n\r\t\v\032";
    if (span_equal(field, span_of("\\N")))
        return (struct span){0};
    if (!memchr(field.data, '\\', field.len))
        return field;
    uint8_t *start = arena_bytes(arena, field.len), *out = start;
    for (const uint8_t *at = field.data, *end = at + field.len; at < end; at++) {
        bool escapes = *at == '\\' && at + 1 < end;
        at += escapes;
        *out++ = escapes && is_one_of(*at, letters) ? (uint8_t)meanings[strchr(letters, *at) - letters] : *at;
    }
    return (struct span){start, (size_t)(out - start)};
}

/* Neither program writes that, so the record has another separator or line end. */
static bool has_null_inside(struct span field) {
    for (size_t i = 0; field.len > 2 && i + 1 < field.len; i++)
        if (field.data[i] == '\\' && field.data[++i] == 'N')
            return true;
    return false;
}

/* Many records at once are much quicker to check. */
static int check_utf8(struct dump *dump, size_t len, struct error *err) {
    struct stream *stream = dump->lines.stream;
    if (stream->position >= dump->utf8_from && stream->position + (int64_t)len <= dump->utf8_to)
        return 0;
    size_t valid = utf8_valid_length((struct span){stream->data, MIN(stream->len, MAX(len, STEP))});
    dump->utf8_from = stream->position;
    dump->utf8_to = stream->position + (int64_t)valid;
    return valid >= len ? 0 : stream_check_utf8(stream, len, err);
}

/* 1 and the record that starts the window; 0 if more text could change it. */
static int find_record(struct dump *dump, struct dump_record *record, struct error *err) {
    struct stream *stream = dump->lines.stream;
    *record = split(dump);
    if (record->next == record->text.len && (!stream->ends || dump->lines.growing || stream->len == 0))
        return 0;
    TRY(stream_check_record(stream, stream->position, record->text.len, err));
    TRY(check_utf8(dump, record->text.len, err));
    if (record->width > (size_t)dump->options->max_columns)
        return stream_fail(stream, stream->position, err, ERR_BAD_DATA, "the row has more fields than maxColumns");
    return 1;
}

/* Like find_record, with as large a window as that takes. 0 at the end. */
static int hold_record(struct dump *dump, struct dump_record *record, struct error *err) {
    struct stream *stream = dump->lines.stream;
    TRY(stream_fill(stream, STEP, err));
    for (;;) {
        int rc = find_record(dump, record, err);
        if (rc != 0 || stream->ends)
            return rc;
        TRY(stream_grow(stream, err));
    }
}

/* The first row gives the width and, only if an option says so, the names. */
static int settle_columns(struct dump *dump, const struct dump_record *first, struct error *err) {
    const struct options *options = dump->options;
    struct span *cells = (struct span *)dump->fields.data;
    struct layout_rules rules = layout_rules_of(dump->request, options, &dump->arena);
    rules.header_rows = rules.needs_header || rules.header_rows > 0;
    rules.finds_titles = rules.needs_header = false;
    arena_reset(&dump->arena);
    for (size_t i = 0; rules.header_rows && i < first->width; i++)
        cells[i] = decode(cells[i], &dump->arena);
    struct table_sample sample = {.rows[0] = {.cells = cells, .width = first->width}, .count = 1};
    int rc = header_settle(&rules, layout_rank(&sample, &rules), &dump->builder, &dump->head, err);
    known_columns_clear(&rules.known);
    stream_consume(dump->lines.stream, rules.header_rows ? first->next : 0);
    return rc;
}

static bool is_end_mark(const struct dump_record *record) {
    return span_equal(record->text, span_of("\\."));
}

static int dump_open(void *state, const struct read_request *request, struct stream *stream, struct read_facts *facts,
                     struct error *err) {
    struct dump *dump = state;
    struct dump_record first;
    dump->request = request;
    dump->facts = facts;
    dump->preamble.len = 0;
    dump->utf8_to = -1;
    lines_open(&dump->lines, stream, request->growing);
    int64_t start = stream->position;
    TRY(lines_skip(stream, span_of(""), dump->options->skip_rows, &dump->preamble, err));
    dump->has_carriage_returns = dump->line_sep.len != 1;
    int found = hold_record(dump, &first, err);
    TRY(found);
    dump->has_carriage_returns = dump->line_sep.len == 2 || first.next == first.text.len + 2;
    dump->has_columns = found && !is_end_mark(&first);
    if (dump->has_columns)
        TRY(settle_columns(dump, &first, err));
    facts->preamble = dump->preamble.len ? buf_text(&dump->preamble) : NULL;
    facts->appendable = facts->splittable = true;
    facts->begin = facts->end = found || !request->growing ? stream->position : start;
    return 0;
}

static int dump_select(void *state, int64_t begin, int64_t end, bool exact, struct error *err) {
    struct dump *dump = state;
    TRY(lines_select(&dump->lines, begin, end, exact, err));
    dump->facts->begin = dump->facts->end = dump->lines.stream->position;
    return 0;
}

static int check_record(struct dump *dump, const struct dump_record *record, struct error *err) {
    struct stream *stream = dump->lines.stream;
    if (!dump->has_columns)
        return stream_fail(stream, stream->position, err, ERR_BAD_DATA, "a record follows the end mark \\.");
    if (record->next == record->text.len && record->text.data[record->text.len - 1] == '\r' && !dump->request->as_is)
        return stream_fail(
            stream, stream->position, err, ERR_CUT,
            "it ends in a carriage return alone; send the whole file, with lines that end in LF or CRLF");
    for (size_t i = record->first_escaped; i < record->end_escaped; i++)
        if (has_null_inside(((const struct span *)dump->fields.data)[i]))
            return stream_fail(
                stream, stream->position, err, ERR_BAD_DATA,
                "\\N is inside a field; set `sep` to the file's separator, or unset databaseDump if it has "
                "no backslash escapes");
    if (dump->has_carriage_returns && record->next == record->text.len + 1)
        return stream_fail(stream, stream->position, err, ERR_BAD_DATA,
                           "only some lines end in a carriage return, so it may be part of a value; set lineSep=\\n");
    if (record->next == record->text.len && !dump->request->as_is && record->width < dump->head.record_width)
        return stream_fail(stream, stream->position, err, ERR_CUT,
                           "the last row is short and has no line end; send the whole file");
    return 0;
}

static void add_row(struct dump *dump, const struct dump_record *record) {
    struct row_builder *builder = &dump->builder;
    struct span *fields = (struct span *)dump->fields.data;
    row_builder_reserve(builder, 1);
    for (size_t i = record->first_escaped; i < record->end_escaped; i++)
        fields[i] = decode(fields[i], &builder->arena);
    row_builder_set_texts(builder, fields, record->width);
    for (size_t i = builder->width; i < record->width; i++)
        row_builder_rescue_unnamed(builder, i, fields[i].data ? fields[i] : span_of("\\N"));
    if (record->width < builder->width)
        row_builder_mark_corrupt(builder, record->text, "the row has too few fields");
    row_builder_end_row(builder, dump->lines.stream->position);
}

/* Only the batch's first record may move the window, since the others point into it. */
static int take_records(struct dump *dump, struct error *err) {
    struct stream *stream = dump->lines.stream;
    struct row_builder *builder = &dump->builder;
    struct dump_record record;
    for (size_t taken = 0, most = row_builder_row_limit(builder);
         builder->rows < most && (taken < STEP || !builder->rows) && stream->position < dump->lines.stop;
         taken += record.next) {
        int rc = builder->rows ? find_record(dump, &record, err) : hold_record(dump, &record, err);
        if (rc <= 0)
            return rc;
        if (!is_end_mark(&record) && (record.text.len > 0 || (dump->has_columns && builder->width == 1))) {
            TRY(check_record(dump, &record, err));
            add_row(dump, &record);
        }
        stream_consume(stream, record.next);
    }
    return 0;
}

static int dump_next(void *state, const struct column_batch **batch, struct error *err) {
    struct dump *dump = state;
    int64_t before = dump->lines.stream->position;
    if (!dump->has_columns)
        row_builder_set_columns(&dump->builder, NULL, NULL, 0);
    row_builder_begin(&dump->builder);
    TRY(take_records(dump, err));
    dump->facts->end += dump->lines.stream->position - before;
    if (dump->options->null_value)
        row_builder_apply_null_value(&dump->builder, dump->options->null_value);
    *batch = row_builder_finish(&dump->builder);
    return dump->builder.rows > 0;
}

const struct format_reader dump_reader = {
    .name = "database dump",
    .input = INPUT_TEXT,
    .create = dump_create,
    .destroy = dump_destroy,
    .open = dump_open,
    .select = dump_select,
    .next = dump_next,
};
