#include "ingest/parquet/write/dictionary.h"

#include "ingest/parquet/bits.h"

enum { FIRST_SLOT_BITS = 7, CACHED_SLOT_BITS = 13, SHORT_STRING = 15, EMPTY = UINT16_MAX };

/* A short string is its own key: its bytes, zeros, and its length in the last byte. A longer one has its hash, and its
 * length with all bits flipped. */
struct key {
    uint64_t head, tail;
};

SPECIALISED uint64_t mix(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The top bits are the best. */
SPECIALISED uint64_t hash_key(struct key key, uint64_t seed) {
    return mix(key.head ^ seed, key.tail - seed) * seed;
}

SPECIALISED struct key short_key(struct span text) {
    const uint8_t *mask = prefix_mask(text.len), *data = text.data ? text.data : mask;
    return (struct key){load64(data) & load64(mask), (load64(data + 8) & load64(mask + 8)) | text.len << 56};
}

SPECIALISED struct key key_of(struct span text, uint64_t seed) {
    if (text.len <= SHORT_STRING)
        return short_key(text);
    struct key key = {seed, ~text.len};
    for (size_t at = 0; at < text.len; at += 16) {
        const uint8_t *block = text.data + MIN(at, text.len - 16);
        key.head = mix(load64(block) ^ seed, load64(block + 8) ^ key.head);
    }
    return key;
}

/* For long strings of one length. */
SPECIALISED bool same_text(struct span text, const uint8_t *other) {
    uint64_t same = UINT16_MAX;
    for (size_t at = 0; at < text.len; at += 16)
        same &= equal_mask(text.data + MIN(at, text.len - 16), other + MIN(at, text.len - 16));
    return same == UINT16_MAX;
}

struct span dictionary_span(const struct dictionary *dictionary, size_t index) {
    const uint8_t *entry = dictionary->values.data + ((const uint32_t *)dictionary->offsets.data)[index];
    return (struct span){entry + 4, load32(entry)};
}

static void grow(struct dictionary *dictionary) {
    if (!dictionary->slots)
        dictionary->seed = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
    unsigned step = dictionary->slot_bits < CACHED_SLOT_BITS ? 3 : 2;
    unsigned bits = dictionary->slot_bits = dictionary->slots ? dictionary->slot_bits + step : FIRST_SLOT_BITS;
    g_free(dictionary->slots);
    uint16_t *slots = dictionary->slots = memset(g_malloc(sizeof *slots << bits), 0xff, sizeof *slots << bits);
    for (size_t i = 0; i < dictionary->count; i++) {
        struct key key = dictionary->keys.len ? ((const struct key *)dictionary->keys.data)[i]
                                              : (struct key){.head = load64(dictionary->values.data + 8 * i)};
        size_t slot = hash_key(key, dictionary->seed) >> (64 - bits);
        while (slots[slot] != EMPTY)
            slot = (slot + 1) & low_bits(bits);
        slots[slot] = (uint16_t)i;
    }
}

/* A second probe is a mispredicted branch, so the table stays sparse; the more so while that takes little memory. */
static uint16_t enter(struct dictionary *dictionary, size_t slot) {
    dictionary->slots[slot] = (uint16_t)dictionary->count++;
    if (dictionary->count * (dictionary->slot_bits < CACHED_SLOT_BITS ? 16 : 4) > UINT32_C(1) << dictionary->slot_bits)
        grow(dictionary);
    return (uint16_t)(dictionary->count - 1);
}

/* These index the values from `i` up to the first that is new, return its place, and give the free slot for it. */
SPECIALISED size_t find_words(const struct dictionary *dictionary, const int64_t *words, size_t i, size_t count,
                              uint16_t *indices, size_t *free_slot) {
    const int64_t *known = (const int64_t *)dictionary->values.data;
    const uint16_t *slots = dictionary->slots;
    const uint64_t seed = dictionary->seed, shift = 64 - dictionary->slot_bits;
    for (; i < count; i++) {
        size_t slot = hash_key((struct key){.head = (uint64_t)words[i]}, seed) >> shift, index;
        while (G_LIKELY((index = slots[slot]) != EMPTY) && G_UNLIKELY(known[index] != words[i]))
            slot = (slot + 1) & (UINT64_MAX >> shift);
        if (G_UNLIKELY(index == EMPTY)) {
            *free_slot = slot;
            break;
        }
        indices[i] = (uint16_t)index;
    }
    return i;
}

/* The usual case, in a loop that keeps everything in registers. It stops at a long string or a second probe. */
HOT_LOOP static size_t find_short_spans(const struct dictionary *dictionary, const struct span *spans, size_t i,
                                        size_t count, uint16_t *indices) {
    const struct key *keys = (const struct key *)dictionary->keys.data;
    const uint16_t *slots = dictionary->slots;
    const uint64_t seed = dictionary->seed, shift = 64 - dictionary->slot_bits;
    for (; i < count && spans[i].len <= SHORT_STRING; i++) {
        struct key key = short_key(spans[i]);
        size_t index = slots[hash_key(key, seed) >> shift];
        if (index == EMPTY || ((keys[index].head ^ key.head) | (keys[index].tail ^ key.tail)) != 0)
            break;
        indices[i] = (uint16_t)index;
    }
    return i;
}

SPECIALISED size_t find_spans(const struct dictionary *dictionary, const struct span *spans, size_t i, size_t count,
                              uint16_t *indices, size_t *free_slot) {
    const struct key *keys = (const struct key *)dictionary->keys.data;
    const uint16_t *slots = dictionary->slots;
    const uint64_t seed = dictionary->seed, shift = 64 - dictionary->slot_bits;
    for (; i < count; i++) {
        if (dictionary->longest <= SHORT_STRING &&
            (i = find_short_spans(dictionary, spans, i, count, indices)) == count)
            break;
        struct key key = key_of(spans[i], seed);
        size_t slot = hash_key(key, seed) >> shift, index;
        for (;; slot = (slot + 1) & (UINT64_MAX >> shift)) {
            if (G_UNLIKELY((index = slots[slot]) == EMPTY)) {
                *free_slot = slot;
                return i;
            }
            if (G_LIKELY(((keys[index].head ^ key.head) | (keys[index].tail ^ key.tail)) == 0) &&
                (G_LIKELY((int64_t)key.tail >= 0) || same_text(spans[i], dictionary_span(dictionary, index).data)))
                break;
        }
        indices[i] = (uint16_t)index;
    }
    return i;
}

HOT_LOOP size_t dictionary_index_words(struct dictionary *dictionary, const int64_t *words, size_t count, size_t limit,
                                       uint16_t *indices) {
    if (!dictionary->slots)
        grow(dictionary);
    for (size_t done = 0, slot = 0;; done++) {
        done = find_words(dictionary, words, done, count, indices, &slot);
        if (done == count || dictionary->count >= limit)
            return done;
        buf_append(&dictionary->values, &words[done], sizeof *words);
        indices[done] = enter(dictionary, slot);
    }
}

static uint16_t enter_span(struct dictionary *dictionary, struct span text, size_t slot) {
    struct key key = key_of(text, dictionary->seed);
    buf_append(&dictionary->keys, &key, sizeof key);
    buf_append(&dictionary->offsets, &(uint32_t){(uint32_t)dictionary->values.len}, sizeof(uint32_t));
    uint8_t *out = buf_reserve(&dictionary->values, 4 + text.len);
    store32(out, (uint32_t)text.len);
    copy_padded(out + 4, text);
    dictionary->values.len += 4 + text.len;
    dictionary->longest = MAX(dictionary->longest, (uint32_t)text.len);
    return enter(dictionary, slot);
}

HOT_LOOP size_t dictionary_index_spans(struct dictionary *dictionary, const struct span *spans, size_t count,
                                       size_t limit, uint16_t *indices) {
    if (!dictionary->slots)
        grow(dictionary);
    for (size_t done = 0, slot = 0;; done++) {
        done = find_spans(dictionary, spans, done, count, indices, &slot);
        if (done == count || dictionary->count >= limit ||
            dictionary->values.len + spans[done].len > DICTIONARY_MAX_BYTES)
            return done;
        indices[done] = enter_span(dictionary, spans[done], slot);
    }
}

void dictionary_clear(struct dictionary *dictionary) {
    if (dictionary->count)
        memset(dictionary->slots, 0xff, sizeof *dictionary->slots << dictionary->slot_bits);
    dictionary->values.len = dictionary->keys.len = dictionary->offsets.len = dictionary->count = dictionary->longest =
        0;
}

void dictionary_free(struct dictionary *dictionary) {
    buf_free(&dictionary->values);
    buf_free(&dictionary->keys);
    buf_free(&dictionary->offsets);
    g_free(dictionary->slots);
    *dictionary = (struct dictionary){0};
}
