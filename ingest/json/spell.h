/* Typed values as text, with no quotes. Each appends to `out`. A unit is given as its number of decimal places in a
 * second: 3, 6 or 9. */
#pragma once

#include "ingest/column/column.h"

void spell_decimal(struct buf *out, int128_t unscaled, unsigned scale);
/* With the fewest digits that read back as the same double, or float if `single`; or NaN, Infinity, -Infinity. */
void spell_real(struct buf *out, double value, bool single);
void spell_date(struct buf *out, int64_t days);
/* "13:05:09.25": the fraction has no trailing zeros. */
void spell_time(struct buf *out, int64_t since_midnight, int places);
/* RFC 3339, with a Z if `utc`. */
void spell_timestamp(struct buf *out, int64_t since_epoch, int places, bool utc);
void spell_uuid(struct buf *out, const uint8_t bytes[static 16]);
void spell_base64(struct buf *out, struct span bytes);
