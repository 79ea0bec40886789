/* Finished pages, compressed and with their headers, waiting for the end of their row group. */
#pragma once

#include "ingest/codec/block.h"
#include "ingest/codec/snappy.h"
#include "ingest/parquet/format.h"

/* One thread's working memory, shared by all its writers. Nothing in it outlives a call, but `spare_store`. */
struct writer_scratch {
    struct buf dense, levels, expanded, prefix, encoded, shared, suffixes, joined, staged;
    struct buf spare_store; /* saves the next writer its page faults */
};

struct writer_scratch *thread_scratch(void);

/* The pages of all leaves, in the order in which they were finished. */
struct page_store {
    struct buf bytes;
    enum codec codec;
    bool overflowed; /* a page was too large for the format, and was dropped */
    GQueue offered;  /* pages that another thread may be compressing */
    bool is_settled; /* until that is cleared, none is offered */
};

struct page_extent {
    size_t offset, len;
};

/* The pages of one leaf. Zeroed, it has none. */
struct page_list {
    struct page_extent dictionary;
    struct buf data; /* struct page_extent */
    int64_t plain_size, packed_size;
    unsigned encodings; /* a bit for each that was used */
};

struct parquet_page {
    enum page_type type;
    enum page_encoding encoding;
    size_t count;
    struct snappy_input pieces[3];
};

/* The list must stay where it is, and its extents and sizes mean nothing, until page_store_settle. */
void pages_add(struct page_store *store, struct page_list *list, const struct parquet_page *page);
void page_store_settle(struct page_store *store);
/* Forgets the pages, and gives up the memory. */
void page_store_release(struct page_store *store);
