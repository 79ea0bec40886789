/* From one fixed-width record to a row of cells. */
#pragma once

#include "ingest/read/fixed/cells.h"

struct fixed_record {
    struct span bytes;       /* padded */
    size_t len;              /* in positions */
    const uint32_t *offsets; /* of positions 0 to `len` among the bytes; NULL if each position is a byte */
    bool is_line;            /* so its bytes are UTF-8 already */
    bool is_padded;          /* what follows the layout is not data */
};

/* Fills the row builder's next row, and leaves it to the caller to end it. ERR_BAD_DATA, without the place, for a field
 * that is not text. */
MUST_CHECK int fixed_read_record(struct fixed_cells *cells, const struct fixed_record *record, struct error *err);
/* Like fixed_read_record, for one number of `columns` in a line, which cannot fail. */
void fixed_read_number(struct fixed_cells *cells, const struct fixed_record *record, struct fixed_field *field);
/* Rescues what a record has past `end`, the end of its layout. */
void fixed_rescue_rest(struct fixed_cells *cells, const struct fixed_record *record, size_t end);
/* Makes the next row one that has only the record's text. */
void fixed_set_corrupt(struct fixed_cells *cells, struct span text, const char *reason);
/* Bytes of a record that is not a line, as text if they are that, or else in hexadecimal. */
struct span fixed_show(struct fixed_cells *cells, struct span bytes);

/* As much of those positions as the record has. */
static inline struct span fixed_slice(const struct fixed_record *record, size_t at, size_t len) {
    size_t start = MIN(at, record->len), end = MIN(at + len, record->len);
    if (record->offsets)
        return (struct span){record->bytes.data + record->offsets[start],
                             record->offsets[end] - record->offsets[start]};
    return (struct span){record->bytes.data + start, end - start};
}
