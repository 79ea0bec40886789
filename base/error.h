/* The one error convention: a function that can fail returns 0 (or a count) on success and -errno on failure, and
 * describes the failure in its last argument. A message says where, why and what to do.
 *
 * Memory comes from GLib, which ends the process when there is none: both processes recover from a death at any
 * point. Assertions (g_assert) are for our own bugs, never for bad input. */
#pragma once

#include <errno.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

#define TRY(call)             \
    do {                      \
        int try_rc_ = (call); \
        if (try_rc_ < 0)      \
            return try_rc_;   \
    } while (0)

/* Codes that decide an outcome. Every other code is a fault of the machine or the store, and is retried. */
enum {
    ERR_SETTING = -EDOM,     /* bad usage or setting: exit status 2 */
    ERR_BAD_DATA = -EBADMSG, /* the file cannot be read or breaks a rule: `failed` */
    ERR_CUT = -ENODATA,      /* the file ends mid-record: `incomplete` */
    ERR_OPEN_LINE = -ENOSTR, /* the same, where only a sign speaks against a last line that has no end */
    ERR_NO_FORMAT = -ENOEXEC /* the file is of no known format: `ignored` */
};

struct error {
    char message[1024];
};

/* Each returns `code`, so that a caller can write `return error_set(...)`. */
int error_set(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Puts "text: " before the message. Does nothing when code >= 0, so it can wrap a call. */
int error_prefix(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Appends ": " and the text of errno, and returns -errno. */
int error_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
