#include "ingest/read/log/logfmt.h"

#include "base/escape.h"

static const uint8_t *skip_word(const uint8_t *at, const uint8_t *end, bool is_key) {
    while (at<end && * at> ' ' && !(is_key && (*at == '=' || *at == '"')))
        at++;
    return at;
}

/* Writes the value whose opening quote is at `at`, and returns its end; NULL if it has none. Escapes that JSON has
 * keep their meaning, and any other stays as written. */
static const uint8_t *write_quoted(const uint8_t *at, const uint8_t *end, struct buf *json) {
    buf_append_byte(json, '"');
    for (at++; at < end && *at != '"'; at++) {
        bool is_escape = *at == '\\' && at + 1 < end && at[1] && strchr("\"\\/bfnrtu", at[1]);
        if (is_escape)
            buf_append(json, at++, 2);
        else if (*at == '\\' || *at < ' ')
            buf_printf(json, "\\u%04x", *at);
        else
            buf_append_byte(json, *at);
    }
    buf_append_byte(json, '"');
    return at < end ? at + 1 : NULL;
}

bool logfmt_to_json(struct span record, struct buf *json) {
    size_t pairs = 0, bare = 0;
    json->len = 0;
    for (const uint8_t *at = record.data, *end = at + record.len; at < end;) {
        if (*at <= ' ') {
            at++;
            continue;
        }
        const uint8_t *key = at;
        at = skip_word(at, end, true);
        if (at == key)
            return false;
        buf_append_byte(json, json->len ? ',' : '{');
        escape_json(json, (struct span){key, (size_t)(at - key)});
        buf_append_byte(json, ':');
        if (at == end || *at != '=') {
            buf_append_text(json, "\"true\"");
            bare++;
            continue;
        }
        const uint8_t *value = ++at;
        pairs++;
        at = at < end && *at == '"' ? write_quoted(at, end, json) : skip_word(at, end, false);
        if (!at || (at<end && * at> ' '))
            return false;
        if (at == value)
            buf_append_text(json, "null");
        else if (*value != '"')
            escape_json(json, (struct span){value, (size_t)(at - value)});
    }
    buf_append_byte(json, '}');
    /* Each word of a line of prose would become a column. */
    return pairs > bare;
}
