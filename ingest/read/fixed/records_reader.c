/* Fixed-width files without line ends: records of one length, or each after a descriptor that gives its own. Positions
 * count bytes. */
#include "ingest/read/fixed/records_reader.h"

#include "ingest/read/fixed/record.h"
#include "ingest/read/format.h"
#include "ingest/read/input/encoding.h"
#include "ingest/read/input/lines.h"

#include <inttypes.h>

enum { STEP = 64 << 10, DESCRIPTOR = 4, LONGEST_DESCRIBED = DESCRIPTOR + UINT16_MAX };

struct fixed_records {
    struct fixed_cells cells;
    enum record_format format;
    size_t length; /* of each record under RECORDS_F */
    struct buf preamble;

    struct stream *stream;
    struct read_facts *facts;
    int64_t stop, block_end;
    bool as_is, growing;
};

static void fixed_records_destroy(void *state) {
    struct fixed_records *fixed = state;
    fixed_cells_free(&fixed->cells);
    buf_free(&fixed->preamble);
    g_free(fixed);
}

static int fixed_records_create(const struct options *options, void **state, struct error *err) {
    struct fixed_records *fixed = g_new0(struct fixed_records, 1);
    int rc = fixed_cells_init(&fixed->cells, options, err);
    if (rc < 0) {
        fixed_records_destroy(fixed);
        return rc;
    }
    fixed->format = options->record_format;
    fixed->length = options->record_length > 0 ? (size_t)options->record_length : fixed->cells.layout.record.len;
    if (fixed->length > 0)
        charset_init(&fixed->cells.charset, encoding_for_iconv(options->encoding));
    *state = fixed;
    return 0;
}

size_t fixed_record_length(const void *state) {
    return ((const struct fixed_records *)state)->length;
}

bool fixed_has_lines(const void *state, struct span start, bool ends) {
    const struct fixed_records *fixed = state;
    if (fixed->cells.layout.has_raw_bytes)
        return false;
    size_t first = 0;
    while (first < start.len && !is_one_of(start.data[first], fixed->cells.ebcdic ? "\x15\x25\r" : "\n\r"))
        first++;
    /* An editor may have put one after the last of many records. */
    bool is_only_last = ends && first + 2 >= start.len && first > fixed->length && first % fixed->length == 0;
    return fixed->cells.options->line_sep || (first < start.len && !is_only_last);
}

static char *fixed_records_locate(void *state, int64_t position) {
    const struct fixed_records *fixed = state;
    if (fixed->format != RECORDS_F)
        return g_strdup_printf("the record at byte %" PRId64, position);
    return g_strdup_printf("record %" PRId64, position / (int64_t)fixed->length + 1);
}

static int fail_at(struct fixed_records *fixed, int64_t position, int code, struct error *err) {
    g_autofree char *place = fixed_records_locate(fixed, position);
    return error_prefix(err, code, "%s", place);
}

/* The length that a descriptor gives, with its own four bytes; 0 if it is none. */
static size_t described_length(const struct fixed_records *fixed, const uint8_t *word, bool of_block) {
    size_t len = (size_t)word[0] << 8 | word[1], low = (size_t)word[2] << 8 | word[3];
    if (of_block && word[0] >= 0x80)
        return (len & 0x7fff) << 16 | low;
    len += !of_block && fixed->cells.options->cobol_compiler == COMPILER_GNUCOBOL ? DESCRIPTOR : 0;
    return low == 0 && len >= DESCRIPTOR ? len : 0;
}

static int refuse_descriptor(struct fixed_records *fixed, struct error *err) {
    const struct stream *stream = fixed->stream;
    struct span word = bytes_as_hex(&fixed->cells.builder.arena, (struct span){stream->data, DESCRIPTOR});
    const char *advice = fixed->format == RECORDS_VB
                             ? "set recordFormat=V if it has no blocks"
                             : "set cobolCompiler=gnucobol if the lengths leave out their own bytes";
    return error_set(err, ERR_BAD_DATA,
                     "byte %" PRId64
                     ": %.*s is no valid descriptor of a record or block; send the file in binary, with "
                     "its descriptors and no spanned records, or %s",
                     stream->position, SPAN_PRINTF(word), advice);
}

/* Passes a block's descriptor. 0 if the window does not hold that, or an open file not yet all of the block. */
static int enter_block(struct fixed_records *fixed, struct error *err) {
    struct stream *stream = fixed->stream;
    if (stream->len < DESCRIPTOR)
        return 0;
    size_t len = described_length(fixed, stream->data, true);
    if (len < DESCRIPTOR)
        return refuse_descriptor(fixed, err);
    if (fixed->growing && stream->position + (int64_t)len > stream_plain_size(stream))
        return 0;
    fixed->block_end = stream->position + (int64_t)len;
    stream_consume(stream, DESCRIPTOR);
    return 1;
}

/* 1 and the next record, which it consumes; 0 if the window does not hold it. `*position` is where it starts. */
static int take_record(struct fixed_records *fixed, struct span *record, int64_t *position, struct error *err) {
    struct stream *stream = fixed->stream;
    while (fixed->format == RECORDS_VB && stream->position >= fixed->block_end) {
        int rc = enter_block(fixed, err);
        if (rc <= 0)
            return rc;
    }
    size_t skip = fixed->format == RECORDS_F ? 0 : DESCRIPTOR;
    if (stream->len < skip)
        return 0;
    size_t len = skip ? described_length(fixed, stream->data, false) : fixed->length;
    if (len == 0 || (fixed->format == RECORDS_VB && stream->position + (int64_t)len > fixed->block_end))
        return refuse_descriptor(fixed, err);
    if (stream->len < len)
        return 0;
    *position = stream->position;
    *record = (struct span){stream->data + skip, len - skip};
    stream_consume(stream, len);
    return 1;
}

/* Whether the bytes are nothing but records with their descriptors, as a block's or a whole file's are. */
static bool holds_described(const struct fixed_records *fixed, struct span bytes) {
    size_t at = 0;
    for (size_t len;
         at + DESCRIPTOR <= bytes.len && (len = described_length(fixed, bytes.data + at, false)) > DESCRIPTOR;)
        at += len;
    return at > 0 && at == bytes.len;
}

/* Descriptors that are taken for data would move every field. A layout may spell them out, as a binary first field. */
static int check_has_no_descriptors(struct fixed_records *fixed, struct error *err) {
    struct stream *stream = fixed->stream;
    const struct fixed_field *first = &fixed->cells.layout.record;
    while (first->count > 0 && first->start == 0)
        first = first->fields;
    if (fixed->format == RECORDS_VB || first->start > 0 || first->kind > FIXED_ZONED)
        return 0;
    TRY(stream_fill(stream, LONGEST_DESCRIBED + DESCRIPTOR, err));
    size_t len = stream->len > DESCRIPTOR ? described_length(fixed, stream->data, false) : 0;
    if (len <= DESCRIPTOR || len > stream->len)
        return 0;
    if (holds_described(fixed, (struct span){stream->data + DESCRIPTOR, len - DESCRIPTOR}))
        return error_set(err, ERR_BAD_DATA,
                         "it starts with a block of records that have descriptors; set recordFormat=VB");
    bool is_followed =
        len == stream->len || (len + DESCRIPTOR <= stream->len && described_length(fixed, stream->data + len, false));
    if (fixed->format == RECORDS_F && is_followed && stream->data[0] < ' ')
        return error_set(err, ERR_BAD_DATA, "its records start with descriptors of their lengths; set recordFormat=V");
    return 0;
}

/* A line end after each record would move every field one byte further in each. */
static int check_has_no_lines(struct fixed_records *fixed, struct error *err) {
    struct stream *stream = fixed->stream;
    TRY(stream_fill(stream, fixed->length + 3, err));
    if (fixed->format != RECORDS_F || stream->len < fixed->length + 3 || fixed->cells.layout.has_raw_bytes ||
        fixed->cells.ebcdic || !line_end_at(span_of(""), stream->data + fixed->length, stream->data + stream->len))
        return 0;
    return error_set(err, ERR_BAD_DATA,
                     "a line end follows the first record; leave recordLength unset for a file of lines, or count the "
                     "line end in it");
}

/* Enough for at least one record. */
static int fill_window(struct fixed_records *fixed, struct error *err) {
    return stream_fill(fixed->stream, STEP + (fixed->format == RECORDS_F ? fixed->length : LONGEST_DESCRIBED), err);
}

static int skip_records(struct fixed_records *fixed, struct error *err) {
    for (int64_t left = fixed_rows_to_skip(fixed->cells.options), position; left > 0; left--) {
        struct span record;
        TRY(fill_window(fixed, err));
        int rc = take_record(fixed, &record, &position, err);
        if (rc <= 0)
            return rc;
        fixed_begin(&fixed->cells);
        TRY(stream_check_record(fixed->stream, position, fixed->preamble.len, err));
        preamble_add(&fixed->preamble, fixed_show(&fixed->cells, record));
    }
    return 0;
}

static int begin_file(struct fixed_records *fixed, const struct read_request *request, struct stream *stream,
                      struct error *err) {
    fixed->stream = stream;
    fixed->stop = INT64_MAX;
    fixed->as_is = request->as_is;
    fixed->growing = request->growing;
    fixed->preamble.len = 0;
    fixed->block_end = 0;
    fixed_begin(&fixed->cells);
    TRY(check_has_no_lines(fixed, err));
    return check_has_no_descriptors(fixed, err);
}

static int fixed_records_open(void *state, const struct read_request *request, struct stream *stream,
                              struct read_facts *facts, struct error *err) {
    struct fixed_records *fixed = state;
    fixed->facts = facts;
    TRY(begin_file(fixed, request, stream, err));
    TRY(skip_records(fixed, err));
    facts->preamble = fixed->preamble.len ? buf_text(&fixed->preamble) : NULL;
    facts->appendable = true;
    facts->splittable = fixed->format == RECORDS_F;
    facts->begin = facts->end = stream->position;
    return 0;
}

static int fixed_records_select(void *state, int64_t begin, int64_t end, bool exact, struct error *err) {
    struct fixed_records *fixed = state;
    int64_t length = fixed->format == RECORDS_F ? (int64_t)fixed->length : 1,
            first = MAX((begin + length - 1) / length * length, fixed->stream->position);
    fixed->stop = end;
    TRY(stream_seek(fixed->stream, first, err));
    if (exact && begin % length != 0 && fixed->stream->position > begin)
        return fail_at(
            fixed, begin,
            error_set(
                err, ERR_BAD_DATA,
                "the new bytes continue a record that is already loaded; `landfs reload` replaces the file's rows"),
            err);
    fixed->facts->begin = fixed->facts->end = fixed->stream->position;
    return 0;
}

/* What follows the last whole record. An editor's final line end is nothing. */
static int take_remainder(struct fixed_records *fixed, struct error *err) {
    struct stream *stream = fixed->stream;
    struct row_builder *builder = &fixed->cells.builder;
    struct span rest = {stream->data, stream->len};
    bool is_nothing = line_end_at(span_of(""), rest.data, rest.data + rest.len) == rest.len;
    if (!fixed->as_is && fixed->format != RECORDS_F && (!is_nothing || stream->position < fixed->block_end))
        return fail_at(fixed, stream->position,
                       error_set(err, ERR_CUT,
                                 "the file ends inside a record or block; send it whole, or check recordFormat and "
                                 "cobolCompiler"),
                       err);
    if (!fixed->as_is && !is_nothing)
        return fail_at(fixed, stream->position,
                       error_set(err, ERR_CUT,
                                 "the file ends after %zu of %zu bytes; send it whole, or check recordLength", rest.len,
                                 fixed->length),
                       err);
    if (!is_nothing) {
        fixed_set_corrupt(&fixed->cells, bytes_as_hex(&builder->arena, rest), "the last record is short");
        row_builder_end_row(builder, stream->position);
    }
    stream_consume(stream, rest.len);
    return 0;
}

int fixed_walk_records(void *state, const struct read_request *request, struct stream *stream, record_visitor *visit,
                       void *context, struct error *err) {
    struct fixed_records *fixed = state;
    TRY(begin_file(fixed, request, stream, err));
    do {
        struct span record;
        int64_t position;
        int rc;
        TRY(fill_window(fixed, err));
        while ((rc = take_record(fixed, &record, &position, err)) > 0) {
            size_t len = (size_t)(stream->position - position);
            TRY(visit(context, record, (struct span){stream->data - len, len}, err));
        }
        TRY(rc);
        request_count_step(request);
    } while (!stream->ends);
    struct span rest = {stream->data, stream->len};
    if (!fixed->as_is || line_end_at(span_of(""), rest.data, rest.data + rest.len) == rest.len)
        return take_remainder(fixed, err);
    size_t skip = fixed->format == RECORDS_F ? 0 : MIN(rest.len, DESCRIPTOR);
    return visit(context, (struct span){rest.data + skip, rest.len - skip}, rest, err);
}

/* 1 if the batch is full, 0 if the window has no more. */
static int take_records(struct fixed_records *fixed, struct error *err) {
    struct stream *stream = fixed->stream;
    struct row_builder *builder = &fixed->cells.builder;
    struct fixed_record record = {.is_padded = fixed->format == RECORDS_F};
    int64_t position, stop = MIN(fixed->stop, stream->position + STEP);
    for (size_t most = fixed_row_limit(&fixed->cells); builder->rows < most && stream->position < stop;) {
        int rc = take_record(fixed, &record.bytes, &position, err);
        if (rc <= 0)
            return rc;
        record.len = record.bytes.len;
        if (fixed_read_record(&fixed->cells, &record, err) < 0)
            return fail_at(fixed, position, ERR_BAD_DATA, err);
        row_builder_end_row(builder, position);
    }
    return 1;
}

static int fixed_records_next(void *state, const struct column_batch **batch, struct error *err) {
    struct fixed_records *fixed = state;
    struct stream *stream = fixed->stream;
    fixed_begin(&fixed->cells);
    /* A window may hold nothing but empty blocks. */
    for (int64_t before = -1; fixed->cells.builder.rows == 0 && stream->position > before;) {
        before = stream->position;
        TRY(fill_window(fixed, err));
        int is_full = take_records(fixed, err);
        TRY(is_full);
        if (!is_full && stream->ends && !fixed->growing)
            TRY(take_remainder(fixed, err));
    }
    fixed->facts->end = stream->position;
    *batch = fixed_finish(&fixed->cells);
    return fixed->cells.builder.rows > 0;
}

const struct format_reader fixed_records_reader = {
    .name = "fixed",
    .input = INPUT_BYTES,
    .create = fixed_records_create,
    .destroy = fixed_records_destroy,
    .open = fixed_records_open,
    .select = fixed_records_select,
    .next = fixed_records_next,
    .locate = fixed_records_locate,
};
