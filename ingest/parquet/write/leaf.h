/* The levels and values of one leaf on their way into pages. A chunk's first values are tried in a dictionary, which
 * is dropped for good as soon as it has more entries than pay. */
#pragma once

#include "ingest/parquet/write/bounds.h"
#include "ingest/parquet/write/dictionary.h"
#include "ingest/parquet/write/hybrid.h"
#include "ingest/parquet/write/pages.h"

/* What the leaves of one writer share. */
struct leaf_context {
    struct page_store store;
    size_t page_size;               /* of the values before encoding */
    size_t chunk_values;            /* a guess at how many values a chunk will have */
    struct writer_scratch *scratch; /* of the thread that is calling */
    size_t waiting, memory;         /* sums over the leaves: bytes that are not in pages yet, and bytes allocated */
};

/* How values wait for their page. */
enum holding {
    HOLD_WORDS,    /* in `words`: integers, and the bits of floats, sign-extended to 64 bits */
    HOLD_SPANS,    /* lengths in `words`, and the text in `bytes`: as PLAIN has it, unless deltas may be used */
    HOLD_BOOLEANS, /* in `bytes`, one each */
    HOLD_WIDES,    /* in `bytes`, as PLAIN has them */
};

/* The part of a leaf that is in one row group. */
struct column_chunk {
    struct page_list pages;
    struct bounds bounds;
    int64_t entries, values;
    struct buf late_pages; /* of the late leaf: neither shifted nor compressed */
};

enum indexing {
    INDEXING_UNTRIED,
    INDEXING_ON, /* values go to the dictionary, and wait in `indices` */
    INDEXING_OFF,
};

struct leaf {
    struct type type;
    enum physical physical;
    enum holding holding;
    enum indexing indexing;
    uint8_t plain_size; /* of one value, where that is fixed */
    bool late, may_use_deltas;
    uint8_t plain_chunks;          /* this many more chunks will not try a dictionary */
    double largest_set;            /* of values for which a dictionary pays */
    size_t review_at, entry_limit; /* what it may hold up to that many values */
    size_t page_entries, page_values;
    size_t waiting, memory;                        /* its share of the context's */
    struct hybrid_writer repetitions, definitions; /* of width 0 where the leaf has none */
    struct buf words, bytes, indices;
    struct dictionary dictionary;
    struct column_chunk chunk;
};

void leaf_init(struct leaf *leaf, struct type type, unsigned max_definition, unsigned max_repetition, bool late);
/* Frees the buffers of a leaf whose chunk has been taken. It can still be used. */
void leaf_release(struct leaf *leaf);

/* The caller has put the levels of `entries` entries, which end with a row. Their values are the `present` ones among
 * `rows` rows of `column` from `first`. */
void leaf_add(struct leaf *leaf, struct leaf_context *context, size_t entries, const struct column *column,
              size_t first, size_t rows, size_t present);
/* Puts all that waits into pages, and hands the chunk over. */
struct column_chunk leaf_end_chunk(struct leaf *leaf, struct leaf_context *context);
void chunk_free(struct column_chunk *chunk);

/* What precedes each text in `bytes`. */
static inline size_t leaf_length_size(const struct leaf *leaf) {
    return leaf->may_use_deltas ? 0 : sizeof(uint32_t);
}

static inline bool leaf_is_integer(const struct leaf *leaf) {
    return leaf->physical == PHYSICAL_INT32 || leaf->physical == PHYSICAL_INT64;
}
