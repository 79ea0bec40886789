#include "ingest/read/fixed/layout.h"

static size_t digits_of(const struct fixed_field *field) {
    static const uint8_t binary_digits[] = {0, 3, 5, 7, 10, 12, 15, 17, 19};
    if (field->kind == FIXED_BINARY && field->len >= G_N_ELEMENTS(binary_digits))
        return FIXED_MAX_POSITION;
    if (field->kind == FIXED_BINARY)
        return binary_digits[field->len] + (field->sign == SIGN_NONE && field->len >= 5 && field->len % 3 == 2);
    return field->kind == FIXED_PACKED ? 2 * field->len - 1 : MIN(field->len, DECIMAL_MAX_PRECISION);
}

bool fixed_settle_number(struct fixed_field *field, size_t scale) {
    size_t precision = MAX(digits_of(field) + field->zeros, scale);
    if (precision > DECIMAL_MAX_PRECISION)
        return false;
    field->type = (struct type){TYPE_DECIMAL, (uint8_t)precision, (uint8_t)scale};
    field->bound = 1;
    for (size_t i = field->zeros; i < precision; i++)
        field->bound *= 10;
    return true;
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
    return field->kind == FIXED_TEXT || fixed_settle_number(field, scale)
               ? 0
               : error_set(err, ERR_SETTING, FIXED_TOO_MANY_DIGITS);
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
    if (first < 1 || last < first || last > FIXED_MAX_POSITION)
        return error_set(err, ERR_SETTING, "write NAME:FIRST-LAST, counting from 1, as in amount:9-19:decimal(2)");
    *field = (struct fixed_field){.name = g_strdup(parts[NAME]), .start = first - 1, .len = last - first + 1};
    return parse_type(field, parts[KIND], g_ascii_strtoull(parts[SCALE], NULL, 10), err);
}

int fixed_layout_parse(const char *text, struct fixed_layout *layout, struct error *err) {
    if (!*text || !g_utf8_validate(text, -1, NULL))
        return error_set(err, ERR_SETTING, "columns: give the layout in UTF-8, as in `id:1-8, amount:9-19`");
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    struct fixed_field *record = &layout->record;
    record->kind = FIXED_GROUP;
    record->fields = g_new0(struct fixed_field, g_strv_length(items));
    for (char **item = items; *item; item++) {
        struct fixed_field *field = &record->fields[record->count++];
        int rc = parse_field(g_strstrip(*item), field, err);
        TRY(error_prefix(err, rc, "columns: \"%s\"", *item));
        record->len = MAX(record->len, field->start + field->len);
        layout->has_raw_bytes = layout->has_raw_bytes || field->kind >= FIXED_PACKED;
    }
    return 0;
}

void fixed_field_clear(struct fixed_field *field) {
    for (size_t i = 0; i < field->count; i++)
        fixed_field_clear(&field->fields[i]);
    g_free(field->fields);
    g_free(field->name);
}
