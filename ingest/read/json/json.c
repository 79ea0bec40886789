/* JSON files: lines, concatenated or pretty-printed values, and arrays, whose items are the records.
 *
 * J1. Reading stops and resumes only at a boundary: the first byte of a value at the top, or the comma before an item
 *     in an array file. So the byte at a boundary tells which of the two states the reader is in.
 * J2. At the top, a broken record is a corrupt row, and reading goes on at the next line. Inside an array no such
 *     place can be trusted, so the file fails. Only an array file's arrays are entered before they are known whole.
 * J3. Under `recordPath`, the array of the first document makes it an array file. The part that reaches that array's
 *     end reads all that follows, since only it can know the preambles of later documents. */
#include "base/escape.h"
#include "ingest/json/shred.h"
#include "ingest/read/format.h"
#include "ingest/read/input/lines.h"
#include "ingest/read/json/array_rows.h"
#include "ingest/read/json/envelope.h"
#include "ingest/simd/utf8.h"

enum {
    BATCH_BYTES = 256 << 10,
    PATIENCE = 1000, /* a file that starts with this many broken records is not JSON */
};

enum json_step { STEP_TAKEN, STEP_BATCH_FULL, STEP_NEEDS_TEXT, STEP_IN_ENVELOPE, STEP_FINISHED };

struct json_file {
    struct stream *stream;
    struct read_facts *facts;
    bool as_is, growing;
    bool array_file, in_array, finished;
    bool between_documents, awaits_tail; /* under `recordPath` */
    int64_t head, stop;
    const uint8_t *at, *end; /* in the window */
    bool on_trial;           /* read from its start, it has not shown one sound object or array */
    size_t broken;
    int64_t first_broken;
    const char *first_reason;
    size_t cut_character; /* bytes at the end that are excused from being UTF-8 */
};

struct json {
    const struct options *options;
    struct shredder *shredder;
    struct frame frame;
    struct array_rows array_rows;
    struct envelope envelope;
    char *preamble; /* of the last batch, under `recordPath` */
    struct buf suggestion;
    struct json_file file;
};

static int json_create(const struct options *options, void **state, struct error *err) {
    (void)err;
    struct json *json = *state = g_new0(struct json, 1);
    json->options = options;
    json->shredder = shredder_new(options, NAMING_JSON);
    json->frame = (struct frame){.options = options, .limits = json_limits_of(options)};
    struct buf *line_sep = &json->frame.line_sep;
    unescape_option(options->line_sep, line_sep);
    if (strspn(buf_text(line_sep), "\r\n") == line_sep->len)
        line_sep->len = 0;
    return 0;
}

static void json_destroy(void *state) {
    struct json *json = state;
    shredder_free(json->shredder);
    array_rows_free(&json->array_rows);
    envelope_free(&json->envelope);
    g_free(json->preamble);
    buf_free(&json->suggestion);
    buf_free(&json->frame.strict);
    buf_free(&json->frame.line_sep);
    g_free(json);
}

static int64_t position_of(const struct json_file *file, const uint8_t *at) {
    return file->stream->position + (at - file->stream->data);
}

static bool is_final(const struct json_file *file) {
    return file->stream->ends && !file->growing;
}

static int look_ahead(struct json *json, const uint8_t **token, struct error *err) {
    struct stream *stream = json->file.stream;
    TRY(stream_fill(stream, 2 * FRAME_LOOKAHEAD, err));
    *token = frame_gap(&json->frame, stream->data, stream->data + stream->len, json->file.array_file);
    return 0;
}

/* Passes the rest of a document, if one is open, and the start of the next. */
static int enter_document(struct json *json, struct error *err) {
    struct json_file *file = &json->file;
    struct stream *stream = file->stream;
    bool is_first = !file->array_file;
    if (!is_first && !file->between_documents) {
        int rc = envelope_leave(&json->envelope, &json->frame, stream, err);
        TRY(rc == ERR_CUT && file->as_is ? stream_seek(stream, INT64_MAX, err) : rc);
        json->envelope.has_left_out |= rc < 0;
    }
    int found = envelope_enter(&json->envelope, &json->frame, stream, err);
    TRY(found);
    if (found && !is_first && json->array_rows.is_table)
        return stream_fail(stream, stream->position, err, ERR_BAD_DATA,
                           "a second document has a table of its own; send each in a file of its own");
    file->finished = !found;
    file->array_file = true;
    file->between_documents = false;
    file->awaits_tail = found;
    file->head = file->facts->end = stream->position;
    file->stop = INT64_MAX;
    if (json->envelope.has_left_out) {
        file->facts->keep_source = true;
        file->facts->remark =
            "some values beside recordPath are too large or too far down for the preamble, and were not "
            "loaded, so clean-up will not delete it";
    }
    return 0;
}

/* A part that starts at `begin` needs the values after the array only if they may be within reach. */
static int look_for_tail(struct json *json, int64_t begin, struct error *err) {
    struct json_file *file = &json->file;
    bool is_needed = file->awaits_tail && begin <= file->head + ENVELOPE_TAIL_REACH;
    file->awaits_tail = false;
    return is_needed ? envelope_look_for_tail(&json->envelope, &json->frame, file->stream, err) : 0;
}

/* A preamble that changes gets a new address, by which the caller can tell. */
static void publish_preamble(struct json *json) {
    const char *around = buf_text(&json->envelope.preamble);
    const char *titles = json->array_rows.is_table ? buf_text(&json->array_rows.preamble) : "";
    g_autofree char *text = g_strconcat(around, *around && *titles ? "\n" : "", titles, NULL);
    if (g_strcmp0(text, json->preamble) != 0) {
        g_free(json->preamble);
        json->preamble = g_steal_pointer(&text);
    }
    json->file.facts->preamble = *json->preamble ? json->preamble : NULL;
}

/* For a file of one document that may be an envelope; otherwise NULL. */
static const char *suggest_record_path(struct json *json) {
    const struct stream *stream = json->file.stream;
    const char *path = json->options->record_path ? NULL : envelope_suggest(&json->envelope, &json->frame, stream);
    if (!path)
        return NULL;
    const uint8_t *end = stream->data + stream->len;
    struct json_finding found = frame_measure(&json->frame, frame_gap(&json->frame, stream->data, end, false), end);
    if (found.verdict != JSON_UNFINISHED && frame_gap(&json->frame, found.at, end, false) < end)
        return NULL;
    json->suggestion.len = 0;
    buf_printf(&json->suggestion, "recordPath=%s", path);
    return buf_text(&json->suggestion);
}

static int json_open(void *state, const struct read_request *request, struct stream *stream, struct read_facts *facts,
                     struct error *err) {
    struct json *json = state;
    struct json_file *file = &json->file;
    *file = (struct json_file){
        .stream = stream,
        .facts = facts,
        .as_is = request->as_is,
        .growing = request->growing,
        .stop = INT64_MAX,
        .on_trial = !request->as_is,
    };
    shredder_begin_file(json->shredder, request->known, request->open_new);
    json->envelope.has_left_out = false;
    if (json->options->record_path)
        TRY(enter_document(json, err));
    const uint8_t *first;
    TRY(look_ahead(json, &first, err));
    file->head = position_of(file, first);
    file->array_file = file->array_file || frame_is_array_file(&json->frame, first, stream);
    facts->suggestion = request->wants_suggestion ? suggest_record_path(json) : NULL;
    facts->dialect = file->array_file ? "json array" : "json";
    facts->appendable = !(json->options->record_path && file->growing);
    facts->splittable = json->frame.line_sep.len == 0;
    facts->begin = facts->end = stream->position;
    struct array_rows *rows = &json->array_rows;
    rows->is_table = false;
    if (file->array_file && !file->finished && !json->options->single_variant_column)
        TRY(array_rows_open(rows, &json->frame, request, stream,
                            frame_gap(&json->frame, first + 1, stream->data + stream->len, true), err));
    if (rows->is_table) {
        facts->dialect = "json array of arrays";
        facts->splittable = false;
        facts->preamble = rows->preamble.len ? buf_text(&rows->preamble) : NULL;
        facts->runner_up = rows->head.runner_up.len ? buf_text(&rows->head.runner_up) : NULL;
        facts->remark = facts->remark ? facts->remark : rows->head.remark;
        facts->keep_source = facts->remark != NULL;
    }
    return 0;
}

static int json_select(void *state, int64_t begin, int64_t end, bool exact, struct error *err) {
    struct json *json = state;
    struct json_file *file = &json->file;
    struct stream *stream = file->stream;
    file->stop = end;
    TRY(look_for_tail(json, begin, err));
    if (begin > stream->position) {
        file->on_trial = false;
        if (exact || begin <= file->head)
            TRY(stream_seek(stream, exact ? begin : file->head, err));
        else
            TRY(frame_guess(&json->frame, stream, file->array_file, begin, end, err));
        const uint8_t *token;
        TRY(look_ahead(json, &token, err));
        file->in_array = file->array_file && token < stream->data + stream->len && (*token == ',' || *token == ']');
        file->between_documents = !file->in_array && stream->position != file->head;
    }
    file->facts->begin = file->facts->end = stream->position;
    return 0;
}

/* Text in another encoding is the likelier cause of any fault, and has the more useful message. */
static int refuse(struct json_file *file, const uint8_t *at, const char *reason, struct error *err) {
    const uint8_t *line_end = memchr(at, '\n', (size_t)(file->end - at));
    struct span rest = {at, (size_t)((line_end ? line_end : file->end) - at)};
    TRY(stream_check_utf8(file->stream, (size_t)(at - file->stream->data), err));
    g_autofree char *excerpt = escape_excerpt(rest);
    return stream_fail(file->stream, position_of(file, at), err, ERR_BAD_DATA, "%s, at `%s`", reason, excerpt);
}

static int refuse_as_not_json(struct json_file *file, struct error *err) {
    TRY(stream_check_utf8(file->stream, (size_t)(file->at - file->stream->data), err));
    return stream_fail(file->stream, file->first_broken, err, ERR_BAD_DATA,
                       "%s, and no sound JSON record follows; mend the file, or set format or encoding",
                       file->first_reason);
}

static int check_size(struct json *json, const uint8_t *value, size_t len, struct error *err) {
    if (G_LIKELY(len <= (size_t)json->options->max_record_size))
        return 0;
    return stream_check_record(json->file.stream, position_of(&json->file, value), len, err);
}

/* Turns the shredder's outcome for the record from `value` to `after` into a step. */
static int conclude(struct json *json, int outcome, const uint8_t *value, const uint8_t *after, struct error *err) {
    struct json_file *file = &json->file;
    if (outcome < 0)
        return error_prefix(err, outcome, "line %" G_GINT64_FORMAT,
                            stream_line(file->stream, position_of(file, value)));
    if (outcome == SHRED_BATCH_FULL)
        return STEP_BATCH_FULL;
    TRY(check_size(json, value, (size_t)(after - value), err));
    file->at = after;
    return STEP_TAKEN;
}

static int take_corrupt(struct json *json, const uint8_t *value, const uint8_t *after, const char *reason,
                        struct error *err) {
    struct span text = {value, (size_t)(after - value)};
    return conclude(json, shredder_add_corrupt(json->shredder, text, position_of(&json->file, value), reason), value,
                    after, err);
}

static int take_faulty(struct json *json, const uint8_t *value, const uint8_t *after, struct json_finding found,
                       struct error *err) {
    struct json_file *file = &json->file;
    int step = take_corrupt(json, value, after, found.reason, err);
    if (step != STEP_TAKEN || !file->on_trial)
        return step;
    if (file->broken++ == 0) {
        file->first_broken = position_of(file, found.verdict == JSON_FLAWED ? value : found.at);
        file->first_reason = found.reason;
    }
    return file->broken < PATIENCE ? STEP_TAKEN : refuse_as_not_json(file, err);
}

static int take_broken(struct json *json, const uint8_t *value, struct json_finding found, struct error *err) {
    struct json_file *file = &json->file;
    const uint8_t *after = frame_broken_end(&json->frame, value, file->end);
    if (!after && !is_final(file))
        return file->stream->ends ? STEP_FINISHED : STEP_NEEDS_TEXT;
    if (!after)
        for (after = file->end; after > value + 1 && json_is_space(after[-1]);)
            after--;
    return take_faulty(json, value, after, found, err);
}

/* The text from `value` on, which may be none, is not all of a record. */
static int take_unfinished(struct json *json, const uint8_t *value, struct error *err) {
    struct json_file *file = &json->file;
    if (!is_final(file))
        return file->stream->ends ? STEP_FINISHED : STEP_NEEDS_TEXT;
    if (!file->as_is)
        return stream_fail(file->stream, position_of(file, value), err, ERR_CUT, "the file ends inside a JSON %s",
                           value == file->end ? "array" : "record");
    struct span text = {value, (size_t)(file->end - value)};
    if (text.len > 0) {
        AUTO_BUF legible = {0};
        escape_invalid_utf8(&legible, text);
        if (shredder_add_corrupt(json->shredder, buf_span(&legible), position_of(file, value),
                                 "the file ends inside the record") == SHRED_BATCH_FULL)
            return STEP_BATCH_FULL;
        size_t valid = utf8_valid_length(text);
        if (utf8_is_cut((struct span){value + valid, text.len - valid}))
            file->cut_character = text.len - valid;
    }
    file->at = file->end;
    return STEP_FINISHED;
}

static int take_repaired(struct json *json, const uint8_t *value, const uint8_t *after, bool item, struct error *err) {
    struct json_file *file = &json->file;
    file->on_trial &= !item && !json_opens(*value);
    struct array_rows *rows = &json->array_rows;
    struct span record = buf_span(&json->frame.strict);
    if (rows->is_table && item && *value == '[') {
        if (position_of(file, value) < rows->first_record ||
            json_scan_space(record.data + 1, record.data + record.len)[0] == ']')
            return conclude(json, SHRED_ADDED, value, after, err);
        if (!array_rows_name(rows, record))
            return take_corrupt(json, value, after, "the array has another length than the header", err);
        record = buf_span(&rows->object);
    } else if (*value != '{' && !json->options->single_variant_column) {
        return take_corrupt(json, value, after, "the record is not a JSON object", err);
    }
    int outcome = shredder_add_copy(json->shredder, record, position_of(file, value), err);
    if (outcome == SHRED_NOT_STRICT)
        return take_corrupt(json, value, after, "a string is longer than maxStringLen", err);
    return conclude(json, outcome, value, after, err);
}

/* For a value that the shredder did not take. `limit` is the end of its line, if it must end there. */
static int take_carefully(struct json *json, const uint8_t *value, const uint8_t *limit, bool item, struct error *err) {
    struct json_file *file = &json->file;
    struct json_finding found =
        json_repair((struct span){value, (size_t)(limit - value)}, json->options, &json->frame.strict);
    if (found.verdict == JSON_TOO_DEEP)
        return refuse(file, found.at, found.reason, err);
    if (found.verdict == JSON_UNFINISHED && limit < file->end)
        found = (struct json_finding){JSON_BROKEN, value, "the record is not closed on its line (see multiLine)"};
    bool whole = found.verdict == JSON_SOUND || found.verdict == JSON_FLAWED;
    if (found.verdict == JSON_UNFINISHED || (whole && item && found.at == file->end && g_ascii_isdigit(found.at[-1])))
        return take_unfinished(json, value, err);
    if (whole && !item && !json_opens(*value) && json_scan_space(found.at, limit) < limit)
        found = (struct json_finding){JSON_BROKEN, value, "expected a JSON object"};
    if (found.verdict == JSON_BROKEN)
        return item ? refuse(file, found.at, found.reason, err) : take_broken(json, value, found, err);
    if (found.verdict == JSON_FLAWED)
        return take_faulty(json, value, found.at, found, err);
    return take_repaired(json, value, found.at, item, err);
}

/* Where a value at the top must end by; NULL if the window does not reach that far. */
static const uint8_t *limit_of(const struct json *json, const uint8_t *value) {
    const struct json_file *file = &json->file;
    if (json_opens(*value) && json->options->multi_line)
        return file->end;
    const uint8_t *line_end = frame_line_end(&json->frame, value, file->end);
    return line_end || !is_final(file) ? line_end : file->end;
}

static int take_record(struct json *json, const uint8_t *value, bool item, struct error *err) {
    struct json_file *file = &json->file;
    const uint8_t *limit = item ? file->end : limit_of(json, value);
    if (value == file->end || !limit)
        return take_unfinished(json, value, err);
    if (G_UNLIKELY(*value != '{'))
        return take_carefully(json, value, limit, item, err);
    size_t len = 0;
    struct span text = {value, (size_t)(limit - value)};
    int outcome = shredder_add(json->shredder, text, position_of(file, value), &len, err);
    if (G_UNLIKELY(outcome == SHRED_RAN_OUT && limit == file->end))
        return take_unfinished(json, value, err);
    if (G_UNLIKELY(outcome == SHRED_RAN_OUT || outcome == SHRED_NOT_STRICT))
        return take_carefully(json, value, limit, item, err);
    file->on_trial = false;
    return conclude(json, outcome, value, value + len, err);
}

/* Any other array at the top is one record, so that its items stay together. */
static bool holds_records(struct json *json, const uint8_t *bracket, const uint8_t *first) {
    struct json_file *file = &json->file;
    if (file->array_file && position_of(file, bracket) == file->head)
        return true;
    if (first == file->end || (*first != '{' && *first != ']'))
        return false;
    if (file->array_file)
        return true;
    const uint8_t *limit = limit_of(json, bracket);
    return limit && frame_measure(&json->frame, bracket, limit).verdict <= JSON_FLAWED;
}

static bool at_open_comment(const struct json *json, const uint8_t *at) {
    return *at == '/' && json->options->allow_comments && !json_comment_end(at, json->file.end);
}

static int step_in_array(struct json *json, struct error *err) {
    struct json_file *file = &json->file;
    if (file->at == file->end || at_open_comment(json, file->at))
        return take_unfinished(json, file->at, err);
    if (*file->at == ']') {
        file->at++;
        file->in_array = false;
        return STEP_TAKEN;
    }
    if (*file->at != ',')
        return refuse(file, file->at, *file->at == '/' ? "a comment needs allowComments=true" : "expected ',' or ']'",
                      err);
    if (file->array_file && position_of(file, file->at) >= file->stop)
        return STEP_FINISHED;
    const uint8_t *value = frame_gap(&json->frame, file->at + 1, file->end, true);
    if (value == file->end || *value != ']')
        return take_record(json, value, true, err);
    file->at = value;
    return STEP_TAKEN;
}

static int step_at_top(struct json *json, struct error *err) {
    struct json_file *file = &json->file;
    if (file->at == file->end)
        return file->stream->ends ? STEP_FINISHED : STEP_NEEDS_TEXT;
    if (G_UNLIKELY(at_open_comment(json, file->at))) {
        if (!is_final(file) || file->end - file->at < 2 || file->at[1] != '/')
            return take_unfinished(json, file->at, err);
        file->at = file->end;
        return STEP_FINISHED;
    }
    if (position_of(file, file->at) >= file->stop)
        return STEP_FINISHED;
    if (G_LIKELY(*file->at != '['))
        return take_record(json, file->at, false, err);
    const uint8_t *first = frame_gap(&json->frame, file->at + 1, file->end, true);
    if (!holds_records(json, file->at, first))
        return take_record(json, file->at, false, err);
    if (first < file->end && *first == ']') {
        file->at = first + 1;
        return STEP_TAKEN;
    }
    int step = take_record(json, first, true, err);
    file->in_array = step == STEP_TAKEN;
    return step;
}

static int read_window(struct json *json, struct error *err) {
    struct json_file *file = &json->file;
    struct stream *stream = file->stream;
    file->at = stream->data;
    file->end = stream->data + stream->len;
    int step = STEP_TAKEN;
    while (step == STEP_TAKEN && file->at - stream->data < BATCH_BYTES) {
        if (json->options->record_path && !file->in_array && position_of(file, file->at) != file->head) {
            step = STEP_IN_ENVELOPE;
            break;
        }
        file->at = frame_gap(&json->frame, file->at, file->end, file->in_array);
        TRY(step = file->in_array ? step_in_array(json, err) : step_at_top(json, err));
    }
    if (step == STEP_FINISHED && file->at == file->end && is_final(file) && file->on_trial && file->broken > 0)
        return refuse_as_not_json(file, err);
    size_t len = (size_t)(file->at - stream->data);
    TRY(stream_check_utf8(stream, len - file->cut_character, err));
    stream_consume(stream, len);
    file->facts->end = stream->position;
    return step;
}

static int grow_window(struct json *json, struct error *err) {
    struct stream *stream = json->file.stream;
    const char *advice = stream->len > (size_t)json->options->max_record_size ? suggest_record_path(json) : NULL;
    if (advice)
        return stream_fail(stream, stream->position, err, ERR_BAD_DATA,
                           "the document is longer than maxRecordSize, but holds an array of records; set %s", advice);
    return stream_grow(stream, err);
}

static int json_next(void *state, const struct column_batch **batch, struct error *err) {
    struct json *json = state;
    struct json_file *file = &json->file;
    if (file->finished)
        return 0;
    shredder_begin_batch(json->shredder);
    TRY(stream_fill(file->stream, BATCH_BYTES, err));
    for (;;) {
        TRY(look_for_tail(json, 0, err));
        int step = read_window(json, err);
        TRY(step);
        file->finished = step == STEP_FINISHED;
        if (shredder_rows(json->shredder) > 0)
            break;
        if (file->finished)
            return 0;
        if (step == STEP_IN_ENVELOPE)
            TRY(enter_document(json, err));
        else if (step == STEP_NEEDS_TEXT && file->stream->len >= FRAME_LOOKAHEAD)
            TRY(grow_window(json, err));
        else
            TRY(stream_fill(file->stream, BATCH_BYTES, err));
        if (file->finished)
            return 0;
    }
    if (json->options->record_path)
        publish_preamble(json);
    *batch = shredder_end_batch(json->shredder);
    return 1;
}

const struct format_reader json_reader = {
    .name = "json",
    .input = INPUT_TEXT,
    .create = json_create,
    .destroy = json_destroy,
    .open = json_open,
    .select = json_select,
    .next = json_next,
};
