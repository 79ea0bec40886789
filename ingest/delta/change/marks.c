#include "ingest/delta/change/marks.h"

#include "ingest/delta/data/change_feed.h"

void marks_set(struct row_marks *marks, int64_t row) {
    size_t size = (size_t)row / 8 + 1;
    if (size > marks->bits.len) {
        memset(buf_reserve(&marks->bits, size - marks->bits.len), 0, size - marks->bits.len);
        marks->bits.len = size;
    }
    marks->marked += !marks_have(marks, row);
    marks->bits.data[row / 8] |= 1 << row % 8;
}

struct marked_copy {
    const struct row_marks *marks;
    bool takes_marked;
    struct column *taken;
    row_visitor *write;
    void *destination;
    int64_t next_row;
};

static int copy_rows(void *context, const struct column *rows, struct error *err) {
    struct marked_copy *copy = context;
    g_autofree uint32_t *chosen = g_new(uint32_t, rows->length);
    size_t count = 0;
    for (size_t row = 0; row < rows->length; row++) {
        chosen[count] = row;
        count += marks_have(copy->marks, copy->next_row + (int64_t)row) == copy->takes_marked;
    }
    copy->next_row += (int64_t)rows->length;
    if (count == rows->length)
        return copy->write(copy->destination, rows, err);
    if (count == 0)
        return 0;
    take_rows(copy->taken, rows, chosen, count);
    return copy->write(copy->destination, copy->taken, err);
}

int marks_write_rest(const struct row_marks *marks, struct delta_table *table, const struct live_file *file,
                     struct data_file **rest, struct error *err) {
    g_autoptr(Field) schema = copied_schema(table);
    g_autoptr(Column) taken = column_for_field(schema);
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    AUTO_REWRITE rewrite = {0};
    TRY(rewrite_begin(&rewrite, table, schema, file, err));
    struct marked_copy copy = {marks, false, taken, rewrite_append, .destination = &rewrite};
    TRY(rewrite_read(&rewrite, reader, file, copy_rows, &copy, err));
    return rewrite_finish(&rewrite, rest, err);
}

int marks_write_deletes(const struct row_marks *marks, struct delta_table *table, const struct live_file *file,
                        struct data_file **deletes, struct error *err) {
    g_autoptr(Field) schema = stored_schema(table);
    g_autoptr(Column) taken = column_for_field(schema);
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    AUTO_CHANGE_FILE changes = {0};
    TRY(change_file_begin(&changes, table, schema, data_file_beside(table, file), "delete", err));
    struct marked_copy copy = {marks, true, taken, change_file_append, .destination = &changes};
    TRY(read_live_file(table, reader, file, schema, copy_rows, &copy, err));
    return rewrite_finish(&changes.rewrite, deletes, err);
}
