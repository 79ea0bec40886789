#include "ingest/schema/infer/path_columns.h"

#include "base/escape.h"
#include "ingest/schema/types/names.h"
#include "ingest/schema/types/scratch.h"

static struct span unescape(const char *start, const char *end, struct arena *arena) {
    g_autofree char *plain = g_uri_unescape_segment(start, end, NULL);
    AUTO_BUF text = {0};
    escape_invalid_utf8(&text, plain ? span_of(plain) : (struct span){(const uint8_t *)start, (size_t)(end - start)});
    return span_of(arena_strdup(arena, buf_text(&text)));
}

static bool is_wanted(const struct rules *rules, const char *key) {
    if (projection_excludes(&rules->projection, key))
        return false;
    for (char **name = rules->folders; name && *name; name++)
        if (names_are_alike(*name, key))
            return true;
    return !rules->folders && name_trimmed(key).len;
}

size_t path_columns_read(const struct rules *rules, const char *path, struct arena *arena,
                         struct path_column **folders) {
    if (!strchr(path, '='))
        return 0;
    *folders = arena_alloc(arena, strlen(path) / 2 * sizeof **folders);
    size_t count = 0;
    for (const char *end; (end = strchr(path, '/')); path = end + 1) {
        const char *equals = memchr(path, '=', (size_t)(end - path));
        const char *key = equals ? (const char *)unescape(path, equals, arena).data : NULL;
        if (!key || !is_wanted(rules, key))
            continue;
        struct column *value = arena_column(arena, (struct type){.kind = TYPE_TEXT}, 1);
        struct span text = value->spans[0] = unescape(equals + 1, end, arena);
        value->tags[0] =
            text.len == 0 || span_equal(text, span_of("__HIVE_DEFAULT_PARTITION__")) ? TAG_NULL : TAG_VALUE;
        value->constant = true;
        size_t at = 0;
        while (at < count && !names_are_alike((*folders)[at].key, key))
            at++;
        (*folders)[at] = (struct path_column){key, value};
        count += at == count;
    }
    return count;
}

bool path_columns_grow(const struct rules *rules, const struct node *root) {
    return !rules->options->schema && !node_was_loaded(root);
}
