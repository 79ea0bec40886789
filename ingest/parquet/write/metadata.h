/* The parts of a footer, as Thrift. */
#pragma once

#include "ingest/parquet/write/tree.h"

struct written_group {
    int64_t rows, offset, plain_size, packed_size;
    struct buf chunks;        /* the ColumnChunk of each leaf */
    struct column_chunk late; /* held back, if it has entries */
    size_t late_position;     /* where in `chunks` it belongs */
};

/* Appends the ColumnChunk of pages that start at `offset`. */
void metadata_put_chunk(struct buf *out, const struct parquet_node *node, const struct column_chunk *chunk,
                        enum codec codec, int64_t offset);
/* Appends the FileMetaData, its size and the magic. */
void metadata_put_footer(struct buf *out, const struct tree *tree, const struct written_group *groups, size_t count);
