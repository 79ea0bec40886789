/* Goes through the pages of one column chunk, and gives the levels and values of so many rows at a time. */
#pragma once

#include "ingest/parquet/read/footer.h"
#include "ingest/parquet/read/values.h"

/* Zeroed, with `values.leaf` and `values.is_text` set, it is ready to begin. */
struct cursor {
    /* Of the last rows read. Levels are uint32_t, and absent where the leaf has none. */
    size_t entries, value_count;
    struct buf definitions, repetitions, slots;
    struct value_decoder values;

    enum codec codec;
    int64_t page_offset, next_offset, end_offset;
    int64_t chunk_left; /* entries in later pages */
    size_t page_left;
    int64_t rows_to_skip;
    struct hybrid_reader definition_reader, repetition_reader;
    struct buf ahead; /* repetition levels of this page that are decoded, from `ahead_at` */
    size_t ahead_at;
    int64_t window_offset;
    struct span window; /* bytes of the file that were read ahead */
    struct buf window_bytes, page, dictionary_page;
    GSList *retired; /* earlier pages, which spans of this batch point into */
};

MUST_CHECK int cursor_begin(struct cursor *cursor, const struct chunk_facts *chunk, const struct blob *blob,
                            struct error *err);
/* Passes over the chunk's first rows, decoding at most `step` at a time of those whose pages it cannot leave out. */
MUST_CHECK int cursor_skip(struct cursor *cursor, struct batch_context *context, int64_t rows, size_t step,
                           struct error *err);
/* Ends the last batch, and lowers `*rows` to what it can give for little memory. */
MUST_CHECK int cursor_prepare(struct cursor *cursor, struct batch_context *context, size_t *rows, struct error *err);
/* With `last`, the chunk must end there. */
MUST_CHECK int cursor_read(struct cursor *cursor, struct batch_context *context, size_t rows, bool last,
                           struct error *err);
void cursor_free(struct cursor *cursor);
