/* ORC's run-length encodings. One reader serves one stream, with one of the three calls. */
#pragma once

#include "ingest/read/orc/stream.h"

struct run_reader {
    struct orc_stream stream;
    bool version_2, is_signed; /* for integers */
    struct buf decoded;        /* values of the last run, of which those from byte `at` are still to be given */
    size_t at;
};

void run_reader_begin(struct run_reader *reader, struct orc_input *input, int64_t offset, int64_t len);
void run_reader_free(struct run_reader *reader);

MUST_CHECK int runs_read_bytes(struct run_reader *reader, uint8_t *out, size_t count, struct error *err);
/* A byte of 0 or 1 for each. */
MUST_CHECK int runs_read_booleans(struct run_reader *reader, uint8_t *out, size_t count, struct error *err);
MUST_CHECK int runs_read_integers(struct run_reader *reader, int64_t *out, size_t count, struct error *err);
