#include "ingest/schema/convert/rescued_fields.h"

#include "base/escape.h"
#include "ingest/schema/types/render.h"

enum { FEW_FIELDS = 16 };

void rescued_fields_add(struct rescued_fields *rescued_fields, struct scratch *scratch, const char *name,
                        const struct span *values) {
    if (!values)
        return;
    struct rescued_field *rescued_field = arena_alloc(&scratch->arena, sizeof *rescued_field);
    escape_json(&scratch->text, span_of(name));
    buf_append_byte(&scratch->text, ':');
    /* Past a few, searching the names costs more than it saves. */
    rescued_fields->may_repeat |= rescued_fields->count++ > FEW_FIELDS || g_str_equal(name, RESCUED_PATH_KEY);
    for (const struct rescued_field *other = rescued_fields->first; other && !rescued_fields->may_repeat;
         other = other->next)
        rescued_fields->may_repeat = span_equal(other->key, buf_span(&scratch->text));
    *rescued_field = (struct rescued_field){name, scratch_keep_text(scratch), values, NULL};
    *(rescued_fields->last ? &rescued_fields->last->next : &rescued_fields->first) = rescued_field;
    rescued_fields->last = rescued_field;
}

bool rescued_fields_append(struct buf *out, const struct rescued_fields *rescued_fields, size_t row) {
    bool may_repeat = rescued_fields->may_repeat;
    for (const struct rescued_field *rescued_field = rescued_fields->first; rescued_field;
         rescued_field = rescued_field->next) {
        if (rescued_field->values[row].len) {
            buf_append(out, rescued_field->key.data, rescued_field->key.len);
            buf_append(out, rescued_field->values[row].data, rescued_field->values[row].len);
            buf_append_byte(out, ',');
            may_repeat |= rescued_field->values[row].data[0] == '{' || rescued_field->values[row].data[0] == '[';
        }
    }
    return may_repeat;
}

struct span rescued_field_value(struct scratch *scratch, const struct column *column, size_t row) {
    render_json(&scratch->text, NULL, column, row);
    return scratch_keep_text(scratch);
}

struct span *rescued_field_slot(struct scratch *scratch, struct span **rescued_fields, size_t rows, size_t row) {
    if (!*rescued_fields)
        *rescued_fields = arena_alloc(&scratch->arena, rows * sizeof **rescued_fields);
    return &(*rescued_fields)[row];
}

struct span *set_all_aside(struct scratch *scratch, const struct column *column, size_t rows) {
    struct span *rescued_fields = NULL;
    for (size_t row = column_has_values(column, rows) ? 0 : rows; row < rows; row++)
        if (!column_is_null(column, row))
            *rescued_field_slot(scratch, &rescued_fields, rows, row) = rescued_field_value(scratch, column, row);
    return rescued_fields;
}
