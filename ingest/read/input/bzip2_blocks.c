#include "ingest/read/input/bzip2_blocks.h"

#include "base/side_jobs.h"
#include "ingest/codec/bzip2_block.h"

#define BLOCK_MARK UINT64_C(0x314159265359)
#define END_MARK UINT64_C(0x177245385090)

enum { MARK_BITS = 48, CHECKSUM_BITS = 32, HEADER_SIZE = 4, MAX_JOBS = 8 };
enum { STEP = 64 << 10, LARGEST_BLOCK = 2 << 20 }; /* packed or not; long runs can make a block fifty times as large */

struct bzip2_block {
    struct side_job job; /* first, so that a job is its block */
    struct buf stream, plain;
    struct bzip2_packed packed; /* in `stream` */
    bool is_sound;
};

struct bzip2_blocks {
    const struct blob *blob;
    int64_t next_input;
    struct buf input; /* from the byte that holds the next mark or header */
    size_t bit;       /* of that mark, in `input` */
    bool in_stream;
    size_t most_sorted;
    uint32_t checksum;          /* of the stream's blocks so far */
    enum bzip2_outcome outcome; /* once the jobs have been taken */
    GQueue jobs;
    struct bzip2_block *current;
};

static void free_block(void *data) {
    struct bzip2_block *block = data;
    side_job_cancel(&block->job);
    buf_free(&block->stream);
    buf_free(&block->plain);
    g_free(block);
}

struct bzip2_blocks *bzip2_blocks_new(const struct blob *blob) {
    struct bzip2_blocks *blocks = g_new0(struct bzip2_blocks, 1);
    blocks->blob = blob;
    return blocks;
}

void bzip2_blocks_free(struct bzip2_blocks *blocks) {
    g_queue_clear_full(&blocks->jobs, free_block);
    g_clear_pointer(&blocks->current, free_block);
    buf_free(&blocks->input);
    g_free(blocks);
}

static void unpack_block(struct side_job *job) {
    struct bzip2_block *block = (struct bzip2_block *)job;
    block->is_sound = bzip2_block_unpack(block->packed, LARGEST_BLOCK, &block->plain);
}

static bool holds(struct bzip2_blocks *blocks, size_t bits) {
    while (8 * blocks->input.len < bits) {
        size_t len = MIN(blocks->blob->size - blocks->next_input, STEP);
        struct error ignored;
        if (len == 0 || blocks->input.len > LARGEST_BLOCK ||
            blob_read(blocks->blob, blocks->next_input, buf_reserve(&blocks->input, len), len, &ignored) < 0)
            return false;
        blocks->input.len += len;
        blocks->next_input += (int64_t)len;
    }
    return true;
}

static void move_to(struct bzip2_blocks *blocks, size_t bit) {
    blocks->input.len -= bit / 8;
    memmove(blocks->input.data, blocks->input.data + bit / 8, blocks->input.len);
    blocks->bit = bit % 8;
}

/* 0 if there is none. Bits that only look like a mark make the block before them unsound. */
static size_t find_mark(struct bzip2_blocks *blocks, size_t bit) {
    uint8_t shifts[256] = {0}; /* by the second of the bytes that a mark touches: where in the first it may start */
    for (unsigned shift = 0; shift < 8; shift++) {
        shifts[(uint8_t)(BLOCK_MARK >> (32 + shift))] |= 1U << shift;
        shifts[(uint8_t)(END_MARK >> (32 + shift))] |= 1U << shift;
    }
    /* A checksum follows every mark, so the whole of its seventh byte is there. */
    for (size_t at = bit / 8; holds(blocks, 8 * (at + MARK_BITS / 8 + 1));)
        for (const uint8_t *bytes = blocks->input.data; at + MARK_BITS / 8 < blocks->input.len; at++)
            for (unsigned left = shifts[bytes[at + 1]]; left; left &= left - 1) {
                size_t start = 8 * at + (unsigned)__builtin_ctz(left);
                uint64_t mark = bzip2_bits_at(bytes, start, MARK_BITS);
                if (start >= bit && (mark == BLOCK_MARK || mark == END_MARK))
                    return start;
            }
    return 0;
}

static void offer_block(struct bzip2_blocks *blocks, size_t first, size_t end, uint32_t checksum) {
    struct bzip2_block *block = g_new0(struct bzip2_block, 1);
    buf_append(&block->stream, blocks->input.data, (end + 7) / 8);
    block->packed = (struct bzip2_packed){block->stream.data, first, end, checksum, blocks->most_sorted};
    g_queue_push_tail(&blocks->jobs, block);
    side_job_offer(&block->job, unpack_block, false);
}

static enum bzip2_outcome take_header(struct bzip2_blocks *blocks) {
    if (blocks->input.len == 0 && blocks->next_input == blocks->blob->size)
        return BZIP2_ENDED;
    if (!holds(blocks, 8 * HEADER_SIZE))
        return BZIP2_GAVE_UP;
    const uint8_t *header = blocks->input.data;
    if (memcmp(header, "BZh", 3) != 0 || header[3] < '1' || header[3] > '9')
        return BZIP2_GAVE_UP;
    blocks->most_sorted = (size_t)(header[3] - '0') * 100000;
    move_to(blocks, 8 * HEADER_SIZE);
    blocks->in_stream = true;
    blocks->checksum = 0;
    return BZIP2_MORE;
}

static enum bzip2_outcome take_mark(struct bzip2_blocks *blocks) {
    size_t after = blocks->bit + MARK_BITS + CHECKSUM_BITS;
    if (!holds(blocks, after))
        return BZIP2_GAVE_UP;
    uint64_t mark = bzip2_bits_at(blocks->input.data, blocks->bit, MARK_BITS);
    uint32_t checksum = (uint32_t)bzip2_bits_at(blocks->input.data, blocks->bit + MARK_BITS, CHECKSUM_BITS);
    if (mark == END_MARK && checksum == blocks->checksum) {
        move_to(blocks, (after + 7) / 8 * 8);
        blocks->in_stream = false;
        return BZIP2_MORE;
    }
    size_t end = mark == BLOCK_MARK ? find_mark(blocks, after) : 0;
    if (end == 0)
        return BZIP2_GAVE_UP;
    offer_block(blocks, after, end, checksum);
    blocks->checksum = (blocks->checksum << 1 | blocks->checksum >> 31) ^ checksum;
    move_to(blocks, end);
    return BZIP2_MORE;
}

enum bzip2_outcome bzip2_blocks_next(struct bzip2_blocks *blocks, struct span *bytes) {
    g_clear_pointer(&blocks->current, free_block);
    while (blocks->outcome == BZIP2_MORE && blocks->jobs.length < MIN(1 + 2 * side_jobs_helpers(), MAX_JOBS))
        blocks->outcome = blocks->in_stream ? take_mark(blocks) : take_header(blocks);
    if (!(blocks->current = g_queue_pop_head(&blocks->jobs)))
        return blocks->outcome;
    side_job_finish(&blocks->current->job);
    *bytes = buf_span(&blocks->current->plain);
    return blocks->current->is_sound ? BZIP2_MORE : BZIP2_GAVE_UP;
}
