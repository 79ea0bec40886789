#include "base/ini.h"

#include "base/io.h"

#include <fcntl.h>
#include <ini.h>
#include <pthread.h>
#include <stdio.h>

enum { LONGEST_LINE = 16 << 20, LONGEST_FILE = 256 << 20 };

struct parse {
    ini_visitor *visit;
    void *context;
    struct error *err;
    int rc;
};

static int take_line(void *context, const char *section, const char *name, const char *value) {
    struct parse *parse = context;
    parse->rc = parse->visit(parse->context, section, name, value, parse->err);
    return parse->rc == 0;
}

/* As fgets, but a CR ends a line too. Otherwise a file with only those would be one long comment. */
static char *read_line(char *line, int size, void *stream) {
    int len = 0;
    for (int byte = 0; byte != '\n' && len < size - 1 && (byte = getc(stream)) != EOF; line[len++] = (char)byte) {
        int next = byte == '\r' ? getc(stream) : '\n';
        if (next != '\n')
            ungetc(next, stream);
        byte = byte == '\r' ? '\n' : byte;
    }
    line[len] = '\0';
    return len ? line : NULL;
}

static void configure(void) {
    ini_allow_inline_comments = ini_allow_multiline = ini_use_stack = false;
    ini_allow_realloc = ini_stop_on_first_error = true;
    ini_max_line = LONGEST_LINE;
}

int ini_load(const char *file, struct buf *text, struct error *err) {
    AUTO_FD fd = open(file, O_RDONLY | O_CLOEXEC);
    int rc = fd < 0 ? -errno : io_read_all(fd, LONGEST_FILE, text, file, err);
    return rc < 0 ? error_set(err, ERR_SETTING, "cannot read the configuration %s: %s", file, g_strerror(-rc)) : 0;
}

int ini_visit(const char *file, struct span text, ini_visitor *visit, void *context, struct error *err) {
    static pthread_once_t configured = PTHREAD_ONCE_INIT;
    pthread_once(&configured, configure);
    if (text.len == 0)
        return 0;
    FILE *stream = fmemopen((void *)text.data, text.len, "r");
    if (!stream)
        return error_errno(err, "cannot read the configuration %s", file);
    struct parse parse = {.visit = visit, .context = context, .err = err};
    int line = ini_parse_stream(read_line, stream, take_line, &parse);
    fclose(stream);
    if (line != 0 && parse.rc == 0)
        parse.rc = error_set(err, ERR_SETTING, "expected `name = value`, `[section]` or a comment");
    return error_prefix(err, parse.rc, "%s:%d", file, line);
}

int ini_read(const char *file, ini_visitor *visit, void *context, struct error *err) {
    AUTO_BUF text = {0};
    TRY(ini_load(file, &text, err));
    return ini_visit(file, buf_span(&text), visit, context, err);
}
