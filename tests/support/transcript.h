/* What a reader makes of some bytes, as text that does not depend on batches, parts or the order of columns. Every
 * batch is checked against the rules of column.h on the way. */
#pragma once

#include "ingest/read/reader.h"

/* Appends a line per row, and returns 0 or the reader's error. `how->blob` is ignored. With a `part_size`, a file that
 * can be split is read in parts, the way a load does; `*wrong_guesses`, if not NULL, counts those read twice. */
int transcribe(struct reader *reader, struct span bytes, const struct read_request *how, size_t part_size,
               size_t *wrong_guesses, struct buf *out, struct error *err);

/* Of settings that spaces separate. */
struct options *fuzz_options(const char *settings);
/* For fuzzers: aborts unless the vector and plain code, and the file whole and in parts, give the same rows. The first
 * byte of the input chooses among the settings, which end with NULL, and the ways to read. */
void fuzz_reader(const char *path, const char *const *settings, const uint8_t *data, size_t size);
/* Like fuzz_reader, with a new reader of just these settings, which spaces separate. */
void fuzz_reader_with(const char *path, const char *settings, const uint8_t *data, size_t size);
