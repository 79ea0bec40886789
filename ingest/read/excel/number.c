#include "ingest/read/excel/number.h"

#include "ingest/json/scan.h"
#include "ingest/json/spell.h"

#include <math.h>

enum {
    DAY = 86400000,        /* in milliseconds, which is all that a serial number holds */
    LAST_SERIAL = 2958465, /* 9999-12-31 */
    PHANTOM_SERIAL = 60,   /* 1900-02-29, which Excel believes in */
    SERIAL_OF_1904 = 1462,
    SERIAL_OF_1970 = 25569,
    EXACT_DIGITS = 15,
};

enum number_style style_of_builtin(int64_t id) {
    if (id == 22)
        return STYLE_DATE_TIME;
    if (id == 46)
        return STYLE_DURATION;
    if ((id >= 18 && id <= 21) || id == 32 || id == 33 || id == 45 || id == 47)
        return STYLE_TIME;
    return (id >= 14 && id <= 17) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58) ? STYLE_DATE : STYLE_NUMBER;
}

enum number_style style_of_code(const char *code) {
    size_t zeros = strspn(code, "0");
    if (zeros > 1 && zeros <= STYLE_LAST - STYLE_ZEROS && (code[zeros] == '\0' || code[zeros] == ';'))
        return (enum number_style)(STYLE_ZEROS + zeros);
    bool date = false, time = false, month_or_minute = false;
    for (const char *at = code; *at && *at != ';'; at++) {
        char letter = g_ascii_tolower(*at);
        if (letter == '"' || letter == '[') {
            size_t len = strcspn(at + 1, letter == '"' ? "\"" : "]");
            if (letter == '[' && len > 0 && strspn(at + 1, "hHmMsS") == len)
                return STYLE_DURATION;
            at += len + (at[len + 1] != '\0');
        } else if (strchr("\\_*", letter)) {
            at += at[1] != '\0';
        } else if (letter == '#' || letter == '?' || (letter == '0' && !time && !date)) {
            return STYLE_NUMBER;
        }
        date = date || letter == 'y' || letter == 'd';
        time = time || letter == 'h' || letter == 's';
        month_or_minute = month_or_minute || letter == 'm';
    }
    if (time)
        return date ? STYLE_DATE_TIME : STYLE_TIME;
    return date || month_or_minute ? STYLE_DATE : STYLE_NUMBER;
}

/* In milliseconds, or -1 if it is no serial number. `text` is a valid number. */
static int64_t parse_serial(const char *text) {
    double days = 0, fraction = 0, unit = 1;
    const char *at = text;
    for (; g_ascii_isdigit(*at); at++)
        days = days * 10 + (*at - '0');
    for (at += *at == '.'; g_ascii_isdigit(*at) && unit < 1e30; at++) {
        fraction = fraction * 10 + (*at - '0');
        unit *= 10;
    }
    days = *at ? g_ascii_strtod(text, NULL) : days + fraction / unit;
    return days >= 0 && days < LAST_SERIAL + 1 ? llround(days * DAY) : -1;
}

static bool respell_as_time(struct buf *text, enum number_style style, bool from_1904) {
    int64_t moment = parse_serial(buf_text(text)), serial = moment / DAY + (from_1904 ? SERIAL_OF_1904 : 0);
    bool only_time = style == STYLE_DURATION || (moment < DAY && (style == STYLE_TIME || !from_1904));
    if (moment < 0 || serial > LAST_SERIAL)
        return false;
    text->len = 0;
    if (!only_time && serial == PHANTOM_SERIAL)
        buf_append_text(text, "1900-02-29");
    else if (!only_time)
        spell_date(text, serial - SERIAL_OF_1970 + (serial < PHANTOM_SERIAL));
    if (!only_time && style == STYLE_DATE && moment % DAY == 0)
        return true;
    buf_append_text(text, only_time ? "" : " ");
    spell_time(text, only_time ? moment : moment % DAY, 3);
    return true;
}

/* Excel stores 1.1 as 1.1000000000000001 and 0.07 as 7.0000000000000007E-2. The shorter spelling is the same double. */
static void shorten(struct buf *text) {
    const char *stored = buf_text(text), *point = strchr(stored, '.');
    bool has_tail = point && text->len > EXACT_DIGITS + 1 && (strstr(point, "000") || strstr(point, "999"));
    if (!has_tail && !strstr(stored, "E-"))
        return;
    char shorter[G_ASCII_DTOSTR_BUF_SIZE];
    double value = g_ascii_strtod(stored, NULL);
    g_ascii_formatd(shorter, sizeof shorter, "%.15g", value);
    if (isnormal(value) && g_ascii_strtod(shorter, NULL) == value) {
        text->len = 0;
        buf_append_text(text, shorter);
    }
}

enum tag number_respell(struct buf *text, enum number_style style, bool from_1904) {
    const uint8_t *start = (const uint8_t *)buf_text(text);
    struct json_scanner scanner = {.end = start + text->len, .limits.number_length = text->len};
    if (json_scan_number(SIMD_PLAIN, &scanner, start) != scanner.end)
        return TAG_VALUE;
    if (style != STYLE_NUMBER && style < STYLE_ZEROS && respell_as_time(text, style, from_1904))
        return TAG_VALUE;
    if (text->len > EXACT_DIGITS + 1 || memchr(text->data, 'E', text->len))
        shorten(text);
    /* Some programs store 7 as 7.0. */
    if (text->len > 2 && memcmp(text->data + text->len - 2, ".0", 2) == 0)
        text->len -= 2;
    size_t width = style > STYLE_ZEROS ? style - STYLE_ZEROS : 0, len = text->len;
    if (len >= width || strspn(buf_text(text), "0123456789") < len)
        return TAG_NUMBER;
    buf_reserve(text, width);
    memmove(text->data + width - len, text->data, len);
    memset(text->data, '0', width - len);
    text->len = width;
    return TAG_VALUE;
}
