/* Not every server can change an entry's columns. Replacing an entry drops what people have added to it, and a token
 * that may delete one may be unable to make it again. So that is done only with catalogReplace, and then:
 *
 * R1. Before an entry is deleted, it is saved with its grants in the table's own folder. Whichever host finds that
 *     copy finishes the replacement, and only then removes it.
 * R2. A copy of the entry that is still there is never applied: it could bring back a grant that was revoked since.
 * R3. An entry that hides rows or values from its readers is never changed or replaced. */
#include "ingest/remote/catalog.h"

#include "ingest/delta/log/log.h"
#include "ingest/remote/unity.h"

/* A commit's reply waits for the catalog, so one that is down is asked seldom. */
enum { RETRY_AFTER = 5 * G_TIME_SPAN_SECOND };

#define PART "[A-Za-z0-9_@-]{1,255}"

bool is_catalog_name(const char *text) {
    return g_regex_match_simple("^(`?[A-Za-z_][\\w@-]*`?\\.){2}`?[A-Za-z_][\\w@-]*`?$", text, 0, 0);
}

int catalog_refuse_name(const char *name, struct error *err) {
    return error_set(
        err, ERR_SETTING,
        "%s is a name in a catalog, and landfs needs the table's path or URL. Give that, and either set "
        "catalog=URL and catalogTable=%s or run: CREATE TABLE %s USING DELTA LOCATION '<path or URL>'. For "
        "a folder of this name, write ./%s",
        name, name, name, name);
}

int catalog_check_options(const struct options *options, struct error *err) {
    if (options->table && is_catalog_name(options->table))
        return catalog_refuse_name(options->table, err);
    if (options->catalog_table && !options->catalog)
        return error_set(err, ERR_SETTING, "catalogTable needs `catalog`, the address of the Unity Catalog server");
    if (options->catalog_table && !g_regex_match_simple("^" PART "(\\." PART "){1,2}\\z", options->catalog_table, 0, 0))
        return error_set(err, ERR_SETTING,
                         "catalogTable: `%s` must be CATALOG.SCHEMA.TABLE or CATALOG.SCHEMA, in letters, digits, _, @ "
                         "and -",
                         options->catalog_table);
    return 0;
}

static const char *path_of(const char *location) {
    if (!g_str_has_prefix(location, "file:"))
        return location;
    location += strlen("file:");
    return location + (g_str_has_prefix(location, "///") ? 2 : 0);
}

static char *location_in(const cJSON *entry) {
    const char *stated = json_text(entry, "storage_location");
    char *location = !stated                     ? NULL
                     : path_of(stated) == stated ? g_strdup(stated)
                                                 : g_uri_unescape_string(path_of(stated), NULL);
    if (location && g_str_has_suffix(location, "/"))
        location[strlen(location) - 1] = 0;
    return location;
}

static bool is_external_delta(const cJSON *entry) {
    return g_strcmp0(json_text(entry, "table_type"), "EXTERNAL") == 0 &&
           g_strcmp0(json_text(entry, "data_source_format"), "DELTA") == 0;
}

int catalog_locate(const struct options *options, const char *name, char **location, struct error *err) {
    g_autoptr(GString) plain = g_string_new(name);
    g_string_replace(plain, "`", "", 0);
    g_autoptr(cJSON) entry = NULL;
    int rc = unity_ask(options, "GET", plain->str, NULL, &entry, err);
    if (rc == -ENOENT)
        return error_set(err, ERR_SETTING,
                         "the catalog has no table %s; to make it, give its path or URL, and catalogTable=%s", name,
                         plain->str);
    TRY(rc);
    if (!is_external_delta(entry) || !(*location = location_in(entry)))
        return error_set(err, ERR_SETTING, "%s is not an external Delta table, the only kind that landfs can use",
                         name);
    return 0;
}

static cJSON *describe_column(const struct field *field, const cJSON *delta_field, size_t position,
                              const char *const *partitions) {
    enum type_kind kind = field->type.kind;
    AUTO_BUF type = {0};
    field_describe_type(field, &type);
    g_autofree char *lower = g_ascii_strdown(buf_text(&type), -1), *json = cJSON_PrintUnformatted(delta_field);
    cJSON *column = cJSON_CreateObject();
    cJSON_AddStringToObject(column, "name", field->name);
    cJSON_AddStringToObject(column, "type_name",
                            kind == TYPE_BYTE    ? "BYTE"
                            : kind == TYPE_SHORT ? "SHORT"
                            : kind == TYPE_LONG  ? "LONG"
                                                 : type_kind_name(kind));
    /* A nested type holds names, whose letter case matters. */
    cJSON_AddStringToObject(column, "type_text", type_is_nested(field->type) ? buf_text(&type) : lower);
    cJSON_AddStringToObject(column, "type_json", json);
    cJSON_AddNumberToObject(column, "position", (double)position);
    cJSON_AddBoolToObject(column, "nullable", !field->required);
    if (kind == TYPE_DECIMAL) {
        cJSON_AddNumberToObject(column, "type_precision", field->type.precision);
        cJSON_AddNumberToObject(column, "type_scale", field->type.scale);
    }
    for (size_t i = 0; partitions[i]; i++)
        if (g_str_equal(partitions[i], field->name))
            cJSON_AddNumberToObject(column, "partition_index", (double)i);
    return column;
}

static cJSON *describe_table(char **names, struct delta_table *table, const char *schema_json) {
    const char *location = store_standard_location(delta_store(table));
    g_autofree char *url = *location == '/' ? g_filename_to_uri(location, NULL, NULL) : g_strdup(location);
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddStringToObject(entry, "catalog_name", names[0]);
    cJSON_AddStringToObject(entry, "schema_name", names[1]);
    cJSON_AddStringToObject(entry, "name", names[2]);
    cJSON_AddStringToObject(entry, "table_type", "EXTERNAL");
    cJSON_AddStringToObject(entry, "data_source_format", "DELTA");
    cJSON_AddStringToObject(entry, "storage_location", url);
    cJSON *columns = cJSON_AddArrayToObject(entry, "columns");
    g_autoptr(cJSON) schema = cJSON_Parse(schema_json);
    size_t position = 0;
    const cJSON *field;
    cJSON_ArrayForEach(field, json_child(schema, "fields")) {
        cJSON_AddItemToArray(columns, describe_column(delta_schema(table)->children[position], field, position,
                                                      delta_partition_columns(table)));
        position++;
    }
    return entry;
}

static bool same_column(const cJSON *ours, const cJSON *theirs) {
    g_autoptr(cJSON) first = cJSON_Parse(json_text(ours, "type_json"));
    g_autoptr(cJSON) second = cJSON_Parse(json_text(theirs, "type_json"));
    return cJSON_Compare(json_child(first, "type"), json_child(second, "type"), true);
}

static void carry_over(const cJSON *from, cJSON *to, const char *name) {
    if (json_child(from, name))
        cJSON_AddItemToObject(to, name, cJSON_Duplicate(json_child(from, name), true));
}

static GHashTable *columns_by_name(const cJSON *entry) {
    GHashTable *by_name = g_hash_table_new(g_str_hash, g_str_equal);
    cJSON *column;
    cJSON_ArrayForEach(column, json_child(entry, "columns")) {
        if (json_text(column, "name"))
            g_hash_table_insert(by_name, (char *)json_text(column, "name"), column);
    }
    return by_name;
}

/* Another host may have registered more columns than ours. */
static bool is_current(const cJSON *found, const cJSON *wanted) {
    g_autoptr(GHashTable) by_name = columns_by_name(found);
    const cJSON *column;
    cJSON_ArrayForEach(column, json_child(wanted, "columns")) {
        const cJSON *theirs = g_hash_table_lookup(by_name, json_text(column, "name"));
        if (!theirs || !same_column(column, theirs))
            return false;
    }
    return true;
}

static void carry_over_remarks(const cJSON *old, cJSON *wanted) {
    g_autoptr(GHashTable) by_name = columns_by_name(old);
    cJSON *column;
    cJSON_ArrayForEach(column, json_child(wanted, "columns")) {
        carry_over(g_hash_table_lookup(by_name, json_text(column, "name")), column, "comment");
    }
    carry_over(old, wanted, "comment");
    carry_over(old, wanted, "properties");
}

static bool hides_data(const cJSON *entry) {
    bool hides = cJSON_IsObject(json_child(entry, "row_filter"));
    const cJSON *column;
    cJSON_ArrayForEach(column, json_child(entry, "columns")) {
        hides |= cJSON_IsObject(json_child(column, "mask"));
    }
    return hides;
}

static bool is_same_entry(const cJSON *a, const cJSON *b) {
    return a && b && g_strcmp0(json_text(a, "table_id"), json_text(b, "table_id")) == 0;
}

struct registration {
    const struct options *options;
    const char *name;
    struct store *store;
    const char *copy_key;
};

/* `*found` stays NULL if there is none. */
static int read_entry(const struct registration *registration, cJSON **found, struct error *err) {
    int rc = unity_ask(registration->options, "GET", registration->name, NULL, found, err);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    g_autofree char *location = location_in(*found);
    bool is_here = g_strcmp0(location, store_location(registration->store)) == 0 ||
                   g_strcmp0(location, store_standard_location(registration->store)) == 0;
    if (!is_external_delta(*found) || !is_here)
        return error_set(err, ERR_SETTING, "that name belongs to another table, at %s; choose another catalogTable",
                         location ? location : "no location");
    return 0;
}

/* `*copy` stays NULL if there is none. */
static int read_copy(const struct registration *registration, cJSON **copy, struct error *err) {
    AUTO_BUF text = {0};
    int rc = store_get(registration->store, registration->copy_key, &text, err);
    if (rc == 0 && !(*copy = cJSON_Parse(buf_text(&text))))
        return error_set(err, -EIO, "%s in the table's folder is damaged; delete it", registration->copy_key);
    return rc == -ENOENT ? 0 : rc;
}

static int restore(const struct registration *registration, const cJSON *copy, const cJSON *entry, struct error *err) {
    return error_prefix(err, unity_restore_access(registration->options, registration->name, copy, entry, err),
                        "its grants and owner are not back yet (to give up on them, delete %s in the table's folder)",
                        registration->copy_key);
}

/* Returns 1 if the entry must be replaced instead. */
static int update(const struct registration *registration, const cJSON *found, const cJSON *described,
                  struct error *err) {
    g_autofree char *advice = g_strdup_printf(
        "its entry lacks the new columns; to show them, run `MSCK REPAIR TABLE %s SYNC METADATA`", registration->name);
    if (hides_data(found))
        return error_set(err, ERR_SETTING, "%s: landfs leaves an entry with a row filter or a column mask alone",
                         advice);
    g_autoptr(cJSON) wanted = cJSON_Duplicate(described, true);
    carry_over_remarks(found, wanted);
    int rc = unity_set_columns(registration->options, json_text(found, "table_id"), wanted, err);
    if (rc == -EOPNOTSUPP && registration->options->catalog_replace)
        return 1;
    return error_prefix(err, rc, "%s%s", advice, rc == -EOPNOTSUPP ? ", or see the option catalogReplace" : "");
}

/* Adds its grants to `found`. */
static int retire(const struct registration *registration, cJSON *found, struct error *err) {
    TRY(unity_add_grants(registration->options, registration->name, found, err));
    g_autoptr(cJSON) again = NULL;
    TRY(read_entry(registration, &again, err));
    if (!is_same_entry(found, again))
        return error_set(err, -EAGAIN, "another host is registering it");
    g_autofree char *text = cJSON_PrintUnformatted(found);
    TRY(store_put(registration->store, registration->copy_key, span_of(text), false, err));
    int rc = unity_ask(registration->options, "DELETE", registration->name, NULL, NULL, err);
    return rc == -ENOENT ? 0 : rc;
}

/* `old` is the entry that it replaces, or NULL. */
static int create(const struct registration *registration, const cJSON *described, const cJSON *old,
                  struct error *err) {
    g_autoptr(cJSON) wanted = cJSON_Duplicate(described, true);
    g_autoptr(cJSON) made = NULL;
    carry_over_remarks(old, wanted);
    int rc = unity_ask(registration->options, "POST", NULL, wanted, &made, err);
    TRY(rc == -EIO || rc == -EEXIST ? -EAGAIN : rc);
    return old ? restore(registration, old, made, err) : 0;
}

/* -EAGAIN: another host may have come between. */
static int try_to_register(const struct registration *registration, const cJSON *wanted, struct error *err) {
    g_autoptr(cJSON) found = NULL;
    g_autoptr(cJSON) copy = NULL;
    /* In this order: with no copy, the entry that was found has all of its grants, or is gone already. */
    TRY(read_entry(registration, &found, err));
    TRY(read_copy(registration, &copy, err));
    if (found && copy && !is_same_entry(found, copy))
        TRY(restore(registration, copy, found, err));
    int replaces = found && !is_current(found, wanted) ? update(registration, found, wanted, err) : 0;
    TRY(replaces);
    if (replaces)
        TRY(retire(registration, found, err));
    if (replaces || !found)
        TRY(create(registration, wanted, found ? found : copy, err));
    return replaces || copy ? store_delete(registration->store, registration->copy_key, err) : 0;
}

const char *catalog_update(struct catalog_entry *entry, const struct options *options, struct delta_table *table,
                           const char *schema_json) {
    if (!options->catalog_table || !schema_json || g_strcmp0(schema_json, entry->schema_json) == 0)
        return NULL;
    if (g_get_monotonic_time() < entry->retry_at)
        return entry->problem.message;
    bool is_whole = strchr(options->catalog_table, '.') != strrchr(options->catalog_table, '.');
    g_autofree char *folder = g_path_get_basename(store_location(delta_store(table)));
    g_autofree char *name = g_strjoin(".", options->catalog_table, is_whole ? NULL : folder, NULL);
    g_autofree char *copy_key = g_strconcat(OWN_FOLDER "/catalog-", name, ".json", NULL);
    struct registration registration = {options, name, delta_store(table), copy_key};
    g_auto(GStrv) names = g_strsplit(name, ".", 3);
    g_autoptr(cJSON) wanted = describe_table(names, table, schema_json);
    int rc = try_to_register(&registration, wanted, &entry->problem);
    if (rc == -EAGAIN)
        rc = try_to_register(&registration, wanted, &entry->problem);
    if (rc < 0) {
        error_prefix(&entry->problem, rc, "the rows are in the table, but it cannot be registered as %s", name);
        entry->retry_at = g_get_monotonic_time() + RETRY_AFTER;
        return entry->problem.message;
    }
    g_free(entry->schema_json);
    entry->schema_json = g_strdup(schema_json);
    return NULL;
}
