/* The time zone of a stripe's writer, from which its timestamps count. */
#pragma once

#include "base/buf.h"

#define ORC_EPOCH INT64_C(1420070400) /* 2015-01-01 */

enum { ZONE_PERIODS = 512 };

/* A zeroed one is not set. */
struct writer_zone {
    struct buf name;
    GTimeZone *rules; /* NULL for UTC */
    int64_t epoch;    /* the zone's ORC_EPOCH, in seconds from 1970 in UTC */
    /* Looking up an offset is slow, so those that hold for a whole period of 12 days are remembered. */
    struct {
        int64_t number;
        int32_t offset;
    } periods[ZONE_PERIODS];
};

/* An empty name is UTC. */
MUST_CHECK int writer_zone_set(struct writer_zone *zone, struct span name, struct error *err);
/* In seconds east, at this second from 1970. Only for a zone with `rules`. */
int32_t writer_zone_offset(struct writer_zone *zone, int64_t second);
void writer_zone_free(struct writer_zone *zone);
