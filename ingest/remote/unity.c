#include "ingest/remote/unity.h"

#include "ingest/store/http/signer.h"

/* A commit's reply waits for the catalog, so one that is down is given little time. */
enum { PATIENCE = 5 * G_TIME_SPAN_SECOND };

#define TABLES "tables"
#define GRANTS "permissions/table"
/* Within an entry: its grants, as the request that makes them again has them. */
#define SAVED_GRANTS "changes"

static struct http_call unity_call(const struct options *options, const char *method, const char *collection,
                                   const char *name) {
    g_autofree char *leaf = name ? g_uri_escape_string(name, "@", false) : NULL;
    struct http_call call =
        http_call_to(method, g_build_path("/", options->catalog, "api/2.1/unity-catalog", collection, leaf, NULL), NULL,
                     MIN(options->store_timeout, PATIENCE));
    const char *token = setting(options->catalog_token, "UNITY_CATALOG_TOKEN");
    if (token)
        add_bearer_token(&call, token);
    http_pairs_add(call.headers, "content-type", "application/json");
    return call;
}

int unity_ask(const struct options *options, const char *method, const char *name, const cJSON *body, cJSON **reply,
              struct error *err) {
    AUTO_CALL call = unity_call(options, method, TABLES, name);
    return json_exchange(&call, body, reply, err);
}

static void respell(cJSON *object, const char *from, const char *to) {
    cJSON *member = cJSON_DetachItemFromObjectCaseSensitive(object, from);
    if (member)
        cJSON_AddItemToObject(object, to, member);
}

/* The update call spells a Delta type with hyphens. */
static void respell_type(cJSON *type) {
    respell(type, "containsNull", "contains-null");
    respell(type, "valueContainsNull", "value-contains-null");
    static const char *const inner[][2] = {
        {"elementType", "element-type"}, {"keyType", "key-type"}, {"valueType", "value-type"}};
    for (size_t i = 0; i < G_N_ELEMENTS(inner); i++) {
        if (json_child(type, inner[i][0]))
            respell_type(json_child(type, inner[i][0]));
        respell(type, inner[i][0], inner[i][1]);
    }
    cJSON *field;
    cJSON_ArrayForEach(field, json_child(type, "fields")) {
        respell_type(json_child(field, "type"));
    }
}

static cJSON *struct_of_columns(const cJSON *entry) {
    cJSON *type = cJSON_CreateObject();
    cJSON_AddStringToObject(type, "type", "struct");
    cJSON *fields = cJSON_AddArrayToObject(type, "fields");
    const cJSON *column;
    cJSON_ArrayForEach(column, json_child(entry, "columns")) {
        cJSON *field = cJSON_Parse(json_text(column, "type_json")), *metadata = json_child(field, "metadata");
        if (json_text(column, "comment") && !json_child(metadata, "comment"))
            cJSON_AddStringToObject(metadata, "comment", json_text(column, "comment"));
        cJSON_AddItemToArray(fields, field);
    }
    respell_type(type);
    return type;
}

int unity_set_columns(const struct options *options, const char *id, const cJSON *wanted, struct error *err) {
    g_autoptr(cJSON) body = cJSON_CreateObject();
    cJSON *requirement = json_append_object(cJSON_AddArrayToObject(body, "requirements"));
    cJSON_AddStringToObject(requirement, "type", "assert-table-uuid");
    cJSON_AddStringToObject(requirement, "uuid", id);
    cJSON *update = json_append_object(cJSON_AddArrayToObject(body, "updates"));
    cJSON_AddStringToObject(update, "action", "set-columns");
    cJSON_AddItemToObject(update, "columns", struct_of_columns(wanted));
    g_autofree char *tables = g_strdup_printf("delta/v1/catalogs/%s/schemas/%s/tables",
                                              json_text(wanted, "catalog_name"), json_text(wanted, "schema_name"));
    AUTO_CALL call = unity_call(options, "POST", tables, json_text(wanted, "name"));
    int rc = json_exchange(&call, body, NULL, err);
    return call.status == 404 || call.status == 405 || call.status == 501 ? -EOPNOTSUPP : rc;
}

/* A principal that has been deleted is listed with no name. */
static void add_grant(cJSON *changes, const cJSON *assignment) {
    const char *principal = json_text(assignment, "principal");
    const cJSON *privileges = json_child(assignment, "privileges");
    if (!principal || !*principal || cJSON_GetArraySize(privileges) == 0)
        return;
    cJSON *change = cJSON_CreateObject();
    cJSON_AddStringToObject(change, "principal", principal);
    cJSON_AddItemToObject(change, "add", cJSON_Duplicate(privileges, true));
    cJSON_AddArrayToObject(change, "remove");
    cJSON_AddItemToArray(changes, change);
}

int unity_add_grants(const struct options *options, const char *name, cJSON *entry, struct error *err) {
    cJSON *changes = cJSON_AddArrayToObject(entry, SAVED_GRANTS);
    g_autofree char *next = NULL;
    do {
        AUTO_CALL call = unity_call(options, "GET", GRANTS, name);
        http_pairs_add(call.query, "max_results", "0"); /* in pages of the server's choosing */
        http_pairs_add(call.query, "page_token", next);
        g_autoptr(cJSON) page = NULL;
        int rc = json_exchange(&call, NULL, &page, err);
        /* The first open-source servers have no grants. */
        TRY(error_prefix(err, rc == -ENOENT ? 0 : rc, "its grants cannot be read, so its entry is left as it is"));
        const cJSON *assignment;
        cJSON_ArrayForEach(assignment, json_child(page, "privilege_assignments")) {
            add_grant(changes, assignment);
        }
        if (next && g_strcmp0(next, json_text(page, "next_page_token")) == 0)
            return error_set(err, -EIO, "the catalog gives the same page of its grants again and again");
        g_free(next);
        next = g_strdup(json_text(page, "next_page_token"));
    } while (next && *next);
    return 0;
}

static int restore_grants(const struct options *options, const char *name, const cJSON *changes, struct error *err) {
    if (cJSON_GetArraySize(changes) == 0)
        return 0;
    g_autoptr(cJSON) body = cJSON_CreateObject();
    cJSON_AddItemToObject(body, SAVED_GRANTS, cJSON_Duplicate(changes, true));
    AUTO_CALL call = unity_call(options, "PATCH", GRANTS, name);
    return json_exchange(&call, body, NULL, err);
}

/* The owner comes last, since only an owner may grant. The open-source server cannot change one, and answers 405. */
int unity_restore_access(const struct options *options, const char *name, const cJSON *old, const cJSON *entry,
                         struct error *err) {
    TRY(restore_grants(options, name, json_child(old, SAVED_GRANTS), err));
    const char *owner = json_text(old, "owner");
    if (!owner || g_strcmp0(owner, json_text(entry, "owner")) == 0)
        return 0;
    g_autoptr(cJSON) body = cJSON_CreateObject();
    cJSON_AddStringToObject(body, "owner", owner);
    AUTO_CALL call = unity_call(options, "PATCH", TABLES, name);
    int rc = json_exchange(&call, body, NULL, err);
    return call.status == 405 ? 0 : rc;
}
