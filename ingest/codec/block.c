#include "ingest/codec/block.h"

#include "ingest/codec/bits.h"
#include "ingest/codec/snappy.h"
#include "ingest/codec/snappy_unpack.h"

#include <brotli/decode.h>
#include <bzlib.h>
#include <isa-l/igzip_lib.h>
#include <lz4.h>
#include <lz4frame.h>
#include <lzma.h>
#include <lzo/lzo1x.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { DAMAGED = -1, NO_ROOM = -2 };
enum { FIRST_ROOM = 1 << 20, USUAL_EXPANSION = 32, XZ_MEMORY_LIMIT = 256 << 20, ZSTD_LEVEL = 1 };

struct contexts {
    ZSTD_CCtx *zstd_packer;
    ZSTD_DCtx *zstd_unpacker;
    struct inflate_state *inflater;
    struct isal_zstream *deflater;
};

static void free_contexts(void *data) {
    struct contexts *contexts = data;
    ZSTD_freeCCtx(contexts->zstd_packer);
    ZSTD_freeDCtx(contexts->zstd_unpacker);
    g_free(contexts->inflater);
    g_free(contexts->deflater);
    g_free(contexts);
}

static struct contexts *thread_contexts(void) {
    static GPrivate key = G_PRIVATE_INIT(free_contexts);
    if (!g_private_get(&key))
        g_private_set(&key, g_new0(struct contexts, 1));
    return g_private_get(&key);
}

static size_t compress_gzip(struct span plain, uint8_t *out, size_t room) {
    struct contexts *contexts = thread_contexts();
    if (!contexts->deflater)
        contexts->deflater = g_malloc0(sizeof *contexts->deflater + ISAL_DEF_LVL1_DEFAULT);
    struct isal_zstream *stream = contexts->deflater;
    isal_deflate_stateless_init(stream);
    stream->level = 1;
    stream->level_buf = (uint8_t *)(stream + 1);
    stream->level_buf_size = ISAL_DEF_LVL1_DEFAULT;
    stream->gzip_flag = IGZIP_GZIP;
    stream->end_of_stream = 1;
    stream->next_in = (uint8_t *)plain.data;
    stream->avail_in = (uint32_t)plain.len;
    stream->next_out = out;
    stream->avail_out = (uint32_t)room;
    return isal_deflate_stateless(stream) == COMP_OK ? stream->total_out : 0;
}

static size_t compress_zstd(struct span plain, uint8_t *out, size_t room) {
    struct contexts *contexts = thread_contexts();
    if (!contexts->zstd_packer)
        contexts->zstd_packer = ZSTD_createCCtx();
    size_t size = ZSTD_compressCCtx(contexts->zstd_packer, out, room, plain.data, plain.len, ZSTD_LEVEL);
    return ZSTD_isError(size) ? 0 : size;
}

void codec_compress(enum codec codec, struct span plain, struct buf *out) {
    g_assert(codec <= CODEC_LZ4);
    if (codec == CODEC_NONE) {
        buf_append(out, plain.data, plain.len);
    } else if (codec == CODEC_SNAPPY) {
        snappy_compress_inputs(&(struct snappy_input){.bytes = plain}, 1, out);
    } else {
        size_t room = plain.len + plain.len / 128 + 512;
        uint8_t *at = buf_reserve(out, room);
        size_t size = codec == CODEC_GZIP   ? compress_gzip(plain, at, room)
                      : codec == CODEC_ZSTD ? compress_zstd(plain, at, room)
                                            : (size_t)LZ4_compress_default((const char *)plain.data, (char *)at,
                                                                           (int)plain.len, (int)room);
        if (size == 0)
            g_error("cannot compress %zu bytes", plain.len);
        out->len += size;
    }
}

/* Each returns the plain size, DAMAGED or NO_ROOM. Both sizes fit an int. */
typedef ssize_t unpacker(struct span packed, uint8_t *out, size_t room);

static ssize_t decompress_none(struct span packed, uint8_t *out, size_t room) {
    if (packed.len > room)
        return NO_ROOM;
    memcpy(out, packed.data, packed.len);
    return (ssize_t)packed.len;
}

static ssize_t inflate_members(struct span packed, uint8_t *out, size_t room, uint32_t wrapper) {
    struct contexts *contexts = thread_contexts();
    if (!contexts->inflater)
        contexts->inflater = g_new(struct inflate_state, 1);
    struct inflate_state *state = contexts->inflater;
    size_t size = 0;
    do {
        isal_inflate_init(state);
        state->crc_flag = wrapper;
        state->next_in = (uint8_t *)packed.data;
        state->avail_in = (uint32_t)packed.len;
        state->next_out = out + size;
        state->avail_out = (uint32_t)(room - size);
        if (isal_inflate(state) != ISAL_DECOMP_OK)
            return DAMAGED;
        if (state->block_state != ISAL_BLOCK_FINISH)
            return state->avail_out == 0 ? NO_ROOM : DAMAGED;
        size = room - state->avail_out;
        packed = (struct span){state->next_in, state->avail_in};
    } while (wrapper == ISAL_GZIP && packed.len > 0);
    return (ssize_t)size;
}

static ssize_t decompress_gzip(struct span packed, uint8_t *out, size_t room) {
    return inflate_members(packed, out, room, packed.data[0] == 0x1f ? ISAL_GZIP : ISAL_ZLIB);
}

static ssize_t decompress_deflate(struct span packed, uint8_t *out, size_t room) {
    return inflate_members(packed, out, room, ISAL_DEFLATE);
}

static ssize_t decompress_zstd(struct span packed, uint8_t *out, size_t room) {
    struct contexts *contexts = thread_contexts();
    if (!contexts->zstd_unpacker)
        contexts->zstd_unpacker = ZSTD_createDCtx();
    size_t size = ZSTD_decompressDCtx(contexts->zstd_unpacker, out, room, packed.data, packed.len);
    if (!ZSTD_isError(size))
        return (ssize_t)size;
    return ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall ? NO_ROOM : DAMAGED;
}

static ssize_t decompress_lz4(struct span packed, uint8_t *out, size_t room) {
    /* The library has one answer for both faults, but a block expands at most 255 times. */
    int size = LZ4_decompress_safe((const char *)packed.data, (char *)out, (int)packed.len, (int)room);
    return size >= 0 ? size : room / 255 <= packed.len ? NO_ROOM : DAMAGED;
}

static ssize_t decompress_lz4_frame(struct span packed, uint8_t *out, size_t room) {
    LZ4F_dctx *context;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)))
        return DAMAGED;
    size_t size = room, wanted = LZ4F_decompress(context, out, &size, packed.data, &packed.len, NULL);
    LZ4F_freeDecompressionContext(context);
    return wanted == 0 ? (ssize_t)size : size == room ? NO_ROOM : DAMAGED;
}

static ssize_t decompress_brotli(struct span packed, uint8_t *out, size_t room) {
    size_t size = room;
    if (BrotliDecoderDecompress(packed.len, packed.data, &size, out) == BROTLI_DECODER_RESULT_SUCCESS)
        return (ssize_t)size;
    return size == room ? NO_ROOM : DAMAGED;
}

static ssize_t decompress_bzip2(struct span packed, uint8_t *out, size_t room) {
    unsigned size = (unsigned)room;
    int rc = BZ2_bzBuffToBuffDecompress((char *)out, &size, (char *)packed.data, (unsigned)packed.len, 0, 0);
    return rc == BZ_OK ? (ssize_t)size : rc == BZ_OUTBUFF_FULL ? NO_ROOM : DAMAGED;
}

static ssize_t decompress_xz(struct span packed, uint8_t *out, size_t room) {
    uint64_t memory = XZ_MEMORY_LIMIT;
    size_t read = 0, size = 0;
    lzma_ret rc =
        lzma_stream_buffer_decode(&memory, LZMA_CONCATENATED, NULL, packed.data, &read, packed.len, out, &size, room);
    return rc == LZMA_OK ? (ssize_t)size : rc == LZMA_BUF_ERROR ? NO_ROOM : DAMAGED;
}

static ssize_t decompress_lzo(struct span packed, uint8_t *out, size_t room) {
    lzo_uint size = room;
    int rc = lzo1x_decompress_safe(packed.data, packed.len, out, &size, NULL);
    return rc == LZO_E_OK ? (ssize_t)size : rc == LZO_E_OUTPUT_OVERRUN ? NO_ROOM : DAMAGED;
}

static ssize_t decompress_hadoop(struct span packed, uint8_t *out, size_t room, unpacker *decompress_block) {
    size_t size = 0;
    for (struct span header, block; span_take(&packed, 4, &header);) {
        size_t end = size + GUINT32_FROM_BE(load32(header.data));
        if (end > room)
            return NO_ROOM;
        while (size < end) {
            if (!span_take(&packed, 4, &header) || !span_take(&packed, GUINT32_FROM_BE(load32(header.data)), &block))
                return DAMAGED;
            ssize_t part = decompress_block(block, out + size, end - size);
            if (part < 0)
                return DAMAGED;
            size += (size_t)part;
        }
    }
    return packed.len ? DAMAGED : (ssize_t)size;
}

static ssize_t decompress_hadoop_lzo(struct span packed, uint8_t *out, size_t room) {
    return decompress_hadoop(packed, out, room, decompress_lzo);
}

static ssize_t decompress_hadoop_lz4(struct span packed, uint8_t *out, size_t room) {
    if (packed.len >= 4 && load32(packed.data) == 0x184d2204)
        return decompress_lz4_frame(packed, out, room);
    ssize_t size = decompress_hadoop(packed, out, room, decompress_lz4);
    return size >= 0 ? size : decompress_lz4(packed, out, room);
}

int codec_decompress(enum codec codec, struct span packed, size_t limit, struct buf *out, struct error *err) {
    static const struct {
        const char *name;
        unpacker *unpack;
    } codecs[] = {
        [CODEC_NONE] = {"plain", decompress_none},
        [CODEC_SNAPPY] = {"snappy", snappy_unpack},
        [CODEC_GZIP] = {"gzip", decompress_gzip},
        [CODEC_ZSTD] = {"zstd", decompress_zstd},
        [CODEC_LZ4] = {"lz4", decompress_lz4},
        [CODEC_DEFLATE] = {"deflate", decompress_deflate},
        [CODEC_BROTLI] = {"brotli", decompress_brotli},
        [CODEC_BZIP2] = {"bzip2", decompress_bzip2},
        [CODEC_XZ] = {"xz", decompress_xz},
        [CODEC_LZO] = {"lzo", decompress_lzo},
        [CODEC_HADOOP_LZO] = {"lzo", decompress_hadoop_lzo},
        [CODEC_HADOOP_LZ4] = {"lz4", decompress_hadoop_lz4},
    };
    limit = MIN(limit, INT32_MAX);
    /* Snappy expands less than that, so it never asks for more room. */
    size_t room = MIN(limit, FIRST_ROOM + packed.len * USUAL_EXPANSION);
    while (packed.len <= INT32_MAX) {
        uint8_t *at = buf_reserve(out, room);
        ssize_t size = packed.len ? codecs[codec].unpack(packed, at, room) : 0;
        if (size >= 0) {
            out->len += (size_t)size;
            return 0;
        }
        if (size == DAMAGED || room == limit)
            break;
        room = MIN(limit, room * 4);
    }
    return error_set(err, ERR_BAD_DATA, "a %s block is damaged, or holds more than %zu bytes", codecs[codec].name,
                     limit);
}
