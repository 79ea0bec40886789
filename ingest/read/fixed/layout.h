/* The fields of a fixed-width record, and the option `columns`. Only a copybook nests them. */
#pragma once

#include "ingest/column/column.h"

enum { FIXED_MAX_POSITION = 1 << 28 };
#define FIXED_TOO_MANY_DIGITS "a number has at most 38 digits, and a binary one 8 bytes"

enum fixed_kind {
    FIXED_TEXT,
    FIXED_DECIMAL, /* digits with an implied point, and a sign before or after them */
    FIXED_ZONED,   /* the same, or with the sign punched over the first or last digit */
    FIXED_PACKED,  /* COMP-3 */
    FIXED_BINARY,  /* COMP: two's complement */
    FIXED_IEEE_FLOAT,
    FIXED_HEX_FLOAT, /* IBM's */
    FIXED_FILLER,
    FIXED_GROUP, /* without a name, its members are those of its parent */
    FIXED_ARRAY, /* its one member is the element */
    FIXED_VIEWS, /* its members share their bytes, and are members of its parent */
};

enum fixed_sign { SIGN_ANYWHERE, SIGN_NONE, SIGN_LEADING, SIGN_TRAILING };

struct fixed_field {
    char *name;
    size_t start, len; /* from 0, within its parent, as if every array were full */
    enum fixed_kind kind;
    struct type type;
    enum fixed_sign sign;
    bool is_little_endian;
    size_t zeros;    /* that follow the stored digits */
    uint128_t bound; /* of a number: the first that its type cannot hold */
    struct fixed_field *fields;
    size_t count;
    size_t occurs;                     /* an array's elements, at most */
    const struct fixed_field *counter; /* that says how many it has, or NULL */

    /* While records are read. */
    const struct fixed_field *parent;
    struct column *column; /* NULL without a name */
    int64_t current;       /* of a number, its value as a count, or -1; of an array, the element being read */
};

struct fixed_layout {
    struct fixed_field record;
    bool has_raw_bytes, has_counted_arrays;
};

MUST_CHECK int fixed_layout_parse(const char *text, struct fixed_layout *layout, struct error *err);
void fixed_field_clear(struct fixed_field *field);
/* Gives a number the decimal type that holds all that its bytes can. False if there is none. */
bool fixed_settle_number(struct fixed_field *field, size_t scale);
