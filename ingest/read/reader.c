/* Takes off what wraps whole files, the `decode` command and zip, and hands each file inside to file.c. */
#include "ingest/read/reader.h"

#include "base/escape.h"
#include "ingest/read/decode.h"
#include "ingest/read/file.h"
#include "ingest/read/stream.h"
#include "ingest/read/zip.h"

#include <inttypes.h>

enum { NAMED_IN_REMARK = 3 };

struct reader {
    const struct options *options;
    struct file_reader *file;
    struct read_request request;
    struct read_facts facts;
    struct spool decoded;
    struct blob decoded_blob;
    bool has_decoded;
    struct content content;

    struct zip *zip; /* NULL unless the file is an archive */
    int64_t allowance;
    int64_t loaded; /* bytes of content, from the next member on, that were loaded before */
    size_t next_member, members_read, members_left_out;
    bool in_member, member_is_whole;
    struct blob member;
    struct read_facts member_facts;
    int64_t member_rows;
    struct buf dialect, left_out, remark;
};

int reader_new(const struct options *options, struct reader **reader, struct error *err) {
    struct file_reader *file;
    TRY(file_reader_new(options, &file, err));
    *reader = g_new(struct reader, 1);
    **reader = (struct reader){.options = options, .file = file};
    return 0;
}

void reader_free(struct reader *reader) {
    if (!reader)
        return;
    file_reader_free(reader->file);
    zip_close(reader->zip);
    spool_clear(&reader->decoded);
    buf_free(&reader->dialect);
    buf_free(&reader->left_out);
    buf_free(&reader->remark);
    g_free(reader);
}

static int in_member(struct reader *reader, int code, struct error *err) {
    if (code >= 0)
        return code;
    g_autofree char *name = escape_name(span_of(reader->facts.member));
    return error_prefix(err, code, "member %s", name);
}

/* What archivers add by themselves. */
static bool is_clutter(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return g_str_has_prefix(path, "__MACOSX/") || g_str_has_prefix(name, "._") || strcmp(name, ".DS_Store") == 0 ||
           g_ascii_strcasecmp(name, "Thumbs.db") == 0 || g_ascii_strcasecmp(name, "desktop.ini") == 0;
}

static void leave_out(struct reader *reader, const char *name) {
    if (reader->members_left_out++ < NAMED_IN_REMARK) {
        g_autofree char *shown = escape_name(span_of(name));
        buf_printf(&reader->left_out, "%s%s", reader->left_out.len ? ", " : "", shown);
    }
    reader->remark.len = 0;
    buf_printf(&reader->remark, "members of no known format were not loaded: %s", buf_text(&reader->left_out));
    if (reader->members_left_out > NAMED_IN_REMARK)
        buf_printf(&reader->remark, " and %zu more", reader->members_left_out - NAMED_IN_REMARK);
    reader->facts.remark = buf_text(&reader->remark);
    reader->facts.keep_source = true;
}

static int finish_content(struct reader *reader, struct error *err) {
    return content_finish(&reader->content, reader->options->format != FORMAT_BINARY_FILE, reader->allowance, err);
}

static int enter_member(struct reader *reader, size_t index, struct error *err) {
    reader->content = (struct content){.request = &reader->request, .blob = &reader->member, .derived = true};
    return zip_member(reader->zip, index, &reader->member, err);
}

/* 1 if all of it was loaded before. */
static int open_member(struct reader *reader, size_t index, struct error *err) {
    TRY(enter_member(reader, index, err));
    int64_t loaded = reader->loaded;
    if (loaded > 0) {
        TRY(finish_content(reader, err));
        reader->loaded = MAX(loaded - reader->content.given, 0);
        if (reader->content.given <= loaded)
            return 1;
        reader->facts.appendable = false;
    }
    struct read_request request = reader->request;
    request.blob = &reader->member;
    request.path = reader->facts.member;
    request.remembered_header = NULL;
    request.append_offset = loaded;
    reader->member_is_whole = loaded == 0;
    struct file_source source = {.content = &reader->content,
                                 .clues = format_clues(request.path, false),
                                 .allowance = reader->allowance,
                                 .derived = true,
                                 .sequential = !reader->member.memory};
    if (source.clues.kind == NAME_OF_ZIP)
        return ERR_NO_FORMAT;
    const struct read_facts *facts = &reader->member_facts;
    int rc = file_open(reader->file, &request, &source, &reader->member_facts, err);
    if (loaded > 0) {
        reader->facts.appendable = facts->appendable;
        reader->facts.continues_record = facts->continues_record;
        reader->facts.completes_record = facts->completes_record;
    }
    TRY(rc);
    if (reader->members_read++ == 0) {
        buf_printf(&reader->dialect, "%s archive=zip", facts->dialect);
        reader->facts.dialect = buf_text(&reader->dialect);
    }
    reader->member_rows = 0;
    return 0;
}

/* It is content like any other, but damage in it harms no row. */
static int finish_left_out(struct reader *reader, struct error *err) {
    int rc = reader->request.sink ? finish_content(reader, err) : 0;
    return rc == ERR_BAD_DATA || rc == ERR_CUT ? 0 : rc;
}

static int open_next_member(struct reader *reader, struct error *err) {
    reader->in_member = false;
    while (!reader->in_member && reader->next_member < zip_count(reader->zip)) {
        size_t index = reader->next_member++;
        reader->facts.member = zip_name(reader->zip, index);
        if (is_clutter(reader->facts.member))
            continue;
        int rc = open_member(reader, index, err);
        if (rc == ERR_NO_FORMAT)
            leave_out(reader, reader->facts.member);
        TRY(in_member(reader, rc == ERR_NO_FORMAT ? finish_left_out(reader, err) : rc, err));
        reader->in_member = rc == 0;
    }
    return 0;
}

static int finish_member(struct reader *reader, struct error *err) {
    const struct read_facts *facts = &reader->member_facts;
    if (reader->request.sink)
        TRY(finish_content(reader, err));
    reader->allowance -= file_expanded(reader->file);
    reader->facts.keep_source = reader->facts.keep_source || facts->keep_source;
    if (facts->remark && !reader->facts.remark) {
        buf_append_text(&reader->remark, facts->remark);
        reader->facts.remark = buf_text(&reader->remark);
    }
    int64_t stated = facts->trailer_rows - MAX(reader->options->trailer_extra_lines, 0);
    if (facts->trailer_rows >= 0 && stated != reader->member_rows &&
        stated != reader->member_rows + facts->blank_rows && !reader->request.as_is && reader->member_is_whole)
        return error_set(err, ERR_BAD_DATA, "its trailer states %" PRId64 " rows, but it has %" PRId64, stated,
                         reader->member_rows);
    return zip_verify_member(reader->zip, err);
}

static int next_in_zip(struct reader *reader, const struct batch **batch, struct error *err) {
    while (reader->in_member) {
        int rc = in_member(reader, file_next(reader->file, batch, err), err);
        reader->facts.preamble = reader->member_facts.preamble;
        if (rc > 0)
            reader->member_rows += (int64_t)(*batch)->root->length;
        if (rc != 0)
            return rc;
        TRY(in_member(reader, finish_member(reader, err), err));
        TRY(open_next_member(reader, err));
    }
    return 0;
}

static int begin_zip(struct reader *reader, struct error *err) {
    reader->next_member = reader->members_read = reader->members_left_out = 0;
    reader->facts.wrapped = true;
    reader->facts.appendable = reader->request.repacked;
    reader->loaded = reader->request.repacked ? reader->request.append_offset : 0;
    reader->dialect.len = reader->left_out.len = reader->remark.len = 0;
    TRY(open_next_member(reader, err));
    reader->facts.preamble = reader->in_member ? reader->member_facts.preamble : NULL;
    if (reader->members_read == 0 && reader->members_left_out > 0)
        return error_set(err, ERR_NO_FORMAT, "no member of the zip is of a known format; set `format`");
    return 0;
}

/* Opens `zip` if the file is an archive of data. Many documents and programs are zips too, so its name must agree. */
static int look_for_zip(struct reader *reader, struct name_clues *clues, struct error *err) {
    const struct blob *blob = reader->request.blob;
    enum format format = reader->options->format != FORMAT_AUTO ? reader->options->format : clues->format;
    bool is_unknown = clues->kind == NAME_UNKNOWN || (clues->kind == NAME_BARE && !reader->request.is_object);
    if (format == FORMAT_BINARY_FILE || blob->size == 0 || (format == FORMAT_AUTO && is_unknown) ||
        (format == FORMAT_EXCEL && clues->kind != NAME_OF_ZIP))
        return 0;
    uint8_t magic[4];
    struct span start = {magic, MIN((size_t)blob->size, sizeof magic)};
    TRY(blob_read(blob, 0, magic, start.len, err));
    if (!zip_has_magic(start))
        return clues->kind != NAME_OF_ZIP
                   ? 0
                   : error_set(err, start.len < sizeof magic ? ERR_CUT : ERR_BAD_DATA,
                               "its name says zip, but it does not start as a zip does; send it again, or rename it");
    TRY(zip_open(blob, reader->allowance, &reader->zip, err));
    bool is_open_document = zip_find(reader->zip, "content.xml") >= 0 && zip_find(reader->zip, "mimetype") >= 0;
    if (zip_find(reader->zip, "xl/workbook.xml") < 0 && !is_open_document)
        return 0;
    g_clear_pointer(&reader->zip, zip_close);
    if (reader->options->format != FORMAT_AUTO && format != FORMAT_EXCEL)
        return error_set(err, ERR_BAD_DATA, "it is an Excel workbook; set format=excel or format=auto");
    *clues = (struct name_clues){.kind = NAME_OF_FORMAT, .format = FORMAT_EXCEL};
    return 0;
}

/* Runs `decode`, and opens `zip` if there is one. */
static int begin_file(struct reader *reader, const struct read_request *request, struct file_source *source,
                      struct error *err) {
    const char *decode = reader->options->decode;
    int64_t size = request->blob->size;
    reader->facts = (struct read_facts){.dialect = "zip", .trailer_rows = -1, .end = size};
    reader->request = *request;
    reader->allowance = expansion_allowance(reader->options, size);
    reader->in_member = false;
    g_clear_pointer(&reader->zip, zip_close);
    reader->has_decoded &= request->again;
    if (!reader->has_decoded)
        spool_clear(&reader->decoded);
    bool decodes = decode && *decode && size > 0;
    *source = (struct file_source){.clues = format_clues(request->path, decode),
                                   .content = &reader->content,
                                   .size = size,
                                   .allowance = reader->allowance,
                                   .derived = decodes};
    /* Something that is still being written cannot be unwrapped yet; file.c then reads nothing. */
    if (decodes && !request->growing && !reader->has_decoded) {
        TRY(decode_run(decode, request, reader->allowance, &reader->decoded, err));
        TRY(spool_blob(&reader->decoded, &reader->decoded_blob, err));
        reader->has_decoded = true;
    }
    if (reader->has_decoded)
        reader->request.blob = &reader->decoded_blob;
    reader->content = (struct content){.request = &reader->request, .blob = reader->request.blob, .derived = decodes};
    return request->growing ? 0 : look_for_zip(reader, &source->clues, err);
}

int reader_open(struct reader *reader, const struct read_request *request, const struct read_facts **facts,
                struct error *err) {
    struct file_source source;
    *facts = &reader->facts;
    TRY(begin_file(reader, request, &source, err));
    if (reader->zip)
        return begin_zip(reader, err);
    return file_open(reader->file, &reader->request, &source, &reader->facts, err);
}

int reader_unwrap(struct reader *reader, const struct read_request *request, struct error *err) {
    struct file_source source;
    TRY(begin_file(reader, request, &source, err));
    if (!reader->zip) {
        TRY(finish_content(reader, err));
        return content_is_wrapped(&reader->content);
    }
    for (size_t i = 0; i < zip_count(reader->zip) && !request->sink->has_enough; i++) {
        reader->facts.member = zip_name(reader->zip, i);
        if (is_clutter(reader->facts.member))
            continue;
        TRY(in_member(reader, enter_member(reader, i, err), err));
        TRY(in_member(reader, finish_content(reader, err), err));
        reader->allowance -= MAX(reader->content.given - reader->member.size, 0);
    }
    return 1;
}

int reader_select(struct reader *reader, int64_t begin, int64_t end, bool exact, struct error *err) {
    return reader->zip ? 0 : file_select(reader->file, begin, end, exact, err);
}

int reader_next(struct reader *reader, const struct batch **batch, struct error *err) {
    if (reader->zip)
        return next_in_zip(reader, batch, err);
    int rc = file_next(reader->file, batch, err);
    /* A compressed file has given some of its content by now. */
    if (rc != 0 || !reader->request.sink || !content_is_wrapped(&reader->content))
        return rc;
    reader->facts.wrapped = true;
    return finish_content(reader, err);
}

char *reader_locate(struct reader *reader, int64_t position) {
    char *place = file_locate(reader->file, position);
    if (!reader->zip)
        return place;
    g_autofree char *within = place, *name = escape_name(span_of(reader->facts.member));
    return g_strdup_printf("member %s: %s", name, within);
}
