#include "ingest/delta/erase/bad_records.h"

#include "base/io.h"
#include "ingest/delta/log/log.h"

struct bad_record_search {
    GPtrArray *values; /* in lower case */
    GHashTable *paths;
    GPtrArray *locations;
};

static char *folded(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    return g_utf8_casefold(valid, -1);
}

/* Of each number and quoted text, the longest run that stands for itself in a LIKE pattern and in any file. */
static void add_values(const char *condition, GPtrArray *values) {
    g_autoptr(GRegex) literals = g_regex_new("'(?:[^'\\\\]|\\\\.)*'|\"(?:[^\"\\\\]|\\\\.)*\"|\\b\\d+", 0, 0, NULL);
    g_autofree char *text = folded(condition);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(literals, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *literal = g_match_info_fetch(match, 0);
        g_auto(GStrv) runs = g_strsplit_set(literal, "'\"\\%_&", -1);
        const char *longest = "";
        for (char **run = runs; *run; run++)
            longest = strlen(*run) > strlen(longest) ? *run : longest;
        if (*longest)
            g_ptr_array_add(values, g_strdup(longest));
    }
}

static bool may_be_copy(const struct bad_record_search *search, struct span line) {
    AUTO_ARENA arena = {0};
    struct json_members logged;
    if (!members_parse(line, &arena, &logged) || !member_text(logged, "path"))
        return true;
    g_autofree char *record = folded(member_text(logged, "record"));
    bool found = g_hash_table_contains(search->paths, member_text(logged, "path"));
    for (size_t i = 0; !found && i < search->values->len; i++)
        found = strstr(record, search->values->pdata[i]);
    return found;
}

static int search_file(const struct bad_record_search *search, struct store *store, const char *key,
                       struct error *err) {
    AUTO_BUF lines = {0};
    TRY(store_get(store, key, &lines, err));
    for (size_t at = 0, length; at < lines.len; at += length + 1) {
        const uint8_t *end = memchr(lines.data + at, '\n', lines.len - at);
        length = end ? (size_t)(end - lines.data) - at : lines.len - at;
        if (may_be_copy(search, (struct span){lines.data + at, length})) {
            g_ptr_array_add(search->locations, g_build_filename(store_location(store), key, NULL));
            break;
        }
    }
    return 0;
}

static int add_name(void *names, const char *name, G_GNUC_UNUSED const struct object_info *info,
                    G_GNUC_UNUSED struct error *err) {
    g_ptr_array_add(names, g_strdup(name));
    return 0;
}

static int search_folder(const struct bad_record_search *search, const char *location, const struct options *options,
                         struct error *err) {
    struct store *store;
    TRY(store_open(location, options, &store, err));
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    int rc = store_list(store, &(struct store_listing){"", .recursive = true, .visit = add_name, .context = keys}, err);
    for (size_t i = 0; rc == 0 && i < keys->len; i++)
        if (name_fits("*/bad_records/part-*", keys->pdata[i]))
            rc = search_file(search, store, keys->pdata[i], err);
    store_close(store);
    return rc;
}

static int list_folders(struct delta_table *table, GHashTable *folders, struct error *err) {
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    TRY(store_list(table->store, &(struct store_listing){BAD_RECORDS_NOTES, .visit = add_name, .context = notes}, err));
    for (size_t i = 0; i < notes->len; i++) {
        g_autofree char *key = g_strconcat(BAD_RECORDS_NOTES "/", notes->pdata[i], NULL);
        AUTO_BUF location = {0};
        if (name_fits(".*", notes->pdata[i]))
            continue;
        TRY(store_get(table->store, key, &location, err));
        g_hash_table_add(folders, g_strdup(buf_text(&location)));
    }
    const char *given = table->options->bad_records_path;
    if (given)
        g_hash_table_add(folders, is_url(given) ? g_strdup(given) : g_canonicalize_filename(given, NULL));
    return 0;
}

int bad_records_search(struct delta_table *table, const char *condition, const GPtrArray *deliveries,
                       GPtrArray *locations, struct error *err) {
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    add_values(condition, values);
    for (size_t i = 0; i < deliveries->len; i++)
        g_hash_table_add(paths, ((struct erased_delivery *)deliveries->pdata[i])->path);
    TRY(list_folders(table, folders, err));
    GHashTableIter each;
    void *folder;
    for (g_hash_table_iter_init(&each, folders); g_hash_table_iter_next(&each, &folder, NULL);) {
        bool is_out_of_reach = !is_url(folder) && !g_file_test(folder, G_FILE_TEST_IS_DIR);
        if (is_out_of_reach ||
            search_folder(&(struct bad_record_search){values, paths, locations}, folder, table->options, err) < 0)
            g_ptr_array_add(locations, g_strdup(folder));
    }
    return 0;
}
