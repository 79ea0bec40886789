#include "ingest/json/spell.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

enum { SECONDS_PER_DAY = 86400, DAYS_PER_400_YEARS = 146097, EPOCH_DAY_OF_ERA = 719163 };

void spell_decimal(struct buf *out, int128_t unscaled, unsigned scale) {
    uint8_t digits[UINT8_MAX + 1];
    size_t count = 0;
    g_assert(scale < sizeof digits);
    uint128_t wide = unscaled < 0 ? -(uint128_t)unscaled : (uint128_t)unscaled;
    for (; wide > UINT64_MAX; wide /= 10)
        digits[count++] = (uint8_t)('0' + wide % 10);
    for (uint64_t rest = (uint64_t)wide; rest || count <= scale; rest /= 10)
        digits[count++] = (uint8_t)('0' + rest % 10);
    if (unscaled < 0)
        buf_append_byte(out, '-');
    while (count > 0) {
        if (count == scale)
            buf_append_byte(out, '.');
        buf_append_byte(out, digits[--count]);
    }
}

void spell_real(struct buf *out, double value, bool single) {
    if (!isfinite(value)) {
        buf_append_text(out, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (single ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value)
            break;
    }
    buf_append_text(out, text);
}

/* Rounds down, and leaves in `*number` what remains. */
static int64_t take_whole(int64_t *number, int64_t unit) {
    int64_t whole = *number / unit - (*number % unit < 0);
    *number = (*number % unit + unit) % unit;
    return whole;
}

/* A sign if needed, at least `width` digits, and `after` unless it is NUL. */
static void put_field(struct buf *out, int64_t number, int width, char after) {
    uint8_t text[24], *end = text + sizeof text - 1, *at = end;
    *end = (uint8_t)after;
    for (uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number; rest > 0 || end - at < width; rest /= 10)
        *--at = (uint8_t)('0' + rest % 10);
    if (number < 0)
        *--at = '-';
    buf_append(out, at, (size_t)(end - at) + (after != 0));
}

void spell_date(struct buf *out, int64_t days) {
    int64_t cycles = take_whole(&days, DAYS_PER_400_YEARS);
    GDate date = {0};
    g_date_set_julian(&date, (guint32)(days + EPOCH_DAY_OF_ERA));
    put_field(out, g_date_get_year(&date) + 400 * cycles, 4, '-');
    put_field(out, g_date_get_month(&date), 2, '-');
    put_field(out, g_date_get_day(&date), 2, 0);
}

static int64_t per_second(int places) {
    return places == 3 ? 1000 : places == 6 ? 1000000 : 1000000000;
}

void spell_time(struct buf *out, int64_t since_midnight, int places) {
    int64_t seconds = take_whole(&since_midnight, per_second(places));
    put_field(out, take_whole(&seconds, 3600), 2, ':');
    put_field(out, seconds / 60, 2, ':');
    put_field(out, seconds % 60, 2, since_midnight ? '.' : 0);
    if (since_midnight == 0)
        return;
    put_field(out, since_midnight, places, 0);
    while (out->data[out->len - 1] == '0')
        out->len--;
}

void spell_timestamp(struct buf *out, int64_t since_epoch, int places, bool utc) {
    spell_date(out, take_whole(&since_epoch, per_second(places) * SECONDS_PER_DAY));
    buf_append_byte(out, 'T');
    spell_time(out, since_epoch, places);
    if (utc)
        buf_append_byte(out, 'Z');
}

void spell_uuid(struct buf *out, const uint8_t bytes[static 16]) {
    static const char HEX[] = "0123456789abcdef";
    for (int i = 0; i < 16; i++) {
        if (i >= 4 && i <= 10 && i % 2 == 0)
            buf_append_byte(out, '-');
        buf_append(out, (char[]){HEX[bytes[i] >> 4], HEX[bytes[i] & 0xf]}, 2);
    }
}

void spell_base64(struct buf *out, struct span bytes) {
    g_autofree char *text = g_base64_encode(bytes.data, bytes.len);
    buf_append_text(out, text);
}
