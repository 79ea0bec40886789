#include "ingest/read/input/decompress.h"

#include "base/endings.h"
#include "base/side_jobs.h"
#include "ingest/read/input/bzip2_blocks.h"
#include "ingest/read/input/stream.h"
#include "ingest/read/input/temp_buffer.h"

#include <bzlib.h>
#include <inttypes.h>
#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zstd.h>

enum { INPUT_STEP = 64 << 10, OUTPUT_STEP = 1 << 30, XZ_MEMORY_LIMIT = 256 << 20, MAX_LAYERS = 4 };
enum { AHEAD_SIZE = 512 << 10 }; /* what a helper unpacks while the last such stretch is read */
_Static_assert(INPUT_STEP < AHEAD_SIZE / 2, "the first job tops its input up");
enum codec_step { STEP_DAMAGED, STEP_MORE, STEP_MEMBER_END };

struct decompressor {
    struct side_job job; /* first, so that a job is its decompressor */
    const struct blob *blob;
    int64_t given, to_skip; /* the second were given already, by `blocks` */
    struct bzip2_blocks *blocks;
    int64_t allowance;
    struct temp_buffer layer; /* the last that was set aside, and is being read */
    struct blob layer_blob;
    struct buf behind; /* the output of the last job */
    struct span unread;
    bool is_ahead; /* a job has been offered, and owns the rest of the fields */

    struct buf ahead;
    uint8_t *ahead_input;
    int rc; /* is reported once all the bytes before it have been given */
    struct error error;
    const struct stream_codec *codec;
    int64_t size, next_input; /* of the blob; the offset that follows `input` */
    struct span input;
    struct buf scratch;
    bool in_member, ended;
    uint8_t *out;
    size_t room;
    const char *damage;

    struct inflate_state *gzip;
    struct isal_gzip_header gzip_header;
    bool in_gzip_header;
    ZSTD_DCtx *zstd;
    bz_stream bzip2;
    lzma_stream xz;
    LZ4F_dctx *lz4;
};

struct stream_codec {
    const char *name;
    enum packing packing;
    const char *magic;
    void (*begin)(struct decompressor *d);
    enum codec_step (*step)(struct decompressor *d);
};

static void advance(struct decompressor *d, size_t taken, size_t given) {
    d->input.data += taken;
    d->input.len -= taken;
    d->out += given;
    d->room -= given;
}

static enum codec_step damaged(struct decompressor *d, const char *damage) {
    d->damage = damage;
    return STEP_DAMAGED;
}

static void deflate_begin(struct decompressor *d) {
    if (!d->gzip)
        d->gzip = g_new(struct inflate_state, 1);
    isal_inflate_init(d->gzip);
    d->in_gzip_header = false;
}

static void gzip_begin(struct decompressor *d) {
    deflate_begin(d);
    /* Left to itself, ISA-L forgets a header's flags when the header spans two inputs. */
    d->gzip->crc_flag = ISAL_GZIP_NO_HDR_VER;
    d->gzip_header = (struct isal_gzip_header){0};
    d->in_gzip_header = true;
}

static enum codec_step gzip_step(struct decompressor *d) {
    struct inflate_state *state = d->gzip;
    state->next_in = (uint8_t *)d->input.data;
    state->avail_in = d->input.len;
    state->next_out = d->out;
    state->avail_out = d->room;
    int rc = d->in_gzip_header ? isal_read_gzip_header(state, &d->gzip_header) : isal_inflate(state);
    /* On damaged data ISA-L may take a byte of the padding, and its count of what is left then wraps. */
    if (state->avail_in > d->input.len)
        return damaged(d, "it does not decode");
    advance(d, d->input.len - state->avail_in, d->room - state->avail_out);
    if (rc == ISAL_INCORRECT_CHECKSUM)
        return damaged(d, "its checksum or length is wrong");
    if (rc < 0)
        return damaged(d, d->in_gzip_header ? "no member starts there" : "it does not decode");
    d->in_gzip_header = d->in_gzip_header && rc != ISAL_DECOMP_OK;
    return state->block_state == ISAL_BLOCK_FINISH ? STEP_MEMBER_END : STEP_MORE;
}

static void zstd_begin(struct decompressor *d) {
    if (!d->zstd)
        d->zstd = ZSTD_createDCtx();
    g_assert(d->zstd);
    ZSTD_DCtx_reset(d->zstd, ZSTD_reset_session_only);
}

static enum codec_step zstd_step(struct decompressor *d) {
    ZSTD_inBuffer in = {d->input.data, d->input.len, 0};
    ZSTD_outBuffer out = {d->out, d->room, 0};
    size_t rc = ZSTD_decompressStream(d->zstd, &out, &in);
    advance(d, in.pos, out.pos);
    if (ZSTD_isError(rc))
        return damaged(d, ZSTD_getErrorName(rc));
    return rc == 0 ? STEP_MEMBER_END : STEP_MORE;
}

static void bzip2_begin(struct decompressor *d) {
    BZ2_bzDecompressEnd(&d->bzip2);
    int rc = BZ2_bzDecompressInit(&d->bzip2, 0, 0);
    g_assert(rc == BZ_OK);
}

static enum codec_step bzip2_step(struct decompressor *d) {
    d->bzip2.next_in = (char *)d->input.data;
    d->bzip2.avail_in = d->input.len;
    d->bzip2.next_out = (char *)d->out;
    d->bzip2.avail_out = d->room;
    int rc = BZ2_bzDecompress(&d->bzip2);
    advance(d, d->input.len - d->bzip2.avail_in, d->room - d->bzip2.avail_out);
    if (rc < 0)
        return damaged(d, "it does not decode, or its checksum is wrong");
    return rc == BZ_STREAM_END ? STEP_MEMBER_END : STEP_MORE;
}

static void xz_begin(struct decompressor *d) {
    lzma_ret rc = lzma_stream_decoder(&d->xz, XZ_MEMORY_LIMIT, 0);
    g_assert(rc == LZMA_OK);
}

static enum codec_step xz_step(struct decompressor *d) {
    d->xz.next_in = d->input.data;
    d->xz.avail_in = d->input.len;
    d->xz.next_out = d->out;
    d->xz.avail_out = d->room;
    lzma_ret rc = lzma_code(&d->xz, LZMA_RUN);
    advance(d, d->input.len - d->xz.avail_in, d->room - d->xz.avail_out);
    if (rc == LZMA_MEMLIMIT_ERROR)
        return damaged(d, "it asks for more than 256 MiB of memory");
    if (rc != LZMA_OK && rc != LZMA_BUF_ERROR && rc != LZMA_STREAM_END)
        return damaged(d, "it does not decode, or its checksum is wrong");
    return rc == LZMA_STREAM_END ? STEP_MEMBER_END : STEP_MORE;
}

static void lz4_begin(struct decompressor *d) {
    /* Resetting a context leaves it the remaining size of an abandoned frame. */
    LZ4F_freeDecompressionContext(d->lz4);
    size_t rc = LZ4F_createDecompressionContext(&d->lz4, LZ4F_VERSION);
    g_assert(!LZ4F_isError(rc));
}

static enum codec_step lz4_step(struct decompressor *d) {
    size_t taken = d->input.len, given = d->room;
    size_t rc = LZ4F_decompress(d->lz4, d->out, &given, d->input.data, &taken, NULL);
    if (LZ4F_isError(rc))
        return damaged(d, LZ4F_getErrorName(rc));
    advance(d, taken, given);
    return rc == 0 ? STEP_MEMBER_END : STEP_MORE;
}

enum { GZIP, ZSTD, BZIP2, XZ, LZ4 };
static const struct stream_codec codecs[] = {
    [GZIP] = {"gzip", PACKING_GZIP, "\x1f\x8b\x08", gzip_begin, gzip_step},
    [ZSTD] = {"zstd", PACKING_ZSTD, "\x28\xb5\x2f\xfd", zstd_begin, zstd_step},
    [BZIP2] = {"bzip2", PACKING_BZIP2, "BZh", bzip2_begin, bzip2_step},
    [XZ] = {"xz", PACKING_XZ, "\xfd\x37\x7a\x58\x5a", xz_begin, xz_step},
    [LZ4] = {"lz4", PACKING_LZ4, "\x04\x22\x4d\x18", lz4_begin, lz4_step},
};

static const struct stream_codec bare_deflate = {.name = "zip", .step = gzip_step};

static bool has_at(struct span bytes, size_t at, const char *text) {
    return bytes.len >= at + strlen(text) && memcmp(bytes.data + at, text, strlen(text)) == 0;
}

const struct stream_codec *codec_of_content(struct span start) {
    /* Text may start with "BZh", so the mark of the first block, or of the end, must follow. */
    if (has_at(start, 0, codecs[BZIP2].magic))
        return has_at(start, 4, "1AY&SY") || has_at(start, 4, "\x17\x72\x45\x38\x50\x90") ? &codecs[BZIP2] : NULL;
    /* pzstd starts with a skippable frame. */
    if (has_at(start, 0, "\x50\x2a\x4d\x18"))
        return &codecs[ZSTD];
    for (size_t i = 0; i < G_N_ELEMENTS(codecs); i++)
        if (has_at(start, 0, codecs[i].magic))
            return &codecs[i];
    return NULL;
}

const struct stream_codec *codec_of_extension(const char *extension) {
    enum packing packing = packing_of_extension(extension, strlen(extension));
    for (size_t i = 0; i < G_N_ELEMENTS(codecs); i++)
        if (codecs[i].packing == packing)
            return &codecs[i];
    return NULL;
}

const char *codec_name(const struct stream_codec *codec) {
    return codec->name;
}

struct decompressor *decompressor_new(void) {
    return g_new0(struct decompressor, 1);
}

void decompressor_free(struct decompressor *decompressor) {
    if (!decompressor)
        return;
    side_job_cancel(&decompressor->job);
    g_clear_pointer(&decompressor->blocks, bzip2_blocks_free);
    temp_buffer_clear(&decompressor->layer);
    buf_free(&decompressor->ahead);
    buf_free(&decompressor->behind);
    g_free(decompressor->ahead_input);
    g_free(decompressor->gzip);
    ZSTD_freeDCtx(decompressor->zstd);
    BZ2_bzDecompressEnd(&decompressor->bzip2);
    lzma_end(&decompressor->xz);
    LZ4F_freeDecompressionContext(decompressor->lz4);
    buf_free(&decompressor->scratch);
    g_free(decompressor);
}

static void start_layer(struct decompressor *decompressor, const struct stream_codec *codec, const struct blob *blob) {
    side_job_cancel(&decompressor->job);
    g_clear_pointer(&decompressor->blocks, bzip2_blocks_free);
    if (codec == &codecs[BZIP2] && blob->size > INPUT_STEP)
        decompressor->blocks = bzip2_blocks_new(blob);
    decompressor->codec = codec;
    decompressor->blob = blob;
    decompressor->size = blob->size;
    decompressor->next_input = decompressor->given = decompressor->to_skip = decompressor->rc = 0;
    decompressor->input = decompressor->unread = span_of("");
    decompressor->in_member = decompressor->ended = decompressor->is_ahead = false;
}

void decompressor_start(struct decompressor *decompressor, const struct stream_codec *codec, const struct blob *blob,
                        int64_t allowance) {
    start_layer(decompressor, codec, blob);
    temp_buffer_clear(&decompressor->layer);
    decompressor->allowance = allowance;
}

void decompressor_start_deflate(struct decompressor *decompressor, const struct blob *blob, int64_t offset) {
    start_layer(decompressor, &bare_deflate, blob);
    decompressor->next_input = offset;
    deflate_begin(decompressor);
    decompressor->in_member = true;
}

static int refill(struct decompressor *d, struct error *err) {
    size_t len = MIN(d->size - d->next_input, INPUT_STEP);
    if (d->input.len > 0 || len == 0)
        return 0;
    TRY(blob_view(d->blob, d->next_input, len, &d->scratch, &d->input, err));
    d->next_input += (int64_t)len;
    return 0;
}

/* Enough input for a job, in memory that outlives the blob. */
static int top_up(struct decompressor *d, struct error *err) {
    size_t kept = d->input.len, len = MIN((size_t)(d->size - d->next_input), AHEAD_SIZE - kept);
    if (!d->ahead_input)
        d->ahead_input = g_malloc(AHEAD_SIZE + BUF_PADDING);
    d->input.data = memmove(d->ahead_input, d->input.data, kept);
    TRY(blob_read(d->blob, d->next_input, d->ahead_input + kept, len, err));
    d->input.len += len;
    d->next_input += (int64_t)len;
    return 0;
}

/* Until the output is full, the input is used up or the file has ended. It does not touch the blob. */
static int decode(struct decompressor *d, struct error *err) {
    while (d->room > 0 && !d->ended) {
        /* Tapes and block devices pad a file with zeros. */
        while (!d->in_member && d->input.len > 0 && d->input.data[0] == 0)
            advance(d, 1, 0);
        d->ended = !d->in_member && d->input.len == 0 && d->next_input == d->size;
        if (d->ended || (d->input.len == 0 && d->next_input < d->size))
            return 0;
        if (!d->in_member)
            d->codec->begin(d);
        size_t input = d->input.len, room = d->room;
        enum codec_step step = d->codec->step(d);
        bool stuck = step == STEP_MORE && input == d->input.len && room == d->room;
        if (stuck && input > 0)
            step = damaged(d, "it does not decode");
        if (step == STEP_DAMAGED)
            return error_set(err, ERR_BAD_DATA, "the %s data is damaged near byte %" PRId64 ": %s; send the file again",
                             d->codec->name, d->next_input - (int64_t)d->input.len, d->damage);
        if (stuck)
            return error_set(err, ERR_CUT, "the %s data is truncated after %" PRId64 " bytes; send the whole file",
                             d->codec->name, d->size);
        d->in_member = step == STEP_MORE;
        d->ended = !d->in_member && d->codec == &bare_deflate;
    }
    return 0;
}

static void decode_ahead(struct side_job *job) {
    struct decompressor *d = (struct decompressor *)job;
    d->ahead.len = 0;
    d->out = buf_reserve(&d->ahead, AHEAD_SIZE);
    d->room = AHEAD_SIZE;
    d->rc = decode(d, &d->error);
    d->ahead.len = AHEAD_SIZE - d->room;
}

/* Takes what the job has made, and offers the next one. */
static void turn_over(struct decompressor *d) {
    if (d->is_ahead) {
        side_job_finish(&d->job);
        struct buf made = d->ahead;
        d->ahead = d->behind;
        d->behind = made;
        d->unread = buf_span(&made);
    }
    if (d->rc == 0 && !d->ended && d->input.len < AHEAD_SIZE / 2)
        d->rc = top_up(d, &d->error);
    d->is_ahead = d->rc == 0 && !d->ended;
    if (d->is_ahead)
        side_job_offer(&d->job, decode_ahead, true);
}

/* If that gives up, the file is read again in order, which finds what is wrong with it. */
static void take_block(struct decompressor *d) {
    enum bzip2_outcome outcome = bzip2_blocks_next(d->blocks, &d->unread);
    if (outcome == BZIP2_MORE)
        return;
    g_clear_pointer(&d->blocks, bzip2_blocks_free);
    d->unread = span_of("");
    d->ended = outcome == BZIP2_ENDED;
    d->to_skip = d->given;
}

/* Returns how many bytes it gave, which may be none. */
static size_t give_some(struct decompressor *d, uint8_t *out, size_t len) {
    if (d->unread.len > 0) {
        len = MIN(len, d->unread.len);
        memcpy(out, d->unread.data, len);
        d->unread = (struct span){d->unread.data + len, d->unread.len - len};
        return len;
    }
    if (d->blocks) {
        take_block(d);
        return 0;
    }
    if (d->is_ahead || (d->given >= AHEAD_SIZE && side_jobs_helpers() > 0)) {
        turn_over(d);
        return 0;
    }
    d->out = out;
    d->room = MIN(len, OUTPUT_STEP);
    if ((d->rc = refill(d, &d->error)) == 0)
        d->rc = decode(d, &d->error);
    return (size_t)(d->out - out);
}

static int read_layer(struct decompressor *d, uint8_t *out, size_t len, size_t *got, struct error *err) {
    for (*got = 0; *got < len && (d->unread.len > 0 || d->is_ahead || (d->rc == 0 && !d->ended));) {
        bool skips = d->to_skip > 0;
        size_t some = give_some(d, out + *got, skips ? MIN(len - *got, (size_t)d->to_skip) : len - *got);
        d->to_skip -= skips ? (int64_t)some : 0;
        d->given += skips ? 0 : (int64_t)some;
        *got += skips ? 0 : some;
    }
    if (*got == len || d->rc == 0)
        return 0;
    *err = d->error;
    return d->rc;
}

/* `out` holds the first `got` bytes of the layer, and has room for `len`. */
static int set_aside(struct decompressor *d, struct temp_buffer *next, uint8_t *out, size_t len, size_t got,
                     struct error *err) {
    for (;;) {
        TRY(temp_buffer_append(next, (struct span){out, got}, err));
        if (next->size > d->allowance)
            return expansion_refuse(err);
        if (got < len)
            return 0;
        TRY(read_layer(d, out, len, &got, err));
    }
}

int decompressor_read(struct decompressor *decompressor, uint8_t *out, size_t len, size_t *got, struct error *err) {
    struct decompressor *d = decompressor;
    bool is_start = d->given == 0 && d->codec != &bare_deflate;
    for (int layers = 1;; layers++) {
        int rc = read_layer(d, out, len, got, err);
        const struct stream_codec *inner = is_start ? codec_of_content((struct span){out, *got}) : NULL;
        if (!inner)
            return rc;
        struct temp_buffer next = {0};
        if (rc == 0 && layers == MAX_LAYERS)
            rc = error_set(err, ERR_BAD_DATA, "it is compressed more than %d times over; have it compressed once",
                           layers);
        rc = rc < 0 ? rc : set_aside(d, &next, out, len, *got, err);
        *got = 0;
        start_layer(d, &bare_deflate, d->blob); /* ends whatever still reads the last layer */
        temp_buffer_clear(&d->layer);
        d->layer = next;
        TRY(rc);
        TRY(temp_buffer_blob(&d->layer, &d->layer_blob, err));
        start_layer(d, inner, &d->layer_blob);
    }
}
