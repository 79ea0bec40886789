/* An Avro schema, parsed. Types refer to one another, and may do so in a circle. */
#pragma once

#include "ingest/json/text.h"

enum avro_kind {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING,
    AVRO_RECORD,
    AVRO_ENUM,
    AVRO_FIXED,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_UNION,
};

/* One that is unknown, or is on the wrong kind, counts as none. */
enum avro_logical {
    LOGICAL_NONE,
    LOGICAL_DECIMAL,
    LOGICAL_DATE,
    LOGICAL_TIME,
    LOGICAL_TIMESTAMP,
    LOGICAL_LOCAL_TIMESTAMP,
    LOGICAL_UUID,
    LOGICAL_DURATION,
};

/* A field of a record, a branch of a union, a symbol of an enum, or what an array or a map holds. */
struct avro_member {
    const char *name;
    struct span symbol; /* the name, padded */
    const struct avro_type *type;
    struct span aliases; /* a JSON array, or empty */
    bool has_default;
    struct json_value fallback;
};

struct avro_type {
    enum avro_kind kind;
    enum avro_logical logical;
    const char *name; /* without its namespace; the kind's, if it has none */
    size_t size;      /* of a fixed */
    int precision;
    int scale; /* of a decimal; of a time or timestamp, the places of its unit in a second */
    size_t count;
    struct avro_member *members;
};

/* Everything is allocated in `arena`. ERR_BAD_DATA if the text is not a schema. */
MUST_CHECK int avro_parse_schema(struct span text, size_t max_depth, struct arena *arena, const struct avro_type **type,
                                 struct error *err);
/* The member of a JSON object that has this key. */
bool avro_json_member(struct json_value object, const char *key, struct arena *arena, struct json_value *value);
/* Appends a field's default as Avro writes a value of `type`. False if it is no such value. */
bool avro_encode_default(const struct avro_type *type, struct json_value value, struct arena *arena, struct buf *out);
