/* What surrounds the records under `recordPath`, as in `{"page": 2, "data": {"items": [...]}}`. A file may hold
 * several such documents. None is held in memory whole. */
#pragma once

#include "ingest/read/json/frame.h"

enum { ENVELOPE_TAIL_REACH = 1 << 20 };

/* A zeroed one is valid. */
struct envelope {
    struct buf preamble; /* a line for each value beside the array: `data.page: 2` */
    struct buf path;     /* of the last key: `data.items` */
    struct buf opened;   /* a size_t for each open object: the length of `path` up to its keys */
    bool has_tail;       /* the preamble has the values after the array too */
    bool has_left_out;   /* in this file, some value is in no preamble */
    struct arena arena;
};

/* Moves the stream to the `[` of the next document's records: 1, or 0 if only white space is left. */
MUST_CHECK int envelope_enter(struct envelope *envelope, struct frame *frame, struct stream *stream, struct error *err);
/* Rows get their preamble as they are read. This adds the values after the array, if that is within the reach. */
MUST_CHECK int envelope_look_for_tail(struct envelope *envelope, struct frame *frame, struct stream *stream,
                                      struct error *err);
/* Moves it from after their `]` to the end of the document. */
MUST_CHECK int envelope_leave(struct envelope *envelope, struct frame *frame, struct stream *stream, struct error *err);
void envelope_free(struct envelope *envelope);

/* The path of the first array of objects in the document that starts the window, or NULL. Valid until the next call. */
const char *envelope_suggest(struct envelope *envelope, struct frame *frame, const struct stream *stream);
