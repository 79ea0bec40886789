/* JSON records into a batch of TYPE_TEXT columns, validated and opened up in one pass. One thread's.
 *
 * Where an object that is opened up repeats a key, the column has the last value, and the others are rescued. */
#pragma once

#include "base/options.h"
#include "ingest/column/column.h"

struct shredder;

/* With NAMING_XML strings get TAG_VALUE. With singleVariantColumn a record may be any value, and fills that one column.
 */
struct shredder *shredder_new(const struct options *options, enum naming naming);
void shredder_free(struct shredder *shredder);

/* `known` and `open_new` are those of a read_request. */
void shredder_begin_file(struct shredder *shredder, const struct field *known, bool open_new);
void shredder_begin_batch(struct shredder *shredder);

enum shred_outcome {
    SHRED_ADDED,
    SHRED_NOT_STRICT, /* json_repair can tell more */
    SHRED_RAN_OUT,
    SHRED_BATCH_FULL, /* never for a batch's first record */
};

/* Adds the object that the padded `text` starts with, and sets `*len` to its length; any other outcome leaves no
 * trace. ERR_BAD_DATA if it breaks a limit. Columns point into the text. */
MUST_CHECK int shredder_add(struct shredder *shredder, struct span text, int64_t position, size_t *len,
                            struct error *err);
/* Like shredder_add, for a copy of `text`. */
MUST_CHECK int shredder_add_copy(struct shredder *shredder, struct span text, int64_t position, struct error *err);
/* Adds a row with copies of `text` and `reason`: SHRED_ADDED or SHRED_BATCH_FULL. */
enum shred_outcome shredder_add_corrupt(struct shredder *shredder, struct span text, int64_t position,
                                        const char *reason);
size_t shredder_rows(const struct shredder *shredder);
const struct column_batch *shredder_end_batch(struct shredder *shredder);
