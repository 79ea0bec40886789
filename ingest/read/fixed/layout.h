/* The `columns` option of fixed-width files, and the numbers that COBOL programs write. */
#pragma once

#include "ingest/column/column.h"

enum fixed_kind {
    FIXED_TEXT,
    FIXED_DECIMAL, /* digits with an implied point, and a sign before or after them */
    FIXED_ZONED,   /* the same, or with the sign punched over the first or last digit */
    FIXED_PACKED,  /* COMP-3 */
    FIXED_BINARY,  /* COMP: big-endian two's complement */
};

struct fixed_field {
    char *name;
    size_t start, len; /* from 0 */
    enum fixed_kind kind;
    struct type type;
    uint128_t bound; /* of a number: the first that its type cannot hold */
};

struct fixed_layout {
    struct fixed_field *fields;
    size_t count, extent;
    bool has_raw_bytes;
};

MUST_CHECK int fixed_layout_parse(const char *text, struct fixed_layout *layout, struct error *err);
void fixed_layout_free(struct fixed_layout *layout);

/* Each gives the unscaled value, or false. `text` is trimmed and not empty. */
bool fixed_parse_digits(const struct fixed_field *field, struct span text, int128_t *value);
bool fixed_parse_bytes(const struct fixed_field *field, const uint8_t *bytes, int128_t *value);
/* The ASCII spelling of one byte of an EBCDIC zoned number, which is the same in every code page. */
uint8_t fixed_zoned_from_ebcdic(uint8_t byte);
