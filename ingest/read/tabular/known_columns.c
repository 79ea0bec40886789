#include "ingest/read/tabular/known_columns.h"

enum { MAX_NAME_LENGTH = 1024 };

/* Its letters and digits in lower case, or all of a name that has none. NULL if it cannot be a name. */
static char *loose_key(struct span name) {
    if (name.len == 0 || name.len > MAX_NAME_LENGTH || !g_utf8_validate_len((const char *)name.data, name.len, NULL))
        return NULL;
    g_autofree char *folded = g_utf8_casefold((const char *)name.data, (gssize)name.len);
    GString *key = g_string_sized_new(name.len);
    for (const char *at = folded; *at; at = g_utf8_next_char(at))
        if (g_unichar_isalnum(g_utf8_get_char(at)))
            g_string_append_unichar(key, g_utf8_get_char(at));
    return g_string_free(key->len ? key : g_string_append(key, folded), FALSE);
}

struct known_columns known_columns_of(const struct read_request *request, const struct options *options) {
    const struct field *fields = request->known;
    struct known_columns known = {.fields = fields && fields->child_count ? fields : NULL,
                                  .other_names = request->other_names};
    bool are_hints = options->schema_hints && !options->schema;
    for (size_t i = 0; known.fields && are_hints && i < fields->child_count; i++)
        are_hints = fields->children[i]->origin == NULL;
    known.count = known.fields && !are_hints ? fields->child_count : 0;
    known.are_numbered = known.count > 0;
    for (size_t i = 0; known.are_numbered && i < known.count; i++)
        known.are_numbered =
            strncmp(fields->children[i]->name, "_c", 2) == 0 && g_ascii_isdigit(fields->children[i]->name[2]);
    return known;
}

void known_columns_clear(struct known_columns *known) {
    g_clear_pointer(&known->keys, g_hash_table_unref);
}

static void add_key(struct known_columns *known, struct span name) {
    char *key = loose_key(name);
    g_hash_table_add(known->keys, key ? key : g_strdup(""));
}

static void make_keys(struct known_columns *known) {
    known->keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < known->fields->child_count; i++)
        add_key(known, name_in_files(known->fields->children[i]));
    for (char *const *name = known->other_names; name && *name; name++)
        add_key(known, span_of(*name));
}

size_t known_columns_lead(const struct known_columns *known, const struct cell_row *row) {
    size_t matches = 0, count = known->fields && !known->are_numbered ? known->fields->child_count : 0;
    while (matches < MIN(count, row->width) &&
           span_equal(name_in_files(known->fields->children[matches]), row->cells[matches]))
        matches++;
    return matches;
}

size_t known_columns_match(struct known_columns *known, const struct cell_row *row) {
    /* The usual header has the table's names in their order, which needs no hashing. */
    size_t matches = known_columns_lead(known, row);
    for (size_t column = matches; known->fields && !known->are_numbered && column < row->width; column++) {
        if (!known->keys)
            make_keys(known);
        g_autofree char *key = loose_key(row_cell(row, column));
        matches += key && g_hash_table_contains(known->keys, key);
    }
    return matches;
}
