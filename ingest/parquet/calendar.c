#include "ingest/parquet/calendar.h"

static int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

int32_t calendar_rebase_day(int32_t day) {
    if (day >= GREGORIAN_START_DAY)
        return day;
    /* The calendars agree from March 200 and drift by a day at each 1 March of a century that 400 does not divide. */
    const int64_t julian_march_of_year_0 = -719470, days_per_century = 36525;
    int64_t century = floor_divide(day - julian_march_of_year_0, days_per_century);
    return (int32_t)(day + 2 - century + floor_divide(century, 4));
}

int64_t calendar_rebase_micros(int64_t micros) {
    int32_t day = (int32_t)floor_divide(micros, MICROS_PER_DAY);
    return micros + (calendar_rebase_day(day) - day) * MICROS_PER_DAY;
}
