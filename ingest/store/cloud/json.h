/* Services that speak JSON. */
#pragma once

#include "ingest/store/cloud/http.h"

#include <cjson/cJSON.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

/* Each of these two takes NULL, and gives NULL for what is missing. */
static inline cJSON *json_child(const cJSON *object, const char *name) {
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static inline const char *json_text(const cJSON *object, const char *name) {
    return cJSON_GetStringValue(json_child(object, name));
}

static inline cJSON *json_append_object(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

/* The member of that name of a JSON object, as text, or NULL. The caller frees it. */
char *json_member(struct span document, const char *name);
/* Performs the call. `body` and `reply` may be NULL. */
MUST_CHECK int json_exchange(struct http_call *call, const cJSON *body, cJSON **reply, struct error *err);
