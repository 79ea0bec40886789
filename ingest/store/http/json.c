#include "ingest/store/http/json.h"

char *json_member(struct span document, const char *name) {
    g_autoptr(cJSON) object = cJSON_ParseWithLength((const char *)document.data, document.len);
    const cJSON *member = json_child(object, name);
    return cJSON_IsNumber(member) ? g_strdup_printf("%.0f", member->valuedouble)
                                  : g_strdup(cJSON_GetStringValue(member));
}

int json_exchange(struct http_call *call, const cJSON *body, cJSON **reply, struct error *err) {
    g_autofree char *text = body ? cJSON_PrintUnformatted(body) : NULL;
    call->body = span_of(text ? text : "");
    int rc = http_perform(call, err);
    call->body = (struct span){0};
    if (rc == 0 && reply && !(*reply = cJSON_Parse(buf_text(&call->reply))))
        return error_set(err, -EIO, "%s did not answer in JSON", call->url);
    return rc;
}
