/* A batch's way to the table's rows: convert, fill landfs's own columns, leave out corrupt records if so told, compute
 * columns, apply expectations, check the table's constraints and NOT NULL. The tally changes only when all of that has
 * succeeded. */
#include "base/escape.h"
#include "ingest/json/unique_keys.h"
#include "ingest/schema/defaults.h"
#include "ingest/schema/folders.h"
#include "ingest/schema/render.h"
#include "ingest/schema/sql/engine.h"
#include "ingest/schema/tally.h"

static const struct type string_type = {.kind = TYPE_STRING};

struct shaper {
    const struct rules *rules;
    const struct full_plan *plan;
    struct converter converter;
    struct engine *engine; /* NULL without formulas */
    const size_t *partition_places;
    size_t partition_count;
    const struct table_constraints *constraints; /* or NULL */

    struct arena file_arena;
    struct span path_json;
    size_t folder_count;
    struct folder *folders;
    struct column *origin[ORIGIN_FIELD_COUNT];

    struct column rows, metadata;
    const struct column **children; /* of `rows`; then the batch's hidden columns */
    size_t column_count;
    struct leftovers leftovers;
    struct buf bad_records;
};

int shaper_new(const struct rules *rules, const struct plan *plan, struct shaper **shaper, struct error *err) {
    struct shaper *made = g_new0(struct shaper, 1);
    made->rules = rules;
    made->plan = full_plan_of(plan);
    made->column_count = plan->schema->child_count + rules->projection.hidden->len;
    made->children = g_new0(const struct column *, made->column_count);
    converter_init(&made->converter, rules, made->plan);
    int rc = made->plan->program ? engine_new(rules, made->plan->program, &made->engine, err) : 0;
    if (rc < 0)
        shaper_free(made);
    else
        *shaper = made;
    return rc;
}

void shaper_free(struct shaper *shaper) {
    if (!shaper)
        return;
    engine_free(shaper->engine);
    converter_clear(&shaper->converter);
    arena_free(&shaper->file_arena);
    buf_free(&shaper->bad_records);
    g_free(shaper->children);
    g_free(shaper);
}

void shaper_partition(struct shaper *shaper, const size_t *places, size_t count) {
    shaper->partition_places = places;
    shaper->partition_count = count;
}

void shaper_constrain(struct shaper *shaper, const struct table_constraints *constraints) {
    shaper->constraints = constraints;
}

static struct column *origin_constant(struct shaper *shaper, enum origin_field which) {
    const struct field *field = shaper->plan->plan.schema->children[shaper->plan->metadata_place]->children[which];
    struct column *column = shaper->origin[which] = arena_column(&shaper->file_arena, field->type, 1);
    column->name = field->name;
    column->constant = true;
    column->tags[0] = TAG_VALUE;
    return column;
}

static struct span keep_for_file(struct shaper *shaper, struct buf *text) {
    struct span kept = arena_copy(&shaper->file_arena, buf_span(text));
    text->len = 0;
    return kept;
}

static void set_origin_text(struct shaper *shaper, enum origin_field which, const char *text) {
    struct column *column = origin_constant(shaper, which);
    struct buf *valid = &shaper->converter.scratch.text;
    if (text && !g_str_is_ascii(text))
        escape_invalid_utf8(valid, span_of(text));
    else if (text)
        buf_append_text(valid, text);
    column->tags[0] = text ? TAG_VALUE : TAG_NULL;
    column->spans[0] = keep_for_file(shaper, valid);
}

void shaper_begin(struct shaper *shaper, const struct origin *origin) {
    const char *slash = strrchr(origin->path, '/');
    arena_reset(&shaper->file_arena);
    shaper->converter.scratch.text.len = 0;
    set_origin_text(shaper, ORIGIN_DELIVERY_ID, origin->delivery_id);
    set_origin_text(shaper, ORIGIN_FILE_PATH, origin->path);
    set_origin_text(shaper, ORIGIN_FILE_NAME, slash ? slash + 1 : origin->path);
    set_origin_text(shaper, ORIGIN_PREAMBLE, shaper->rules->projection.excluded->len ? NULL : origin->preamble);
    set_origin_text(shaper, ORIGIN_SOURCE, origin->source);
    origin_constant(shaper, ORIGIN_FILE_SIZE)->longs[0] = origin->size;
    origin_constant(shaper, ORIGIN_MODIFICATION_TIME)->longs[0] = origin->modified;
    origin_constant(shaper, ORIGIN_INGEST_TIME)->longs[0] = origin->ingest_time;
    shaper->path_json = (struct span){0};
    shaper->folder_count = folders_read(shaper->rules, origin->path, &shaper->file_arena, &shaper->folders);
}

static void append_path(struct shaper *shaper, struct buf *out) {
    if (!shaper->path_json.len) {
        AUTO_BUF json = {0};
        escape_json(&json, shaper->origin[ORIGIN_FILE_PATH]->spans[0]);
        shaper->path_json = keep_for_file(shaper, &json);
    }
    buf_append(out, shaper->path_json.data, shaper->path_json.len);
}

static void set_row_count(struct shaper *shaper, size_t rows) {
    shaper->rows.length = shaper->metadata.length = rows;
    for (size_t i = 0; i < ORIGIN_FIELD_COUNT; i++)
        shaper->origin[i]->length = rows;
}

static void start_rows(struct shaper *shaper, size_t rows, int64_t first_row_index) {
    const struct field *schema = shaper->plan->plan.schema;
    struct column *indexes = arena_column(&shaper->converter.scratch.arena, (struct type){.kind = TYPE_LONG}, rows);
    memset(indexes->tags, TAG_VALUE, rows);
    for (size_t row = 0; row < rows; row++)
        indexes->longs[row] = first_row_index + (int64_t)row;
    shaper->origin[ORIGIN_ROW_INDEX] = indexes;
    shaper->metadata = (struct column){
        .type = schema->type, .tags = indexes->tags, .child_count = ORIGIN_FIELD_COUNT, .children = shaper->origin};
    shaper->rows = (struct column){.type = schema->type,
                                   .tags = indexes->tags,
                                   .child_count = schema->child_count,
                                   .children = (struct column **)shaper->children};
    memset(shaper->children, 0, schema->child_count * sizeof *shaper->children);
    shaper->children[shaper->plan->metadata_place] = &shaper->metadata;
    shaper->leftovers = (struct leftovers){0};
    shaper->bad_records.len = 0;
    set_row_count(shaper, rows);
}

/* The folder's value wins over a file's column of the same name, whose values are rescued where they differ. */
static int apply_folder(struct shaper *shaper, const struct folder *folder, struct error *err) {
    struct scratch *scratch = &shaper->converter.scratch;
    const struct node *root = shaper->plan->root, *member = node_find(root, folder->key);
    size_t rows = shaper->rows.length;
    if (!member)
        return folders_grow(shaper->rules, root) ? SHAPE_OUTGROWN : 0;
    struct converted converted;
    PROCEED(convert_constant(&shaper->converter, member, folder->value, rows, &converted, err));
    const struct column *own = shaper->children[member->place];
    if (own && (converted.leftovers || column_is_null(converted.column, 0)))
        return 0;
    shaper->children[member->place] = converted.column;
    struct span *differing = converted.leftovers;
    AUTO_BUF wanted = {0};
    for (size_t row = 0; own && row < rows; row++) {
        if (row == 0)
            render_text(&wanted, member->field, converted.column, 0);
        render_text(&scratch->text, member->field, own, row);
        bool differs = !column_is_null(own, row) && !span_equal(buf_span(&scratch->text), buf_span(&wanted));
        scratch->text.len = 0;
        if (differs) {
            differing = differing ? differing : arena_alloc(&scratch->arena, rows * sizeof *differing);
            differing[row] = leftover_value(scratch, own, row);
        }
    }
    leftovers_add(&shaper->leftovers, scratch, folder->key, differing);
    return 0;
}

/* Delta reads an empty partition value as null, so an empty string does not fit a partition column. */
static void rescue_empty_strings(struct shaper *shaper, size_t place) {
    struct scratch *scratch = &shaper->converter.scratch;
    const struct field *field = shaper->plan->plan.schema->children[place];
    const struct column *column = shaper->children[place];
    size_t rows = shaper->rows.length;
    if (!column || field->type.kind != TYPE_STRING)
        return;
    struct span *empty = NULL;
    for (size_t row = 0; row < rows; row++)
        if (!column_is_null(column, row) && column->spans[column_slot(column, row)].len == 0)
            *leftover_slot(scratch, &empty, rows, row) = span_of("\"\"");
    if (!empty)
        return;
    column = column_spread(&scratch->arena, column, rows);
    struct column *rest = arena_column(&scratch->arena, column->type, rows);
    rest->spans = column->spans;
    for (size_t row = 0; row < rows; row++)
        rest->tags[row] = empty[row].len ? TAG_NULL : column->tags[row];
    shaper->children[place] = rest;
    leftovers_add(&shaper->leftovers, scratch, field->source_name ? field->source_name : field->name, empty);
}

/* Each row's rescued fields as a JSON object; NULL if no row has any. */
static struct column *gather_rescued(struct shaper *shaper, const struct batch *batch, bool with_path) {
    struct scratch *scratch = &shaper->converter.scratch;
    size_t rows = shaper->rows.length;
    bool in_variant = shaper->rules->options->single_variant_column && batch->naming == NAMING_HEADER;
    const struct column *from_reader = !in_variant && column_has_values(batch->rescued, rows) ? batch->rescued : NULL;
    if (!shaper->leftovers.first && !from_reader)
        return NULL;
    struct column *rescued = arena_column(&scratch->arena, string_type, rows);
    struct buf *text = &scratch->text;
    for (size_t row = 0; row < rows; row++) {
        buf_append_byte(text, '{');
        leftovers_append(text, &shaper->leftovers, row);
        if (!column_is_null(from_reader, row)) {
            render_text(text, NULL, from_reader, row);
            buf_append_byte(text, ',');
        }
        rescued->tags[row] = text->len > 1 ? TAG_VALUE : TAG_NULL;
        if (text->len == 1) {
            text->len = 0;
            continue;
        }
        if (with_path) {
            buf_append_text(text, "\"_file_path\":");
            append_path(shaper, text);
        } else {
            text->len--;
        }
        buf_append_byte(text, '}');
        rescued->spans[row] = json_with_unique_keys(scratch_keep_text(scratch), with_path, &scratch->arena);
    }
    return rescued;
}

/* With nowhere to rescue a value to, its whole record is corrupt. */
static const struct column *with_misfit_records(struct shaper *shaper, const struct batch *batch,
                                                const struct unfolded *parts, const struct column *misfits) {
    struct scratch *scratch = &shaper->converter.scratch;
    struct column *corrupt = arena_column(&scratch->arena, string_type, misfits->length);
    g_auto(GStrv) labels = batch_labels(batch);
    for (size_t row = 0; row < misfits->length; row++) {
        bool unreadable = !column_is_null(batch->corrupt, row);
        corrupt->tags[row] = unreadable ? TAG_VALUE : misfits->tags[row];
        if (unreadable)
            render_text(&scratch->text, NULL, batch->corrupt, row);
        else if (corrupt->tags[row] != TAG_NULL && shaper->rules->options->single_variant_column)
            render_json(&scratch->text, NULL, parts->children[0], row);
        else if (corrupt->tags[row] != TAG_NULL)
            append_record(&scratch->text, batch, labels, row);
        corrupt->spans[row] = scratch_keep_text(scratch);
    }
    return corrupt;
}

static void append_reason(struct buf *out, const struct batch *batch, const struct column *misfits, size_t row) {
    if (!column_is_null(batch->corrupt, row)) {
        render_text(out, NULL, batch->corrupt_reason, row);
        return;
    }
    g_autofree char *values = escape_excerpt(misfits->spans[row]);
    buf_printf(out, "%s does not fit the table, which has no rescuedDataColumn", values);
}

static void keep_rows(struct shaper *shaper, const uint32_t *kept, size_t count) {
    struct scratch *scratch = &shaper->converter.scratch;
    const struct field *schema = shaper->plan->plan.schema;
    if (count == shaper->rows.length)
        return;
    for (size_t i = 0; i < shaper->column_count; i++) {
        const struct column *column = shaper->children[i];
        if (!column || column == &shaper->metadata)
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
        shaper->children[i] = fewer;
    }
    int64_t *indexes = shaper->origin[ORIGIN_ROW_INDEX]->longs;
    for (size_t i = 0; i < count; i++)
        indexes[i] = indexes[kept[i]];
    set_row_count(shaper, count);
}

static void log_bad_record(struct shaper *shaper, struct span record, struct span reason) {
    struct buf *out = &shaper->bad_records;
    buf_append_text(out, "{\"path\":");
    append_path(shaper, out);
    buf_append_text(out, ",\"record\":");
    escape_json(out, record);
    buf_append_text(out, ",\"reason\":");
    escape_json(out, reason);
    buf_append_text(out, "}\n");
}

static int apply_mode(struct shaper *shaper, const struct batch *batch, const struct column *misfits,
                      struct tally *counts, int64_t *bad_row, struct error *err) {
    const struct options *options = shaper->rules->options;
    const struct column *corrupt = shaper->children[shaper->plan->corrupt_place];
    size_t rows = shaper->rows.length, count = 0;
    uint32_t *kept = scratch_row_list(&shaper->converter.scratch, rows);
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
            log_bad_record(shaper, record, buf_span(&reason));
    }
    counts->corrupt_rows = (int64_t)(rows - count);
    if (options->mode == MODE_DROP_MALFORMED || options->bad_records_path)
        keep_rows(shaper, kept, count);
    return 0;
}

static int apply_formulas(struct shaper *shaper, struct tally *counts, int64_t *bad_row, struct error *err) {
    struct scratch *scratch = &shaper->converter.scratch;
    struct verdicts verdicts = {.kept = scratch_row_list(scratch, shaper->rows.length)};
    counts->expectation_count = shaper->rules->expectation_count;
    verdicts.counts = counts->expectations =
        arena_alloc(&scratch->arena, counts->expectation_count * sizeof *counts->expectations);
    TRY(engine_run(shaper->engine, shaper->children, shaper->rows.length, scratch, &verdicts, bad_row, err));
    if (shaper->rules->quarantines)
        shaper->children[shaper->plan->quarantine_place] = verdicts.quarantine;
    keep_rows(shaper, verdicts.kept, verdicts.kept_count);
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

static int check_required(const struct shaper *shaper, int64_t *bad_row, struct error *err) {
    const struct field *schema = shaper->plan->plan.schema;
    for (size_t i = 0; i < schema->child_count; i++) {
        const struct field *field = schema->children[i], *found;
        if (!field->required && (!field->child_count || i == shaper->plan->metadata_place))
            continue;
        for (size_t row = 0; row < shaper->rows.length; row++) {
            if (!(found = find_null(field, shaper->children[i], row)))
                continue;
            *bad_row = (int64_t)row;
            return error_set(err, ERR_BAD_DATA,
                             "the table's column %s%s%s is NOT NULL, and this record has no value that fits it",
                             found->name, found == field ? "" : " of ", found == field ? "" : field->name);
        }
    }
    return 0;
}

static int shape_rows(struct shaper *shaper, const struct batch *batch, struct tally *counts, int64_t *bad_row,
                      struct error *err) {
    const struct full_plan *plan = shaper->plan;
    const struct rules *rules = shaper->rules;
    for (guint i = 0; i < rules->projection.hidden->len; i++)
        shaper->children[plan->plan.schema->child_count + i] = batch->hidden[i];
    struct unfolded parts = unfold_batch(rules, &shaper->converter.scratch, batch);
    PROCEED(convert_members(&shaper->converter, plan->root, &parts, shaper->children, &shaper->leftovers, err));
    for (size_t i = 0; i < shaper->folder_count; i++)
        PROCEED(apply_folder(shaper, &shaper->folders[i], err));
    const struct table_constraints *constraints = shaper->constraints;
    if (constraints)
        defaults_fill(&shaper->converter, plan, constraints->defaults, &shaper->leftovers, shaper->children,
                      shaper->rows.length);
    for (size_t i = 0; rules->rescued_column && i < shaper->partition_count; i++)
        rescue_empty_strings(shaper, shaper->partition_places[i]);
    const struct column *rescued = gather_rescued(shaper, batch, rules->rescued_column != NULL);
    const struct column *corrupt = column_has_values(batch->corrupt, shaper->rows.length) ? batch->corrupt : NULL;
    if (rules->rescued_column)
        shaper->children[plan->rescued_place] = rescued;
    else if (rescued)
        corrupt = with_misfit_records(shaper, batch, &parts, rescued);
    shaper->children[plan->corrupt_place] = corrupt;
    if (corrupt)
        TRY(apply_mode(shaper, batch, rescued, counts, bad_row, err));
    if (shaper->engine)
        TRY(apply_formulas(shaper, counts, bad_row, err));
    if (constraints)
        TRY(constraints->enforce(constraints, shaper->children, shaper->rows.length, &shaper->converter.scratch.arena,
                                 bad_row, err));
    return plan->has_required ? check_required(shaper, bad_row, err) : 0;
}

int shaper_apply(struct shaper *shaper, const struct batch *batch, int64_t first_row_index, struct shaped *shaped,
                 struct tally *tally, struct error *err) {
    struct tally counts = {0};
    *shaped = (struct shaped){.rows = &shaper->rows, .bad_row = -1};
    if (shaper->plan->awaits_column)
        return SHAPE_OUTGROWN;
    scratch_reset(&shaper->converter.scratch);
    start_rows(shaper, batch->root->length, first_row_index);
    int rc = shape_rows(shaper, batch, &counts, &shaped->bad_row, err);
    if (shaped->bad_row >= 0)
        shaped->bad_row = shaper->origin[ORIGIN_ROW_INDEX]->longs[shaped->bad_row] - first_row_index;
    if (rc != 0)
        return rc;
    const struct column *rescued = shaper->rules->rescued_column ? shaper->children[shaper->plan->rescued_place] : NULL;
    counts.rows = (int64_t)shaper->rows.length;
    counts.dropped_rows = (int64_t)batch->root->length - counts.rows;
    for (size_t row = 0; rescued && row < shaper->rows.length; row++)
        counts.rescued_rows += rescued->tags[row] != TAG_NULL;
    tally_add(tally, &counts);
    for (const struct leftover *leftover = shaper->leftovers.first; counts.rescued_rows && leftover;
         leftover = leftover->next)
        tally_name_rescued(tally, leftover->name);
    shaped->bad_records = buf_span(&shaper->bad_records);
    return 0;
}
