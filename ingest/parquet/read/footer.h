/* Finds and parses a file's footer. Column chunks are parsed when their row group is read. */
#pragma once

#include "ingest/codec/block.h"
#include "ingest/columnar/julian.h"
#include "ingest/columnar/limits.h"
#include "ingest/parquet/reader.h"
#include "ingest/parquet/thrift.h"

/* A zeroed one is ready. Spans point into the footer. */
struct footer {
    struct blob blob;
    struct span schema;        /* a Thrift list of SchemaElement */
    struct span pandas, arrow; /* their notes, or empty */
    int64_t pages_end;         /* of the last column chunk */
    size_t group_count;
    struct buf groups;       /* struct row_group */
    struct buf group_chunks; /* struct span: each group's Thrift list of ColumnChunk */
    enum calendar calendar, int96_calendar;
    struct buf file_bytes, bytes;
};

struct chunk_facts {
    int64_t offset, packed_size, plain_size, entries;
    int64_t physical, codec;
    bool elsewhere, encrypted;
};

MUST_CHECK int footer_open(struct footer *footer, const struct blob *blob, const struct options *options,
                           struct error *err);
void footer_free(struct footer *footer);

/* Starts on the chunks of a row group, which footer_open found well-formed, and returns their number. */
size_t footer_chunks(const struct footer *footer, size_t group, struct thrift_in *in);
struct chunk_facts footer_next_chunk(struct thrift_in *in);
