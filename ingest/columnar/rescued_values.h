/* What a typed column cannot hold of a file's values, gathered column by column and given out as batch.rescued. */
#pragma once

#include "ingest/columnar/decimal.h"

/* A column within its batch, whose offsets are already filled. */
struct column_place {
    struct column *column;
    const struct column_place *parent; /* NULL for the root */
};

/* Dotted, and safe for a message. The caller frees it. */
char *place_path(const struct column_place *place);
/* ERR_BAD_DATA if these are the keys of a map, and one is null. */
MUST_CHECK int place_check_keys(const struct column_place *place, struct error *err);

/* A zeroed one is empty. */
struct rescued_values {
    struct buf text, notes, joined, key;
    struct column *column;
};

/* Rescues a value as text, under a key such as `items[2].at`. */
void rescued_values_add(struct rescued_values *rescued_values, const struct column_place *place, size_t slot,
                        struct span text);
/* Makes the value null, and rescues a decimal that is given as a big-endian integer of at most MAX_DECIMAL_BYTES. */
void rescued_values_drop_decimal(struct rescued_values *rescued_values, const struct column_place *place, size_t slot,
                                 struct span bytes, int scale);
/* Sets a timestamp slot, for any `nanos`. Digits past the microsecond are rescued, as is a time out of range. */
void rescued_values_set_time(struct rescued_values *rescued_values, const struct column_place *place, size_t slot,
                             int64_t seconds, int64_t nanos);
/* Makes each value that is not UTF-8 null, and rescues it. */
void rescued_values_drop_invalid_text(struct rescued_values *rescued_values, const struct column_place *place);
/* Starts a batch. */
void rescued_values_clear(struct rescued_values *rescued_values);
/* The column for what was added, valid until more is; NULL if nothing was. */
struct column *rescued_values_finish(struct rescued_values *rescued_values, size_t rows);
void rescued_values_free(struct rescued_values *rescued_values);

/* Whether the spans, which lie in order within `all`, are each valid UTF-8. Quick; may say no although they are. */
bool spans_surely_utf8(const struct span *spans, size_t count, struct span all);
