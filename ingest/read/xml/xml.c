/* XML files, streamed through expat. Each row element is rewritten as JSON and shredded like a JSON record.
 *
 * X1. A part starts at a row that has the same ancestors as the file's first. Its parser reads the file's head, up to
 *     that first row, and then jumps: it is in the state that a parser from the start would be in.
 * X2. If data outside the rows is left out, and the user did not choose rowTag, the file fails. */
#include "base/escape.h"
#include "ingest/json/repair.h"
#include "ingest/json/shred.h"
#include "ingest/read/format.h"
#include "ingest/read/input/stream.h"
#include "ingest/read/xml/outside.h"
#include "ingest/read/xml/row.h"
#include "ingest/read/xml/row_tag.h"

enum {
    FEED_SIZE = 64 << 10,
    SHORT_FEED_SIZE = 2 << 10, /* where the parser is likely to stop soon: it copies all that it is fed */
    BATCH_BYTES = 128 << 10,
    LONGEST_HEAD = 1 << 20,
};

struct queued_row {
    size_t start, len;
    int64_t position;
    bool corrupt;
};

struct xml_file {
    struct stream *stream;
    struct read_facts *facts;
    bool as_is, finished;
    int64_t start, stop, first_row; /* the last is -1 until it is met */
    int64_t fed, skew;              /* the position that the parser has been fed to; what to add to its byte index */
    size_t documents, depth, row_depth;
    size_t inferred_depth;
    int64_t row_start; /* -1 outside rows */
};

struct xml {
    struct xml_document document;
    const struct options *options;
    size_t max_depth;
    struct shredder *shredder;
    struct xml_row *row;
    char *tag;
    struct xml_outside outside;
    struct buf first_path; /* of the first row's parent */
    struct buf dialect, remark, json;
    GArray *queue; /* struct queued_row */
    size_t taken;
    struct xml_file file;
};

static int xml_create(const struct options *options, void **state, struct error *err) {
    if (options->value_tag[0] == '\0')
        return error_set(err, ERR_SETTING, "valueTag must not be empty");
    if (options->row_tag && (options->row_tag[0] == '\0' || strpbrk(options->row_tag, "<>/ ")))
        return error_set(err, ERR_SETTING, "rowTag must be an element's bare name, such as rowTag=book");
    struct xml *xml = *state = g_new0(struct xml, 1);
    xml->options = options;
    xml->max_depth = json_limits_of(options).depth;
    xml->shredder = shredder_new(options, NAMING_XML);
    xml->row = xml_row_new(options);
    xml->queue = g_array_new(false, false, sizeof(struct queued_row));
    return 0;
}

static void xml_destroy(void *state) {
    struct xml *xml = state;
    xml_document_free(&xml->document);
    shredder_free(xml->shredder);
    xml_row_free(xml->row);
    g_array_unref(xml->queue);
    xml_outside_free(&xml->outside);
    buf_free(&xml->first_path);
    buf_free(&xml->dialect);
    buf_free(&xml->remark);
    buf_free(&xml->json);
    g_free(xml->tag);
    g_free(xml);
}

static struct xml *xml_of(void *data) {
    struct xml_document *document = data;
    struct xml *xml = document->owner;
    return document->refusal || xml->file.finished ? NULL : xml;
}

static int64_t parser_position(const struct xml *xml) {
    return MAX(XML_GetCurrentByteIndex(xml->document.parser) + xml->file.skew, xml->file.stream->position);
}

static bool starts_row(const struct xml *xml, const char *name) {
    if (!xml->tag || (!xml->options->row_tag && xml->file.depth != xml->file.inferred_depth))
        return false;
    return strcmp(name, xml->tag) == 0 ||
           (xml->options->ignore_namespace && strcmp(xml_local_name(name), xml->tag) == 0);
}

/* False if the row belongs to the next part. */
static bool begin_row(struct xml *xml) {
    struct xml_file *file = &xml->file;
    int64_t position = parser_position(xml);
    xml_outside_end_text(&xml->outside);
    if (file->first_row < 0) {
        xml->outside.past_head = true;
        file->first_row = position;
        buf_append(&xml->first_path, xml->outside.path.data, xml->outside.path.len);
        file->facts->splittable =
            file->depth > 0 && file->documents == 1 && !xml->document.entities && position < LONGEST_HEAD;
    }
    if (position >= file->stop && file->documents == 1 &&
        span_equal(buf_span(&xml->outside.path), buf_span(&xml->first_path))) {
        file->finished = true;
        file->facts->end = position;
        XML_StopParser(xml->document.parser, XML_FALSE);
        return false;
    }
    file->row_start = position;
    file->row_depth = file->depth;
    xml_row_begin(xml->row);
    return true;
}

static void check_row_size(struct xml *xml) {
    if (G_UNLIKELY(xml_row_size(xml->row) > (size_t)xml->options->max_record_size))
        xml_document_refuse(&xml->document, "the row%s is larger than maxRecordSize; is rowTag right?",
                            xml->document.entities ? ", with its entities expanded," : "");
}

static void on_start(void *data, const char *name, const char **attributes) {
    struct xml *xml = xml_of(data);
    if (!xml)
        return;
    struct xml_file *file = &xml->file;
    if (G_UNLIKELY(xml->document.partly_declared))
        xml_document_check_attributes(&xml->document);
    if (G_UNLIKELY(file->depth >= xml->max_depth))
        xml_document_refuse(&xml->document, "elements are nested deeper than maxNestingDepth");
    if (file->row_start < 0 && starts_row(xml, name) && !begin_row(xml))
        return;
    file->depth++;
    if (file->row_start >= 0) {
        xml_row_enter(xml->row, name, attributes);
        check_row_size(xml);
    } else {
        xml_outside_enter(&xml->outside, name, xml->options->exclude_attribute ? NULL : attributes);
    }
}

static void enqueue(struct xml *xml, size_t start, int64_t position, bool corrupt) {
    struct queued_row queued = {start, xml->json.len - start, position, corrupt};
    g_array_append_val(xml->queue, queued);
    if (start > (size_t)xml->options->max_record_size + BATCH_BYTES + 64 * FEED_SIZE)
        xml_document_refuse(&xml->document, "entities expand to more than maxRecordSize");
}

static void on_end(void *data, const char *name) {
    struct xml *xml = xml_of(data);
    if (!xml)
        return;
    struct xml_file *file = &xml->file;
    if (file->row_start < 0) {
        xml_outside_leave(&xml->outside, name);
        file->depth--;
        return;
    }
    xml_row_leave(xml->row);
    if (--file->depth == file->row_depth) {
        size_t start = xml->json.len;
        xml_row_write(xml->row, &xml->json);
        enqueue(xml, start, file->row_start, false);
        file->row_start = -1;
    }
}

static void on_text(void *data, const char *characters, int length) {
    struct xml *xml = xml_of(data);
    struct span text = {(const uint8_t *)characters, (size_t)length};
    if (xml && xml->file.row_start >= 0) {
        xml_row_text(xml->row, text);
        check_row_size(xml);
    } else if (xml) {
        xml_outside_text(&xml->outside, text);
    }
}

/* At the start of the window. */
static void begin_document(struct xml *xml) {
    struct xml_file *file = &xml->file;
    xml_document_begin(&xml->document, stream_knows_encoding(xml->file.stream));
    xml->document.owner = xml;
    XML_SetElementHandler(xml->document.parser, on_start, on_end);
    XML_SetCharacterDataHandler(xml->document.parser, on_text);
    file->fed = file->skew = file->stream->position;
    file->documents++;
    file->depth = xml->outside.path.len = xml->outside.text.len = 0;
    file->row_start = -1;
}

static void finish(struct xml_file *file) {
    file->finished = true;
    file->facts->end = file->stream->position + (int64_t)file->stream->len;
}

static int take_cut(struct xml *xml, struct error *err) {
    struct xml_file *file = &xml->file;
    struct stream *stream = file->stream;
    int64_t position = file->row_start >= 0 ? file->row_start : parser_position(xml);
    if (!file->as_is)
        return stream_fail(stream, position, err, ERR_CUT, "the file ends inside an XML %s",
                           file->row_start >= 0 ? "row" : "document");
    size_t before = (size_t)(position - stream->position), start = xml->json.len;
    xml_outside_end_text(&xml->outside);
    escape_invalid_utf8(&xml->json, xml_trim((struct span){stream->data + before, stream->len - before}));
    if (xml->json.len > start)
        enqueue(xml, start, position, true);
    finish(file);
    return 0;
}

static int handle_stop(struct xml *xml, struct error *err) {
    struct xml_file *file = &xml->file;
    if (file->finished)
        return 0;
    if (xml_document_is_cut(&xml->document))
        return take_cut(xml, err);
    int64_t position = parser_position(xml);
    if (XML_GetErrorCode(xml->document.parser) == XML_ERROR_JUNK_AFTER_DOC_ELEMENT) {
        stream_consume(file->stream, (size_t)(position - file->stream->position));
        begin_document(xml);
        return 0;
    }
    g_autofree char *reason = xml_document_explain(&xml->document);
    return stream_fail(file->stream, position, err, ERR_BAD_DATA, "%s", reason);
}

/* The window keeps the open row, or else the token that the parser has only part of. The parser scans such a token
 * again each time, so the steps grow with it. */
static int feed(struct xml *xml, struct error *err) {
    struct xml_file *file = &xml->file;
    struct stream *stream = file->stream;
    size_t held = (size_t)(file->fed - stream->position);
    size_t step = MAX(file->documents > 1 ? SHORT_FEED_SIZE : FEED_SIZE, MIN(held, (size_t)INT32_MAX / 4));
    TRY(stream_check_record(stream, stream->position, held, err));
    TRY(stream_fill(stream, held + step, err));
    size_t len = MIN(stream->len - held, step);
    bool last = stream->ends && held + len == stream->len;
    file->fed += (int64_t)len;
    if (XML_Parse(xml->document.parser, (const char *)stream->data + held, (int)len, last) != XML_STATUS_OK)
        return handle_stop(xml, err);
    if (last)
        finish(file);
    else
        stream_consume(stream,
                       (size_t)((file->row_start >= 0 ? file->row_start : parser_position(xml)) - stream->position));
    return 0;
}

static void empty_queue(struct xml *xml) {
    g_array_set_size(xml->queue, 0);
    xml->taken = xml->json.len = 0;
}

static int choose_tag(struct xml *xml, const struct field *known, struct error *err) {
    struct stream *stream = xml->file.stream;
    g_clear_pointer(&xml->tag, g_free);
    if (xml->options->row_tag) {
        xml->tag = g_strdup(xml->options->row_tag);
        return 0;
    }
    xml_document_begin(&xml->document, stream_knows_encoding(xml->file.stream));
    return xml_infer_row_tag(&xml->document, (struct span){stream->data, MIN(stream->len, ROW_TAG_SAMPLE)},
                             xml->options, known, &xml->tag, &xml->file.inferred_depth, err);
}

static int xml_open(void *state, const struct read_request *request, struct stream *stream, struct read_facts *facts,
                    struct error *err) {
    struct xml *xml = state;
    struct xml_file *file = &xml->file;
    *file = (struct xml_file){
        .stream = stream, .facts = facts, .as_is = request->as_is, .stop = INT64_MAX, .first_row = -1};
    xml->first_path.len = xml->dialect.len = 0;
    xml_outside_begin(&xml->outside);
    empty_queue(xml);
    shredder_begin_file(xml->shredder, request->known, request->open_new);
    facts->begin = stream->position;
    TRY(stream_fill(stream, ROW_TAG_SAMPLE, err));
    while (stream->len > 0 && xml_is_space(stream->data[0]))
        stream_consume(stream, 1);
    file->start = stream->position;
    TRY(choose_tag(xml, request->known, err));
    begin_document(xml);
    if (stream->ends && stream->len == 0)
        finish(file);
    while (!file->finished && file->first_row < 0)
        TRY(feed(xml, err));
    if (file->first_row < 0 && xml->outside.in_elements && !file->as_is) {
        g_autofree char *tag = escape_excerpt(span_of(xml->tag ? xml->tag : "row"));
        return error_set(err, ERR_BAD_DATA,
                         "the file holds data but no <%s> element: set rowTag to the one that makes a row", tag);
    }
    buf_printf(&xml->dialect, "xml%s%s", xml->tag ? " rowTag=" : "", xml->tag ? xml->tag : "");
    facts->dialect = buf_text(&xml->dialect);
    facts->preamble = xml->outside.preamble.len ? buf_text(&xml->outside.preamble) : NULL;
    return 0;
}

/* Moves the stream to what looks like the next row's start tag, or gives up at or after `end`. */
static int guess_row(struct xml *xml, int64_t end, struct error *err) {
    struct stream *stream = xml->file.stream;
    size_t len = strlen(xml->tag);
    for (;;) {
        TRY(stream_fill(stream, FEED_SIZE + len, err));
        const uint8_t *at = stream->data, *stop = at + stream->len;
        for (; (at = memchr(at, '<', (size_t)(stop - at))) && (size_t)(stop - at) > len + 1; at++) {
            uint8_t after = at[len + 1];
            if (memcmp(at + 1, xml->tag, len) == 0 && (after == '>' || after == '/' || xml_is_space(after))) {
                stream_consume(stream, (size_t)(at - stream->data));
                return 0;
            }
        }
        stream_consume(stream, at && !stream->ends ? (size_t)(at - stream->data) : stream->len);
        if (stream->ends || stream->position >= end)
            return 0;
    }
}

static int xml_select(void *state, int64_t begin, int64_t end, bool exact, struct error *err) {
    struct xml *xml = state;
    struct xml_file *file = &xml->file;
    struct stream *stream = file->stream;
    size_t head = (size_t)(file->first_row - file->start);
    if (!file->facts->splittable)
        return 0;
    TRY(stream_seek(stream, file->start, err));
    TRY(stream_fill(stream, head, err));
    empty_queue(xml);
    file->finished = false;
    file->documents = 0;
    begin_document(xml);
    xml->outside.muted = true;
    XML_Parse(xml->document.parser, (const char *)stream->data, (int)head, false);
    xml->outside.muted = false;
    xml->outside.text.len = 0;
    bool first = begin <= file->facts->begin;
    TRY(stream_seek(stream, MAX(begin, file->first_row), err));
    if (!exact && begin > file->first_row)
        TRY(guess_row(xml, end, err));
    TRY(stream_fill(stream, 1, err));
    file->fed = stream->position;
    file->skew = stream->position - (int64_t)head;
    file->stop = end;
    if (!first)
        file->facts->begin = stream->position;
    if (stream->len == 0 || stream->position >= end) {
        file->finished = true;
        file->facts->end = stream->position;
    }
    return 0;
}

static int shred(struct xml *xml, const struct queued_row *queued, struct error *err) {
    struct span text = {xml->json.data + queued->start, queued->len};
    if (queued->corrupt)
        return (int)shredder_add_corrupt(xml->shredder, text, queued->position, "the file ends inside the row");
    int outcome = shredder_add(xml->shredder, text, queued->position, &text.len, err);
    if (outcome == SHRED_ADDED || outcome == SHRED_BATCH_FULL)
        return outcome;
    if (outcome >= 0)
        outcome = error_set(err, ERR_BAD_DATA, "the row is past maxNestingDepth or maxStringLen");
    return error_prefix(err, outcome, "line %" G_GINT64_FORMAT, stream_line(xml->file.stream, queued->position));
}

/* The candidates are the element that holds both the rows and the data, the rows, and the data's own element. */
static int report_left_out(struct xml *xml, struct error *err) {
    g_autofree char *path = escape_excerpt(buf_span(&xml->outside.left_out));
    g_auto(GStrv) lost = g_strsplit(buf_text(&xml->outside.left_out), "/", -1);
    g_auto(GStrv) rows = g_strsplit(buf_text(&xml->first_path), "/", -1);
    size_t shared = 0;
    while (lost[shared] && rows[shared] && g_str_equal(lost[shared], rows[shared]))
        shared++;
    struct buf *text = &xml->remark;
    text->len = 0;
    if (xml->file.as_is) {
        buf_printf(text, "%s holds data outside the rows, which is not loaded, so the file is kept", path);
        xml->file.facts->remark = buf_text(text);
        xml->file.facts->keep_source = true;
        return 0;
    }
    if (shared > 1)
        buf_printf(text, "rowTag=%s to keep it all, or ", lost[shared - 1]);
    buf_printf(text, "rowTag=%s to leave it out", xml->tag ? xml->tag : lost[1]);
    if (shared > 0 && lost[shared])
        buf_printf(text, ", or rowTag=%s to load only that", lost[shared]);
    AUTO_BUF advice = {0};
    escape_printable(&advice, buf_span(text));
    return error_set(err, ERR_BAD_DATA, "%s holds data outside the elements that look like rows; set %s", path,
                     buf_text(&advice));
}

static int xml_next(void *state, const struct column_batch **batch, struct error *err) {
    struct xml *xml = state;
    if (xml->taken == xml->queue->len)
        empty_queue(xml);
    while (!xml->file.finished && xml->json.len < BATCH_BYTES)
        TRY(feed(xml, err));
    if (xml->outside.left_out.len > 0 && !xml->options->row_tag)
        TRY(report_left_out(xml, err));
    if (xml->taken == xml->queue->len)
        return 0;
    shredder_begin_batch(xml->shredder);
    for (; xml->taken < xml->queue->len; xml->taken++) {
        int outcome = shred(xml, &g_array_index(xml->queue, struct queued_row, xml->taken), err);
        TRY(outcome);
        if (outcome == SHRED_BATCH_FULL)
            break;
    }
    *batch = shredder_end_batch(xml->shredder);
    return 1;
}

const struct format_reader xml_reader = {
    .name = "xml",
    .input = INPUT_TEXT,
    .create = xml_create,
    .destroy = xml_destroy,
    .open = xml_open,
    .select = xml_select,
    .next = xml_next,
};
