/* Services that speak JSON. */
#pragma once

#include "ingest/store/http/http.h"

#include <cjson/cJSON.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

/* Each of these two takes NULL, and gives NULL for what is missing. */
static inline cJSON *json_child(const cJSON *object, const char *name) {
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static inline const char *json_text(const cJSON *object, const char *name) {
    return cJSON_GetStringValue(json_child(object, name));
}

/* cJSON holds numbers as doubles, and prints those of more than 15 digits with an exponent. */
#define JSON_INTEGER_LIMIT 1e15

/* `fallback` if it is missing, or past the limit. */
static inline int64_t json_integer(const cJSON *object, const char *name, int64_t fallback) {
    double number = cJSON_GetNumberValue(json_child(object, name));
    return number > -JSON_INTEGER_LIMIT && number < JSON_INTEGER_LIMIT ? (int64_t)number : fallback;
}

static inline void json_set_integer(cJSON *object, const char *name, int64_t value) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    cJSON_AddNumberToObject(object, name, (double)value);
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
