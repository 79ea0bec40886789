/* What lies between JSON records: gaps, line ends, the extent of a broken record, and where a part may start. */
#pragma once

#include "ingest/json/repair.h"
#include "ingest/read/input/stream.h"

/* How far ahead a doubtful spot is examined. Fixed, so that no outcome depends on the size of a window. */
enum { FRAME_LOOKAHEAD = 64 << 10 };

struct frame {
    const struct options *options;
    struct json_limits limits;
    struct buf line_sep; /* empty for any of LF, CRLF and CR */
    struct buf strict;
};

/* Passes what may stand between records, or between the items of an array. Stops at a comment that does not end. */
const uint8_t *frame_gap(const struct frame *frame, const uint8_t *at, const uint8_t *end, bool in_array);
/* NULL if the line does not end before `end`. */
const uint8_t *frame_line_end(const struct frame *frame, const uint8_t *at, const uint8_t *end);
/* The end of the last line of a broken record; NULL if more text could move it. */
const uint8_t *frame_broken_end(const struct frame *frame, const uint8_t *at, const uint8_t *end);
/* What json_repair would find of the container at `at`, only faster. */
struct json_finding frame_measure(struct frame *frame, const uint8_t *at, const uint8_t *end);
/* Whether the file, whose first token is at `at`, is an array to be read item by item. */
bool frame_is_array_file(struct frame *frame, const uint8_t *at, const struct stream *stream);
/* Moves the stream to a likely boundary at or after `begin`, or gives up at or after `end`. */
MUST_CHECK int frame_guess(struct frame *frame, struct stream *stream, bool array_file, int64_t begin, int64_t end,
                           struct error *err);
