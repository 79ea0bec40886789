/* Outside a view, a field that does not parse is rescued by itself. Inside one, it makes the whole view null, since the
 * bytes are probably meant for another. They are rescued if no other view has read them all. */
#include "ingest/read/fixed/record.h"

#include "ingest/read/fixed/numbers.h"
#include "ingest/read/input/lines.h"

struct record_walk {
    struct fixed_cells *cells;
    const struct fixed_record *record;
    size_t slide; /* the room of the elements that arrays so far do not have; all later fields move up by it */
    bool in_view, has_unread;
    const struct fixed_field *fault; /* the field that ended the walk */
};

static bool read_field(struct record_walk *walk, struct fixed_field *field, size_t base, size_t row);

static void set_null(struct fixed_field *field, size_t row) {
    field->current = -1;
    if (field->column)
        field->column->tags[row] = TAG_NULL;
    if (field->kind == FIXED_ARRAY)
        field->column->offsets[row + 1] = field->column->offsets[row];
    for (size_t i = 0; (field->kind == FIXED_GROUP || field->kind == FIXED_VIEWS) && i < field->count; i++)
        set_null(&field->fields[i], row);
}

static bool has_controls(struct span text) {
    bool found = false;
    for (size_t i = 0; i < text.len; i++)
        found |= (text.data[i] < ' ' && text.data[i] != '\t') || (text.data[i] == 0xc2 && text.data[i + 1] < 0xa0);
    return found;
}

struct span fixed_show(struct fixed_cells *cells, struct span bytes) {
    struct span text;
    bool is_text = charset_convert(&cells->charset, bytes, &cells->builder.arena, &text) && !has_controls(text);
    return is_text ? text : bytes_as_hex(&cells->builder.arena, bytes);
}

/* Positions that count bytes may fall inside a character of a line. */
static bool convert(const struct record_walk *walk, struct span bytes, struct span *text) {
    const struct fixed_record *record = walk->record;
    if (!record->is_line)
        return charset_convert(&walk->cells->charset, bytes, &walk->cells->builder.arena, text);
    const uint8_t *end = bytes.data + bytes.len;
    *text = bytes;
    return bytes.len == 0 ||
           ((*bytes.data & 0xc0) != 0x80 && (end == record->bytes.data + record->bytes.len || (*end & 0xc0) != 0x80));
}

static struct span show(const struct record_walk *walk, struct span bytes) {
    struct span text;
    if (!walk->record->is_line)
        return trim_end(fixed_show(walk->cells, bytes));
    return convert(walk, bytes, &text) ? trim_end(text) : bytes_as_hex(&walk->cells->builder.arena, bytes);
}

static bool is_unset(const struct record_walk *walk, struct span bytes) {
    uint8_t space = walk->cells->ebcdic && !walk->record->is_line ? 0x40 : ' ';
    for (size_t i = 0; i < bytes.len; i++)
        if (bytes.data[i] != 0 && bytes.data[i] != space)
            return false;
    return true;
}

static void append_path(struct buf *path, const struct fixed_field *field) {
    if (field->parent)
        append_path(path, field->parent);
    if (field->parent && field->parent->kind == FIXED_ARRAY)
        buf_printf(path, "[%" G_GINT64_FORMAT "]", field->parent->current);
    else if (field->name)
        buf_printf(path, "%s%s", path->len ? "." : "", field->name);
}

/* False inside a view. */
static bool rescue(struct record_walk *walk, const struct fixed_field *field, struct span text) {
    if (walk->in_view)
        return false;
    AUTO_BUF path = {0};
    append_path(&path, field);
    row_builder_rescue(&walk->cells->builder, path.len ? buf_text(&path) : "FILLER", text);
    return true;
}

static bool is_null_value(const struct record_walk *walk, struct span text) {
    const char *null_value = walk->cells->options->null_value;
    return text.len == 0 || (null_value && span_equal(text, span_of(null_value)));
}

static bool read_text(struct record_walk *walk, struct fixed_field *field, struct span bytes, size_t row) {
    struct span text;
    if (!convert(walk, bytes, &text)) {
        walk->fault = field;
        return false;
    }
    text = field->column->spans[row] = fixed_trim(text);
    field->column->tags[row] = is_null_value(walk, text) ? TAG_NULL : TAG_VALUE;
    return !walk->in_view || !has_controls(text);
}

static void set_number(struct fixed_field *field, size_t row, int128_t value) {
    for (size_t i = 0; i < field->zeros; i++)
        value *= 10;
    if (field->type.precision <= DECIMAL_NARROW_PRECISION)
        field->column->longs[row] = (int64_t)value;
    else
        field->column->wides[row] = value;
    field->column->tags[row] = TAG_VALUE;
    field->current = value >= 0 && value <= INT32_MAX ? (int64_t)value : -1;
}

static bool read_digits(struct record_walk *walk, struct fixed_field *field, struct span bytes, bool is_whole,
                        size_t row) {
    struct arena *arena = &walk->cells->builder.arena;
    bool is_punched = field->kind == FIXED_ZONED && walk->cells->ebcdic && !walk->record->is_line;
    struct span text;
    if (is_punched) {
        uint8_t *spelled = arena_bytes(arena, bytes.len);
        for (size_t i = 0; i < bytes.len; i++)
            spelled[i] = fixed_zoned_from_ebcdic(bytes.data[i]);
        text = (struct span){spelled, bytes.len};
    } else if (!convert(walk, bytes, &text)) {
        walk->fault = field;
        return false;
    }
    struct span digits = fixed_trim(text);
    int128_t value;
    set_null(field, row);
    if (is_null_value(walk, digits))
        return true;
    /* The point of a number that has lost its end would be in the wrong place. COBOL pads none on the right. */
    bool ends_early = field->sign != SIGN_ANYWHERE && (text.len < bytes.len || text.data[text.len - 1] == ' ');
    if (!is_whole || ends_early || !fixed_parse_digits(field, digits, &value))
        return rescue(walk, field, is_punched && !walk->in_view ? bytes_as_hex(arena, bytes) : digits);
    set_number(field, row, value);
    return true;
}

static bool read_bytes(struct record_walk *walk, struct fixed_field *field, struct span bytes, size_t row) {
    int128_t value;
    if (bytes.len == field->len && field->type.kind != TYPE_DECIMAL) {
        if (field->type.kind == TYPE_FLOAT)
            field->column->floats[row] = (float)fixed_parse_float(field, bytes.data);
        else
            field->column->doubles[row] = fixed_parse_float(field, bytes.data);
        field->column->tags[row] = TAG_VALUE;
    } else if (bytes.len == field->len && fixed_parse_bytes(field, bytes.data, &value)) {
        set_number(field, row, value);
    } else {
        set_null(field, row);
        return is_unset(walk, bytes) || rescue(walk, field, bytes_as_hex(&walk->cells->builder.arena, bytes));
    }
    return true;
}

static bool read_array(struct record_walk *walk, struct fixed_field *field, size_t at, size_t row) {
    struct fixed_field *element = field->fields;
    size_t count = field->counter ? (size_t)field->counter->current : field->occurs,
           first = field->column->offsets[row];
    if (count > field->occurs) {
        walk->fault = field;
        return false;
    }
    if (first + count > element->column->capacity)
        fixed_reserve(element->column, first + count);
    field->column->tags[row] = TAG_VALUE;
    field->column->offsets[row + 1] = (uint32_t)(first + count);
    for (size_t i = 0; i < count; i++) {
        field->current = (int64_t)i;
        if (!read_field(walk, element, at + i * element->len, first + i))
            return false;
    }
    walk->slide += (field->occurs - count) * element->len;
    return true;
}

static bool read_views(struct record_walk *walk, struct fixed_field *field, size_t at, size_t row) {
    struct fixed_field *failed = NULL;
    bool is_all_read = false, is_any_read = false;
    for (struct fixed_field *view = field->fields; view < field->fields + field->count; view++) {
        struct record_walk inner = {walk->cells, walk->record, walk->slide, .in_view = true};
        if (!read_field(&inner, view, at, row)) {
            set_null(view, row);
            failed = failed ? failed : view;
            continue;
        }
        size_t end = at + view->start + view->len - inner.slide;
        is_any_read |= view->kind != FIXED_FILLER;
        is_all_read =
            is_all_read ||
            (!inner.has_unread && is_unset(walk, fixed_slice(walk->record, end, at + field->len - walk->slide - end)));
    }
    walk->has_unread |= !is_all_read;
    if (!failed || is_all_read || (walk->in_view && is_any_read))
        return true;
    return rescue(walk, failed, show(walk, fixed_slice(walk->record, at - walk->slide, field->len)));
}

/* `base` is where its parent would start if every array were full. False if the record or the view cannot be read. */
static bool read_field(struct record_walk *walk, struct fixed_field *field, size_t base, size_t row) {
    size_t at = base + field->start;
    struct span bytes = fixed_slice(walk->record, at - walk->slide, field->len);
    switch (field->kind) {
    case FIXED_TEXT:
        return read_text(walk, field, bytes, row);
    case FIXED_DECIMAL:
    case FIXED_ZONED:
        return read_digits(walk, field, bytes, at - walk->slide + field->len <= walk->record->len, row);
    case FIXED_FILLER:
        walk->has_unread = walk->has_unread || (walk->in_view && !is_unset(walk, bytes));
        return true;
    case FIXED_ARRAY:
        return read_array(walk, field, at, row);
    case FIXED_VIEWS:
        return read_views(walk, field, at, row);
    case FIXED_GROUP:
        if (field->column)
            field->column->tags[row] = TAG_VALUE;
        for (size_t i = 0; i < field->count; i++)
            if (!read_field(walk, &field->fields[i], at, row))
                return false;
        return true;
    default:
        return read_bytes(walk, field, bytes, row);
    }
}

void fixed_read_number(struct fixed_cells *cells, const struct fixed_record *record, struct fixed_field *field) {
    read_field(&(struct record_walk){.cells = cells, .record = record}, field, 0, cells->builder.rows);
}

void fixed_rescue_rest(struct fixed_cells *cells, const struct fixed_record *record, size_t end) {
    struct record_walk walk = {.cells = cells, .record = record};
    const uint8_t *start = fixed_slice(record, end, 0).data;
    struct span rest = {start, (size_t)(record->bytes.data + record->bytes.len - start)};
    if (!record->is_padded && !is_unset(&walk, rest) && (rest = show(&walk, rest)).len > 0)
        row_builder_rescue_unnamed(&cells->builder, cells->builder.width, rest);
}

void fixed_set_corrupt(struct fixed_cells *cells, struct span text, const char *reason) {
    set_null(&cells->layout.record, cells->builder.rows);
    cells->builder.pending_rescue.len = 0;
    row_builder_mark_corrupt(&cells->builder, text, reason);
}

int fixed_read_record(struct fixed_cells *cells, const struct fixed_record *record, struct error *err) {
    struct record_walk walk = {.cells = cells, .record = record};
    const char *encoding = cells->options->encoding;
    if (read_field(&walk, &cells->layout.record, 0, cells->builder.rows))
        fixed_rescue_rest(cells, record, cells->layout.record.len - walk.slide);
    else if (walk.fault->kind == FIXED_ARRAY)
        fixed_set_corrupt(cells, show(&walk, record->bytes),
                          "the count that OCCURS depends on is missing or too large");
    else if (record->is_line)
        return error_set(err, ERR_BAD_DATA,
                         "%s starts or ends inside a character; set encoding=UTF-8 if the copybook counts characters",
                         walk.fault->name);
    else
        return error_set(err, ERR_BAD_DATA, "%s is not text in %s; check `encoding`, %s", walk.fault->name,
                         encoding ? encoding : "UTF-8",
                         cells->options->copybook ? "`copybook` and recordFormat" : "`columns` and recordLength");
    return 0;
}
