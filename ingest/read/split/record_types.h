/* The option `recordType`: sorts the records of a file into one part for each type. A part has its records byte for
 * byte, but in UTF-8 if they are lines, after whatever `skipRows` and a stated header put before the first. */
#pragma once

#include "ingest/read/csv/record.h"
#include "ingest/read/input/stream.h"
#include "ingest/read/input/text_bounds.h"
#include "ingest/read/output/parts.h"
#include "ingest/read/reader.h"

/* From 0: characters, bytes or a field. */
struct type_place {
    size_t start, len;
    bool may_be_field; /* it is a single number */
};

/* A `len` of 0 without the option. */
MUST_CHECK int type_place_parse(const struct options *options, struct type_place *place, struct error *err);

struct record_source {
    const struct options *options;
    const struct read_request *request;
    struct type_place place;
    enum part_kind kind;
    struct stream *stream;
    struct csv_dialect dialect; /* as stated; lines go by its `line_sep` too */
    void *fixed;                /* the state of fixed_records_reader */
    struct trailer *trailer;    /* that the last record must match, or NULL */
};

MUST_CHECK int record_types_split(const struct record_source *source, struct parts *parts, struct error *err);
/* ERR_CUT unless a count that `where` states is that of the commonest type, or of all but the first and last record. */
MUST_CHECK int record_types_check_count(const struct parts *parts, int64_t stated, const char *where,
                                        struct error *err);
