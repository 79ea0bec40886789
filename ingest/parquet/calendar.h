/* Hive and old Spark counted the days before 1582-10-15 in the Julian calendar; Delta's is Gregorian throughout. */
#pragma once

#include <stdint.h>

#define MICROS_PER_DAY INT64_C(86400000000)

enum { GREGORIAN_START_DAY = -141427 };

/* The day that has, in the Gregorian calendar, the date that `day` has in the Julian. Later days stay. */
int32_t calendar_rebase_day(int32_t day);
int64_t calendar_rebase_micros(int64_t micros);
