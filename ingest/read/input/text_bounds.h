/* The two ends of a text that are not its format's business: a trailer, and what an earlier load has taken. */
#pragma once

#include "ingest/read/input/stream.h"

struct trailer;
/* `*trailer` is NULL without the option. */
MUST_CHECK int trailer_new(const struct options *options, struct trailer **trailer, struct error *err);
void trailer_free(struct trailer *trailer);
/* Ends the stream before its trailer, which is its last line, or its last record if `record_length` is not 0, and sets
 * `*rows` to the count that it states. A missing one is ERR_CUT unless `optional`. The stream stays where it was. */
MUST_CHECK int trailer_remove(struct trailer *trailer, struct stream *stream, struct span line_sep,
                              int64_t record_length, bool optional, int64_t *rows, struct error *err);
/* The same check of a last record that the caller has found, and keeps. `is_converted`: it is in UTF-8 already. */
MUST_CHECK int trailer_check(struct trailer *trailer, struct span record, bool is_converted, int64_t *rows,
                             struct error *err);

/* 1 if the last line has no end, else 0. As for stream_tail, a stream that is not plain must be at its end. */
MUST_CHECK int last_line_is_open(struct stream *stream, struct span line_sep, struct error *err);
/* ERR_OPEN_LINE, with `sign` in the message, unless the last line has its end. The stream stays where it was. */
MUST_CHECK int require_last_line_end(struct stream *stream, struct span line_sep, const char *sign, struct error *err);
/* 1 if a line end comes after `position`, else 0. The stream does not stay where it was. */
MUST_CHECK int line_end_follows(struct stream *stream, struct span line_sep, int64_t position, struct error *err);

/* Moves `*position`, where loaded text ends, to the first new line; `*continues` says that the new text goes on with
 * the last old line instead. After one of the `closers`, a record needs no line end. The stream stays where it was. */
MUST_CHECK int append_find_start(struct stream *stream, struct span line_sep, const char *closers, int64_t *position,
                                 bool *continues, struct error *err);
