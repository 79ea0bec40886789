#include "state/control/settings.h"

#include "base/io.h"

#include <fcntl.h>
#include <stddef.h>
#include <unistd.h>

/* Words that end in NUL: SETTINGS_FORMAT, the working directory, the configuration file or "", and each override; of
 * a secret, only the name. */
#define SETTINGS_FILE "settings"
#define SETTINGS_FORMAT "landfs settings 1"
enum { WORD_FORMAT, WORD_DIRECTORY, WORD_CONFIG_FILE, WORD_FIRST_OVERRIDE };

/* NULL for a setting that is wrong or has no effect. */
static const struct option_row *row_of(const char *setting) {
    g_autoptr(Options) options = options_new();
    struct error err;
    if (options_assign(options, setting, &err) < 0)
        return NULL;
    for (const struct option_row *row = option_table; row < option_table + option_table_size; row++)
        if (row->given_offset && *((const bool *)options + row->given_offset))
            return row;
    return NULL;
}

bool setting_suits_a_delivery(const char *setting) {
#define OPTION(kind, field, ...) offsetof(struct options, field),
#define CHOICE(field, ...) offsetof(struct options, field),
#define NEEDLESS(...)
#define REFUSED(...)
    static const size_t suitable[] = {
#include "base/options/columnar.def"
#include "base/options/nested.def"
#include "base/options/reading.def"
#include "base/options/schema.def"
#include "base/options/tabular.def"
        offsetof(struct options, allow_overwrites),
    };
    const struct option_row *row = row_of(setting);
    for (size_t i = 0; row && i < G_N_ELEMENTS(suitable); i++)
        if (row->value_offset == suitable[i])
            return row->kind != OPTION_SECRET && !strstr(row->names, "Path") &&
                   row->value_offset != offsetof(struct options, metadata_column); /* by which its rows are found */
    return false;
}

static void add_word(struct buf *out, const char *word, size_t len) {
    buf_append(out, word, len);
    buf_append_byte(out, 0);
}

int settings_save(const char *state_directory, const char *config_file, const char *const *overrides,
                  struct error *err) {
    g_autofree char *working = g_get_current_dir();
    const char *head[] = {SETTINGS_FORMAT, working, config_file ? config_file : ""};
    AUTO_BUF words = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(head); i++)
        add_word(&words, head[i], strlen(head[i]));
    for (; overrides && *overrides; overrides++) {
        const struct option_row *row = row_of(*overrides);
        add_word(&words, *overrides, strcspn(*overrides, row && row->kind == OPTION_SECRET ? "=" : ""));
    }
    AUTO_FD directory = open(state_directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD saved = openat(directory, SETTINGS_FILE, O_RDONLY | O_CLOEXEC);
    AUTO_BUF before = {0};
    if (saved >= 0 && io_read_all(saved, words.len, &before, SETTINGS_FILE, err) == 0 &&
        span_equal(buf_span(&before), buf_span(&words)))
        return 0;
    return io_publish(directory, SETTINGS_FILE, buf_span(&words), 0600, PUBLISH_REPLACING, err);
}

/* NULL if there are none that this version can read. */
static char **read_words(const char *state_directory) {
    g_autofree char *file = g_build_filename(state_directory, SETTINGS_FILE, NULL), *text = NULL;
    size_t len;
    if (!g_file_get_contents(file, &text, &len, NULL) || !g_str_equal(text, SETTINGS_FORMAT))
        return NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t at = 0; at < len; at += strlen(text + at) + 1)
        g_strv_builder_add(builder, text + at);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return g_strv_length(words) >= WORD_FIRST_OVERRIDE ? g_steal_pointer(&words) : NULL;
}

static int check_secret_given(const char *name, const char *const *overrides, struct error *err) {
    g_autofree char *blank = g_strconcat(name, "=", NULL);
    const struct option_row *row = row_of(blank);
    if (!row || row->value_offset == offsetof(struct options, on_commit) ||
        row->value_offset == offsetof(struct options, on_problem))
        return 0;
    for (; *overrides; overrides++)
        if (row_of(*overrides) == row)
            return 0;
    return error_set(err, ERR_SETTING,
                     "this source last ran with the option %s, whose value is not kept; add -o %s=VALUE", name, name);
}

int settings_restore(const char *state_directory, const char *config_file, const char *const *overrides,
                     struct config **config, struct error *err) {
    g_auto(GStrv) words = read_words(state_directory);
    if (!words)
        return error_set(err, -ENOENT,
                         "%s does not say which options this source ran with; run `landfs mount` or "
                         "`landfs load` on it first",
                         state_directory);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **saved = words + WORD_FIRST_OVERRIDE; *saved; saved++) {
        if (strchr(*saved, '='))
            g_strv_builder_add(builder, *saved);
        else
            TRY(check_secret_given(*saved, overrides, err));
    }
    for (; *overrides; overrides++)
        g_strv_builder_add(builder, *overrides);
    g_autofree char *state = g_strconcat("checkpointLocation=", state_directory, NULL);
    g_strv_builder_add(builder, state);
    g_auto(GStrv) all = g_strv_builder_end(builder);
    if (chdir(words[WORD_DIRECTORY]) < 0 && chdir("/") < 0)
        return error_errno(err, "cannot enter %s", words[WORD_DIRECTORY]);
    if (!config_file && *words[WORD_CONFIG_FILE])
        config_file = words[WORD_CONFIG_FILE];
    return config_read(config_file, (const char *const *)all, config, err);
}

static void add_flag(GStrvBuilder *flags, const char *flag, const char *value) {
    g_strv_builder_add(flags, flag);
    g_strv_builder_add(flags, value);
}

char **settings_as_flags(const char *state_directory) {
    g_auto(GStrv) words = read_words(state_directory);
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    if (words && *words[WORD_CONFIG_FILE])
        add_flag(flags, "-c", words[WORD_CONFIG_FILE]);
    for (char **saved = words ? words + WORD_FIRST_OVERRIDE : NULL; saved && *saved; saved++) {
        /* A secret is left without its value, which landfs refuses until it is filled in. */
        if (g_str_has_prefix(*saved, "checkpointLocation="))
            add_flag(flags, "--state", strchr(*saved, '=') + 1);
        else
            add_flag(flags, "-o", *saved);
    }
    return g_strv_builder_end(flags);
}
