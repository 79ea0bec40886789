#include "base/buf.h"

#include <stdarg.h>

void buf_grow(struct buf *buf, size_t extra) {
    size_t needed = 0;
    if (!g_size_checked_add(&needed, buf->len, extra) || needed > G_MAXSSIZE)
        g_error("a buffer cannot grow by %zu bytes", extra);
    buf->cap = MAX(needed + 1, MAX(buf->cap + buf->cap / 2, 64));
    buf->data = g_realloc(buf->data, buf->cap + BUF_PADDING);
}

void buf_printf(struct buf *buf, const char *format, ...) {
    va_list arguments;
    for (size_t room = 64;;) {
        char *end = (char *)buf_reserve(buf, room);
        va_start(arguments, format);
        size_t len = g_vsnprintf(end, buf->cap - buf->len, format, arguments);
        va_end(arguments);
        if (len < buf->cap - buf->len) {
            buf->len += len;
            return;
        }
        room = len;
    }
}

const char *buf_text(struct buf *buf) {
    *buf_reserve(buf, 0) = 0;
    return (const char *)buf->data;
}

void buf_free(struct buf *buf) {
    g_free(buf->data);
    *buf = (struct buf){0};
}
