/* Keeps a REST catalog's entry current, by the commits that any Iceberg writer would send.
 *
 * P1. An entry is never dropped, and never changed unless it is at this table's location and shows landfs's snapshot.
 * P2. The entry is read before the metadata, and a commit requires it to be unchanged. So no host takes it back in
 * time. P3. It has the same snapshots as the metadata. */
#include "ingest/delta/log/log.h"
#include "ingest/iceberg/metadata.h"
#include "ingest/iceberg/rest.h"

enum { MAX_TRIES = 10, LAST_ADDED = -1 };

#define DROP_ADVICE "drop the entry without PURGE, and landfs makes it again"

struct publication {
    struct iceberg_catalog *catalog;
    char **name;
    struct store *store;
    const cJSON *ours, *theirs; /* table metadata; theirs is NULL while there is no entry */
    cJSON *requirements, *updates;
};

static cJSON *add_update(const struct publication *publication, const char *action) {
    cJSON *update = json_append_object(publication->updates);
    cJSON_AddStringToObject(update, "action", action);
    return update;
}

static cJSON *add_requirement(const struct publication *publication, const char *type) {
    cJSON *requirement = json_append_object(publication->requirements);
    cJSON_AddStringToObject(requirement, "type", type);
    return requirement;
}

static void add_copy(cJSON *object, const char *name, const cJSON *value) {
    cJSON_AddItemToObject(object, name, cJSON_Duplicate(value, true));
}

/* Catalogs shorten file:/// to file:/, and may add a slash at the end. */
static char *tidy_location(const char *location) {
    g_auto(GStrv) parts = g_strsplit(location ? location : "", ":", 2);
    g_autofree char *path = g_canonicalize_filename(parts[0] && parts[1] ? parts[1] + strspn(parts[1], "/") : "", "/");
    return g_strconcat(parts[0] ? parts[0] : "", ":", path, NULL);
}

static bool is_same_partitioning(const cJSON *ours, const cJSON *theirs) {
    const cJSON *a = metadata_partition_fields(ours), *b = metadata_partition_fields(theirs);
    bool same = json_integer(theirs, "default-spec-id", -1) == 0 && cJSON_GetArraySize(a) == cJSON_GetArraySize(b);
    for (int i = 0; same && i < cJSON_GetArraySize(a); i++)
        same = json_integer(cJSON_GetArrayItem(a, i), "source-id", 0) ==
               json_integer(cJSON_GetArrayItem(b, i), "source-id", -1);
    return same;
}

static int check_entry(const struct publication *publication, struct error *err) {
    const cJSON *ours = publication->ours, *theirs = publication->theirs, *snapshot;
    const char *location = json_text(theirs, "location");
    g_autofree char *here = tidy_location(json_text(ours, "location")), *there = tidy_location(location);
    if (!g_str_equal(here, there))
        return error_set(err, ERR_SETTING, "that name belongs to another table, at %s; choose another icebergTable",
                         location ? location : "no location");
    cJSON_ArrayForEach(snapshot, json_child(theirs, "snapshots")) {
        if (!json_text(json_child(snapshot, "summary"), DELTA_VERSION_KEY))
            return error_set(
                err, ERR_SETTING,
                "another engine has written to it through the catalog, which the Delta table does not show; "
                "save those rows, " DROP_ADVICE);
    }
    if (!is_same_partitioning(ours, theirs))
        return error_set(err, ERR_SETTING, "the table is now partitioned in another way; " DROP_ADVICE);
    return 0;
}

static void update_schema(const struct publication *publication) {
    const cJSON *ours = publication->ours, *theirs = publication->theirs, *schema = metadata_current_schema(ours);
    if (cJSON_Compare(json_child(schema, "fields"), json_child(metadata_current_schema(theirs), "fields"), true))
        return;
    cJSON *update = add_update(publication, "add-schema");
    add_copy(update, "schema", schema);
    json_set_integer(update, "last-column-id",
                     MAX(json_integer(ours, "last-column-id", 0), json_integer(theirs, "last-column-id", 0)));
    json_set_integer(add_update(publication, "set-current-schema"), "schema-id", LAST_ADDED);
}

static void update_properties(const struct publication *publication) {
    g_autoptr(cJSON) changed = cJSON_CreateObject();
    const cJSON *property;
    cJSON_ArrayForEach(property, json_child(publication->ours, "properties")) {
        if (!cJSON_Compare(property, json_child(json_child(publication->theirs, "properties"), property->string), true))
            add_copy(changed, property->string, property);
    }
    if (changed->child)
        add_copy(add_update(publication, "set-properties"), "updates", changed);
}

static bool has_snapshot(const cJSON *metadata, const cJSON *snapshot) {
    return metadata_item(json_child(metadata, "snapshots"), "snapshot-id", json_integer(snapshot, "snapshot-id", -1));
}

/* The catalog numbers schemas in its own way, so a snapshot names none, and is read with the current one. Its sequence
 * numbers must rise even if the metadata was deleted, and began again at 1. */
static void update_snapshots(const struct publication *publication) {
    const cJSON *ours = publication->ours, *theirs = publication->theirs, *snapshot;
    int64_t sequence = json_integer(theirs, "last-sequence-number", 0);
    cJSON_ArrayForEach(snapshot, json_child(ours, "snapshots")) {
        if (has_snapshot(theirs, snapshot))
            continue;
        cJSON *copy = cJSON_Duplicate(snapshot, true);
        cJSON_DeleteItemFromObjectCaseSensitive(copy, "schema-id");
        sequence = MAX(sequence + 1, json_integer(snapshot, "sequence-number", 0));
        json_set_integer(copy, "sequence-number", sequence);
        /* A catalog refuses a history that goes back in time, and dates its own changes by the present. */
        json_set_integer(copy, "timestamp-ms",
                         MAX(json_integer(snapshot, "timestamp-ms", 0), json_integer(theirs, "last-updated-ms", 0)));
        cJSON_AddItemToObject(add_update(publication, "add-snapshot"), "snapshot", copy);
    }
    int64_t current = json_integer(ours, "current-snapshot-id", -1);
    if (current != json_integer(theirs, "current-snapshot-id", -1)) {
        cJSON *update = add_update(publication, "set-snapshot-ref");
        cJSON_AddStringToObject(update, "ref-name", "main");
        cJSON_AddStringToObject(update, "type", "branch");
        json_set_integer(update, "snapshot-id", current);
    }
    /* One in each update, which is all that older catalogs take. */
    cJSON_ArrayForEach(snapshot, json_child(theirs, "snapshots")) {
        if (!has_snapshot(ours, snapshot))
            cJSON_AddItemToArray(cJSON_AddArrayToObject(add_update(publication, "remove-snapshots"), "snapshot-ids"),
                                 cJSON_Duplicate(json_child(snapshot, "snapshot-id"), false));
    }
}

static void compose_creation(const struct publication *publication) {
    const cJSON *ours = publication->ours;
    add_requirement(publication, "assert-create");
    add_copy(add_update(publication, "assign-uuid"), "uuid", json_child(ours, "table-uuid"));
    json_set_integer(add_update(publication, "upgrade-format-version"), "format-version", 2);
    update_schema(publication);
    add_copy(add_update(publication, "add-spec"), "spec", cJSON_GetArrayItem(json_child(ours, "partition-specs"), 0));
    json_set_integer(add_update(publication, "set-default-spec"), "spec-id", LAST_ADDED);
    add_copy(add_update(publication, "add-sort-order"), "sort-order",
             cJSON_GetArrayItem(json_child(ours, "sort-orders"), 0));
    json_set_integer(add_update(publication, "set-default-sort-order"), "sort-order-id", LAST_ADDED);
    add_copy(add_update(publication, "set-location"), "location", json_child(ours, "location"));
}

static void compose_update(const struct publication *publication) {
    const cJSON *theirs = publication->theirs;
    add_copy(add_requirement(publication, "assert-table-uuid"), "uuid", json_child(theirs, "table-uuid"));
    cJSON *unmoved = add_requirement(publication, "assert-ref-snapshot-id");
    cJSON_AddStringToObject(unmoved, "ref", "main");
    const cJSON *current = json_child(metadata_current_snapshot(theirs), "snapshot-id");
    cJSON_AddItemToObject(unmoved, "snapshot-id", current ? cJSON_Duplicate(current, false) : cJSON_CreateNull());
    update_schema(publication);
}

static int commit(struct publication *publication, long *status, struct error *err) {
    g_autoptr(cJSON) body = cJSON_CreateObject();
    publication->requirements = cJSON_AddArrayToObject(body, "requirements");
    publication->updates = cJSON_AddArrayToObject(body, "updates");
    (publication->theirs ? compose_update : compose_creation)(publication);
    update_properties(publication);
    update_snapshots(publication);
    if (!publication->updates->child)
        return 0;
    TRY(rest_ask(publication->catalog, "POST", publication->name, false, body, NULL, status, err));
    g_autofree char *snapshots = cJSON_PrintUnformatted(json_child(publication->ours, "snapshots"));
    return store_put(publication->store, PUBLISHED_KEY, span_of(snapshots), false, err);
}

/* For a catalog that makes no table in a commit, such as Glue. The entry is empty until the next call, and has field
 * ids of the catalog's choosing. */
static int create_empty(const struct publication *publication, struct error *err) {
    const cJSON *ours = publication->ours;
    g_autoptr(cJSON) body = cJSON_CreateObject();
    cJSON_AddStringToObject(body, "name", publication->name[g_strv_length(publication->name) - 1]);
    add_copy(body, "location", json_child(ours, "location"));
    add_copy(body, "schema", metadata_current_schema(ours));
    add_copy(body, "partition-spec", cJSON_GetArrayItem(json_child(ours, "partition-specs"), 0));
    add_copy(body, "properties", json_child(ours, "properties"));
    cJSON_AddStringToObject(json_child(body, "properties"), "format-version", "2");
    long status;
    TRY(rest_ask(publication->catalog, "POST", publication->name, true, body, NULL, &status, err));
    return error_set(err, -EEXIST, "the entry was made, and is not found again");
}

/* After -EEXIST the caller must try again. */
static int try_to_publish(struct publication publication, struct error *err) {
    g_autoptr(cJSON) entry = NULL;
    long status;
    int rc = rest_ask(publication.catalog, "GET", publication.name, false, NULL, &entry, &status, err);
    TRY(status == 404 ? 0 : rc);
    AUTO_ICEBERG_METADATA metadata = {0};
    TRY(metadata_read_newest(publication.store, &metadata, err));
    if (!metadata_current_snapshot(metadata.json))
        return 0;
    publication.ours = metadata.json;
    publication.theirs = json_child(entry, "metadata");
    if (entry)
        TRY(check_entry(&publication, err));
    rc = commit(&publication, &status, err);
    bool is_unknown_call = status == 400 || status == 404 || status == 405 || status == 406 || status == 501;
    return rc < 0 && !entry && is_unknown_call ? create_empty(&publication, err) : rc;
}

static char **name_in_catalog(const char *stated, const struct store *store) {
    g_autofree char *pattern = g_strconcat(stated, strchr(stated, '.') ? "" : ".*", NULL);
    char **name = g_strsplit(pattern, ".", -1), **last = name + g_strv_length(name) - 1;
    if (g_str_equal(*last, "*")) {
        g_free(*last);
        *last = g_path_get_basename(store_location(store));
    }
    return name;
}

int iceberg_publish(struct iceberg_catalog *catalog, struct delta_table *table, struct error *err) {
    g_auto(GStrv) name = name_in_catalog(catalog->options->iceberg_table, table->store);
    int rc = -EEXIST;
    for (int tries = 0; rc == -EEXIST && tries < MAX_TRIES; tries++)
        rc = try_to_publish((struct publication){catalog, name, .store = table->store}, err);
    g_autofree char *dotted = g_strjoinv(".", name);
    return error_prefix(err, rc, "the rows are in the table, but the Iceberg catalog's %s is not current", dotted);
}
