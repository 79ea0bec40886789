#include "ingest/parquet/read/footer.h"

#include "ingest/codec/bits.h"
#include "ingest/parquet/format.h"

#include <inttypes.h>

enum { MAGIC_SIZE = 4, TAIL_SIZE = 8, SEARCH_STEP = 1 << 20 };
#define SEAM PARQUET_MAGIC PARQUET_MAGIC

/* What Spark noted in the file. */
struct spark_notes {
    struct span version;
    bool julian, julian_int96;
};

static void parse_column_metadata(struct thrift_in *in, struct chunk_facts *chunk) {
    int64_t dictionary_offset = 0;
    int64_t *const numbers[] = {
        [1] = &chunk->physical,    [4] = &chunk->codec,  [5] = &chunk->entries,    [6] = &chunk->plain_size,
        [7] = &chunk->packed_size, [9] = &chunk->offset, [11] = &dictionary_offset};
    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        if ((size_t)field.id < G_N_ELEMENTS(numbers) && numbers[field.id])
            *numbers[field.id] = thrift_get_integer(in, field);
        else
            thrift_skip(in, field);
    }
    if (dictionary_offset > 0 && (dictionary_offset < chunk->offset || chunk->offset == 0))
        chunk->offset = dictionary_offset;
}

struct chunk_facts footer_next_chunk(struct thrift_in *in) {
    struct chunk_facts chunk = {.physical = -1};
    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        chunk.encrypted |= field.id == 8;
        if (field.id == 1)
            chunk.elsewhere = thrift_get_binary(in, field).len > 0;
        else if (field.id == 3 && field.type == THRIFT_STRUCT)
            parse_column_metadata(in, &chunk);
        else
            thrift_skip(in, field);
    }
    return chunk;
}

size_t footer_chunks(const struct footer *footer, size_t group, struct thrift_in *in) {
    *in = (struct thrift_in){.rest = ((const struct span *)footer->group_chunks.data)[group]};
    return thrift_get_structs(in, (struct thrift_field){.type = THRIFT_LIST});
}

/* `group` arrives as the one before. Offsets never fall, so that any range of bytes selects a range of groups. */
static void parse_group(struct thrift_in *in, struct footer *footer, struct row_group *group) {
    struct span chunks = {0};
    *group = (struct row_group){.first_row = group->first_row + group->rows, .rows = -1, .offset = group->offset};
    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        if (field.id == 1) {
            chunks = in->rest;
            size_t count = thrift_get_structs(in, field);
            struct chunk_facts first = count ? footer_next_chunk(in) : (struct chunk_facts){0};
            group->offset = CLAMP(first.offset, group->offset, footer->blob.size - 1);
            for (size_t i = 2; i < count; i++)
                thrift_skip(in, (struct thrift_field){.type = THRIFT_STRUCT});
            struct chunk_facts last = count > 1 ? footer_next_chunk(in) : first;
            footer->pages_end =
                CLAMP(last.offset, 0, footer->blob.size) + CLAMP(last.packed_size, 0, footer->blob.size);
        } else if (field.id == 3) {
            group->rows = thrift_get_integer(in, field);
        } else {
            thrift_skip(in, field);
        }
    }
    if (group->rows < 0 || group->rows > INT64_MAX - group->first_row) {
        in->failed = true;
        group->rows = 0;
    }
    buf_append(&footer->groups, group, sizeof *group);
    buf_append(&footer->group_chunks, &chunks, sizeof chunks);
    footer->group_count++;
}

static void parse_note(struct thrift_in *in, struct footer *footer, struct spark_notes *notes) {
    struct span key = {0}, value = {0};
    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        if (field.id == 1 || field.id == 2)
            *(field.id == 1 ? &key : &value) = thrift_get_binary(in, field);
        else
            thrift_skip(in, field);
    }
    if (span_equal(key, span_of("org.apache.spark.version")))
        notes->version = value;
    if (span_equal(key, span_of("pandas")))
        footer->pandas = value;
    if (span_equal(key, span_of("ARROW:schema")))
        footer->arrow = value;
    notes->julian |= span_equal(key, span_of("org.apache.spark.legacyDateTime"));
    notes->julian_int96 |= span_equal(key, span_of("org.apache.spark.legacyINT96"));
}

/* The option counts only where the file does not tell. */
static enum calendar choose_calendar(struct span version, const char *first_gregorian, bool julian, int option) {
    if (version.len < 3)
        return julian ? CALENDAR_JULIAN : (enum calendar)option;
    bool old = version.data[1] == '.' && memcmp(version.data, first_gregorian, 3) < 0;
    return julian || old ? CALENDAR_JULIAN : CALENDAR_GREGORIAN;
}

static int parse_footer(struct footer *footer, struct span bytes, const struct options *options, struct error *err) {
    struct thrift_in in = {.rest = bytes};
    struct spark_notes notes = {0};
    struct row_group group = {0};
    bool has_groups = false;
    for (struct thrift_field field = {0}; !in.failed && thrift_next(&in, &field);) {
        struct span before = in.rest;
        if (field.id == 4 || field.id == 5) {
            has_groups |= field.id == 4;
            for (size_t count = thrift_get_structs(&in, field); count > 0 && !in.failed; count--)
                field.id == 4 ? parse_group(&in, footer, &group) : parse_note(&in, footer, &notes);
            continue;
        }
        thrift_skip(&in, field);
        if (field.id == 2 && field.type == THRIFT_LIST)
            footer->schema = (struct span){before.data, before.len - in.rest.len};
    }
    if (in.failed || !has_groups || footer->schema.len == 0)
        return error_set(err, ERR_BAD_DATA, "its Parquet footer, the last %zu bytes, is damaged",
                         bytes.len + TAIL_SIZE);
    footer->calendar = choose_calendar(notes.version, "3.0", notes.julian, options ? options->datetime_rebase : 0);
    footer->int96_calendar =
        choose_calendar(notes.version, "3.1", notes.julian_int96, options ? options->int96_rebase : 0);
    struct limits limits = limits_of(options);
    return limits_check_rows(&limits, (uint64_t)(group.first_row + group.rows), footer->blob.size, err);
}

/* The footer of the last of several joined files may fit the pages of the first. Its own then lie where only indexes
 * should. */
static int refuse_joined(struct footer *footer, int64_t footer_offset, struct error *err) {
    int64_t at = footer->pages_end;
    AUTO_BUF scratch = {0};
    for (struct span between; at < footer_offset; at += SEARCH_STEP) {
        TRY(blob_view(&footer->blob, at, MIN(footer_offset - at, SEARCH_STEP + (int64_t)strlen(SEAM)), &scratch,
                      &between, err));
        if (memmem(between.data, between.len, SEAM, strlen(SEAM)))
            return error_set(err, ERR_BAD_DATA,
                             "it is several Parquet files joined end to end; send each as a file of its own");
    }
    return 0;
}

int footer_open(struct footer *footer, const struct blob *blob, const struct options *options, struct error *err) {
    footer->group_count = footer->groups.len = footer->group_chunks.len = footer->schema.len = footer->pandas.len = 0;
    footer->arrow.len = 0;
    footer->pages_end = 0;
    TRY(blob_load_if_small(blob, &footer->file_bytes, &footer->blob, err));
    blob = &footer->blob;
    uint8_t tail[TAIL_SIZE] = {0};
    if (blob->size >= MAGIC_SIZE + TAIL_SIZE)
        TRY(blob_read(blob, blob->size - TAIL_SIZE, tail, sizeof tail, err));
    if (memcmp(tail + 4, "PARE", MAGIC_SIZE) == 0)
        return error_set(err, ERR_BAD_DATA, "it is an encrypted Parquet file; write it again without encryption");
    if (memcmp(tail + 4, PARQUET_MAGIC, MAGIC_SIZE) != 0)
        return judge_missing_footer(blob, PARQUET_MAGIC, "Parquet", err);
    int64_t size = load32(tail);
    if (size > blob->size - MAGIC_SIZE - TAIL_SIZE)
        return error_set(err, ERR_BAD_DATA,
                         "it is damaged: its Parquet footer claims %" PRId64 " of its %" PRId64 " bytes", size,
                         blob->size);
    struct limits limits = limits_of(options);
    struct span bytes;
    TRY(limits_check_block(&limits, (uint64_t)size, err));
    TRY(blob_view(blob, blob->size - TAIL_SIZE - size, (size_t)size, &footer->bytes, &bytes, err));
    TRY(parse_footer(footer, bytes, options, err));
    return options ? refuse_joined(footer, blob->size - TAIL_SIZE - size, err) : 0;
}

void footer_free(struct footer *footer) {
    buf_free(&footer->groups);
    buf_free(&footer->group_chunks);
    buf_free(&footer->file_bytes);
    buf_free(&footer->bytes);
}
