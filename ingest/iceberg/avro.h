/* The Avro files that hold Iceberg's manifests and their lists. Each record has a block of its own, uncompressed, so
 * that it can be copied to another file without being decoded. Only files that were written here are read. */
#pragma once

#include "ingest/codec/bits.h"

/* The branches of an optional value. */
enum { UNION_NULL, UNION_VALUE };

static inline void avro_put_long(struct buf *out, int64_t value) {
    varint_append(out, zigzag(value));
}

static inline void avro_put_bytes(struct buf *out, struct span bytes) {
    avro_put_long(out, (int64_t)bytes.len);
    buf_append(out, bytes.data, bytes.len);
}

/* These take from the front of `in`, and return false if it is too short. */
bool avro_take_long(struct span *in, int64_t *value);
bool avro_take_bytes(struct span *in, struct span *bytes);

/* Starts a file in the empty `file`. `properties` are names and values in turn, up to a NULL. */
void avro_begin_file(struct buf *file, const char *schema, const char *const *properties);
void avro_add_record(struct buf *file, struct span record);
/* Appends the span of each record to `records`. False if the file is damaged. */
bool avro_split_file(struct span file, GArray *records);
