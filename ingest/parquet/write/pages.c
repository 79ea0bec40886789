#include "ingest/parquet/write/pages.h"

#include "ingest/parquet/bits.h"
#include "ingest/parquet/thrift.h"

#include <isa-l/crc.h>

enum { HEADER_ROOM = 40, MAX_PAGE_SIZE = 1800000000, MAX_SPARE_SIZE = 32 << 20 };

static void free_scratch(void *data) {
    struct scratch *scratch = data;
    struct buf *all[] = {&scratch->dense,   &scratch->levels,     &scratch->expanded, &scratch->prefix,
                         &scratch->encoded, &scratch->shared,     &scratch->suffixes, &scratch->joined,
                         &scratch->staged,  &scratch->spare_store};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        buf_free(all[i]);
    g_free(scratch);
}

struct scratch *thread_scratch(void) {
    static GPrivate key = G_PRIVATE_INIT(free_scratch);
    struct scratch *scratch = g_private_get(&key);
    if (!scratch)
        g_private_set(&key, scratch = g_new0(struct scratch, 1));
    return scratch;
}

static void swap_buffers(struct buf *a, struct buf *b) {
    struct buf was_a = *a;
    *a = *b;
    *b = was_a;
}

void page_store_release(struct page_store *store) {
    struct buf *spare = &thread_scratch()->spare_store;
    store->bytes.len = 0;
    if (store->bytes.cap > spare->cap && store->bytes.cap <= MAX_SPARE_SIZE)
        swap_buffers(&store->bytes, spare);
    buf_free(&store->bytes);
}

static void put_header(struct buf *out, const struct page *page, size_t plain_size, struct span body) {
    struct thrift_out header = {.out = out};
    thrift_put_i32(&header, 1, page->type);
    thrift_put_i32(&header, 2, (int32_t)plain_size);
    thrift_put_i32(&header, 3, (int32_t)body.len);
    thrift_put_i32(&header, 4, (int32_t)crc32_gzip_refl(0, body.data, body.len));
    struct thrift_out details = thrift_put_struct(&header, page->type == PAGE_DATA ? 5 : 7);
    thrift_put_i32(&details, 1, (int32_t)page->count);
    thrift_put_i32(&details, 2, page->encoding);
    if (page->type == PAGE_DATA) {
        thrift_put_i32(&details, 3, PAGE_RLE);
        thrift_put_i32(&details, 4, PAGE_RLE);
    }
    thrift_put_end(&details);
    thrift_put_end(&header);
}

static void put_body(struct page_store *store, const struct page *page, struct buf *joined) {
    if (store->codec == CODEC_SNAPPY) {
        snappy_pack(page->pieces, G_N_ELEMENTS(page->pieces), &store->bytes);
        return;
    }
    buf_scratch(joined, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(page->pieces); i++)
        buf_append(joined, page->pieces[i].bytes.data, page->pieces[i].bytes.len);
    codec_compress(store->codec, buf_span(joined), &store->bytes);
}

void pages_add(struct page_store *store, struct page_list *list, const struct page *page) {
    struct scratch *scratch = thread_scratch();
    size_t plain_size = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(page->pieces); i++)
        plain_size += page->pieces[i].bytes.len;
    if (plain_size > MAX_PAGE_SIZE || page->count > INT32_MAX) {
        store->overflowed = true;
        return;
    }
    if (!store->bytes.data)
        swap_buffers(&store->bytes, &scratch->spare_store);
    buf_reserve(&store->bytes, HEADER_ROOM);
    size_t body_at = store->bytes.len += HEADER_ROOM;
    put_body(store, page, &scratch->joined);
    struct span body = {store->bytes.data + body_at, store->bytes.len - body_at};

    struct buf *header = &scratch->joined;
    header->len = 0;
    put_header(header, page, plain_size, body);
    g_assert(header->len <= HEADER_ROOM);
    struct extent extent = {body_at - header->len, header->len + body.len};
    memcpy(store->bytes.data + extent.offset, header->data, header->len);
    if (page->type == PAGE_DICTIONARY)
        list->dictionary = extent;
    else
        buf_append(&list->data, &extent, sizeof extent);
    list->plain_size += (int64_t)(header->len + plain_size);
    list->packed_size += (int64_t)extent.len;
    list->encodings |= 1U << page->encoding;
}
