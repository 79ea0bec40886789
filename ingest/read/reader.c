/* Takes off what wraps whole files, the `decode` command, zip and tar, and hands each file inside to file.c. */
#include "ingest/read/reader.h"

#include "base/escape.h"
#include "ingest/read/file.h"
#include "ingest/read/input/decode_command.h"
#include "ingest/read/input/stream.h"
#include "ingest/read/split/archive_members.h"

#include <inttypes.h>

enum { NAMED_IN_REMARK = 3 };

struct reader {
    const struct options *options;
    struct file_reader *file;
    struct read_request request;
    struct read_facts facts;
    struct temp_buffer decoded;
    struct blob decoded_blob;
    bool has_decoded;
    struct content content;

    struct blob workbook; /* of a sheet */

    struct archive_members members; /* open if the file is an archive */
    int64_t size, allowance;        /* the first is that of the file that was delivered */
    int64_t loaded;                 /* bytes of content, from the next member on, that were loaded before */
    size_t members_read, members_left_out;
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
    members_close(&reader->members);
    temp_buffer_clear(&reader->decoded);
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

static int next_member(struct reader *reader, struct error *err) {
    int64_t size;
    int rc = members_next(&reader->members, &reader->facts.member, &size, err);
    reader->facts.member = rc > 0 ? reader->facts.member : "";
    return rc;
}

static int enter_member(struct reader *reader, struct error *err) {
    reader->content = (struct content){.request = &reader->request, .blob = &reader->member, .derived = true};
    return members_enter(&reader->members, &reader->member, err);
}

/* Returns 1 if the whole member was loaded before. */
static int open_member(struct reader *reader, struct error *err) {
    TRY(enter_member(reader, err));
    int64_t loaded = reader->loaded;
    if (loaded > 0) {
        TRY(finish_content(reader, err));
        reader->loaded = MAX(loaded - reader->content.given, 0);
        if (reader->content.given <= loaded)
            return 1;
        reader->facts.appendable = false;
    }
    struct read_request request = reader->request;
    request.late_evidence = NULL; /* one member says nothing of the others */
    request.blob = &reader->member;
    request.path = reader->facts.member;
    request.part = NULL;
    request.remembered_header = NULL;
    request.append_offset = loaded;
    reader->member_is_whole = loaded == 0;
    struct file_source source = {.content = &reader->content,
                                 .clues = format_clues(request.path, false),
                                 .allowance = reader->allowance,
                                 .derived = true,
                                 .sequential = !reader->member.memory};
    if (source.clues.kind == NAME_OF_ZIP || source.clues.kind == NAME_OF_TAR)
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
        buf_printf(&reader->dialect, "%s archive=%s", facts->dialect, members_archive(&reader->members));
        reader->facts.dialect = buf_text(&reader->dialect);
    }
    reader->member_rows = 0;
    return 0;
}

/* A member that is left out still counts as the file's content. Damage in it is ignored, since it gives no rows. */
static int finish_left_out(struct reader *reader, struct error *err) {
    int rc = reader->request.sink ? finish_content(reader, err) : 0;
    return rc == ERR_BAD_DATA || rc == ERR_CUT ? 0 : rc;
}

static int open_next_member(struct reader *reader, struct error *err) {
    for (reader->in_member = false; !reader->in_member;) {
        int rc = next_member(reader, err);
        if (rc <= 0)
            return rc;
        rc = open_member(reader, err);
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
    return members_verify(&reader->members, err);
}

static int next_in_archive(struct reader *reader, const struct column_batch **batch, struct error *err) {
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

static int begin_archive(struct reader *reader, struct error *err) {
    reader->facts =
        (struct read_facts){.dialect = members_archive(&reader->members), .trailer_rows = -1, .end = reader->size};
    reader->members_read = reader->members_left_out = 0;
    reader->facts.wrapped = true;
    reader->facts.appendable = reader->request.repacked;
    reader->loaded = reader->request.repacked ? reader->request.append_offset : 0;
    reader->dialect.len = reader->left_out.len = reader->remark.len = 0;
    TRY(open_next_member(reader, err));
    reader->facts.preamble = reader->in_member ? reader->member_facts.preamble : NULL;
    if (reader->members_read == 0 && reader->members_left_out > 0)
        return error_set(err, ERR_NO_FORMAT, "no member of the %s is of a known format; set `format`",
                         members_archive(&reader->members));
    return 0;
}

static int open_tar(struct reader *reader, struct error *err) {
    return tar_open(reader->options, reader->request.blob, reader->allowance, reader->request.steps,
                    &reader->members.tar, err);
}

/* Opens `members` if the file is an archive of data. Many documents and programs are zips too, so its name must agree.
 */
static int look_for_archive(struct reader *reader, struct name_clues *clues, struct error *err) {
    const struct blob *blob = reader->request.blob;
    enum format format = reader->options->format != FORMAT_AUTO ? reader->options->format : clues->format;
    bool is_unknown = clues->kind == NAME_UNKNOWN || (clues->kind == NAME_BARE && !reader->request.is_object);
    if (format == FORMAT_BINARY_FILE || blob->size == 0 || (format == FORMAT_AUTO && is_unknown) ||
        (format == FORMAT_EXCEL && clues->kind != NAME_OF_ZIP && clues->kind != NAME_OF_TAR))
        return 0;
    uint8_t magic[TAR_BLOCK];
    struct span start = {magic, MIN((size_t)blob->size, sizeof magic)};
    TRY(blob_read(blob, 0, magic, start.len, err));
    if (clues->kind == NAME_OF_TAR || tar_has_magic(start))
        return open_tar(reader, err);
    reader->content.may_be_tar = true;
    if (!zip_has_magic(start))
        return clues->kind != NAME_OF_ZIP
                   ? 0
                   : error_set(err, start.len < 4 ? ERR_CUT : ERR_BAD_DATA,
                               "its name says zip, but it does not start as a zip does; send it again, or rename it");
    TRY(zip_open(blob, reader->allowance, &reader->members.zip, err));
    bool is_open_document =
        zip_find(reader->members.zip, "content.xml") >= 0 && zip_find(reader->members.zip, "mimetype") >= 0;
    if (zip_find(reader->members.zip, "xl/workbook.xml") < 0 && !is_open_document)
        return 0;
    members_close(&reader->members);
    if (reader->options->format != FORMAT_AUTO && format != FORMAT_EXCEL)
        return error_set(err, ERR_BAD_DATA, "it is an Excel workbook; set format=excel or format=auto");
    *clues = (struct name_clues){.kind = NAME_OF_FORMAT, .format = FORMAT_EXCEL};
    return 0;
}

/* The name of a sheet or a record type says nothing of its format. */
static void begin_part(struct reader *reader, struct file_source *source) {
    const struct part *part = reader->request.part;
    enum format format = part->kind == PART_SHEET         ? FORMAT_EXCEL
                         : part->kind == PART_CSV_RECORDS ? FORMAT_CSV
                                                          : FORMAT_AUTO;
    source->clues = (struct name_clues){format == FORMAT_AUTO ? NAME_OF_TEXT : NAME_OF_FORMAT, format, NULL};
    if (part->kind != PART_SHEET)
        return;
    reader->workbook = *reader->request.blob;
    reader->workbook.size -= (int64_t)strlen(part->name);
    reader->request.blob = &reader->workbook;
    /* Its content is its cells, which its reader offers. */
    reader->content.blob = NULL;
}

/* Runs `decode`, and opens `members` if it has any. */
static int begin_file(struct reader *reader, const struct read_request *request, struct file_source *source,
                      struct error *err) {
    const char *decode = request->part ? NULL : reader->options->decode;
    int64_t size = reader->size = request->blob->size;
    reader->facts = (struct read_facts){.dialect = "zip", .trailer_rows = -1, .end = size};
    reader->request = *request;
    reader->allowance = expansion_allowance(reader->options, size);
    reader->in_member = false;
    members_close(&reader->members);
    reader->has_decoded &= request->again;
    if (!reader->has_decoded)
        temp_buffer_clear(&reader->decoded);
    bool decodes = decode && *decode && size > 0;
    *source = (struct file_source){.clues = format_clues(request->path, decode),
                                   .content = &reader->content,
                                   .size = size,
                                   .allowance = reader->allowance,
                                   .derived = decodes};
    /* Something that is still being written cannot be unwrapped yet; file.c then reads nothing. */
    if (decodes && !request->growing && !reader->has_decoded) {
        TRY(decode_run(decode, request, reader->allowance, &reader->decoded, err));
        TRY(temp_buffer_blob(&reader->decoded, &reader->decoded_blob, err));
        reader->has_decoded = true;
    }
    if (reader->has_decoded)
        reader->request.blob = &reader->decoded_blob;
    reader->content = (struct content){.request = &reader->request, .blob = reader->request.blob, .derived = decodes};
    if (request->part && request->part->kind != PART_MEMBER) {
        begin_part(reader, source);
        return 0;
    }
    return request->growing ? 0 : look_for_archive(reader, &source->clues, err);
}

int reader_open(struct reader *reader, const struct read_request *request, const struct read_facts **facts,
                struct error *err) {
    struct file_source source;
    *facts = &reader->facts;
    TRY(begin_file(reader, request, &source, err));
    if (!members_are_open(&reader->members)) {
        int rc = file_open(reader->file, &reader->request, &source, &reader->facts, err);
        if (!reader->content.is_tar)
            return rc;
        TRY(open_tar(reader, err));
    }
    return begin_archive(reader, err);
}

int reader_unwrap(struct reader *reader, const struct read_request *request, struct error *err) {
    struct file_source source;
    TRY(begin_file(reader, request, &source, err));
    if (request->part && request->part->kind == PART_SHEET) {
        TRY(file_open(reader->file, &reader->request, &source, &reader->facts, err));
        const struct column_batch *batch;
        int rc = 1;
        while (rc > 0 && !request->sink->has_enough)
            rc = file_next(reader->file, &batch, err);
        return rc < 0 ? rc : 1;
    }
    if (!members_are_open(&reader->members)) {
        TRY(finish_content(reader, err));
        if (!reader->content.is_tar)
            return content_is_wrapped(&reader->content);
        TRY(open_tar(reader, err));
    }
    int rc = 0;
    while (!request->sink->has_enough && (rc = next_member(reader, err)) > 0) {
        TRY(in_member(reader, enter_member(reader, err), err));
        TRY(in_member(reader, finish_content(reader, err), err));
        reader->allowance -= MAX(reader->content.given - reader->member.size, 0);
    }
    return rc < 0 ? rc : 1;
}

int reader_split(struct reader *reader, const struct read_request *request, struct parts *parts, struct error *err) {
    struct file_source source;
    TRY(begin_file(reader, request, &source, err));
    if (!members_are_open(&reader->members)) {
        int rc = file_split(reader->file, &reader->request, &source, parts, err);
        if (!reader->content.is_tar)
            return rc == ERR_NO_FORMAT ? 0 : rc;
        TRY(open_tar(reader, err));
    }
    return members_split(&reader->members, parts, request->steps, err);
}

int reader_select(struct reader *reader, int64_t begin, int64_t end, bool exact, struct error *err) {
    return members_are_open(&reader->members) ? 0 : file_select(reader->file, begin, end, exact, err);
}

int reader_next(struct reader *reader, const struct column_batch **batch, struct error *err) {
    if (members_are_open(&reader->members))
        return next_in_archive(reader, batch, err);
    int rc = file_next(reader->file, batch, err);
    reader->facts.wrapped |= !reader->content.blob;
    /* A compressed file has given some of its content by now. */
    if (rc != 0 || !reader->request.sink || !content_is_wrapped(&reader->content))
        return rc;
    reader->facts.wrapped = true;
    return finish_content(reader, err);
}

char *reader_locate(struct reader *reader, int64_t position) {
    char *place = file_locate(reader->file, position);
    if (!members_are_open(&reader->members))
        return place;
    g_autofree char *within = place, *name = escape_name(span_of(reader->facts.member));
    return g_strdup_printf("member %s: %s", name, within);
}
