#include "ingest/read/orc/types.h"

#include "base/escape.h"
#include "ingest/read/orc/protobuf.h"

#include <inttypes.h>

enum { KIND = 1, SUBTYPES, NAMES, PRECISION = 5, SCALE, ATTRIBUTES, UNDECLARED_SCALE = 18 };

struct orc_type_builder {
    struct span messages;
    const struct limits *limits;
    struct orc_types *types;
    size_t leaves;
    struct error *err;
};

static int damaged(struct orc_type_builder *builder) {
    return error_set(builder->err, ERR_BAD_DATA, "the schema in its ORC footer is damaged, after %u types",
                     builder->types->columns->len);
}

static int map_type(struct orc_type_builder *builder, const uint64_t *numbers, struct type *type) {
    static const enum type_kind kinds[] = {
        TYPE_BOOLEAN, TYPE_BYTE,   TYPE_SHORT,         TYPE_INT,    TYPE_LONG,      TYPE_FLOAT,  TYPE_DOUBLE,
        TYPE_STRING,  TYPE_BINARY, TYPE_TIMESTAMP_NTZ, TYPE_ARRAY,  TYPE_MAP,       TYPE_STRUCT, TYPE_STRUCT,
        TYPE_DECIMAL, TYPE_DATE,   TYPE_STRING,        TYPE_STRING, TYPE_TIMESTAMP, TYPE_BINARY, TYPE_BINARY};
    if (numbers[KIND] >= G_N_ELEMENTS(kinds))
        return error_set(builder->err, ERR_BAD_DATA, "its ORC type number %" PRIu64 " is not supported", numbers[KIND]);
    *type = (struct type){.kind = kinds[numbers[KIND]]};
    if (type->kind != TYPE_DECIMAL)
        return 0;
    if (numbers[PRECISION] > DECIMAL_MAX_PRECISION || numbers[SCALE] > numbers[PRECISION])
        return damaged(builder);
    type->precision = numbers[PRECISION] ? (uint8_t)numbers[PRECISION] : DECIMAL_MAX_PRECISION;
    type->scale = numbers[PRECISION] ? (uint8_t)numbers[SCALE] : UNDECLARED_SCALE;
    return 0;
}

/* Spark stores its instants as local times and its local times as numbers, and notes that in an attribute. */
static void adopt_spark_type(struct span message, struct type *type) {
    for (struct proto fields = {.rest = message}; proto_next(&fields);) {
        struct span texts[3] = {0};
        for (struct proto pair = {.rest = fields.bytes}; fields.id == ATTRIBUTES && proto_next(&pair);)
            texts[pair.id < 3 ? pair.id : 0] = pair.bytes;
        if (!span_equal(texts[1], span_of("spark.sql.catalyst.type")))
            continue;
        if (type->kind == TYPE_TIMESTAMP_NTZ && span_equal(texts[2], span_of("timestamp")))
            type->kind = TYPE_TIMESTAMP;
        else if (type->kind == TYPE_LONG && span_equal(texts[2], span_of("timestamp_ntz")))
            type->kind = TYPE_TIMESTAMP_NTZ;
    }
}

static bool name_child(enum orc_kind kind, size_t index, struct proto *names, struct buf *name) {
    name->len = 0;
    if (kind == ORC_LIST || kind == ORC_MAP)
        buf_append_text(name, kind == ORC_LIST ? "element" : index == 0 ? "key" : "value");
    while (kind == ORC_STRUCT && proto_next(names)) {
        if (names->id == NAMES) {
            escape_invalid_utf8(name, names->bytes);
            return true;
        }
    }
    return kind != ORC_STRUCT;
}

static int build(struct orc_type_builder *builder, const struct column_place *parent, const char *name, size_t depth);

static int build_children(struct orc_type_builder *builder, struct orc_column *column, struct span message,
                          size_t depth) {
    AUTO_BUF ids = {0};
    AUTO_BUF name = {0};
    struct proto fields = {.rest = message}, names = fields;
    while (proto_next(&fields))
        if (fields.id == SUBTYPES)
            proto_append_numbers(&fields, &ids);
    size_t count = ids.len / sizeof(uint64_t), needed = column->kind == ORC_LIST ? 1 : column->kind == ORC_MAP ? 2 : 0;
    if (fields.failed || (column->place.column->type.kind != TYPE_STRUCT && count != needed))
        return damaged(builder);
    column->children = g_new(struct orc_column *, count);
    for (size_t i = 0; i < count; i++) {
        guint id = builder->types->columns->len;
        if (load64(ids.data + i * sizeof(uint64_t)) != id || !name_child(column->kind, i, &names, &name))
            return damaged(builder);
        TRY(build(builder, &column->place, buf_text(&name), depth + 1));
        column->children[column->child_count++] = builder->types->columns->pdata[id];
    }
    return 0;
}

static int build(struct orc_type_builder *builder, const struct column_place *parent, const char *name, size_t depth) {
    uint64_t len, numbers[SCALE + 1] = {0};
    struct span message;
    struct type type = {0};
    if (!varint_take(&builder->messages, &len) || !span_take(&builder->messages, len, &message) ||
        !proto_numbers(message, numbers, G_N_ELEMENTS(numbers)))
        return damaged(builder);
    TRY(map_type(builder, numbers, &type));
    adopt_spark_type(message, &type);
    struct orc_types *types = builder->types;
    struct orc_column *column = g_new0(struct orc_column, 1);
    g_ptr_array_add(types->columns, column);
    column->kind = (enum orc_kind)numbers[KIND];
    types->has_local_times |= column->kind == ORC_TIMESTAMP;
    if (!parent && column->kind == ORC_STRUCT) {
        column->place = types->root;
    } else {
        column->place.parent = parent ? parent : &types->root;
        column->place.column = column_add(column->place.parent->column, column_new(name, type));
    }
    TRY(limits_check_schema(builder->limits, builder->leaves + (parent != NULL), depth, builder->err));
    TRY(build_children(builder, column, message, depth));
    builder->leaves += column->child_count == 0;
    return 0;
}

int orc_types_parse(struct span messages, const struct limits *limits, struct orc_types *types, struct error *err) {
    types->columns = g_ptr_array_new();
    types->root.column = column_new("", (struct type){.kind = TYPE_STRUCT});
    struct orc_type_builder builder = {.messages = messages, .limits = limits, .types = types, .err = err};
    TRY(build(&builder, NULL, "value", 0));
    return builder.messages.len == 0 ? 0 : damaged(&builder);
}

void orc_types_clear(struct orc_types *types) {
    for (guint i = 0; types->columns && i < types->columns->len; i++) {
        struct orc_column *column = types->columns->pdata[i];
        for (size_t kind = 0; kind < ORC_STREAM_KINDS; kind++)
            run_reader_free(&column->streams[kind]);
        buf_free(&column->dictionary);
        buf_free(&column->branches);
        g_free(column->children);
        g_free(column);
    }
    g_clear_pointer(&types->columns, g_ptr_array_unref);
    column_free(types->root.column);
    *types = (struct orc_types){0};
}
