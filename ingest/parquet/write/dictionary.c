#include "ingest/parquet/write/dictionary.h"

#include "ingest/parquet/bits.h"

enum { FIRST_SLOT_BITS = 6, SHORT_STRING = 16 };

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
    unsigned bits = dictionary->slot_bits = dictionary->slots ? dictionary->slot_bits + 2 : FIRST_SLOT_BITS;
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
    if (dictionary->count * (dictionary->slot_bits < 12 ? 16 : 4) > UINT32_C(1) << dictionary->slot_bits)
        grow(dictionary);
    return (uint16_t)(dictionary->count - 1);
}

/* These index the values up to the first that is new, and give the free slot for it. */
HOT_LOOP static size_t find_words(const struct dictionary *dictionary, const int64_t *words, size_t count,
                                  uint16_t *indices, size_t *free_slot) {
    const int64_t *known = (const int64_t *)dictionary->values.data;
    const uint16_t *slots = dictionary->slots;
    const uint64_t seed = dictionary->seed, mask = low_bits(dictionary->slot_bits);
    const unsigned shift = 64 - dictionary->slot_bits;
    for (size_t i = 0; i < count; i++) {
        for (size_t slot = hash_word((uint64_t)words[i], seed) >> shift;; slot = (slot + 1) & mask) {
            size_t number = slots[slot];
            if (G_UNLIKELY(!number)) {
                *free_slot = slot;
                return i;
            }
            indices[i] = (uint16_t)(number - 1);
            if (G_LIKELY(known[number - 1] == words[i]))
                break;
        }
    }
    return count;
}

HOT_LOOP static size_t find_spans(const struct dictionary *dictionary, const struct span *spans, size_t count,
                                  uint16_t *indices, size_t *free_slot) {
    const struct entry *entries = (const struct entry *)dictionary->entries.data;
    const uint16_t *slots = dictionary->slots;
    const uint64_t seed = dictionary->seed, mask = low_bits(dictionary->slot_bits);
    const unsigned shift = 64 - dictionary->slot_bits;
    for (size_t i = 0; i < count; i++) {
        struct span text = spans[i];
        uint64_t head, tail;
        load_prefix(text, &head, &tail);
        for (size_t slot = hash_span(text, head, tail, seed) >> shift;; slot = (slot + 1) & mask) {
            size_t number = slots[slot];
            if (G_UNLIKELY(!number)) {
                *free_slot = slot;
                return i;
            }
            const struct entry *entry = &entries[number - 1];
            indices[i] = (uint16_t)(number - 1);
            if (G_LIKELY(((entry->head ^ head) | (entry->tail ^ tail) | (entry->len ^ text.len)) == 0) &&
                (text.len <= SHORT_STRING || same_past_prefix(text, dictionary->values.data + entry->offset)))
                break;
        }
    }
    return count;
}

size_t dictionary_index_words(struct dictionary *dictionary, const int64_t *words, size_t count, uint16_t *indices) {
    if (!dictionary->slots)
        grow(dictionary);
    for (size_t done = 0, slot;; done++) {
        done += find_words(dictionary, words + done, count - done, indices + done, &slot);
        if (done == count || dictionary->count == DICTIONARY_MAX_ENTRIES)
            return done;
        buf_append(&dictionary->values, &words[done], sizeof *words);
        indices[done] = enter(dictionary, slot);
    }
}

size_t dictionary_index_spans(struct dictionary *dictionary, const struct span *spans, size_t count,
                              uint16_t *indices) {
    if (!dictionary->slots)
        grow(dictionary);
    for (size_t done = 0, slot;; done++) {
        done += find_spans(dictionary, spans + done, count - done, indices + done, &slot);
        if (done == count || dictionary->count == DICTIONARY_MAX_ENTRIES ||
            dictionary->values.len + spans[done].len > DICTIONARY_MAX_BYTES)
            return done;
        struct entry entry = {.len = (uint32_t)spans[done].len, .offset = (uint32_t)dictionary->values.len + 4};
        load_prefix(spans[done], &entry.head, &entry.tail);
        dictionary->longest = MAX(dictionary->longest, entry.len);
        buf_append(&dictionary->entries, &entry, sizeof entry);
        buf_append(&dictionary->values, &entry.len, sizeof entry.len);
        buf_append(&dictionary->values, spans[done].data, entry.len);
        indices[done] = enter(dictionary, slot);
    }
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
