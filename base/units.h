/* Times, durations and sizes as people write them. Every time and duration in landfs is an int64_t of microseconds;
 * times count from the epoch (g_get_real_time). */
#pragma once

#include "base/buf.h"

#include <time.h>

enum { TIME_TEXT_SIZE = 32 };

/* Rounds down, so that a time before 1970 falls in its own day. `divisor` is positive. */
static inline int64_t floor_divide(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}

/* "500ms", "2h", "14 days", "interval 1 week"; a bare number is seconds. */
MUST_CHECK int parse_duration(const char *text, int64_t *duration, struct error *err);
/* "10g", "256 MiB", "4096": powers of 1024. */
MUST_CHECK int parse_size(const char *text, int64_t *bytes, struct error *err);
/* "2027-01-02", "2027-01-02 03:04:05.6 UTC+1" or RFC 3339. Without a zone, `zone` applies (NULL: local time). */
MUST_CHECK int parse_time(const char *text, const char *zone, int64_t *time, struct error *err);
static inline int64_t time_of_timespec(struct timespec time) {
    return time.tv_sec * G_TIME_SPAN_SECOND + time.tv_nsec / 1000;
}

static inline struct timespec timespec_of_time(int64_t time) {
    int64_t fraction = (time % G_TIME_SPAN_SECOND + G_TIME_SPAN_SECOND) % G_TIME_SPAN_SECOND;
    return (struct timespec){(time - fraction) / G_TIME_SPAN_SECOND, fraction * 1000};
}

/* RFC 3339 in UTC, to the millisecond. Returns `out`. */
char *format_time(int64_t time, char out[static TIME_TEXT_SIZE]);
