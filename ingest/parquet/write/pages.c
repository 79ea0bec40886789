#include "ingest/parquet/write/pages.h"

#include "base/side_jobs.h"
#include "ingest/codec/bits.h"
#include "ingest/parquet/thrift.h"

#include <isa-l/crc.h>

enum { HEADER_ROOM = 40, MAX_PAGE_SIZE = 1800000000, MAX_SPARE_SIZE = 32 << 20 };
enum { MIN_OFFERED = 16 << 10, LARGEST_OFFERED = 1 << 20, OFFERS_PER_HELPER = 8, MAX_OFFERS = 32 };

struct packed_page {
    struct page_extent extent;
    size_t plain_size; /* with its header */
};

struct offered_page {
    struct side_job job; /* first, so that a job is its page */
    enum codec codec;
    struct parquet_page page;
    struct buf plain, out;
    struct packed_page packed;
    struct page_list *list;
    size_t number; /* in the list */
};

static atomic_uint offered_count; /* of all stores, which bounds their memory */

static void free_scratch(void *data) {
    struct writer_scratch *scratch = data;
    struct buf *all[] = {&scratch->dense,   &scratch->levels,     &scratch->expanded, &scratch->prefix,
                         &scratch->encoded, &scratch->shared,     &scratch->suffixes, &scratch->joined,
                         &scratch->staged,  &scratch->spare_store};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        buf_free(all[i]);
    g_free(scratch);
}

struct writer_scratch *thread_scratch(void) {
    static GPrivate key = G_PRIVATE_INIT(free_scratch);
    struct writer_scratch *scratch = g_private_get(&key);
    if (!scratch)
        g_private_set(&key, scratch = g_new0(struct writer_scratch, 1));
    return scratch;
}

static void swap_buffers(struct buf *a, struct buf *b) {
    struct buf was_a = *a;
    *a = *b;
    *b = was_a;
}

static void free_offered(void *data) {
    struct offered_page *offered = data;
    side_job_cancel(&offered->job);
    buf_free(&offered->plain);
    buf_free(&offered->out);
    g_free(offered);
    offered_count--;
}

void page_store_release(struct page_store *store) {
    g_queue_clear_full(&store->offered, free_offered);
    struct buf *spare = &thread_scratch()->spare_store;
    store->bytes.len = 0;
    if (store->bytes.cap > spare->cap && store->bytes.cap <= MAX_SPARE_SIZE)
        swap_buffers(&store->bytes, spare);
    buf_free(&store->bytes);
}

static void put_header(struct buf *out, const struct parquet_page *page, size_t plain_size, struct span body) {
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

static void put_body(enum codec codec, const struct parquet_page *page, struct buf *joined, struct buf *out) {
    if (codec == CODEC_SNAPPY) {
        snappy_compress_inputs(page->pieces, G_N_ELEMENTS(page->pieces), out);
        return;
    }
    buf_scratch(joined, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(page->pieces); i++)
        buf_append(joined, page->pieces[i].bytes.data, page->pieces[i].bytes.len);
    codec_compress(codec, buf_span(joined), out);
}

static size_t plain_size_of(const struct parquet_page *page) {
    size_t size = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(page->pieces); i++)
        size += page->pieces[i].bytes.len;
    return size;
}

static struct packed_page pack_page(enum codec codec, const struct parquet_page *page, struct buf *out) {
    struct buf *joined = &thread_scratch()->joined, *header = joined;
    buf_reserve(out, HEADER_ROOM);
    size_t body_at = out->len += HEADER_ROOM, plain_size = plain_size_of(page);
    put_body(codec, page, joined, out);
    struct span body = {out->data + body_at, out->len - body_at};
    header->len = 0;
    put_header(header, page, plain_size, body);
    g_assert(header->len <= HEADER_ROOM);
    struct page_extent extent = {body_at - header->len, header->len + body.len};
    memcpy(out->data + extent.offset, header->data, header->len);
    return (struct packed_page){extent, header->len + plain_size};
}

static void enter_page(struct page_list *list, struct page_extent *place, struct packed_page packed) {
    *place = packed.extent;
    list->plain_size += (int64_t)packed.plain_size;
    list->packed_size += (int64_t)packed.extent.len;
}

static struct page_extent *place_of(const struct page_list *list, size_t number) {
    return (struct page_extent *)list->data.data + number;
}

static void pack_offered(struct side_job *job) {
    struct offered_page *offered = (struct offered_page *)job;
    offered->packed = pack_page(offered->codec, &offered->page, &offered->out);
}

static void offer_page(struct page_store *store, struct page_list *list, size_t number,
                       const struct parquet_page *page) {
    struct offered_page *offered = g_new(struct offered_page, 1);
    *offered = (struct offered_page){.codec = store->codec, .page = *page, .list = list, .number = number};
    buf_reserve(&offered->plain, plain_size_of(page));
    for (struct snappy_input *piece = offered->page.pieces; piece < offered->page.pieces + G_N_ELEMENTS(page->pieces);
         piece++) {
        buf_append(&offered->plain, piece->bytes.data, piece->bytes.len);
        piece->bytes.data = offered->plain.data + offered->plain.len - piece->bytes.len;
    }
    offered_count++;
    g_queue_push_tail(&store->offered, offered);
    side_job_offer(&offered->job, pack_offered, false);
}

static void take_back_page(struct page_store *store) {
    struct offered_page *offered = g_queue_pop_head(&store->offered);
    side_job_finish(&offered->job);
    struct page_extent *extent = &offered->packed.extent;
    buf_append(&store->bytes, offered->out.data + extent->offset, extent->len);
    extent->offset = store->bytes.len - extent->len;
    enter_page(offered->list, place_of(offered->list, offered->number), offered->packed);
    free_offered(offered);
}

/* While the helpers are behind, this thread compresses its own pages. */
static bool is_worth_offering(const struct page_store *store, const struct parquet_page *page) {
    size_t size = plain_size_of(page);
    return !store->is_settled && store->codec != CODEC_NONE && page->type == PAGE_DATA && size >= MIN_OFFERED &&
           size <= LARGEST_OFFERED && offered_count < MIN(OFFERS_PER_HELPER * side_jobs_helpers(), MAX_OFFERS);
}

void pages_add(struct page_store *store, struct page_list *list, const struct parquet_page *page) {
    if (plain_size_of(page) > MAX_PAGE_SIZE || page->count > INT32_MAX) {
        store->overflowed = true;
        return;
    }
    if (!store->bytes.data)
        swap_buffers(&store->bytes, &thread_scratch()->spare_store);
    while (store->offered.head && side_job_is_finished(store->offered.head->data))
        take_back_page(store);
    list->encodings |= 1U << page->encoding;
    size_t number = list->data.len / sizeof(struct page_extent);
    if (page->type == PAGE_DATA)
        buf_append(&list->data, &(struct page_extent){0}, sizeof(struct page_extent));
    if (is_worth_offering(store, page))
        offer_page(store, list, number, page);
    else
        enter_page(list, page->type == PAGE_DATA ? place_of(list, number) : &list->dictionary,
                   pack_page(store->codec, page, &store->bytes));
}

void page_store_settle(struct page_store *store) {
    while (store->offered.head)
        take_back_page(store);
    store->is_settled = true;
}
