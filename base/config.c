#include "base/config.h"

#include "base/ini.h"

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

static int take_line(void *config, const char *section, const char *name, const char *value, struct error *err) {
    return options_set(section_options(config, section), name, value, err);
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
        TRY(ini_read(file, take_line, read, err));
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
