/* A default is encoded once, and then decoded for each row like the bytes of a file. */
#include "ingest/codec/bits.h"
#include "ingest/read/avro/types.h"

enum { DEEPEST = 64 };

static void put_long(struct buf *out, int64_t number) {
    varint_append(out, zigzag(number));
}

static void put_text(struct buf *out, struct span text) {
    put_long(out, (int64_t)text.len);
    buf_append(out, text.data, text.len);
}

static bool put_number(const struct avro_type *type, struct span text, struct buf *out) {
    g_autofree char *digits = g_strndup((const char *)text.data, text.len);
    gint64 whole, largest = type->kind == AVRO_INT ? INT32_MAX : INT64_MAX;
    if (type->kind == AVRO_FLOAT)
        buf_append(out, &(float){(float)g_ascii_strtod(digits, NULL)}, sizeof(float));
    else if (type->kind == AVRO_DOUBLE)
        buf_append(out, &(double){g_ascii_strtod(digits, NULL)}, sizeof(double));
    else if (g_ascii_string_to_signed(digits, 10, -largest - 1, largest, &whole, NULL))
        put_long(out, whole);
    else
        return false;
    return true;
}

/* JSON spells each byte as the character of that number. */
static bool put_bytes(const struct avro_type *type, struct span text, struct buf *out) {
    gsize len = 0;
    g_autofree char *bytes =
        g_convert((const char *)text.data, (gssize)text.len, "ISO-8859-1", "UTF-8", NULL, &len, NULL);
    if (type->kind == AVRO_BYTES)
        put_long(out, (int64_t)len);
    buf_append(out, bytes, len);
    return bytes && (type->kind == AVRO_BYTES || len == type->size);
}

static bool put_value(const struct avro_type *type, struct json_value value, struct arena *arena, struct buf *out,
                      int depth);

static bool put_entries(const struct avro_type *type, struct span text, struct arena *arena, struct buf *out,
                        int depth) {
    struct json_walk walk = json_walk_begin(text);
    struct span key;
    for (struct json_value item; json_walk_next(&walk, arena, &key, &item);) {
        put_long(out, 1);
        if (walk.object)
            put_text(out, key);
        if (!put_value(type->members->type, item, arena, out, depth))
            return false;
    }
    put_long(out, 0);
    return true;
}

static bool put_fields(const struct avro_type *type, struct json_value object, struct arena *arena, struct buf *out,
                       int depth) {
    for (const struct avro_member *field = type->members; field < type->members + type->count; field++) {
        struct json_value value;
        bool given = avro_json_member(object, field->name, arena, &value);
        if (!(given || field->has_default) ||
            !put_value(field->type, given ? value : field->fallback, arena, out, depth))
            return false;
    }
    return true;
}

/* The first symbol or branch that fits. */
static bool put_choice(const struct avro_type *type, struct json_value value, struct arena *arena, struct buf *out,
                       int depth) {
    for (size_t i = 0, before = out->len; i < type->count; i++, out->len = before) {
        put_long(out, (int64_t)i);
        if (type->kind == AVRO_UNION ? put_value(type->members[i].type, value, arena, out, depth)
                                     : span_equal(type->members[i].symbol, value.text))
            return true;
    }
    return false;
}

static bool put_value(const struct avro_type *type, struct json_value value, struct arena *arena, struct buf *out,
                      int depth) {
    static const enum tag TAGS[] = {TAG_NULL,   TAG_BOOLEAN, TAG_NUMBER, TAG_NUMBER, TAG_NUMBER, TAG_NUMBER, TAG_STRING,
                                    TAG_STRING, TAG_OBJECT,  TAG_STRING, TAG_STRING, TAG_ARRAY,  TAG_OBJECT};
    if (++depth > DEEPEST || (type->kind != AVRO_UNION && value.tag != TAGS[type->kind]))
        return false;
    switch (type->kind) {
    case AVRO_NULL:
        return true;
    case AVRO_BOOLEAN:
        buf_append_byte(out, value.text.data[0] == 't');
        return true;
    case AVRO_STRING:
        put_text(out, value.text);
        return true;
    case AVRO_BYTES:
    case AVRO_FIXED:
        return put_bytes(type, value.text, out);
    case AVRO_RECORD:
        return put_fields(type, value, arena, out, depth);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return put_entries(type, value.text, arena, out, depth);
    case AVRO_ENUM:
    case AVRO_UNION:
        return put_choice(type, value, arena, out, depth);
    default:
        return put_number(type, value.text, out);
    }
}

bool avro_encode_default(const struct avro_type *type, struct json_value value, struct arena *arena, struct buf *out) {
    return put_value(type, value, arena, out, 0);
}
