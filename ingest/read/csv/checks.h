/* Refusals of text that any dialect would misread, and the words for dialects in messages. */
#pragma once

#include "ingest/read/csv/dialect.h"
#include "ingest/read/input/stream.h"

/* A failed download, or an export under the wrong extension, would otherwise add its first line to the columns. */
MUST_CHECK int csv_check_format(const struct stream *stream, struct error *err);
/* For the first `len` bytes of the window, which hold the titles and the header. */
MUST_CHECK int csv_check_text(const struct csv_dialect *dialect, struct stream *stream, size_t len, struct error *err);
/* Semicolons are the mark of a decimal comma, beside which 12.500 is twelve and a half thousand. */
MUST_CHECK int csv_check_points(struct csv_detection *d, struct error *err);
/* Sets the error for a record that the parser found CSV_TOO_WIDE. */
int csv_refuse_width(const struct csv_dialect *dialect, struct stream *stream, int64_t position, struct error *err);
/* The options in which `dialect` differs from `other`. */
const char *csv_dialect_options(const struct csv_dialect *dialect, const struct csv_dialect *other,
                                struct arena *arena);
