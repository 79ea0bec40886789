/* Encodes the levels and values of one leaf into pages. A chunk starts with a dictionary, and drops it for good as
 * soon as it does not pay. */
#pragma once

#include "ingest/parquet/write/bounds.h"
#include "ingest/parquet/write/dictionary.h"
#include "ingest/parquet/write/hybrid.h"
#include "ingest/parquet/write/pages.h"

/* What the leaves of one writer share. */
struct leaf_context {
    struct page_store store;
    size_t page_size;        /* of the values before encoding */
    size_t chunk_values;     /* a guess at how many values a chunk will have */
    struct scratch *scratch; /* of the thread that is calling */
};

/* How values wait for their page. */
enum holding {
    HOLD_WORDS,    /* in `words`: integers, and the bits of floats, sign-extended to 64 bits */
    HOLD_SPANS,    /* lengths in `words`, and the text in `bytes` */
    HOLD_BOOLEANS, /* in `bytes`, one each */
    HOLD_WIDES,    /* in `bytes`, as PLAIN has them */
};

/* The part of a leaf that is in one row group. */
struct chunk {
    struct page_list pages;
    struct bounds bounds;
    int64_t entries, values;
    struct buf late_pages; /* of the late leaf: neither shifted nor compressed */
};

struct leaf {
    struct type type;
    enum physical physical;
    enum holding holding;
    uint8_t plain_size; /* of one value, where that is fixed */
    bool late;
    bool indexing;        /* values go to the dictionary, and wait in `indices` */
    uint8_t plain_chunks; /* this many more chunks will not try a dictionary */
    size_t page_entries, page_values;
    struct hybrid_writer repetitions, definitions; /* of width 0 where the leaf has none */
    struct buf words, bytes, indices;
    struct dictionary dictionary;
    struct chunk chunk;
};

void leaf_init(struct leaf *leaf, struct type type, unsigned max_definition, unsigned max_repetition, bool late);
/* Frees the buffers of a leaf whose chunk has been taken. It can still be used. */
void leaf_release(struct leaf *leaf);

/* The caller has put the levels of `entries` entries, which end with a row. Their values are the `present` ones among
 * `rows` rows of `column` from `first`. */
void leaf_add(struct leaf *leaf, struct leaf_context *context, size_t entries, const struct column *column,
              size_t first, size_t rows, size_t present);
/* Puts all that waits into pages, and hands the chunk over. */
struct chunk leaf_end_chunk(struct leaf *leaf, struct leaf_context *context);
/* Makes real pages of a chunk of the late leaf. */
void chunk_shift(struct chunk *chunk, struct leaf_context *context, int64_t shift);
void chunk_free(struct chunk *chunk);

/* Writes a wide decimal in the leaf's `plain_size` bytes, and may overwrite 16. */
void leaf_put_wide(const struct leaf *leaf, int128_t value, uint8_t *out);

static inline size_t leaf_waiting_size(const struct leaf *leaf) {
    return leaf->words.len + leaf->bytes.len + leaf->indices.len + leaf->repetitions.out.len +
           leaf->definitions.out.len;
}

static inline size_t leaf_memory(const struct leaf *leaf) {
    return leaf->words.cap + leaf->bytes.cap + leaf->indices.cap + leaf->repetitions.out.cap +
           leaf->definitions.out.cap + leaf->chunk.late_pages.cap + dictionary_memory(&leaf->dictionary);
}
