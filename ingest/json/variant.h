/* Values in the binary encoding of Parquet's and Delta's VARIANT. */
#pragma once

#include "ingest/json/text.h"

/* One thread's; keeps its buffers from value to value. */
struct variant_encoder;
struct variant_encoder *variant_encoder_new(void);
void variant_encoder_free(struct variant_encoder *encoder);

/* Encodes a valid value (TAG_VALUE as a string, TAG_NULL as the variant null) into `arena`. False if that would lose
 * something: an object repeats a key, or a number fits neither a decimal nor a double. */
bool variant_encode(struct variant_encoder *encoder, struct json_value json, struct arena *arena, struct span *metadata,
                    struct span *value);

/* Appends a variant as compact JSON; dates, times, UUIDs and binaries (in base64) become strings. The bytes may come
 * from anywhere: false if they are malformed, with `out` as it was. */
bool variant_to_json(struct span metadata, struct span value, struct buf *out);
