/* What the two kinds of fixed-width file share: the layout, and the way from a field's text to its cell. */
#pragma once

#include "base/options.h"
#include "ingest/read/fixed/layout.h"
#include "ingest/read/grid.h"
#include "ingest/simd/simd.h"

struct fixed_cells {
    const struct options *options;
    struct fixed_layout layout;
    struct grid grid;
    bool ebcdic;
};

MUST_CHECK int fixed_cells_init(struct fixed_cells *cells, const struct options *options, struct error *err);
void fixed_cells_free(struct fixed_cells *cells);

/* The lines or records that come before the data. */
int64_t fixed_rows_to_skip(const struct options *options);
/* These fill a cell of the grid's next row. `text` is padded UTF-8; a number that does not parse is rescued. */
void fixed_set_text(struct fixed_cells *cells, size_t column, struct span text);
void fixed_set_number(struct fixed_cells *cells, size_t column, int128_t value);
void fixed_set_null(struct fixed_cells *cells, size_t column);
/* Without the spaces around it. */
struct span fixed_trim(struct span text);
const struct batch *fixed_finish(struct fixed_cells *cells);

/* How much padding a field has is unpredictable, so a mask is much faster than a loop. */
SIMD_INLINE struct span fixed_trim_at(enum simd_level level, struct span text) {
    if (text.len > SIMD_BLOCK) {
        while (text.len > SIMD_BLOCK && text.data[text.len - 1] == ' ')
            text.len--;
        while (text.len > SIMD_BLOCK && text.data[0] == ' ')
            text = (struct span){text.data + 1, text.len - 1};
        if (text.len > SIMD_BLOCK)
            return text;
    }
    uint64_t filled = ~simd_equal(level, text.data, ' ') & simd_first_bits(text.len);
    if (!filled)
        return (struct span){0};
    return (struct span){text.data + simd_first(filled),
                         SIMD_BLOCK - (size_t)__builtin_clzll(filled) - simd_first(filled)};
}
