#include "ingest/delta/types/string_limits.h"

#include "ingest/delta/types/schema_json.h"

#define DECLARED_TYPE_KEY "__CHAR_VARCHAR_TYPE_STRING"

bool string_limits_apply(const struct field *field) {
    return field->metadata && strstr(field->metadata, "\"" DECLARED_TYPE_KEY "\":");
}

bool string_limits_pad(const struct field *field) {
    AUTO_ARENA arena = {0};
    const char *declared = member_text(field_metadata(field, &arena), DECLARED_TYPE_KEY);
    return declared && g_regex_match_simple("\\bchar\\(", declared, G_REGEX_RAW, 0);
}

static bool skip(const char **at, const char *text) {
    bool is_there = g_str_has_prefix(*at, text);
    *at += is_there ? strlen(text) : 0;
    return is_there;
}

/* Such as `struct<x:varchar(2),y:array<char(2)>>`. */
static bool read_type(const char **at, const struct field *field, struct arena *arena, struct string_limit *limit) {
    if (field->type.kind == TYPE_STRING && (skip(at, "varchar(") || skip(at, "char("))) {
        limit->length = g_ascii_strtoll(*at, (char **)at, 10);
        return limit->length > 0 && skip(at, ")");
    }
    *at += strspn(*at, G_CSET_a_2_z "_");
    if (field->type.kind == TYPE_DECIMAL)
        *at += strspn(*at, "(," G_CSET_DIGITS);
    if (field->type.kind < TYPE_STRUCT || field->is_void)
        return field->type.kind != TYPE_DECIMAL || skip(at, ")");
    limit->children = arena_alloc(arena, (field->child_count + 1) * sizeof *limit->children);
    for (size_t i = 0; i < field->child_count; i++) {
        if (!skip(at, i ? "," : "<"))
            return false;
        if (field->type.kind == TYPE_STRUCT) {
            skip(at, field->children[i]->name);
            *at += strcspn(*at, ":");
            skip(at, ":");
        }
        if (!read_type(at, field->children[i], arena, &limit->children[i]))
            return false;
    }
    return skip(at, ">");
}

bool string_limits_read(const struct field *field, struct arena *arena, struct string_limit *limit) {
    const char *declared = member_text(field_metadata(field, arena), DECLARED_TYPE_KEY);
    return declared && read_type(&declared, field, arena, limit) && !*declared;
}

int64_t string_limits_exceeded(const struct string_limit *limit, const struct field *field, const struct column *column,
                               size_t row) {
    if (column_is_null(column, row))
        return 0;
    if (limit->length) {
        struct span text = column->spans[column_slot(column, row)];
        int64_t characters = 0;
        for (size_t i = 0; (int64_t)text.len > limit->length && i < text.len; i++)
            characters += (text.data[i] & 0xc0) != 0x80;
        return characters > limit->length ? limit->length : 0;
    }
    bool has_entries = field->type.kind > TYPE_STRUCT;
    size_t first = has_entries ? column->offsets[row] : row, end = has_entries ? column->offsets[row + 1] : row + 1;
    int64_t exceeded = 0;
    for (size_t i = 0; !exceeded && limit->children && i < field->child_count; i++)
        for (size_t at = first; !exceeded && at < end; at++)
            exceeded = string_limits_exceeded(&limit->children[i], field->children[i], column->children[i], at);
    return exceeded;
}
