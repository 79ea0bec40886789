/* M1. A number is claimed by creating its file, so that hosts need no coordinator.
 * M2. Whoever writes the hint then looks for a later number. The last write therefore names the newest.
 * M3. Old numbers are deleted oldest first. A file whose predecessor is gone may have taken a freed number, and does
 * not count unless a listing shows it to be the newest. */
#include "ingest/iceberg/metadata.h"

#define SUFFIX ".metadata.json"

void iceberg_metadata_clear(struct iceberg_metadata *metadata) {
    cJSON_Delete(metadata->json);
    *metadata = (struct iceberg_metadata){0};
}

char *metadata_key(int64_t number) {
    return g_strdup_printf(METADATA_FOLDER "/v%" G_GINT64_FORMAT SUFFIX, number);
}

int64_t metadata_number_of(const char *name) {
    char *end = NULL;
    int64_t number = name[0] == 'v' && g_ascii_isdigit(name[1]) ? g_ascii_strtoll(name + 1, &end, 10) : 0;
    return end && g_str_equal(end, SUFFIX) && number < G_MAXINT32 ? number : 0;
}

/* 0 if there is none, or it is damaged. */
static int read_hint(struct store *store, int64_t *number, struct error *err) {
    AUTO_BUF text = {0};
    int rc = store_get(store, VERSION_HINT_KEY, &text, err);
    if (rc < 0 || !g_ascii_string_to_signed(buf_text(&text), 10, 0, G_MAXINT32, number, NULL))
        *number = 0;
    return rc == -ENOENT ? 0 : rc;
}

static int write_hint(struct store *store, int64_t number, struct error *err) {
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);
    return store_put(store, VERSION_HINT_KEY, span_of(text), false, err);
}

int metadata_read(struct store *store, int64_t number, struct iceberg_metadata *metadata, struct error *err) {
    g_autofree char *key = metadata_key(number);
    AUTO_BUF text = {0};
    TRY(store_get(store, key, &text, err));
    iceberg_metadata_clear(metadata);
    *metadata = (struct iceberg_metadata){number, cJSON_Parse(buf_text(&text))};
    return 0;
}

/* Returns 1 if that version of the metadata exists, and 0 if not. */
static int exists(struct store *store, int64_t number, struct error *err) {
    g_autofree char *key = metadata_key(number);
    struct object_info info;
    int rc = number > 0 ? store_stat(store, key, &info, err) : -ENOENT;
    return rc == -ENOENT ? 0 : rc < 0 ? rc : 1;
}

static int note_number(void *newest, const char *name, G_GNUC_UNUSED const struct object_info *info,
                       G_GNUC_UNUSED struct error *err) {
    *(int64_t *)newest = MAX(*(int64_t *)newest, metadata_number_of(name));
    return 0;
}

static int list_newest(struct store *store, int64_t *newest, struct error *err) {
    *newest = 0;
    return store_list(store,
                      &(struct store_listing){.folder = METADATA_FOLDER, .visit = note_number, .context = newest}, err);
}

/* Advances `*number` to the newest, and leaves the hint there. `hinted` is what the hint says now, or 0. */
static int settle_hint(struct store *store, int64_t hinted, int64_t *number, struct error *err) {
    for (;;) {
        if (hinted != *number)
            TRY(write_hint(store, hinted = *number, err));
        int later;
        while ((later = exists(store, *number + 1, err)) > 0)
            ++*number;
        if (later < 0 || hinted == *number)
            return later;
    }
}

int metadata_read_newest(struct store *store, struct iceberg_metadata *metadata, struct error *err) {
    int64_t hinted, newest;
    TRY(read_hint(store, &hinted, err));
    int rc = hinted ? metadata_read(store, newest = hinted, metadata, err) : -ENOENT;
    if (rc == -ENOENT)
        rc = list_newest(store, &newest, err);
    if (rc < 0 || newest == 0)
        return rc;
    TRY(settle_hint(store, hinted, &newest, err));
    return newest == metadata->number ? 0 : metadata_read(store, newest, metadata, err);
}

int metadata_commit(struct store *store, int64_t number, const cJSON *json, struct error *err) {
    g_autofree char *key = metadata_key(number), *text = cJSON_PrintUnformatted(json);
    TRY(store_put(store, key, span_of(text), true, err));
    int follows = exists(store, number - 1, err);
    int64_t newest = number;
    TRY(follows ? follows : list_newest(store, &newest, err));
    if (newest > number)
        return error_set(err, -EEXIST, "another writer has gone past %s", key);
    return settle_hint(store, 0, &number, err);
}

const cJSON *metadata_item(const cJSON *array, const char *name, int64_t id) {
    const cJSON *item;
    cJSON_ArrayForEach(item, array) {
        if (id >= 0 && json_integer(item, name, -1) == id)
            return item;
    }
    return NULL;
}

const cJSON *metadata_current_schema(const cJSON *json) {
    return metadata_item(json_child(json, "schemas"), "schema-id", json_integer(json, "current-schema-id", -1));
}

const cJSON *metadata_current_snapshot(const cJSON *json) {
    return metadata_item(json_child(json, "snapshots"), "snapshot-id", json_integer(json, "current-snapshot-id", -1));
}

const cJSON *metadata_partition_fields(const cJSON *json) {
    const cJSON *specs = json_child(json, "partition-specs");
    return json_child(metadata_item(specs, "spec-id", json_integer(json, "default-spec-id", -1)), "fields");
}

char *metadata_url(const struct store *store, const char *key) {
    return g_strconcat(store_is_remote(store) ? "" : "file://", store_standard_location(store), key ? "/" : NULL, key,
                       NULL);
}

char *metadata_key_of(const char *url) {
    g_autofree char *name = g_path_get_basename(url ? url : "");
    return g_strconcat(METADATA_FOLDER "/", name, NULL);
}
