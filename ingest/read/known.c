#include "ingest/read/known.h"

#include "ingest/read/lines.h"

enum { LONGEST_NAME = 1024 };

static struct span file_name_of(const struct field *field) {
    return span_of(field->source_name ? field->source_name : field->name);
}

static bool is_visible(gunichar character) {
    return g_unichar_isgraph(character) && !g_unichar_isspace(character);
}

static char *loose_key(struct span name) {
    name = trim_end(trim_start(name));
    if (name.len == 0 || name.len > LONGEST_NAME || !g_utf8_validate_len((const char *)name.data, name.len, NULL))
        return NULL;
    char *key = g_strndup((const char *)name.data, name.len);
    if (!g_str_is_ascii(key)) {
        g_autofree char *spelled = key;
        key = g_utf8_casefold(spelled, -1);
    }
    size_t kept = 0;
    for (size_t i = 0, len; key[i]; i += len) {
        len = (size_t)g_utf8_skip[(uint8_t)key[i]];
        bool counts = len == 1 ? g_ascii_isalnum(key[i]) : is_visible(g_utf8_get_char(key + i));
        for (size_t at = i; counts && at < i + len; at++)
            key[kept++] = g_ascii_tolower(key[at]);
    }
    if (kept)
        key[kept] = '\0';
    return key;
}

static GHashTable *new_keys(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void add_key(GHashTable *keys, struct span name) {
    char *key = loose_key(name);
    if (key)
        g_hash_table_add(keys, key);
}

static size_t count_keys(GHashTable *keys, const struct sample_row *row) {
    size_t matches = 0;
    for (size_t i = 0; i < row->width; i++) {
        g_autofree char *key = loose_key(row->cells[i]);
        matches += key && g_hash_table_contains(keys, key);
    }
    return matches;
}

size_t known_matches(struct known *known, const struct sample_row *row) {
    if (!known->fields)
        return 0;
    if (!known->keys) {
        known->keys = new_keys();
        for (size_t i = 0; i < known->fields->child_count; i++)
            add_key(known->keys, file_name_of(known->fields->children[i]));
    }
    return count_keys(known->keys, row);
}

size_t rows_count_shared_names(const struct sample_row *a, const struct sample_row *b) {
    g_autoptr(GHashTable) keys = new_keys();
    for (size_t i = 0; i < a->width; i++)
        add_key(keys, a->cells[i]);
    return count_keys(keys, b);
}

struct known known_of(const struct read_request *request, const struct options *options) {
    const struct field *fields = request->known;
    if (!fields || fields->child_count == 0)
        return (struct known){0};
    bool complete = !options->schema_hints || options->schema;
    for (size_t i = 0; !complete && i < fields->child_count; i++)
        complete = fields->children[i]->origin != NULL;
    return (struct known){.fields = fields, .complete = complete};
}

void known_clear(struct known *known) {
    g_clear_pointer(&known->keys, g_hash_table_unref);
}

/* The usual case, which needs no hashing. */
static bool is_in_known_order(const struct field *fields, const struct sample_row *row) {
    size_t next = 0;
    for (size_t i = 0; i < row->width; i++) {
        if (!cell_is_filled(row->cells[i]))
            continue;
        while (next < fields->child_count && !span_equal(file_name_of(fields->children[next]), row->cells[i]))
            next++;
        if (next++ == fields->child_count)
            return false;
    }
    return true;
}

bool known_is_header(struct known *known, const struct sample_row *row) {
    size_t filled = row_count_filled(row);
    return known->fields && filled >= MIN(known->fields->child_count, 2) &&
           (is_in_known_order(known->fields, row) || known_matches(known, row) == filled);
}

bool known_is_numbered(const struct known *known) {
    const struct field *fields = known->fields;
    for (size_t i = 0; i < fields->child_count; i++) {
        const char *name = fields->children[i]->name;
        if (!g_str_has_prefix(name, "_c") || !g_ascii_isdigit(name[2]))
            return false;
    }
    return true;
}

struct span known_name(const struct known *known, size_t column) {
    return file_name_of(known->fields->children[column]);
}
