#include "base/config.h"

#include <ini.h>
#include <stdio.h>

enum { LONGEST_LINE = 16 << 20 };

struct parse {
    struct config *config;
    struct error *err;
    int rc;
};

static struct options *copy_of(const struct options *options) {
    struct options *copy = NULL;
    struct error err;
    if (options_parse((const char *const *)options->settings->pdata, options->settings->len, &copy, &err) < 0)
        g_error("settings that were accepted once are not now: %s", err.message);
    return copy;
}

static struct options *section_options(struct config *config, const char *name) {
    if (!*name)
        return config->common;
    for (size_t i = 0; i < config->section_count; i++)
        if (g_str_equal(config->sections[i].name, name))
            return config->sections[i].options;
    config->sections = g_renew(struct section, config->sections, config->section_count + 1);
    config->sections[config->section_count] = (struct section){g_strdup(name), copy_of(config->common)};
    return config->sections[config->section_count++].options;
}

static int take_line(void *context, const char *section, const char *name, const char *value) {
    struct parse *parse = context;
    parse->rc = options_set(section_options(parse->config, section), name, value, parse->err);
    return parse->rc == 0;
}

static int read_file(const char *file, struct config *config, struct error *err) {
    /* A value may hold `;`, as a separator does, and may be as long as a whole schema. Indenting means nothing. */
    ini_allow_inline_comments = ini_allow_multiline = ini_use_stack = false;
    ini_allow_realloc = ini_stop_on_first_error = true;
    ini_max_line = LONGEST_LINE;

    FILE *stream = fopen(file, "re");
    struct parse parse = {.config = config, .err = err};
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

static void config_clear(void *pointer) {
    struct config *config = pointer;
    for (size_t i = 0; i < config->section_count; i++) {
        g_free(config->sections[i].name);
        options_free(config->sections[i].options);
    }
    g_free(config->sections);
    options_free(config->common);
}

int config_read(const char *file, const char *const *overrides, struct config **config, struct error *err) {
    g_autoptr(Config) read = g_atomic_rc_box_new0(struct config);
    read->common = options_new();
    if (file)
        TRY(read_file(file, read, err));
    for (; overrides && *overrides; overrides++) {
        TRY(options_assign(read->common, *overrides, err));
        for (size_t i = 0; i < read->section_count; i++)
            TRY(options_assign(read->sections[i].options, *overrides, err));
    }
    *config = g_steal_pointer(&read);
    return 0;
}

struct config *config_ref(struct config *config) {
    return g_atomic_rc_box_acquire(config);
}

void config_unref(struct config *config) {
    if (config)
        g_atomic_rc_box_release_full(config, config_clear);
}
