#include "ingest/schema/convert/convert.h"

#include "ingest/json/variant.h"
#include "ingest/schema/convert/conversion.h"
#include "ingest/schema/infer/inference.h"
#include "ingest/schema/infer/type_evidence.h"
#include "ingest/schema/types/widen.h"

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

int check_type(const struct converter *converter, const struct conversion *task, struct error *err) {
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

/* A typed value goes through its text, which is the one test of whether another type holds it. */
static int convert_by_parsing(struct converter *converter, const struct conversion *task, struct converted *result,
                              struct error *err) {
    struct scratch *scratch = &converter->scratch;
    enum type_kind kind = task->column->type.kind;
    struct value_parser *parser = kind == TYPE_TEXT || kind == TYPE_STRING ? task->parser : &converter->plain;
    const struct column *text = column_as_text(scratch, task->column, task->rows);
    struct column *column = arena_column(&scratch->arena, task->node->field->type, task->rows);
    uint32_t *misfits = scratch_row_list(scratch, task->rows);
    size_t count = parse_column(
        parser, kind == TYPE_TEXT ? node_footing(task->node) : MAX(node_footing(task->node), FOOTING_SETTLED), text,
        column, misfits);
    if (count)
        PROCEED(check_type(converter, task, err));
    for (size_t i = 0; i < count; i++)
        set_aside(scratch, task, misfits[i], &result->rescued_fields);
    result->column = column;
    return 0;
}

int convert_column(struct converter *converter, const struct conversion *task, struct converted *result,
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
    if (from.kind == TYPE_TIMESTAMP_NTZ && to.kind == TYPE_TIMESTAMP && !converter->rules->notation.zone) {
        struct column *in_utc = arena_alloc(&converter->scratch.arena, sizeof *in_utc);
        *in_utc = *task->column;
        in_utc->type = to;
        result->column = in_utc;
        return 0;
    }
    if (type_widens(from, to)) {
        result->column = widen_flat(task->column, task->rows, to, &converter->scratch.arena);
        return 0;
    }
    struct conversion spread = *task;
    spread.column = column_expand_nulls(&converter->scratch.arena, task->column, task->rows);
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
    struct conversion task = {node, value, 1, NAMING_HEADER, &converter->plain};
    PROCEED(convert_column(converter, &task, result, err));
    if (result->rescued_fields || type_is_nested(node->field->type)) {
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

/* Where a row has several spellings of a key, all values but one are rescued. */
static int convert_spellings(struct converter *converter, struct conversion task, const struct unfolded *parts,
                             const struct mapping *mapping, int leader, const struct column **child,
                             struct rescued_fields *rescued_fields, struct error *err) {
    struct scratch *scratch = &converter->scratch;
    int *suppliers = arena_alloc(&scratch->arena, task.rows * sizeof *suppliers);
    struct converted converted;
    task.column = merge_spellings(scratch, parts, mapping, leader, suppliers);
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
            else if (converted.rescued_fields && converted.rescued_fields[row].len)
                *rescued_field_slot(scratch, &values, task.rows, row) = converted.rescued_fields[row];
        }
        rescued_fields_add(rescued_fields, scratch, mapping->labels[i], values);
    }
    return 0;
}

int convert_members(struct converter *converter, const struct node *node, const struct unfolded *parts,
                    const struct column **children, struct rescued_fields *rescued_fields, struct error *err) {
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
            rescued_fields_add(rescued_fields, scratch, mapping->labels[i],
                               set_all_aside(scratch, parts->children[i], parts->child_rows));
        if (match < 0)
            continue;
        const struct node *member = node->members[match];
        struct conversion task = {member, parts->children[i], parts->child_rows, parts->naming, &converter->cells};
        struct converted converted;
        if (mapping->next_spellings[i] != MATCH_NONE) {
            PROCEED(convert_spellings(converter, task, parts, mapping, (int)i, &children[member->place], rescued_fields,
                                      err));
            continue;
        }
        PROCEED(convert_column(converter, &task, &converted, err));
        children[member->place] = converted.column;
        rescued_fields_add(rescued_fields, scratch, mapping->labels[i], converted.rescued_fields);
    }
    return 0;
}
