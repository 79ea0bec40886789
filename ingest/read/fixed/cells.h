/* What the two kinds of fixed-width file share: the layout, and the columns that it fills. */
#pragma once

#include "base/options.h"
#include "ingest/read/fixed/charset.h"
#include "ingest/read/fixed/layout.h"
#include "ingest/read/output/row_builder.h"
#include "ingest/simd/simd.h"

struct fixed_cells {
    const struct options *options;
    struct fixed_layout layout;
    struct charset charset; /* only for records that are not lines */
    struct row_builder builder;
    bool ebcdic;
};

MUST_CHECK int fixed_cells_init(struct fixed_cells *cells, const struct options *options, struct error *err);
void fixed_cells_free(struct fixed_cells *cells);

/* The lines or records that come before the data. */
int64_t fixed_rows_to_skip(const struct options *options);
/* How many rows a batch should have at most. */
size_t fixed_row_limit(const struct fixed_cells *cells);
/* Starts a batch, with room for that many and one more. */
void fixed_begin(struct fixed_cells *cells);
const struct column_batch *fixed_finish(struct fixed_cells *cells);
/* As column_reserve, but for the members of a struct too. */
void fixed_reserve(struct column *column, size_t rows);
/* Without the spaces around it. */
struct span fixed_trim(struct span text);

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
