#include "ingest/read/json/envelope.h"

#include "base/escape.h"
#include "ingest/json/text.h"

enum { LONGEST_PREAMBLE = 4 << 10, DEEPEST_SUGGESTION = 4 };

struct envelope_walk {
    struct envelope *envelope;
    struct frame *frame;
    struct stream *stream; /* NULL for a look ahead, which ends with the window and says nothing of faults */
    const uint8_t *at, *end;
    bool keeps_values;
    struct error *err;
};

static struct envelope_walk walk_from(struct envelope *envelope, struct frame *frame, const struct stream *stream) {
    return (struct envelope_walk){envelope, frame, .at = stream->data, .end = stream->data + stream->len};
}

static int refill(struct envelope_walk *w, size_t want) {
    if (!w->stream)
        return 0;
    stream_consume(w->stream, (size_t)(w->at - w->stream->data));
    TRY(stream_fill(w->stream, want, w->err));
    w->at = w->stream->data;
    w->end = w->at + w->stream->len;
    return 0;
}

static int refuse(struct envelope_walk *w, const char *why) {
    if (!w->stream)
        return ERR_BAD_DATA;
    bool is_cut = w->at == w->end;
    return stream_fail(w->stream, w->stream->position + (w->at - w->stream->data), w->err,
                       is_cut ? ERR_CUT : ERR_BAD_DATA, "%s", is_cut ? "the file ends inside a JSON document" : why);
}

/* Passes white space, and gives the next byte, or 0 at the end. A small value is then whole in the window. */
static int peek(struct envelope_walk *w, bool between_documents) {
    for (const uint8_t *before = NULL; w->at != before;) {
        TRY(refill(w, FRAME_LOOKAHEAD));
        before = w->at;
        w->at = frame_gap(w->frame, w->at, w->end, !between_documents);
    }
    return w->at < w->end ? *w->at : 0;
}

/* 1 and a value of at most `most` bytes; 0 for a longer one, which it does not pass. */
static int take_value(struct envelope_walk *w, size_t most, struct json_value *value) {
    struct span text = {w->at, MIN((size_t)(w->end - w->at), most)};
    struct json_finding found = json_repair(text, w->frame->options, &w->frame->strict);
    bool runs_on =
        found.verdict == JSON_UNFINISHED || (found.verdict == JSON_SOUND && found.at == text.data + text.len);
    if (runs_on && text.len == most)
        return 0;
    w->at = runs_on ? w->end : w->at;
    if (runs_on || found.verdict != JSON_SOUND)
        return refuse(w, found.reason);
    if (!g_utf8_validate_len((const char *)w->at, (size_t)(found.at - w->at), NULL))
        return refuse(w, "a value beside the records is not UTF-8; set `encoding`");
    struct arena *arena = &w->envelope->arena;
    arena_reset(arena);
    const char *as_item = arena_printf(arena, "[%s]", buf_text(&w->frame->strict));
    struct json_walk walk = json_walk_begin(span_of(as_item));
    json_walk_next(&walk, arena, NULL, value);
    w->at = found.at;
    return 1;
}

/* Passes a container or string of any size, by its brackets and quotes alone. */
static int skip_value(struct envelope_walk *w) {
    size_t depth = 0;
    uint8_t quote = 0;
    bool is_escaped = false;
    do {
        if (w->at == w->end)
            TRY(refill(w, FRAME_LOOKAHEAD));
        if (w->at == w->end)
            return refuse(w, "");
        uint8_t byte = *w->at++;
        if (quote) {
            quote = byte == quote && !is_escaped ? 0 : quote;
            is_escaped = byte == '\\' && !is_escaped;
        } else if (byte == '"' || byte == '\'') {
            quote = byte;
        } else {
            depth += json_opens(byte) ? 1 : depth > 0 && (byte == ']' || byte == '}') ? (size_t)-1 : 0;
        }
    } while (depth > 0 || quote);
    return 0;
}

/* `path` ends with its key. */
static int pass_value(struct envelope_walk *w) {
    struct envelope *envelope = w->envelope;
    struct buf *preamble = &envelope->preamble;
    struct json_value value;
    int is_small = take_value(w, LONGEST_PREAMBLE, &value);
    TRY(is_small);
    if (is_small && value.tag == TAG_NULL)
        return 0;
    if (is_small && w->keeps_values && preamble->len + envelope->path.len + value.text.len < LONGEST_PREAMBLE)
        buf_printf(preamble, "%s%s: %.*s", preamble->len ? "\n" : "", buf_text(&envelope->path),
                   SPAN_PRINTF(value.text));
    else
        envelope->has_left_out |= w->keeps_values || (w->stream && !envelope->has_tail);
    return is_small ? 0 : skip_value(w);
}

/* Adds the next member's key to `path`, and gives the first byte of its value; or passes a `}`, and gives 0. */
static int take_key(struct envelope_walk *w, bool is_first) {
    int next = peek(w, false);
    if (next == ',' && !is_first) {
        w->at++;
        next = peek(w, false);
    } else if (next >= 0 && next != '}' && !is_first) {
        return refuse(w, "expected ',' or '}'");
    }
    TRY(next);
    if (next == '}') {
        w->at++;
        return 0;
    }
    struct json_value key = {0};
    TRY(take_value(w, LONGEST_PREAMBLE, &key));
    if (key.tag != TAG_STRING)
        return refuse(w, "expected a key in quotes");
    buf_append(&w->envelope->path, key.text.data, key.text.len);
    TRY(next = peek(w, false));
    if (next != ':')
        return refuse(w, "expected ':'");
    w->at++;
    next = peek(w, false);
    return next ? next : refuse(w, "expected a value");
}

/* Passes the rest of every open object. */
static int pass_tail(struct envelope_walk *w) {
    struct envelope *envelope = w->envelope;
    const size_t *starts = (const size_t *)envelope->opened.data;
    for (size_t depth = envelope->opened.len / sizeof *starts; depth > 0;) {
        envelope->path.len = starts[depth - 1];
        int first = take_key(w, false);
        TRY(first);
        TRY(first ? pass_value(w) : 0);
        depth -= first == 0;
    }
    return 0;
}

int envelope_look_for_tail(struct envelope *envelope, struct frame *frame, struct stream *stream, struct error *err) {
    /* A window that moved for each of many small documents would be copied each time. */
    if (stream->len < ENVELOPE_TAIL_REACH + FRAME_LOOKAHEAD)
        TRY(stream_fill(stream, 2 * ENVELOPE_TAIL_REACH, err));
    struct envelope_walk ahead = walk_from(envelope, frame, stream);
    struct json_finding found = frame_measure(frame, ahead.at, ahead.at + MIN(stream->len, ENVELOPE_TAIL_REACH));
    g_autofree char *path = g_memdup2(envelope->path.data, envelope->path.len);
    size_t path_len = envelope->path.len;
    ahead.at = found.at;
    ahead.keeps_values = true;
    envelope->has_tail = found.verdict <= JSON_FLAWED && pass_tail(&ahead) == 0;
    memcpy(envelope->path.data, path, path_len);
    return 0;
}

static void open_object(struct envelope_walk *w) {
    w->at++;
    buf_append(&w->envelope->opened, &w->envelope->path.len, sizeof(size_t));
}

/* From a document's `{` to the first array that `wanted` names or, without it, that holds objects. 0 if it has none. */
static int find_array(struct envelope_walk *w, const char *wanted) {
    struct envelope *envelope = w->envelope;
    struct buf *path = &envelope->path, *opened = &envelope->opened;
    path->len = opened->len = 0;
    open_object(w);
    for (bool is_first = true; opened->len > 0;) {
        path->len = ((const size_t *)(opened->data + opened->len))[-1];
        int first = take_key(w, is_first);
        TRY(first);
        const char *own = buf_text(path);
        const uint8_t *item = first == '[' ? frame_gap(w->frame, w->at + 1, w->end, true) : w->end;
        if (first == '[' && (wanted ? strcmp(own, wanted) == 0 : item < w->end && *item == '{'))
            return 1;
        is_first = first == '{' && (wanted ? g_str_has_prefix(wanted, own) && wanted[strlen(own)] == '.'
                                           : opened->len < DEEPEST_SUGGESTION * sizeof(size_t));
        if (is_first) {
            buf_append_byte(path, '.');
            open_object(w);
        } else if (first) {
            TRY(pass_value(w));
        } else {
            opened->len -= sizeof(size_t);
        }
    }
    return 0;
}

const char *envelope_suggest(struct envelope *envelope, struct frame *frame, const struct stream *stream) {
    struct envelope_walk w = walk_from(envelope, frame, stream);
    if (peek(&w, true) != '{' || find_array(&w, NULL) <= 0)
        return NULL;
    struct span path = arena_copy(&envelope->arena, buf_span(&envelope->path));
    envelope->path.len = 0;
    escape_printable(&envelope->path, path);
    return buf_text(&envelope->path);
}

static int refuse_missing(struct envelope_walk *w, int64_t start) {
    TRY(stream_seek(w->stream, start, w->err));
    TRY(stream_fill(w->stream, ENVELOPE_TAIL_REACH, w->err));
    bool is_array = w->stream->len > 0 && w->stream->data[0] == '[';
    const char *other = envelope_suggest(w->envelope, w->frame, w->stream);
    return stream_fail(w->stream, start, w->err, ERR_BAD_DATA, "the document has no array at recordPath; %s%s",
                       other      ? "set recordPath="
                       : is_array ? "it is an array itself, so unset that"
                                  : "check that it holds records",
                       other ? other : "");
}

int envelope_enter(struct envelope *envelope, struct frame *frame, struct stream *stream, struct error *err) {
    struct envelope_walk w = walk_from(envelope, frame, stream);
    const char *wanted = frame->options->record_path;
    w.stream = stream;
    w.err = err;
    w.keeps_values = true;
    envelope->preamble.len = 0;
    int first = peek(&w, true);
    TRY(first);
    if (w.at == w.end)
        return refill(&w, 0);
    if (!json_opens((uint8_t)first))
        return refuse(&w, first == '/' ? "a comment needs allowComments=true" : "expected a JSON object");
    int64_t start = stream->position;
    int found = first == '{' ? find_array(&w, wanted + (g_str_has_prefix(wanted, "$.") ? 2 : 0)) : 0;
    TRY(found);
    if (!found)
        return refuse_missing(&w, start);
    envelope->has_tail = false;
    TRY(refill(&w, 0));
    return 1;
}

int envelope_leave(struct envelope *envelope, struct frame *frame, struct stream *stream, struct error *err) {
    struct envelope_walk w = walk_from(envelope, frame, stream);
    w.stream = stream;
    w.err = err;
    TRY(pass_tail(&w));
    return refill(&w, 0);
}

void envelope_free(struct envelope *envelope) {
    buf_free(&envelope->preamble);
    buf_free(&envelope->path);
    buf_free(&envelope->opened);
    arena_free(&envelope->arena);
}
