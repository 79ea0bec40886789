#include "ingest/parquet/write/dictionary.h"

#include "ingest/parquet/bits.h"

enum { FIRST_SLOT_BITS = 7, CACHED_SLOT_BITS = 13, ROUND = 256, SHORT_STRING = 16 };

/* `head` and `tail` are the first 16 bytes, which settle most comparisons. */
struct entry {
    uint64_t head, tail;
    uint32_t len, offset;
};

SPECIALISED uint64_t mix(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The top bits are the best. */
SPECIALISED uint64_t hash_word(uint64_t word, uint64_t seed) {
    return mix(word ^ seed, UINT64_C(0x9e3779b97f4a7c15)) * seed;
}

SPECIALISED uint64_t hash_span(struct span text, uint64_t head, uint64_t tail, uint64_t seed) {
    uint64_t hash = mix(head ^ seed, tail ^ ~seed >> 1);
    for (size_t at = SHORT_STRING; at < text.len; at += 16) {
        const uint8_t *block = text.data + MIN(at, text.len - 16);
        hash = mix(load64(block) ^ seed, load64(block + 8) ^ hash);
    }
    return (hash + text.len) * seed;
}

SPECIALISED bool same_past_prefix(struct span text, const uint8_t *other) {
    uint64_t differences = 0;
    for (size_t at = SHORT_STRING; at < text.len; at += 16) {
        size_t block = MIN(at, text.len - 16);
        differences |= load64(text.data + block) ^ load64(other + block);
        differences |= load64(text.data + block + 8) ^ load64(other + block + 8);
    }
    return differences == 0;
}

struct span dictionary_span(const struct dictionary *dictionary, size_t index) {
    const struct entry *entry = (const struct entry *)dictionary->entries.data + index;
    return (struct span){dictionary->values.data + entry->offset, entry->len};
}

static uint64_t hash_entry(const struct dictionary *dictionary, size_t index) {
    if (!dictionary->entries.len)
        return hash_word(load64(dictionary->values.data + 8 * index), dictionary->seed);
    const struct entry *entry = (const struct entry *)dictionary->entries.data + index;
    return hash_span(dictionary_span(dictionary, index), entry->head, entry->tail, dictionary->seed);
}

static void grow(struct dictionary *dictionary) {
    if (!dictionary->slots)
        dictionary->seed = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
    unsigned bits = dictionary->slot_bits =
        dictionary->slots ? dictionary->slot_bits + (dictionary->slot_bits < CACHED_SLOT_BITS ? 3 : 1)
                          : FIRST_SLOT_BITS;
    g_free(dictionary->slots);
    dictionary->slots = g_new0(uint16_t, (size_t)1 << bits);
    for (size_t i = 0; i < dictionary->count; i++) {
        size_t slot = hash_entry(dictionary, i) >> (64 - bits);
        while (dictionary->slots[slot])
            slot = (slot + 1) & low_bits(bits);
        dictionary->slots[slot] = (uint16_t)(i + 1);
    }
}

/* A second probe is a mispredicted branch, so the table stays sparse; the more so while that takes little memory. */
static uint16_t enter(struct dictionary *dictionary, size_t slot) {
    dictionary->slots[slot] = (uint16_t)++dictionary->count;
    if (dictionary->count * (dictionary->slot_bits < CACHED_SLOT_BITS ? 16 : 4) > UINT32_C(1) << dictionary->slot_bits)
        grow(dictionary);
    return (uint16_t)(dictionary->count - 1);
}

/* These find or enter one value, and return false if there is no room for it. */
static bool index_word(struct dictionary *dictionary, int64_t word, size_t limit, uint16_t *index) {
    size_t slot = hash_word((uint64_t)word, dictionary->seed) >> (64 - dictionary->slot_bits);
    for (; dictionary->slots[slot]; slot = (slot + 1) & low_bits(dictionary->slot_bits))
        if (((const int64_t *)dictionary->values.data)[ *index = dictionary->slots[slot] - 1] == word)
            return true;
    if (dictionary->count >= limit)
        return false;
    buf_append(&dictionary->values, &word, sizeof word);
    *index = enter(dictionary, slot);
    return true;
}

SPECIALISED bool entry_is(const struct entry *entry, const uint8_t *values, struct span text, uint64_t head,
                          uint64_t tail) {
    return ((entry->head ^ head) | (entry->tail ^ tail) | (entry->len ^ text.len)) == 0 &&
           (text.len <= SHORT_STRING || same_past_prefix(text, values + entry->offset));
}

static bool index_span(struct dictionary *dictionary, struct span text, size_t limit, uint16_t *index) {
    const struct entry *entries = (const struct entry *)dictionary->entries.data;
    struct entry entry = {.len = (uint32_t)text.len, .offset = (uint32_t)dictionary->values.len + 4};
    load_prefix(text, &entry.head, &entry.tail);
    size_t slot = hash_span(text, entry.head, entry.tail, dictionary->seed) >> (64 - dictionary->slot_bits);
    for (; dictionary->slots[slot]; slot = (slot + 1) & low_bits(dictionary->slot_bits))
        if (entry_is(&entries[ *index = dictionary->slots[slot] - 1], dictionary->values.data, text, entry.head,
                     entry.tail))
            return true;
    if (dictionary->count >= limit || dictionary->values.len + text.len > DICTIONARY_MAX_BYTES)
        return false;
    dictionary->longest = MAX(dictionary->longest, entry.len);
    buf_append(&dictionary->entries, &entry, sizeof entry);
    buf_append(&dictionary->values, &entry.len, sizeof entry.len);
    buf_append(&dictionary->values, text.data, text.len);
    *index = enter(dictionary, slot);
    return true;
}

/* A round first guesses each value's entry from its first slot, with nothing that waits or branches, so that misses of
 * the cache overlap. Then it checks the guesses, and searches only for those that were wrong. */
HOT_LOOP size_t dictionary_index_words(struct dictionary *dictionary, const int64_t *words, size_t count, size_t limit,
                                       uint16_t *restrict indices) {
    if (!dictionary->slots)
        grow(dictionary);
    if (dictionary->count == 0 && (count == 0 || !index_word(dictionary, words[0], limit, indices)))
        return 0;
    for (size_t first = 0, end; first < count; first = end) {
        end = MIN(first + ROUND, count);
        const uint16_t *slots = dictionary->slots;
        const uint64_t seed = dictionary->seed, shift = 64 - dictionary->slot_bits;
        for (size_t i = first; i < end; i++) {
            uint16_t number = slots[hash_word((uint64_t)words[i], seed) >> shift];
            indices[i] = number - (number > 0);
        }
        for (size_t i = first; i < end; i++)
            if (G_UNLIKELY(((const int64_t *)dictionary->values.data)[indices[i]] != words[i]) &&
                !index_word(dictionary, words[i], limit, &indices[i]))
                return i;
    }
    return count;
}

HOT_LOOP size_t dictionary_index_spans(struct dictionary *dictionary, const struct span *spans, size_t count,
                                       size_t limit, uint16_t *restrict indices) {
    if (!dictionary->slots)
        grow(dictionary);
    if (dictionary->count == 0 && (count == 0 || !index_span(dictionary, spans[0], limit, indices)))
        return 0;
    for (size_t first = 0, end; first < count; first = end) {
        end = MIN(first + ROUND, count);
        uint64_t prefixes[ROUND][2];
        const uint16_t *slots = dictionary->slots;
        const struct entry *entries = (const struct entry *)dictionary->entries.data;
        const uint64_t seed = dictionary->seed, shift = 64 - dictionary->slot_bits;
        for (size_t i = first; i < end; i++) {
            uint64_t *prefix = prefixes[i - first];
            load_prefix(spans[i], &prefix[0], &prefix[1]);
            uint16_t number = slots[hash_span(spans[i], prefix[0], prefix[1], seed) >> shift];
            indices[i] = number - (number > 0);
            if (shift < 64 - CACHED_SLOT_BITS)
                __builtin_prefetch(&entries[indices[i]]);
        }
        for (size_t i = first; i < end; i++) {
            const uint64_t *prefix = prefixes[i - first];
            if (G_LIKELY(entry_is(&entries[indices[i]], dictionary->values.data, spans[i], prefix[0], prefix[1])))
                continue;
            if (!index_span(dictionary, spans[i], limit, &indices[i]))
                return i;
            entries = (const struct entry *)dictionary->entries.data;
        }
    }
    return count;
}

void dictionary_clear(struct dictionary *dictionary) {
    if (dictionary->count)
        memset(dictionary->slots, 0, sizeof *dictionary->slots << dictionary->slot_bits);
    dictionary->values.len = dictionary->entries.len = dictionary->count = dictionary->longest = 0;
}

void dictionary_free(struct dictionary *dictionary) {
    buf_free(&dictionary->values);
    buf_free(&dictionary->entries);
    g_free(dictionary->slots);
    *dictionary = (struct dictionary){0};
}
