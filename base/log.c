#include "base/log.h"

#include "base/escape.h"
#include "base/units.h"

#include <stdarg.h>
#include <stdio.h>

static enum log_level least_level;
static bool as_json;

void log_configure(enum log_level least, bool json) {
    least_level = least;
    as_json = json;
}

void log_line(enum log_level level, const char *event, const char *format, ...) {
    if (level < least_level)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    char now[TIME_TEXT_SIZE];
    format_time(g_get_real_time(), now);
    const char *level_name = level == LOG_LEVEL_INFO ? "info" : "problem";
    AUTO_BUF line = {0};
    if (as_json) {
        buf_printf(&line, "{\"time\":\"%s\",\"level\":\"%s\",\"event\":\"%s\",\"message\":", now, level_name, event);
        escape_json(&line, span_of(message));
        buf_append_byte(&line, '}');
    } else {
        buf_printf(&line, "%s %s %s: ", now, level_name, event);
        escape_printable(&line, span_of(message));
    }
    buf_append_byte(&line, '\n');
    fwrite(line.data, 1, line.len, stderr);
}
