#include "ingest/parquet/write/encode.h"

#include "ingest/codec/bits.h"
#include "ingest/parquet/read/integers.h"
#include "ingest/parquet/write/deltas.h"

enum { FEW_TEXTS = 256, PREFIX_SAMPLES = 32 };

/* Precedes the levels and the delta blocks of a page in `late_pages`. */
struct late_page {
    size_t entries, values, levels_size, blocks_size;
    int64_t first;
};

void encode_wide(const struct leaf *leaf, int128_t value, uint8_t *out) {
    uint128_t aligned = (uint128_t)value << 8 * (16 - leaf->plain_size);
    store64(out, GUINT64_TO_BE((uint64_t)(aligned >> 64)));
    store64(out + 8, GUINT64_TO_BE((uint64_t)aligned));
}

/* Row numbers, ids, amounts and times mostly share their top bytes with the value before. */
static enum data_hint hint_for_longs(struct span words) {
    size_t count = words.len / 8, alike = 0, same = 0, samples = 0;
    for (size_t i = 1; i < count; i += 1 + count / PREFIX_SAMPLES, samples++) {
        uint64_t difference = load64(words.data + 8 * i) ^ load64(words.data + 8 * (i - 1));
        same += difference == 0;
        /* Either sign will soon have been met. */
        alike += difference >> 32 == 0 || ~difference >> 32 == 0;
    }
    /* A run of one value packs better as bytes. */
    return 8 * alike > 7 * samples && 4 * same < samples ? DATA_HINT_INTEGERS : DATA_HINT_BYTES;
}

static struct snappy_input plain_words(const struct leaf *leaf, struct span words, struct buf *encoded) {
    if (leaf->plain_size == 8)
        return (struct snappy_input){words,
                                     leaf->physical == PHYSICAL_DOUBLE ? DATA_HINT_DOUBLES : hint_for_longs(words)};
    uint8_t *out = buf_scratch(encoded, words.len / 2);
    for (size_t i = 0; i < words.len / 8; i++)
        store32(out + 4 * i, load32(words.data + 8 * i));
    return (struct snappy_input){{out, words.len / 2}, DATA_HINT_BYTES};
}

struct span encode_deltas(struct span words, bool narrow, struct buf *encoded) {
    const int64_t *values = (const int64_t *)words.data;
    encoded->len = 0;
    deltas_put_header(encoded, words.len / 8, values[0]);
    deltas_put_blocks(encoded, values, words.len / 8, narrow);
    return buf_span(encoded);
}

static struct span encode_indices(const struct leaf *leaf, struct buf *encoded) {
    struct hybrid_writer writer = {.out = *encoded, .width = (uint8_t)bit_width((leaf->dictionary.count - 1) | 1)};
    writer.out.len = 0;
    buf_append_byte(&writer.out, writer.width);
    hybrid_put_values(&writer, (const uint16_t *)leaf->indices.data, leaf->page_values);
    struct span bytes = hybrid_finish(&writer);
    *encoded = writer.out;
    return bytes;
}

static struct span encode_booleans(struct leaf *leaf, struct buf *encoded) {
    size_t count = leaf->page_values;
    uint8_t *out = buf_scratch(encoded, count / 8);
    for (size_t i = 0; i < count; i += 64) {
        uint64_t all = low_bits(count - i), bits = nonzero_mask(leaf->bytes.data + i) & all;
        store64(out + i / 8, bits);
        bounds_add_number(&leaf->chunk.bounds, bits != 0);
        bounds_add_number(&leaf->chunk.bounds, bits == all);
    }
    return (struct span){out, (count + 7) / 8};
}

const void *leaf_held_values(const struct leaf *leaf, struct buf *scratch) {
    if (leaf->holding == HOLD_WORDS)
        return leaf->words.data;
    const uint64_t *lengths = (const uint64_t *)leaf->words.data;
    size_t count = leaf->words.len / sizeof *lengths, length_size = leaf_length_size(leaf);
    const uint8_t *at = leaf->bytes.data;
    struct span *texts = buf_scratch(scratch, count * sizeof *texts);
    for (size_t i = 0; i < count; at += length_size + lengths[i++])
        texts[i] = (struct span){at + length_size, lengths[i]};
    return texts;
}

/* Long bounds matter most where values are few, as are those of the paths and ids that say where rows came from. */
static void bound_texts(struct leaf *leaf, const struct span *texts, size_t count) {
    if (leaf->type.kind == TYPE_STRING && count > FEW_TEXTS)
        bounds_add_texts(&leaf->chunk.bounds, texts, count);
    for (size_t i = 0; leaf->type.kind == TYPE_STRING && count <= FEW_TEXTS && i < count; i++)
        bounds_add_text(&leaf->chunk.bounds, texts[i]);
}

/* Up to 32 bytes. */
SPECIALISED size_t shared_prefix(struct span a, struct span b) {
    size_t shorter = MIN(a.len, b.len), common = common_length(a.data, b.data);
    return MIN(common, shorter);
}

/* Ids, times and URLs mostly start like the one before. Leaving that out is quicker than compressing it. */
static bool prefixes_pay(const struct span *texts, size_t count) {
    size_t shared = 0, total = 0, samples = 0;
    for (size_t i = 1; i < count; i += 1 + count / PREFIX_SAMPLES, samples++) {
        shared += shared_prefix(texts[i - 1], texts[i]);
        total += texts[i].len;
    }
    return count > FEW_TEXTS && shared >= 3 * samples && 3 * shared >= total;
}

/* Leaves the lengths of the suffixes in place of those of the texts. */
HOT_LOOP static void split_prefixes(struct leaf *leaf, const struct span *texts, size_t count,
                                    struct writer_scratch *scratch) {
    uint64_t *shared = buf_scratch(&scratch->shared, count * sizeof *shared), *lengths = (uint64_t *)leaf->words.data;
    shared[0] = 0;
    for (size_t i = 1; i < count; i++) {
        shared[i] = shared_prefix(texts[i - 1], texts[i]);
        lengths[i] -= shared[i];
    }
    uint8_t *out = buf_scratch(&scratch->suffixes, leaf->bytes.len);
    for (size_t i = 0; i < count; i++)
        out = copy_padded(out, (struct span){texts[i].data + shared[i], lengths[i]});
    scratch->shared.len = count * sizeof *shared;
    scratch->suffixes.len = (size_t)(out - scratch->suffixes.data);
}

static void encode_texts(struct leaf *leaf, struct parquet_page *page, struct writer_scratch *scratch) {
    const struct span *texts = leaf_held_values(leaf, &scratch->expanded);
    bound_texts(leaf, texts, leaf->page_values);
    page->pieces[2].bytes = buf_span(&leaf->bytes);
    if (!leaf->may_use_deltas)
        return;
    page->encoding = PAGE_DELTA_LENGTH;
    if (prefixes_pay(texts, leaf->page_values)) {
        split_prefixes(leaf, texts, leaf->page_values, scratch);
        struct span shared = encode_deltas(buf_span(&scratch->shared), false, &scratch->encoded);
        buf_append(&scratch->prefix, shared.data, shared.len);
        page->encoding = PAGE_DELTA_PREFIX;
        page->pieces[0].bytes = buf_span(&scratch->prefix);
        page->pieces[2].bytes = buf_span(&scratch->suffixes);
    }
    page->pieces[1].bytes = encode_deltas(buf_span(&leaf->words), false, &scratch->encoded);
}

static void encode_values(struct leaf *leaf, struct parquet_page *page, struct writer_scratch *scratch) {
    struct buf *encoded = &scratch->encoded;
    struct span words = buf_span(&leaf->words);
    if (leaf->indexing == INDEXING_ON) {
        page->encoding = PAGE_RLE_DICTIONARY;
        page->pieces[1].bytes = encode_indices(leaf, encoded);
    } else if (leaf->page_values == 0 || leaf->holding == HOLD_WIDES) {
        page->pieces[1].bytes = buf_span(&leaf->bytes);
    } else if (leaf->holding == HOLD_BOOLEANS) {
        page->pieces[1].bytes = encode_booleans(leaf, encoded);
    } else if (leaf->holding == HOLD_SPANS) {
        encode_texts(leaf, page, scratch);
    } else if (leaf->may_use_deltas && leaf_is_integer(leaf)) {
        page->encoding = PAGE_DELTA;
        page->pieces[1].bytes = encode_deltas(words, leaf->physical == PHYSICAL_INT32, encoded);
    } else {
        page->pieces[1] = plain_words(leaf, words, encoded);
    }
}

static void put_levels(struct buf *out, struct hybrid_writer *levels) {
    if (levels->width == 0)
        return;
    struct span bytes = hybrid_finish(levels);
    buf_append(out, &(uint32_t){(uint32_t)bytes.len}, 4);
    buf_append(out, bytes.data, bytes.len);
}

static void hold_late_page(struct leaf *leaf, struct span levels, struct buf *blocks) {
    const int64_t *values = (const int64_t *)leaf->words.data;
    blocks->len = 0;
    deltas_put_blocks(blocks, values, leaf->page_values, false);
    struct late_page page = {leaf->page_entries, leaf->page_values, levels.len, blocks->len,
                             leaf->page_values ? values[0] : 0};
    buf_append(&leaf->chunk.late_pages, &page, sizeof page);
    buf_append(&leaf->chunk.late_pages, levels.data, levels.len);
    buf_append(&leaf->chunk.late_pages, blocks->data, blocks->len);
}

static struct snappy_input plain_of_deltas(struct span deltas, size_t count, struct buf *scratch) {
    uint64_t *values = buf_scratch(scratch, count * sizeof *values);
    struct delta_reader reader;
    bool is_whole = delta_reader_init(&reader, &deltas) && delta_read(&reader, values, count);
    g_assert(is_whole);
    struct span words = {(const uint8_t *)values, count * sizeof *values};
    return (struct snappy_input){words, hint_for_longs(words)};
}

void encode_late_pages(const struct leaf *leaf, struct column_chunk *chunk, struct leaf_context *context,
                       int64_t shift) {
    struct buf *deltas = &context->scratch->encoded;
    for (size_t at = 0; at < chunk->late_pages.len;) {
        struct late_page late;
        memcpy(&late, chunk->late_pages.data + at, sizeof late);
        const uint8_t *levels = chunk->late_pages.data + at + sizeof late;
        struct parquet_page page = {.count = late.entries, .pieces = {{.bytes = {levels, late.levels_size}}}};
        if (late.values) {
            deltas->len = 0;
            deltas_put_header(deltas, late.values, late.first + shift);
            buf_append(deltas, levels + late.levels_size, late.blocks_size);
            page.encoding = leaf->may_use_deltas ? PAGE_DELTA : PAGE_PLAIN;
            page.pieces[1] = leaf->may_use_deltas
                                 ? (struct snappy_input){.bytes = buf_span(deltas)}
                                 : plain_of_deltas(buf_span(deltas), late.values, &context->scratch->expanded);
        }
        pages_add(&context->store, &chunk->pages, &page);
        at += sizeof late + late.levels_size + late.blocks_size;
    }
    chunk->bounds.min += shift;
    chunk->bounds.max += shift;
}

void encode_data_page(struct leaf *leaf, struct leaf_context *context) {
    struct writer_scratch *scratch = context->scratch;
    scratch->prefix.len = 0;
    put_levels(&scratch->prefix, &leaf->repetitions);
    put_levels(&scratch->prefix, &leaf->definitions);
    if (leaf->holding == HOLD_WORDS)
        bounds_add_words(&leaf->chunk.bounds, leaf->type.kind, (const int64_t *)leaf->words.data, leaf->words.len / 8);
    if (leaf->late) {
        hold_late_page(leaf, buf_span(&scratch->prefix), &scratch->encoded);
        return;
    }
    struct parquet_page page = {.count = leaf->page_entries, .pieces = {{.bytes = buf_span(&scratch->prefix)}}};
    encode_values(leaf, &page, scratch);
    pages_add(&context->store, &leaf->chunk.pages, &page);
}

void encode_dictionary_page(struct leaf *leaf, struct leaf_context *context) {
    const struct dictionary *dictionary = &leaf->dictionary;
    struct parquet_page page = {.type = PAGE_DICTIONARY, .count = dictionary->count};
    if (leaf->chunk.pages.data.len == 0)
        return;
    if (leaf->holding == HOLD_SPANS) {
        struct span *texts = buf_scratch(&context->scratch->expanded, page.count * sizeof *texts);
        for (size_t i = 0; i < page.count; i++)
            texts[i] = dictionary_span(dictionary, i);
        bound_texts(leaf, texts, page.count);
        page.pieces[0].bytes = buf_span(&dictionary->values);
    } else {
        bounds_add_words(&leaf->chunk.bounds, leaf->type.kind, (const int64_t *)dictionary->values.data, page.count);
        page.pieces[0] = plain_words(leaf, buf_span(&dictionary->values), &context->scratch->encoded);
    }
    pages_add(&context->store, &leaf->chunk.pages, &page);
}
