#include "base/ini.h"

#include <ini.h>
#include <pthread.h>
#include <stdio.h>

enum { LONGEST_LINE = 16 << 20 };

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

static void configure(void) {
    ini_allow_inline_comments = ini_allow_multiline = ini_use_stack = false;
    ini_allow_realloc = ini_stop_on_first_error = true;
    ini_max_line = LONGEST_LINE;
}

int ini_read(const char *file, ini_visitor *visit, void *context, struct error *err) {
    static pthread_once_t configured = PTHREAD_ONCE_INIT;
    pthread_once(&configured, configure);
    FILE *stream = fopen(file, "re");
    struct parse parse = {.visit = visit, .context = context, .err = err};
    int line = stream ? ini_parse_file(stream, take_line, &parse) : -1;
    bool unreadable = !stream || ferror(stream);
    if (unreadable)
        error_errno(err, "cannot read the configuration %s", file);
    if (stream)
        fclose(stream);
    if (unreadable)
        return ERR_SETTING;
    if (line != 0 && parse.rc == 0)
        parse.rc = error_set(err, ERR_SETTING, "expected `name = value`, `[section]` or a comment");
    return error_prefix(err, parse.rc, "%s:%d", file, line);
}
