/* What one format implements; reader.c chooses among them and does whatever they share. The calls mean what their
 * namesakes in reader.h do. Each format defines one `const struct format_reader NAME_reader`. */
#pragma once

#include "ingest/read/reader.h"

struct stream; /* stream.h: the file's bytes in order, after `decode`, decompression and, for text, iconv */

enum format_input {
    INPUT_TEXT,  /* `stream` gives UTF-8, not yet validated, with no byte-order mark and no trailer */
    INPUT_BYTES, /* `stream` gives raw bytes */
    INPUT_BLOB,  /* `request->blob` gives raw bytes, already unwrapped; `stream` is NULL */
};

struct format_reader {
    const char *name;
    enum format_input input;
    /* Checks its options; the state is reused for many files. */
    int (*create)(const struct options *options, void **state, struct error *err);
    void (*destroy)(void *state);
    /* `facts` arrives with defaults, and stays valid until the next open. The format sets `appendable` and `splittable`
     * by its content alone; reader.c clears them where the wrapping rules them out. It honours `growing` and `as_is`,
     * and keeps `begin` and `end` as stream positions. `append_offset` is a stream position here, and needs no
     * handling: a select follows. An empty file never arrives. */
    int (*open)(void *state, const struct read_request *request, struct stream *stream, struct read_facts *facts,
                struct error *err);
    /* NULL if it never splits. Called at most once per open. */
    int (*select)(void *state, int64_t begin, int64_t end, bool exact, struct error *err);
    int (*next)(void *state, const struct column_batch **batch, struct error *err);
    /* In place of `open`: adds the names of the sheets that hold cells, for the caller to free. NULL for most. */
    int (*list_sheets)(void *state, const struct read_request *request, GPtrArray *names, struct error *err);
    /* NULL if positions are offsets in the stream, to be told as lines. */
    char *(*locate)(void *state, int64_t position);
};

/* `locate` for a format whose positions are row numbers, from 0. */
char *format_locate_row(void *state, int64_t position);

extern const struct format_reader csv_reader, json_reader, parquet_reader, avro_reader, orc_reader, xml_reader,
    excel_reader, text_reader, binary_reader, fixed_lines_reader, fixed_records_reader, log_reader, w3c_reader,
    dump_reader;
