#include "ingest/read/orc/tail.h"

#include "ingest/columnar/magic.h"
#include "ingest/read/orc/protobuf.h"

#include <inttypes.h>

enum { DEFAULT_CHUNK_SIZE = 256 << 10, MAX_CHUNK_SIZE = 1 << 23, MAGIC_ID = 8000, JULIAN_CALENDAR = 1 };

struct postscript {
    int64_t offset;
    uint64_t footer_size, codec, chunk_size, major_version;
    bool has_magic;
};

static int read_postscript(const struct blob *blob, struct postscript *postscript, struct error *err) {
    uint8_t end[256] = {0};
    size_t len = (size_t)MIN(blob->size, (int64_t)sizeof end);
    TRY(blob_read(blob, blob->size - (int64_t)len, end + sizeof end - len, len, err));
    size_t size = end[255];
    AUTO_BUF version = {0};
    struct proto message = {.rest = {end + 255 - size, size}, .failed = size >= len};
    uint64_t *const numbers[] = {NULL, &postscript->footer_size, &postscript->codec, &postscript->chunk_size};
    while (proto_next(&message)) {
        if (message.id >= 1 && message.id <= 3)
            *numbers[message.id] = message.number;
        else if (message.id == 4)
            proto_append_numbers(&message, &version);
        else if (message.id == MAGIC_ID)
            postscript->has_magic = span_equal(message.bytes, span_of(ORC_MAGIC));
    }
    postscript->offset = blob->size - 1 - (int64_t)size;
    postscript->major_version = version.len ? load64(version.data) : 0;
    if (message.failed || postscript->footer_size == 0 || postscript->footer_size > (uint64_t)postscript->offset ||
        postscript->chunk_size > MAX_CHUNK_SIZE)
        return error_set(err, ERR_BAD_DATA, "its ORC postscript, the last %zu bytes, is damaged", size + 1);
    return 0;
}

int tail_read_message(struct tail *tail, int64_t offset, int64_t len, struct span *message, struct error *err) {
    orc_stream_begin(&tail->footer, &tail->input, offset, len);
    TRY(orc_stream_want(&tail->footer, tail->input.limits.block_size + 1, err));
    *message = tail->footer.rest;
    return limits_check_block(&tail->input.limits, message->len, err);
}

/* Stripes follow each other, and `*free_offset` is where the last one ended. */
static bool add_stripe(struct tail *tail, struct span bytes, uint64_t *free_offset) {
    enum { OFFSET = 1, INDEX_SIZE, DATA_SIZE, FOOTER_SIZE, ROWS };
    uint64_t numbers[ROWS + 1] = {0}, size = (uint64_t)tail->input.blob.size;
    if (!proto_numbers(bytes, numbers, G_N_ELEMENTS(numbers)) || numbers[OFFSET] < *free_offset ||
        numbers[ROWS] > (uint64_t)(INT64_MAX - tail->rows))
        return false;
    *free_offset = 0;
    for (int id = OFFSET; id <= FOOTER_SIZE; id++)
        if (numbers[id] >= size || (*free_offset += numbers[id]) >= size)
            return false;
    struct stripe stripe = {(int64_t)numbers[OFFSET], (int64_t)(numbers[INDEX_SIZE] + numbers[DATA_SIZE]),
                            (int64_t)numbers[FOOTER_SIZE], tail->rows, (int64_t)numbers[ROWS]};
    buf_append(&tail->stripes, &stripe, sizeof stripe);
    tail->stripe_count++;
    tail->rows += stripe.rows;
    return true;
}

/* Spark 2 wrote Julian dates. Where a footer names its calendar, that comes later and decides. */
static bool is_note_of_spark(struct span note) {
    for (struct proto fields = {.rest = note}; proto_next(&fields);)
        if (fields.id == 1)
            return span_equal(fields.bytes, span_of("org.apache.spark.version"));
    return false;
}

static int parse_footer(struct tail *tail, struct span bytes, struct error *err) {
    struct proto message = {.rest = bytes};
    uint64_t rows = 0, free_offset = 0;
    while (proto_next(&message)) {
        if (message.id == 3) {
            message.failed = !add_stripe(tail, message.bytes, &free_offset);
        } else if (message.id == 4) {
            varint_append(&tail->types, message.bytes.len);
            buf_append(&tail->types, message.bytes.data, message.bytes.len);
        } else if (message.id == 5 && is_note_of_spark(message.bytes)) {
            tail->calendar = CALENDAR_JULIAN;
        } else if (message.id == 6) {
            rows = message.number;
        } else if (message.id == 10) {
            return error_set(err, ERR_BAD_DATA, "it has encrypted columns; write it again without encryption");
        } else if (message.id == 11 && message.number > 0) {
            tail->calendar = message.number == JULIAN_CALENDAR ? CALENDAR_JULIAN : CALENDAR_GREGORIAN;
        }
    }
    if (message.failed || tail->types.len == 0 || rows != (uint64_t)tail->rows)
        return error_set(err, ERR_BAD_DATA, "it is damaged");
    return limits_check_rows(&tail->input.limits, rows, tail->input.blob.size, err);
}

static int read_footer(struct tail *tail, const struct postscript *postscript, struct error *err) {
    static const enum codec codecs[] = {CODEC_NONE, CODEC_DEFLATE, CODEC_SNAPPY, CODEC_LZO,
                                        CODEC_LZ4,  CODEC_ZSTD,    CODEC_BROTLI};
    if (postscript->major_version > 0)
        return error_set(err, ERR_BAD_DATA, "ORC version %" PRIu64 " is not supported; write it as version 0.12",
                         postscript->major_version);
    if (postscript->codec >= G_N_ELEMENTS(codecs))
        return error_set(err, ERR_BAD_DATA, "its codec, number %" PRIu64 ", is not supported", postscript->codec);
    tail->input.codec = codecs[postscript->codec];
    tail->input.chunk_size = postscript->chunk_size ? postscript->chunk_size : DEFAULT_CHUNK_SIZE;
    int64_t size = (int64_t)postscript->footer_size, offset = postscript->offset - size;
    struct span bytes;
    int rc = tail_read_message(tail, offset, size, &bytes, err);
    if (rc == 0)
        rc = parse_footer(tail, bytes, err);
    return error_prefix(err, rc, "the ORC footer at byte %" PRId64, offset);
}

int tail_open(struct tail *tail, const struct blob *blob, const struct options *options, struct error *err) {
    tail->stripe_count = tail->stripes.len = tail->types.len = 0;
    tail->rows = 0;
    tail->calendar = (enum calendar)options->datetime_rebase;
    tail->input.limits = limits_of(options);
    TRY(blob_load_if_small(blob, &tail->file_bytes, &tail->input.blob, err));
    blob = &tail->input.blob;
    tail->input.read_ahead = read_ahead_size(blob, SIZE_MAX);
    struct postscript postscript = {0};
    int rc = read_postscript(blob, &postscript, err);
    if (rc == 0)
        rc = read_footer(tail, &postscript, err);
    /* The oldest files have no magic at their end, so its absence counts only when the rest fails too. */
    return rc == ERR_BAD_DATA && !postscript.has_magic ? judge_missing_footer(blob, ORC_MAGIC, "ORC", err) : rc;
}

void tail_free(struct tail *tail) {
    buf_free(&tail->input.packed);
    buf_free(&tail->stripes);
    buf_free(&tail->types);
    buf_free(&tail->footer.bytes);
    buf_free(&tail->file_bytes);
}
