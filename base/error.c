#include "base/error.h"

#include <glib.h>
#include <stdarg.h>

int error_set(struct error *err, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strlcpy(err->message, text, sizeof err->message);
    return code;
}

int error_prefix(struct error *err, int code, const char *format, ...) {
    if (code >= 0)
        return code;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *prefix = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return error_set(err, code, "%s: %s", prefix, err->message);
}

int error_errno(struct error *err, const char *format, ...) {
    int number = errno ? errno : EIO;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *action = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return error_set(err, -number, "%s: %s", action, g_strerror(number));
}
