#include "ingest/delta/change/key_index.h"

#include <pthread.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum { SLOTS_FOR_A_WORD = 8 };

struct key_entry {
    const uint8_t *key;
    const struct span *delivery_id; /* shared by the rows that follow each other */
    uint8_t sequence[sizeof(int128_t)];
    int64_t row_index;
    struct row_place place;
    uint32_t key_size;
    bool has_sequence;
};

struct slot {
    uint32_t hash, entry; /* counted from 1; 0 in a free slot */
};

struct key_index {
    const struct row_order *order;
    struct arena bytes;
    struct key_entry *entries;
    size_t count;
    struct slot *slots;
    size_t mask;
    /* Two bits in one word for each key. Most of a table's keys are not here, and this tells so from a nearer cache. */
    uint64_t *filter;
    const struct span *last_delivery_id;
    pthread_mutex_t lock; /* guards `sorted` */
    uint32_t **sorted;    /* for each part of the key, the entries in its order; made when first needed */
};

struct key_index *key_index_new(const struct row_order *order, size_t capacity) {
    size_t slots = (size_t)1 << g_bit_storage(capacity + capacity / 2);
    struct key_index *index = g_new(struct key_index, 1);
    *index = (struct key_index){.order = order,
                                .entries = g_new(struct key_entry, capacity),
                                .slots = g_new0(struct slot, slots),
                                .mask = slots - 1,
                                .filter = g_new0(uint64_t, slots / SLOTS_FOR_A_WORD + 1),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .sorted = g_new0(uint32_t *, order->key_count)};
    return index;
}

void key_index_free(struct key_index *index) {
    if (!index)
        return;
    for (size_t i = 0; i < index->order->key_count; i++)
        g_free(index->sorted[i]);
    g_free(index->sorted);
    g_free(index->filter);
    g_free(index->slots);
    g_free(index->entries);
    arena_free(&index->bytes);
    g_free(index);
}

static uint64_t *filter_word(const struct key_index *index, uint64_t hash) {
    return &index->filter[(hash & index->mask) / SLOTS_FOR_A_WORD];
}

static uint64_t filter_bits(uint64_t hash) {
    return UINT64_C(1) << (hash >> 58) | UINT64_C(1) << (hash >> 52 & 63);
}

/* The key's slot, or the free one where it belongs. */
static struct slot *find_slot(const struct key_index *index, struct span key, uint64_t hash) {
    for (size_t at = hash & index->mask;; at = (at + 1) & index->mask) {
        struct slot *slot = &index->slots[at];
        if (!slot->entry)
            return slot;
        const struct key_entry *entry = &index->entries[slot->entry - 1];
        if (slot->hash == hash >> 32 && span_equal(key, (struct span){entry->key, entry->key_size}))
            return slot;
    }
}

static void set_row(struct key_index *index, struct key_entry *entry, const struct rank *rank, struct row_place place) {
    if (!index->last_delivery_id || !span_equal(*index->last_delivery_id, rank->delivery_id)) {
        struct span *id = arena_alloc(&index->bytes, sizeof *id);
        *id = arena_copy(&index->bytes, rank->delivery_id);
        index->last_delivery_id = id;
    }
    struct sql_value sequence = rank->sequence;
    if (!sequence.is_null && row_order_has_text_sequence(index->order))
        sequence.text = arena_copy(&index->bytes, sequence.text);
    memcpy(entry->sequence, &sequence.exact, sizeof entry->sequence);
    entry->has_sequence = !sequence.is_null;
    entry->delivery_id = index->last_delivery_id;
    entry->row_index = rank->row_index;
    entry->place = place;
}

uint64_t key_index_prefetch(const struct key_index *index, struct span key) {
    uint64_t hash = XXH3_64bits(key.data, key.len);
    __builtin_prefetch(&index->slots[hash & index->mask]);
    __builtin_prefetch(filter_word(index, hash));
    return hash;
}

bool key_index_add(struct key_index *index, struct span key, uint64_t hash, const struct rank *rank,
                   struct row_place place, struct row_place *displaced) {
    struct slot *slot = find_slot(index, key, hash);
    if (!slot->entry) {
        struct key_entry *entry = &index->entries[index->count++];
        *entry = (struct key_entry){.key = arena_copy(&index->bytes, key).data, .key_size = (uint32_t)key.len};
        *slot = (struct slot){(uint32_t)(hash >> 32), (uint32_t)index->count};
        *filter_word(index, hash) |= filter_bits(hash);
        set_row(index, entry, rank, place);
        return false;
    }
    struct key_entry *entry = &index->entries[slot->entry - 1];
    struct rank held = key_index_rank(index, slot->entry - 1);
    bool is_later = row_order_compare(index->order, rank, &held) >= 0;
    *displaced = is_later ? entry->place : place;
    if (is_later)
        set_row(index, entry, rank, place);
    return true;
}

ssize_t key_index_find(const struct key_index *index, struct span key) {
    uint64_t hash = XXH3_64bits(key.data, key.len);
    return filter_bits(hash) & ~*filter_word(index, hash) ? -1 : (ssize_t)find_slot(index, key, hash)->entry - 1;
}

struct rank key_index_rank(const struct key_index *index, size_t entry) {
    const struct key_entry *held = &index->entries[entry];
    struct rank rank = {{.is_null = !held->has_sequence}, *held->delivery_id, held->row_index};
    memcpy(&rank.sequence.exact, held->sequence, sizeof held->sequence);
    return rank;
}

struct row_place key_index_place(const struct key_index *index, size_t entry) {
    return index->entries[entry].place;
}

struct key_part {
    const struct key_index *index;
    size_t number;
    struct type type;
};

static struct sql_value part_of(const struct key_part *part, uint32_t entry) {
    return row_order_key_part(part->index->order, part->index->entries[entry].key, part->number);
}

static int compare_parts(const void *left, const void *right, void *context) {
    const struct key_part *part = context;
    return sql_compare(part->type, part_of(part, *(const uint32_t *)left), part_of(part, *(const uint32_t *)right));
}

static const uint32_t *sorted_by(struct key_index *index, struct key_part *part) {
    pthread_mutex_lock(&index->lock);
    uint32_t *sorted = index->sorted[part->number];
    if (!sorted) {
        sorted = index->sorted[part->number] = g_new(uint32_t, index->count + 1);
        for (size_t i = 0; i < index->count; i++)
            sorted[i] = (uint32_t)i;
        qsort_r(sorted, index->count, sizeof *sorted, compare_parts, part);
    }
    pthread_mutex_unlock(&index->lock);
    return sorted;
}

bool key_index_has_within(struct key_index *index, size_t part, struct sql_value low, struct sql_value high) {
    struct key_part which = {index, part, sql_type(index->order->plan.nodes[part])};
    const uint32_t *sorted = sorted_by(index, &which);
    size_t first = 0;
    for (size_t end = index->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (sql_compare(which.type, part_of(&which, sorted[middle]), low) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    if (first == index->count)
        return false;
    struct sql_value least = part_of(&which, sorted[first]);
    if (which.type.kind == TYPE_STRING)
        least.text.len = MIN(least.text.len, high.text.len);
    return sql_compare(which.type, least, high) <= 0;
}
