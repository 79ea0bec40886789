/* Hive and old Spark counted the days before 1582-10-15 in the Julian calendar; Delta's is Gregorian throughout. */
#pragma once

#include "ingest/column/column.h"

#define MICROS_PER_DAY INT64_C(86400000000)

enum { GREGORIAN_START_DAY = -141427 };

/* The day that has, in the Gregorian calendar, the date that `day` has in the Julian. Later days stay. */
int32_t julian_rebase_day(int32_t day);
int64_t julian_rebase_micros(int64_t micros);

/* In the order of the values of datetimeRebaseMode and int96RebaseMode. */
enum calendar { CALENDAR_GREGORIAN, CALENDAR_JULIAN, CALENDAR_REFUSED };

/* Makes a column of dates or timestamps Gregorian, and leaves any other. `option` is named if a value is refused. */
MUST_CHECK int julian_rebase_column(struct column *column, enum calendar calendar, const char *option,
                                    struct error *err);
