/* The least and the greatest value of a leaf, or bounds that enclose them. */
#pragma once

#include "ingest/parquet/writer.h"

enum { BOUND_MAX_TEXT = 64 };

struct text_bound {
    uint8_t len;
    bool exact;
    uint8_t bytes[BOUND_MAX_TEXT + 2]; /* raising the last character may lengthen it */
};

/* A zeroed one has met no value. */
struct bounds {
    bool any;
    bool unbounded; /* a string was met that no short one exceeds */
    union {
        struct {
            int128_t min, max; /* for floating point, integers of the same order */
        };
        struct {
            struct text_bound min_text, max_text;
        };
    };
};

/* A float is its bits, sign-extended. */
void bounds_add_words(struct bounds *bounds, enum type_kind kind, const int64_t *words, size_t count);
void bounds_add_number(struct bounds *bounds, int128_t value);
/* Keeps up to BOUND_MAX_TEXT bytes. */
void bounds_add_text(struct bounds *bounds, struct span text);
/* Much quicker for each, and keeps 15 bytes. */
void bounds_add_texts(struct bounds *bounds, const struct span *texts, size_t count);
void bounds_merge(struct bounds *bounds, enum type_kind kind, const struct bounds *other);
/* Fills `has_bounds`, `min` and `max`; spans point into `bounds`. */
void bounds_get(const struct bounds *bounds, struct type type, struct leaf_statistics *statistics);
