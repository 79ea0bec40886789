#include "ingest/parquet/read/durations.h"

#include "base/escape.h"
#include "ingest/json/spell.h"

/* The note is a FlatBuffer in base64. These are the numbers of its tables' fields, and two of its values. */
enum { MESSAGE_HEADER = 2, SCHEMA_FIELDS = 1, FIELD_NAME = 0, FIELD_KIND = 2, FIELD_TYPE = 3, FIELD_CHILDREN = 5 };
enum { KIND_DURATION = 18, DEFAULT_UNIT = 1 };
static const char *const UNIT_NAMES[] = {"s", "ms", "us", "ns"};

/* In all of these a position of 0 stands for something that is absent, and what is out of bounds reads as 0. */
static uint32_t number_at(struct span bytes, size_t at, size_t size) {
    uint32_t number = 0;
    if (at > 0 && at < bytes.len && size <= bytes.len - at)
        memcpy(&number, bytes.data + at, size);
    return GUINT32_FROM_LE(number);
}

static size_t follow(struct span bytes, size_t at) {
    uint32_t offset = number_at(bytes, at, 4);
    return offset ? at + offset : 0;
}

static size_t field_at(struct span bytes, size_t table, size_t id) {
    size_t index = table - (size_t)(int32_t)number_at(bytes, table, 4), entry = 4 + 2 * id;
    uint32_t offset = entry < number_at(bytes, index, 2) ? number_at(bytes, index + entry, 2) : 0;
    return offset ? table + offset : 0;
}

static size_t child_of(struct span bytes, size_t table, size_t id, size_t position) {
    size_t list = follow(bytes, field_at(bytes, table, id));
    return position < number_at(bytes, list, 4) ? follow(bytes, list + 4 + 4 * position) : 0;
}

static bool is_named(struct span bytes, size_t field, const char *name) {
    size_t text = follow(bytes, field_at(bytes, field, FIELD_NAME)), len = number_at(bytes, text, 4);
    return len == strlen(name) && text + 4 + len <= bytes.len && memcmp(bytes.data + text + 4, name, len) == 0;
}

static void apply_to_leaf(struct stored_field *leaf, struct span bytes, size_t field, enum duration_unit wanted) {
    if (leaf->type.kind != TYPE_LONG || leaf->conversion != CONVERT_NONE ||
        number_at(bytes, field_at(bytes, field, FIELD_KIND), 1) != KIND_DURATION)
        return;
    size_t stated = field_at(bytes, follow(bytes, field_at(bytes, field, FIELD_TYPE)), 0);
    uint32_t unit = stated ? number_at(bytes, stated, 2) : DEFAULT_UNIT;
    if (unit >= G_N_ELEMENTS(UNIT_NAMES))
        return;
    leaf->scale = 3 * (int)unit;
    leaf->wanted_scale = 3 * ((int)wanted - DURATION_SECONDS);
    leaf->conversion = wanted == DURATION_TEXT ? CONVERT_DURATION_TEXT : CONVERT_DURATION_COUNT;
    leaf->type.kind = wanted == DURATION_TEXT ? TYPE_STRING : TYPE_LONG;
}

static void apply_to_children(const struct stored_field *parent, struct span bytes, size_t table, size_t id,
                              enum duration_unit wanted) {
    /* Arrow has a struct between a map and its keys and values. */
    if (parent->type.kind == TYPE_MAP)
        table = child_of(bytes, table, id, 0);
    for (size_t i = 0; i < parent->child_count; i++) {
        struct stored_field *child = parent->children[i];
        size_t field = child_of(bytes, table, id, i);
        if (parent->type.kind == TYPE_STRUCT && !is_named(bytes, field, child->name))
            continue;
        apply_to_leaf(child, bytes, field, wanted);
        apply_to_children(child, bytes, field, FIELD_CHILDREN, wanted);
    }
}

void durations_apply_note(const struct stored_field *root, struct span note, enum duration_unit wanted) {
    if (note.len == 0)
        return;
    g_autofree char *text = g_strndup((const char *)note.data, note.len);
    struct span bytes;
    g_autofree uint8_t *decoded = g_base64_decode(text, &bytes.len);
    bytes.data = decoded;
    /* The message follows its length, and since Arrow 0.15 a marker before that. */
    size_t message = follow(bytes, bytes.len > 4 && memcmp(decoded, "\xff\xff\xff\xff", 4) == 0 ? 8 : 4);
    apply_to_children(root, bytes, follow(bytes, field_at(bytes, message, MESSAGE_HEADER)), SCHEMA_FIELDS, wanted);
}

int durations_check(const struct stored_field *stored, const struct field *known, struct error *err) {
    if (known && stored->conversion == CONVERT_DURATION_TEXT && known->type.kind >= TYPE_BYTE &&
        known->type.kind <= TYPE_DECIMAL) {
        g_autofree char *name = escape_name(span_of(stored->name));
        return error_set(err, ERR_BAD_DATA,
                         "`%s` is a duration, and the table's column holds numbers of no recorded unit; set "
                         "durationUnit=%s if they are in this file's unit, or else give theirs",
                         name, UNIT_NAMES[stored->scale / 3]);
    }
    for (size_t i = 0; known && known->type.kind == stored->type.kind && i < stored->child_count; i++) {
        const struct stored_field *child = stored->children[i];
        if (child->child_count > 0 || child->conversion == CONVERT_DURATION_TEXT)
            TRY(durations_check(
                child, known->type.kind == TYPE_STRUCT ? field_find_source(known, child->name) : known->children[i],
                err));
    }
    return 0;
}

void duration_spell(struct buf *out, int64_t count, int places) {
    int128_t magnitude = count < 0 ? -(int128_t)count : count;
    for (; places > 0 && magnitude % 10 == 0; places--)
        magnitude /= 10;
    buf_append_text(out, count < 0 ? "-PT" : "PT");
    spell_decimal(out, magnitude, (unsigned)places);
    buf_append_byte(out, 'S');
}
