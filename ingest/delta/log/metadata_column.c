#include "ingest/delta/log/metadata_column.h"

#include "ingest/delta/sql/scan_plan.h"

bool is_metadata_column(const struct field *field) {
    return !field->origin && field_find(field, DELIVERY_ID_FIELD) >= 0 && field_find(field, "file_path") >= 0 &&
           field_find(field, "row_index") >= 0 && field_find(field, "ingest_time") >= 0;
}

const char *origin_expression(const struct delta_table *table, const struct field *schema, const char *name,
                              struct arena *arena) {
    ssize_t place = field_find(schema, table->metadata_column);
    for (size_t i = 0; place < 0 && i < schema->child_count; i++)
        place = is_metadata_column(schema->children[i]) ? (ssize_t)i : -1;
    ssize_t member = place < 0 ? -1 : field_find(schema->children[place], name);
    enum type_kind kind = g_str_equal(name, "row_index") ? TYPE_LONG : TYPE_STRING;
    if (member < 0 || schema->children[place]->children[member]->type.kind != kind)
        return "NULL";
    AUTO_BUF text = {0};
    append_quoted_name(&text, schema->children[place]->name);
    return arena_printf(arena, "%s.%s", buf_text(&text), name);
}
