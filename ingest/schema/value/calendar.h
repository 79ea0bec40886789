/* The proleptic Gregorian calendar, time zones, and dates and times as ISO 8601 writes them. */
#pragma once

#include "base/units.h"
#include "ingest/schema/value/number.h"

enum { SECONDS_PER_DAY = 86400, FIRST_DAY = -719162 /* 0001-01-01 */, LAST_DAY = 2932896 /* 9999-12-31 */ };

/* Places in yyyy-MM-ddTHH:mm:ss. */
enum { ISO_DATE_END = 10, ISO_MINUTES_END = 16, ISO_SECONDS_END = 19 };

/* A date, and perhaps a time of day, as it was written. */
struct written_time {
    int32_t day;
    int64_t clock;         /* microseconds since midnight */
    int32_t offset;        /* seconds east of UTC */
    struct span zone_name; /* such as Europe/Oslo, or empty */
    bool has_clock, has_offset;
    bool too_fine; /* it had digits past the microsecond */
};

/* Days since 1970. False unless it is a real date in the years 1 to 9999. */
static inline bool day_of_date(unsigned year, unsigned month, unsigned day, int32_t *days) {
    /* Years are counted from March, which puts the leap day last. */
    static const uint16_t days_since_march[] = {306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275};
    static const uint8_t lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (year - 1 >= 9999 || month - 1 >= 12)
        return false;
    if (G_UNLIKELY(day - 1 >= lengths[month - 1]) && !(month == 2 && day == 29 && g_date_is_leap_year((GDateYear)year)))
        return false;
    year -= month <= 2;
    *days = (int32_t)(year * 365 + year / 4 - year / 100 + year / 400 + days_since_march[month - 1] + day) - 719469;
    return true;
}

/* Byte i of the result is the number that the digits at i and i + 1 make. `shape` has '0' where a digit must be, and
 * `marks` has all bits set where it has anything else. */
static inline bool read_digit_pairs(const uint8_t *text, const char *shape, uint64_t marks, uint64_t *pairs) {
    uint64_t word = plain_word(text) ^ plain_word((const uint8_t *)shape);
    *pairs = word * 10 + (word >> 8);
    return !(non_digits(word) | (word & marks));
}

/* The ten bytes yyyy-MM-dd. */
static inline bool read_iso_date(const uint8_t *text, int32_t *days) {
    uint64_t pairs;
    unsigned tens = text[8] ^ '0', units = text[9] ^ '0';
    return read_digit_pairs(text, "0000-00-", UINT64_C(0xff0000ff00000000), &pairs) && tens < 10 && units < 10 &&
           day_of_date((pairs & 0xff) * 100 + (pairs >> 16 & 0xff), pairs >> 40 & 0xff, tens * 10 + units, days);
}

/* The eight bytes HH:mm:ss, as microseconds. */
static inline bool read_iso_clock(const uint8_t *text, int64_t *clock) {
    uint64_t pairs;
    bool digits = read_digit_pairs(text, "00:00:00", UINT64_C(0x0000ff0000ff0000), &pairs);
    int64_t hour = pairs & 0xff, minute = pairs >> 24 & 0xff, second = pairs >> 48 & 0xff;
    *clock = ((hour * 60 + minute) * 60 + second) * G_TIME_SPAN_SECOND;
    return digits && hour < 24 && minute < 60 && second < 60;
}

/* yyyy-MM-dd, then perhaps T or a space, HH:mm:ss, a fraction and a zone. The text must be padded. */
bool read_iso_moment(struct span text, struct written_time *moment);
/* Each returns how many bytes it read into the moment, or 0. At most `most` digits of a second, without the point: */
size_t read_fraction(struct span text, size_t most, struct written_time *moment);
/* Z, +02, -0330, +02:00, UTC, GMT+2, an abbreviation with one meaning, or a name such as Europe/Oslo: */
size_t read_zone(struct span text, struct written_time *moment);

/* One thread's: it remembers the offsets of the days that it has met. */
struct time_zone;
/* NULL if there is none of that name. */
struct time_zone *zone_new(struct span name);
void zone_free(struct time_zone *zone);
/* For a local time in seconds. One that comes twice is the first. For one that the clocks skipped, the result is false
 * and the offset is the one from before. */
bool zone_offset(struct time_zone *zone, int64_t local, int32_t *offset);
