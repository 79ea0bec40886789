#include "ingest/schema/types/names.h"

static bool is_space(const char *at) {
    if ((uint8_t)*at < 0x80)
        return g_ascii_isspace(*at);
    gunichar character = g_utf8_get_char(at);
    return g_unichar_isspace(character) || character == 0xFEFF || character == 0x200B; /* two without width */
}

struct span name_trimmed(const char *name) {
    while (*name && is_space(name))
        name = g_utf8_next_char(name);
    const char *end = name + strlen(name);
    while (end > name && is_space(g_utf8_prev_char(end)))
        end = g_utf8_prev_char(end);
    return (struct span){(const uint8_t *)name, (size_t)(end - name)};
}

char *name_key(const char *name) {
    struct span trimmed = name_trimmed(name);
    if (g_str_is_ascii(name))
        return g_ascii_strdown((const char *)trimmed.data, (gssize)trimmed.len);
    g_autofree char *folded = g_utf8_casefold((const char *)trimmed.data, (gssize)trimmed.len);
    return g_utf8_normalize(folded, -1, G_NORMALIZE_NFC);
}

bool names_are_alike(const char *a, const char *b) {
    if (g_str_is_ascii(a) && g_str_is_ascii(b)) {
        struct span x = name_trimmed(a), y = name_trimmed(b);
        return x.len == y.len && g_ascii_strncasecmp((const char *)x.data, (const char *)y.data, x.len) == 0;
    }
    g_autofree char *key_a = name_key(a), *key_b = name_key(b);
    return g_str_equal(key_a, key_b);
}

char *name_substitute(const char *name) {
    GString *result = g_string_sized_new(strlen(name));
    bool gap = false;
    for (const char *at = name; *at; at = g_utf8_next_char(at)) {
        if (is_space(at) || g_unichar_iscntrl(g_utf8_get_char(at)) || strchr(",;{}()=.`", *at)) {
            gap = result->len > 0;
            continue;
        }
        if (gap)
            g_string_append_c(result, '_');
        g_string_append_len(result, at, g_utf8_skip[(uint8_t)*at]);
        gap = false;
    }
    if (result->len == 0)
        g_string_append_c(result, '_');
    return g_string_free(result, FALSE);
}

char **name_labels(const char *const *names, size_t count, enum naming naming) {
    char **labels = g_new0(char *, count + 1);
    if (naming != NAMING_HEADER) {
        for (size_t i = 0; i < count; i++)
            labels[i] = g_strdup(names[i]);
        return labels;
    }
    /* For each key, the last number that a repeat of it was given. */
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < count; i++)
        if (name_trimmed(names[i]).len && g_hash_table_insert(numbers, name_key(names[i]), GSIZE_TO_POINTER(1)))
            labels[i] = g_strdup(names[i]);
    for (size_t i = 0; i < count; i++) {
        if (labels[i])
            continue;
        struct span trimmed = name_trimmed(names[i]);
        g_autofree char *stem =
            trimmed.len ? g_strndup((const char *)trimmed.data, trimmed.len) : g_strdup_printf("_c%zu", i);
        char *key = name_key(stem);
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, key));
        do {
            g_free(labels[i]);
            labels[i] = ++number == 1 ? g_strdup(stem) : g_strdup_printf("%s_%zu", stem, number);
        } while (!g_hash_table_insert(numbers, name_key(labels[i]), GSIZE_TO_POINTER(1)));
        g_hash_table_insert(numbers, key, GSIZE_TO_POINTER(number));
    }
    return labels;
}
