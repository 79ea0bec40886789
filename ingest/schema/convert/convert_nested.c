/* Converts columns to structs, arrays and maps. */
#include "base/escape.h"
#include "ingest/schema/convert/conversion.h"
#include "ingest/schema/types/render.h"

static int convert_struct(struct converter *converter, const struct conversion *task, const struct unfolded *parts,
                          struct column *column, struct converted *result, struct error *err) {
    struct scratch *scratch = &converter->scratch;
    struct rescued_fields rescued_fields = {0};
    PROCEED(
        convert_members(converter, task->node, parts, (const struct column **)column->children, &rescued_fields, err));
    for (size_t row = 0; rescued_fields.first && row < task->rows; row++) {
        buf_append_byte(&scratch->text, '{');
        rescued_fields_append(&scratch->text, &rescued_fields, row);
        if (scratch->text.len > 1) {
            scratch->text.data[scratch->text.len - 1] = '}';
            *rescued_field_slot(scratch, &result->rescued_fields, task->rows, row) = scratch_keep_text(scratch);
        }
        scratch->text.len = 0;
    }
    return 0;
}

/* An array's rescued fields keep their positions, with nulls between them; a map's keep their keys. */
static struct span entry_rescued_fields(struct scratch *scratch, const struct column *keys, const struct span *values,
                                        uint32_t first, uint32_t end) {
    AUTO_BUF key = {0};
    while (end > first && !values[end - 1].len)
        end--;
    for (uint32_t entry = first; entry < end; entry++) {
        if (keys && !values[entry].len)
            continue;
        buf_append_byte(&scratch->text, scratch->text.len ? ',' : keys ? '{' : '[');
        if (keys) {
            key.len = 0;
            render_text(&key, NULL, keys, entry);
            escape_json(&scratch->text, buf_span(&key));
            buf_append_byte(&scratch->text, ':');
        }
        struct span value = values[entry].len ? values[entry] : span_of("null");
        buf_append(&scratch->text, value.data, value.len);
    }
    buf_append(&scratch->text, keys ? "}" : "]", end > first);
    return scratch_keep_text(scratch);
}

static bool has_repeated_key(struct scratch *scratch, const struct column *keys, uint32_t first, uint32_t end) {
    enum { FEW_KEYS = 16 };
    if (keys->type.kind == TYPE_TEXT && end - first <= FEW_KEYS) {
        for (uint32_t entry = first; entry < end; entry++)
            for (uint32_t other = first; other < entry; other++)
                if (span_equal(keys->spans[entry], keys->spans[other]))
                    return true;
        return false;
    }
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    bool repeats = false;
    for (uint32_t entry = first; entry < end && !repeats; entry++) {
        render_json(&scratch->text, NULL, keys, entry);
        repeats = !g_hash_table_add(seen, arena_strdup(&scratch->arena, buf_text(&scratch->text)));
        scratch->text.len = 0;
    }
    return repeats;
}

/* A map with a key that is null or repeated cannot be stored, and is rescued whole. */
static struct column *without_bad_maps(struct scratch *scratch, const struct conversion *task, struct column *maps,
                                       struct span **rescued_fields) {
    const struct column *keys = maps->children[0];
    uint32_t *rows = scratch_row_list(scratch, task->rows);
    struct column *kept = NULL;
    size_t taken = 0;
    for (size_t row = 0; row < task->rows; row++) {
        uint32_t first = maps->offsets[row], end = maps->offsets[row + 1];
        rows[row] = (uint32_t)row;
        if (first == end || (keys && !memchr(keys->tags + first, TAG_NULL, end - first) &&
                             !has_repeated_key(scratch, keys, first, end)))
            continue;
        kept = kept ? kept : scratch_own(scratch, column_for_field(task->node->field));
        column_take(kept, maps, rows + taken, row - taken, NULL);
        column_pad(kept, taken = row + 1);
        set_aside(scratch, task, row, rescued_fields);
    }
    if (kept)
        column_take(kept, maps, rows + taken, task->rows - taken, NULL);
    return kept ? kept : maps;
}

static int convert_entries(struct converter *converter, const struct conversion *task, const struct unfolded *parts,
                           struct column *column, struct converted *result, struct error *err) {
    struct scratch *scratch = &converter->scratch;
    bool map = column->type.kind == TYPE_MAP;
    struct converted inner = {0};
    for (size_t i = 0; i < parts->child_count; i++) {
        const struct column *child = parts->children[i];
        struct conversion inner_task = {task->node->inner[map ? INNER_KEY + i : INNER_ELEMENT],
                                        child ? column_expand_nulls(&scratch->arena, child, parts->child_rows) : NULL,
                                        parts->child_rows, parts->naming, task->parser};
        PROCEED(convert_column(converter, &inner_task, &inner, err));
        column->children[i] = (struct column *)inner.column;
        for (size_t entry = 0; map && i == 0 && inner.rescued_fields && entry < parts->child_rows; entry++)
            if (inner.rescued_fields[entry].len)
                column->children[0]->tags[entry] = TAG_NULL;
    }
    column->offsets = (uint32_t *)parts->offsets;
    for (size_t row = 0; inner.rescued_fields && row < task->rows; row++) {
        struct span values = entry_rescued_fields(scratch, map ? parts->children[0] : NULL, inner.rescued_fields,
                                                  parts->offsets[row], parts->offsets[row + 1]);
        if (values.len)
            *rescued_field_slot(scratch, &result->rescued_fields, task->rows, row) = values;
    }
    bool keys_as_read = task->column->type.kind == TYPE_MAP && column->children[0] == parts->children[0];
    if (map && !keys_as_read)
        result->column = without_bad_maps(scratch, task, column, &result->rescued_fields);
    return 0;
}

int convert_nested(struct converter *converter, const struct conversion *task, struct converted *result,
                   struct error *err) {
    struct scratch *scratch = &converter->scratch;
    const struct field *field = task->node->field;
    struct unfolded parts =
        unfold(converter->rules, scratch, task->node, task->column, task->rows, field->type.kind, task->naming);
    struct column *column = nested_column(scratch, field, task->rows);
    const uint8_t *tags = parts.whole->tags;
    bool strays = false;
    for (size_t row = 0; row < task->rows; row++) {
        column->tags[row] = tags[row] == parts.tag;
        strays |= (tags[row] != parts.tag) & (tags[row] != TAG_NULL);
    }
    if (strays)
        PROCEED(check_type(converter, task, err));
    for (size_t row = 0; strays && row < task->rows; row++)
        if (tags[row] != parts.tag && tags[row] != TAG_NULL &&
            (tags[row] != TAG_VALUE || parse_trim((struct json_value){TAG_VALUE, parts.whole->spans[row]}).len))
            set_aside(scratch, task, row, &result->rescued_fields);
    result->column = column;
    if (task->column->type.kind == TYPE_TEXT && !column_has_values(column, task->rows)) {
        result->column = NULL;
        return 0;
    }
    return field->type.kind == TYPE_STRUCT ? convert_struct(converter, task, &parts, column, result, err)
                                           : convert_entries(converter, task, &parts, column, result, err);
}
