/* The limits that both columnar readers keep, so that no count in a file decides how much memory or time it gets. */
#pragma once

#include "base/options.h"
#include "ingest/store/blob.h"

enum { BATCH_MAX_ROWS = 2048 };

struct limits {
    size_t columns, depth;
    size_t block_size; /* of a page, a dictionary, a footer, or what one batch expands to */
    int64_t expansion;
};

/* NULL gives wide limits, for a table's own files. */
struct limits limits_of(const struct options *options);

/* Each fails with ERR_BAD_DATA, naming the option. */
MUST_CHECK int limits_check_schema(const struct limits *limits, size_t columns, size_t depth, struct error *err);
MUST_CHECK int limits_check_block(const struct limits *limits, uint64_t size, struct error *err);
MUST_CHECK int limits_check_rows(const struct limits *limits, uint64_t rows, int64_t file_size, struct error *err);

/* How much to read at once for one of `streams` that are read side by side. */
size_t read_ahead_size(const struct blob *blob, size_t streams);
/* A small file is best read whole: `loaded` is then in memory, in `bytes`. Otherwise it is `blob`. */
MUST_CHECK int blob_load_if_small(const struct blob *blob, struct buf *bytes, struct blob *loaded, struct error *err);
/* For a file that lacks its end: ERR_CUT if it starts like `magic`, and otherwise ERR_BAD_DATA. */
MUST_CHECK int judge_missing_footer(const struct blob *blob, const char *magic, const char *format, struct error *err);
