#include "ingest/columnar/julian.h"

#include "base/options.h"
#include "base/units.h"

G_STATIC_ASSERT((int)DATETIME_LEGACY == CALENDAR_JULIAN && (int)DATETIME_EXCEPTION == CALENDAR_REFUSED);
G_STATIC_ASSERT((int)INT96_LEGACY == CALENDAR_JULIAN && (int)INT96_EXCEPTION == CALENDAR_REFUSED);

int32_t julian_rebase_day(int32_t day) {
    if (day >= GREGORIAN_START_DAY)
        return day;
    /* The calendars agree from March 200 and drift by a day at each 1 March of a century that 400 does not divide. */
    const int64_t julian_march_of_year_0 = -719470, days_per_century = 36525;
    int64_t century = floor_divide(day - julian_march_of_year_0, days_per_century);
    return (int32_t)(day + 2 - century + floor_divide(century, 4));
}

int64_t julian_rebase_micros(int64_t micros) {
    int32_t day = (int32_t)floor_divide(micros, MICROS_PER_DAY);
    return micros + (julian_rebase_day(day) - day) * MICROS_PER_DAY;
}

int julian_rebase_column(struct column *column, enum calendar calendar, const char *option, struct error *err) {
    enum type_kind kind = column->type.kind;
    if (calendar == CALENDAR_GREGORIAN || (kind != TYPE_DATE && kind != TYPE_TIMESTAMP && kind != TYPE_TIMESTAMP_NTZ))
        return 0;
    for (size_t slot = 0; slot < column->length; slot++) {
        if (column->tags[slot] == TAG_NULL ||
            (kind == TYPE_DATE ? column->ints[slot] >= GREGORIAN_START_DAY
                               : column->longs[slot] >= GREGORIAN_START_DAY * MICROS_PER_DAY))
            continue;
        if (calendar == CALENDAR_REFUSED)
            return error_set(err, ERR_BAD_DATA,
                             "it has a date before 1582-10-15 and does not name its calendar; set %s to CORRECTED for "
                             "the Gregorian or LEGACY for the Julian",
                             option);
        if (kind == TYPE_DATE)
            column->ints[slot] = julian_rebase_day(column->ints[slot]);
        else
            column->longs[slot] = julian_rebase_micros(column->longs[slot]);
    }
    return 0;
}
