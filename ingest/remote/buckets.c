#include "ingest/remote/buckets.h"
#include "base/io.h"

enum { OBJECTS_AT_A_TIME = 1000, MAX_LOOKUPS = 16 };

void buckets_close(struct buckets *buckets) {
    queue_close(buckets->queue);
    store_close(buckets->source);
    store_close(buckets->archive);
    options_free(buckets->options);
    g_free(buckets->settings);
    *buckets = (struct buckets){0};
}

int buckets_open(struct buckets *buckets, const struct job *job, struct error *err) {
    g_autofree char *settings = job_settings_key(job);
    if (g_strcmp0(settings, buckets->settings) != 0) {
        buckets_close(buckets);
        TRY(options_parse(job->settings, job->setting_count, &buckets->options, err));
        buckets->settings = g_steal_pointer(&settings);
    }
    if (!buckets->source && is_url(job->source))
        TRY(store_open(job->source, buckets->options, &buckets->source, err));
    if (buckets->archive && job->archive && !g_str_equal(job->archive, store_location(buckets->archive)))
        g_clear_pointer(&buckets->archive, store_close);
    return job->archive && !buckets->archive ? store_open(job->archive, buckets->options, &buckets->archive, err) : 0;
}

/* Only a listing tells fractions of a second, and both ways of finding an object must describe it alike. */
static struct found_object describe(const char *path, const struct object_info *info) {
    return (struct found_object){path, info->size, info->modified - info->modified % G_TIME_SPAN_SECOND,
                                 object_stamp(path, info->version)};
}

struct listing_page {
    struct shard shard;
    size_t seen, count;
    struct found_object objects[OBJECTS_AT_A_TIME];
    struct arena paths;
};

static int send_page(struct listing_page *page, struct error *err) {
    struct reply reply = {.kind = REPLY_OBJECTS, .object_count = page->count, .objects = page->objects};
    TRY(reply_send(WORKER_CHANNEL_FD, &reply, err));
    page->seen = page->count = 0;
    arena_reset(&page->paths);
    return 0;
}

static int add_to_page(void *context, const char *name, const struct object_info *info, struct error *err) {
    struct listing_page *page = context;
    if (shard_owns(page->shard, name))
        page->objects[page->count++] = describe(arena_strdup(&page->paths, name), info);
    return ++page->seen < OBJECTS_AT_A_TIME ? 0 : send_page(page, err);
}

int buckets_list(struct buckets *buckets, const struct job *job, struct error *err) {
    g_autofree struct listing_page *page = g_new0(struct listing_page, 1);
    page->shard = job->shard;
    int rc = store_list(buckets->source,
                        &(struct store_listing){.folder = "", .recursive = true, .visit = add_to_page, .context = page},
                        err);
    if (rc == 0)
        rc = send_page(page, err);
    arena_free(&page->paths);
    return rc;
}

struct lookup {
    const char *path;
    struct object_info info;
    int code;
    struct error error;
};

static void look_up(void *item, void *store) {
    struct lookup *lookup = item;
    lookup->code = store_stat(store, lookup->path, &lookup->info, &lookup->error);
}

int buckets_receive(struct buckets *buckets, const struct job *job, struct reply *reply, struct arena *memory,
                    struct error *err) {
    if (!buckets->queue)
        TRY(queue_open(buckets->source, buckets->options, &buckets->queue, err));
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    TRY(queue_receive(buckets->queue, keys, err));
    bool must_list = g_hash_table_remove(keys, "");
    struct lookup *lookups = arena_alloc(memory, g_hash_table_size(keys) * sizeof *lookups), *end = lookups;
    GThreadPool *pool = g_thread_pool_new(look_up, buckets->source, MAX_LOOKUPS, false, NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, keys);
    for (void *key; g_hash_table_iter_next(&each, &key, NULL);) {
        if (!shard_owns(job->shard, key))
            continue;
        end->path = arena_strdup(memory, key);
        g_thread_pool_push(pool, end++, NULL);
    }
    g_thread_pool_free(pool, false, true);

    reply->objects = arena_alloc(memory, (end - lookups + 1) * sizeof *reply->objects);
    for (const struct lookup *lookup = lookups; lookup < end; lookup++) {
        if (lookup->code == 0)
            reply->objects[reply->object_count++] = describe(lookup->path, &lookup->info);
        else if (lookup->code == -EACCES)
            must_list = true; /* which shows it as a file that fails, and holds up no other event */
        else if (lookup->code != -ENOENT)
            return error_set(err, lookup->code, "%s", lookup->error.message);
    }
    reply->object_count += must_list;
    return 0;
}
