/* Converts columns to strings, binaries and variants. */
#include "ingest/json/variant.h"
#include "ingest/schema/convert/conversion.h"
#include "ingest/simd/utf8.h"

void convert_to_string(struct scratch *scratch, const struct conversion *task, struct converted *result) {
    if (task->column->type.kind != TYPE_BINARY) {
        result->column = column_as_text(scratch, task->column, task->rows);
        return;
    }
    struct column *strings = arena_column(&scratch->arena, task->node->field->type, task->rows);
    strings->spans = task->column->spans;
    for (size_t row = 0; row < task->rows; row++) {
        bool present = task->column->tags[row] != TAG_NULL;
        strings->tags[row] = present && utf8_is_valid(strings->spans[row]) ? TAG_VALUE : TAG_NULL;
        if (present && strings->tags[row] == TAG_NULL)
            set_aside(scratch, task, row, &result->rescued_fields);
    }
    result->column = strings;
}

/* GLib skips what is not base64, so its result is checked by length. */
static bool decode_base64(struct arena *arena, struct span text, struct span *bytes) {
    size_t padding = 0;
    while (padding < MIN(text.len, 2) && text.data[text.len - 1 - padding] == '=')
        padding++;
    uint8_t *decoded = arena_bytes(arena, text.len / 4 * 3 + 3);
    gint state = 0;
    guint saved = 0;
    *bytes = (struct span){decoded, g_base64_decode_step((const char *)text.data, text.len, decoded, &state, &saved)};
    return text.len % 4 == 0 && bytes->len == text.len / 4 * 3 - padding &&
           (text.len == 0 || !memchr(text.data, '=', text.len - padding));
}

void convert_to_binary(struct scratch *scratch, const struct conversion *task, struct converted *result) {
    const struct column *text = column_as_text(scratch, task->column, task->rows);
    struct column *binaries = arena_column(&scratch->arena, task->node->field->type, task->rows);
    for (size_t row = 0; row < task->rows; row++) {
        enum tag tag = text->tags[row];
        if (tag == TAG_VALUE)
            binaries->spans[row] = text->spans[row];
        bool fits = tag == TAG_VALUE ||
                    (tag == TAG_STRING && decode_base64(&scratch->arena, text->spans[row], &binaries->spans[row]));
        binaries->tags[row] = fits ? TAG_VALUE : TAG_NULL;
        if (!fits && tag != TAG_NULL)
            set_aside(scratch, task, row, &result->rescued_fields);
    }
    result->column = binaries;
}

void convert_to_variant(struct converter *converter, const struct conversion *task, struct converted *result) {
    struct scratch *scratch = &converter->scratch;
    const struct column *text = column_as_text(scratch, task->column, task->rows);
    text = task->naming == NAMING_HEADER ? cells_as_json(converter->rules, scratch, text, task->rows) : text;
    struct column *variants = nested_column(scratch, task->node->field, task->rows), **halves = variants->children;
    for (size_t i = 0; i < variants->child_count; i++) {
        halves[i] = arena_column(&scratch->arena, (struct type){.kind = TYPE_BINARY}, task->rows);
        halves[i]->tags = variants->tags;
    }
    if (!converter->variants)
        converter->variants = variant_encoder_new();
    for (size_t row = 0; row < task->rows; row++) {
        bool present = text->tags[row] != TAG_NULL;
        bool fits =
            present && variant_encode(converter->variants, (struct json_value){text->tags[row], text->spans[row]},
                                      &scratch->arena, &halves[0]->spans[row], &halves[1]->spans[row]);
        variants->tags[row] = fits ? TAG_VALUE : TAG_NULL;
        if (present && !fits)
            set_aside(scratch, task, row, &result->rescued_fields);
    }
    result->column = variants;
}
