#include "ingest/schema/types/widen.h"

#include "ingest/schema/types/scratch.h"
#include "ingest/schema/value/parse.h"

int type_whole_digits(struct type type) {
    return type.kind == TYPE_DECIMAL ? type.precision - type.scale : type.kind == TYPE_LONG ? 20 : 10;
}

bool type_widens(struct type from, struct type to) {
    if (type_is_integer(to))
        return type_is_integer(from) && from.kind < to.kind;
    if (to.kind == TYPE_DOUBLE)
        return from.kind == TYPE_FLOAT || (type_is_integer(from) && from.kind != TYPE_LONG);
    if (to.kind == TYPE_DECIMAL)
        return type_is_exact_number(from) && !type_equal(from, to) && from.scale <= to.scale &&
               type_whole_digits(from) <= type_whole_digits(to);
    return from.kind == TYPE_DATE && to.kind == TYPE_TIMESTAMP_NTZ;
}

bool type_join(struct type a, struct type b, struct type *joined) {
    struct type wider = {.kind = TYPE_DOUBLE};
    if (type_equal(a, b) || type_widens(a, b) || type_widens(b, a)) {
        *joined = type_widens(a, b) ? b : a;
        return true;
    }
    if (type_is_exact_number(a) && type_is_exact_number(b)) {
        int scale = MAX(a.scale, b.scale), precision = MAX(type_whole_digits(a), type_whole_digits(b)) + scale;
        if (precision > DECIMAL_MAX_PRECISION)
            return false;
        wider = (struct type){TYPE_DECIMAL, (uint8_t)precision, (uint8_t)scale};
    }
    if (!type_widens(a, wider) || !type_widens(b, wider))
        return false;
    *joined = wider;
    return true;
}

const struct column *widen_flat(const struct column *column, size_t rows, struct type type, struct arena *arena) {
    size_t count = column->constant ? 1 : rows, size = type_slot_size(type);
    struct column *wide = arena_column(arena, type, count);
    wide->tags = column->tags;
    wide->constant = column->constant;
    wide->length = rows;
    uint128_t factor = wide_power_of_ten(type.scale - column->type.scale);
    for (size_t i = 0; i < count; i++) {
        if (column->tags[i] == TAG_NULL)
            continue;
        if (type.kind == TYPE_DOUBLE)
            wide->doubles[i] = column->type.kind == TYPE_FLOAT ? (double)column->floats[i] : (double)column->ints[i];
        else if (type.kind == TYPE_TIMESTAMP_NTZ)
            wide->longs[i] = (int64_t)((uint64_t)column->ints[i] * G_TIME_SPAN_DAY);
        else
            store_unscaled((uint8_t *)wide->slots + i * size, size, (int128_t)(load_unscaled(column, i) * factor));
    }
    return wide;
}

static const struct column *child_named(const struct column *column, const char *name, size_t likely_place) {
    for (size_t i = 0; i < column->child_count; i++) {
        const struct column *child = column->children[(likely_place + i) % column->child_count];
        if (child && g_ascii_strcasecmp(child->name, name) == 0)
            return child;
    }
    return NULL;
}

int column_widen(const struct column *column, const struct field *field, struct arena *arena,
                 const struct column **widened, struct error *err) {
    *widened = column;
    if (!column)
        return 0;
    if (type_widens(column->type, field->type)) {
        *widened = widen_flat(column, column->length, field->type, arena);
        return 0;
    }
    bool both_bytes = column->type.kind == TYPE_STRING && field->type.kind == TYPE_BINARY;
    if (!type_equal(column->type, field->type) && !both_bytes)
        return error_set(err, ERR_BAD_DATA, "the column %s is %s, which does not widen to the table's %s", field->name,
                         type_kind_name(column->type.kind), type_kind_name(field->type.kind));
    if (!type_is_nested(field->type))
        return 0;
    struct column *view = memcpy(arena_alloc(arena, sizeof *view), column, sizeof *view);
    view->child_count = field->child_count;
    view->children = arena_alloc(arena, field->child_count * sizeof *view->children);
    for (size_t i = 0; i < field->child_count; i++) {
        const struct field *wanted = field->children[i];
        const struct column *child =
            field->type.kind > TYPE_STRUCT ? column->children[i] : child_named(column, wanted->name, i);
        TRY(column_widen(child, wanted, arena, &child, err));
        view->children[i] = (struct column *)child;
    }
    *widened = view;
    return 0;
}
