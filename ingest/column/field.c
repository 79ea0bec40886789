#include "ingest/column/field.h"

struct field *field_new(const char *name, struct type type) {
    struct field *field = g_new(struct field, 1);
    *field = (struct field){.name = g_strdup(name), .type = type};
    if (type.kind == TYPE_VARIANT) {
        field_add(field, field_new("metadata", (struct type){.kind = TYPE_BINARY}))->required = true;
        field_add(field, field_new("value", (struct type){.kind = TYPE_BINARY}))->required = true;
    }
    return field;
}

struct field *field_copy(const struct field *field) {
    struct field *copy = g_new(struct field, 1);
    *copy = (struct field){
        .name = g_strdup(field->name),
        .source_name = g_strdup(field->source_name),
        .origin = g_strdup(field->origin),
        .metadata = g_strdup(field->metadata),
        .type = field->type,
        .required = field->required,
        .keeps_type = field->keeps_type,
        .is_void = field->is_void,
        .is_outline = field->is_outline,
        .id = field->id,
    };
    for (size_t i = 0; i < field->child_count; i++)
        field_add(copy, field_copy(field->children[i]));
    return copy;
}

void field_free(struct field *field) {
    if (!field)
        return;
    for (size_t i = 0; i < field->child_count; i++)
        field_free(field->children[i]);
    g_free(field->children);
    g_free(field->name);
    g_free(field->source_name);
    g_free(field->origin);
    g_free(field->metadata);
    g_free(field);
}

struct field *field_add(struct field *parent, struct field *child) {
    parent->children = g_renew(struct field *, parent->children, parent->child_count + 1);
    return parent->children[parent->child_count++] = child;
}

ssize_t field_find(const struct field *parent, const char *name) {
    for (size_t i = 0; i < parent->child_count; i++)
        if (g_str_equal(parent->children[i]->name, name))
            return (ssize_t)i;
    return -1;
}

const struct field *field_find_source(const struct field *parent, const char *name) {
    for (size_t i = 0; i < parent->child_count; i++) {
        const struct field *child = parent->children[i];
        if (g_ascii_strcasecmp(child->source_name ? child->source_name : child->name, name) == 0)
            return child;
    }
    return NULL;
}

bool field_equal(const struct field *a, const struct field *b) {
    if (!g_str_equal(a->name, b->name) || !type_equal(a->type, b->type) || a->child_count != b->child_count)
        return false;
    for (size_t i = 0; i < a->child_count; i++)
        if (!field_equal(a->children[i], b->children[i]))
            return false;
    return true;
}

const char *type_kind_name(enum type_kind kind) {
    static const char *const names[] = {
        [TYPE_TEXT] = "STRING",
        [TYPE_BOOLEAN] = "BOOLEAN",
        [TYPE_BYTE] = "TINYINT",
        [TYPE_SHORT] = "SMALLINT",
        [TYPE_INT] = "INT",
        [TYPE_LONG] = "BIGINT",
        [TYPE_FLOAT] = "FLOAT",
        [TYPE_DOUBLE] = "DOUBLE",
        [TYPE_DECIMAL] = "DECIMAL",
        [TYPE_DATE] = "DATE",
        [TYPE_TIMESTAMP] = "TIMESTAMP",
        [TYPE_TIMESTAMP_NTZ] = "TIMESTAMP_NTZ",
        [TYPE_STRING] = "STRING",
        [TYPE_BINARY] = "BINARY",
        [TYPE_VARIANT] = "VARIANT",
        [TYPE_STRUCT] = "STRUCT",
        [TYPE_ARRAY] = "ARRAY",
        [TYPE_MAP] = "MAP",
    };
    return names[kind];
}

void field_describe_type(const struct field *field, struct buf *out) {
    buf_append_text(out, field->is_void ? "VOID" : type_kind_name(field->type.kind));
    if (field->type.kind == TYPE_DECIMAL)
        buf_printf(out, "(%d,%d)", field->type.precision, field->type.scale);
    if (field->type.kind < TYPE_STRUCT || field->is_void)
        return;
    buf_append_byte(out, '<');
    for (size_t i = 0; i < field->child_count; i++) {
        buf_append_text(out, i ? ", " : "");
        if (field->type.kind == TYPE_STRUCT)
            buf_printf(out, "%s: ", field->children[i]->name);
        field_describe_type(field->children[i], out);
    }
    buf_append_byte(out, '>');
}
