#include "ingest/json/variant.h"

#include "ingest/json/variant_format.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

struct variant_key {
    struct span text;
    uint32_t id;
};

struct variant_entry {
    const struct variant_key *key; /* NULL in an array */
    size_t offset;
};

struct variant_encoder {
    struct buf value, head;
    struct buf entries; /* a stack: those of every container that is open */
    GHashTable *key_set;
    GPtrArray *keys;
    struct arena scratch;
};

static guint hash_key(const void *pointer) {
    const struct span *text = pointer;
    guint hash = 0;
    for (size_t i = 0; i < text->len; i++)
        hash = hash * 31 + text->data[i];
    return hash;
}

static gboolean equal_keys(const void *a, const void *b) {
    return span_equal(*(const struct span *)a, *(const struct span *)b);
}

struct variant_encoder *variant_encoder_new(void) {
    struct variant_encoder *encoder = g_new0(struct variant_encoder, 1);
    encoder->key_set = g_hash_table_new(hash_key, equal_keys);
    encoder->keys = g_ptr_array_new();
    return encoder;
}

void variant_encoder_free(struct variant_encoder *encoder) {
    if (!encoder)
        return;
    buf_free(&encoder->value);
    buf_free(&encoder->head);
    buf_free(&encoder->entries);
    g_hash_table_unref(encoder->key_set);
    g_ptr_array_unref(encoder->keys);
    arena_free(&encoder->scratch);
    g_free(encoder);
}

static void put_integer(struct buf *out, uint128_t number, size_t size) {
    uint64_t halves[2] = {GUINT64_TO_LE((uint64_t)number), GUINT64_TO_LE((uint64_t)(number >> 64))};
    memcpy(buf_reserve(out, sizeof halves), halves, sizeof halves);
    out->len += size;
}

static void put_type(struct buf *out, enum variant_primitive type) {
    buf_append_byte(out, (uint8_t)(type << 2 | BASIC_PRIMITIVE));
}

static unsigned size_for(size_t largest) {
    return 1 + (largest > 0xff) + (largest > 0xffff) + (largest > 0xffffff);
}

static void put_string(struct buf *out, struct span text) {
    if (text.len <= VARIANT_SHORT_STRING_MAX) {
        buf_append_byte(out, (uint8_t)(text.len << 2 | BASIC_SHORT_STRING));
    } else {
        put_type(out, PRIMITIVE_STRING);
        put_integer(out, text.len, 4);
    }
    buf_append(out, text.data, text.len);
}

/* False for an exponent, a negative zero, or more digits than a decimal has. */
static bool put_exact(struct buf *out, struct span text) {
    bool negative = text.data[0] == '-', fraction = false;
    int128_t number = 0;
    int digits = 0, scale = 0;
    for (size_t i = negative; i < text.len; i++) {
        if (text.data[i] == '.') {
            fraction = true;
            continue;
        }
        scale += fraction;
        digits += number > 0 || text.data[i] != '0';
        if (!g_ascii_isdigit(text.data[i]) || MAX(digits, scale) > DECIMAL_MAX_PRECISION)
            return false;
        number = number * 10 + (text.data[i] - '0');
    }
    if (negative && number == 0)
        return false;
    number = negative ? -number : number;
    if (!fraction && number == (int64_t)number) {
        int step = (number != (int8_t)number) + (number != (int16_t)number) + (number != (int32_t)number);
        put_type(out, PRIMITIVE_INT8 + step);
        put_integer(out, (uint128_t)number, (size_t)1 << step);
    } else {
        int step = (MAX(digits, scale) > 9) + (MAX(digits, scale) > DECIMAL_NARROW_PRECISION);
        put_type(out, PRIMITIVE_DECIMAL4 + step);
        buf_append_byte(out, (uint8_t)scale);
        put_integer(out, (uint128_t)number, (size_t)4 << step);
    }
    return true;
}

/* Keeps of a number only its significant digits. */
static char *significant_digits(char *number) {
    char *out = number;
    for (const char *at = number; *at && (*at | 0x20) != 'e'; at++)
        if (g_ascii_isdigit(*at) && (out > number || *at != '0'))
            *out++ = *at;
    while (out > number && out[-1] == '0')
        out--;
    *out = '\0';
    return number;
}

static bool put_double(struct variant_encoder *encoder, struct span text) {
    char *number = (char *)arena_bytes(&encoder->scratch, text.len + 1);
    *(char *)mempcpy(number, text.data, text.len) = '\0';
    double value = g_ascii_strtod(number, NULL);
    int digits = (int)strlen(significant_digits(number));
    if (digits > 0 && (digits > DBL_DIG || !isnormal(value))) {
        char again[G_ASCII_DTOSTR_BUF_SIZE];
        snprintf(again, sizeof again, "%.*e", MIN(digits, DBL_DECIMAL_DIG) - 1, value);
        if (strcmp(significant_digits(again), number) != 0)
            return false;
    }
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_type(&encoder->value, PRIMITIVE_DOUBLE);
    put_integer(&encoder->value, bits, sizeof bits);
    return true;
}

static const struct variant_key *intern(struct variant_encoder *encoder, struct span text) {
    struct variant_key *key = g_hash_table_lookup(encoder->key_set, &text);
    if (!key) {
        key = arena_alloc(&encoder->scratch, sizeof *key);
        *key = (struct variant_key){text, encoder->keys->len};
        g_ptr_array_add(encoder->keys, key);
        g_hash_table_add(encoder->key_set, key);
    }
    return key;
}

static int compare_entries(const void *left, const void *right) {
    struct span a = ((const struct variant_entry *)left)->key->text,
                b = ((const struct variant_entry *)right)->key->text;
    int order = memcmp(a.data, b.data, MIN(a.len, b.len));
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

/* The sizes in a container's head depend on its content, so the head is put before it afterwards. */
static bool insert_head(struct variant_encoder *encoder, bool object, struct variant_entry *entries, size_t count,
                        size_t start) {
    struct buf *head = &encoder->head, *value = &encoder->value;
    size_t size = value->len - start;
    unsigned large = count > 0xff, offset_size = size_for(size), id_size = size_for(encoder->keys->len);
    head->len = 0;
    buf_append_byte(head, (uint8_t)((offset_size - 1) << 2 | (object ? large << 6 | (id_size - 1) << 4 | BASIC_OBJECT
                                                                     : large << 4 | BASIC_ARRAY)));
    put_integer(head, count, large ? 4 : 1);
    if (object)
        qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; object && i < count; i++) {
        if (i > 0 && entries[i].key == entries[i - 1].key)
            return false;
        put_integer(head, entries[i].key->id, id_size);
    }
    for (size_t i = 0; i < count; i++)
        put_integer(head, entries[i].offset, offset_size);
    put_integer(head, size, offset_size);
    buf_reserve(value, head->len);
    memmove(value->data + start + head->len, value->data + start, size);
    memcpy(value->data + start, head->data, head->len);
    value->len += head->len;
    return value->len <= INT32_MAX;
}

static bool put_value(struct variant_encoder *encoder, struct json_value json);

static bool put_container(struct variant_encoder *encoder, struct span text) {
    struct buf *stack = &encoder->entries;
    size_t start = encoder->value.len, below = stack->len;
    struct json_walk walk = json_walk_begin(text);
    struct span key;
    for (struct json_value item; json_walk_next(&walk, &encoder->scratch, &key, &item);) {
        struct variant_entry entry = {walk.object ? intern(encoder, key) : NULL, encoder->value.len - start};
        buf_append(stack, &entry, sizeof entry);
        if (!put_value(encoder, item))
            return false;
    }
    size_t count = (stack->len - below) / sizeof(struct variant_entry);
    stack->len = below;
    return insert_head(encoder, walk.object, (struct variant_entry *)buf_reserve(stack, 0), count, start);
}

static bool put_value(struct variant_encoder *encoder, struct json_value json) {
    switch (json.tag) {
    case TAG_OBJECT:
    case TAG_ARRAY:
        return put_container(encoder, json.text);
    case TAG_NUMBER:
        return put_exact(&encoder->value, json.text) || put_double(encoder, json.text);
    case TAG_BOOLEAN:
        put_type(&encoder->value, json.text.data[0] == 't' ? PRIMITIVE_TRUE : PRIMITIVE_FALSE);
        return true;
    case TAG_NULL:
        put_type(&encoder->value, PRIMITIVE_NULL);
        return true;
    default:
        put_string(&encoder->value, json.text);
        return true;
    }
}

static void put_metadata(const GPtrArray *keys, struct buf *out) {
    struct variant_key *const *list = (struct variant_key *const *)keys->pdata;
    size_t total = 0, offset = 0;
    for (size_t i = 0; i < keys->len; i++)
        total += list[i]->text.len;
    unsigned size = size_for(MAX(total, keys->len));
    buf_append_byte(out, (uint8_t)((size - 1) << 6 | VARIANT_VERSION));
    put_integer(out, keys->len, size);
    put_integer(out, 0, size);
    for (size_t i = 0; i < keys->len; i++)
        put_integer(out, offset += list[i]->text.len, size);
    for (size_t i = 0; i < keys->len; i++)
        buf_append(out, list[i]->text.data, list[i]->text.len);
}

bool variant_encode(struct variant_encoder *encoder, struct json_value json, struct arena *arena, struct span *metadata,
                    struct span *value) {
    encoder->value.len = encoder->entries.len = 0;
    g_hash_table_remove_all(encoder->key_set);
    g_ptr_array_set_size(encoder->keys, 0);
    arena_reset(&encoder->scratch);
    if (!put_value(encoder, json))
        return false;
    encoder->head.len = 0;
    put_metadata(encoder->keys, &encoder->head);
    *metadata = arena_copy(arena, buf_span(&encoder->head));
    *value = arena_copy(arena, buf_span(&encoder->value));
    return true;
}
