#include "ingest/columnar/rescued_values.h"

#include "base/escape.h"
#include "ingest/codec/bits.h"
#include "ingest/columnar/expand_nulls.h"
#include "ingest/json/spell.h"
#include "ingest/simd/utf8.h"

struct rescued_value {
    size_t row, offset, len;
};

/* Appends the path of a slot, and returns the batch's row that it is in. */
static size_t append_path(struct buf *out, const struct column_place *place, size_t slot) {
    if (!place->parent)
        return slot;
    const struct column *parent = place->parent->column;
    size_t parent_slot = slot;
    if (parent->offsets) {
        size_t low = 0;
        for (size_t high = parent->length; high - low > 1;)
            *(parent->offsets[(low + high) / 2] <= slot ? &low : &high) = (low + high) / 2;
        parent_slot = low;
    }
    size_t row = append_path(out, place->parent, parent_slot);
    if (parent->offsets)
        buf_printf(out, "[%zu]", slot - parent->offsets[parent_slot]);
    if (parent->type.kind != TYPE_ARRAY) {
        buf_append_text(out, place->parent->parent ? "." : "");
        buf_append_text(out, place->column->name);
    }
    return row;
}

char *place_path(const struct column_place *place) {
    g_autoptr(GString) path = g_string_new(place->column->name);
    while ((place = place->parent) && place->parent)
        g_string_prepend(g_string_prepend_c(path, '.'), place->column->name);
    return escape_name(span_of(path->str));
}

int place_check_keys(const struct column_place *place, struct error *err) {
    const struct column *column = place->column, *parent = place->parent->column;
    if (parent->type.kind != TYPE_MAP || parent->children[0] != column ||
        count_tags(column->tags, column->length) == column->length)
        return 0;
    return error_set(err, ERR_BAD_DATA, "a key of the map is null or invalid, which a table cannot hold");
}

void rescued_values_add(struct rescued_values *rescued_values, const struct column_place *place, size_t slot,
                        struct span text) {
    rescued_values->key.len = 0;
    struct rescued_value note = {.row = append_path(&rescued_values->key, place, slot),
                                 .offset = rescued_values->text.len};
    escape_json(&rescued_values->text, buf_span(&rescued_values->key));
    buf_append_byte(&rescued_values->text, ':');
    escape_json(&rescued_values->text, text);
    note.len = rescued_values->text.len - note.offset;
    buf_append(&rescued_values->notes, &note, sizeof note);
}

void rescued_values_drop_decimal(struct rescued_values *rescued_values, const struct column_place *place, size_t slot,
                                 struct span bytes, int scale) {
    AUTO_BUF text = {0};
    decimal_append_text(&text, bytes, scale);
    rescued_values_add(rescued_values, place, slot, buf_span(&text));
    place->column->tags[slot] = TAG_NULL;
}

void rescued_values_set_time(struct rescued_values *rescued_values, const struct column_place *place, size_t slot,
                             int64_t seconds, int64_t nanos) {
    const int64_t billion = 1000000000;
    int128_t whole = (int128_t)seconds + nanos / billion - (nanos % billion < 0);
    int64_t fraction = nanos % billion + (nanos % billion < 0 ? billion : 0);
    int128_t micros = whole * 1000000 + fraction / 1000;
    place->column->longs[slot] = (int64_t)micros;
    if (micros != (int64_t)micros)
        place->column->tags[slot] = TAG_NULL;
    else if (fraction % 1000 == 0)
        return;
    const int64_t day = 86400;
    struct buf *text = &rescued_values->joined;
    text->len = 0;
    spell_date(text, (int64_t)(whole / day) - (whole % day < 0));
    buf_append_byte(text, 'T');
    spell_time(text, (int64_t)(whole % day + day) % day * billion + fraction, 9);
    buf_append_text(text, place->column->type.kind == TYPE_TIMESTAMP ? "Z" : "");
    rescued_values_add(rescued_values, place, slot, buf_span(text));
}

void rescued_values_drop_invalid_text(struct rescued_values *rescued_values, const struct column_place *place) {
    struct column *column = place->column;
    for (size_t slot = 0; slot < column->length; slot++) {
        if (column->tags[slot] != TAG_NULL && !utf8_is_valid(column->spans[slot])) {
            rescued_values_add(rescued_values, place, slot, column->spans[slot]);
            column->tags[slot] = TAG_NULL;
        }
    }
}

bool spans_surely_utf8(const struct span *spans, size_t count, struct span all) {
    uint64_t bits = 0;
    for (size_t i = 0; i < MIN(all.len, 256); i += 8)
        bits |= load64(all.data + i);
    if (!(bits & UINT64_C(0x8080808080808080))) {
        for (size_t i = 256; i < all.len; i += 32)
            bits |=
                load64(all.data + i) | load64(all.data + i + 8) | load64(all.data + i + 16) | load64(all.data + i + 24);
        if (!(bits & UINT64_C(0x8080808080808080)))
            return true;
    }
    /* Any part of valid text is valid if it is cut between characters. */
    bool cut = false;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *end = spans[i].data + spans[i].len;
        cut |= (spans[i].len > 0) & ((*spans[i].data & 0xc0) == 0x80);
        cut |= (end < all.data + all.len) & ((*end & 0xc0) == 0x80);
    }
    return !cut && utf8_is_valid(all);
}

void rescued_values_clear(struct rescued_values *rescued_values) {
    rescued_values->notes.len = rescued_values->text.len = 0;
}

struct column *rescued_values_finish(struct rescued_values *rescued_values, size_t rows) {
    const struct rescued_value *notes = (const struct rescued_value *)rescued_values->notes.data;
    size_t count = rescued_values->notes.len / sizeof *notes;
    if (count == 0)
        return NULL;
    if (!rescued_values->column)
        rescued_values->column = column_new("rescued", (struct type){.kind = TYPE_STRING});
    struct column *column = rescued_values->column;
    column->length = 0;
    column_pad(column, rows);
    memset(column->spans, 0, rows * sizeof *column->spans);
    for (size_t i = 0; i < count; i++)
        column->spans[notes[i].row].len += notes[i].len + 1;
    uint8_t *at = buf_scratch(&rescued_values->joined, rescued_values->text.len + count);
    for (struct span *span = column->spans; span < column->spans + rows; span++) {
        size_t room = span->len;
        *span = (struct span){at, 0};
        at += room;
    }
    for (size_t i = 0; i < count; i++) {
        struct span *span = &column->spans[notes[i].row];
        uint8_t *text = (uint8_t *)span->data;
        if (span->len > 0)
            text[span->len++] = ',';
        memcpy(text + span->len, rescued_values->text.data + notes[i].offset, notes[i].len);
        span->len += notes[i].len;
        column->tags[notes[i].row] = TAG_VALUE;
    }
    return column;
}

void rescued_values_free(struct rescued_values *rescued_values) {
    buf_free(&rescued_values->text);
    buf_free(&rescued_values->notes);
    buf_free(&rescued_values->joined);
    buf_free(&rescued_values->key);
    column_free(rescued_values->column);
}
