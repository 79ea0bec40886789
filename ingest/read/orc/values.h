/* Fills columns from the streams of a stripe. */
#pragma once

#include "ingest/columnar/julian.h"
#include "ingest/read/orc/types.h"
#include "ingest/read/orc/zone.h"

struct orc_batching {
    const struct limits *limits;
    enum calendar calendar;
    struct writer_zone zone;
    struct rescued_values rescued_values;
    size_t size;                      /* of the slots and the text that were read for this batch */
    size_t indexed;                   /* and of the text that it takes from dictionaries */
    const struct orc_column *current; /* to blame for an error */
    struct buf dense, numbers;        /* scratch */
};

/* After the streams of a stripe have begun. */
MUST_CHECK int orc_read_dictionary(struct orc_batching *batching, struct orc_column *column, struct error *err);
/* Reads `rows` rows, with the children. It has them only where `parent_tags` are not 0, if those are not NULL. */
MUST_CHECK int orc_read_column(struct orc_batching *batching, struct orc_column *column, size_t rows,
                               const uint8_t *parent_tags, struct error *err);
