/* Casts, and the ones that Spark adds unasked. Spark reads numbers and dates from text in many more spellings than
 * these, and its versions differ on them, so only the plain ones are taken. */
#include "ingest/delta/sql/node.h"
#include "ingest/json/spell.h"
#include "ingest/schema/types/widen.h"
#include "ingest/schema/value/calendar.h"
#include "ingest/schema/value/parse.h"

#define OVERFLOW "a value is too large for its type"
#define UNSURE_TEXT "a string is not a plain spelling of the type that it is cast to"

enum { LARGEST_WHOLE_FLOAT = 1 << 24 };

static bool is_real(struct type type) {
    return type.kind == TYPE_FLOAT || type.kind == TYPE_DOUBLE;
}

static bool is_time(struct type type) {
    return type.kind >= TYPE_DATE && type.kind <= TYPE_TIMESTAMP_NTZ;
}

bool exact_fits(struct type type, int128_t value) {
    if (type.kind == TYPE_DECIMAL)
        return (value < 0 ? -(uint128_t)value : (uint128_t)value) < wide_power_of_ten(type.precision);
    int128_t limit = (int128_t)1 << ((8 << (type.kind - TYPE_BYTE)) - 1);
    return value >= -limit && value < limit;
}

/* To a decimal, half rounds away from zero. To an integer, the fraction is cut off. */
static bool rescale(int128_t exact, int scale, struct type to, struct sql_row *row, struct sql_value *value) {
    int128_t factor = (int128_t)wide_power_of_ten(ABS(to.scale - scale));
    if (to.scale < scale) {
        int128_t rest = exact % factor;
        bool rounds_away = to.kind == TYPE_DECIMAL && ABS(rest) >= factor / 2;
        value->exact = exact / factor + (rounds_away ? (exact < 0 ? -1 : 1) : 0);
    } else if (__builtin_mul_overflow(exact, factor, &value->exact)) {
        return sql_fail(row, OVERFLOW);
    }
    return exact_fits(to, value->exact) || sql_fail(row, OVERFLOW);
}

static bool exact_to_exact(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                           struct sql_value *value) {
    return rescale(operands[0].exact, node->operands[0]->type.scale, node->type, row, value);
}

/* In the C locale's spelling, which the caller has checked. */
static bool read_real(struct span text, struct type type, struct sql_row *row, struct sql_value *value) {
    struct number number;
    float single = 0;
    bool is_read = number_read(text, &plain_number_style, &number) &&
                   (type.kind == TYPE_DOUBLE ? number_to_double(&number, &value->real, &(bool){0})
                                             : number_to_float(&number, &single, &(bool){0}));
    if (type.kind == TYPE_FLOAT)
        value->real = single;
    if (is_read && value->real == 0 && text.data[0] == '-')
        value->real = -0.0;
    return is_read || sql_fail(row, OVERFLOW);
}

static bool exact_to_real(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                          struct sql_value *value) {
    if (node->operands[0]->type.kind != TYPE_DECIMAL) {
        int64_t whole = (int64_t)operands[0].exact;
        value->real = node->type.kind == TYPE_FLOAT ? (double)(float)whole : (double)whole;
        return true;
    }
    AUTO_BUF text = {0};
    spell_decimal(&text, operands[0].exact, node->operands[0]->type.scale);
    return read_real(arena_copy(row->arena, buf_span(&text)), node->type, row, value);
}

static bool real_to_number(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                           struct sql_value *value) {
    double real = operands[0].real;
    if (is_real(node->type)) {
        value->real = node->type.kind == TYPE_FLOAT ? (double)(float)real : real;
        return true;
    }
    return real > -0x1p63 && real < 0x1p63 ? rescale((int64_t)real, 0, node->type, row, value)
                                           : sql_fail(row, OVERFLOW);
}

static bool time_to_time(const struct sql_node *node, const struct sql_value *operands,
                         G_GNUC_UNUSED struct sql_row *row, struct sql_value *value) {
    int64_t time = (int64_t)operands[0].exact;
    if (node->type.kind == TYPE_DATE)
        value->exact = floor_divide(time, G_TIME_SPAN_DAY);
    else
        value->exact = (int128_t)time * (node->operands[0]->type.kind == TYPE_DATE ? G_TIME_SPAN_DAY : 1);
    return exact_fits(TYPE_OF(TYPE_LONG), value->exact) || sql_fail(row, OVERFLOW);
}

static bool to_string(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                      struct sql_value *value) {
    enum type_kind kind = node->operands[0]->type.kind;
    int128_t exact = operands[0].exact;
    AUTO_BUF text = {0};
    if (kind == TYPE_DATE && (exact < FIRST_DAY || exact > LAST_DAY))
        return sql_fail(row, "a date is outside the years 1 to 9999");
    if (kind == TYPE_DATE)
        spell_date(&text, (int64_t)exact);
    else if (kind == TYPE_BOOLEAN)
        buf_append_text(&text, exact ? "true" : "false");
    else
        spell_decimal(&text, exact, 0);
    value->text = arena_copy(row->arena, buf_span(&text));
    return true;
}

static bool is_spelled(GRegex **compiled, const char *pattern, struct span text) {
    if (g_once_init_enter(compiled))
        g_once_init_leave(compiled, g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL));
    return text.len && g_regex_match_full(*compiled, (const char *)text.data, (gssize)text.len, 0, 0, NULL, NULL);
}

static bool string_to_number(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                             struct sql_value *value) {
    static GRegex *plain;
    struct span text = operands[0].text;
    struct number number;
    int128_t exact;
    if (!is_spelled(&plain, "^-?[0-9]{1,19}(\\.[0-9]{1,19})?$", text) ||
        !number_read(text, &plain_number_style, &number))
        return sql_fail(row, UNSURE_TEXT);
    if (is_real(node->type))
        return read_real(text, node->type, row, value);
    int scale = number.integer ? 0 : number.scale;
    if ((scale && node->type.kind != TYPE_DECIMAL) ||
        !number_to_unscaled(&number, DECIMAL_MAX_PRECISION, scale, &exact))
        return sql_fail(row, UNSURE_TEXT);
    return rescale(exact, scale, node->type, row, value);
}

/* Only an instant takes the offset into account. */
static bool string_to_time(const struct sql_node *node, const struct sql_value *operands, struct sql_row *row,
                           struct sql_value *value) {
    static GRegex *iso;
    struct written_time moment = {0};
    if (!is_spelled(&iso,
                    "^\\d{4}-\\d\\d-\\d\\d([T ]\\d\\d:\\d\\d:\\d\\d(\\.\\d{1,6})?(Z|[-+](0\\d|1[0-4]):[0-5]\\d)?)?$",
                    operands[0].text) ||
        !read_iso_moment(operands[0].text, &moment))
        return sql_fail(row, UNSURE_TEXT);
    int64_t offset = node->type.kind == TYPE_TIMESTAMP ? moment.offset * G_TIME_SPAN_SECOND : 0;
    value->exact = node->type.kind == TYPE_DATE ? moment.day : moment.day * G_TIME_SPAN_DAY + moment.clock - offset;
    return true;
}

static strict_function *find_cast(struct type from, struct type to) {
    if (type_is_exact_number(from) && type_is_number(to))
        return is_real(to) ? exact_to_real : exact_to_exact;
    if (from.kind == TYPE_BOOLEAN && type_is_integer(to))
        return exact_to_exact;
    if (is_real(from) && (is_real(to) || type_is_integer(to)))
        return real_to_number;
    if (is_time(from) && is_time(to))
        return time_to_time;
    if (from.kind == TYPE_STRING)
        return type_is_number(to) ? string_to_number : is_time(to) ? string_to_time : NULL;
    bool has_one_spelling = type_is_integer(from) || from.kind == TYPE_DATE || from.kind == TYPE_BOOLEAN;
    return to.kind == TYPE_STRING && has_one_spelling ? to_string : NULL;
}

const struct sql_node *build_cast(struct sql_builder *builder, const struct sql_node *operand, struct type type) {
    if (operand->type.kind == TYPE_TEXT)
        return build_constant(builder, type, operand->constant);
    if (type_equal(operand->type, type) && !type_is_nested(type))
        return operand;
    strict_function *cast = find_cast(operand->type, type);
    if (!cast)
        return build_refusal(builder, "a %s as a %s", type_kind_name(operand->type.kind), type_kind_name(type.kind));
    return build_node(builder, (struct sql_node){type, .strict = cast}, OPERANDS(operand));
}

static struct type common_type(struct sql_builder *builder, struct type a, struct type b) {
    if (a.kind == TYPE_TEXT || b.kind == TYPE_TEXT || type_equal(a, b))
        return a.kind == TYPE_TEXT ? b : a;
    if (type_is_integer(a) && type_is_integer(b))
        return a.kind > b.kind ? a : b;
    int scale = MAX(a.scale, b.scale), precision = MAX(type_whole_digits(a), type_whole_digits(b)) + scale;
    if (type_is_exact_number(a) && type_is_exact_number(b) && precision <= DECIMAL_MAX_PRECISION)
        return (struct type){TYPE_DECIMAL, (uint8_t)precision, (uint8_t)scale};
    /* A FLOAT and an integer make a FLOAT in Spark 3, and a DOUBLE in Spark 4. */
    bool has_double = a.kind == TYPE_DOUBLE || b.kind == TYPE_DOUBLE;
    bool has_decimal = a.kind == TYPE_DECIMAL || b.kind == TYPE_DECIMAL;
    if (type_is_number(a) && type_is_number(b) && (has_double || (has_decimal && (is_real(a) || is_real(b)))))
        return TYPE_OF(TYPE_DOUBLE);
    if (is_time(a) && is_time(b))
        return a.kind == TYPE_DATE ? b : b.kind == TYPE_DATE ? a : TYPE_OF(TYPE_TIMESTAMP);
    return build_refusal(builder, "a %s together with a %s", type_kind_name(a.kind), type_kind_name(b.kind))->type;
}

struct type unify(struct sql_builder *builder, size_t count, const struct sql_node **nodes) {
    struct type type = TYPE_OF(TYPE_TEXT);
    for (size_t i = 0; i < count; i++)
        type = common_type(builder, type, nodes[i]->type);
    for (size_t i = 0; i < count; i++)
        nodes[i] = build_cast(builder, nodes[i], type);
    return type;
}

/* Whether one side of a comparison can take the type of the other with no change in the outcome. */
static bool takes_type(const struct sql_node *side, struct type other) {
    if (side->type.kind == TYPE_STRING)
        return is_time(other) || type_is_integer(other) || other.kind == TYPE_DOUBLE;
    if (!node_is_constant(side) || !type_is_integer(side->type))
        return false;
    int128_t size = ABS(side->constant.exact);
    return other.kind == TYPE_FLOAT
               ? size <= LARGEST_WHOLE_FLOAT
               : other.kind == TYPE_DECIMAL && (uint128_t)size < wide_power_of_ten(type_whole_digits(other));
}

void unify_compared(struct sql_builder *builder, const struct sql_node **pair) {
    for (size_t i = 0; i < 2; i++) {
        struct type other = pair[1 - i]->type;
        if (pair[i]->type.kind == TYPE_STRING && other.kind == TYPE_DECIMAL)
            other = TYPE_OF(TYPE_DOUBLE);
        if (takes_type(pair[i], other))
            pair[i] = build_cast(builder, pair[i], other);
    }
    unify(builder, 2, pair);
}
