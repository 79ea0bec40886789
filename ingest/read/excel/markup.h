/* The tags of a workbook's XML parts. Programs write these, in UTF-8 and with no document type, so a small scanner
 * reads them, several times as fast as a general parser. Namespace prefixes are ignored. */
#pragma once

#include "ingest/read/input/stream.h"

enum markup_kind { MARKUP_OPEN, MARKUP_CLOSE, MARKUP_EMPTY };

/* Its spans last until the next tag is read. */
struct markup_tag {
    enum markup_kind kind;
    struct span name, attributes;
    struct span before; /* the text since the last tag, as written */
};

/* The length of the text and tag that start `window`, or 0 if it does not hold them. */
size_t markup_scan(struct span window, struct markup_tag *tag);
/* As markup_next, but much faster: it passes most tags that do not hold `clue`. */
MUST_CHECK int markup_find(struct stream *stream, const char *clue, struct markup_tag *tag, struct error *err);
/* Passes all that is inside the element whose opening tag has just been read. */
MUST_CHECK int markup_skip(struct stream *stream, struct error *err);
/* 1 and the next tag, or 0 at the end of the part. */
MUST_CHECK int markup_next(struct stream *stream, struct markup_tag *tag, struct error *err);
/* Like markup_next, where a tag must follow. */
MUST_CHECK int markup_expect(struct stream *stream, struct markup_tag *tag, struct error *err);
/* Takes the first attribute off `rest`. The value is as written. */
bool markup_take_attribute(struct span *rest, struct span *name, struct span *value);
/* As written; it has no `data` if the attribute is missing. */
struct span markup_attribute(const struct markup_tag *tag, const char *name);
/* Appends text with its references and Excel's _xHHHH_ escapes resolved. */
MUST_CHECK int markup_decode(struct span written, struct buf *out, struct error *err);
/* Like markup_decode, without those escapes, which only .xlsx has. */
MUST_CHECK int markup_decode_plain(struct span written, struct buf *out, struct error *err);
/* Appends the text of a string item, whose opening tag has just been read, up to the closing tag named `item`. */
MUST_CHECK int markup_read_string(struct stream *stream, const char *item, bool with_phonetics, struct buf *out,
                                  struct error *err);
/* A whole number below 2^32, or -1. */
int64_t markup_number(struct span text);
int markup_damaged(struct error *err, const char *what);

static inline bool markup_is(struct span name, const char *text) {
    return name.len == strlen(text) && memcmp(name.data, text, strlen(text)) == 0;
}

static inline bool markup_opens(const struct markup_tag *tag, const char *name) {
    return tag->kind != MARKUP_CLOSE && markup_is(tag->name, name);
}
