#include "ingest/parquet/reader.h"

#include "ingest/codec/bits.h"
#include "ingest/parquet/read/assembly.h"
#include "ingest/parquet/read/convert.h"
#include "ingest/parquet/read/durations.h"

#include <inttypes.h>
#include <math.h>

/* A batch has about BATCH_SIZE bytes, and is not cut below FEW_ROWS to suit one leaf's pages. */
enum { BATCH_SIZE = 2 << 20, FEW_ROWS = 32, BYTES_PER_ENTRY = 8 };

struct parquet_reader {
    const struct options *options;
    struct footer footer;
    struct batch_context context;
    /* These are kept for the next file, if it has the same schema and all of it is wanted again. */
    struct buf schema_bytes, arrow_note;
    struct arena schema_arena;
    struct stored_schema schema;
    struct assembly *root;
    GPtrArray *leaves; /* struct assembly * */

    size_t next_group, end_group;
    int64_t first_row, end_row;  /* of those that are wanted */
    int64_t next_row, rows_left; /* of the row group that is being read */
    int64_t group_end;
    size_t batch_rows;
    bool owes_columns; /* a file without rows still has a batch */
    struct buf chunks; /* struct chunk_facts */
    struct rescued_values rescued_values;
    struct column_batch batch;
    int64_t positions[BATCH_MAX_ROWS];
};

struct parquet_reader *parquet_reader_new(const struct options *options) {
    struct parquet_reader *reader = g_new0(struct parquet_reader, 1);
    reader->options = options;
    reader->context.limits = limits_of(options);
    reader->context.blob = &reader->footer.blob;
    reader->leaves = g_ptr_array_new();
    reader->batch.positions = reader->positions;
    return reader;
}

void parquet_reader_free(struct parquet_reader *reader) {
    if (!reader)
        return;
    assembly_free(reader->root);
    g_ptr_array_unref(reader->leaves);
    footer_free(&reader->footer);
    arena_free(&reader->context.arena);
    buf_free(&reader->context.packed);
    buf_free(&reader->context.numbers);
    buf_free(&reader->schema_bytes);
    buf_free(&reader->arrow_note);
    arena_free(&reader->schema_arena);
    buf_free(&reader->chunks);
    rescued_values_free(&reader->rescued_values);
    g_free(reader);
}

static int plan_columns(struct parquet_reader *reader, const struct field *wanted, struct error *err) {
    struct span bytes = reader->footer.schema;
    if (!wanted && span_equal(bytes, buf_span(&reader->schema_bytes)) &&
        span_equal(reader->footer.arrow, buf_span(&reader->arrow_note)))
        return 0;
    reader->schema_bytes.len = reader->arrow_note.len = 0;
    assembly_free(g_steal_pointer(&reader->root));
    g_ptr_array_set_size(reader->leaves, 0);
    arena_reset(&reader->schema_arena);
    TRY(stored_schema_parse(bytes, &reader->context.limits, &reader->schema_arena, &reader->schema, err));
    if (reader->options)
        durations_apply_note(reader->schema.root, reader->footer.arrow, reader->options->duration_unit);
    buf_append(&reader->arrow_note, reader->footer.arrow.data, reader->footer.arrow.len);
    TRY(assembly_new(reader->schema.root, wanted, reader->leaves, &reader->root, err));
    reader->batch.root = reader->root->place.column;
    reader->batch.layout = batch_new_layout();
    if (!wanted)
        buf_append(&reader->schema_bytes, bytes.data, bytes.len);
    return 0;
}

int parquet_reader_open(struct parquet_reader *reader, const struct blob *blob, const struct field *wanted,
                        struct error *err) {
    parquet_reader_select(reader, 0, 0);
    TRY(footer_open(&reader->footer, blob, reader->options, err));
    TRY(plan_columns(reader, wanted, err));
    size_t count;
    const struct row_group *groups = parquet_reader_groups(reader, &count);
    bool has_rows = count > 0 && groups[count - 1].first_row + groups[count - 1].rows > 0;
    if (has_rows && reader->leaves->len == 0)
        return error_set(err, ERR_BAD_DATA, "it has rows but no columns");
    reader->context.read_ahead = read_ahead_size(&reader->footer.blob, reader->leaves->len);
    parquet_reader_select(reader, 0, count);
    reader->owes_columns = !has_rows;
    return 0;
}

const struct row_group *parquet_reader_groups(const struct parquet_reader *reader, size_t *count) {
    *count = reader->footer.group_count;
    return (const struct row_group *)reader->footer.groups.data;
}

struct span parquet_reader_pandas(const struct parquet_reader *reader) {
    return reader->footer.pandas;
}

bool parquet_reader_has_arrow_schema(const struct parquet_reader *reader) {
    return reader->footer.arrow.len > 0;
}

int parquet_reader_check_durations(const struct parquet_reader *reader, const struct field *known, struct error *err) {
    return durations_check(reader->schema.root, known, err);
}

void parquet_reader_select(struct parquet_reader *reader, size_t first, size_t end) {
    reader->next_group = first;
    reader->end_group = MIN(end, reader->footer.group_count);
    reader->first_row = reader->rows_left = 0;
    reader->end_row = INT64_MAX;
    reader->owes_columns = false;
}

/* A group that claims to have no rows is read too, to check that. */
void parquet_reader_select_rows(struct parquet_reader *reader, int64_t first, int64_t end) {
    size_t count, first_group = 0, end_group = 0;
    const struct row_group *groups = parquet_reader_groups(reader, &count);
    for (size_t i = 0; i < count; i++) {
        first_group += groups[i].first_row < first && groups[i].first_row + groups[i].rows <= first;
        end_group += groups[i].first_row + MIN(groups[i].rows, 1) <= end;
    }
    parquet_reader_select(reader, first_group, end_group);
    reader->first_row = first;
    reader->end_row = end;
}

static int blame(const struct parquet_reader *reader, const struct assembly *column, int rc, struct error *err) {
    if (rc != ERR_BAD_DATA)
        return rc;
    g_autofree char *path = place_path(&column->place);
    return error_prefix(err, rc, "column %s, row group %zu, byte %" PRId64, path, reader->next_group,
                        column->cursor->page_offset);
}

static int begin_group(struct parquet_reader *reader, struct error *err) {
    const struct row_group *group = (const struct row_group *)reader->footer.groups.data + reader->next_group;
    struct thrift_in in;
    size_t count = footer_chunks(&reader->footer, reader->next_group++, &in);
    bool complete = count == reader->schema.chunk_count;
    struct chunk_facts *chunks = buf_scratch(&reader->chunks, reader->schema.chunk_count * sizeof *chunks);
    for (size_t i = 0; complete && i < count; i++)
        chunks[i] = footer_next_chunk(&in);
    if (!complete || in.failed)
        return error_set(err, ERR_BAD_DATA, "row group %zu: its entry in the footer is damaged", reader->next_group);
    double size = 1;
    for (guint i = 0; i < reader->leaves->len; i++) {
        const struct assembly *leaf = reader->leaves->pdata[i];
        const struct chunk_facts *chunk = &chunks[leaf->stored->chunk];
        TRY(blame(reader, leaf, cursor_begin(leaf->cursor, chunk, &reader->footer.blob, err), err));
        if (group->rows == 0)
            TRY(blame(reader, leaf, cursor_read(leaf->cursor, &reader->context, 0, true, err), err));
        size += fabs((double)chunk->plain_size) + (double)chunk->entries * BYTES_PER_ENTRY;
    }
    reader->batch_rows = (size_t)CLAMP((double)group->rows * BATCH_SIZE / size, 1, BATCH_MAX_ROWS);
    reader->group_end = group->first_row + group->rows;
    reader->next_row = MAX(group->first_row, reader->first_row);
    reader->rows_left = MAX(MIN(reader->group_end, reader->end_row) - reader->next_row, 0);
    int64_t skipped = reader->rows_left > 0 ? reader->next_row - group->first_row : 0;
    for (guint i = 0; skipped > 0 && i < reader->leaves->len; i++) {
        const struct assembly *leaf = reader->leaves->pdata[i];
        TRY(blame(reader, leaf, cursor_skip(leaf->cursor, &reader->context, skipped, reader->batch_rows, err), err));
    }
    return 0;
}

static int convert_leaf(struct parquet_reader *reader, const struct assembly *leaf, struct error *err) {
    struct converting job = {
        .leaf = leaf->stored,
        .place = &leaf->place,
        .physical = leaf->cursor->slots.data,
        .present = leaf->cursor->value_count,
        .suspect = leaf->cursor->values.suspect,
        .calendar = leaf->stored->physical == PHYSICAL_INT96 ? reader->footer.int96_calendar : reader->footer.calendar,
        .arena = &reader->context.arena,
        .rescued_values = &reader->rescued_values,
    };
    TRY(convert_values(&job, err));
    return place_check_keys(&leaf->place, err);
}

static int read_batch(struct parquet_reader *reader, struct error *err) {
    struct assembly **leaves = (struct assembly **)reader->leaves->pdata;
    size_t count = reader->leaves->len, most = (size_t)MIN((int64_t)reader->batch_rows, reader->rows_left), rows = most;
    arena_reset(&reader->context.arena);
    reader->context.expanded = 0;
    rescued_values_clear(&reader->rescued_values);
    for (size_t i = 0; i < count; i++)
        TRY(blame(reader, leaves[i], cursor_prepare(leaves[i]->cursor, &reader->context, &rows, err), err));
    rows = MAX(rows, MIN(most, FEW_ROWS));
    bool last = reader->next_row + (int64_t)rows == reader->group_end;
    for (size_t i = 0; i < count; i++)
        TRY(blame(reader, leaves[i], cursor_read(leaves[i]->cursor, &reader->context, rows, last, err), err));
    const struct assembly *blamed = NULL;
    int rc = assembly_fill(reader->root, rows, &blamed, err);
    TRY(blame(reader, blamed, rc, err));
    for (size_t i = 0; i < count; i++)
        TRY(blame(reader, leaves[i], convert_leaf(reader, leaves[i], err), err));
    reader->batch.rescued = rescued_values_finish(&reader->rescued_values, rows);
    for (size_t row = 0; row < rows; row++)
        reader->positions[row] = reader->next_row + (int64_t)row;
    reader->next_row += (int64_t)rows;
    reader->rows_left -= (int64_t)rows;
    return 1;
}

int parquet_reader_next(struct parquet_reader *reader, const struct column_batch **batch, struct error *err) {
    *batch = &reader->batch;
    while (reader->rows_left == 0 && reader->next_group < reader->end_group)
        TRY(begin_group(reader, err));
    if (reader->rows_left > 0)
        return read_batch(reader, err);
    if (!reader->owes_columns)
        return 0;
    reader->owes_columns = false;
    reader->batch.rescued = NULL;
    column_truncate(reader->batch.root, 0);
    return 1;
}
