#include "ingest/read/json/frame.h"

#include "ingest/read/input/lines.h"

enum { RECORD_SEPARATOR = 0x1e, LOOK_BEHIND = 256 };

/* Commas, the separators of RFC 7464 and the byte-order marks of joined files hold no data. */
static size_t filler_length(const struct frame *frame, const uint8_t *at, const uint8_t *end) {
    struct span mark = span_of("\xef\xbb\xbf");
    if (frame->line_sep.len > 0 && starts_with(at, end, buf_span(&frame->line_sep)))
        return frame->line_sep.len;
    return starts_with(at, end, mark) ? mark.len : *at == ',' || *at == RECORD_SEPARATOR;
}

const uint8_t *frame_gap(const struct frame *frame, const uint8_t *at, const uint8_t *end, bool in_array) {
    while (at < end && *at != '{') {
        const uint8_t *after = at + (in_array ? 0 : filler_length(frame, at, end));
        if (after == at)
            after = json_scan_space(at, frame->line_sep.len ? at + 1 : end);
        if (after == at && frame->options->allow_comments)
            after = json_comment_end(at, end);
        if (!after || after == at)
            break;
        at = after;
    }
    return at;
}

const uint8_t *frame_line_end(const struct frame *frame, const uint8_t *at, const uint8_t *end) {
    const uint8_t *found = line_find_end(buf_span(&frame->line_sep), at, end);
    return found < end ? found : NULL;
}

/* The last byte before `at`, back to `start`, that is not white space; or 0. */
static uint8_t token_before(const uint8_t *start, const uint8_t *at) {
    while (at > start && json_is_space(at[-1]))
        at--;
    return at > start ? at[-1] : 0;
}

/* One line, unless it opens a pretty-printed value: then also the lines that are indented, start with a key, close
 * something, or are an item of one of its arrays. */
const uint8_t *frame_broken_end(const struct frame *frame, const uint8_t *at, const uint8_t *end) {
    const uint8_t *line_end = frame_line_end(frame, at, end);
    if (!line_end || !json_opens(*at) || !frame->options->multi_line || frame->line_sep.len > 0)
        return line_end;
    uint8_t last = token_before(at, line_end);
    if (!json_opens(last) && last != ',')
        return line_end;
    for (bool within = false; line_end; within = true) {
        const uint8_t *next = json_scan_space(line_end, end);
        if (next == end)
            return NULL;
        bool indented = next[-1] == ' ' || next[-1] == '\t';
        last = token_before(at, line_end);
        bool awaited = within && (last == '[' || last == ',');
        if (!indented && *next != '}' && *next != ']' && *next != '"' && !awaited)
            return line_end;
        line_end = frame_line_end(frame, next, end);
    }
    return NULL;
}

struct json_finding frame_measure(struct frame *frame, const uint8_t *at, const uint8_t *end) {
    struct json_scanner scanner = {.end = end, .limits = frame->limits};
    const uint8_t *after = json_skip(&scanner, at, frame->limits.depth, 0);
    if (after && after <= end)
        return (struct json_finding){.verdict = JSON_SOUND, .at = after};
    if (scanner.ran_out)
        return (struct json_finding){.verdict = JSON_UNFINISHED, .at = end};
    return json_repair((struct span){at, (size_t)(end - at)}, frame->options, &frame->strict);
}

/* Not if it is the first of several short values, or a line of something else such as "[INFO] started". */
bool frame_is_array_file(struct frame *frame, const uint8_t *at, const struct stream *stream) {
    const uint8_t *end = stream->data + stream->len;
    if (at == end || *at != '[' || !frame->options->multi_line)
        return false;
    struct json_finding found = frame_measure(frame, at, at + MIN(end - at, FRAME_LOOKAHEAD));
    if (found.verdict == JSON_BROKEN)
        return frame_line_end(frame, at, found.at) != NULL;
    if (found.verdict == JSON_SOUND || found.verdict == JSON_FLAWED)
        return stream->ends && frame_gap(frame, found.at, end, false) == end;
    return true;
}

/* Whether a record starts at the `{` at `*at`. If not, moves on. */
static bool starts_record(struct frame *frame, const struct stream *stream, const uint8_t **at, const uint8_t *end) {
    const uint8_t *brace = (*at)++;
    if (brace[-1] != '\n' && brace[-1] != '\r' && token_before(stream->data, brace) != '}')
        return false;
    struct json_finding found = frame_measure(frame, brace, end);
    if (found.verdict == JSON_UNFINISHED)
        return true;
    if (found.verdict > JSON_FLAWED)
        return false;
    *at = json_scan_space(found.at, end);
    return *at == end || (**at != ']' && **at != '}');
}

/* Whether the `,` at `*at` is in the outermost array: objects follow it for as far as can be seen. If not, moves on. */
static bool starts_item(struct frame *frame, const struct stream *stream, const uint8_t **at, const uint8_t *end) {
    const uint8_t *next = *at;
    while (next < end && *next == ',') {
        next = frame_gap(frame, next + 1, end, true);
        if (next == end || *next != '{')
            break;
        struct json_finding found = frame_measure(frame, next, end);
        if (found.verdict == JSON_UNFINISHED)
            return true;
        if (found.verdict > JSON_FLAWED)
            break;
        next = frame_gap(frame, found.at, end, true);
    }
    bool closes_file = next < end && *next == ']' && stream->ends &&
                       frame_gap(frame, next + 1, stream->data + stream->len, false) == stream->data + stream->len;
    *at = next;
    return next == end || closes_file;
}

int frame_guess(struct frame *frame, struct stream *stream, bool array_file, int64_t begin, int64_t end,
                struct error *err) {
    size_t behind = (size_t)MIN(begin - stream->position, LOOK_BEHIND);
    TRY(stream_seek(stream, begin - (int64_t)behind, err));
    for (;;) {
        TRY(stream_fill(stream, behind + 2 * FRAME_LOOKAHEAD, err));
        const uint8_t *limit = stream->data + MIN(stream->len, behind + 2 * FRAME_LOOKAHEAD);
        const uint8_t *last = stream->data + MIN(stream->len, behind + FRAME_LOOKAHEAD);
        const uint8_t *at = MIN(stream->data + behind, last), *candidate;
        while (at < last && (candidate = memchr(at, array_file ? ',' : '{', (size_t)(last - at)))) {
            at = candidate;
            if (array_file ? starts_item(frame, stream, &at, limit) : starts_record(frame, stream, &at, limit)) {
                stream_consume(stream, (size_t)(candidate - stream->data));
                return 0;
            }
        }
        size_t searched = (size_t)(MAX(at, last) - stream->data);
        if (searched == stream->len || stream->position + (int64_t)searched >= end) {
            stream_consume(stream, searched);
            return 0;
        }
        behind = LOOK_BEHIND;
        stream_consume(stream, searched - behind);
    }
}
