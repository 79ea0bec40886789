#include "ingest/parquet/read/schema.h"

#include "base/escape.h"
#include "ingest/columnar/decimal.h"
#include "ingest/parquet/thrift.h"

struct element {
    struct span name;
    int64_t physical, length, repetition, children, converted, scale, precision, id;
    enum logical logical;
    int64_t bits, unit;
    bool is_signed, utc;
};

struct schema_builder {
    const struct element *next, *end;
    const struct limits *limits;
    struct arena *arena;
    size_t chunk_count;
    struct error *err;
};

static void parse_time_type(struct thrift_in *in, struct element *element) {
    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        if (field.id == 1) {
            element->utc = thrift_get_integer(in, field);
        } else if (field.id == 2 && field.type == THRIFT_STRUCT) {
            for (struct thrift_field unit = {0}; thrift_next(in, &unit); thrift_skip(in, unit))
                element->unit = unit.id;
        } else {
            thrift_skip(in, field);
        }
    }
}

static void parse_logical(struct thrift_in *in, struct element *element) {
    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        element->logical = field.id > 0 && field.id <= LOGICAL_VARIANT ? (enum logical)field.id : LOGICAL_NONE;
        if ((field.id == LOGICAL_TIME || field.id == LOGICAL_TIMESTAMP) && field.type == THRIFT_STRUCT) {
            parse_time_type(in, element);
            continue;
        }
        int64_t numbers[3] = {0};
        thrift_get_numbers(in, field, numbers, G_N_ELEMENTS(numbers));
        if (field.id == LOGICAL_DECIMAL) {
            element->scale = numbers[1];
            element->precision = numbers[2];
        } else if (field.id == LOGICAL_INTEGER) {
            element->bits = numbers[1];
            element->is_signed = numbers[2];
        }
    }
}

static void adopt_converted(struct element *element) {
    static const enum logical logicals[] = {
        [CONVERTED_UTF8] = LOGICAL_STRING,
        [CONVERTED_MAP] = LOGICAL_MAP,
        [CONVERTED_MAP_KEY_VALUE] = LOGICAL_MAP,
        [CONVERTED_LIST] = LOGICAL_LIST,
        [CONVERTED_ENUM] = LOGICAL_ENUM,
        [CONVERTED_DECIMAL] = LOGICAL_DECIMAL,
        [CONVERTED_DATE] = LOGICAL_DATE,
        [CONVERTED_TIME_MILLIS] = LOGICAL_TIME,
        [CONVERTED_TIME_MICROS] = LOGICAL_TIME,
        [CONVERTED_TIMESTAMP_MILLIS] = LOGICAL_TIMESTAMP,
        [CONVERTED_TIMESTAMP_MICROS] = LOGICAL_TIMESTAMP,
        [CONVERTED_JSON] = LOGICAL_JSON,
        [CONVERTED_INTERVAL] = LOGICAL_INTERVAL,
    };
    int64_t converted = element->converted;
    if (converted >= CONVERTED_UINT_8 && converted <= CONVERTED_INT_64) {
        element->logical = LOGICAL_INTEGER;
        element->bits = 8 << (converted - CONVERTED_UINT_8) % 4;
        element->is_signed = converted >= CONVERTED_INT_8;
    } else if ((uint64_t)converted < G_N_ELEMENTS(logicals)) {
        element->logical = logicals[converted];
        element->utc = true;
        bool millis = converted == CONVERTED_TIME_MILLIS || converted == CONVERTED_TIMESTAMP_MILLIS;
        element->unit = millis ? UNIT_MILLIS : UNIT_MICROS;
    }
}

static struct element parse_element(struct thrift_in *in) {
    struct element element = {.physical = -1, .converted = CONVERTED_NONE};
    int64_t *const numbers[] = {
        [1] = &element.physical,  [2] = &element.length, [3] = &element.repetition, [5] = &element.children,
        [6] = &element.converted, [7] = &element.scale,  [8] = &element.precision,  [9] = &element.id};
    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        if ((size_t)field.id < G_N_ELEMENTS(numbers) && numbers[field.id])
            *numbers[field.id] = thrift_get_integer(in, field);
        else if (field.id == 4)
            element.name = thrift_get_binary(in, field);
        else if (field.id == 10 && field.type == THRIFT_STRUCT)
            parse_logical(in, &element);
        else
            thrift_skip(in, field);
    }
    if (element.logical == LOGICAL_NONE)
        adopt_converted(&element);
    return element;
}

static void map_to(struct stored_field *leaf, enum type_kind kind, enum physical_conversion conversion) {
    leaf->type = (struct type){.kind = kind};
    leaf->conversion = conversion;
}

/* An unsigned type becomes the next wider signed one. */
static void map_integer(struct stored_field *leaf, const struct element *element) {
    int64_t bits = element->bits;
    if (leaf->physical == PHYSICAL_INT64 && !element->is_signed) {
        leaf->type = (struct type){TYPE_DECIMAL, 20, 0};
        leaf->conversion = CONVERT_UNSIGNED;
    } else if (leaf->physical == PHYSICAL_INT32 && element->is_signed && (bits == 8 || bits == 16)) {
        map_to(leaf, bits == 8 ? TYPE_BYTE : TYPE_SHORT, CONVERT_SMALL_INTEGER);
    } else if (leaf->physical == PHYSICAL_INT32 && !element->is_signed && bits == 8) {
        map_to(leaf, TYPE_SHORT, CONVERT_SMALL_INTEGER);
    } else if (leaf->physical == PHYSICAL_INT32 && !element->is_signed && bits != 16) {
        map_to(leaf, TYPE_LONG, CONVERT_UNSIGNED);
    }
}

static bool map_decimal(struct stored_field *leaf, const struct element *element) {
    if (element->precision < 1 || element->scale < -MAX_DECIMAL_SCALE || element->scale > MAX_DECIMAL_SCALE)
        return false;
    int64_t precision = MAX(element->precision, element->scale);
    leaf->scale = (int)element->scale;
    map_to(leaf, TYPE_STRING, CONVERT_HUGE_DECIMAL);
    if (precision <= DECIMAL_MAX_PRECISION && element->scale >= 0) {
        leaf->type = (struct type){TYPE_DECIMAL, (uint8_t)precision, (uint8_t)element->scale};
        leaf->conversion = CONVERT_DECIMAL;
    }
    return true;
}

/* An annotation that is unknown, or wrong for the physical type, leaves the physical type. */
static bool map_leaf(struct stored_field *leaf, const struct element *element) {
    static const struct {
        enum type_kind kind;
        size_t size;
    } physicals[] = {{TYPE_BOOLEAN, 0}, {TYPE_INT, 4},    {TYPE_LONG, 8},   {TYPE_TIMESTAMP, 12},
                     {TYPE_FLOAT, 4},   {TYPE_DOUBLE, 8}, {TYPE_BINARY, 0}, {TYPE_BINARY, 0}};
    bool fixed = element->physical == PHYSICAL_FIXED;
    if (element->physical > PHYSICAL_FIXED || (fixed && (element->length < 1 || element->length > INT32_MAX)))
        return false;
    enum physical physical = leaf->physical = (enum physical)element->physical;
    enum logical logical = element->logical;
    leaf->value_size = fixed ? (size_t)element->length : physicals[physical].size;
    leaf->unit = (enum time_unit)element->unit;
    map_to(leaf, physicals[physical].kind, physical == PHYSICAL_INT96 ? CONVERT_INT96 : CONVERT_NONE);
    bool integer = physical == PHYSICAL_INT32 || physical == PHYSICAL_INT64, bytes = physical >= PHYSICAL_BYTES;
    bool known_unit = element->unit >= UNIT_MILLIS && element->unit <= UNIT_NANOS;
    if (logical == LOGICAL_DECIMAL && (integer || bytes))
        return map_decimal(leaf, element);
    if (logical == LOGICAL_INTEGER)
        map_integer(leaf, element);
    else if (bytes && (logical == LOGICAL_STRING || logical == LOGICAL_ENUM || logical == LOGICAL_JSON))
        map_to(leaf, TYPE_STRING, CONVERT_NONE);
    else if (logical == LOGICAL_DATE && physical == PHYSICAL_INT32)
        map_to(leaf, TYPE_DATE, CONVERT_NONE);
    else if (logical == LOGICAL_TIMESTAMP && physical == PHYSICAL_INT64 && known_unit)
        map_to(leaf, element->utc ? TYPE_TIMESTAMP : TYPE_TIMESTAMP_NTZ,
               element->unit == UNIT_MICROS ? CONVERT_NONE : CONVERT_TIMESTAMP);
    else if (logical == LOGICAL_TIME && integer && known_unit)
        map_to(leaf, TYPE_STRING, CONVERT_TIME);
    else if (logical == LOGICAL_UUID && fixed && leaf->value_size == 16)
        map_to(leaf, TYPE_STRING, CONVERT_UUID);
    else if (logical == LOGICAL_INTERVAL && fixed && leaf->value_size == 12)
        map_to(leaf, TYPE_STRING, CONVERT_INTERVAL);
    else if (logical == LOGICAL_FLOAT16 && fixed && leaf->value_size == 2)
        map_to(leaf, TYPE_FLOAT, CONVERT_FLOAT16);
    else if (logical == LOGICAL_NULL)
        map_to(leaf, TYPE_TEXT, CONVERT_NULL);
    return true;
}

static int damaged(struct schema_builder *builder) {
    return error_set(builder->err, ERR_BAD_DATA, "the schema in its Parquet footer is damaged, after %zu columns",
                     builder->chunk_count);
}

static bool is_group(const struct element *element) {
    return element->children > 0 || element->physical < 0;
}

/* Whether the repeated child of a list is the item itself, as old writers had it. */
static bool is_own_item(const struct element *list, const struct element *end) {
    const struct element *repeated = list + 1;
    struct span name = repeated->name, tuple = span_of("_tuple");
    if (repeated->children != 1 || repeated + 1 == end || repeated[1].repetition == REPETITION_REPEATED)
        return true;
    return span_equal(name, span_of("array")) ||
           (name.len == list->name.len + tuple.len &&
            span_equal((struct span){name.data, list->name.len}, list->name) &&
            span_equal((struct span){name.data + list->name.len, tuple.len}, tuple));
}

static struct levels inside(struct levels outer) {
    return (struct levels){outer.definition + 1, outer.repetition + 1, outer.definition + 1};
}

static int build(struct schema_builder *builder, struct levels levels, size_t depth, bool is_item,
                 struct stored_field **out);

static int build_children(struct schema_builder *builder, struct stored_field *parent, int64_t count, size_t depth,
                          bool is_item) {
    if (count < 0 || count > builder->end - builder->next)
        return damaged(builder);
    bool repeats = parent->type.kind != TYPE_STRUCT;
    /* Not in the arena yet: nested groups could each claim all the elements that are left. */
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    for (int64_t i = 0; i < count; i++) {
        struct stored_field *child = NULL;
        TRY(build(builder, repeats ? inside(parent->levels) : parent->levels, depth + 1, is_item, &child));
        if (repeats)
            child->name = parent->type.kind == TYPE_ARRAY ? "element" : i == 0 ? "key" : "value";
        if (child->child_count > 0 || !type_is_nested(child->type))
            g_ptr_array_add(children, child);
    }
    parent->child_count = repeats && children->len < count ? 0 : children->len;
    parent->children = arena_alloc(builder->arena, (parent->child_count + 1) * sizeof *parent->children);
    for (size_t i = 0; i < parent->child_count; i++)
        parent->children[i] = children->pdata[i];
    return 0;
}

/* With `is_item`, the element's repetition has been taken for a list around it. */
static int build(struct schema_builder *builder, struct levels levels, size_t depth, bool is_item,
                 struct stored_field **out) {
    const struct element *element = builder->next;
    if (element == builder->end || (uint64_t)element->repetition > REPETITION_REPEATED)
        return damaged(builder);
    TRY(limits_check_schema(builder->limits, builder->chunk_count + 1, depth, builder->err));
    struct stored_field *field = *out = arena_alloc(builder->arena, sizeof *field);
    AUTO_BUF name = {0};
    escape_invalid_utf8(&name, element->name);
    field->name = arena_strdup(builder->arena, buf_text(&name));
    field->id = element->id;
    field->levels = levels;
    field->levels.definition += element->repetition == REPETITION_OPTIONAL;
    field->type.kind = TYPE_ARRAY;
    if (element->repetition == REPETITION_REPEATED && !is_item)
        return build_children(builder, field, 1, depth, true);
    const struct element *child = ++builder->next;
    if (!is_group(element)) {
        field->chunk = builder->chunk_count++;
        return map_leaf(field, element) ? 0 : damaged(builder);
    }
    bool repeats = element->children == 1 && child < builder->end && child->repetition == REPETITION_REPEATED;
    if (repeats && element->logical == LOGICAL_LIST) {
        bool own_item = is_own_item(element, builder->end);
        builder->next += !own_item;
        return build_children(builder, field, 1, depth, own_item);
    }
    if (repeats && element->logical == LOGICAL_MAP && (child->children == 1 || child->children == 2)) {
        field->type.kind = child->children == 2 ? TYPE_MAP : TYPE_ARRAY;
        builder->next++;
        return build_children(builder, field, child->children, depth, false);
    }
    field->type.kind = TYPE_STRUCT;
    return build_children(builder, field, element->children, depth, false);
}

int stored_schema_parse(struct span elements, const struct limits *limits, struct arena *arena,
                        struct stored_schema *schema, struct error *err) {
    struct thrift_in in = {.rest = elements};
    struct schema_builder builder = {.limits = limits, .arena = arena, .err = err};
    AUTO_BUF parsed = {0};
    size_t count = thrift_get_structs(&in, (struct thrift_field){.type = THRIFT_LIST});
    for (size_t i = 0; i < count && !in.failed; i++) {
        struct element element = parse_element(&in);
        in.failed |= !element.name.data;
        buf_append(&parsed, &element, sizeof element);
    }
    if (in.failed || count == 0)
        return damaged(&builder);
    const struct element *first = (const struct element *)parsed.data;
    builder.next = first + 1;
    builder.end = first + count;
    struct stored_field *root = arena_alloc(arena, sizeof *root);
    *root = (struct stored_field){.name = "", .type = {.kind = TYPE_STRUCT}};
    TRY(build_children(&builder, root, first->children, 0, false));
    *schema = (struct stored_schema){root, builder.chunk_count};
    return builder.next == builder.end ? 0 : damaged(&builder);
}
