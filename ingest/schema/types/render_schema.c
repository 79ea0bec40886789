#include "ingest/schema/types/render.h"

#include "base/escape.h"

enum { INDENT = 2, GAP = 2, WIDEST_ALIGNED = 48 };

struct schema_line {
    const struct field *field;
    char *name, *type;
};

/* The struct whose fields are listed under this one, if any, with the type that leads to it in `type`. */
static const struct field *describe_outline(const struct field *field, struct buf *type) {
    if (field->type.kind == TYPE_STRUCT && !field->is_void) {
        buf_append_text(type, type_kind_name(TYPE_STRUCT));
        return field;
    }
    if (field->type.kind != TYPE_ARRAY && field->type.kind != TYPE_MAP) {
        field_describe_type(field, type);
        return NULL;
    }
    buf_printf(type, "%s<", type_kind_name(field->type.kind));
    if (field->type.kind == TYPE_MAP) {
        field_describe_type(field->children[0], type);
        buf_append_text(type, ", ");
    }
    const struct field *inner = describe_outline(field->children[field->child_count - 1], type);
    buf_append_byte(type, '>');
    return inner;
}

static char *printable(int indent, struct span text) {
    struct buf out = {0};
    buf_printf(&out, "%*s", indent, "");
    escape_printable(&out, text);
    return (char *)buf_text(&out);
}

static void list_fields(GArray *lines, const struct field *parent, int indent) {
    for (size_t i = 0; i < parent->child_count; i++) {
        const struct field *field = parent->children[i];
        AUTO_BUF type = {0};
        const struct field *inner = describe_outline(field, &type);
        buf_append_text(&type, field->required ? " NOT NULL" : "");
        struct schema_line line = {field, printable(indent, span_of(field->name)), printable(0, buf_span(&type))};
        g_array_append_val(lines, line);
        if (inner)
            list_fields(lines, inner, indent + INDENT);
    }
}

static int width_of(const char *text) {
    return (int)MIN(g_utf8_strlen(text, -1), WIDEST_ALIGNED);
}

static void render_line(struct buf *out, const struct schema_line *line, int name_width, int type_width) {
    const struct field *field = line->field;
    buf_printf(out, "%s%*s%s", line->name, name_width - width_of(line->name) + GAP, "", line->type);
    if (field->source_name || field->origin)
        buf_printf(out, "%*s", type_width - width_of(line->type) + GAP, "");
    if (field->source_name) {
        buf_append_text(out, "called \"");
        escape_printable(out, span_of(field->source_name));
        buf_append_text(out, field->origin ? "\", " : "\"");
    }
    if (field->origin) {
        buf_append_text(out, "from ");
        escape_printable(out, span_of(field->origin));
    }
    buf_append_byte(out, '\n');
}

void render_schema(struct buf *out, const struct field *schema) {
    g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof(struct schema_line));
    list_fields(array, schema, 0);
    struct schema_line *lines = (struct schema_line *)array->data;
    int name_width = 0, type_width = 0;
    for (size_t i = 0; i < array->len; i++) {
        name_width = MAX(name_width, width_of(lines[i].name));
        type_width = MAX(type_width, width_of(lines[i].type));
    }
    for (size_t i = 0; i < array->len; i++) {
        render_line(out, &lines[i], name_width, type_width);
        g_free(lines[i].name);
        g_free(lines[i].type);
    }
}
