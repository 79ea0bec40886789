#include "ingest/read/tabular/cell.h"

#include "ingest/read/input/lines.h"

enum { MAX_EXAMINED = 48, MIN_HASH_LENGTH = 16 };
#define UNITS                                                                                                          \
    " s ms us ns sec min h hr g kg mg t m cm mm km nm l ml V mV A mA W kW kWh Hz Pa kPa hPa bar K C F N J dB ppm deg " \
    "degC rpm pct EUR USD GBP "

bool cell_is_among(struct span text, const char *words) {
    for (const char *word = words + 1, *at = word; *at; at++) {
        if (*at != ' ')
            continue;
        if ((size_t)(at - word) == text.len && g_ascii_strncasecmp(word, (const char *)text.data, text.len) == 0)
            return true;
        word = at + 1;
    }
    return false;
}

/* Past signs, brackets and currency symbols. */
static size_t number_start(struct span text) {
    size_t at = 0;
    for (size_t len; at < text.len; at += len) {
        len = (size_t)g_utf8_skip[text.data[at]];
        gunichar character = g_utf8_get_char_validated((const char *)text.data + at, (gssize)(text.len - at));
        if (len > 1 ? g_unichar_type(character) != G_UNICODE_CURRENCY_SYMBOL : !is_one_of(text.data[at], "+-$(.<>= "))
            break;
    }
    return at;
}

struct cell_class cell_classify_in_row(struct span cell, size_t width) {
    struct span text = trim_end(trim_start(cell));
    size_t digits = 0, letters = 0, capitals = 0, hex = 0, dividers = 0, dots = 0, len = MIN(text.len, MAX_EXAMINED);
    uint32_t stem = 0, shape = 0;
    for (size_t i = 0, last = 0; i < len; i++) {
        uint8_t byte = text.data[i];
        size_t mark = g_ascii_isdigit(byte) ? '9' : g_ascii_isalpha(byte) || byte >= 0x80 || byte == ' ' ? 'a' : byte;
        digits += mark == '9';
        letters += mark == 'a' && byte != ' ' && (byte < 0x80 || (byte >= 0xc3 && byte != 0xe2));
        capitals += g_ascii_isupper(byte);
        hex += g_ascii_isxdigit(byte) || byte == '-';
        dividers += last == '9' && (byte == '-' || byte == '/' || byte == ':');
        dots += byte == '.';
        stem = mark == '9' && last == '9' ? stem : stem * 31 + (mark == '9' ? '9' : byte);
        shape = mark == last ? shape : shape * 31 + (uint32_t)mark;
        last = mark;
    }
    struct cell_class class = {.kind = CELL_WORDS, .shape = shape, .stem = stem};
    size_t start = digits ? number_start(text) : 0;
    bool leads_with_digit = start < len && g_ascii_isdigit(text.data[start]);
    bool is_address = letters && dots && !memchr(text.data, ' ', len) &&
                      (memchr(text.data + 1, '@', len - 1) || memmem(text.data, len, "://", 3));
    if (len == 0) {
        class.kind = CELL_EMPTY;
    } else if ((digits + letters == 0 && !cell_is_among(text, " # % ")) ||
               (len <= 4 && is_one_of(text.data[0], "Nn#\\") &&
                cell_is_among(text, " NA N/A #N/A NaN null None \\N n.a. "))) {
        class.kind = CELL_PLACEHOLDER;
    } else if (is_address || (len >= MIN_HASH_LENGTH && hex == len && digits && letters) ||
               (len <= 5 && (text.data[len - 1] | 0x20) == 'e' && cell_is_among(text, " true false "))) {
        class = (struct cell_class){.kind = CELL_OTHER_VALUE};
    } else if (leads_with_digit && digits > letters) {
        class.kind = dividers ? CELL_PERIOD : CELL_NUMBER;
        class.is_year = len == 4 && digits == 4 && (!memcmp(text.data, "19", 2) || !memcmp(text.data, "20", 2));
        class.shape += class.is_year;
    } else if (leads_with_digit || digits >= 3 || (digits == 2 && capitals == letters)) {
        class.kind = CELL_CODE;
    } else {
        /* A lone abbreviation is a usual name, as in `SKU`. A survey's many questions are usual ones too. */
        bool is_abbreviation = capitals == len && len > 1 && len <= 4, has_comma = memmem(text.data, len, ", ", 2);
        bool is_sentence = width <= 2 && !is_one_of(text.data[text.len - 1], "?]") &&
                           cell_count_spaces(text) > (text.data[text.len - 1] == '.' ? 0 : 2);
        class.is_unlike_names = (is_abbreviation && width > 1) || has_comma || is_sentence;
        class.shape = is_sentence ? 0
                      : is_abbreviation || (capitals == 1 && len == 1)
                          ? (uint32_t)len
                          : 8U + 4U * has_comma + 2U * g_ascii_islower(text.data[0]) + (capitals == letters);
    }
    return class;
}

size_t cell_count_spaces(struct span cell) {
    size_t spaces = 0;
    for (size_t i = 0; i < cell.len; i++)
        spaces += cell.data[i] == ' ';
    return spaces;
}

size_t cell_count_digits(struct span cell, size_t from) {
    size_t at = from;
    while (at < cell.len && g_ascii_isdigit(cell.data[at]))
        at++;
    return at - from;
}

bool cell_looks_like_unit(struct span text) {
    bool has_sign = false;
    for (size_t i = 0; i < text.len && text.len <= 8; i++)
        has_sign |= !g_ascii_isalnum(text.data[i]) && is_one_of(text.data[i], "/%$^\xc2\xe2");
    bool in_brackets = text.len && is_one_of(text.data[0], "[(") && is_one_of(text.data[text.len - 1], "])");
    return has_sign || in_brackets || (text.len <= 4 && cell_is_among(text, UNITS));
}

struct span row_cell(const struct cell_row *row, size_t column) {
    return column < row->width && row->cells[column].len ? trim_end(trim_start(row->cells[column])) : span_of("");
}

size_t row_count_filled(const struct cell_row *row) {
    size_t filled = 0;
    for (size_t i = 0; i < row->width; i++)
        filled += trim_end(row->cells[i]).len > 0;
    return filled;
}

size_t row_first_filled(const struct cell_row *row) {
    size_t column = 0;
    while (column < row->width && trim_end(row->cells[column]).len == 0)
        column++;
    return column;
}

size_t row_filled_width(const struct cell_row *row) {
    size_t width = row->width;
    while (width > 0 && trim_end(row->cells[width - 1]).len == 0)
        width--;
    return width;
}

size_t row_first_value(const struct cell_row *row) {
    /* Most records start with a whole number, which needs no closer look. */
    for (const struct span *cell = row->cells; cell < row->cells + row->width; cell++)
        if (cell->len && (cell_count_digits(*cell, 0) == cell->len || cell_classify(*cell).kind >= CELL_NUMBER))
            return (size_t)(cell - row->cells);
    return SIZE_MAX;
}
