/* One file that is no archive, or one member of an archive: chooses its format, unwraps it for that format, and takes
 * off its trailer and what was loaded before. The calls mean what their namesakes in reader.h do. */
#pragma once

#include "ingest/read/format_detect.h"
#include "ingest/read/input/content.h"

struct file_reader;

MUST_CHECK int file_reader_new(const struct options *options, struct file_reader **file, struct error *err);
void file_reader_free(struct file_reader *file);

struct file_source {
    struct name_clues clues;
    struct content *content;
    int64_t size;      /* of the file that was delivered */
    int64_t allowance; /* as for stream_open */
    bool derived;      /* the blob is not the file that was delivered, so its offsets mean nothing outside */
    bool sequential;   /* the blob is slow to read out of order */
};

/* `facts` is filled in, and kept current until the next open. */
MUST_CHECK int file_open(struct file_reader *file, const struct read_request *request, const struct file_source *source,
                         struct read_facts *facts, struct error *err);
MUST_CHECK int file_split(struct file_reader *file, const struct read_request *request,
                          const struct file_source *source, struct parts *parts, struct error *err);
MUST_CHECK int file_select(struct file_reader *file, int64_t begin, int64_t end, bool exact, struct error *err);
MUST_CHECK int file_next(struct file_reader *file, const struct column_batch **batch, struct error *err);
char *file_locate(struct file_reader *file, int64_t position);
/* How many bytes decompression has given for this file. */
int64_t file_expanded(const struct file_reader *file);
