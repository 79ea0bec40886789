/* One thread's tools, kept from task to task, and the opening of an input with them. */
#pragma once

#include "ingest/load/source.h"
#include "ingest/load/work.h"
#include "ingest/read/reader.h"

struct hand {
    struct content_sink sink; /* first, so that a sink is its hand */
    struct digest content;    /* of a wrapped input, begun with its first byte */
    bool is_same_input;       /* as the reader had last; only while an input is compared */
    struct load *load;
    const struct layout *layout;
    struct reader *reader;
    struct projector *projector;
    struct shaper *shaper;
    struct buf file_bytes, scratch;
    /* Of the input that is open. */
    struct read_request request;
    const struct read_facts *facts;
    struct origin origin;
    struct buf member_path;
};

/* Call hand_close even if it fails. */
MUST_CHECK int hand_open(struct hand *hand, struct load *load, struct error *err);
void hand_close(struct hand *hand);
#define AUTO_HAND __attribute__((cleanup(hand_close))) struct hand

/* reader_unwrap. */
MUST_CHECK int hand_unwrap(struct hand *hand, const struct input *input, const struct blob *blob,
                           struct content_sink *sink, struct error *err);
/* Opens the reader on an input, past the load that it begins with if it is OUTCOME_APPENDED. */
MUST_CHECK int hand_begin(struct hand *hand, const struct input *input, const struct blob *blob, struct error *err);
/* At the end of the file. */
struct file_digest hand_content(struct hand *hand);
/* The next batch that has rows: 1, or 0 at the end. The shaper and `origin` are then set for it. */
MUST_CHECK int hand_next(struct hand *hand, const struct batch **batch, struct error *err);
/* shaper_apply, with the place of a bad row in its message. */
MUST_CHECK int hand_shape(struct hand *hand, const struct batch *batch, int64_t first_row_index, struct shaped *shaped,
                          struct tally *tally, struct error *err);
