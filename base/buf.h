/* Byte strings: a span borrows, a buf owns. A zeroed buf is valid and empty. */
#pragma once

#include "base/error.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Bytes that may be read or written past the end of a buf's or an arena's data, so that vector code needs no tail. */
enum { BUF_PADDING = 64 };

struct span {
    const uint8_t *data;
    size_t len;
};

struct buf {
    uint8_t *data;
    size_t len, cap;
};

/* For printf's "%.*s". */
#define SPAN_PRINTF(span) (int)(span).len, (span).len ? (const char *)(span).data : ""

static inline struct span span_of(const char *text) {
    return (struct span){(const uint8_t *)text, strlen(text)};
}

static inline bool span_equal(struct span a, struct span b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline struct span buf_span(const struct buf *buf) {
    return (struct span){buf->data, buf->len};
}

void buf_grow(struct buf *buf, size_t extra);

/* Makes room for `extra` more bytes and returns where they go; the caller advances `len`. */
static inline uint8_t *buf_reserve(struct buf *buf, size_t extra) {
    if (G_UNLIKELY(buf->cap - buf->len <= extra))
        buf_grow(buf, extra);
    return buf->data + buf->len;
}

static inline void buf_append(struct buf *buf, const void *data, size_t len) {
    if (len == 0)
        return;
    memcpy(buf_reserve(buf, len), data, len);
    buf->len += len;
}

static inline void buf_append_byte(struct buf *buf, uint8_t byte) {
    *buf_reserve(buf, 1) = byte;
    buf->len++;
}

static inline void buf_append_text(struct buf *buf, const char *text) {
    buf_append(buf, text, strlen(text));
}

void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
/* The content with a NUL after it, valid until the next change. */
const char *buf_text(struct buf *buf);
void buf_free(struct buf *buf);

/* `AUTO_BUF text = {0};` is freed when it goes out of scope. */
#define AUTO_BUF __attribute__((cleanup(buf_free))) struct buf
