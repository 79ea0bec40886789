/* The distinct values of one column chunk, numbered in the order met: either 64-bit words or strings. */
#pragma once

#include "base/buf.h"

enum { DICTIONARY_MAX_ENTRIES = 32768, DICTIONARY_MAX_BYTES = 2 << 20 };

/* A zeroed one is empty. */
struct dictionary {
    struct buf values;        /* the words, or the strings as PLAIN has them */
    struct buf keys, offsets; /* for strings only */
    uint16_t *slots;          /* the numbers of entries, by hash */
    uint64_t seed;            /* random, so that no file can be made to collide; the output does not depend on it */
    uint32_t count, longest;
    uint8_t slot_bits;
};

/* Each writes the numbers of the values, and returns how many it did before it would have had more than `limit`
 * entries, which is at most DICTIONARY_MAX_ENTRIES, or more than DICTIONARY_MAX_BYTES. */
size_t dictionary_index_words(struct dictionary *dictionary, const int64_t *words, size_t count, size_t limit,
                              uint16_t *indices);
size_t dictionary_index_spans(struct dictionary *dictionary, const struct span *spans, size_t count, size_t limit,
                              uint16_t *indices);

struct span dictionary_span(const struct dictionary *dictionary, size_t index);
/* Keeps the memory. */
void dictionary_clear(struct dictionary *dictionary);
void dictionary_free(struct dictionary *dictionary);

static inline size_t dictionary_memory(const struct dictionary *dictionary) {
    return dictionary->values.cap + dictionary->keys.cap + dictionary->offsets.cap +
           (sizeof *dictionary->slots << dictionary->slot_bits);
}
