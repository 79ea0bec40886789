/* Decodes the values of one page to their physical form: a byte for a boolean, 4 or 8 for a number, else a span. */
#pragma once

#include "ingest/parquet/read/integers.h"
#include "ingest/parquet/read/schema.h"

/* What the leaves of one reader share, for the length of a batch. */
struct batch_context {
    const struct blob *blob;
    struct limits limits;
    size_t read_ahead;
    struct arena arena;         /* text that is in no page */
    size_t expanded;            /* by how much the batch has outgrown its pages */
    struct buf packed, numbers; /* scratch */
};

struct value_decoder {
    const struct stored_field *leaf;
    bool is_text;
    bool suspect; /* some text given out since this was cleared may not be UTF-8 */
    enum page_encoding encoding;
    struct span in;
    size_t at; /* values given from this page, where the encoding needs that */
    struct hybrid_reader hybrid;
    struct delta_reader deltas, prefixes;
    struct buf previous;
    struct {
        struct buf values;
        size_t count, longest;
        bool suspect;
    } dictionary;
};

size_t physical_slot_size(const struct stored_field *leaf);

/* Pages must be padded, and last as long as the spans that come from them. */
MUST_CHECK int values_set_dictionary(struct value_decoder *decoder, struct span page, size_t count, struct error *err);
MUST_CHECK int values_begin(struct value_decoder *decoder, struct span page, int64_t encoding, struct error *err);
/* May write BUF_PADDING bytes past the values. */
MUST_CHECK int values_read(struct value_decoder *decoder, struct batch_context *context, void *out, size_t count,
                           struct error *err);
void values_free(struct value_decoder *decoder);
