/* The binaryFile format: one row for each file, with its bytes as they are. */
#include "base/escape.h"
#include "ingest/read/format.h"
#include "ingest/read/output/row_builder.h"

#include <inttypes.h>

enum { PATH, MODIFIED, LENGTH, CONTENT, COLUMNS };

struct binary {
    const struct options *options;
    const struct read_request *request; /* NULL once its row has been given */
    struct buf path, content;
    struct row_builder builder;
};

static int binary_create(const struct options *options, void **state, struct error *err G_GNUC_UNUSED) {
    static const struct type types[COLUMNS] = {
        {.kind = TYPE_STRING}, {.kind = TYPE_TIMESTAMP}, {.kind = TYPE_LONG}, {.kind = TYPE_BINARY}};
    const struct span names[COLUMNS] = {span_of("path"), span_of("modificationTime"), span_of("length"),
                                        span_of("content")};
    struct binary *binary = *state = g_new0(struct binary, 1);
    binary->options = options;
    row_builder_set_columns(&binary->builder, names, types, COLUMNS);
    return 0;
}

static void binary_destroy(void *state) {
    struct binary *binary = state;
    buf_free(&binary->path);
    buf_free(&binary->content);
    row_builder_clear(&binary->builder);
    g_free(binary);
}

static int binary_open(void *state, const struct read_request *request, struct stream *stream G_GNUC_UNUSED,
                       struct read_facts *facts G_GNUC_UNUSED, struct error *err) {
    struct binary *binary = state;
    binary->request = request;
    if (request->blob->size > binary->options->max_record_size)
        return error_set(err, ERR_BAD_DATA, "it is one record of more than %" PRId64 " bytes; raise maxRecordSize",
                         binary->options->max_record_size);
    return 0;
}

static int binary_next(void *state, const struct column_batch **batch, struct error *err) {
    struct binary *binary = state;
    const struct read_request *request = g_steal_pointer(&binary->request);
    if (!request) {
        buf_free(&binary->content);
        return 0;
    }
    struct row_builder *builder = &binary->builder;
    struct span content;
    TRY(blob_view(request->blob, 0, (size_t)request->blob->size, &binary->content, &content, err));
    binary->path.len = 0;
    escape_invalid_utf8(&binary->path, span_of(request->path));
    row_builder_begin(builder);
    row_builder_reserve(builder, 1);
    row_builder_set_text(builder, PATH, buf_span(&binary->path));
    row_builder_set_long(builder, MODIFIED, request->modified);
    row_builder_set_long(builder, LENGTH, request->blob->size);
    row_builder_set_text(builder, CONTENT, content);
    row_builder_end_row(builder, 0);
    *batch = row_builder_finish(builder);
    return 1;
}

const struct format_reader binary_reader = {
    .name = "binaryFile",
    .input = INPUT_BLOB,
    .create = binary_create,
    .destroy = binary_destroy,
    .open = binary_open,
    .next = binary_next,
};
