/* Parquet files as a source. A part of a file is the row groups that start in it, but a group that is a large share of
 * the file is divided among the parts that it spans. */
#include "ingest/parquet/reader.h"
#include "ingest/read/format.h"
#include "ingest/read/parquet/pandas.h"

enum { MAX_DIVIDED_GROUPS = 8 };

struct parquet_source {
    struct parquet_reader *reader;
    struct read_facts *facts;
    struct pandas pandas;
    int64_t size;
};

static int parquet_create(const struct options *options, void **state, G_GNUC_UNUSED struct error *err) {
    struct parquet_source *source = *state = g_new0(struct parquet_source, 1);
    source->reader = parquet_reader_new(options);
    return 0;
}

static void parquet_destroy(void *state) {
    struct parquet_source *source = state;
    parquet_reader_free(source->reader);
    pandas_free(&source->pandas);
    g_free(source);
}

static int64_t group_size(const struct parquet_source *source, size_t number) {
    size_t count;
    const struct row_group *groups = parquet_reader_groups(source->reader, &count);
    return (number + 1 < count ? groups[number + 1].offset : source->size) - groups[number].offset;
}

static bool is_divided(const struct parquet_source *source, size_t number) {
    return group_size(source, number) > source->size / MAX_DIVIDED_GROUPS;
}

/* It never falls as `offset` rises, and goes from 0 at the file's start to the number of rows at its end. */
static int64_t rows_before(const struct parquet_source *source, int64_t offset) {
    size_t count;
    const struct row_group *groups = parquet_reader_groups(source->reader, &count);
    while (count > 0 && groups[count - 1].offset >= offset)
        count--;
    if (count == 0)
        return 0;
    const struct row_group *group = &groups[count - 1];
    int64_t size = group_size(source, count - 1), within = MIN(offset - group->offset, size);
    return group->first_row +
           (is_divided(source, count - 1) ? (int64_t)((int128_t)group->rows * within / size) : group->rows);
}

static int parquet_open(void *state, const struct read_request *request, G_GNUC_UNUSED struct stream *stream,
                        struct read_facts *facts, struct error *err) {
    struct parquet_source *source = state;
    TRY(parquet_reader_open(source->reader, request->blob, NULL, err));
    TRY(parquet_reader_check_durations(source->reader, request->known, err));
    size_t count;
    const struct row_group *groups = parquet_reader_groups(source->reader, &count);
    source->facts = facts;
    pandas_read_note(&source->pandas, parquet_reader_pandas(source->reader),
                     count ? groups[count - 1].first_row + groups[count - 1].rows : 0,
                     parquet_reader_has_arrow_schema(source->reader));
    facts->keep_source = source->pandas.remark.len > 0;
    facts->remark = facts->keep_source ? buf_text(&source->pandas.remark) : NULL;
    facts->dialect = "parquet";
    source->size = request->blob->size;
    facts->splittable = count > 0 && groups[count - 1].first_row + groups[count - 1].rows > 0;
    for (size_t i = 0; i < count; i++)
        facts->slow_to_select |= is_divided(source, i);
    facts->begin = 0;
    facts->end = request->blob->size;
    return 0;
}

static int parquet_select(void *state, int64_t begin, int64_t end, G_GNUC_UNUSED bool exact,
                          G_GNUC_UNUSED struct error *err) {
    struct parquet_source *source = state;
    parquet_reader_select_rows(source->reader, rows_before(source, begin), rows_before(source, end));
    source->facts->begin = begin;
    source->facts->end = end;
    return 0;
}

static int parquet_next(void *state, const struct column_batch **batch, struct error *err) {
    struct parquet_source *source = state;
    int rc = parquet_reader_next(source->reader, batch, err);
    if (rc > 0 && source->pandas.index)
        *batch = pandas_add_index(&source->pandas, *batch);
    return rc;
}

const struct format_reader parquet_reader = {
    .name = "parquet",
    .input = INPUT_BLOB,
    .create = parquet_create,
    .destroy = parquet_destroy,
    .open = parquet_open,
    .select = parquet_select,
    .next = parquet_next,
    .locate = format_locate_row,
};
