/* Thrift's compact protocol, in which Parquet's footer and page headers are written. */
#pragma once

#include "base/buf.h"

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_I8,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
};

/* One struct being written, its fields in rising order. */
struct thrift_out {
    struct buf *out;
    int last_id;
};

void thrift_put_bool(struct thrift_out *to, int id, bool value);
void thrift_put_i8(struct thrift_out *to, int id, int8_t value);
void thrift_put_i32(struct thrift_out *to, int id, int32_t value);
void thrift_put_i64(struct thrift_out *to, int id, int64_t value);
void thrift_put_binary(struct thrift_out *to, int id, struct span value);
/* The caller appends the elements. */
void thrift_put_list(struct thrift_out *to, int id, enum thrift_type element, size_t count);
struct thrift_out thrift_put_struct(struct thrift_out *to, int id);
void thrift_put_end(struct thrift_out *to);

/* Input that is cut or malformed sets `failed`, after which everything reads as 0 or empty: check once, at the end. */
struct thrift_in {
    struct span rest;
    bool failed;
};

struct thrift_field {
    int id;
    enum thrift_type type;
};

/* Moves `field`, zeroed at first, to the struct's next field, which the caller must get or skip. False at the end. */
bool thrift_next(struct thrift_in *in, struct thrift_field *field);
int64_t thrift_get_integer(struct thrift_in *in, struct thrift_field field);
struct span thrift_get_binary(struct thrift_in *in, struct thrift_field field);
/* The count of a list of structs, which is at most the number of bytes left. */
size_t thrift_get_structs(struct thrift_in *in, struct thrift_field field);
void thrift_skip(struct thrift_in *in, struct thrift_field field);
/* Reads a struct of which only integers and booleans matter: field `id` goes to values[id] if id < count. */
void thrift_get_numbers(struct thrift_in *in, struct thrift_field field, int64_t *values, size_t count);
