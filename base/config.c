#include "base/config.h"

#include "base/ini.h"

/* These are read from the common options alone. */
static bool is_for_the_whole_source(const struct option_row *row) {
    static const char *const names[] = {"backfillInterval",
                                        "checkpointLocation",
                                        "listState",
                                        "logFormat",
                                        "lowSpace",
                                        "maxFileAge",
                                        "metricsAddress",
                                        "mustClose",
                                        "operators",
                                        "projectId",
                                        "queueName",
                                        "queueUrl",
                                        "shard",
                                        "sourceId",
                                        "subscription",
                                        "unmountGrace",
                                        "useNotifications",
                                        "workerTimeout",
                                        "workerUser",
                                        "passthrough",
                                        NULL};
    return g_strv_contains(names, row->names);
}

static struct options *section_options(struct config *config, const char *name) {
    if (!*name)
        return config->common;
    for (size_t i = 0; i < config->section_count; i++)
        if (g_str_equal(config->sections[i].name, name))
            return config->sections[i].options;
    config->sections = g_renew(struct section, config->sections, config->section_count + 1);
    config->sections[config->section_count] = (struct section){g_strdup(name), options_copy(config->common)};
    return config->sections[config->section_count++].options;
}

/* Takes off the quotes that enclose a value. The caller frees it. */
static int read_value(const struct option_row *row, const char *written, char **value, struct error *err) {
    bool verbatim = row->kind == OPTION_NAMED || row->kind == OPTION_SECRET; /* SQL and the shell have their own */
    const char *closing = *written == '"' || *written == '\'' ? strchr(written + 1, *written) : NULL;
    bool enclosed = !verbatim && closing && !closing[1];
    if (!verbatim && !enclosed && g_regex_match_simple("[ \t][#;][ \t]+[^ \t]", written, G_REGEX_RAW, 0))
        return error_set(err, ERR_SETTING,
                         "a comment needs a line of its own; if it is part of the value, put the value in quotes");
    *value = enclosed ? g_strndup(written + 1, closing - written - 1) : g_strdup(written);
    return 0;
}

static int take_line(void *config, const char *heading, const char *name, const char *written, struct error *err) {
    g_autofree char *section = g_strstrip(g_strdup(heading)), *value = NULL;
    const struct option_row *row = option_named(name);
    if (row && *section && is_for_the_whole_source(row))
        return error_set(err, ERR_SETTING, "%s is for the whole source, not for a section; move it above the first",
                         name);
    if (row)
        TRY(read_value(row, written, &value, err));
    return options_set(section_options(config, section), name, value, err);
}

static void config_clear(void *pointer) {
    struct config *config = pointer;
    for (size_t i = 0; i < config->section_count; i++) {
        g_free(config->sections[i].name);
        options_free(config->sections[i].options);
    }
    g_free(config->sections);
    buf_free(&config->text);
    g_free(config->file);
    g_strfreev(config->overrides);
    options_free(config->common);
}

int config_read(const char *file, const char *const *overrides, struct config **config, struct error *err) {
    AUTO_BUF text = {0};
    if (file)
        TRY(ini_load(file, &text, err));
    return config_parse(file, buf_span(&text), overrides, config, err);
}

int config_parse(const char *file, struct span text, const char *const *overrides, struct config **config,
                 struct error *err) {
    g_autoptr(Config) read = g_atomic_rc_box_new0(struct config);
    read->common = options_new();
    read->file = g_strdup(file);
    read->overrides = g_strdupv((char **)overrides);
    buf_append(&read->text, text.data, text.len);
    TRY(ini_visit(file, text, take_line, read, err));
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
