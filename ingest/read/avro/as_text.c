#include "ingest/read/avro/as_text.h"

#include "base/escape.h"
#include "ingest/columnar/decimal.h"
#include "ingest/json/spell.h"

#include <inttypes.h>
#include <math.h>

void avro_spell(struct avro_cursor *in, const struct avro_type *type, struct buf *out) {
    if (type->logical == LOGICAL_DECIMAL) {
        struct span bytes = avro_content(in, type);
        if (bytes.len > MAX_DECIMAL_BYTES)
            avro_fault(in, "a decimal is far longer than its precision");
        else
            decimal_append_text(out, bytes, type->scale);
    } else if (type->logical == LOGICAL_UUID) {
        spell_uuid(out, avro_content(in, type).data);
    } else if (type->logical == LOGICAL_DATE) {
        spell_date(out, avro_long(in));
    } else if (type->logical == LOGICAL_TIME) {
        spell_time(out, avro_long(in), type->scale);
    } else {
        spell_timestamp(out, avro_long(in), type->scale, type->logical == LOGICAL_TIMESTAMP);
    }
}

static void put_real(double value, bool single, struct buf *out) {
    const char *quote = isfinite(value) ? "" : "\"";
    buf_append_text(out, quote);
    spell_real(out, value, single);
    buf_append_text(out, quote);
}

static void put_quoted(struct avro_cursor *in, const struct avro_type *type, struct buf *out) {
    buf_append_byte(out, '"');
    if (type->logical && type->logical != LOGICAL_DURATION)
        avro_spell(in, type, out);
    else
        spell_base64(out, avro_content(in, type));
    buf_append_byte(out, '"');
}

static void put_fields(struct avro_cursor *in, const struct avro_type *type, size_t depth, struct buf *out) {
    buf_append_byte(out, '{');
    for (size_t i = 0; i < type->count && !in->fault; i++) {
        if (i > 0)
            buf_append_byte(out, ',');
        escape_json(out, span_of(type->members[i].name));
        buf_append_byte(out, ':');
        in->budget -= (int64_t)strlen(type->members[i].name) / 4 + 1;
        avro_to_json(in, type->members[i].type, depth, out);
    }
    buf_append_byte(out, '}');
}

static void put_entries(struct avro_cursor *in, const struct avro_type *type, size_t depth, struct buf *out) {
    bool map = type->kind == AVRO_MAP, first = true;
    buf_append_byte(out, map ? '{' : '[');
    for (int64_t count; (count = avro_entries(in, 1)) > 0;) {
        for (; count > 0 && !in->fault; count--, first = false) {
            if (!first)
                buf_append_byte(out, ',');
            if (map) {
                escape_json(out, avro_string(in));
                buf_append_byte(out, ':');
            }
            avro_to_json(in, type->members->type, depth, out);
        }
    }
    buf_append_byte(out, map ? '}' : ']');
}

static void put_choice(struct avro_cursor *in, const struct avro_type *type, size_t depth, struct buf *out) {
    int64_t index = avro_choice(in, type->count);
    if (index >= 0 && type->kind == AVRO_UNION) {
        avro_to_json(in, type->members[index].type, depth, out);
    } else if (index >= 0) {
        escape_json(out, type->members[index].symbol);
        in->budget -= (int64_t)type->members[index].symbol.len / 4;
    }
}

void avro_to_json(struct avro_cursor *in, const struct avro_type *type, size_t depth, struct buf *out) {
    bool nests = type->kind == AVRO_RECORD || type->kind == AVRO_ARRAY || type->kind == AVRO_MAP;
    if (nests && depth == 0)
        avro_fault(in, "values are nested deeper than maxNestingDepth");
    else if (in->budget < 0)
        avro_fault(in, AVRO_TOO_LARGE);
    else if (type->logical || type->kind == AVRO_BYTES || type->kind == AVRO_FIXED)
        put_quoted(in, type, out);
    else if (type->kind == AVRO_NULL)
        buf_append_text(out, "null");
    else if (type->kind == AVRO_BOOLEAN)
        buf_append_text(out, avro_boolean(in) ? "true" : "false");
    else if (type->kind == AVRO_INT || type->kind == AVRO_LONG)
        buf_printf(out, "%" PRId64, avro_long(in));
    else if (type->kind == AVRO_FLOAT || type->kind == AVRO_DOUBLE)
        put_real(avro_real(in, type->kind), type->kind == AVRO_FLOAT, out);
    else if (type->kind == AVRO_STRING)
        escape_json(out, avro_string(in));
    else if (type->kind == AVRO_RECORD)
        put_fields(in, type, depth - 1, out);
    else if (nests)
        put_entries(in, type, depth - 1, out);
    else
        put_choice(in, type, depth, out);
}
