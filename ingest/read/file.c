#include "ingest/read/file.h"

#include "ingest/read/csv/csv.h"
#include "ingest/read/excel/workbook.h"
#include "ingest/read/fixed/records_reader.h"
#include "ingest/read/input/lines.h"
#include "ingest/read/input/temp_buffer.h"
#include "ingest/read/input/text_bounds.h"
#include "ingest/read/log/w3c.h"
#include "ingest/read/split/record_types.h"

#include <inttypes.h>

enum { SNIFF_SIZE = 32 << 10, COPY_STEP = 256 << 10 };

/* Some formats have further readers, for their variants. */
enum { READER_FIXED_RECORDS = FORMAT_FIXED + 1, READER_LOG, READER_W3C, READER_DUMP, READERS };

static const struct format_reader *const readers[READERS] = {
    [FORMAT_CSV] = &csv_reader,
    [FORMAT_JSON] = &json_reader,
    [FORMAT_PARQUET] = &parquet_reader,
    [FORMAT_AVRO] = &avro_reader,
    [FORMAT_ORC] = &orc_reader,
    [FORMAT_XML] = &xml_reader,
    [FORMAT_EXCEL] = &excel_reader,
    [FORMAT_TEXT] = &text_reader,
    [FORMAT_BINARY_FILE] = &binary_reader,
    [FORMAT_FIXED] = &fixed_lines_reader,
    [READER_FIXED_RECORDS] = &fixed_records_reader,
    [READER_LOG] = &log_reader,
    [READER_W3C] = &w3c_reader,
    [READER_DUMP] = &dump_reader,
};

struct file_reader {
    const struct options *options;
    void *states[READERS];
    struct stream *stream;
    struct trailer *trailer;
    struct buf line_sep;
    struct span line_end; /* of this file: that, or EBCDIC's own */
    struct type_place type_place;

    size_t kind;                        /* a format, or one of the further readers */
    const struct format_reader *reader; /* NULL for a file with nothing to read */
    struct read_request request;        /* as the format sees it */
    struct file_source source;
    struct read_facts *facts, split_facts;
    struct temp_buffer unwrapped;
    struct blob unwrapped_blob;
    struct buf dialect;
    int64_t loaded, expanded;
    bool selected, plain;
    bool hides_cuts; /* nothing but its last line end tells that it is whole */
};

void file_reader_free(struct file_reader *file) {
    if (!file)
        return;
    for (size_t kind = FORMAT_CSV; kind < READERS; kind++)
        if (file->states[kind])
            readers[kind]->destroy(file->states[kind]);
    stream_free(file->stream);
    trailer_free(file->trailer);
    temp_buffer_clear(&file->unwrapped);
    buf_free(&file->line_sep);
    buf_free(&file->dialect);
    g_free(file);
}

static int create_readers(struct file_reader *file, struct error *err) {
    unescape_option(file->options->line_sep, &file->line_sep);
    TRY(stream_new(file->options, &file->stream, err));
    TRY(trailer_new(file->options, &file->trailer, err));
    TRY(type_place_parse(file->options, &file->type_place, err));
    for (size_t kind = FORMAT_CSV; kind < READERS; kind++)
        TRY(readers[kind]->create(file->options, &file->states[kind], err));
    return 0;
}

int file_reader_new(const struct options *options, struct file_reader **file, struct error *err) {
    *file = g_new0(struct file_reader, 1);
    (*file)->options = options;
    int rc = create_readers(*file, err);
    if (rc < 0)
        g_clear_pointer(file, file_reader_free);
    return rc;
}

static int open_stream(struct file_reader *file, const struct blob *blob, enum stream_mode mode, struct error *err) {
    TRY(stream_open(file->stream, blob, mode, file->source.allowance, err));
    const struct stream_codec *promised = file->source.clues.codec;
    if (!promised || stream_compression(file->stream) || blob->size == 0 || file->options->decode)
        return 0;
    return error_set(err, blob->size < CODEC_MAGIC_SIZE ? ERR_CUT : ERR_BAD_DATA,
                     "its name says %s, but it does not start as such a file does; send it again, or rename it if it "
                     "is not compressed",
                     codec_name(promised));
}

static bool is_text_table(const struct field *known) {
    return known && known->child_count == 1 && strcmp(known->children[0]->name, "value") == 0;
}

/* The format that only some options make sense for, or FORMAT_AUTO. */
static enum format implied_format(const struct options *options) {
    if (options->fixed_columns || options->copybook)
        return FORMAT_FIXED;
    if (options->database_dump || options->record_path)
        return options->database_dump ? FORMAT_CSV : FORMAT_JSON;
    return options->whole_text || options->pattern || options->record_start ? FORMAT_TEXT : FORMAT_AUTO;
}

static int sniff(struct file_reader *file, enum stream_mode mode, struct span *start, struct error *err) {
    TRY(open_stream(file, file->request.blob, mode, err));
    TRY(stream_fill(file->stream, SNIFF_SIZE + 1, err));
    *start = (struct span){file->stream->data, MIN(file->stream->len, SNIFF_SIZE)};
    return 0;
}

static int choose_for_text(struct file_reader *file, struct error *err) {
    const struct options *options = file->options;
    struct span text;
    TRY(sniff(file, STREAM_TEXT, &text, err));
    file->kind = format_of_markup(text);
    if (file->kind != FORMAT_AUTO)
        return 0;
    if (options->sep || options->given.header)
        file->kind = FORMAT_CSV;
    else if (is_text_table(file->request.known))
        file->kind = FORMAT_TEXT;
    else if (w3c_recognises(text, file->request.remembered_header))
        file->kind = READER_W3C;
    else
        file->kind = csv_recognises(file->states[FORMAT_CSV], &file->request, text, text.len == file->stream->len)
                         ? FORMAT_CSV
                         : FORMAT_TEXT;
    return 0;
}

static int choose_by_content(struct file_reader *file, struct error *err) {
    enum name_kind name = file->source.clues.kind;
    struct span start;
    TRY(sniff(file, STREAM_BYTES, &start, err));
    file->kind = format_of_magic(start);
    if (file->kind == FORMAT_AUTO && (name == NAME_OF_TEXT || name == NAME_BARE))
        file->kind = implied_format(file->options);
    if (file->kind == FORMAT_AUTO && (name == NAME_OF_ZIP || name == NAME_OF_TAR) && file->request.blob->size == 0)
        file->kind = FORMAT_TEXT;
    if (file->kind != FORMAT_AUTO)
        return 0;
    bool is_bare_text = name == NAME_BARE && file->request.is_object && looks_like_text(start);
    /* CloudFront gives its logs no extension but that of gzip. */
    if (name == NAME_OF_TEXT || is_bare_text || (file->source.clues.codec && w3c_recognises(start, NULL)))
        return choose_for_text(file, err);
    return error_set(err, ERR_NO_FORMAT, "neither its extension nor its content is of a known format; set `format`");
}

static int choose_for_fixed(struct file_reader *file, struct error *err) {
    const struct options *options = file->options;
    bool has_lines = options->record_length < 0 && options->record_format == RECORDS_F;
    if (part_is_records(file->request.part)) {
        has_lines = file->request.part->kind != PART_BYTE_RECORDS;
    } else if (has_lines && options->copybook) {
        struct span start;
        TRY(sniff(file, STREAM_BYTES, &start, err));
        has_lines = fixed_has_lines(file->states[READER_FIXED_RECORDS], start, start.len == file->stream->len);
    }
    file->kind = has_lines ? FORMAT_FIXED : READER_FIXED_RECORDS;
    return 0;
}

static int choose_reader(struct file_reader *file, struct error *err) {
    const struct options *options = file->options;
    file->kind = options->format != FORMAT_AUTO ? options->format : file->source.clues.format;
    if (file->kind == FORMAT_AUTO)
        TRY(choose_by_content(file, err));
    if (file->kind == FORMAT_XML && options->format == FORMAT_AUTO && !options->row_tag && !file->request.growing) {
        struct span start;
        TRY(sniff(file, STREAM_TEXT, &start, err));
        file->kind = workbook_is_xml(start) ? FORMAT_EXCEL : FORMAT_XML;
    }
    if (file->kind == FORMAT_TEXT && (options->pattern || options->record_start))
        file->kind = options->pattern && g_ascii_strcasecmp(options->pattern, "w3c") == 0 ? READER_W3C : READER_LOG;
    if (file->kind == FORMAT_CSV && options->database_dump)
        file->kind = READER_DUMP;
    return file->kind == FORMAT_FIXED ? choose_for_fixed(file, err) : 0;
}

/* For a format that reads at random. */
static int unwrap(struct file_reader *file, struct error *err) {
    struct stream *stream = file->stream;
    if (file->kind == FORMAT_BINARY_FILE)
        return 0;
    TRY(open_stream(file, file->request.blob, STREAM_BYTES, err));
    file->plain = stream->plain;
    if (stream->plain && !file->source.sequential)
        return 0;
    while (stream->len > 0 || !stream->ends) {
        TRY(stream_fill(stream, COPY_STEP, err));
        TRY(temp_buffer_append(&file->unwrapped, (struct span){stream->data, stream->len}, err));
        stream_consume(stream, stream->len);
        request_count_step(&file->request);
    }
    file->expanded = stream->plain ? 0 : stream->position;
    file->request.blob = &file->unwrapped_blob;
    return temp_buffer_blob(&file->unwrapped, &file->unwrapped_blob, err);
}

/* The evidence in a text itself that its writer has not finished. */
static int refuse_unfinished(struct file_reader *file, struct error *err) {
    const struct read_request *request = &file->request;
    struct stream *stream = file->stream;
    bool is_lines = file->kind != FORMAT_JSON && file->kind != FORMAT_XML;
    file->hides_cuts = is_lines && !file->trailer && !file->source.derived && !stream_compression(stream) &&
                       !request->growing && !(request->part && request->part->kind == PART_MEMBER);
    if (request->as_is)
        return 0;
    /* An open log that is cut is simply looked at again, which would go on in silence for ever. */
    int code = request->growing && file->options->tail > 0 ? ERR_BAD_DATA : ERR_CUT;
    int rc = stream_refuse_gaps(stream, request->append_offset, code, err);
    if (rc == 0 && request->ends_in_hole && stream->plain && !file->source.derived && !request->growing)
        rc = error_set(err, ERR_CUT,
                       "it ends in a hole, as a file does that was sized first and is filled in passes; "
                       "finish the transfer");
    if (rc == 0 && request->cut_sign && (file->hides_cuts || (is_lines && request->needs_line_end)))
        rc = require_last_line_end(stream, file->line_end, request->cut_sign, err);
    return rc;
}

/* Opens the stream, with `append_offset` turned from an offset in the file into a position in it. */
static int prepare_stream(struct file_reader *file, bool is_text, bool *continues, struct error *err) {
    struct read_request *request = &file->request;
    struct stream *stream = file->stream;
    enum stream_mode mode = is_text ? STREAM_TEXT : STREAM_BYTES;
    bool keeps_trailer = file->facts == &file->split_facts || part_is_records(request->part); /* as a record type */
    TRY(open_stream(file, request->blob, mode, err));
    file->plain = stream->plain;
    bool counts_unpacked = request->repacked && stream_compression(stream);
    if (request->append_offset > 0 && !stream->plain && (!counts_unpacked || stream_knows_encoding(stream))) {
        struct blob loaded = *request->blob;
        loaded.size = counts_unpacked ? loaded.size : MIN(loaded.size, request->append_offset);
        TRY(open_stream(file, &loaded, mode, err));
        if (counts_unpacked)
            TRY(stream_unpack_only(stream, request->append_offset, err));
        TRY(stream_seek(stream, INT64_MAX, err));
        request->append_offset = stream->position;
        TRY(open_stream(file, request->blob, mode, err));
    }
    file->line_end = buf_span(&file->line_sep);
    if (file->kind == FORMAT_FIXED)
        TRY(lines_notice_next_line(stream, file->options->encoding, &file->line_end, err));
    if (is_text)
        TRY(append_find_start(stream, file->line_end, file->kind == FORMAT_JSON ? "}] " : "", &request->append_offset,
                              continues, err));
    if (is_text)
        TRY(refuse_unfinished(file, err));
    if (file->trailer && file->kind != FORMAT_XML && !keeps_trailer)
        TRY(trailer_remove(file->trailer, stream, file->line_end,
                           is_text ? 0 : (int64_t)fixed_record_length(file->states[READER_FIXED_RECORDS]),
                           request->as_is || request->growing, &file->facts->trailer_rows, err));
    TRY(stream_fill(stream, MAX(file->line_end.len, 1), err));
    file->facts->starts_new_line = is_text && line_end_at(file->line_end, stream->data, stream->data + stream->len);
    return 0;
}

static void describe_wrapping(struct file_reader *file) {
    const char *compression = stream_compression(file->stream), *encoding = stream_encoding(file->stream);
    file->dialect.len = 0;
    buf_append_text(&file->dialect, file->facts->dialect);
    if (encoding)
        buf_printf(&file->dialect, " encoding=%s", encoding);
    if (compression)
        buf_printf(&file->dialect, " compression=%s", compression);
    file->facts->dialect = buf_text(&file->dialect);
}

/* Callers count in the file's own offsets, which only a plain stream knows. */
static void report_whole(struct file_reader *file) {
    if (file->plain && !file->source.derived)
        return;
    file->facts->begin = file->loaded;
    file->facts->end = file->source.size;
}

/* Only in plain text is the end of a record an offset in the file, at which a later load could go on. */
static int wait_for_close(struct read_facts *facts, const struct read_request *request) {
    facts->appendable = true;
    facts->splittable = false;
    facts->begin = facts->end = request->append_offset;
    return 0;
}

static int note_last_line(struct file_reader *file, struct error *err) {
    int is_open = file->hides_cuts ? last_line_is_open(file->stream, file->line_end, err) : 0;
    file->facts->open_ended = is_open > 0;
    return MIN(is_open, 0);
}

static int refuse_continued_record(struct file_reader *file, struct error *err) {
    int follows = line_end_follows(file->stream, file->line_end, file->request.append_offset, err);
    TRY(follows);
    file->facts->continues_record = true;
    file->facts->completes_record = follows;
    return stream_fail(file->stream, file->request.append_offset, err, ERR_BAD_DATA,
                       "the new bytes continue a record that is already loaded; `landfs reload` replaces the file's "
                       "rows");
}

static void begin(struct file_reader *file, const struct read_request *request, const struct file_source *source,
                  struct read_facts *facts) {
    file->request = *request;
    file->source = *source;
    file->facts = facts;
    file->expanded = 0;
    file->selected = file->hides_cuts = false;
    file->plain = true;
    file->reader = NULL;
    temp_buffer_clear(&file->unwrapped);
    *facts = (struct read_facts){.dialect = "", .trailer_rows = -1, .end = file->source.size};
    stream_tap(file->stream, source->content);
}

static int split_sheets(struct file_reader *file, struct parts *parts, struct error *err) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    TRY(unwrap(file, err));
    if (file->request.blob->size > 0)
        TRY(readers[file->kind]->list_sheets(file->states[file->kind], &file->request, names, err));
    g_autoptr(GArray) extents = g_array_new(false, false, sizeof(struct part_extent));
    struct part workbook = {.is_kept = parts->buffer && (parts->wanted || parts->is_sequential), .extents = extents};
    int rc = part_copy(parts, &workbook, file->request.blob, file->request.steps, err);
    buf_free(&workbook.pending);
    TRY(rc);
    for (size_t i = 0; i < names->len; i++) {
        struct part *sheet;
        TRY(parts_add(parts, names->pdata[i], PART_SHEET, &sheet, err));
        part_share(sheet, &workbook);
        TRY(part_append(parts, sheet, span_of(sheet->name), err));
        TRY(part_finish(parts, sheet, err));
    }
    return 0;
}

static int split_records(struct file_reader *file, struct parts *parts, struct error *err) {
    bool is_text = file->kind != READER_FIXED_RECORDS, continues;
    TRY(prepare_stream(file, is_text, &continues, err));
    if (file->source.content->is_tar)
        return 0;
    struct record_source source = {.options = file->options,
                                   .request = &file->request,
                                   .place = file->type_place,
                                   .kind = !is_text ? PART_BYTE_RECORDS
                                           : file->kind == FORMAT_CSV && file->type_place.may_be_field
                                               ? PART_CSV_RECORDS
                                               : PART_LINES,
                                   .stream = file->stream,
                                   .dialect = csv_stated_dialect(file->states[FORMAT_CSV]),
                                   .fixed = file->states[READER_FIXED_RECORDS],
                                   .trailer = file->request.as_is ? NULL : file->trailer};
    return record_types_split(&source, parts, err);
}

int file_split(struct file_reader *file, const struct read_request *request, const struct file_source *source,
               struct parts *parts, struct error *err) {
    begin(file, request, source, &file->split_facts);
    struct name_clues *clues = &file->source.clues;
    /* Whoever states recordType has said what the file is, whatever its name. */
    if (file->type_place.len > 0 && clues->format != FORMAT_EXCEL) {
        enum format implied = implied_format(file->options);
        clues->format = implied != FORMAT_AUTO ? implied : file->type_place.may_be_field ? FORMAT_CSV : FORMAT_TEXT;
    }
    TRY(choose_reader(file, err));
    if (readers[file->kind]->list_sheets)
        return split_sheets(file, parts, err);
    return file->type_place.len > 0 && readers[file->kind]->input != INPUT_BLOB ? split_records(file, parts, err) : 0;
}

int file_open(struct file_reader *file, const struct read_request *request, const struct file_source *source,
              struct read_facts *facts, struct error *err) {
    begin(file, request, source, facts);
    if (source->derived && !request->repacked)
        file->request.append_offset = 0;
    if (request->growing && (source->derived || source->clues.kind == NAME_OF_ZIP || source->clues.kind == NAME_OF_TAR))
        return wait_for_close(facts, request);
    TRY(choose_reader(file, err));
    const struct format_reader *reader = readers[file->kind];
    facts->dialect = reader->name;
    bool continues = false, has_stream = reader->input != INPUT_BLOB;
    int rc = has_stream ? prepare_stream(file, reader->input == INPUT_TEXT, &continues, err) : unwrap(file, err);
    if (request->growing && (rc == ERR_CUT || (rc == 0 && (!has_stream || !file->plain))))
        return wait_for_close(facts, request);
    TRY(rc);
    if (has_stream ? file->stream->len == 0 : file->request.blob->size == 0)
        return 0;
    rc = reader->open(file->states[file->kind], &file->request, has_stream ? file->stream : NULL, facts, err);
    /* What cannot be appended to would load whole each time that it is looked at. */
    if (request->growing && (rc == ERR_CUT || (rc == 0 && !facts->appendable)))
        return wait_for_close(facts, request);
    TRY(rc);
    file->reader = reader;
    facts->appendable =
        facts->appendable && (has_stream || request->repacked) && (!source->derived || request->repacked);
    facts->splittable = facts->splittable && file->plain && !source->derived;
    if (!file->plain)
        describe_wrapping(file);
    if (!facts->appendable)
        file->request.append_offset = 0;
    else if (continues)
        return refuse_continued_record(file, err);
    facts->begin = MAX(facts->begin, file->request.append_offset);
    file->loaded = facts->appendable ? request->append_offset : 0;
    report_whole(file);
    return file->plain ? note_last_line(file, err) : 0;
}

int file_select(struct file_reader *file, int64_t begin, int64_t end, bool exact, struct error *err) {
    file->selected = true;
    if (!file->reader || !file->reader->select)
        return 0;
    int64_t first_new = file->request.append_offset;
    if (!file->facts->splittable)
        return first_new ? file->reader->select(file->states[file->kind], first_new, INT64_MAX, true, err) : 0;
    return file->reader->select(file->states[file->kind], MAX(begin, first_new), end, exact || begin <= first_new, err);
}

int file_next(struct file_reader *file, const struct column_batch **batch, struct error *err) {
    if (!file->reader)
        return 0;
    if (!file->selected && file->request.append_offset > 0)
        TRY(file_select(file, 0, INT64_MAX, true, err));
    int rc = file->reader->next(file->states[file->kind], batch, err);
    if (rc == 0 && !file->plain && file->reader->input != INPUT_BLOB) {
        /* A format may stop at its last record, and the last checksum comes after that. */
        TRY(stream_seek(file->stream, INT64_MAX, err));
        file->expanded = stream_compression(file->stream) ? file->stream->position : 0;
        TRY(note_last_line(file, err));
    }
    report_whole(file);
    return rc;
}

char *format_locate_row(void *state G_GNUC_UNUSED, int64_t position) {
    return g_strdup_printf("row %" PRId64, position + 1);
}

char *file_locate(struct file_reader *file, int64_t position) {
    if (file->reader && file->reader->locate)
        return file->reader->locate(file->states[file->kind], position);
    if (!file->reader || file->reader->input == INPUT_BLOB)
        return g_strdup_printf("position %" PRId64, position);
    return g_strdup_printf("line %" PRId64, stream_line(file->stream, position));
}

int64_t file_expanded(const struct file_reader *file) {
    return file->expanded;
}
