#include "ingest/parquet/write/leaf.h"

#include "ingest/parquet/bits.h"
#include "ingest/parquet/write/deltas.h"

#include <math.h>

enum {
    FIRST_REVIEW = 1024, /* a dictionary is reviewed at this many values, and at each doubling */
    TINY_DICTIONARY = 16,
    CHUNKS_BETWEEN_TRIALS = 3,
    MAX_PAGE_ENTRIES = 1 << 20,
    MAX_EXPANSION = 16, /* in pages: what dropping a dictionary may make of the waiting indices */
};

/* Precedes the levels and the delta blocks of a page in `late_pages`. */
struct late_page {
    size_t entries, values, levels_size, blocks_size;
    int64_t first;
};

static bool is_integer(const struct leaf *leaf) {
    return leaf->physical == PHYSICAL_INT32 || leaf->physical == PHYSICAL_INT64;
}

static bool can_index(const struct leaf *leaf) {
    return leaf->holding <= HOLD_SPANS && !leaf->late;
}

static enum physical physical_of(struct type type) {
    switch (type.kind) {
    case TYPE_BOOLEAN:
        return PHYSICAL_BOOLEAN;
    case TYPE_FLOAT:
        return PHYSICAL_FLOAT;
    case TYPE_DOUBLE:
        return PHYSICAL_DOUBLE;
    case TYPE_STRING:
    case TYPE_BINARY:
        return PHYSICAL_BYTES;
    case TYPE_DECIMAL:
        return type.precision <= 9                          ? PHYSICAL_INT32
               : type.precision <= DECIMAL_NARROW_PRECISION ? PHYSICAL_INT64
                                                            : PHYSICAL_FIXED;
    default:
        return type_slot_size(type) == 4 ? PHYSICAL_INT32 : PHYSICAL_INT64;
    }
}

void leaf_init(struct leaf *leaf, struct type type, unsigned max_definition, unsigned max_repetition, bool late) {
    if (type.kind == TYPE_TEXT)
        type.kind = TYPE_STRING;
    *leaf = (struct leaf){.type = type, .physical = physical_of(type), .late = late};
    leaf->definitions.width = (uint8_t)bit_width(max_definition);
    leaf->repetitions.width = (uint8_t)bit_width(max_repetition);
    if (leaf->physical == PHYSICAL_BOOLEAN) {
        leaf->holding = HOLD_BOOLEANS;
        leaf->plain_size = 1;
    } else if (leaf->physical == PHYSICAL_BYTES) {
        leaf->holding = HOLD_SPANS;
    } else if (leaf->physical == PHYSICAL_FIXED) {
        leaf->holding = HOLD_WIDES;
        leaf->plain_size = (uint8_t)ceil((type.precision * log2(10) + 1) / 8);
    } else {
        leaf->plain_size = leaf->physical == PHYSICAL_INT32 || leaf->physical == PHYSICAL_FLOAT ? 4 : 8;
    }
    leaf->indexing = can_index(leaf);
}

void leaf_release(struct leaf *leaf) {
    buf_free(&leaf->repetitions.out);
    buf_free(&leaf->definitions.out);
    buf_free(&leaf->words);
    buf_free(&leaf->bytes);
    buf_free(&leaf->indices);
    dictionary_free(&leaf->dictionary);
}

void leaf_put_wide(const struct leaf *leaf, int128_t value, uint8_t *out) {
    uint128_t aligned = (uint128_t)value << 8 * (16 - leaf->plain_size);
    store64(out, GUINT64_TO_BE((uint64_t)(aligned >> 64)));
    store64(out + 8, GUINT64_TO_BE((uint64_t)aligned));
}

static struct piece plain_words(const struct leaf *leaf, struct span words, struct buf *encoded) {
    if (leaf->plain_size == 8)
        return (struct piece){words, leaf->physical == PHYSICAL_DOUBLE ? TEXTURE_DOUBLES : TEXTURE_BYTES};
    uint8_t *out = buf_scratch(encoded, words.len / 2);
    for (size_t i = 0; i < words.len / 8; i++)
        store32(out + 4 * i, load32(words.data + 8 * i));
    return (struct piece){{out, words.len / 2}, TEXTURE_BYTES};
}

static struct span encode_deltas(struct span words, bool narrow, struct buf *encoded) {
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

static void encode_values(struct leaf *leaf, struct page *page, struct buf *encoded) {
    struct span words = buf_span(&leaf->words);
    if (leaf->indexing) {
        page->encoding = PAGE_RLE_DICTIONARY;
        page->pieces[1].bytes = encode_indices(leaf, encoded);
    } else if (leaf->page_values == 0 || leaf->holding == HOLD_WIDES) {
        page->pieces[1].bytes = buf_span(&leaf->bytes);
    } else if (leaf->holding == HOLD_BOOLEANS) {
        page->pieces[1].bytes = encode_booleans(leaf, encoded);
    } else if (leaf->holding == HOLD_SPANS) {
        page->encoding = PAGE_DELTA_LENGTH;
        page->pieces[1].bytes = encode_deltas(words, false, encoded);
        page->pieces[2].bytes = buf_span(&leaf->bytes);
    } else if (is_integer(leaf)) {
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

void chunk_shift(struct chunk *chunk, struct leaf_context *context, int64_t shift) {
    struct buf *header = &context->scratch->encoded;
    for (size_t at = 0; at < chunk->late_pages.len;) {
        struct late_page late;
        memcpy(&late, chunk->late_pages.data + at, sizeof late);
        const uint8_t *levels = chunk->late_pages.data + at + sizeof late;
        header->len = 0;
        if (late.values)
            deltas_put_header(header, late.values, late.first + shift);
        struct page page = {.encoding = late.values ? PAGE_DELTA : PAGE_PLAIN, .count = late.entries};
        page.pieces[0].bytes = (struct span){levels, late.levels_size};
        page.pieces[1].bytes = buf_span(header);
        page.pieces[2].bytes = (struct span){levels + late.levels_size, late.blocks_size};
        pages_add(&context->store, &chunk->pages, &page);
        at += sizeof late + late.levels_size + late.blocks_size;
    }
    chunk->bounds.min += shift;
    chunk->bounds.max += shift;
}

void chunk_free(struct chunk *chunk) {
    buf_free(&chunk->pages.data);
    buf_free(&chunk->late_pages);
}

static void end_page(struct leaf *leaf, struct leaf_context *context) {
    struct scratch *scratch = context->scratch;
    scratch->prefix.len = 0;
    put_levels(&scratch->prefix, &leaf->repetitions);
    put_levels(&scratch->prefix, &leaf->definitions);
    if (leaf->dictionary.count == 0)
        leaf->indexing = false;
    if (leaf->late) {
        hold_late_page(leaf, buf_span(&scratch->prefix), &scratch->encoded);
    } else {
        struct page page = {.count = leaf->page_entries, .pieces = {{.bytes = buf_span(&scratch->prefix)}}};
        encode_values(leaf, &page, &scratch->encoded);
        pages_add(&context->store, &leaf->chunk.pages, &page);
    }
    leaf->chunk.entries += (int64_t)leaf->page_entries;
    leaf->page_entries = leaf->page_values = leaf->words.len = leaf->bytes.len = leaf->indices.len = 0;
}

HOT_LOOP static void hold_spans(struct leaf *leaf, const struct span *spans, size_t count) {
    int64_t *lengths = (int64_t *)buf_reserve(&leaf->words, count * sizeof *lengths);
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        lengths[i] = (int64_t)spans[i].len;
        total += spans[i].len;
    }
    uint8_t *out = buf_reserve(&leaf->bytes, total);
    for (size_t i = 0; i < count; i++) {
        struct span text = spans[i];
        if (G_UNLIKELY(text.len > BUF_PADDING))
            memcpy(out, text.data, text.len);
        else if (text.data)
            memcpy(out, text.data, BUF_PADDING);
        out += text.len;
    }
    leaf->words.len += count * sizeof *lengths;
    leaf->bytes.len += total;
}

static void hold_values(struct leaf *leaf, const void *values, size_t count) {
    if (leaf->holding == HOLD_WORDS) {
        bounds_add_words(&leaf->chunk.bounds, leaf->type.kind, values, count);
        buf_append(&leaf->words, values, count * sizeof(int64_t));
    } else if (leaf->holding == HOLD_SPANS) {
        if (leaf->type.kind == TYPE_STRING)
            bounds_add_texts(&leaf->chunk.bounds, values, count);
        hold_spans(leaf, values, count);
    } else if (leaf->holding == HOLD_BOOLEANS) {
        buf_append(&leaf->bytes, values, count);
    } else {
        for (const int128_t *wide = values; count > 0; count--, wide++) {
            bounds_add_number(&leaf->chunk.bounds, *wide);
            leaf_put_wide(leaf, *wide, buf_reserve(&leaf->bytes, leaf->plain_size));
            leaf->bytes.len += leaf->plain_size;
        }
    }
}

/* The values behind the waiting indices. */
static struct span expand_indices(const struct leaf *leaf, struct buf *expanded) {
    const uint16_t *indices = (const uint16_t *)leaf->indices.data;
    size_t count = leaf->indices.len / sizeof *indices;
    size_t size = leaf->holding == HOLD_SPANS ? sizeof(struct span) : sizeof(int64_t);
    void *values = buf_scratch(expanded, count * size);
    for (size_t i = 0; i < count; i++) {
        if (leaf->holding == HOLD_SPANS)
            ((struct span *)values)[i] = dictionary_span(&leaf->dictionary, indices[i]);
        else
            ((int64_t *)values)[i] = ((const int64_t *)leaf->dictionary.values.data)[indices[i]];
    }
    return (struct span){values, count * size};
}

/* Pages that are finished keep the dictionary; the waiting values do without. */
static void end_dictionary(struct leaf *leaf, struct leaf_context *context) {
    struct dictionary *dictionary = &leaf->dictionary;
    struct page page = {.type = PAGE_DICTIONARY, .count = dictionary->count};
    struct span waiting = expand_indices(leaf, &context->scratch->expanded);
    if (leaf->holding == HOLD_SPANS) {
        for (size_t i = 0; leaf->type.kind == TYPE_STRING && i < dictionary->count; i++)
            bounds_add_text(&leaf->chunk.bounds, dictionary_span(dictionary, i));
        hold_spans(leaf, (const struct span *)waiting.data, waiting.len / sizeof(struct span));
        page.pieces[0].bytes = buf_span(&dictionary->values);
    } else {
        bounds_add_words(&leaf->chunk.bounds, leaf->type.kind, (const int64_t *)dictionary->values.data, page.count);
        buf_append(&leaf->words, waiting.data, waiting.len);
        page.pieces[0] = plain_words(leaf, buf_span(&dictionary->values), &context->scratch->encoded);
    }
    if (leaf->chunk.pages.data.len > 0)
        pages_add(&context->store, &leaf->chunk.pages, &page);
    dictionary_clear(dictionary);
    leaf->indices.len = 0;
    leaf->indexing = false;
}

/* Takes the values for even draws from a set, and asks how large a set would give this many distinct ones. */
static bool dictionary_pays(const struct leaf *leaf, const struct leaf_context *context, size_t seen) {
    double values = (double)seen, distinct = leaf->dictionary.count;
    double largest_set = MIN((double)context->chunk_values / 3, DICTIONARY_MAX_ENTRIES);
    if (distinct <= TINY_DICTIONARY)
        return true;
    if (distinct > largest_set * -expm1(-values / largest_set))
        return false;
    if (!is_integer(leaf) || leaf->indices.len < FIRST_REVIEW * sizeof(uint16_t) || seen > FIRST_REVIEW)
        return true;
    /* Deltas are quicker, so a dictionary must be clearly smaller. */
    double set = distinct < values / 2 ? distinct : values * values / (2 * (values - distinct));
    double index_bits = log2(set) + set * 8 * leaf->plain_size / (double)context->chunk_values;
    struct span words = expand_indices(leaf, &context->scratch->expanded);
    double delta_bits = 8.0 * (double)encode_deltas(words, false, &context->scratch->encoded).len / values;
    return index_bits * 1.25 + 2 < delta_bits;
}

static size_t index_values(struct leaf *leaf, const void *values, size_t count) {
    uint16_t *indices = (uint16_t *)buf_reserve(&leaf->indices, count * sizeof *indices);
    size_t done = leaf->holding == HOLD_SPANS ? dictionary_index_spans(&leaf->dictionary, values, count, indices)
                                              : dictionary_index_words(&leaf->dictionary, values, count, indices);
    leaf->indices.len += done * sizeof *indices;
    return done;
}

static size_t held_size(const struct leaf *leaf) {
    return leaf->holding == HOLD_WORDS ? 8 : leaf->holding == HOLD_BOOLEANS ? 1 : 16;
}

static void add_values(struct leaf *leaf, struct leaf_context *context, const uint8_t *values, size_t count) {
    for (size_t seen = (size_t)leaf->chunk.values; leaf->indexing && count > 0;) {
        size_t review_at = MAX((size_t)1 << bit_width(seen), FIRST_REVIEW), step = MIN(count, review_at - seen);
        size_t done = index_values(leaf, values, step);
        values += done * held_size(leaf);
        count -= done;
        seen += done;
        if (done < step || (seen == review_at && !dictionary_pays(leaf, context, seen))) {
            leaf->plain_chunks = leaf->chunk.pages.data.len ? 0 : CHUNKS_BETWEEN_TRIALS;
            end_dictionary(leaf, context);
        }
    }
    hold_values(leaf, values, count);
}

/* A slot of 4 bytes becomes a word. */
SPECIALISED void copy_slot(uint8_t *restrict to, const uint8_t *restrict from, size_t size) {
    if (size == 4)
        store64(to, (uint64_t)(int64_t)(int32_t)load32(from));
    else
        memcpy(to, from, size);
}

SPECIALISED void gather_sized(uint8_t *restrict out, const struct column *column, size_t first, size_t rows,
                              size_t size) {
    const size_t out_size = size == 4 ? 8 : size;
    const uint8_t *restrict slots = column->slots;
    if (column->constant) {
        for (size_t i = 0; i < rows; i++)
            copy_slot(out + i * out_size, slots, size);
        return;
    }
    const uint8_t *tags = column->tags + first;
    slots += first * size;
    for (size_t row = 0; row < rows; row += 64) {
        uint64_t mask = nonzero_mask(tags + row) & low_bits(rows - row);
        for (; mask; mask &= mask - 1, out += out_size)
            copy_slot(out, slots + (row + (unsigned)__builtin_ctzll(mask)) * size, size);
    }
}

HOT_LOOP static void gather(uint8_t *out, const struct column *column, size_t first, size_t rows, size_t size) {
    if (size == 16)
        gather_sized(out, column, first, rows, 16);
    else if (size == 8)
        gather_sized(out, column, first, rows, 8);
    else if (size == 4)
        gather_sized(out, column, first, rows, 4);
    else
        gather_sized(out, column, first, rows, 1);
}

HOT_LOOP static bool index_constant(struct leaf *leaf, const struct column *column, size_t count) {
    _Alignas(16) uint8_t value[16];
    gather(value, column, 0, 1, type_slot_size(leaf->type));
    if (index_values(leaf, value, 1) == 0)
        return false;
    uint16_t *indices = (uint16_t *)buf_reserve(&leaf->indices, count * sizeof *indices), index = indices[-1];
    for (size_t i = 0; i < count; i += 16)
        for (size_t lane = 0; lane < 16; lane++)
            indices[i + lane] = index;
    leaf->indices.len += (count - 1) * sizeof *indices;
    return true;
}

static bool page_is_full(const struct leaf *leaf, const struct leaf_context *context) {
    size_t indexed = leaf->indices.len / sizeof(uint16_t) * leaf->dictionary.longest;
    return leaf_waiting_size(leaf) >= context->page_size || leaf->page_entries >= MAX_PAGE_ENTRIES ||
           (indexed > context->page_size * MAX_EXPANSION && leaf->chunk.values >= FIRST_REVIEW);
}

void leaf_add(struct leaf *leaf, struct leaf_context *context, size_t entries, const struct column *column,
              size_t first, size_t rows, size_t present) {
    if (present > 0 && !(column->constant && leaf->indexing && index_constant(leaf, column, present))) {
        size_t size = type_slot_size(leaf->type);
        if (present == rows && !column->constant && size == held_size(leaf)) {
            add_values(leaf, context, (const uint8_t *)column->slots + first * size, present);
        } else {
            uint8_t *dense = buf_scratch(&context->scratch->dense, present * held_size(leaf));
            gather(dense, column, first, rows, size);
            add_values(leaf, context, dense, present);
        }
    }
    leaf->page_entries += entries;
    leaf->page_values += present;
    leaf->chunk.values += (int64_t)present;
    if (page_is_full(leaf, context))
        end_page(leaf, context);
}

struct chunk leaf_end_chunk(struct leaf *leaf, struct leaf_context *context) {
    if (leaf->indexing && leaf->chunk.pages.data.len == 0 && leaf->dictionary.count > leaf->page_values / 2)
        end_dictionary(leaf, context);
    if (leaf->page_entries > 0)
        end_page(leaf, context);
    if (leaf->indexing)
        end_dictionary(leaf, context);
    leaf->indexing = can_index(leaf) && leaf->plain_chunks == 0;
    leaf->plain_chunks -= leaf->plain_chunks > 0;
    struct chunk chunk = leaf->chunk;
    leaf->chunk = (struct chunk){0};
    return chunk;
}
