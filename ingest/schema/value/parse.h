/* Parses text as the types that are not nested. */
#pragma once

#include "ingest/json/text.h"
#include "ingest/schema/value/notation.h"

/* Where a column's type came from, which decides how freely text is read as that type. */
enum footing {
    FOOTING_INFERRED, /* only what would have been inferred as this type */
    FOOTING_SETTLED,  /* the table has it: any spelling that loses nothing */
    FOOTING_DECLARED, /* the user asked for it: 007 is 7, and a float or double is rounded */
};

enum fit {
    FIT_NONE,
    FIT_EXACT,
    FIT_BLANK, /* a cell of nothing but white space: null */
    FIT_ROUGH, /* the slot is filled, and the text says more; only for FOOTING_DECLARED */
};

/* One thread's. Zeroed but for `notation`, it is valid. */
struct value_parser {
    struct notation notation;
    struct time_zone *zone;
    GHashTable *named_zones;
};
void parser_clear(struct value_parser *parser);

/* A cell without the white space around it; any other value as it is. */
struct span parse_trim(struct json_value value);
/* Whether the value is a number that this footing accepts. */
bool parse_number(const struct value_parser *parser, enum footing footing, struct json_value value,
                  struct number *number);
/* Not for strings or binaries. The text must be padded. */
enum fit parse_value(struct value_parser *parser, struct type type, enum footing footing, struct json_value value,
                     void *slot);
/* Fills the tags and slots of `to`, by its type, from as many rows of the text column `from`. Lists the rows that fit
 * roughly or not at all in `misfits`, and returns their count. */
size_t parse_column(struct value_parser *parser, enum footing footing, const struct column *from, struct column *to,
                    uint32_t *misfits);

static inline bool type_is_integer(struct type type) {
    return type.kind >= TYPE_BYTE && type.kind <= TYPE_LONG;
}

static inline bool type_is_number(struct type type) {
    return type.kind >= TYPE_BYTE && type.kind <= TYPE_DECIMAL;
}

static inline bool type_is_exact_number(struct type type) {
    return type_is_integer(type) || type.kind == TYPE_DECIMAL;
}

static inline int64_t largest_integer(enum type_kind kind) {
    return kind == TYPE_BYTE ? INT8_MAX : kind == TYPE_SHORT ? INT16_MAX : kind == TYPE_INT ? INT32_MAX : INT64_MAX;
}

/* Of an integer or a decimal. */
static inline void store_unscaled(void *slot, size_t slot_size, int128_t value) {
    if (slot_size == sizeof(int32_t))
        *(int32_t *)slot = (int32_t)value;
    else if (slot_size == sizeof(int64_t))
        *(int64_t *)slot = (int64_t)value;
    else
        *(int128_t *)slot = value;
}

static inline int128_t load_unscaled(const struct column *column, size_t slot) {
    size_t size = type_slot_size(column->type);
    return size == sizeof(int32_t)   ? column->ints[slot]
           : size == sizeof(int64_t) ? column->longs[slot]
                                     : column->wides[slot];
}
