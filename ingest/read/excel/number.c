#include "ingest/read/excel/number.h"

#include "ingest/json/scan.h"
#include "ingest/json/spell.h"
#include "ingest/schema/value/calendar.h"

#include <math.h>

enum {
    DAY = 86400000,        /* in milliseconds, which is all that a serial number holds */
    LAST_SERIAL = 2958465, /* 9999-12-31 */
    PHANTOM_SERIAL = 60,   /* 1900-02-29, which Excel believes in */
    SERIAL_OF_1904 = 1462,
    SERIAL_OF_1970 = 25569,
    EXACT_DIGITS = 15,
    FEW_DECIMALS = 4,
};

enum cell_style style_of_builtin(int64_t id) {
    if (id == 22)
        return STYLE_DATE_TIME;
    if (id == 46)
        return STYLE_DURATION;
    if ((id >= 18 && id <= 21) || id == 32 || id == 33 || id == 45 || id == 47)
        return STYLE_TIME;
    return (id >= 14 && id <= 17) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58) ? STYLE_DATE : STYLE_NUMBER;
}

enum cell_style style_of_code(const char *code) {
    size_t zeros = strspn(code, "0");
    if (zeros > 1 && zeros <= STYLE_LAST - STYLE_ZEROS && (code[zeros] == '\0' || code[zeros] == ';'))
        return (enum cell_style)(STYLE_ZEROS + zeros);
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

/* In milliseconds, or -1 if it is no serial number. */
static int64_t moment_of(double days) {
    return days >= 0 && days < LAST_SERIAL + 1 ? llround(days * DAY) : -1;
}

/* `text` is a valid number. */
static int64_t parse_serial(const char *text) {
    double days = 0, fraction = 0, unit = 1;
    const char *at = text;
    for (; g_ascii_isdigit(*at); at++)
        days = days * 10 + (*at - '0');
    for (at += *at == '.'; g_ascii_isdigit(*at) && unit < 1e30; at++) {
        fraction = fraction * 10 + (*at - '0');
        unit *= 10;
    }
    return moment_of(*at ? g_ascii_strtod(text, NULL) : days + fraction / unit);
}

static bool shows_time(enum cell_style style) {
    return style != STYLE_NUMBER && style < STYLE_ZEROS;
}

static bool spell_moment(struct buf *text, int64_t moment, enum cell_style style, bool from_1904) {
    int64_t serial = moment / DAY + (from_1904 ? SERIAL_OF_1904 : 0);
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

enum tag number_respell(struct buf *text, enum cell_style style, bool from_1904) {
    const uint8_t *start = (const uint8_t *)buf_text(text);
    struct json_scanner scanner = {.end = start + text->len, .limits.number_length = text->len};
    if (json_scan_number(SIMD_PLAIN, &scanner, start) != scanner.end)
        return TAG_VALUE;
    if (shows_time(style) && spell_moment(text, parse_serial(buf_text(text)), style, from_1904))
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

enum tag number_spell(struct buf *text, double value, enum cell_style style, bool from_1904) {
    if (shows_time(style) && spell_moment(text, moment_of(value), style, from_1904))
        return TAG_VALUE;
    text->len = 0;
    /* Most numbers were typed with a few decimals, and those are found much faster than the shortest spelling is. */
    unsigned scale = 0;
    double unit = 1;
    for (; scale <= FEW_DECIMALS && !(fabs(value * unit) < 1e15 && round(value * unit) / unit == value); scale++)
        unit *= 10;
    if (scale <= FEW_DECIMALS)
        spell_decimal(text, llround(value * unit), scale);
    else
        spell_real(text, value, false);
    return scale <= FEW_DECIMALS && style < STYLE_ZEROS ? TAG_NUMBER : number_respell(text, style, from_1904);
}

void number_respell_date(struct buf *text, enum cell_style style) {
    struct written_time read = {0};
    buf_text(text);
    if (text->len < ISO_DATE_END || !read_iso_moment(buf_span(text), &read) || read.has_offset)
        return;
    int64_t serial = (int64_t)read.day + SERIAL_OF_1970;
    serial -= serial <= PHANTOM_SERIAL;
    bool is_date = serial < 0 || (serial == 0 && style != STYLE_TIME && style != STYLE_DURATION && read.clock == 0);
    int64_t clock = (read.clock + 500) / 1000;
    if (!is_date)
        spell_moment(text, serial * DAY + clock, shows_time(style) ? style : STYLE_DATE, false);
    else if (clock == 0)
        text->len = ISO_DATE_END;
    else
        text->data[ISO_DATE_END] = ' ';
}
