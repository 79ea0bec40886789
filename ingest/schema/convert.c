#include "ingest/schema/convert.h"

#include "base/escape.h"
#include "ingest/json/variant.h"
#include "ingest/schema/evidence.h"
#include "ingest/schema/render.h"
#include "ingest/schema/survey.h"
#include "ingest/schema/widen.h"
#include "ingest/simd/utf8.h"

struct task {
    const struct node *node;
    const struct column *column;
    size_t rows;
    enum naming naming;
    struct parser *parser;
};

void converter_init(struct converter *converter, const struct rules *rules, const struct full_plan *plan) {
    *converter = (struct converter){
        .rules = rules,
        .cells = {.notation = rules->notation},
        .plain = {.notation = notation_plain(&rules->notation)},
        .mappings = g_new0(struct mapping, plan->node_count),
        .mapping_count = plan->node_count,
    };
}

void converter_clear(struct converter *converter) {
    for (size_t i = 0; i < converter->mapping_count; i++)
        mapping_clear(&converter->mappings[i]);
    g_free(converter->mappings);
    g_clear_pointer(&converter->variants, variant_encoder_free);
    parser_clear(&converter->cells);
    parser_clear(&converter->plain);
    scratch_free(&converter->scratch);
}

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

static struct span *leftover_slot(struct scratch *scratch, struct span **leftovers, size_t rows, size_t row) {
    if (!*leftovers)
        *leftovers = arena_alloc(&scratch->arena, rows * sizeof **leftovers);
    return &(*leftovers)[row];
}

static void set_aside(struct scratch *scratch, const struct task *task, size_t row, struct span **leftovers) {
    *leftover_slot(scratch, leftovers, task->rows, row) = leftover_value(scratch, task->column, row);
}

static struct span *set_all_aside(struct scratch *scratch, const struct column *column, size_t rows) {
    struct span *leftovers = NULL;
    for (size_t row = column_has_values(column, rows) ? 0 : rows; row < rows; row++)
        if (!column_is_null(column, row))
            *leftover_slot(scratch, &leftovers, rows, row) = leftover_value(scratch, column, row);
    return leftovers;
}

/* Whether a survey that had this column would have given the node another type. */
static int check_type(const struct converter *converter, const struct task *task, struct error *err) {
    const struct rules *rules = converter->rules;
    const struct node *node = task->node;
    struct evidence evidence = node->evidence;
    evidence_note(&evidence, rules, task->parser, node, task->column, task->rows, task->naming);
    struct field needed = {.type = evidence_type(&evidence, rules, node)};
    if (type_equal(needed.type, node->field->type))
        return 0;
    if (!rules->options->fail_on_widened_fields || (!node->committed && !node_is_declared(node)))
        return SHAPE_OUTGROWN;
    AUTO_BUF type = {0};
    field_describe_type(&needed, &type);
    return error_set(err, ERR_BAD_DATA, "the column %s would have to become %s, and failOnWidenedFields is set",
                     node->field->name, buf_text(&type));
}

static void convert_to_string(struct scratch *scratch, const struct task *task, struct converted *result) {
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
            set_aside(scratch, task, row, &result->leftovers);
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

static void convert_to_binary(struct scratch *scratch, const struct task *task, struct converted *result) {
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
            set_aside(scratch, task, row, &result->leftovers);
    }
    result->column = binaries;
}

static struct column *nested_column(struct scratch *scratch, const struct field *field, size_t rows) {
    struct column *column = arena_column(&scratch->arena, field->type, rows);
    column->child_count = field->child_count;
    column->children = arena_alloc(&scratch->arena, field->child_count * sizeof *column->children);
    return column;
}

static void convert_to_variant(struct converter *converter, const struct task *task, struct converted *result) {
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
            set_aside(scratch, task, row, &result->leftovers);
    }
    result->column = variants;
}

/* A typed value goes through its text, which is the one test of whether another type holds it. */
static int convert_by_parsing(struct converter *converter, const struct task *task, struct converted *result,
                              struct error *err) {
    struct scratch *scratch = &converter->scratch;
    enum type_kind kind = task->column->type.kind;
    struct parser *parser = kind == TYPE_TEXT || kind == TYPE_STRING ? task->parser : &converter->plain;
    const struct column *text = column_as_text(scratch, task->column, task->rows);
    struct column *column = arena_column(&scratch->arena, task->node->field->type, task->rows);
    uint32_t *misfits = scratch_row_list(scratch, task->rows);
    size_t count = parse_column(
        parser, kind == TYPE_TEXT ? node_footing(task->node) : MAX(node_footing(task->node), FOOTING_SETTLED), text,
        column, misfits);
    if (count)
        PROCEED(check_type(converter, task, err));
    for (size_t i = 0; i < count; i++)
        set_aside(scratch, task, misfits[i], &result->leftovers);
    result->column = column;
    return 0;
}

static int convert_column(struct converter *converter, const struct task *task, struct converted *result,
                          struct error *err);

static int convert_struct(struct converter *converter, const struct task *task, const struct unfolded *parts,
                          struct column *column, struct converted *result, struct error *err) {
    struct scratch *scratch = &converter->scratch;
    struct leftovers leftovers = {0};
    PROCEED(convert_members(converter, task->node, parts, (const struct column **)column->children, &leftovers, err));
    for (size_t row = 0; leftovers.first && row < task->rows; row++) {
        buf_append_byte(&scratch->text, '{');
        leftovers_append(&scratch->text, &leftovers, row);
        if (scratch->text.len > 1) {
            scratch->text.data[scratch->text.len - 1] = '}';
            *leftover_slot(scratch, &result->leftovers, task->rows, row) = scratch_keep_text(scratch);
        }
        scratch->text.len = 0;
    }
    return 0;
}

/* An array's leftovers keep their positions, with nulls between them; a map's keep their keys. */
static struct span entry_leftovers(struct scratch *scratch, const struct column *keys, const struct span *values,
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
static struct column *without_bad_maps(struct scratch *scratch, const struct task *task, struct column *maps,
                                       struct span **leftovers) {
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
        set_aside(scratch, task, row, leftovers);
    }
    if (kept)
        column_take(kept, maps, rows + taken, task->rows - taken, NULL);
    return kept ? kept : maps;
}

static int convert_entries(struct converter *converter, const struct task *task, const struct unfolded *parts,
                           struct column *column, struct converted *result, struct error *err) {
    struct scratch *scratch = &converter->scratch;
    bool map = column->type.kind == TYPE_MAP;
    struct converted inner = {0};
    for (size_t i = 0; i < parts->child_count; i++) {
        const struct column *child = parts->children[i];
        struct task inner_task = {task->node->inner[map ? INNER_KEY + i : INNER_ELEMENT],
                                  child ? column_spread(&scratch->arena, child, parts->child_rows) : NULL,
                                  parts->child_rows, parts->naming, task->parser};
        PROCEED(convert_column(converter, &inner_task, &inner, err));
        column->children[i] = (struct column *)inner.column;
        for (size_t entry = 0; map && i == 0 && inner.leftovers && entry < parts->child_rows; entry++)
            if (inner.leftovers[entry].len)
                column->children[0]->tags[entry] = TAG_NULL;
    }
    column->offsets = (uint32_t *)parts->offsets;
    for (size_t row = 0; inner.leftovers && row < task->rows; row++) {
        struct span values = entry_leftovers(scratch, map ? parts->children[0] : NULL, inner.leftovers,
                                             parts->offsets[row], parts->offsets[row + 1]);
        if (values.len)
            *leftover_slot(scratch, &result->leftovers, task->rows, row) = values;
    }
    bool keys_as_read = task->column->type.kind == TYPE_MAP && column->children[0] == parts->children[0];
    if (map && !keys_as_read)
        result->column = without_bad_maps(scratch, task, column, &result->leftovers);
    return 0;
}

static int convert_nested(struct converter *converter, const struct task *task, struct converted *result,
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
            set_aside(scratch, task, row, &result->leftovers);
    result->column = column;
    if (task->column->type.kind == TYPE_TEXT && !column_has_values(column, task->rows)) {
        result->column = NULL;
        return 0;
    }
    return field->type.kind == TYPE_STRUCT ? convert_struct(converter, task, &parts, column, result, err)
                                           : convert_entries(converter, task, &parts, column, result, err);
}

static int convert_column(struct converter *converter, const struct task *task, struct converted *result,
                          struct error *err) {
    *result = (struct converted){task->column, NULL};
    if (!task->column)
        return 0;
    struct type from = task->column->type, to = task->node->field->type;
    if (from.kind == TYPE_TEXT ? evidence_is_provisional(converter->rules, task->node, task->naming)
                               : !type_equal(from, to) || node_is_open(task->node))
        PROCEED(check_type(converter, task, err));
    if (to.kind >= TYPE_STRUCT && !task->column->constant)
        return convert_nested(converter, task, result, err);
    if (type_equal(from, to) || (from.kind == TYPE_TEXT && to.kind == TYPE_STRING))
        return 0;
    if (type_widens(from, to)) {
        result->column = widen_flat(task->column, task->rows, to, &converter->scratch.arena);
        return 0;
    }
    struct task spread = *task;
    spread.column = column_spread(&converter->scratch.arena, task->column, task->rows);
    if (to.kind >= TYPE_STRUCT)
        return convert_nested(converter, &spread, result, err);
    if (to.kind == TYPE_STRING)
        convert_to_string(&converter->scratch, &spread, result);
    else if (to.kind == TYPE_BINARY)
        convert_to_binary(&converter->scratch, &spread, result);
    else if (to.kind == TYPE_VARIANT)
        convert_to_variant(converter, &spread, result);
    else
        return convert_by_parsing(converter, &spread, result, err);
    return 0;
}

int convert_constant(struct converter *converter, const struct node *node, const struct column *value, size_t rows,
                     struct converted *result, struct error *err) {
    struct task task = {node, value, 1, NAMING_HEADER, &converter->plain};
    PROCEED(convert_column(converter, &task, result, err));
    if (result->leftovers || type_is_nested(node->field->type)) {
        task.rows = rows;
        return convert_column(converter, &task, result, err);
    }
    struct column *constant = arena_alloc(&converter->scratch.arena, sizeof *constant);
    *constant = *result->column;
    constant->constant = true;
    constant->length = rows;
    result->column = constant;
    return 0;
}

/* In each row the first spelling that has a value fills the column, and the others' values are rescued. */
static int convert_spellings(struct converter *converter, struct task task, const struct unfolded *parts,
                             const struct mapping *mapping, int leader, const struct column **child,
                             struct leftovers *leftovers, struct error *err) {
    struct scratch *scratch = &converter->scratch;
    struct column *merged = arena_column(&scratch->arena, (struct type){.kind = TYPE_TEXT}, task.rows);
    int *suppliers = arena_alloc(&scratch->arena, task.rows * sizeof *suppliers);
    memset(merged->tags, TAG_NULL, task.rows);
    for (int i = leader; i != MATCH_NONE; i = mapping->next_spellings[i]) {
        const struct column *text = column_as_text(scratch, parts->children[i], task.rows);
        for (size_t row = 0; row < task.rows; row++) {
            if (merged->tags[row] == TAG_NULL && text->tags[row] != TAG_NULL) {
                merged->tags[row] = text->tags[row];
                merged->spans[row] = text->spans[row];
                suppliers[row] = i;
            }
        }
    }
    struct converted converted;
    task.column = merged;
    PROCEED(convert_column(converter, &task, &converted, err));
    *child = converted.column;
    for (int i = leader; i != MATCH_NONE; i = mapping->next_spellings[i]) {
        struct span *values = NULL;
        task.column = parts->children[i];
        for (size_t row = 0; row < task.rows; row++) {
            if (column_is_null(task.column, row))
                continue;
            if (suppliers[row] != i)
                set_aside(scratch, &task, row, &values);
            else if (converted.leftovers && converted.leftovers[row].len)
                *leftover_slot(scratch, &values, task.rows, row) = converted.leftovers[row];
        }
        leftovers_add(leftovers, scratch, mapping->labels[i], values);
    }
    return 0;
}

int convert_members(struct converter *converter, const struct node *node, const struct unfolded *parts,
                    const struct column **children, struct leftovers *leftovers, struct error *err) {
    const struct rules *rules = converter->rules;
    struct scratch *scratch = &converter->scratch;
    struct mapping *mapping = &converter->mappings[node->id];
    mapping_update(mapping, node, parts->children, parts->child_count, parts->naming,
                   rules->options->reader_case_sensitive);
    for (size_t i = 0; i < parts->child_count; i++) {
        if (mapping->members[i] != MATCH_NONE || is_left_out(rules, parts, i))
            continue;
        if (node_grows(rules, node))
            return SHAPE_OUTGROWN;
        if (rules->evolution == EVOLUTION_FAIL)
            return refuse_new_column(node, mapping->labels[i], err);
    }
    bool drops_new = rules->evolution == EVOLUTION_NONE && !rules->rescued_column;
    for (size_t i = 0; i < parts->child_count; i++) {
        int match = mapping->members[i];
        if (match == MATCH_WRONG_CASE || (match == MATCH_NONE && !drops_new && !is_left_out(rules, parts, i)))
            leftovers_add(leftovers, scratch, mapping->labels[i],
                          set_all_aside(scratch, parts->children[i], parts->child_rows));
        if (match < 0)
            continue;
        const struct node *member = node->members[match];
        struct task task = {member, parts->children[i], parts->child_rows, parts->naming, &converter->cells};
        struct converted converted;
        if (mapping->next_spellings[i] != MATCH_NONE) {
            PROCEED(
                convert_spellings(converter, task, parts, mapping, (int)i, &children[member->place], leftovers, err));
            continue;
        }
        PROCEED(convert_column(converter, &task, &converted, err));
        children[member->place] = converted.column;
        leftovers_add(leftovers, scratch, mapping->labels[i], converted.leftovers);
    }
    return 0;
}
