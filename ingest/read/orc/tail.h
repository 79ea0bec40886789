/* The end of an ORC file: its codec, types and stripes. */
#pragma once

#include "ingest/columnar/julian.h"
#include "ingest/read/orc/stream.h"

struct stripe {
    int64_t offset, data_size, footer_size; /* within the file; the data includes the indexes */
    int64_t first_row, rows;
};

/* A zeroed one is ready. */
struct tail {
    struct orc_input input;
    enum calendar calendar;
    size_t stripe_count;
    int64_t rows;
    struct buf stripes; /* struct stripe, by rising offset */
    struct buf types;   /* each Type message, after its size as a varint */
    struct orc_stream footer;
    struct buf file_bytes;
};

MUST_CHECK int tail_open(struct tail *tail, const struct blob *blob, const struct options *options, struct error *err);
/* Decompresses a footer, the file's or a stripe's. Valid until the next call. */
MUST_CHECK int tail_read_message(struct tail *tail, int64_t offset, int64_t len, struct span *message,
                                 struct error *err);
void tail_free(struct tail *tail);
