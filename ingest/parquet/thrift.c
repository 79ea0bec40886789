#include "ingest/parquet/thrift.h"

#include "ingest/codec/bits.h"

enum { MAX_SKIP_DEPTH = 32, LONG_LIST = 15 };

static void put_header(struct thrift_out *to, int id, enum thrift_type type) {
    g_assert(id > to->last_id);
    if (id - to->last_id <= 15) {
        buf_append_byte(to->out, (uint8_t)((id - to->last_id) << 4 | type));
    } else {
        buf_append_byte(to->out, type);
        varint_append(to->out, zigzag(id));
    }
    to->last_id = id;
}

void thrift_put_bool(struct thrift_out *to, int id, bool value) {
    put_header(to, id, value ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_put_i8(struct thrift_out *to, int id, int8_t value) {
    put_header(to, id, THRIFT_I8);
    buf_append_byte(to->out, (uint8_t)value);
}

void thrift_put_i32(struct thrift_out *to, int id, int32_t value) {
    put_header(to, id, THRIFT_I32);
    varint_append(to->out, zigzag(value));
}

void thrift_put_i64(struct thrift_out *to, int id, int64_t value) {
    put_header(to, id, THRIFT_I64);
    varint_append(to->out, zigzag(value));
}

void thrift_put_binary(struct thrift_out *to, int id, struct span value) {
    put_header(to, id, THRIFT_BINARY);
    varint_append(to->out, value.len);
    buf_append(to->out, value.data, value.len);
}

void thrift_put_list(struct thrift_out *to, int id, enum thrift_type element, size_t count) {
    put_header(to, id, THRIFT_LIST);
    buf_append_byte(to->out, (uint8_t)(MIN(count, LONG_LIST) << 4 | element));
    if (count >= LONG_LIST)
        varint_append(to->out, count);
}

struct thrift_out thrift_put_struct(struct thrift_out *to, int id) {
    put_header(to, id, THRIFT_STRUCT);
    return (struct thrift_out){.out = to->out};
}

void thrift_put_end(struct thrift_out *to) {
    buf_append_byte(to->out, THRIFT_STOP);
}

static uint64_t fail(struct thrift_in *in) {
    in->failed = true;
    in->rest.len = 0;
    return 0;
}

static struct span take_bytes(struct thrift_in *in, uint64_t len) {
    struct span taken = {0};
    if (!span_take(&in->rest, len, &taken))
        fail(in);
    return taken;
}

static uint8_t take_byte(struct thrift_in *in) {
    struct span byte = take_bytes(in, 1);
    return byte.len ? byte.data[0] : 0;
}

static uint64_t take_varint(struct thrift_in *in) {
    uint64_t value;
    return varint_take(&in->rest, &value) ? value : fail(in);
}

static size_t take_count(struct thrift_in *in, enum thrift_type *element) {
    uint8_t header = take_byte(in);
    uint64_t count = header >> 4 == LONG_LIST ? take_varint(in) : (uint64_t)header >> 4;
    *element = header & 15;
    return count <= in->rest.len ? count : fail(in);
}

bool thrift_next(struct thrift_in *in, struct thrift_field *field) {
    uint8_t header = take_byte(in);
    field->type = header & 15;
    if (field->type == THRIFT_STOP)
        return false;
    field->id = (int16_t)(header >> 4 ? field->id + (header >> 4) : unzigzag(take_varint(in)));
    return !in->failed;
}

int64_t thrift_get_integer(struct thrift_in *in, struct thrift_field field) {
    if (field.type == THRIFT_TRUE || field.type == THRIFT_FALSE)
        return field.type == THRIFT_TRUE;
    if (field.type == THRIFT_I8)
        return (int8_t)take_byte(in);
    return field.type <= THRIFT_I64 ? unzigzag(take_varint(in)) : (int64_t)fail(in);
}

struct span thrift_get_binary(struct thrift_in *in, struct thrift_field field) {
    return take_bytes(in, field.type == THRIFT_BINARY ? take_varint(in) : fail(in));
}

size_t thrift_get_structs(struct thrift_in *in, struct thrift_field field) {
    enum thrift_type element;
    size_t count = take_count(in, &element);
    return field.type == THRIFT_LIST && (count == 0 || element == THRIFT_STRUCT) ? count : fail(in);
}

static void skip_value(struct thrift_in *in, enum thrift_type type, int depth);

/* Outside a field header, a boolean takes a byte. */
static void skip_element(struct thrift_in *in, enum thrift_type type, int depth) {
    skip_value(in, type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_I8 : type, depth + 1);
}

static void skip_value(struct thrift_in *in, enum thrift_type type, int depth) {
    enum thrift_type element;
    if (depth > MAX_SKIP_DEPTH || type == THRIFT_STOP || type > THRIFT_UUID) {
        fail(in);
    } else if (type <= THRIFT_I64) {
        thrift_get_integer(in, (struct thrift_field){.type = type});
    } else if (type == THRIFT_LIST || type == THRIFT_SET) {
        for (size_t count = take_count(in, &element); count > 0 && !in->failed; count--)
            skip_element(in, element, depth);
    } else if (type == THRIFT_MAP) {
        uint64_t count = take_varint(in);
        for (uint8_t types = count ? take_byte(in) : 0; count > 0 && !in->failed; count--) {
            skip_element(in, types >> 4, depth);
            skip_element(in, types & 15, depth);
        }
    } else if (type == THRIFT_STRUCT) {
        for (struct thrift_field field = {0}; thrift_next(in, &field);)
            skip_value(in, field.type, depth + 1);
    } else {
        take_bytes(in, type == THRIFT_BINARY ? take_varint(in) : type == THRIFT_DOUBLE ? 8 : 16);
    }
}

void thrift_skip(struct thrift_in *in, struct thrift_field field) {
    skip_value(in, field.type, 0);
}

void thrift_get_numbers(struct thrift_in *in, struct thrift_field field, int64_t *values, size_t count) {
    if (field.type != THRIFT_STRUCT)
        fail(in);
    for (struct thrift_field member = {0}; thrift_next(in, &member);) {
        if ((size_t)member.id < count && member.type <= THRIFT_I64)
            values[member.id] = thrift_get_integer(in, member);
        else
            thrift_skip(in, member);
    }
}
