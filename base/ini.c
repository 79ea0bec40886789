#include "base/ini.h"

#include "base/io.h"

#include <fcntl.h>

enum { LONGEST_FILE = 256 << 20 };
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int ini_load(const char *file, struct buf *text, struct error *err) {
    AUTO_FD fd = open(file, O_RDONLY | O_CLOEXEC);
    int rc = fd < 0 ? -errno : io_read_all(fd, LONGEST_FILE, text, file, err);
    return rc < 0 ? error_set(err, ERR_SETTING, "cannot read the configuration %s: %s", file, g_strerror(-rc)) : 0;
}

/* `section` is left pointing into the line that names it. */
static int take_line(char *line, const char **section, ini_visitor *visit, void *context, struct error *err) {
    if (!*line || *line == '#' || *line == ';')
        return 0;
    char *mark = strpbrk(line, *line == '[' ? "]" : "=:");
    if (!mark)
        return error_set(err, ERR_SETTING, "expected `name = value`, `[section]` or a comment");
    *mark = 0;
    if (*line != '[')
        return visit(context, *section, g_strchomp(line), g_strchug(mark + 1), err);
    *section = line + 1;
    return 0;
}

int ini_visit(const char *file, struct span text, ini_visitor *visit, void *context, struct error *err) {
    AUTO_BUF copy = {0};
    buf_append(&copy, text.data, text.len);
    char *at = (char *)buf_text(&copy);
    if (strlen(at) < text.len)
        return error_set(err, ERR_SETTING, "%s has NUL bytes, as UTF-16 does; save it as UTF-8", file);
    at += g_str_has_prefix(at, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    const char *section = "";
    for (int number = 1; *at; number++) {
        char *line = at, *end = at + strcspn(at, "\r\n");
        at = end + (g_str_has_prefix(end, "\r\n") ? 2 : *end != 0);
        *end = 0;
        TRY(error_prefix(err, take_line(g_strstrip(line), &section, visit, context, err), "%s:%d", file, number));
    }
    return 0;
}

int ini_read(const char *file, ini_visitor *visit, void *context, struct error *err) {
    AUTO_BUF text = {0};
    TRY(ini_load(file, &text, err));
    return ini_visit(file, buf_span(&text), visit, context, err);
}
