#include "ingest/read/avro/decode.h"

#include "base/escape.h"
#include "ingest/columnar/julian.h"
#include "ingest/read/avro/as_text.h"

SPECIALISED size_t add_row(struct column *column) {
    if (G_UNLIKELY(column->length == column->capacity))
        column_reserve(column, column->length + 1);
    column->tags[column->length] = TAG_VALUE;
    return column->length++;
}

static int32_t read_int(struct avro_cursor *in) {
    int64_t value = avro_long(in);
    if (G_UNLIKELY(value != (int32_t)value))
        avro_fault(in, "an int has more than 32 bits");
    return (int32_t)value;
}

/* Appends the start of `path` with the positions of the entries being read, as in `items[2]`, so that each of a row's
 * values is rescued under a key of its own. Returns the rest of the path. */
static const char *append_positions(struct buf *key, const struct open_entries *within, const char *path) {
    if (!within)
        return path;
    const struct avro_step *step = within->step;
    const struct column *column = step->column;
    const char *from = append_positions(key, within->outer, path), *to = path + strlen(step->path);
    buf_append(key, from, (size_t)(to - from));
    buf_printf(key, "[%zu]", column->children[0]->length - 1 - column->offsets[column->length - 1]);
    return column->type.kind == TYPE_ARRAY ? path + strlen(step->steps->path) : to;
}

/* Reads again, as text, the value that starts at `start`. */
static void rescue(struct avro_decoder *decoder, const struct avro_step *step, struct span start) {
    struct buf *out = &decoder->rescued, *key = &decoder->scratch;
    key->len = 0;
    buf_append_text(key, append_positions(key, decoder->within, step->path));
    if (out->len > 0)
        buf_append_byte(out, ',');
    escape_json(out, buf_span(key));
    buf_append_byte(out, ':');
    decoder->in.budget -= (int64_t)key->len / 4;
    decoder->in.rest = start;
    avro_to_json(&decoder->in, step->type, 0, out);
}

static bool is_julian(struct avro_decoder *decoder) {
    if (decoder->calendar == DATETIME_EXCEPTION)
        avro_fault(&decoder->in, "a date is before 1582: set datetimeRebaseMode to CORRECTED or LEGACY");
    return decoder->calendar == DATETIME_LEGACY;
}

static void read_timestamp(struct avro_decoder *decoder, const struct avro_step *step, size_t row) {
    struct span start = decoder->in.rest;
    int64_t value = avro_long(&decoder->in), micros = value;
    if (step->type->scale == 9) {
        micros = value / 1000 - (value % 1000 < 0);
        if (value % 1000 != 0)
            rescue(decoder, step, start);
    } else if (step->type->scale == 3 && __builtin_mul_overflow(value, 1000, &micros)) {
        step->column->tags[row] = TAG_NULL;
        rescue(decoder, step, start);
        return;
    }
    if (G_UNLIKELY(micros < GREGORIAN_START_DAY * MICROS_PER_DAY) && step->type->logical == LOGICAL_TIMESTAMP &&
        is_julian(decoder))
        micros = julian_rebase_micros(micros);
    step->column->longs[row] = micros;
}

static void read_decimal(struct avro_decoder *decoder, const struct avro_step *step, size_t row) {
    struct column *column = step->column;
    struct span start = decoder->in.rest, bytes = avro_content(&decoder->in, step->type);
    int128_t value = bytes.len > 0 && bytes.data[0] & 0x80 ? -1 : 0;
    bool fits = true;
    for (size_t i = 0; i < bytes.len && fits; i++) {
        fits = value >> 119 == value >> 127;
        value = (int128_t)((uint128_t)value << 8 | bytes.data[i]);
    }
    if (G_UNLIKELY(!fits || value >= step->bound || value <= -step->bound)) {
        column->tags[row] = TAG_NULL;
        rescue(decoder, step, start);
    } else if (column->type.precision <= DECIMAL_NARROW_PRECISION) {
        column->longs[row] = (int64_t)value;
    } else {
        column->wides[row] = value;
    }
}

static void read_duration(struct avro_cursor *in, struct column *column) {
    for (size_t i = 0; i < column->child_count; i++)
        column_append(column->children[i], TAG_VALUE, &(int64_t){load32(avro_bytes(in, 4).data)});
}

static struct span read_as_text(struct avro_decoder *decoder, const struct avro_step *step) {
    decoder->scratch.len = 0;
    if (step->action == READ_SPELLED)
        avro_spell(&decoder->in, step->type, &decoder->scratch);
    else
        avro_to_json(&decoder->in, step->type, decoder->max_depth, &decoder->scratch);
    return buf_span(&decoder->scratch);
}

static void read_other(struct avro_decoder *decoder, const struct avro_step *step);

/* The commonest steps, with no call. */
SPECIALISED void read_value(struct avro_decoder *decoder, const struct avro_step *step) {
    struct avro_cursor *in = &decoder->in;
    if (step->action == READ_BRANCH) {
        int64_t index = avro_choice(in, step->count);
        if (G_UNLIKELY(index < 0))
            return;
        step = &step->steps[index];
    }
    struct column *column = step->column;
    size_t row;
    if (step->action == READ_STRING) {
        row = add_row(column);
        column->spans[row] = avro_string(in);
    } else if (step->action == READ_LONG) {
        row = add_row(column);
        column->longs[row] = avro_long(in);
    } else if (step->action == READ_DOUBLE) {
        row = add_row(column);
        column->doubles[row] = avro_real(in, AVRO_DOUBLE);
    } else if (step->action == READ_NULL && column->child_count == 0) {
        row = add_row(column);
        column->tags[row] = TAG_NULL;
    } else if (step->action == READ_RECORD) {
        avro_decode(decoder, step);
    } else {
        read_other(decoder, step);
    }
}

void avro_decode(struct avro_decoder *decoder, const struct avro_step *record) {
    add_row(record->column);
    for (const struct avro_step *step = record->steps, *end = step + record->count; step < end; step++) {
        read_value(decoder, step);
        if (G_UNLIKELY(decoder->in.fault)) {
            decoder->fault_path = decoder->fault_path ? decoder->fault_path : step->path;
            return;
        }
    }
}

static void read_entries(struct avro_decoder *decoder, const struct avro_step *step, size_t row) {
    struct open_entries entries = {step, decoder->within};
    decoder->within = &entries;
    for (int64_t count; (count = avro_entries(&decoder->in, step->width)) > 0;)
        for (; count > 0 && !decoder->in.fault; count--)
            for (size_t i = 0; i < step->count; i++)
                read_value(decoder, &step->steps[i]);
    decoder->within = entries.outer;
    step->column->offsets[row + 1] = (uint32_t)step->column->children[0]->length;
}

static void read_members(struct avro_decoder *decoder, const struct avro_step *step) {
    int64_t index = avro_choice(&decoder->in, step->count);
    if (index < 0)
        return;
    if (step->steps[index].action != READ_NULL)
        add_row(step->column);
    read_value(decoder, &step->steps[index]);
    column_pad(step->column, step->column->length);
}

static void read_default(struct avro_decoder *decoder, const struct avro_step *step) {
    struct span rest = decoder->in.rest;
    decoder->in.rest = step->fallback;
    read_value(decoder, step->steps);
    decoder->in.rest = rest;
}

static void read_slot(struct avro_decoder *decoder, const struct avro_step *step, size_t row) {
    struct avro_cursor *in = &decoder->in;
    struct column *column = step->column;
    switch (step->action) {
    case READ_BOOLEAN:
        column->booleans[row] = avro_boolean(in);
        break;
    case READ_INT:
    case READ_DATE:
        column->ints[row] = read_int(in);
        if (G_UNLIKELY(step->action == READ_DATE && column->ints[row] < GREGORIAN_START_DAY) && is_julian(decoder))
            column->ints[row] = julian_rebase_day(column->ints[row]);
        break;
    case READ_FLOAT:
    case READ_WIDENED:
        if (column->type.kind == TYPE_FLOAT)
            column->floats[row] = (float)avro_real(in, step->type->kind);
        else
            column->doubles[row] = avro_real(in, step->type->kind);
        break;
    case READ_BINARY:
        column->spans[row] = avro_content(in, step->type);
        break;
    case READ_SYMBOL: {
        int64_t index = avro_choice(in, step->type->count);
        if (index >= 0)
            column->spans[row] = step->type->members[index].symbol;
        break;
    }
    case READ_TIMESTAMP:
        read_timestamp(decoder, step, row);
        break;
    case READ_DECIMAL:
        read_decimal(decoder, step, row);
        break;
    case READ_DURATION:
        read_duration(in, column);
        break;
    case READ_ENTRIES:
        read_entries(decoder, step, row);
        break;
    default:
        column->spans[row] = arena_copy(&decoder->arena, read_as_text(decoder, step));
    }
}

static void read_other(struct avro_decoder *decoder, const struct avro_step *step) {
    switch (step->action) {
    case READ_NULL:
        column_pad(step->column, step->column->length + 1);
        break;
    case READ_MEMBERS:
        read_members(decoder, step);
        break;
    case READ_UNWANTED:
        read_as_text(decoder, step);
        break;
    case READ_DEFAULT:
        read_default(decoder, step);
        break;
    default:
        read_slot(decoder, step, add_row(step->column));
    }
}
