#include "state/routing/glob.h"

/* The length of a {name} at `at`, or 0. */
static size_t capture_length(const char *at) {
    if (at[0] != '{' || !(g_ascii_isalpha(at[1]) || at[1] == '_'))
        return 0;
    size_t length = 2;
    while (g_ascii_isalnum(at[length]) || at[length] == '_')
        length++;
    return at[length] == '}' ? length + 1 : 0;
}

static void append_literal(struct buf *pattern, char c) {
    if (g_ascii_ispunct(c))
        buf_append_byte(pattern, '\\');
    buf_append_byte(pattern, c);
}

/* Returns what follows the set, or NULL if it never ends. */
static const char *translate_set(const char *at, struct buf *pattern) {
    buf_append_text(pattern, "(?!/)[");
    if (*at == '^' || *at == '!') {
        buf_append_byte(pattern, '^');
        at++;
    }
    for (const char *first = at; *at != ']' || at == first; at++) {
        if (!*at)
            return NULL;
        if (*at == '-')
            buf_append_byte(pattern, '-');
        else
            append_literal(pattern, *at);
    }
    buf_append_byte(pattern, ']');
    return at + 1;
}

static const char *translate_step(const char *at, int *depth, struct buf *pattern) {
    static const struct {
        const char *glob, *pattern;
    } wildcards[] = {{"**/", "(?:.*/)?"}, {"**", ".*"}, {"*", "[^/]*"}, {"?", "[^/]"}};
    for (size_t i = 0; i < G_N_ELEMENTS(wildcards); i++) {
        if (g_str_has_prefix(at, wildcards[i].glob)) {
            buf_append_text(pattern, wildcards[i].pattern);
            return at + strlen(wildcards[i].glob);
        }
    }
    size_t capture = capture_length(at);
    if (capture) {
        buf_printf(pattern, "(?<%.*s>[^/]+)", (int)capture - 2, at + 1);
        return at + capture;
    }
    if (*at == '[')
        return translate_set(at + 1, pattern);
    if (*at == '{') {
        ++*depth;
        buf_append_text(pattern, "(?:");
    } else if (*depth > 0 && (*at == ',' || *at == '}')) {
        *depth -= *at == '}';
        buf_append_byte(pattern, *at == ',' ? '|' : ')');
    } else {
        at += at[0] == '\\' && at[1];
        append_literal(pattern, *at);
    }
    return at + 1;
}

int glob_compile(const char *glob, enum glob_reach reach, GRegex **regex, struct error *err) {
    AUTO_BUF pattern = {0};
    buf_append_text(&pattern, "\\A");
    int depth = 0;
    const char *at = glob;
    while (at && *at && !g_str_equal(at, "/"))
        at = translate_step(at, &depth, &pattern);
    if (!at || depth > 0)
        return error_set(err, ERR_SETTING, "the glob `%s` lacks a closing %s", glob, at ? "}" : "]");
    buf_append_text(&pattern, reach == GLOB_AND_BELOW ? "(?:/|\\z)" : "\\z");
    g_autoptr(GError) problem = NULL;
    *regex = g_regex_new(buf_text(&pattern), G_REGEX_DOTALL, 0, &problem);
    return *regex ? 0 : error_set(err, ERR_SETTING, "the glob `%s` is not valid: %s", glob, problem->message);
}

bool glob_matches(const GRegex *regex, const char *text) {
    g_autofree char *mended = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    return g_regex_match(regex, mended ? mended : text, 0, NULL);
}

bool glob_reaches_below(const GRegex *regex, const char *path) {
    g_autofree char *valid = g_utf8_make_valid(path, -1), *folder = g_strconcat(valid, "/", NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, folder, G_REGEX_MATCH_PARTIAL_HARD, &match) || g_match_info_is_partial_match(match);
}

int glob_check_template(const GRegex *regex, const char *template, struct error *err) {
    for (const char *at = strchr(template, '{'); at; at = strchr(at + 1, '{')) {
        size_t length = capture_length(at);
        g_autofree char *name = length ? g_strndup(at + 1, length - 2) : NULL;
        if (name && (!regex || g_regex_get_string_number(regex, name) < 0))
            return error_set(err, ERR_SETTING, "`%s` uses {%s}, which `path` does not capture", template, name);
    }
    return 0;
}

void glob_expand(const GRegex *regex, const char *text, const char *template, struct buf *out) {
    g_autofree char *valid = NULL;
    g_autoptr(GMatchInfo) match = NULL;
    for (const char *at = template; *at;) {
        size_t length = capture_length(at);
        if (!length) {
            buf_append_byte(out, *at++);
            continue;
        }
        if (!match) {
            valid = g_utf8_make_valid(text, -1);
            g_regex_match(regex, valid, 0, &match);
        }
        g_autofree char *name = g_strndup(at + 1, length - 2);
        g_autofree char *value = g_match_info_fetch_named(match, name);
        buf_append_text(out, value ? value : "");
        at += length;
    }
}
