#include "ingest/columnar/limits.h"

#include <inttypes.h>

enum { DEEPEST = 4000, RECORDS_PER_BLOCK = 4, SMALL_FILE = 256 << 10, FREE_ROWS = 1 << 30 };

struct limits limits_of(const struct options *options) {
    if (!options)
        return (struct limits){SIZE_MAX, DEEPEST, INT32_MAX, INT64_MAX};
    return (struct limits){
        .columns = (size_t)options->max_columns,
        .depth = MIN((size_t)options->max_nesting_depth, DEEPEST),
        .block_size = MIN((size_t)options->max_record_size, INT32_MAX / RECORDS_PER_BLOCK) * RECORDS_PER_BLOCK,
        .expansion = options->max_expansion > 0 ? options->max_expansion : INT64_MAX,
    };
}

int limits_check_schema(const struct limits *limits, size_t columns, size_t depth, struct error *err) {
    if (columns > limits->columns)
        return error_set(err, ERR_BAD_DATA, "it has more than %zu columns; raise maxColumns", limits->columns);
    if (depth > limits->depth)
        return error_set(err, ERR_BAD_DATA, "it is nested more than %zu deep; raise maxNestingDepth", limits->depth);
    return 0;
}

int limits_check_block(const struct limits *limits, uint64_t size, struct error *err) {
    if (size <= limits->block_size)
        return 0;
    return error_set(err, ERR_BAD_DATA,
                     "it needs more than %zu bytes in one piece, which is %d times maxRecordSize; unless the file is "
                     "damaged, raise that",
                     limits->block_size, RECORDS_PER_BLOCK);
}

int limits_check_rows(const struct limits *limits, uint64_t rows, int64_t file_size, struct error *err) {
    if (rows <= FREE_ROWS || (rows < INT64_MAX / 2 && (int64_t)rows / file_size <= limits->expansion))
        return 0;
    return error_set(err, ERR_BAD_DATA,
                     "it claims %" PRIu64 " rows in %" PRId64 " bytes; unless the file is damaged, raise maxExpansion",
                     rows, file_size);
}

size_t read_ahead_size(const struct blob *blob, size_t streams) {
    size_t share = (blob->read ? 32 << 20 : 2 << 20) / MAX(streams, 1);
    return blob->read ? CLAMP(share, 16 << 10, 8 << 20) : CLAMP(share, 1 << 10, 16 << 10);
}

int blob_load_if_small(const struct blob *blob, struct buf *bytes, struct blob *loaded, struct error *err) {
    struct span all;
    *loaded = *blob;
    if (blob->size > SMALL_FILE)
        return 0;
    TRY(blob_view(blob, 0, (size_t)blob->size, bytes, &all, err));
    *loaded = blob_of_memory(all, blob->name);
    return 0;
}

int judge_missing_footer(const struct blob *blob, const char *magic, const char *format, struct error *err) {
    char start[8];
    size_t len = MIN((size_t)blob->size, strlen(magic));
    TRY(blob_read(blob, 0, start, len, err));
    if (memcmp(start, magic, len) != 0)
        return error_set(err, ERR_BAD_DATA, "it is not in %s format: it does not start with \"%s\"", format, magic);
    return error_set(err, ERR_CUT, "it ends at byte %" PRId64 ", before its %s footer; send the whole file again",
                     blob->size, format);
}
