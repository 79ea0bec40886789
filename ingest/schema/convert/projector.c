/* Applies a projection to each batch as it leaves its reader, so that nothing after this sees an excluded value but the
 * expressions that ask for one.
 *
 * A value is known by its column. In a record that is corrupt or has too many fields, any value may be in any column,
 * so nothing of such a record goes on but its position. */
#include "base/escape.h"
#include "ingest/schema/convert/redact.h"
#include "ingest/schema/rules/rules.h"
#include "ingest/schema/types/names.h"
#include "ingest/schema/value/parse.h"

#include <inttypes.h>

static const struct type string_type = {.kind = TYPE_STRING};

struct projector {
    const struct rules *rules;
    struct scratch scratch;
    struct redaction redaction;
    struct value_parser parser;
    struct column_batch batch;
    size_t rows;
    bool *withheld; /* for each row */
    struct exclusion *exclusions;
};

struct projector *projector_new(const struct rules *rules) {
    struct projector *projector = g_new(struct projector, 1);
    *projector = (struct projector){
        .rules = rules,
        .redaction = {&projector->scratch, (size_t)rules->options->max_nesting_depth, .projection = &rules->projection},
        .exclusions = g_new0(struct exclusion, rules->projection.names->len + 1),
        .parser = {.notation = rules->notation},
    };
    return projector;
}

void projector_free(struct projector *projector) {
    parser_clear(&projector->parser);
    scratch_free(&projector->scratch);
    g_free(projector->exclusions);
    g_free(projector);
}

void projector_begin(struct projector *projector) {
    const GPtrArray *names = projector->rules->projection.names;
    for (guint i = 0; i < names->len; i++)
        projector->exclusions[i] = (struct exclusion){.name = names->pdata[i]};
}

struct exclusion *projector_exclusions(const struct projector *projector) {
    size_t count = projector->rules->projection.names->len;
    return count ? g_memdup2(projector->exclusions, (count + 1) * sizeof *projector->exclusions) : NULL;
}

static const char *step_text(struct arena *arena, const char *name) {
    struct span step = path_step(span_of(name), arena);
    return arena_printf(arena, "%.*s", SPAN_PRINTF(step));
}

static bool has_column(const struct column *root, const char *name, struct arena *arena) {
    struct span step = path_step(span_of(name), arena);
    for (size_t i = 0; i < root->child_count; i++)
        if (root->children[i] && span_equal(path_step(span_of(root->children[i]->name), arena), step))
            return true;
    return false;
}

/* In a header that has the name already, the other is a column of its own. Keys are spellings of one. */
static void rename_columns(struct projector *projector) {
    struct scratch *scratch = &projector->scratch;
    struct column *root = projector->batch.root = column_view(scratch, projector->batch.root);
    for (size_t i = 0; i < root->child_count; i++) {
        const char *step = root->children[i] ? step_text(&scratch->arena, root->children[i]->name) : "";
        char *name = g_hash_table_lookup(projector->rules->projection.renames, step);
        if (!name || (projector->batch.naming == NAMING_HEADER && has_column(root, name, &scratch->arena)))
            continue;
        root->children[i] = column_view(scratch, root->children[i]);
        root->children[i]->name = name;
    }
}

/* A blank or repeated name in a header is excluded by what the table would call it, too. */
static void label_columns(struct projector *projector) {
    const struct column *whole = projector->batch.root;
    g_autofree const char **names = g_new(const char *, whole->child_count);
    for (size_t i = 0; i < whole->child_count; i++)
        names[i] = whole->children[i] ? whole->children[i]->name : "";
    g_auto(GStrv) labels = name_labels(names, whole->child_count, NAMING_HEADER);
    struct column *root = projector->batch.root = column_view(&projector->scratch, whole);
    for (size_t i = 0; i < root->child_count; i++) {
        bool is_blank = name_trimmed(names[i]).len == 0;
        if (!root->children[i] || g_str_equal(labels[i], names[i]) ||
            (!is_blank && !projection_excludes(&projector->rules->projection, labels[i])))
            continue;
        root->children[i] = column_view(&projector->scratch, root->children[i]);
        root->children[i]->name = arena_strdup(&projector->scratch.arena, labels[i]);
    }
}

static bool is_on_a_path(struct projector *projector, struct span name) {
    const GPtrArray *excluded = projector->rules->projection.excluded;
    for (guint i = 0; i < excluded->len; i++)
        if (path_below(excluded->pdata[i], name, &projector->scratch.arena))
            return true;
    return false;
}

/* A file may lack an excluded column. But if it has none of them, and fields with no names, they may be among those. */
static int check_names(struct projector *projector, struct error *err) {
    const struct column *root = projector->batch.root;
    bool has_unnamed = false;
    for (size_t i = 0; i < root->child_count; i++) {
        const struct column *column = root->children[i];
        if (column && is_on_a_path(projector, span_of(column->name)))
            return 0;
        has_unnamed |= column_has_values(column, projector->rows) && is_numbered_name(span_of(column->name));
    }
    return has_unnamed
               ? error_set(err, ERR_BAD_DATA,
                           "some of its fields have no names, so `exclude` cannot tell which to leave out; list "
                           "all of them in `schema`, or exclude one by its place, as _c0")
               : 0;
}

/* With singleVariantColumn, the readers of JSON and XML give each record whole. */
static bool has_whole_records(const struct projector *projector) {
    return projector->rules->options->single_variant_column && projector->batch.naming != NAMING_HEADER &&
           projector->batch.root->child_count == 1;
}

static const struct redaction *redaction_for(struct projector *projector, guint path) {
    guint name = g_array_index(projector->rules->projection.name_of, guint, path);
    projector->redaction.exclusion = &projector->exclusions[name];
    return &projector->redaction;
}

static void remove_excluded(struct projector *projector) {
    const GPtrArray *excluded = projector->rules->projection.excluded;
    struct column **target = &projector->batch.root;
    *target = column_view(&projector->scratch, *target);
    target = has_whole_records(projector) ? (*target)->children : target;
    for (guint i = 0; i < excluded->len; i++)
        *target = (struct column *)redact_column(redaction_for(projector, i), *target, projector->rows,
                                                 excluded->pdata[i], projector->withheld);
    for (guint i = 0; i < excluded->len; i++)
        note_deeper_path(redaction_for(projector, i), projector->batch.root, projector->rows, excluded->pdata[i]);
}

enum rescue_fate { RESCUE_KEPT, RESCUE_EXCLUDED, RESCUE_DOUBTFUL };

/* A reader rescues under a value's path, in which an entry of a map has its place and not its key. */
static enum rescue_fate judge_rescued(struct projector *projector, struct span key) {
    const GPtrArray *excluded = projector->rules->projection.excluded;
    enum rescue_fate fate = is_numbered_name(key) ? RESCUE_DOUBTFUL : RESCUE_KEPT;
    const char *entry = g_strstr_len((const char *)key.data, (gssize)key.len, "].value");
    struct span holder = {key.data, entry ? (size_t)((const uint8_t *)entry - key.data) + 1 : key.len};
    for (guint i = 0; fate != RESCUE_DOUBTFUL && i < excluded->len; i++) {
        char *const *rest = path_below(excluded->pdata[i], holder, &projector->scratch.arena);
        fate = !rest ? fate : *rest ? RESCUE_DOUBTFUL : RESCUE_EXCLUDED;
    }
    return fate;
}

static void append_member(struct buf *out, struct span key, struct json_value value) {
    buf_append(out, ",", out->len > 0);
    escape_json(out, key);
    buf_append_byte(out, ':');
    json_append(out, value);
}

static void filter_rescued(struct projector *projector) {
    struct scratch *scratch = &projector->scratch;
    const struct column *rescued = projector->batch.rescued;
    struct column *kept = projector->batch.rescued = arena_column(&scratch->arena, string_type, projector->rows);
    for (size_t row = 0; row < projector->rows; row++) {
        kept->tags[row] = TAG_NULL;
        if (column_is_null(rescued, row))
            continue;
        const char *object = arena_printf(&scratch->arena, "{%.*s}", SPAN_PRINTF(rescued->spans[row]));
        struct span key;
        struct json_value value;
        for (struct json_walk walk = json_walk_begin(span_of(object));
             json_walk_next(&walk, &scratch->arena, &key, &value);) {
            enum rescue_fate fate = judge_rescued(projector, key);
            projector->withheld[row] |= fate == RESCUE_DOUBTFUL;
            if (fate == RESCUE_KEPT)
                append_member(&scratch->text, key, value);
        }
        kept->tags[row] = scratch->text.len ? TAG_VALUE : TAG_NULL;
        kept->spans[row] = scratch_keep_text(scratch);
    }
}

/* If an excluded value does not fit its type, the rescued data notes that without the value. */
static const struct column *parse_hidden(struct projector *projector, const struct field *field,
                                         const struct column *text) {
    struct scratch *scratch = &projector->scratch;
    struct column *typed = arena_column(&scratch->arena, field->type, projector->rows);
    uint32_t *misfits = scratch_row_list(scratch, projector->rows);
    size_t count = parse_column(&projector->parser, FOOTING_DECLARED, text, typed, misfits);
    if (count && !projector->batch.rescued)
        filter_rescued(projector);
    struct column *rescued = projector->batch.rescued;
    for (size_t i = 0; i < count; i++) {
        if (rescued->tags[misfits[i]] != TAG_NULL)
            buf_append(&scratch->text, rescued->spans[misfits[i]].data, rescued->spans[misfits[i]].len);
        append_member(&scratch->text, span_of(field->name),
                      (struct json_value){TAG_STRING, arena_copy(&scratch->arena, span_of(WITHHELD))});
        rescued->tags[misfits[i]] = TAG_VALUE;
        rescued->spans[misfits[i]] = scratch_keep_text(scratch);
    }
    return typed;
}

static void pick_hidden(struct projector *projector) {
    const GArray *inputs = projector->rules->projection.hidden;
    struct column_batch *batch = &projector->batch;
    const struct column *record = has_whole_records(projector) ? batch->root->children[0] : batch->root;
    batch->hidden = arena_alloc(&projector->scratch.arena, inputs->len * sizeof *batch->hidden);
    for (guint i = 0; record && i < inputs->len; i++) {
        const struct hidden_input *input = &g_array_index(inputs, struct hidden_input, i);
        const struct column *text = pick_column(&projector->redaction, record, projector->rows, input->path);
        bool is_typed = text && input->field->type.kind != TYPE_STRING;
        batch->hidden[i] = is_typed ? parse_hidden(projector, input->field, text) : text;
    }
}

static void withhold_records(struct projector *projector, const struct column_batch *read) {
    struct scratch *scratch = &projector->scratch;
    struct column_batch *batch = &projector->batch;
    size_t rows = projector->rows;
    const bool *withheld = projector->withheld;
    batch->corrupt = arena_column(&scratch->arena, string_type, rows);
    batch->corrupt_reason = arena_column(&scratch->arena, string_type, rows);
    for (size_t row = 0; row < rows; row++) {
        batch->corrupt->tags[row] = batch->corrupt_reason->tags[row] = withheld[row] ? TAG_VALUE : TAG_NULL;
        if (!withheld[row])
            continue;
        buf_printf(&scratch->text, WITHHELD " at position %" PRId64, read->positions ? read->positions[row] : 0);
        batch->corrupt->spans[row] = scratch_keep_text(scratch);
        const char *own = column_is_null(read->rescued, row) ? "`exclude` cannot find its way through a value"
                                                             : "the row has a value that is in no column";
        batch->corrupt_reason->spans[row] = column_is_null(read->corrupt, row)
                                                ? arena_copy(&scratch->arena, span_of(own))
                                                : read->corrupt_reason->spans[column_slot(read->corrupt_reason, row)];
    }
    for (size_t i = 0; i < batch->root->child_count; i++)
        batch->root->children[i] = (struct column *)blank_rows(scratch, batch->root->children[i], rows, withheld);
    for (guint i = 0; i < projector->rules->projection.hidden->len; i++)
        batch->hidden[i] = blank_rows(scratch, batch->hidden[i], rows, withheld);
    batch->rescued = (struct column *)blank_rows(scratch, batch->rescued, rows, withheld);
}

static int exclude(struct projector *projector, const struct column_batch *read, struct error *err) {
    if (read->naming == NAMING_HEADER) {
        label_columns(projector);
        TRY(check_names(projector, err));
    }
    projector->withheld = arena_alloc(&projector->scratch.arena, projector->rows);
    for (size_t row = 0; read->corrupt && row < projector->rows; row++)
        projector->withheld[row] = !column_is_null(read->corrupt, row);
    if (read->rescued)
        filter_rescued(projector);
    pick_hidden(projector);
    remove_excluded(projector);
    if (memchr(projector->withheld, true, projector->rows))
        withhold_records(projector, read);
    return 0;
}

int projector_apply(struct projector *projector, const struct column_batch **batch, struct error *err) {
    const struct projection *projection = &projector->rules->projection;
    bool renames = g_hash_table_size(projection->renames) > 0;
    if (!renames && !projection->excluded->len)
        return 0;
    scratch_reset(&projector->scratch);
    projector->batch = **batch;
    projector->batch.layout = batch_new_layout();
    projector->rows = (*batch)->root->length;
    if (renames)
        rename_columns(projector);
    if (projection->excluded->len)
        TRY(exclude(projector, *batch, err));
    *batch = &projector->batch;
    return 0;
}
