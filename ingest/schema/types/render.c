#include "ingest/schema/types/render.h"

#include "base/escape.h"
#include "ingest/json/spell.h"
#include "ingest/json/text.h"
#include "ingest/json/variant.h"
#include "ingest/schema/value/parse.h"

#include <math.h>

static void render_flat(struct buf *out, const struct column *column, size_t slot) {
    switch (column->type.kind) {
    case TYPE_TEXT:
    case TYPE_STRING:
        buf_append(out, column->spans[slot].data, column->spans[slot].len);
        break;
    case TYPE_BINARY:
        spell_base64(out, column->spans[slot]);
        break;
    case TYPE_BOOLEAN:
        buf_append_text(out, column->booleans[slot] ? "true" : "false");
        break;
    case TYPE_FLOAT:
        spell_real(out, column->floats[slot], true);
        break;
    case TYPE_DOUBLE:
        spell_real(out, column->doubles[slot], false);
        break;
    case TYPE_DATE:
        spell_date(out, column->ints[slot]);
        break;
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ:
        spell_timestamp(out, column->longs[slot], 6, column->type.kind == TYPE_TIMESTAMP);
        break;
    default:
        spell_decimal(out, load_unscaled(column, slot), column->type.scale);
    }
}

static bool is_bare_in_json(const struct field *field, const struct column *column, size_t slot) {
    switch (column->type.kind) {
    case TYPE_TEXT:
        if ((field && field->type.kind == TYPE_STRING) || column->tags[slot] <= TAG_STRING)
            return false;
        return column->tags[slot] != TAG_NUMBER ||
               g_ascii_isdigit(column->spans[slot].data[column->spans[slot].len - 1]);
    case TYPE_FLOAT:
        return isfinite(column->floats[slot]);
    case TYPE_DOUBLE:
        return isfinite(column->doubles[slot]);
    default:
        return column->type.kind == TYPE_BOOLEAN || type_is_number(column->type);
    }
}

static const struct field *child_field(const struct field *field, size_t i) {
    return field ? field->children[i] : NULL;
}

static void render_struct(struct buf *out, const struct field *field, const struct column *column, size_t row) {
    buf_append_byte(out, '{');
    size_t start = out->len;
    for (size_t i = 0; i < column->child_count; i++) {
        if (!field && !column->children[i])
            continue;
        buf_append(out, ",", out->len > start);
        escape_json(out, span_of(field ? field->children[i]->name : column->children[i]->name));
        buf_append_byte(out, ':');
        render_json(out, child_field(field, i), column->children[i], row);
    }
    buf_append_byte(out, '}');
}

static void render_entries(struct buf *out, const struct field *field, const struct column *column, size_t row) {
    bool map = column->type.kind == TYPE_MAP;
    AUTO_BUF key = {0};
    buf_append_byte(out, map ? '{' : '[');
    for (uint32_t entry = column->offsets[row]; entry < column->offsets[row + 1]; entry++) {
        buf_append(out, ",", entry > column->offsets[row]);
        if (map) {
            key.len = 0;
            render_text(&key, child_field(field, 0), column->children[0], entry);
            escape_json(out, buf_span(&key));
            buf_append_byte(out, ':');
        }
        render_json(out, child_field(field, map), column->children[map], entry);
    }
    buf_append_byte(out, map ? '}' : ']');
}

/* One whose bytes are malformed is shown as those bytes. */
static void render_variant(struct buf *out, const struct column *column, size_t row) {
    const struct column *metadata = column->children[0], *value = column->children[1];
    size_t start = out->len;
    if (column_is_null(metadata, row) || column_is_null(value, row) ||
        !variant_to_json(metadata->spans[column_slot(metadata, row)], value->spans[column_slot(value, row)], out)) {
        out->len = start;
        render_struct(out, NULL, column, row);
    }
}

void render_json(struct buf *out, const struct field *field, const struct column *column, size_t row) {
    if (!column || (column->tags && column_is_null(column, row))) {
        buf_append_text(out, "null");
        return;
    }
    size_t slot = column_slot(column, row);
    enum type_kind kind = column->type.kind;
    if (kind == TYPE_STRUCT) {
        render_struct(out, field, column, row);
    } else if (kind == TYPE_ARRAY || kind == TYPE_MAP) {
        render_entries(out, field, column, row);
    } else if (kind == TYPE_VARIANT) {
        render_variant(out, column, row);
    } else if (is_bare_in_json(field, column, slot)) {
        render_flat(out, column, slot);
    } else if (kind == TYPE_TEXT || kind == TYPE_STRING) {
        json_append(out, (struct json_value){TAG_STRING, column->spans[slot]});
    } else {
        buf_append_byte(out, '"');
        render_flat(out, column, slot);
        buf_append_byte(out, '"');
    }
}

void render_text(struct buf *out, const struct field *field, const struct column *column, size_t row) {
    if (!column || (column->tags && column_is_null(column, row)))
        return;
    if (type_is_nested(column->type))
        render_json(out, field, column, row);
    else
        render_flat(out, column, column_slot(column, row));
}
