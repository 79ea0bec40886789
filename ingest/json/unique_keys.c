#include "ingest/json/unique_keys.h"

#include "base/escape.h"

/* Each level walks all that is inside it, so deeper objects stay as their file has them. */
enum { MAX_DEPTH = 40, FEW_KEYS = 16 };

static bool is_container(struct json_value value, int depth) {
    return (value.tag == TAG_OBJECT || value.tag == TAG_ARRAY) && depth < MAX_DEPTH;
}

/* An object of many keys is taken to repeat one: the copy costs no more than a proper search. */
static bool may_repeat_a_key(struct span container, int depth, struct arena *arena) {
    struct span keys[FEW_KEYS], key;
    struct json_value value;
    size_t count = 0;
    for (struct json_walk walk = json_walk_begin(container); json_walk_next(&walk, arena, &key, &value);) {
        if (count == FEW_KEYS || (is_container(value, depth) && may_repeat_a_key(value.text, depth + 1, arena)))
            return true;
        for (size_t i = 0; i < count; i++)
            if (span_equal(keys[i], key))
                return true;
        if (walk.object)
            keys[count++] = key;
    }
    return false;
}

/* The key as JSON, without its closing quote. */
static char *open_key(struct span key, struct arena *arena) {
    AUTO_BUF text = {0};
    escape_json(&text, key);
    text.len--;
    return arena_strdup(arena, buf_text(&text));
}

static bool append_renamed(struct buf *out, struct span container, bool last_is_fixed, int depth, struct arena *arena) {
    /* For each key, how often it has been met so far. */
    g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);
    struct span key;
    struct json_value value;
    char *name = NULL;
    size_t count = 0, position = 0;
    bool renamed = false;
    for (struct json_walk walk = json_walk_begin(container); walk.object && json_walk_next(&walk, arena, &key, &value);
         count++)
        g_hash_table_insert(uses, name = open_key(key, arena), NULL);
    if (last_is_fixed && name)
        g_hash_table_insert(uses, name, GSIZE_TO_POINTER(1));
    buf_append_byte(out, container.data[0]);
    for (struct json_walk walk = json_walk_begin(container); json_walk_next(&walk, arena, &key, &value);) {
        buf_append(out, ",", position++ > 0);
        if (walk.object) {
            char *stem = name = open_key(key, arena);
            size_t number =
                last_is_fixed && position == count ? 1 : GPOINTER_TO_SIZE(g_hash_table_lookup(uses, stem)) + 1;
            while (number > 1 && g_hash_table_contains(uses, name = arena_printf(arena, "%s#%zu", stem, number)))
                number++;
            g_hash_table_insert(uses, stem, GSIZE_TO_POINTER(number));
            buf_printf(out, "%s\":", name);
            renamed |= number > 1;
        }
        if (is_container(value, depth))
            renamed |= append_renamed(out, value.text, false, depth + 1, arena);
        else
            json_append(out, value);
    }
    buf_append_byte(out, container.data[container.len - 1]);
    return renamed;
}

struct span json_with_unique_keys(struct span object, bool last_is_fixed, struct arena *arena) {
    AUTO_ARENA keys = {0};
    AUTO_BUF copy = {0};
    bool renamed = may_repeat_a_key(object, 0, &keys) && append_renamed(&copy, object, last_is_fixed, 0, &keys);
    return renamed ? arena_copy(arena, buf_span(&copy)) : object;
}
