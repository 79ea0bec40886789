/* ORC files as a source. A part of a file is the stripes that start in it. */
#include "ingest/read/format.h"
#include "ingest/read/orc/protobuf.h"
#include "ingest/read/orc/tail.h"
#include "ingest/read/orc/values.h"
#include "ingest/read/output/union_members.h"

#include <inttypes.h>

/* A file does not say how large its rows are, so batches start small and grow towards BATCH_SIZE bytes. */
enum { FIRST_BATCH_ROWS = 32, BATCH_GROWTH = 8, BATCH_SIZE = 2 << 20 };

struct orc_source {
    const struct options *options;
    struct read_facts *facts;
    struct tail tail;
    struct buf type_messages; /* of `types`, which serve the next file too if it has the same */
    struct orc_types types;
    struct orc_batching batching;
    size_t next_stripe, end_stripe, batch_rows;
    int64_t next_row, rows_left; /* of the stripe that is being read */
    bool owes_columns;           /* a file without rows still has a batch */
    struct column_batch batch;
    int64_t positions[BATCH_MAX_ROWS];
};

static int orc_create(const struct options *options, void **state, G_GNUC_UNUSED struct error *err) {
    struct orc_source *source = *state = g_new0(struct orc_source, 1);
    source->options = options;
    source->batching.limits = &source->tail.input.limits;
    source->batch.positions = source->positions;
    return 0;
}

static void orc_destroy(void *state) {
    struct orc_source *source = state;
    tail_free(&source->tail);
    buf_free(&source->type_messages);
    orc_types_clear(&source->types);
    writer_zone_free(&source->batching.zone);
    rescued_values_free(&source->batching.rescued_values);
    buf_free(&source->batching.dense);
    buf_free(&source->batching.numbers);
    g_free(source);
}

static void name_union_members(struct orc_types *types, const struct options *options) {
    for (guint id = 0; id < types->columns->len; id++) {
        const struct orc_column *parent = types->columns->pdata[id];
        for (size_t i = 0; parent->kind == ORC_UNION && i < parent->child_count; i++) {
            struct column *member = parent->children[i]->place.column;
            g_autofree char *type_name = g_ascii_strdown(type_kind_name(member->type.kind), -1);
            g_free(member->name);
            member->name = union_member_name(options, type_name, i);
        }
    }
}

static int plan_columns(struct orc_source *source, struct error *err) {
    struct span messages = buf_span(&source->tail.types);
    if (span_equal(messages, buf_span(&source->type_messages)))
        return 0;
    source->type_messages.len = 0;
    orc_types_clear(&source->types);
    TRY(orc_types_parse(messages, source->batching.limits, &source->types, err));
    name_union_members(&source->types, source->options);
    buf_append(&source->type_messages, messages.data, messages.len);
    source->batch.root = source->types.root.column;
    source->batch.layout = batch_new_layout();
    return 0;
}

static int orc_open(void *state, const struct read_request *request, G_GNUC_UNUSED struct stream *stream,
                    struct read_facts *facts, struct error *err) {
    struct orc_source *source = state;
    struct tail *tail = &source->tail;
    source->next_stripe = source->end_stripe = 0;
    source->rows_left = 0;
    TRY(tail_open(tail, request->blob, source->options, err));
    TRY(plan_columns(source, err));
    TRY(union_members_match(source->batch.root, request->known, source->options, err));
    if (tail->rows > 0 && source->batch.root->child_count == 0)
        return error_set(err, ERR_BAD_DATA, "it has rows but no columns");
    tail->input.read_ahead = read_ahead_size(&tail->input.blob, 2 * source->types.columns->len);
    source->batching.calendar = tail->calendar;
    source->end_stripe = tail->stripe_count;
    source->batch_rows = FIRST_BATCH_ROWS;
    source->owes_columns = tail->rows == 0;
    source->facts = facts;
    facts->dialect = "orc";
    facts->splittable = tail->stripe_count > 1 && tail->rows > 0;
    facts->begin = 0;
    facts->end = request->blob->size;
    return 0;
}

static int orc_select(void *state, int64_t begin, int64_t end, G_GNUC_UNUSED bool exact,
                      G_GNUC_UNUSED struct error *err) {
    struct orc_source *source = state;
    const struct stripe *stripes = (const struct stripe *)source->tail.stripes.data;
    source->next_stripe = source->end_stripe = 0;
    for (size_t i = 0; i < source->tail.stripe_count; i++) {
        source->next_stripe += stripes[i].offset < begin;
        source->end_stripe += stripes[i].offset < end;
    }
    source->facts->begin = begin;
    source->facts->end = end;
    return 0;
}

/* Streams lie end to end, in the order of their messages, from `*offset` to `end`. */
static bool place_stream(struct orc_source *source, struct span message, int64_t *offset, int64_t end) {
    enum { KIND = 1, COLUMN, LENGTH };
    uint64_t numbers[LENGTH + 1] = {0};
    if (!proto_numbers(message, numbers, G_N_ELEMENTS(numbers)) || numbers[LENGTH] > (uint64_t)(end - *offset) ||
        numbers[COLUMN] >= source->types.columns->len)
        return false;
    struct orc_column *column = source->types.columns->pdata[numbers[COLUMN]];
    if (numbers[KIND] < ORC_STREAM_KINDS)
        run_reader_begin(&column->streams[numbers[KIND]], &source->tail.input, *offset, (int64_t)numbers[LENGTH]);
    column->has_nulls |= numbers[KIND] == ORC_PRESENT && numbers[LENGTH] > 0;
    *offset += (int64_t)numbers[LENGTH];
    return true;
}

static bool set_encoding(struct orc_column *column, struct span message) {
    enum { KIND = 1, DICTIONARY_SIZE, HAS_DICTIONARY = 1, IS_VERSION_2 = 2 };
    uint64_t numbers[DICTIONARY_SIZE + 1] = {0};
    if (!proto_numbers(message, numbers, G_N_ELEMENTS(numbers)) || numbers[KIND] > (HAS_DICTIONARY | IS_VERSION_2))
        return false;
    enum type_kind type = column->place.column->type.kind;
    bool is_text = type == TYPE_STRING || type == TYPE_BINARY;
    column->has_dictionary = numbers[KIND] & HAS_DICTIONARY;
    column->dictionary_size = numbers[DICTIONARY_SIZE];
    for (size_t kind = 0; kind < ORC_STREAM_KINDS; kind++)
        column->streams[kind].version_2 = numbers[KIND] & IS_VERSION_2;
    column->streams[ORC_DATA].is_signed = !is_text;
    column->streams[ORC_SECONDARY].is_signed = column->kind == ORC_DECIMAL;
    return is_text || !column->has_dictionary;
}

static int parse_stripe_footer(struct orc_source *source, const struct stripe *stripe, struct error *err) {
    GPtrArray *columns = source->types.columns;
    int64_t offset = stripe->offset, end = offset + stripe->data_size;
    struct proto message = {0};
    struct span zone = {0};
    guint encodings = 0;
    TRY(tail_read_message(&source->tail, end, stripe->footer_size, &message.rest, err));
    while (proto_next(&message)) {
        if (message.id == 1)
            message.failed = !place_stream(source, message.bytes, &offset, end);
        else if (message.id == 2)
            message.failed = encodings == columns->len || !set_encoding(columns->pdata[encodings++], message.bytes);
        else if (message.id == 3)
            zone = message.bytes;
    }
    if (message.failed || encodings < columns->len || offset != end)
        return error_set(err, ERR_BAD_DATA, "its footer, at byte %" PRId64 ", is damaged", end);
    return source->types.has_local_times ? writer_zone_set(&source->batching.zone, zone, err) : 0;
}

static int begin_stripe(struct orc_source *source, struct error *err) {
    const struct stripe *stripe = (const struct stripe *)source->tail.stripes.data + source->next_stripe++;
    GPtrArray *columns = source->types.columns;
    source->batching.current = NULL;
    if (stripe->rows == 0)
        return 0;
    for (guint i = 0; i < columns->len; i++) {
        struct orc_column *column = columns->pdata[i];
        column->has_nulls = false;
        for (size_t kind = 0; kind < ORC_STREAM_KINDS; kind++)
            run_reader_begin(&column->streams[kind], &source->tail.input, stripe->offset, 0);
    }
    TRY(parse_stripe_footer(source, stripe, err));
    for (guint i = 0; i < columns->len; i++)
        if (((struct orc_column *)columns->pdata[i])->has_dictionary)
            TRY(orc_read_dictionary(&source->batching, columns->pdata[i], err));
    source->next_row = stripe->first_row;
    source->rows_left = stripe->rows;
    return 0;
}

static int read_batch(struct orc_source *source, struct error *err) {
    struct orc_batching *batching = &source->batching;
    size_t rows = (size_t)MIN((int64_t)source->batch_rows, source->rows_left);
    batching->size = batching->indexed = 0;
    rescued_values_clear(&batching->rescued_values);
    TRY(orc_read_column(batching, source->types.columns->pdata[0], rows, NULL, err));
    /* A row that is null as a whole is one whose columns are all null. */
    column_reserve(source->batch.root, rows);
    memset(source->batch.root->tags, TAG_VALUE, rows);
    source->batch.root->length = rows;
    source->batch.rescued = rescued_values_finish(&batching->rescued_values, rows);
    for (size_t row = 0; row < rows; row++)
        source->positions[row] = source->next_row + (int64_t)row;
    source->next_row += (int64_t)rows;
    source->rows_left -= (int64_t)rows;
    size_t fitting = rows * BATCH_SIZE / (batching->size + batching->indexed);
    source->batch_rows = CLAMP(fitting, 1, MIN(source->batch_rows * BATCH_GROWTH, BATCH_MAX_ROWS));
    return 1;
}

static int next_batch(struct orc_source *source, struct error *err) {
    while (source->rows_left == 0 && source->next_stripe < source->end_stripe)
        TRY(begin_stripe(source, err));
    if (source->rows_left > 0)
        return read_batch(source, err);
    if (!source->owes_columns)
        return 0;
    source->owes_columns = false;
    source->batch.rescued = NULL;
    column_truncate(source->batch.root, 0);
    return 1;
}

static int orc_next(void *state, const struct column_batch **batch, struct error *err) {
    struct orc_source *source = state;
    *batch = &source->batch;
    int rc = next_batch(source, err);
    if (rc != ERR_BAD_DATA)
        return rc;
    const struct orc_column *column = source->batching.current;
    if (!column || !column->place.parent)
        return error_prefix(err, rc, "stripe %zu", source->next_stripe);
    g_autofree char *path = place_path(&column->place);
    return error_prefix(err, rc, "column %s, stripe %zu", path, source->next_stripe);
}

const struct format_reader orc_reader = {
    .name = "orc",
    .input = INPUT_BLOB,
    .create = orc_create,
    .destroy = orc_destroy,
    .open = orc_open,
    .select = orc_select,
    .next = orc_next,
    .locate = format_locate_row,
};
