#include "tools/erased_files.h"

#include "base/io.h"
#include "tools/ask.h"

#include <cJSON.h>
#include <unistd.h>

/* In one source. The sets own their strings. */
struct copy_search {
    const char *directory;
    GHashTable *ids, *paths, *hashes; /* of the deliveries that brought the rows */
    GHashTable *listed;
    GArray *holders;
    struct buf unread;
};

static void add_holder(struct copy_search *search, const char *kind, const char *location) {
    /* A mount hides its spool. */
    bool is_there = g_str_equal(kind, "unknown") || g_str_equal(kind, "spool") || is_url(location) ||
                    access(location, F_OK) == 0 || errno != ENOENT;
    if (is_there && g_hash_table_add(search->listed, g_strdup(location)))
        g_array_append_vals(search->holders, &(struct remaining_copy){kind, g_strdup(location)}, 1);
}

static const char *text_of(const cJSON *delivery, const char *name) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(delivery, name));
    return text ? text : "";
}

/* A copy holds the rows too. So may any version of the path that was never searched, since it did not load. */
static void consider(struct copy_search *search, const cJSON *delivery) {
    const char *hash = text_of(delivery, "hash"), *path = text_of(delivery, "path");
    bool brought_rows = g_hash_table_remove(search->ids, text_of(delivery, "id"));
    bool is_unsearched = !g_str_equal(text_of(delivery, "ingestion_state"), "loaded") ||
                         cJSON_GetNumberValue(cJSON_GetObjectItem(delivery, "start_offset")) > 0;
    if (brought_rows && *hash)
        g_hash_table_add(search->hashes, g_strdup(hash));
    if (!brought_rows && !g_hash_table_contains(search->hashes, hash) &&
        !(is_unsearched && g_hash_table_contains(search->paths, path)))
        return;
    const char *spooled = text_of(delivery, "spool_location");
    g_autofree char *in_source = g_build_filename(search->directory, *spooled ? spooled : path, NULL);
    if (*spooled)
        add_holder(search, "spool", in_source);
    else if (*text_of(delivery, "move_location"))
        add_holder(search, "archive", text_of(delivery, "move_location"));
    else if (!*text_of(delivery, "archive_mode"))
        add_holder(search, "source", in_source);
}

static int take_lines(void *context, struct span text, G_GNUC_UNUSED struct error *err) {
    struct copy_search *search = context;
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] != '\n') {
            buf_append_byte(&search->unread, text.data[i]);
            continue;
        }
        cJSON *delivery = cJSON_Parse(buf_text(&search->unread));
        consider(search, delivery);
        cJSON_Delete(delivery);
        search->unread.len = 0;
    }
    return 0;
}

/* A source is a URL, or HOST:DIR. NULL for another host's. */
static const char *local_source(const char *source) {
    g_autofree char *host = g_strconcat(g_get_host_name(), ":", NULL);
    return is_url(source) ? source : g_str_has_prefix(source, host) ? source + strlen(host) : NULL;
}

static int read_ledger(const struct invocation *call, struct copy_search *search, struct error *err) {
    AUTO_SITE site = {0};
    AUTO_PAGE page = {.style.json = true, .sink = take_lines, .context = search};
    TRY(site_of_source(search->directory, call->config->common->checkpoint_location, &site, err));
    TRY(ask(call, &site, (struct command){.kind = COMMAND_FILES}, &page, err));
    return page_flush(&page, err);
}

static GHashTable *set_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void search_source(const struct invocation *call, const struct erased_delivery *const *deliveries, size_t count,
                          GArray *holders) {
    g_autoptr(GHashTable) ids = set_new(), paths = set_new(), hashes = set_new(), listed = set_new();
    struct copy_search search = {local_source(deliveries[0]->source), ids, paths, hashes, listed, .holders = holders};
    for (size_t i = 0; i < count; i++) {
        g_hash_table_add(ids, g_strdup(deliveries[i]->id));
        g_hash_table_add(paths, g_strdup(deliveries[i]->path));
    }
    /* What no ledger tells of is listed below, under the name that it was loaded from. */
    struct error ignored;
    if (search.directory)
        (void)!read_ledger(call, &search, &ignored);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *location = g_build_filename(deliveries[i]->source, deliveries[i]->path, NULL);
        if (g_hash_table_contains(ids, deliveries[i]->id))
            add_holder(&search, "unknown", location);
    }
    buf_free(&search.unread);
}

static void clear_holder(void *holder) {
    g_free(((struct remaining_copy *)holder)->location);
}

GArray *find_holders(const struct invocation *call, const struct erasure_report *report) {
    const GPtrArray *deliveries = report->deliveries;
    GArray *holders = g_array_new(false, false, sizeof(struct remaining_copy));
    g_array_set_clear_func(holders, clear_holder);
    const struct erased_delivery *const *all = (const struct erased_delivery *const *)deliveries->pdata;
    for (size_t first = 0, end = 0; first < deliveries->len; first = end) {
        while (end < deliveries->len && g_str_equal(all[end]->source, all[first]->source))
            end++;
        search_source(call, all + first, end - first, holders);
    }
    for (size_t i = 0; i < report->bad_records->len; i++)
        g_array_append_vals(holders, &(struct remaining_copy){"bad_records", g_strdup(report->bad_records->pdata[i])},
                            1);
    return holders;
}
