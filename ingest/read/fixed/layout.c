#include "ingest/read/fixed/layout.h"

enum { MOST_POSITION = 1 << 28 };
static const char PLUS_PUNCHES[] = "{ABCDEFGHI", MINUS_PUNCHES[] = "}JKLMNOPQR";

static size_t digits_of(const struct fixed_field *field) {
    static const uint8_t binary_digits[] = {0, 3, 5, 7, 10, 12, 15, 17, 19};
    if (field->kind == FIXED_BINARY)
        return field->len < G_N_ELEMENTS(binary_digits) ? binary_digits[field->len] : SIZE_MAX;
    return field->kind == FIXED_PACKED ? 2 * field->len - 1 : MIN(field->len, DECIMAL_MAX_PRECISION);
}

static int parse_type(struct fixed_field *field, const char *word, uint64_t scale, struct error *err) {
    static const char *const words[] = {"text", "decimal", "zoned", "packed", "binary"};
    size_t kind = 0;
    while (*word && kind < G_N_ELEMENTS(words) && g_ascii_strcasecmp(word, words[kind]) != 0)
        kind++;
    if (kind == G_N_ELEMENTS(words))
        return error_set(err, ERR_SETTING,
                         "use decimal(SCALE), zoned(SCALE), packed(SCALE) or binary(SCALE) here, and "
                         "schemaHints for other types");
    field->kind = (enum fixed_kind)kind;
    if (field->kind == FIXED_TEXT)
        return 0;
    size_t precision = MAX(digits_of(field), scale);
    if (precision > DECIMAL_MAX_PRECISION)
        return error_set(err, ERR_SETTING, "a number has at most 38 digits, and a binary one 8 bytes");
    field->type = (struct type){TYPE_DECIMAL, (uint8_t)precision, (uint8_t)scale};
    for (field->bound = 1; precision > 0; precision--)
        field->bound *= 10;
    return 0;
}

static int parse_field(const char *item, struct fixed_field *field, struct error *err) {
    enum { NAME = 1, FIRST, LAST, KIND, SCALE, PARTS };
    g_auto(GStrv) found = g_regex_split_simple(
        "^([^:]+?)\\s*:\\s*([0-9]+)\\s*(?:-\\s*([0-9]+)\\s*)?(?::\\s*([a-zA-Z]+)\\s*(?:\\(\\s*([0-9]+)\\s*\\))?)?$",
        item, 0, 0);
    const char *parts[PARTS];
    guint count = g_strv_length(found);
    for (guint i = 0; i < PARTS; i++)
        parts[i] = i < count ? found[i] : "";
    uint64_t first = g_ascii_strtoull(parts[FIRST], NULL, 10);
    uint64_t last = *parts[LAST] ? g_ascii_strtoull(parts[LAST], NULL, 10) : first;
    if (first < 1 || last < first || last > MOST_POSITION)
        return error_set(err, ERR_SETTING, "write NAME:FIRST-LAST, counting from 1, as in amount:9-19:decimal(2)");
    *field = (struct fixed_field){.name = g_strdup(parts[NAME]), .start = first - 1, .len = last - first + 1};
    return parse_type(field, parts[KIND], g_ascii_strtoull(parts[SCALE], NULL, 10), err);
}

int fixed_layout_parse(const char *text, struct fixed_layout *layout, struct error *err) {
    if (!*text || !g_utf8_validate(text, -1, NULL))
        return error_set(err, ERR_SETTING, "columns: give the layout in UTF-8, as in `id:1-8, amount:9-19`");
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    layout->fields = g_new0(struct fixed_field, g_strv_length(items));
    for (char **item = items; *item; item++) {
        struct fixed_field *field = &layout->fields[layout->count++];
        int rc = parse_field(g_strstrip(*item), field, err);
        TRY(error_prefix(err, rc, "columns: \"%s\"", *item));
        layout->extent = MAX(layout->extent, field->start + field->len);
        layout->has_raw_bytes = layout->has_raw_bytes || field->kind >= FIXED_PACKED;
    }
    return 0;
}

void fixed_layout_free(struct fixed_layout *layout) {
    for (size_t i = 0; i < layout->count; i++)
        g_free(layout->fields[i].name);
    g_free(layout->fields);
}

/* The digit under a sign, or -1. Micro Focus writes a negative digit as p to y. */
static int unpunch(uint8_t byte, bool *negative) {
    const char *plus = byte ? strchr(PLUS_PUNCHES, byte) : NULL, *minus = byte ? strchr(MINUS_PUNCHES, byte) : NULL;
    *negative = !plus;
    return plus                         ? (int)(plus - PLUS_PUNCHES)
           : minus                      ? (int)(minus - MINUS_PUNCHES)
           : byte >= 'p' && byte <= 'y' ? byte - 'p'
                                        : -1;
}

static bool push_digit(const struct fixed_field *field, uint128_t *magnitude, int digit) {
    /* The first test keeps the product within 128 bits. */
    return *magnitude <= (uint128_t)-1 / 16 && (*magnitude = *magnitude * 10 + (unsigned)digit) < field->bound;
}

bool fixed_parse_digits(const struct fixed_field *field, struct span text, int128_t *value) {
    uint128_t magnitude = 0;
    bool negative = false, has_sign = false;
    size_t digits = 0, before_point = SIZE_MAX;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i];
        int digit = g_ascii_isdigit(byte) ? byte - '0' : -1;
        if (digit < 0 && byte == '.' && before_point == SIZE_MAX) {
            before_point = digits;
        } else if (digit < 0 && !(byte == ' ' && has_sign && digits == 0)) {
            if (has_sign || (i > 0 && i + 1 < text.len))
                return false;
            has_sign = true;
            negative = byte == '-';
            if (byte != '-' && byte != '+' && (field->kind != FIXED_ZONED || (digit = unpunch(byte, &negative)) < 0))
                return false;
        }
        if (digit >= 0 && !push_digit(field, &magnitude, digit))
            return false;
        digits += digit >= 0;
    }
    /* A written point overrules the implied one. */
    size_t decimals = before_point == SIZE_MAX ? field->type.scale : digits - before_point;
    for (; decimals < field->type.scale; decimals++)
        if (!push_digit(field, &magnitude, 0))
            return false;
    *value = negative ? -(int128_t)magnitude : (int128_t)magnitude;
    return digits > 0 && decimals == field->type.scale;
}

bool fixed_parse_bytes(const struct fixed_field *field, const uint8_t *bytes, int128_t *value) {
    if (field->kind == FIXED_BINARY) {
        *value = bytes[0] < 0x80 ? 0 : -1;
        for (size_t i = 0; i < field->len; i++)
            *value = *value * 256 + bytes[i];
        return true;
    }
    int128_t magnitude = 0;
    for (size_t i = 0; i < 2 * field->len - 1; i++) {
        int digit = i % 2 ? bytes[i / 2] & 15 : bytes[i / 2] >> 4;
        if (digit > 9)
            return false;
        magnitude = magnitude * 10 + digit;
    }
    int sign = bytes[field->len - 1] & 15;
    *value = sign == 0xd || sign == 0xb ? -magnitude : magnitude;
    return sign > 9;
}

uint8_t fixed_zoned_from_ebcdic(uint8_t byte) {
    int zone = byte >> 4, digit = byte & 15;
    if (zone >= 0xa && digit <= 9)
        return zone == 0xf ? '0' + digit : zone == 0xd || zone == 0xb ? MINUS_PUNCHES[digit] : PLUS_PUNCHES[digit];
    return byte == 0x40 || byte == 0 ? ' ' : byte == 0x4e ? '+' : byte == 0x60 ? '-' : byte == 0x4b ? '.' : '?';
}
