#include "ingest/delta/types/schema_json.h"

#include "base/escape.h"

#define SOURCE_NAME_KEY "landfs.sourceName"
#define ORIGIN_KEY "landfs.origin"

static const char *const own_keys[] = {SOURCE_NAME_KEY, ORIGIN_KEY, NULL};

static const char *const type_names[] = {
    [TYPE_TEXT] = "string",   [TYPE_BOOLEAN] = "boolean",     [TYPE_BYTE] = "byte",
    [TYPE_SHORT] = "short",   [TYPE_INT] = "integer",         [TYPE_LONG] = "long",
    [TYPE_FLOAT] = "float",   [TYPE_DOUBLE] = "double",       [TYPE_DECIMAL] = "decimal",
    [TYPE_DATE] = "date",     [TYPE_TIMESTAMP] = "timestamp", [TYPE_TIMESTAMP_NTZ] = "timestamp_ntz",
    [TYPE_STRING] = "string", [TYPE_BINARY] = "binary",       [TYPE_VARIANT] = "variant",
    [TYPE_STRUCT] = "struct", [TYPE_ARRAY] = "array",         [TYPE_MAP] = "map",
};

char *delta_type_name(struct type type) {
    return type.kind == TYPE_DECIMAL ? g_strdup_printf("decimal(%d,%d)", type.precision, type.scale)
                                     : g_strdup(type_names[type.kind]);
}

static bool parse_decimal(const char *arguments, struct type *type) {
    char *end;
    uint64_t precision = g_ascii_strtoull(arguments, &end, 10);
    uint64_t scale = *end == ',' ? g_ascii_strtoull(end + 1, &end, 10) : 0;
    *type = (struct type){TYPE_DECIMAL, precision, scale};
    return g_str_equal(end, ")") && precision >= 1 && precision <= DECIMAL_MAX_PRECISION && scale <= precision;
}

static bool parse_type_name(const char *name, struct type *type) {
    if (g_str_has_prefix(name, "decimal("))
        return parse_decimal(name + strlen("decimal("), type);
    for (enum type_kind kind = TYPE_BOOLEAN; kind <= TYPE_MAP; kind++) {
        if (g_str_equal(name, type_names[kind])) {
            *type = (struct type){.kind = kind, .precision = kind == TYPE_DECIMAL ? 10 : 0};
            return true;
        }
    }
    return false;
}

static int parse_children(struct field *field, struct json_members type, struct error *err);

/* Adds a child to `parent` even if it then fails. */
static int parse_child(struct field *parent, const char *name, struct json_value json, struct arena *arena,
                       struct error *err) {
    struct json_members nested = members_of(json, arena);
    const char *type_name = json.tag == TAG_STRING ? value_text(json, arena) : member_text(nested, "type");
    struct type type;
    if (!name || !type_name)
        return error_set(err, ERR_DAMAGED, "a field of the table's schema has no name or no type");
    if (g_str_equal(type_name, "void")) {
        struct field *field = field_add(parent, field_new(name, (struct type){.kind = TYPE_STRUCT}));
        field->is_void = field->keeps_type = true;
        return 0;
    }
    if (!parse_type_name(type_name, &type))
        return error_set(err, -EOPNOTSUPP, "the column %s has the type %s, which landfs does not support", name,
                         type_name);
    return parse_children(field_add(parent, field_new(name, type)), nested, err);
}

static void parse_metadata(struct field *field, struct json_members metadata) {
    field->source_name = g_strdup(member_text(metadata, SOURCE_NAME_KEY));
    field->origin = g_strdup(member_text(metadata, ORIGIN_KEY));
    AUTO_BUF others = {0};
    append_other_members(&others, metadata, own_keys);
    if (others.len)
        field->metadata = g_strconcat("{", buf_text(&others), "}", NULL);
}

static int parse_children(struct field *field, struct json_members type, struct error *err) {
    if (field->type.kind == TYPE_ARRAY) {
        TRY(parse_child(field, "element", member_value(type, "elementType"), type.arena, err));
        field->children[0]->required = member_is(type, "containsNull", false);
    } else if (field->type.kind == TYPE_MAP) {
        TRY(parse_child(field, "key", member_value(type, "keyType"), type.arena, err));
        TRY(parse_child(field, "value", member_value(type, "valueType"), type.arena, err));
        field->children[0]->required = true;
        field->children[1]->required = member_is(type, "valueContainsNull", false);
    } else if (field->type.kind == TYPE_STRUCT) {
        struct json_members fields = member_members(type, "fields");
        for (size_t i = 0; i < fields.count; i++) {
            struct json_members child = members_of(fields.each[i].value, type.arena);
            TRY(parse_child(field, member_text(child, "name"), member_value(child, "type"), type.arena, err));
            field->children[i]->required = member_is(child, "nullable", false);
            parse_metadata(field->children[i], member_members(child, "metadata"));
        }
    }
    return 0;
}

int schema_from_json(const char *json, struct field **schema, struct error *err) {
    AUTO_ARENA arena = {0};
    struct json_members type;
    if (!members_parse(span_of(json), &arena, &type))
        return error_set(err, ERR_DAMAGED, "the table's schema is not JSON");
    g_autoptr(Field) root = field_new("", (struct type){.kind = TYPE_STRUCT});
    TRY(parse_children(root, type, err));
    *schema = g_steal_pointer(&root);
    return 0;
}

static void append_field(struct buf *out, const struct field *field) {
    buf_append_byte(out, '{');
    append_text_member(out, "name", field->name);
    append_key(out, "type");
    schema_to_json(field, out);
    buf_append_text(out, field->required ? ",\"nullable\":false,\"metadata\":{" : ",\"nullable\":true,\"metadata\":{");
    if (field->source_name)
        append_text_member(out, SOURCE_NAME_KEY, field->source_name);
    if (field->origin)
        append_text_member(out, ORIGIN_KEY, field->origin);
    AUTO_ARENA arena = {0};
    struct json_members others;
    if (field->metadata && members_parse(span_of(field->metadata), &arena, &others))
        append_other_members(out, others, own_keys);
    buf_append_text(out, "}}");
}

void schema_to_json(const struct field *schema, struct buf *out) {
    g_autofree char *name = schema->is_void ? g_strdup("void") : delta_type_name(schema->type);
    if (schema->type.kind < TYPE_STRUCT || schema->is_void) {
        escape_json(out, span_of(name));
        return;
    }
    buf_printf(out, "{\"type\":\"%s\",", name);
    if (schema->type.kind == TYPE_STRUCT) {
        buf_append_text(out, "\"fields\":[");
        for (size_t i = 0; i < schema->child_count; i++) {
            buf_append_text(out, i ? "," : "");
            append_field(out, schema->children[i]);
        }
        buf_append_text(out, "]}");
        return;
    }
    bool map = schema->type.kind == TYPE_MAP;
    buf_append_text(out, map ? "\"keyType\":" : "\"elementType\":");
    schema_to_json(schema->children[0], out);
    if (map) {
        append_key(out, "valueType");
        schema_to_json(schema->children[1], out);
    }
    append_key(out, map ? "valueContainsNull" : "containsNull");
    buf_append_text(out, schema->children[map]->required ? "false}" : "true}");
}
