#include "ingest/parquet/write/leaf.h"

#include "ingest/codec/bits.h"
#include "ingest/parquet/write/encode.h"

#include <math.h>

enum {
    TRIAL_VALUES = 1024,
    MIN_TRIAL_VALUES = 64,
    CHUNKS_BETWEEN_TRIALS = 3,
    MAX_PAGE_ENTRIES = 1 << 20,
    MAX_EXPANSION = 16, /* in pages: what dropping a dictionary may make of the waiting indices */
};

static void begin_chunk(struct leaf *leaf) {
    bool may_index = leaf->holding <= HOLD_SPANS && !leaf->late && leaf->plain_chunks == 0;
    leaf->indexing = may_index ? INDEXING_UNTRIED : INDEXING_OFF;
    leaf->plain_chunks -= leaf->plain_chunks > 0;
    leaf->chunk = (struct column_chunk){0};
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
    begin_chunk(leaf);
}

void leaf_release(struct leaf *leaf) {
    buf_free(&leaf->repetitions.out);
    buf_free(&leaf->definitions.out);
    buf_free(&leaf->words);
    buf_free(&leaf->bytes);
    buf_free(&leaf->indices);
    dictionary_free(&leaf->dictionary);
    leaf->memory = 0;
}

void chunk_free(struct column_chunk *chunk) {
    buf_free(&chunk->pages.data);
    buf_free(&chunk->late_pages);
}

/* No text is longer than `size`, or that is 0. */
SPECIALISED void copy_texts(uint8_t *out, const struct span *spans, size_t count, size_t length_size, size_t size) {
    for (size_t i = 0; i < count; i++) {
        struct span text = spans[i];
        store32(out, (uint32_t)text.len);
        if (size == 0)
            copy_padded(out + length_size, text);
        else if (text.data)
            memcpy(out + length_size, text.data, size);
        out += length_size + text.len;
    }
}

HOT_LOOP static void hold_spans(struct leaf *leaf, const struct span *spans, size_t count) {
    int64_t *lengths = (int64_t *)buf_reserve(&leaf->words, count * sizeof *lengths);
    size_t length_size = leaf_length_size(leaf), total = count * length_size, length_bits = 0;
    for (size_t i = 0; i < count; i++) {
        size_t len = spans[i].len;
        lengths[i] = (int64_t)len;
        total += len;
        length_bits |= len;
    }
    uint8_t *out = buf_reserve(&leaf->bytes, total);
    if (length_bits < 16)
        copy_texts(out, spans, count, length_size, 16);
    else if (length_bits < 32)
        copy_texts(out, spans, count, length_size, 32);
    else
        copy_texts(out, spans, count, length_size, 0);
    leaf->words.len += count * sizeof *lengths;
    leaf->bytes.len += total;
}

static void hold_values(struct leaf *leaf, const void *values, size_t count) {
    if (leaf->holding == HOLD_WORDS) {
        buf_append(&leaf->words, values, count * sizeof(int64_t));
    } else if (leaf->holding == HOLD_SPANS) {
        hold_spans(leaf, values, count);
    } else if (leaf->holding == HOLD_BOOLEANS) {
        buf_append(&leaf->bytes, values, count);
    } else {
        for (const int128_t *wide = values; count > 0; count--, wide++) {
            bounds_add_number(&leaf->chunk.bounds, *wide);
            encode_wide(leaf, *wide, buf_reserve(&leaf->bytes, leaf->plain_size));
            leaf->bytes.len += leaf->plain_size;
        }
    }
}

static size_t held_size(const struct leaf *leaf) {
    return leaf->holding == HOLD_WORDS ? 8 : leaf->holding == HOLD_BOOLEANS ? 1 : 16;
}

/* Pages that are finished keep the dictionary; the values that wait do without. */
static void end_dictionary(struct leaf *leaf, struct leaf_context *context) {
    const uint16_t *indices = (const uint16_t *)leaf->indices.data;
    size_t count = leaf->indices.len / sizeof *indices;
    void *values = buf_scratch(&context->scratch->expanded, count * held_size(leaf));
    for (size_t i = 0; i < count; i++) {
        if (leaf->holding == HOLD_SPANS)
            ((struct span *)values)[i] = dictionary_span(&leaf->dictionary, indices[i]);
        else
            ((int64_t *)values)[i] = ((const int64_t *)leaf->dictionary.values.data)[indices[i]];
    }
    hold_values(leaf, values, count);
    encode_dictionary_page(leaf, context);
    dictionary_clear(&leaf->dictionary);
    leaf->indices.len = 0;
    leaf->indexing = INDEXING_OFF;
}

/* Indexes values that follow `seen` others, for as long as they are no more varied than even draws from the largest
 * set that pays would be; that is judged at each doubling. Returns how many it did. */
static size_t index_values(struct leaf *leaf, const uint8_t *values, size_t count, size_t seen) {
    uint16_t *indices = (uint16_t *)buf_reserve(&leaf->indices, count * sizeof *indices);
    size_t done = 0;
    for (size_t step = 0, taken = 0; done < count && taken == step; done += taken) {
        size_t review_at = MAX((size_t)1 << bit_width(seen + done), TRIAL_VALUES);
        if (review_at != leaf->review_at)
            leaf->entry_limit = (size_t)ceil(leaf->largest_set * -expm1(-(double)review_at / leaf->largest_set));
        leaf->review_at = review_at;
        step = MIN(count - done, review_at - seen - done);
        const void *from = values + done * held_size(leaf);
        taken = leaf->holding == HOLD_SPANS
                    ? dictionary_index_spans(&leaf->dictionary, from, step, leaf->entry_limit, indices + done)
                    : dictionary_index_words(&leaf->dictionary, from, step, leaf->entry_limit, indices + done);
    }
    leaf->indices.len += done * sizeof *indices;
    return done;
}

/* Moves the chunk's values so far, which all still wait, into a dictionary if that pays. */
static void try_dictionary(struct leaf *leaf, struct leaf_context *context, size_t chunk_values) {
    size_t count = leaf->page_values;
    leaf->largest_set = MIN((double)chunk_values / 3, DICTIONARY_MAX_ENTRIES);
    leaf->review_at = 0;
    if (leaf->may_use_deltas && leaf_is_integer(leaf) && count >= TRIAL_VALUES) {
        /* Deltas are quicker, so indices must be clearly shorter. */
        struct span sample = {leaf->words.data, TRIAL_VALUES * sizeof(int64_t)};
        double delta_bits = 8.0 * (double)encode_deltas(sample, false, &context->scratch->encoded).len / TRIAL_VALUES;
        leaf->largest_set = MIN(leaf->largest_set, exp2((delta_bits - 2) / 1.25));
    }
    if (leaf->largest_set >= 1 &&
        index_values(leaf, leaf_held_values(leaf, &context->scratch->expanded), count, 0) == count) {
        leaf->indexing = INDEXING_ON;
        leaf->words.len = leaf->bytes.len = 0;
        return;
    }
    leaf->indexing = INDEXING_OFF;
    leaf->plain_chunks = count >= TRIAL_VALUES ? CHUNKS_BETWEEN_TRIALS : 0;
    dictionary_free(&leaf->dictionary);
    buf_free(&leaf->indices);
}

static void add_values(struct leaf *leaf, struct leaf_context *context, const uint8_t *values, size_t count) {
    size_t done = leaf->indexing == INDEXING_ON ? index_values(leaf, values, count, (size_t)leaf->chunk.values) : 0;
    if (done == count)
        return;
    if (leaf->indexing == INDEXING_ON)
        end_dictionary(leaf, context);
    hold_values(leaf, values + done * held_size(leaf), count - done);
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
    if (index_values(leaf, value, 1, (size_t)leaf->chunk.values) == 0)
        return false;
    uint16_t *indices = (uint16_t *)buf_reserve(&leaf->indices, count * sizeof *indices), index = indices[-1];
    for (size_t i = 0; i < count; i += 16)
        for (size_t lane = 0; lane < 16; lane++)
            indices[i + lane] = index;
    leaf->indices.len += (count - 1) * sizeof *indices;
    return true;
}

static void end_page(struct leaf *leaf, struct leaf_context *context) {
    if (leaf->dictionary.count == 0)
        leaf->indexing = INDEXING_OFF;
    encode_data_page(leaf, context);
    leaf->chunk.entries += (int64_t)leaf->page_entries;
    leaf->page_entries = leaf->page_values = leaf->words.len = leaf->bytes.len = leaf->indices.len = 0;
}

static size_t page_size(const struct leaf *leaf) {
    size_t words = leaf->holding == HOLD_SPANS && leaf_length_size(leaf) ? 0 : leaf->words.len;
    return words + leaf->bytes.len + leaf->indices.len + leaf->repetitions.out.len + leaf->definitions.out.len;
}

static bool page_is_full(const struct leaf *leaf, const struct leaf_context *context) {
    size_t indexed = leaf->indices.len / sizeof(uint16_t) * leaf->dictionary.longest;
    return page_size(leaf) >= context->page_size || leaf->page_entries >= MAX_PAGE_ENTRIES ||
           indexed > context->page_size * MAX_EXPANSION;
}

static void account(struct leaf *leaf, struct leaf_context *context) {
    context->waiting -= leaf->waiting;
    context->memory -= leaf->memory;
    context->waiting += leaf->waiting = page_size(leaf) + leaf->dictionary.values.len + leaf->dictionary.keys.len;
    context->memory += leaf->memory = leaf->words.cap + leaf->bytes.cap + leaf->indices.cap +
                                      leaf->repetitions.out.cap + leaf->definitions.out.cap +
                                      dictionary_memory(&leaf->dictionary);
}

static void add_column(struct leaf *leaf, struct leaf_context *context, const struct column *column, size_t first,
                       size_t rows, size_t present) {
    size_t size = type_slot_size(leaf->type);
    if (column->constant && leaf->indexing == INDEXING_UNTRIED && rows > 1)
        try_dictionary(leaf, context, context->chunk_values);
    if (column->constant && leaf->indexing == INDEXING_ON && index_constant(leaf, column, present))
        return;
    if (present == rows && !column->constant && size == held_size(leaf)) {
        add_values(leaf, context, (const uint8_t *)column->slots + first * size, present);
    } else {
        uint8_t *dense = buf_scratch(&context->scratch->dense, present * held_size(leaf));
        gather(dense, column, first, rows, size);
        add_values(leaf, context, dense, present);
    }
}

void leaf_add(struct leaf *leaf, struct leaf_context *context, size_t entries, const struct column *column,
              size_t first, size_t rows, size_t present) {
    if (present > 0)
        add_column(leaf, context, column, first, rows, present);
    leaf->page_entries += entries;
    leaf->page_values += present;
    leaf->chunk.values += (int64_t)present;
    if (leaf->indexing == INDEXING_UNTRIED && (leaf->page_values >= TRIAL_VALUES || page_is_full(leaf, context)))
        try_dictionary(leaf, context, leaf->page_values >= TRIAL_VALUES ? context->chunk_values : leaf->page_values);
    if (page_is_full(leaf, context))
        end_page(leaf, context);
    account(leaf, context);
}

struct column_chunk leaf_end_chunk(struct leaf *leaf, struct leaf_context *context) {
    if (leaf->indexing == INDEXING_UNTRIED && leaf->page_values >= MIN_TRIAL_VALUES)
        try_dictionary(leaf, context, leaf->page_values);
    if (leaf->page_entries > 0)
        end_page(leaf, context);
    if (leaf->indexing == INDEXING_ON)
        end_dictionary(leaf, context);
    account(leaf, context);
    struct column_chunk chunk = leaf->chunk;
    begin_chunk(leaf);
    return chunk;
}
