/* A commit adds one small manifest. Small ones are merged eight of a size at a time, so that an entry is copied a few
 * times in its life and the list stays short. A removed file leaves no entry: no older snapshot is kept beside it. */
#include "ingest/iceberg/manifests.h"

#include "ingest/iceberg/avro.h"
#include "ingest/iceberg/entry.h"

enum { FULL_MANIFEST = 8 << 20, TIER_MANIFESTS = 8, TIERS = 6 };
enum { STATUS_EXISTING, STATUS_ADDED };

#define LIST_SCHEMA                                                          \
    "{\"type\":\"record\",\"name\":\"manifest_file\",\"fields\":["           \
    "{\"name\":\"manifest_path\",\"type\":\"string\",\"field-id\":500},"     \
    "{\"name\":\"manifest_length\",\"type\":\"long\",\"field-id\":501},"     \
    "{\"name\":\"partition_spec_id\",\"type\":\"int\",\"field-id\":502},"    \
    "{\"name\":\"content\",\"type\":\"int\",\"field-id\":517},"              \
    "{\"name\":\"sequence_number\",\"type\":\"long\",\"field-id\":515},"     \
    "{\"name\":\"min_sequence_number\",\"type\":\"long\",\"field-id\":516}," \
    "{\"name\":\"added_snapshot_id\",\"type\":\"long\",\"field-id\":503},"   \
    "{\"name\":\"added_files_count\",\"type\":\"int\",\"field-id\":504},"    \
    "{\"name\":\"existing_files_count\",\"type\":\"int\",\"field-id\":505}," \
    "{\"name\":\"deleted_files_count\",\"type\":\"int\",\"field-id\":506},"  \
    "{\"name\":\"added_rows_count\",\"type\":\"long\",\"field-id\":512},"    \
    "{\"name\":\"existing_rows_count\",\"type\":\"long\",\"field-id\":513}," \
    "{\"name\":\"deleted_rows_count\",\"type\":\"long\",\"field-id\":514}]}"

/* The members of a record of the list that follow its path. `zero` stands for those that always are. */
#define LIST_NUMBERS(file, zero)                                                                                     \
    {                                                                                                                \
        &(file).size, &(zero), &(zero), &(file).sequence, &(file).first_sequence, &(file).snapshot_id,               \
            &(file).added_files, &(file).existing_files, &(zero), &(file).added_rows, &(file).existing_rows, &(zero) \
    }

struct manifest_item {
    int64_t snapshot_id, sequence, rows;
    struct span data_file, url;
};

static void clear_file(void *file) {
    g_free(((struct manifest_file *)file)->url);
}

struct manifests manifests_new(struct store *store) {
    struct manifests manifests = {.store = store, .list = g_array_new(false, false, sizeof(struct manifest_file))};
    g_array_set_clear_func(manifests.list, clear_file);
    return manifests;
}

void manifests_clear(struct manifests *manifests) {
    g_array_unref(manifests->list);
    buf_free(&manifests->draft);
}

static struct manifest_file *file_at(const struct manifests *manifests, guint index) {
    return &g_array_index(manifests->list, struct manifest_file, index);
}

static int64_t file_count(const struct manifest_file *file) {
    return file->added_files + file->existing_files;
}

static int damaged(const char *url, struct error *err) {
    return error_set(err, ERR_DAMAGED, "%s is missing or damaged", url ? url : "the list of manifests");
}

/* The records point into `bytes`. */
static int read_records(struct store *store, const char *url, struct buf *bytes, GArray *records, struct error *err) {
    g_autofree char *key = metadata_key_of(url);
    int rc = url ? store_get(store, key, bytes, err) : -ENOENT;
    return rc == -ENOENT || (rc == 0 && !avro_split_file(buf_span(bytes), records)) ? damaged(url, err) : rc;
}

int manifests_read(struct manifests *manifests, const cJSON *snapshot, struct error *err) {
    const char *list_url = json_text(snapshot, "manifest-list");
    AUTO_BUF bytes = {0};
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(struct span));
    TRY(read_records(manifests->store, list_url, &bytes, records, err));
    int64_t files = 0;
    for (guint i = 0; i < records->len; i++) {
        struct span record = g_array_index(records, struct span, i), url;
        struct manifest_file file = {0};
        int64_t zero, *numbers[] = LIST_NUMBERS(file, zero);
        bool whole = avro_take_bytes(&record, &url);
        for (size_t j = 0; whole && j < G_N_ELEMENTS(numbers); j++)
            whole = avro_take_long(&record, numbers[j]) && *numbers[j] >= 0 && *numbers[j] < INT64_C(1) << 50;
        if (!whole)
            return damaged(list_url, err);
        file.url = g_strndup((const char *)url.data, url.len);
        files += file_count(&file);
        g_array_append_val(manifests->list, file);
    }
    const char *stated = json_text(json_child(snapshot, "summary"), "total-data-files");
    return stated && g_ascii_strtoll(stated, NULL, 10) == files ? 0 : damaged(list_url, err);
}

static bool parse_entry(const struct manifests *manifests, struct span record, struct manifest_item *entry) {
    int64_t status, branch;
    bool whole = avro_take_long(&record, &status);
    int64_t *numbers[] = {&entry->snapshot_id, &entry->sequence, &entry->sequence};
    for (size_t i = 0; whole && i < G_N_ELEMENTS(numbers); i++)
        whole = avro_take_long(&record, &branch) && avro_take_long(&record, numbers[i]);
    entry->data_file = record;
    return whole && entry_read_file(record, manifests->schema, &entry->url, &entry->rows);
}

/* The entries point into `bytes`. */
static int read_entries(const struct manifests *manifests, const struct manifest_file *file, struct buf *bytes,
                        GArray *entries, struct error *err) {
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(struct span));
    TRY(read_records(manifests->store, file->url, bytes, records, err));
    g_array_set_size(entries, records->len);
    for (guint i = 0; i < records->len; i++)
        if (!parse_entry(manifests, g_array_index(records, struct span, i),
                         &g_array_index(entries, struct manifest_item, i)))
            return damaged(file->url, err);
    return records->len == file_count(file) ? 0 : damaged(file->url, err);
}

static int stage(struct manifests *manifests, const char *kind, struct span bytes, char **url, struct error *err) {
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *key =
        g_strdup_printf(METADATA_FOLDER "/%" G_GINT64_FORMAT "-%s-%s.avro", manifests->number, kind, unique);
    TRY(store_stage(manifests->store, key, bytes, err));
    *url = metadata_url(manifests->store, key);
    return 0;
}

static void begin_draft(struct manifests *manifests) {
    g_autofree char *avro = entry_avro_schema(manifests->schema);
    g_autoptr(cJSON) described = iceberg_schema_json(manifests->schema->fields, manifests->schema_id);
    g_autofree char *schema = cJSON_PrintUnformatted(described);
    g_autofree char *schema_id = g_strdup_printf("%" G_GINT64_FORMAT, manifests->schema_id);
    g_autofree char *spec = cJSON_PrintUnformatted(manifests->schema->partition_fields);
    avro_begin_file(&manifests->draft, avro,
                    (const char *[]){"format-version", "2", "content", "data", "schema", schema, "schema-id", schema_id,
                                     "partition-spec", spec, "partition-spec-id", "0", NULL});
    manifests->drafted = (struct manifest_file){
        .sequence = manifests->number, .first_sequence = manifests->number, .snapshot_id = manifests->snapshot_id};
}

static int end_draft(struct manifests *manifests, struct error *err) {
    if (manifests->draft.len == 0)
        return 0;
    manifests->drafted.size = (int64_t)manifests->draft.len;
    TRY(stage(manifests, "manifest", buf_span(&manifests->draft), &manifests->drafted.url, err));
    g_array_append_val(manifests->list, manifests->drafted);
    manifests->draft.len = 0;
    return 0;
}

static int draft_entry(struct manifests *manifests, const struct manifest_item *entry, struct error *err) {
    if (manifests->draft.len == 0)
        begin_draft(manifests);
    struct manifest_file *file = &manifests->drafted;
    bool is_new = entry->snapshot_id == manifests->snapshot_id;
    ++*(is_new ? &file->added_files : &file->existing_files);
    *(is_new ? &file->added_rows : &file->existing_rows) += entry->rows;
    file->first_sequence = MIN(file->first_sequence, entry->sequence);
    AUTO_BUF record = {0};
    avro_put_long(&record, is_new ? STATUS_ADDED : STATUS_EXISTING);
    const int64_t numbers[] = {entry->snapshot_id, entry->sequence, entry->sequence};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        avro_put_long(&record, UNION_VALUE);
        avro_put_long(&record, numbers[i]);
    }
    buf_append(&record, entry->data_file.data, entry->data_file.len);
    avro_add_record(&manifests->draft, buf_span(&record));
    return manifests->draft.len < FULL_MANIFEST ? 0 : end_draft(manifests, err);
}

static bool is_among(GHashTable *urls, struct span url) {
    g_autofree char *text = g_strndup((const char *)url.data, url.len);
    return urls && g_hash_table_contains(urls, text);
}

/* Moves the entries of a listed manifest to the draft, but for those with `unwanted` URLs, whose count it returns. If
 * `unwanted` is given and names none of them, the manifest stays as it is. */
static int absorb(struct manifests *manifests, guint index, GHashTable *unwanted, struct error *err) {
    AUTO_BUF bytes = {0};
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct manifest_item));
    TRY(read_entries(manifests, file_at(manifests, index), &bytes, entries, err));
    int found = 0;
    for (guint i = 0; i < entries->len; i++)
        found += is_among(unwanted, g_array_index(entries, struct manifest_item, i).url);
    if (unwanted && found == 0)
        return 0;
    g_array_remove_index(manifests->list, index);
    for (guint i = 0; i < entries->len; i++)
        if (!is_among(unwanted, g_array_index(entries, struct manifest_item, i).url))
            TRY(draft_entry(manifests, &g_array_index(entries, struct manifest_item, i), err));
    return found;
}

/* Compaction takes recent files, so the search starts with the newest manifest, and mostly ends soon. */
int manifests_remove(struct manifests *manifests, GHashTable *urls, struct error *err) {
    int removed = 0;
    for (guint i = manifests->list->len; i-- > 0 && (guint)removed < g_hash_table_size(urls);) {
        int found = absorb(manifests, i, urls, err);
        TRY(found);
        removed += found;
    }
    return removed;
}

int manifests_add(struct manifests *manifests, const struct live_file *file, const char *url, int64_t rows,
                  struct error *err) {
    AUTO_BUF data_file = {0};
    TRY(entry_put_file(&data_file, manifests->schema, file, url, rows, err));
    return draft_entry(
        manifests,
        &(struct manifest_item){manifests->snapshot_id, manifests->number, rows, .data_file = buf_span(&data_file)},
        err);
}

/* -1 for one that is too large to be merged. */
static int tier_of(const struct manifest_file *file) {
    int tier = 0;
    for (int64_t files = file_count(file); files >= TIER_MANIFESTS && tier < TIERS - 1; files /= TIER_MANIFESTS)
        tier++;
    return file->size < FULL_MANIFEST / TIER_MANIFESTS ? tier : -1;
}

/* The draft counts as one of the eight. */
static int merge_full_tiers(struct manifests *manifests, struct error *err) {
    for (int tier = 0; tier < TIERS; tier++) {
        guint count = 1;
        for (guint i = 0; i < manifests->list->len; i++)
            count += tier_of(file_at(manifests, i)) == tier;
        for (guint i = manifests->list->len; count >= TIER_MANIFESTS && i-- > 0;)
            if (tier_of(file_at(manifests, i)) == tier && file_at(manifests, i)->sequence < manifests->number)
                TRY(absorb(manifests, i, NULL, err));
    }
    return 0;
}

int manifests_finish(struct manifests *manifests, char **list_url, struct error *err) {
    TRY(merge_full_tiers(manifests, err));
    TRY(end_draft(manifests, err));
    g_autofree char *snapshot_id = g_strdup_printf("%" G_GINT64_FORMAT, manifests->snapshot_id);
    g_autofree char *sequence = g_strdup_printf("%" G_GINT64_FORMAT, manifests->number);
    AUTO_BUF list = {0};
    avro_begin_file(
        &list, LIST_SCHEMA,
        (const char *[]){"format-version", "2", "snapshot-id", snapshot_id, "sequence-number", sequence, NULL});
    for (guint i = 0; i < manifests->list->len; i++) {
        struct manifest_file *file = file_at(manifests, i);
        int64_t zero = 0, *numbers[] = LIST_NUMBERS(*file, zero);
        AUTO_BUF record = {0};
        avro_put_bytes(&record, span_of(file->url));
        for (size_t j = 0; j < G_N_ELEMENTS(numbers); j++)
            avro_put_long(&record, *numbers[j]);
        avro_add_record(&list, buf_span(&record));
    }
    return stage(manifests, "list", buf_span(&list), list_url, err);
}
