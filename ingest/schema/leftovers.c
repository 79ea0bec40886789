#include "ingest/schema/leftovers.h"

#include "base/escape.h"
#include "ingest/schema/render.h"

void leftovers_add(struct leftovers *leftovers, struct scratch *scratch, const char *name, const struct span *values) {
    if (!values)
        return;
    struct leftover *leftover = arena_alloc(&scratch->arena, sizeof *leftover);
    escape_json(&scratch->text, span_of(name));
    buf_append_byte(&scratch->text, ':');
    *leftover = (struct leftover){name, scratch_keep_text(scratch), values, NULL};
    *(leftovers->last ? &leftovers->last->next : &leftovers->first) = leftover;
    leftovers->last = leftover;
}

void leftovers_append(struct buf *out, const struct leftovers *leftovers, size_t row) {
    for (const struct leftover *leftover = leftovers->first; leftover; leftover = leftover->next) {
        if (leftover->values[row].len) {
            buf_append(out, leftover->key.data, leftover->key.len);
            buf_append(out, leftover->values[row].data, leftover->values[row].len);
            buf_append_byte(out, ',');
        }
    }
}

struct span leftover_value(struct scratch *scratch, const struct column *column, size_t row) {
    render_json(&scratch->text, NULL, column, row);
    return scratch_keep_text(scratch);
}

struct span *leftover_slot(struct scratch *scratch, struct span **leftovers, size_t rows, size_t row) {
    if (!*leftovers)
        *leftovers = arena_alloc(&scratch->arena, rows * sizeof **leftovers);
    return &(*leftovers)[row];
}

struct span *set_all_aside(struct scratch *scratch, const struct column *column, size_t rows) {
    struct span *leftovers = NULL;
    for (size_t row = column_has_values(column, rows) ? 0 : rows; row < rows; row++)
        if (!column_is_null(column, row))
            *leftover_slot(scratch, &leftovers, rows, row) = leftover_value(scratch, column, row);
    return leftovers;
}
