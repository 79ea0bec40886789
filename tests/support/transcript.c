#include "tests/support/transcript.h"

#include "base/escape.h"
#include "ingest/json/text.h"
#include "ingest/schema/types/render.h"
#include "ingest/simd/simd.h"
#include "ingest/simd/utf8.h"

static void check_column(const struct column *column, size_t rows) {
    g_assert(column->length == rows && g_utf8_validate(column->name, -1, NULL));
    bool text = column->type.kind == TYPE_TEXT || column->type.kind == TYPE_STRING;
    for (size_t row = 0; row < rows; row++) {
        g_assert(!text || column->tags[row] == TAG_NULL || utf8_is_valid(column->spans[row]));
        g_assert(!column->offsets || column->offsets[row] <= column->offsets[row + 1]);
    }
    bool entries = column->type.kind == TYPE_ARRAY || column->type.kind == TYPE_MAP;
    for (size_t i = 0; i < column->child_count; i++)
        check_column(column->children[i], entries ? column->offsets[rows] : rows);
    if (column->elements)
        check_column(column->elements, column->offsets[rows]);
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void put_value(struct buf *out, const struct column *column, size_t row);

static void put_members(struct buf *out, const struct column *column, size_t row) {
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < column->child_count; i++) {
        if (column_is_null(column->children[i], row))
            continue;
        struct buf member = {0};
        buf_printf(&member, "%s=", column->children[i]->name);
        put_value(&member, column->children[i], row);
        g_ptr_array_add(members, (char *)buf_text(&member));
    }
    g_ptr_array_sort(members, compare_texts);
    for (size_t i = 0; i < members->len; i++)
        buf_printf(out, "%s%s", i ? " " : "", (char *)members->pdata[i]);
}

/* A value's text, and then in angle brackets what it was opened up to. */
static void put_value(struct buf *out, const struct column *column, size_t row) {
    if (column->type.kind != TYPE_TEXT) {
        render_json(out, NULL, column, row);
        return;
    }
    json_append(out, (struct json_value){column->tags[row], column->spans[row]});
    AUTO_BUF inside = {0};
    put_members(&inside, column, row);
    g_assert(inside.len == 0 || column->tags[row] == TAG_OBJECT);
    for (size_t item = column->elements ? column->offsets[row] : 0; column->elements && item < column->offsets[row + 1];
         item++) {
        g_assert(column->tags[row] == TAG_ARRAY);
        buf_append_text(&inside, inside.len ? " " : "");
        put_value(&inside, column->elements, item);
    }
    if (inside.len > 0)
        buf_printf(out, "<%s>", buf_text(&inside));
}

static void put_extra(struct buf *out, const char *label, const struct column *column, size_t rows, size_t row) {
    if (column && row == 0)
        check_column(column, rows);
    if (column_is_null(column, row))
        return;
    buf_append_text(out, label);
    escape_printable(out, column->spans[row]);
}

static void put_batch(struct buf *out, const struct column_batch *batch) {
    size_t rows = batch->root->length;
    for (size_t i = 0; i < batch->root->child_count; i++)
        check_column(batch->root->children[i], rows);
    for (size_t row = 0; row < rows; row++) {
        put_members(out, batch->root, row);
        put_extra(out, " rescued:", batch->rescued, rows, row);
        put_extra(out, "corrupt:", batch->corrupt, rows, row);
        buf_append_byte(out, '\n');
    }
}

static int put_rest(struct reader *reader, struct buf *out, struct error *err) {
    const struct column_batch *batch;
    int rc;
    while ((rc = reader_next(reader, &batch, err)) > 0)
        put_batch(out, batch);
    return rc;
}

static int put_part(struct reader *reader, const struct read_request *request, int64_t begin, int64_t end, bool exact,
                    const struct read_facts **facts, struct buf *out, struct error *err) {
    TRY(reader_open(reader, request, facts, err));
    TRY(reader_select(reader, begin, MAX(begin, end), exact, err));
    return put_rest(reader, out, err);
}

int transcribe(struct reader *reader, struct span bytes, const struct read_request *how, size_t part_size,
               size_t *wrong_guesses, struct buf *out, struct error *err) {
    /* Padding that would complete many a cut token, and that a sanitizer guards the end of. */
    g_autofree uint8_t *copy = g_malloc(bytes.len + BUF_PADDING);
    for (size_t i = 0; i < bytes.len + BUF_PADDING; i++)
        copy[i] = i < bytes.len ? bytes.data[i] : (uint8_t) "1\"}]}"[(i + bytes.len) % 5];
    struct blob blob = blob_of_memory((struct span){copy, bytes.len}, how->path);
    struct read_request request = *how;
    request.blob = &blob;
    const struct read_facts *facts;
    TRY(reader_open(reader, &request, &facts, err));
    if (part_size == 0 || !facts->splittable)
        return put_rest(reader, out, err);
    int64_t reached = 0;
    for (int64_t begin = 0; begin < blob.size; begin += (int64_t)part_size, reached = facts->end) {
        int64_t end = MIN(begin + (int64_t)part_size, blob.size);
        size_t before = out->len;
        int rc = put_part(reader, &request, begin, end, begin == 0, &facts, out, err);
        if (begin > 0 && facts->begin != reached) {
            out->len = before;
            if (wrong_guesses)
                ++*wrong_guesses;
            rc = put_part(reader, &request, reached, end, true, &facts, out, err);
        }
        TRY(rc);
    }
    return 0;
}

struct options *fuzz_options(const char *settings) {
    struct error err;
    struct options *options = options_new();
    g_auto(GStrv) chosen = g_strsplit(settings, " ", -1);
    for (char **setting = chosen; *setting; setting++)
        g_assert(options_assign(options, *setting, &err) == 0);
    g_assert(options_assign(options, "maxRecordSize=1m", &err) == 0);
    return options;
}

static void compare_readings(struct reader *reader, const char *path, const uint8_t *data, size_t size) {
    struct error err;
    struct read_request how = {.path = path, .open_new = data[0] & 8, .as_is = data[0] & 16};
    struct span bytes = {data + 1, size - 1};
    AUTO_BUF whole = {0};
    AUTO_BUF other = {0};
    int rc = transcribe(reader, bytes, &how, 0, NULL, &whole, &err);
    g_assert(rc == 0 || rc == ERR_BAD_DATA || rc == ERR_CUT || rc == ERR_NO_FORMAT);
    enum simd_level best = simd_level;
    simd_level = data[0] & 32 ? SIMD_PLAIN : best;
    int other_rc = transcribe(reader, bytes, &how, size / (1 + data[0] / 64) + 1, NULL, &other, &err);
    simd_level = best;
    g_assert(rc < 0 || (other_rc == 0 && span_equal(buf_span(&whole), buf_span(&other))));
}

void fuzz_reader(const char *path, const char *const *settings, const uint8_t *data, size_t size) {
    enum { VARIANTS = 8 };
    static struct reader *readers[VARIANTS];
    if (size == 0)
        return;
    struct error err;
    size_t variant = data[0] % VARIANTS % (g_strv_length((char **)settings) + 1);
    if (!readers[variant])
        g_assert(reader_new(fuzz_options(variant ? settings[variant - 1] : ""), &readers[variant], &err) == 0);
    compare_readings(readers[variant], path, data, size);
}

void fuzz_reader_with(const char *path, const char *settings, const uint8_t *data, size_t size) {
    struct error err;
    struct options *options = fuzz_options(settings);
    struct reader *reader;
    g_assert(reader_new(options, &reader, &err) == 0);
    compare_readings(reader, path, data, size);
    reader_free(reader);
    options_free(options);
}
