/* A batch's way to the table's rows: convert, fill landfs's own columns, leave out corrupt records if so told, compute
 * columns, apply expectations, check the table's constraints and NOT NULL. The tally changes only when all of that has
 * succeeded. */
#include "base/escape.h"
#include "ingest/json/unique_keys.h"
#include "ingest/schema/convert/defaults.h"
#include "ingest/schema/convert/formulas.h"
#include "ingest/schema/convert/row_counts.h"
#include "ingest/schema/infer/path_columns.h"
#include "ingest/schema/types/render.h"

static const struct type string_type = {.kind = TYPE_STRING};

struct row_converter {
    const struct rules *rules;
    const struct full_plan *plan;
    struct converter converter;
    struct formula_engine *engine; /* NULL without formulas */
    const size_t *partition_places;
    size_t partition_count;
    const struct table_constraints *constraints; /* or NULL */

    struct arena file_arena;
    struct span path_json;
    size_t folder_count;
    struct path_column *folders;
    struct column *origin[ORIGIN_FIELD_COUNT];

    struct column rows, metadata;
    const struct column **children; /* of `rows`; then the batch's hidden columns */
    size_t column_count;
    struct rescued_fields rescued_fields;
    struct buf bad_records;
};

int row_converter_new(const struct rules *rules, const struct schema_plan *plan, struct row_converter **converter,
                      struct error *err) {
    struct row_converter *made = g_new0(struct row_converter, 1);
    made->rules = rules;
    made->plan = full_plan_of(plan);
    made->column_count = plan->schema->child_count + rules->projection.hidden->len;
    made->children = g_new0(const struct column *, made->column_count);
    converter_init(&made->converter, rules, made->plan);
    int rc = made->plan->program ? formulas_new(rules, made->plan->program, &made->engine, err) : 0;
    if (rc < 0)
        row_converter_free(made);
    else
        *converter = made;
    return rc;
}

void row_converter_free(struct row_converter *converter) {
    if (!converter)
        return;
    formulas_free(converter->engine);
    converter_clear(&converter->converter);
    arena_free(&converter->file_arena);
    buf_free(&converter->bad_records);
    g_free(converter->children);
    g_free(converter);
}

void row_converter_partition(struct row_converter *converter, const size_t *places, size_t count) {
    converter->partition_places = places;
    converter->partition_count = count;
}

void row_converter_constrain(struct row_converter *converter, const struct table_constraints *constraints) {
    converter->constraints = constraints;
}

static struct column *origin_constant(struct row_converter *converter, enum origin_field which) {
    const struct field *field =
        converter->plan->plan.schema->children[converter->plan->metadata_place]->children[which];
    struct column *column = converter->origin[which] = arena_column(&converter->file_arena, field->type, 1);
    column->name = field->name;
    column->constant = true;
    column->tags[0] = TAG_VALUE;
    return column;
}

static struct span keep_for_file(struct row_converter *converter, struct buf *text) {
    struct span kept = arena_copy(&converter->file_arena, buf_span(text));
    text->len = 0;
    return kept;
}

static void set_origin_text(struct row_converter *converter, enum origin_field which, const char *text) {
    struct column *column = origin_constant(converter, which);
    struct buf *valid = &converter->converter.scratch.text;
    if (text && !g_str_is_ascii(text))
        escape_invalid_utf8(valid, span_of(text));
    else if (text)
        buf_append_text(valid, text);
    column->tags[0] = text ? TAG_VALUE : TAG_NULL;
    column->spans[0] = keep_for_file(converter, valid);
}

void row_converter_begin(struct row_converter *converter, const struct row_origin *origin) {
    const char *slash = strrchr(origin->path, '/');
    arena_reset(&converter->file_arena);
    converter->converter.scratch.text.len = 0;
    set_origin_text(converter, ORIGIN_DELIVERY_ID, origin->delivery_id);
    set_origin_text(converter, ORIGIN_FILE_PATH, origin->path);
    set_origin_text(converter, ORIGIN_FILE_NAME, slash ? slash + 1 : origin->path);
    set_origin_text(converter, ORIGIN_PREAMBLE, converter->rules->projection.excluded->len ? NULL : origin->preamble);
    set_origin_text(converter, ORIGIN_SOURCE, origin->source);
    origin_constant(converter, ORIGIN_FILE_SIZE)->longs[0] = origin->size;
    origin_constant(converter, ORIGIN_MODIFICATION_TIME)->longs[0] = origin->modified;
    origin_constant(converter, ORIGIN_INGEST_TIME)->longs[0] = origin->ingest_time;
    converter->path_json = (struct span){0};
    converter->folder_count =
        path_columns_read(converter->rules, origin->path, &converter->file_arena, &converter->folders);
}

static void append_path(struct row_converter *converter, struct buf *out) {
    if (!converter->path_json.len) {
        AUTO_BUF json = {0};
        escape_json(&json, converter->origin[ORIGIN_FILE_PATH]->spans[0]);
        converter->path_json = keep_for_file(converter, &json);
    }
    buf_append(out, converter->path_json.data, converter->path_json.len);
}

static void set_row_count(struct row_converter *converter, size_t rows) {
    converter->rows.length = converter->metadata.length = rows;
    for (size_t i = 0; i < ORIGIN_FIELD_COUNT; i++)
        converter->origin[i]->length = rows;
}

static void start_rows(struct row_converter *converter, size_t rows, int64_t first_row_index) {
    const struct field *schema = converter->plan->plan.schema;
    struct column *indexes = arena_column(&converter->converter.scratch.arena, (struct type){.kind = TYPE_LONG}, rows);
    memset(indexes->tags, TAG_VALUE, rows);
    for (size_t row = 0; row < rows; row++)
        indexes->longs[row] = first_row_index + (int64_t)row;
    converter->origin[ORIGIN_ROW_INDEX] = indexes;
    converter->metadata = (struct column){
        .type = schema->type, .tags = indexes->tags, .child_count = ORIGIN_FIELD_COUNT, .children = converter->origin};
    converter->rows = (struct column){.type = schema->type,
                                      .tags = indexes->tags,
                                      .child_count = schema->child_count,
                                      .children = (struct column **)converter->children};
    memset(converter->children, 0, schema->child_count * sizeof *converter->children);
    converter->children[converter->plan->metadata_place] = &converter->metadata;
    converter->rescued_fields = (struct rescued_fields){0};
    converter->bad_records.len = 0;
    set_row_count(converter, rows);
}

/* The folder's value wins over a file's column of the same name, whose values are rescued where they differ. */
static int apply_folder(struct row_converter *converter, const struct path_column *folder, struct error *err) {
    struct scratch *scratch = &converter->converter.scratch;
    const struct node *root = converter->plan->root, *member = node_find(root, folder->key);
    size_t rows = converter->rows.length;
    if (!member)
        return path_columns_grow(converter->rules, root) ? SHAPE_OUTGROWN : 0;
    struct converted converted;
    PROCEED(convert_constant(&converter->converter, member, folder->value, rows, &converted, err));
    const struct column *own = converter->children[member->place];
    if (own && (converted.rescued_fields || column_is_null(converted.column, 0)))
        return 0;
    converter->children[member->place] = converted.column;
    struct span *differing = converted.rescued_fields;
    AUTO_BUF wanted = {0};
    for (size_t row = 0; own && row < rows; row++) {
        if (row == 0)
            render_text(&wanted, member->field, converted.column, 0);
        render_text(&scratch->text, member->field, own, row);
        bool differs = !column_is_null(own, row) && !span_equal(buf_span(&scratch->text), buf_span(&wanted));
        scratch->text.len = 0;
        if (differs) {
            differing = differing ? differing : arena_alloc(&scratch->arena, rows * sizeof *differing);
            differing[row] = rescued_field_value(scratch, own, row);
        }
    }
    rescued_fields_add(&converter->rescued_fields, scratch, folder->key, differing);
    return 0;
}

/* Delta reads an empty partition value as null, so an empty string does not fit a partition column. */
static void rescue_empty_strings(struct row_converter *converter, size_t place) {
    struct scratch *scratch = &converter->converter.scratch;
    const struct field *field = converter->plan->plan.schema->children[place];
    const struct column *column = converter->children[place];
    size_t rows = converter->rows.length;
    if (!column || field->type.kind != TYPE_STRING)
        return;
    struct span *empty = NULL;
    for (size_t row = 0; row < rows; row++)
        if (!column_is_null(column, row) && column->spans[column_slot(column, row)].len == 0)
            *rescued_field_slot(scratch, &empty, rows, row) = span_of("\"\"");
    if (!empty)
        return;
    column = column_expand_nulls(&scratch->arena, column, rows);
    struct column *rest = arena_column(&scratch->arena, column->type, rows);
    rest->spans = column->spans;
    for (size_t row = 0; row < rows; row++)
        rest->tags[row] = empty[row].len ? TAG_NULL : column->tags[row];
    converter->children[place] = rest;
    rescued_fields_add(&converter->rescued_fields, scratch, field->source_name ? field->source_name : field->name,
                       empty);
}

/* Each row's rescued fields as a JSON object; NULL if no row has any. */
static struct column *gather_rescued(struct row_converter *converter, const struct column_batch *batch,
                                     bool with_path) {
    struct scratch *scratch = &converter->converter.scratch;
    size_t rows = converter->rows.length;
    bool in_variant = converter->rules->options->single_variant_column && batch->naming == NAMING_HEADER;
    const struct column *from_reader = !in_variant && column_has_values(batch->rescued, rows) ? batch->rescued : NULL;
    if (!converter->rescued_fields.first && !from_reader)
        return NULL;
    struct column *rescued = arena_column(&scratch->arena, string_type, rows);
    struct buf *text = &scratch->text;
    for (size_t row = 0; row < rows; row++) {
        buf_append_byte(text, '{');
        bool may_repeat = rescued_fields_append(text, &converter->rescued_fields, row);
        if (!column_is_null(from_reader, row)) {
            render_text(text, NULL, from_reader, row);
            may_repeat = true;
            buf_append_byte(text, ',');
        }
        rescued->tags[row] = text->len > 1 ? TAG_VALUE : TAG_NULL;
        if (text->len == 1) {
            text->len = 0;
            continue;
        }
        if (with_path) {
            buf_append_text(text, "\"" RESCUED_PATH_KEY "\":");
            append_path(converter, text);
        } else {
            text->len--;
        }
        buf_append_byte(text, '}');
        struct span object = scratch_keep_text(scratch);
        rescued->spans[row] = may_repeat ? json_with_unique_keys(object, with_path, &scratch->arena) : object;
    }
    return rescued;
}

/* With nowhere to rescue a value to, its whole record is corrupt. */
static const struct column *with_misfit_records(struct row_converter *converter, const struct column_batch *batch,
                                                const struct unfolded *parts, const struct column *misfits) {
    struct scratch *scratch = &converter->converter.scratch;
    struct column *corrupt = arena_column(&scratch->arena, string_type, misfits->length);
    g_auto(GStrv) labels = batch_labels(batch);
    for (size_t row = 0; row < misfits->length; row++) {
        bool unreadable = !column_is_null(batch->corrupt, row);
        corrupt->tags[row] = unreadable ? TAG_VALUE : misfits->tags[row];
        if (unreadable)
            render_text(&scratch->text, NULL, batch->corrupt, row);
        else if (corrupt->tags[row] != TAG_NULL && converter->rules->options->single_variant_column)
            render_json(&scratch->text, NULL, parts->children[0], row);
        else if (corrupt->tags[row] != TAG_NULL)
            append_record(&scratch->text, batch, labels, row);
        corrupt->spans[row] = scratch_keep_text(scratch);
    }
    return corrupt;
}

static void append_reason(struct buf *out, const struct column_batch *batch, const struct column *misfits, size_t row) {
    if (!column_is_null(batch->corrupt, row)) {
        render_text(out, NULL, batch->corrupt_reason, row);
        return;
    }
    g_autofree char *values = escape_excerpt(misfits->spans[row]);
    buf_printf(out, "%s does not fit the table, which has no rescuedDataColumn", values);
}

static void keep_rows(struct row_converter *converter, const uint32_t *kept, size_t count) {
    struct scratch *scratch = &converter->converter.scratch;
    const struct field *schema = converter->plan->plan.schema;
    if (count == converter->rows.length)
        return;
    for (size_t i = 0; i < converter->column_count; i++) {
        const struct column *column = converter->children[i];
        if (!column || column == &converter->metadata)
            continue;
        struct column *fewer;
        if (type_is_nested(column->type)) {
            fewer = scratch_own(scratch, column_for_field(schema->children[i]));
        } else {
            fewer = arena_column(&scratch->arena, column->type, column->constant ? 0 : count);
            fewer->length = 0;
        }
        if (column->constant)
            *fewer = *column;
        else
            column_take(fewer, column, kept, count, NULL);
        fewer->length = count;
        converter->children[i] = fewer;
    }
    int64_t *indexes = converter->origin[ORIGIN_ROW_INDEX]->longs;
    for (size_t i = 0; i < count; i++)
        indexes[i] = indexes[kept[i]];
    set_row_count(converter, count);
}

static void log_bad_record(struct row_converter *converter, struct span record, struct span reason) {
    struct buf *out = &converter->bad_records;
    buf_append_text(out, "{\"path\":");
    append_path(converter, out);
    buf_append_text(out, ",\"record\":");
    escape_json(out, record);
    buf_append_text(out, ",\"reason\":");
    escape_json(out, reason);
    buf_append_text(out, "}\n");
}

static int apply_mode(struct row_converter *converter, const struct column_batch *batch, const struct column *misfits,
                      struct row_counts *counts, int64_t *bad_row, struct error *err) {
    const struct options *options = converter->rules->options;
    const struct column *corrupt = converter->children[converter->plan->corrupt_place];
    size_t rows = converter->rows.length, count = 0;
    uint32_t *kept = scratch_row_list(&converter->converter.scratch, rows);
    AUTO_BUF reason = {0};
    for (size_t row = 0; row < rows; row++) {
        if (column_is_null(corrupt, row)) {
            kept[count++] = (uint32_t)row;
            continue;
        }
        struct span record = corrupt->spans[column_slot(corrupt, row)];
        reason.len = 0;
        if (options->mode == MODE_FAIL_FAST || options->bad_records_path)
            append_reason(&reason, batch, misfits, row);
        if (options->mode == MODE_FAIL_FAST) {
            /* A projector has taken out of the record what may not be shown. */
            g_autofree char *excerpt = escape_name(record);
            *bad_row = (int64_t)row;
            return error_set(err, ERR_BAD_DATA, "a record is corrupt (%s), and mode is FAILFAST: %s", buf_text(&reason),
                             excerpt);
        }
        if (options->bad_records_path)
            log_bad_record(converter, record, buf_span(&reason));
    }
    counts->corrupt_rows = (int64_t)(rows - count);
    if (options->mode == MODE_DROP_MALFORMED || options->bad_records_path)
        keep_rows(converter, kept, count);
    return 0;
}

static int apply_formulas(struct row_converter *converter, struct row_counts *counts, int64_t *bad_row,
                          struct error *err) {
    struct scratch *scratch = &converter->converter.scratch;
    struct verdicts verdicts = {.kept = scratch_row_list(scratch, converter->rows.length)};
    counts->expectation_count = converter->rules->expectation_count;
    verdicts.counts = counts->expectations =
        arena_alloc(&scratch->arena, counts->expectation_count * sizeof *counts->expectations);
    TRY(formulas_run(converter->engine, converter->children, converter->rows.length, scratch, &verdicts, bad_row, err));
    if (converter->rules->quarantines)
        converter->children[converter->plan->quarantine_place] = verdicts.quarantine;
    keep_rows(converter, verdicts.kept, verdicts.kept_count);
    return 0;
}

/* The first required field that is null in a row where its parent is not. */
static const struct field *find_null(const struct field *field, const struct column *column, size_t row) {
    if (column_is_null(column, row))
        return field->required ? field : NULL;
    bool entries = field->type.kind > TYPE_STRUCT;
    size_t first = entries ? column->offsets[row] : row, end = entries ? column->offsets[row + 1] : row + 1;
    const struct field *found = NULL;
    for (size_t i = 0; !found && field->type.kind >= TYPE_STRUCT && i < field->child_count; i++)
        for (size_t at = first; !found && at < end; at++)
            found = find_null(field->children[i], column->children[i], at);
    return found;
}

static int check_required(const struct row_converter *converter, int64_t *bad_row, struct error *err) {
    const struct field *schema = converter->plan->plan.schema;
    for (size_t i = 0; i < schema->child_count; i++) {
        const struct field *field = schema->children[i], *found;
        if (!field->required && (!field->child_count || i == converter->plan->metadata_place))
            continue;
        for (size_t row = 0; row < converter->rows.length; row++) {
            if (!(found = find_null(field, converter->children[i], row)))
                continue;
            *bad_row = (int64_t)row;
            return error_set(err, ERR_BAD_DATA,
                             "the table's column %s%s%s is NOT NULL, and this record has no value that fits it",
                             found->name, found == field ? "" : " of ", found == field ? "" : field->name);
        }
    }
    return 0;
}

static int shape_rows(struct row_converter *converter, const struct column_batch *batch, struct row_counts *counts,
                      int64_t *bad_row, struct error *err) {
    const struct full_plan *plan = converter->plan;
    const struct rules *rules = converter->rules;
    for (guint i = 0; i < rules->projection.hidden->len; i++)
        converter->children[plan->plan.schema->child_count + i] = batch->hidden[i];
    struct unfolded parts = nested_view_batch(rules, &converter->converter.scratch, batch);
    PROCEED(convert_members(&converter->converter, plan->root, &parts, converter->children, &converter->rescued_fields,
                            err));
    for (size_t i = 0; i < converter->folder_count; i++)
        PROCEED(apply_folder(converter, &converter->folders[i], err));
    const struct table_constraints *constraints = converter->constraints;
    if (constraints)
        defaults_fill(&converter->converter, plan, constraints->defaults, &converter->rescued_fields,
                      converter->children, converter->rows.length);
    for (size_t i = 0; rules->rescued_column && i < converter->partition_count; i++)
        rescue_empty_strings(converter, converter->partition_places[i]);
    const struct column *rescued = gather_rescued(converter, batch, rules->rescued_column != NULL);
    const struct column *corrupt = column_has_values(batch->corrupt, converter->rows.length) ? batch->corrupt : NULL;
    if (rules->rescued_column)
        converter->children[plan->rescued_place] = rescued;
    else if (rescued)
        corrupt = with_misfit_records(converter, batch, &parts, rescued);
    converter->children[plan->corrupt_place] = corrupt;
    if (corrupt)
        TRY(apply_mode(converter, batch, rescued, counts, bad_row, err));
    if (converter->engine)
        TRY(apply_formulas(converter, counts, bad_row, err));
    if (constraints)
        TRY(constraints->enforce(constraints, converter->children, converter->rows.length,
                                 &converter->converter.scratch.arena, bad_row, err));
    return plan->has_required ? check_required(converter, bad_row, err) : 0;
}

int row_converter_apply(struct row_converter *converter, const struct column_batch *batch, int64_t first_row_index,
                        struct shaped *shaped, struct row_counts *tally, struct error *err) {
    struct row_counts counts = {0};
    *shaped = (struct shaped){.rows = &converter->rows, .bad_row = -1};
    if (converter->plan->awaits_column)
        return SHAPE_OUTGROWN;
    scratch_reset(&converter->converter.scratch);
    start_rows(converter, batch->root->length, first_row_index);
    int rc = shape_rows(converter, batch, &counts, &shaped->bad_row, err);
    if (shaped->bad_row >= 0)
        shaped->bad_row = converter->origin[ORIGIN_ROW_INDEX]->longs[shaped->bad_row] - first_row_index;
    if (rc != 0)
        return rc;
    const struct column *rescued =
        converter->rules->rescued_column ? converter->children[converter->plan->rescued_place] : NULL;
    counts.rows = (int64_t)converter->rows.length;
    counts.dropped_rows = (int64_t)batch->root->length - counts.rows;
    for (size_t row = 0; rescued && row < converter->rows.length; row++)
        counts.rescued_rows += rescued->tags[row] != TAG_NULL;
    row_counts_add(tally, &counts);
    for (const struct rescued_field *rescued_field = converter->rescued_fields.first;
         counts.rescued_rows && rescued_field; rescued_field = rescued_field->next)
        row_counts_name_rescued(tally, rescued_field->name);
    shaped->bad_records = buf_span(&converter->bad_records);
    return 0;
}
