#include "ingest/read/avro/types.h"

#include "base/escape.h"

enum { LONGEST_DECIMAL = 1000 };

static const char *const KIND_NAMES[] = {"null",   "boolean", "int",  "long",  "float", "double", "bytes",
                                         "string", "record",  "enum", "fixed", "array", "map",    "union"};

struct avro_type_parser {
    struct arena *arena;
    GHashTable *named;
    struct error *err;
};

bool avro_json_member(struct json_value object, const char *key, struct arena *arena, struct json_value *value) {
    if (object.tag != TAG_OBJECT)
        return false;
    struct json_walk walk = json_walk_begin(object.text);
    for (struct span name; json_walk_next(&walk, arena, &name, value);)
        if (span_equal(name, span_of(key)))
            return true;
    return false;
}

static const char *text_of(struct arena *arena, struct span text) {
    char *copy = (char *)arena_bytes(arena, text.len + 1);
    *(char *)mempcpy(copy, text.data, text.len) = '\0';
    return copy;
}

static const char *string_member(struct avro_type_parser *parser, struct json_value object, const char *key) {
    struct json_value value;
    bool found = avro_json_member(object, key, parser->arena, &value) && value.tag == TAG_STRING;
    return found ? text_of(parser->arena, value.text) : NULL;
}

/* -1 unless it is a whole number from 0 to INT32_MAX. */
static int count_member(struct avro_type_parser *parser, struct json_value object, const char *key, int fallback) {
    struct json_value value;
    gint64 number;
    if (!avro_json_member(object, key, parser->arena, &value))
        return fallback;
    return g_ascii_string_to_signed(text_of(parser->arena, value.text), 10, 0, INT32_MAX, &number, NULL) ? (int)number
                                                                                                         : -1;
}

static int malformed(struct avro_type_parser *parser, const char *what, struct span text) {
    g_autofree char *excerpt = escape_excerpt(text);
    return error_set(parser->err, ERR_BAD_DATA, "the Avro schema has %s: %s", what, excerpt);
}

static void read_logical(struct avro_type_parser *parser, struct json_value json, struct avro_type *type) {
    static const struct {
        const char *name;
        enum avro_kind kind;
        enum avro_logical logical;
        int scale;
        size_t size;
    } KNOWN[] = {
        {"date", AVRO_INT, LOGICAL_DATE, 0, 0},
        {"time-millis", AVRO_INT, LOGICAL_TIME, 3, 0},
        {"time-micros", AVRO_LONG, LOGICAL_TIME, 6, 0},
        {"timestamp-millis", AVRO_LONG, LOGICAL_TIMESTAMP, 3, 0},
        {"timestamp-micros", AVRO_LONG, LOGICAL_TIMESTAMP, 6, 0},
        {"timestamp-nanos", AVRO_LONG, LOGICAL_TIMESTAMP, 9, 0},
        {"local-timestamp-millis", AVRO_LONG, LOGICAL_LOCAL_TIMESTAMP, 3, 0},
        {"local-timestamp-micros", AVRO_LONG, LOGICAL_LOCAL_TIMESTAMP, 6, 0},
        {"local-timestamp-nanos", AVRO_LONG, LOGICAL_LOCAL_TIMESTAMP, 9, 0},
        {"uuid", AVRO_FIXED, LOGICAL_UUID, 0, 16},
        {"duration", AVRO_FIXED, LOGICAL_DURATION, 0, 12},
    };
    const char *name = string_member(parser, json, "logicalType");
    for (size_t i = 0; name && i < G_N_ELEMENTS(KNOWN); i++) {
        if (strcmp(name, KNOWN[i].name) == 0 && type->kind == KNOWN[i].kind && type->size == KNOWN[i].size) {
            type->logical = KNOWN[i].logical;
            type->scale = KNOWN[i].scale;
        }
    }
    if (g_strcmp0(name, "decimal") != 0 || (type->kind != AVRO_BYTES && type->kind != AVRO_FIXED))
        return;
    int precision = count_member(parser, json, "precision", -1), scale = count_member(parser, json, "scale", 0);
    if (precision > 0 && precision <= LONGEST_DECIMAL && scale >= 0 && scale <= precision) {
        type->logical = LOGICAL_DECIMAL;
        type->precision = precision;
        type->scale = scale;
    }
}

static int parse_type(struct avro_type_parser *parser, struct json_value json, const char *space,
                      const struct avro_type **out);

static int parse_member(struct avro_type_parser *parser, enum avro_kind kind, struct json_value json, const char *space,
                        struct avro_member *member) {
    if (kind == AVRO_UNION) {
        TRY(parse_type(parser, json, space, &member->type));
        return member->type->kind == AVRO_UNION ? malformed(parser, "a union in a union", json.text) : 0;
    }
    if (kind == AVRO_ENUM) {
        member->symbol = json.text;
        return json.tag == TAG_STRING ? 0 : malformed(parser, "a symbol that is not a string", json.text);
    }
    struct json_value value;
    member->name = string_member(parser, json, "name");
    member->has_default = avro_json_member(json, "default", parser->arena, &member->fallback);
    if (avro_json_member(json, "aliases", parser->arena, &value) && value.tag == TAG_ARRAY)
        member->aliases = value.text;
    if (!member->name || !avro_json_member(json, "type", parser->arena, &value))
        return malformed(parser, "a field with no name or type", json.text);
    return parse_type(parser, value, space, &member->type);
}

static int parse_members(struct avro_type_parser *parser, struct json_value list, const char *space,
                         struct avro_type *type) {
    struct json_value item;
    for (struct json_walk walk = json_walk_begin(list.text); json_walk_next(&walk, parser->arena, NULL, &item);)
        type->count++;
    struct avro_member *member = type->members = arena_alloc(parser->arena, type->count * sizeof *member);
    for (struct json_walk walk = json_walk_begin(list.text); json_walk_next(&walk, parser->arena, NULL, &item);)
        TRY(parse_member(parser, type->kind, item, space, member++));
    return 0;
}

static char *full_name(const char *name, const char *space) {
    return strchr(name, '.') || !*space ? g_strdup(name) : g_strconcat(space, ".", name, NULL);
}

static int parse_named(struct avro_type_parser *parser, struct json_value json, const char *space,
                       struct avro_type *type) {
    const char *name = string_member(parser, json, "name"), *own_space = string_member(parser, json, "namespace");
    if (!name)
        return malformed(parser, "a type with no name", json.text);
    char *full = full_name(name, own_space ? own_space : space);
    const char *dot = strrchr(full, '.');
    type->name = arena_strdup(parser->arena, dot ? dot + 1 : full);
    space = text_of(parser->arena, (struct span){(const uint8_t *)full, dot ? (size_t)(dot - full) : 0});
    g_hash_table_replace(parser->named, full, type);
    if (type->kind == AVRO_FIXED) {
        int size = count_member(parser, json, "size", -1);
        type->size = (size_t)size;
        return size < 0 ? malformed(parser, "a fixed with no size", json.text) : 0;
    }
    struct json_value list;
    if (!avro_json_member(json, type->kind == AVRO_ENUM ? "symbols" : "fields", parser->arena, &list) ||
        list.tag != TAG_ARRAY)
        return malformed(parser, "a type with no fields or symbols", json.text);
    return parse_members(parser, list, space, type);
}

static int parse_collection(struct avro_type_parser *parser, struct json_value json, const char *space,
                            struct avro_type *type) {
    struct json_value content;
    if (!avro_json_member(json, type->kind == AVRO_ARRAY ? "items" : "values", parser->arena, &content))
        return malformed(parser, "an array or map of nothing", json.text);
    type->count = 1;
    type->members = arena_alloc(parser->arena, sizeof *type->members);
    return parse_type(parser, content, space, &type->members->type);
}

static int find_named(struct avro_type_parser *parser, const char *name, const char *space,
                      const struct avro_type **out) {
    g_autofree char *full = full_name(name, space);
    *out = g_hash_table_lookup(parser->named, full);
    if (!*out)
        *out = g_hash_table_lookup(parser->named, name);
    return *out ? 0 : malformed(parser, "an unknown type", span_of(name));
}

static int parse_type(struct avro_type_parser *parser, struct json_value json, const char *space,
                      const struct avro_type **out) {
    struct json_value word = json;
    if (json.tag != TAG_STRING && json.tag != TAG_ARRAY && !avro_json_member(json, "type", parser->arena, &word))
        return malformed(parser, "something that is not a type", json.text);
    if (json.tag == TAG_OBJECT && word.tag != TAG_STRING)
        return parse_type(parser, word, space, out);
    enum avro_kind kind = AVRO_UNION;
    if (json.tag != TAG_ARRAY) {
        const char *name = text_of(parser->arena, word.text);
        enum avro_kind limit = json.tag == TAG_OBJECT ? AVRO_UNION : AVRO_RECORD;
        for (kind = AVRO_NULL; kind < limit && strcmp(name, KIND_NAMES[kind]) != 0;)
            kind++;
        if (kind == limit)
            return find_named(parser, name, space, out);
    }
    struct avro_type *type = arena_alloc(parser->arena, sizeof *type);
    *type = (struct avro_type){.kind = kind, .name = KIND_NAMES[kind]};
    *out = type;
    if (kind == AVRO_UNION)
        return parse_members(parser, json, space, type);
    if (kind >= AVRO_ARRAY)
        return parse_collection(parser, json, space, type);
    if (kind >= AVRO_RECORD)
        TRY(parse_named(parser, json, space, type));
    read_logical(parser, json, type);
    return 0;
}

int avro_parse_schema(struct span text, size_t max_depth, struct arena *arena, const struct avro_type **type,
                      struct error *err) {
    g_autoptr(GHashTable) named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct avro_type_parser parser = {arena, named, err};
    struct json_value json;
    if (!json_parse(arena_copy(arena, text), max_depth, arena, &json))
        return malformed(&parser, "text that is not JSON, or is nested deeper than maxNestingDepth", text);
    return parse_type(&parser, json, "", type);
}
