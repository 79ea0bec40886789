#include "tests/support/random_rows.h"

enum spread { FEW, SOME, RISING, ANY, EXTREMES, HUNDREDTHS, SPREADS };

struct drawing {
    GRand *values, *style;
    struct arena *arena;
};

static struct field *random_field(GRand *random, const char *name, int depth) {
    struct type type = {.kind = g_rand_int_range(random, TYPE_BOOLEAN, TYPE_VARIANT)};
    if (depth > 0 && g_rand_int_range(random, 0, 3) == 0)
        type.kind = g_rand_int_range(random, TYPE_VARIANT, TYPE_MAP + 1);
    if (type.kind == TYPE_DECIMAL) {
        type.precision = (uint8_t)g_rand_int_range(random, 1, DECIMAL_MAX_PRECISION + 1);
        type.scale = (uint8_t)g_rand_int_range(random, 0, type.precision + 1);
    }
    struct field *field = field_new(name, type);
    static const char *const members[] = {"a", "b", "c"};
    for (int i = type.kind == TYPE_STRUCT ? g_rand_int_range(random, 0, 3) : 3; i < 3; i++)
        field_add(field, random_field(random, members[i], depth - 1));
    if (type.kind == TYPE_MAP)
        field_add(field, random_field(random, "key", 0))->required = true;
    if (type.kind == TYPE_ARRAY || type.kind == TYPE_MAP)
        field_add(field, random_field(random, type.kind == TYPE_MAP ? "value" : "element", depth - 1));
    field->required = g_rand_int_range(random, 0, 6) == 0;
    return field;
}

struct field *random_schema(GRand *random, size_t width, int depth) {
    struct field *schema = field_new("", (struct type){.kind = TYPE_STRUCT});
    for (size_t i = 0; i < width; i++) {
        g_autofree char *name = g_strdup_printf("c%zu", i);
        field_add(schema, random_field(random, name, depth));
    }
    return schema;
}

static uint64_t random_word(GRand *random, enum spread spread, size_t row) {
    static const uint64_t extremes[] = {0, 1, UINT64_MAX, INT64_MAX, (uint64_t)INT64_MIN, INT32_MAX, 1U << 31};
    uint64_t word = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    double hundredths = (double)(word % 100000) / 100;
    switch (spread) {
    case FEW:
    case SOME:
        return word % (spread == FEW ? 5 : 700) * UINT64_C(0x9e3779b97f4a7c15);
    case RISING:
        return row * 3 + word % 3;
    case EXTREMES:
        return extremes[word % G_N_ELEMENTS(extremes)];
    case HUNDREDTHS:
        memcpy(&word, &hundredths, sizeof word);
        return word;
    default:
        return word >> row / 300 % 64;
    }
}

static struct span text_for(uint64_t word, struct arena *arena) {
    static const char *const parts[] = {"a", "é", "東", "\xf4\x8f\xbf\xbf", "https://example.org/", "\x7f", "0", "zz"};
    size_t count = word % 97 == 0 ? 40 : word % 7, len = 0;
    uint8_t text[40 * 20];
    for (; count > 0; count--, word = word >> 3 | word << 61) {
        size_t part_len = strlen(parts[word >> 8 & 7]);
        memcpy(text + len, parts[word >> 8 & 7], part_len);
        len += part_len;
    }
    return arena_copy(arena, (struct span){text, len});
}

static void append_value(struct column *column, uint64_t word, struct arena *arena) {
    int128_t number = (int64_t)word, limit = 1;
    for (int i = 0; i < column->type.precision; i++)
        limit *= 10;
    if (column->type.kind == TYPE_STRING || column->type.kind == TYPE_BINARY) {
        struct span text = text_for(word, arena);
        column_append(column, TAG_VALUE, &text);
        return;
    }
    if (column->type.kind == TYPE_DECIMAL)
        number = number * INT64_MAX % limit;
    else if (column->type.kind == TYPE_BOOLEAN)
        number &= 1;
    else if (column->type.kind == TYPE_BYTE || column->type.kind == TYPE_SHORT)
        number %= column->type.kind == TYPE_BYTE ? 128 : 32768;
    column_append(column, TAG_VALUE, &number);
}

static struct column *random_column(struct drawing *drawing, const struct field *field, size_t rows,
                                    const uint8_t *parent_tags, bool may_be_constant) {
    static const double null_shares[] = {0, 0, 0, 0.01, 0.4, 0.99, 1};
    double nulls = null_shares[g_rand_int_range(drawing->style, 0, G_N_ELEMENTS(null_shares))] * !field->required;
    enum spread spread = g_rand_int_range(drawing->style, 0, SPREADS);
    bool odd = g_rand_int_range(drawing->style, 0, 6) == 0, nested = type_is_nested(field->type);
    if (odd && nulls > 0.5)
        return NULL;
    struct column *column = column_new(field->name, field->type);
    column->constant = odd && may_be_constant && !nested;
    for (size_t row = 0; row < (column->constant ? 1 : rows); row++) {
        bool present = (!parent_tags || parent_tags[row]) && g_rand_double(drawing->values) >= nulls;
        if (present && !nested) {
            append_value(column, random_word(drawing->values, spread, row), drawing->arena);
            continue;
        }
        column_pad(column, row + 1);
        column->tags[row] = present ? TAG_OBJECT : TAG_NULL;
        if (present && column->offsets)
            column->offsets[row + 1] += (uint32_t)g_rand_int_range(drawing->values, spread == FEW, row % 50 ? 4 : 30);
    }
    column->length = rows;
    for (size_t i = 0; i < field->child_count; i++)
        column_add(column, random_column(drawing, field->children[i], column->offsets ? column->offsets[rows] : rows,
                                         column->offsets ? NULL : column->tags, may_be_constant && nulls == 0));
    return column;
}

struct column *random_rows(GRand *random, guint32 style, const struct field *schema, size_t rows, struct arena *arena) {
    g_autoptr(GRand) styles = g_rand_new_with_seed(style);
    struct drawing drawing = {random, styles, arena};
    struct field root = *schema;
    root.required = true;
    return random_column(&drawing, &root, rows, NULL, true);
}

bool rows_equal(const struct field *field, const struct column *a, size_t a_row, const struct column *b, size_t b_row) {
    if (column_is_null(a, a_row) || column_is_null(b, b_row))
        return column_is_null(a, a_row) == column_is_null(b, b_row);
    size_t size = type_slot_size(field->type), count = 1;
    if (field->type.kind == TYPE_STRING || field->type.kind == TYPE_BINARY)
        return span_equal(a->spans[column_slot(a, a_row)], b->spans[column_slot(b, b_row)]);
    if (size > 0)
        return memcmp((const uint8_t *)a->slots + column_slot(a, a_row) * size,
                      (const uint8_t *)b->slots + column_slot(b, b_row) * size, size) == 0;
    if (a->offsets) {
        count = a->offsets[a_row + 1] - a->offsets[a_row];
        if (count != b->offsets[b_row + 1] - b->offsets[b_row])
            return false;
        a_row = a->offsets[a_row];
        b_row = b->offsets[b_row];
    }
    for (size_t i = 0; i < field->child_count; i++)
        for (size_t entry = 0; entry < count; entry++)
            if (!rows_equal(field->children[i], a->children[i], a_row + entry, b->children[i], b_row + entry))
                return false;
    return true;
}
