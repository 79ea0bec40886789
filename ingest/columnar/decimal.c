#include "ingest/columnar/decimal.h"

void decimal_append_text(struct buf *out, struct span big_endian, int scale) {
    g_assert(big_endian.len <= MAX_DECIMAL_BYTES);
    uint8_t magnitude[MAX_DECIMAL_BYTES];
    bool negative = big_endian.len > 0 && big_endian.data[0] >= 0x80;
    unsigned carry = negative;
    for (size_t i = big_endian.len; i-- > 0; carry >>= 8)
        magnitude[i] = (uint8_t)(carry += negative ? big_endian.data[i] ^ 0xffU : big_endian.data[i]);
    buf_append_text(out, negative ? "-" : "");
    size_t start = out->len;
    unsigned left = 1;
    for (int digits = 0; left || digits <= scale; digits++) {
        unsigned remainder = left = 0;
        for (size_t i = 0; i < big_endian.len; i++) {
            remainder = remainder << 8 | magnitude[i];
            left |= magnitude[i] = (uint8_t)(remainder / 10);
            remainder %= 10;
        }
        if (digits == scale && scale > 0)
            buf_append_byte(out, '.');
        buf_append_byte(out, (uint8_t)('0' + remainder));
    }
    g_strreverse((char *)buf_text(out) + start);
    if (scale < 0)
        buf_printf(out, "E%d", -scale);
}
