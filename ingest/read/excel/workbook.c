#include "base/escape.h"
#include "ingest/read/excel/compound_file.h"
#include "ingest/read/excel/kinds.h"

enum { START_SIZE = 4 << 10 };

int workbook_init(struct workbook *book, const struct options *options, struct error *err) {
    book->options = options;
    book->sheets = g_array_new(false, false, sizeof(struct sheet));
    book->named_styles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return stream_new(options, &book->stream, err);
}

static void workbook_close(struct workbook *book) {
    g_clear_pointer(&book->zip, zip_close);
    temp_buffer_clear(&book->string_bytes);
    temp_buffer_clear(&book->string_ends);
    arena_reset(&book->arena);
    g_array_set_size(book->sheets, 0);
    book->strings_part = book->styles_part = NULL;
    book->styles.len = book->ends.len = 0;
    book->from_1904 = book->has_comments = false;
    g_hash_table_remove_all(book->named_styles);
    temp_buffer_clear(&book->record_buffer);
}

void workbook_free(struct workbook *book) {
    workbook_close(book);
    g_array_unref(book->sheets);
    g_hash_table_unref(book->named_styles);
    stream_free(book->stream);
    arena_free(&book->arena);
    buf_free(&book->text);
    buf_free(&book->styles);
}

int workbook_enter(struct workbook *book, const char *part, struct error *err) {
    ssize_t index = zip_find(book->zip, part);
    if (index < 0) {
        g_autofree char *shown = escape_name(span_of(part));
        return error_set(err, ERR_BAD_DATA, "it is not a whole workbook: %s is missing; save it again as .xlsx", shown);
    }
    TRY(zip_member(book->zip, (size_t)index, &book->part, err));
    return stream_open(book->stream, &book->part, STREAM_BYTES, 0, err);
}

int workbook_read_attribute(struct workbook *book, const struct markup_tag *tag, const char *name, const char **value,
                            struct error *err) {
    book->text.len = 0;
    TRY(markup_decode(markup_attribute(tag, name), &book->text, err));
    *value = buf_text(&book->text);
    return book->text.len > LONGEST_ATTRIBUTE ? markup_damaged(err, "a name is too long") : 0;
}

int workbook_check_count(size_t count, struct error *err) {
    return count < MAX_ENTRIES ? 0 : markup_damaged(err, "it lists too many parts or formats");
}

bool workbook_is_xml(struct span start) {
    struct markup_tag root;
    const char *space = "urn:schemas-microsoft-com:office:spreadsheet";
    return markup_scan(start, &root) && markup_opens(&root, "Workbook") &&
           memmem(root.attributes.data, root.attributes.len, space, strlen(space));
}

/* Many programs give the name .xls to a web page or to CSV, since Excel opens those too. */
static int choose_for_text(struct workbook *book, const struct blob *blob, struct error *err) {
    struct stream *stream = book->stream;
    TRY(stream_open(stream, blob, STREAM_TEXT, 0, err));
    TRY(stream_fill(stream, START_SIZE, err));
    struct span start = {stream->data, MIN(stream->len, START_SIZE)};
    book->kind = &xml2003_kind;
    if (workbook_is_xml(start))
        return 0;
    struct markup_tag tag;
    if (markup_scan(start, &tag) && tag.before.len < START_SIZE / 8 && memchr(start.data, '<', MIN(start.len, 16)))
        return error_set(err, ERR_BAD_DATA, "it is a web page or other markup, and no workbook; save it as .xlsx");
    bool has_lines = memchr(start.data, '\n', start.len) && !memchr(start.data, 0, start.len);
    return error_set(err, ERR_BAD_DATA,
                     has_lines ? "it is text, and no workbook; set format=csv"
                               : "it is no workbook that can be read; save it as .xlsx, or set `format` to what it is");
}

static int choose_kind(struct workbook *book, const struct blob *blob, struct error *err) {
    uint8_t magic[4];
    if (blob->size < (int64_t)sizeof magic)
        return error_set(err, ERR_CUT, "it is too short for a workbook; send the whole file");
    TRY(blob_read(blob, 0, magic, sizeof magic, err));
    if (zip_has_magic((struct span){magic, sizeof magic})) {
        TRY(zip_open(blob, book->allowance, &book->zip, err));
        book->kind = zip_find(book->zip, "content.xml") >= 0 ? &ods_kind : &xlsx_kind;
        return 0;
    }
    book->kind = &xls_kind;
    /* The simplest writers leave out the container, and start with the first record. */
    bool is_xls =
        memcmp(magic, COMPOUND_FILE_MAGIC, sizeof magic) == 0 || (magic[0] == 9 && magic[1] <= 8 && !magic[3]);
    return is_xls ? 0 : choose_for_text(book, blob, err);
}

int workbook_open(struct workbook *book, const struct blob *blob, struct error *err) {
    workbook_close(book);
    book->allowance = expansion_allowance(book->options, blob->size);
    TRY(choose_kind(book, blob, err));
    TRY(book->kind->open(book, blob, err));
    return book->sheets->len ? 0 : markup_damaged(err, "it lists no sheet");
}

int workbook_read_shared(struct workbook *book, struct error *err) {
    return book->kind->read_shared ? book->kind->read_shared(book, err) : 0;
}

int workbook_add_string(struct workbook *book, struct error *err) {
    TRY(temp_buffer_append(&book->string_bytes, buf_span(&book->text), err));
    return temp_buffer_append(&book->string_ends,
                              (struct span){(const uint8_t *)&book->string_bytes.size, sizeof(int64_t)}, err);
}

int workbook_end_strings(struct workbook *book, struct error *err) {
    TRY(temp_buffer_map(&book->string_bytes, &book->strings, err));
    return temp_buffer_map(&book->string_ends, &book->ends, err);
}

struct span workbook_string(const struct workbook *book, int64_t index) {
    const int64_t *ends = (const int64_t *)book->ends.data;
    if (index < 0 || (size_t)index >= book->ends.len / sizeof *ends)
        return (struct span){0};
    int64_t start = index ? ends[index - 1] : 0;
    return (struct span){book->strings.data + start, (size_t)(ends[index] - start)};
}
