#include "ingest/parquet/write/dictionary.h"

#include "ingest/codec/bits.h"

enum { FIRST_SLOT_BITS = 7, CACHED_SLOT_BITS = 13, SHORT_STRING = 15, EMPTY = UINT16_MAX, BLOCK = 64 };
enum { FEW_ENTRIES = 512 }; /* so many stay in the cache, and seldom share a slot */

/* A short string is its own key: its bytes, zeros, and its length in the last byte. A longer one has its hash, and its
 * length with all bits flipped. */
struct dictionary_key {
    uint64_t head, tail;
};

SPECIALISED uint64_t mix(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Callers use the top bits of the hash, which are the best mixed. */
SPECIALISED uint64_t hash_key(struct dictionary_key key, uint64_t seed) {
    return mix(key.head ^ seed, key.tail - seed) * seed;
}

SPECIALISED struct dictionary_key short_key(struct span text) {
    const uint8_t *mask = prefix_mask(text.len), *data = text.len ? text.data : mask;
    return (struct dictionary_key){load64(data) & load64(mask), (load64(data + 8) & load64(mask + 8)) | text.len << 56};
}

SPECIALISED struct dictionary_key key_of(struct span text, uint64_t seed) {
    if (text.len <= SHORT_STRING)
        return short_key(text);
    struct dictionary_key key = {seed, ~text.len};
    for (size_t at = 0; at < text.len; at += 16) {
        const uint8_t *block = text.data + MIN(at, text.len - 16);
        key.head = mix(load64(block) ^ seed, load64(block + 8) ^ key.head);
    }
    return key;
}

SPECIALISED bool same_key(struct dictionary_key a, struct dictionary_key b) {
    return ((a.head ^ b.head) | (a.tail ^ b.tail)) == 0;
}

struct span dictionary_span(const struct dictionary *dictionary, size_t index) {
    const uint8_t *entry = dictionary->values.data + ((const uint32_t *)dictionary->offsets.data)[index];
    return (struct span){entry + 4, load32(entry)};
}

/* For an entry that has the text's key. */
SPECIALISED bool holds_text(const struct dictionary *dictionary, size_t index, struct span text) {
    if (text.len <= SHORT_STRING)
        return true;
    const uint8_t *held = dictionary->values.data + ((const uint32_t *)dictionary->offsets.data)[index] + 4;
    uint64_t same = UINT16_MAX;
    for (size_t at = 0; at < text.len; at += 16)
        same &= equal_mask(text.data + MIN(at, text.len - 16), held + MIN(at, text.len - 16));
    return same == UINT16_MAX;
}

static void grow(struct dictionary *dictionary) {
    if (!dictionary->slots)
        dictionary->seed = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
    unsigned step = dictionary->slot_bits < CACHED_SLOT_BITS ? 3 : 2;
    unsigned bits = dictionary->slot_bits = dictionary->slots ? dictionary->slot_bits + step : FIRST_SLOT_BITS;
    g_free(dictionary->slots);
    uint16_t *slots = dictionary->slots = memset(g_malloc(sizeof *slots << bits), 0xff, sizeof *slots << bits);
    for (size_t i = 0; i < dictionary->count; i++) {
        struct dictionary_key key = dictionary->keys.len
                                        ? ((const struct dictionary_key *)dictionary->keys.data)[i]
                                        : (struct dictionary_key){.head = load64(dictionary->values.data + 8 * i)};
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

/* Values are indexed a block at a time. A first pass looks only at each one's first slot, and has no branch that the
 * result decides, so that its cache misses overlap. It returns a mask of those that it did not find. */
SPECIALISED uint64_t guess_words(const struct dictionary *dictionary, const int64_t *words, size_t count,
                                 uint16_t *indices) {
    const int64_t *known = (const int64_t *)dictionary->values.data;
    const uint16_t *slots = dictionary->slots;
    const uint64_t seed = dictionary->seed, shift = 64 - dictionary->slot_bits, last = dictionary->count - 1;
    uint64_t missed = 0;
    for (size_t i = count; i-- > 0;) {
        size_t index = MIN(slots[hash_key((struct dictionary_key){.head = (uint64_t)words[i]}, seed) >> shift], last);
        missed = 2 * missed + (known[index] != words[i]);
        indices[i] = (uint16_t)index;
    }
    return missed;
}

/* With `only_short`, a long string has a key that nothing matches. */
SPECIALISED uint64_t guess_spans(const struct dictionary *dictionary, const struct span *spans, size_t count,
                                 uint16_t *indices, bool only_short) {
    const struct dictionary_key *known = (const struct dictionary_key *)dictionary->keys.data;
    const uint16_t *slots = dictionary->slots;
    const uint64_t seed = dictionary->seed, shift = 64 - dictionary->slot_bits, last = dictionary->count - 1;
    struct dictionary_key keys[BLOCK];
    const uint16_t *first_slots[BLOCK];
    for (size_t i = 0; i < count; i++) {
        keys[i] = only_short ? short_key((struct span){spans[i].data, MIN(spans[i].len, SHORT_STRING)})
                             : key_of(spans[i], seed);
        keys[i].tail |= -(uint64_t)(only_short && spans[i].len > SHORT_STRING);
        __builtin_prefetch(first_slots[i] = &slots[hash_key(keys[i], seed) >> shift]);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&known[indices[i] = (uint16_t)MIN(*first_slots[i], last)]);
    uint64_t missed = 0;
    for (size_t i = count; i-- > 0;)
        missed = 2 * missed + !same_key(known[indices[i]], keys[i]);
    for (uint64_t found = only_short ? 0 : ~missed & low_bits(count); found; found &= found - 1) {
        size_t i = (size_t)__builtin_ctzll(found);
        missed |= (uint64_t)!holds_text(dictionary, indices[i], spans[i]) << i;
    }
    return missed;
}

/* These return the index, or EMPTY for a new value that there is no room for. */
SPECIALISED uint16_t index_word(struct dictionary *dictionary, int64_t word, size_t limit) {
    const int64_t *known = (const int64_t *)dictionary->values.data;
    size_t slot =
        hash_key((struct dictionary_key){.head = (uint64_t)word}, dictionary->seed) >> (64 - dictionary->slot_bits);
    for (uint16_t index; (index = dictionary->slots[slot]) != EMPTY;
         slot = (slot + 1) & low_bits(dictionary->slot_bits))
        if (known[index] == word)
            return index;
    if (dictionary->count >= limit)
        return EMPTY;
    buf_append(&dictionary->values, &word, sizeof word);
    return enter(dictionary, slot);
}

SPECIALISED uint16_t index_span(struct dictionary *dictionary, struct span text, size_t limit) {
    const struct dictionary_key *known = (const struct dictionary_key *)dictionary->keys.data,
                                key = key_of(text, dictionary->seed);
    size_t slot = hash_key(key, dictionary->seed) >> (64 - dictionary->slot_bits);
    for (uint16_t index; (index = dictionary->slots[slot]) != EMPTY;
         slot = (slot + 1) & low_bits(dictionary->slot_bits))
        if (same_key(known[index], key) && holds_text(dictionary, index, text))
            return index;
    if (dictionary->count >= limit || dictionary->values.len + text.len > DICTIONARY_MAX_BYTES)
        return EMPTY;
    buf_append(&dictionary->keys, &key, sizeof key);
    buf_append(&dictionary->offsets, &(uint32_t){(uint32_t)dictionary->values.len}, sizeof(uint32_t));
    uint8_t *out = buf_reserve(&dictionary->values, 4 + text.len);
    store32(out, (uint32_t)text.len);
    copy_padded(out + 4, text);
    dictionary->values.len += 4 + text.len;
    dictionary->longest = MAX(dictionary->longest, (uint32_t)text.len);
    return enter(dictionary, slot);
}

/* Returns how many it did before one that is long, or is not in its first slot. */
SPECIALISED size_t find_short_spans(const struct dictionary *dictionary, const struct span *spans, size_t count,
                                    uint16_t *indices) {
    const struct dictionary_key *known = (const struct dictionary_key *)dictionary->keys.data;
    const uint16_t *slots = dictionary->slots;
    const uint64_t seed = dictionary->seed, shift = 64 - dictionary->slot_bits;
    for (size_t i = 0; i < count; i++) {
        if (G_UNLIKELY(spans[i].len - 1 >= SHORT_STRING))
            return i;
        struct dictionary_key key = short_key(spans[i]);
        size_t index = indices[i] = slots[hash_key(key, seed) >> shift];
        if (G_UNLIKELY(index == EMPTY || known[index].head != key.head || known[index].tail != key.tail))
            return i;
    }
    return count;
}

HOT_LOOP size_t dictionary_index_words(struct dictionary *dictionary, const int64_t *words, size_t count, size_t limit,
                                       uint16_t *indices) {
    if (!dictionary->slots)
        grow(dictionary);
    for (size_t at = 0; at < count; at += BLOCK) {
        size_t size = MIN(count - at, BLOCK);
        uint64_t missed = dictionary->count ? guess_words(dictionary, words + at, size, indices + at) : low_bits(size);
        for (; missed; missed &= missed - 1) {
            size_t i = at + (size_t)__builtin_ctzll(missed);
            if ((indices[i] = index_word(dictionary, words[i], limit)) == EMPTY)
                return i;
        }
    }
    return count;
}

HOT_LOOP size_t dictionary_index_spans(struct dictionary *dictionary, const struct span *spans, size_t count,
                                       size_t limit, uint16_t *indices) {
    if (!dictionary->slots)
        grow(dictionary);
    size_t at = 0;
    for (; at < count && dictionary->count <= FEW_ENTRIES && dictionary->longest <= SHORT_STRING; at++) {
        at += find_short_spans(dictionary, spans + at, count - at, indices + at);
        if (at == count || (indices[at] = index_span(dictionary, spans[at], limit)) == EMPTY)
            return at;
    }
    for (; at < count; at += BLOCK) {
        size_t size = MIN(count - at, BLOCK);
        uint64_t missed = low_bits(size);
        if (dictionary->longest > SHORT_STRING && size > 1)
            missed = guess_spans(dictionary, spans + at, size, indices + at, false);
        else if (dictionary->count && size > 1)
            missed = guess_spans(dictionary, spans + at, size, indices + at, true);
        for (; missed; missed &= missed - 1) {
            size_t i = at + (size_t)__builtin_ctzll(missed);
            if ((indices[i] = index_span(dictionary, spans[i], limit)) == EMPTY)
                return i;
        }
    }
    return count;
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
