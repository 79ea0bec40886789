#include "ingest/delta/types/json_members.h"

#include "base/escape.h"

#include <inttypes.h>

/* A schema takes up to three levels of JSON for each of its own. */
enum { MAX_JSON_DEPTH = 4000 };

static const char *terminated(struct span text, struct arena *arena) {
    char *copy = (char *)arena_bytes(arena, text.len + 1);
    if (text.len)
        memcpy(copy, text.data, text.len);
    copy[text.len] = 0;
    return copy;
}

struct json_members members_of(struct json_value container, struct arena *arena) {
    struct json_members members = {.arena = arena};
    if (container.tag != TAG_OBJECT && container.tag != TAG_ARRAY)
        return members;
    struct json_walk walk = json_walk_begin(container.text);
    struct span key;
    struct json_value value;
    for (size_t room = 0; json_walk_next(&walk, arena, &key, &value);) {
        if (members.count == room) {
            room = MAX(8, 2 * room);
            struct json_member *more = arena_alloc(arena, room * sizeof *more);
            members.each = members.count ? memcpy(more, members.each, members.count * sizeof *more) : more;
        }
        members.each[members.count++] = (struct json_member){terminated(key, arena), value};
    }
    return members;
}

bool members_parse(struct span text, struct arena *arena, struct json_members *members) {
    struct json_value value;
    bool valid = json_parse(arena_copy(arena, text), MAX_JSON_DEPTH, arena, &value) && value.tag == TAG_OBJECT;
    *members = valid ? members_of(value, arena) : (struct json_members){.arena = arena};
    return valid;
}

struct json_members members_in(const char *text, struct arena *arena) {
    struct json_members members = {.arena = arena};
    if (text)
        members_parse(span_of(text), arena, &members);
    return members;
}

struct json_value member_value(struct json_members members, const char *name) {
    for (size_t i = 0; i < members.count; i++)
        if (g_str_equal(members.each[i].name, name))
            return members.each[i].value;
    return (struct json_value){.tag = TAG_NULL};
}

struct json_members member_members(struct json_members members, const char *name) {
    return members_of(member_value(members, name), members.arena);
}

const char *value_text(struct json_value value, struct arena *arena) {
    return value.tag == TAG_STRING ? terminated(value.text, arena) : NULL;
}

const char *member_text(struct json_members members, const char *name) {
    return value_text(member_value(members, name), members.arena);
}

bool value_integer(struct json_value value, int64_t *integer) {
    char digits[24] = "";
    if ((value.tag != TAG_NUMBER && value.tag != TAG_STRING) || value.text.len == 0 || value.text.len >= sizeof digits)
        return false;
    memcpy(digits, value.text.data, value.text.len);
    return g_ascii_string_to_signed(digits, 10, INT64_MIN, INT64_MAX, integer, NULL);
}

int64_t member_integer(struct json_members members, const char *name, int64_t fallback) {
    int64_t integer;
    return value_integer(member_value(members, name), &integer) ? integer : fallback;
}

bool member_is(struct json_members members, const char *name, bool expected) {
    struct json_value value = member_value(members, name);
    return value.tag == TAG_BOOLEAN && span_equal(value.text, span_of(expected ? "true" : "false"));
}

void append_key(struct buf *out, const char *name) {
    if (out->len && out->data[out->len - 1] != '{')
        buf_append_byte(out, ',');
    escape_json(out, span_of(name));
    buf_append_byte(out, ':');
}

void append_text_member(struct buf *out, const char *name, const char *text) {
    append_key(out, name);
    if (text)
        escape_json(out, span_of(text));
    else
        buf_append_text(out, "null");
}

void append_integer_member(struct buf *out, const char *name, int64_t value) {
    append_key(out, name);
    buf_printf(out, "%" PRId64, value);
}

void append_other_members(struct buf *out, struct json_members members, const char *const *except) {
    for (size_t i = 0; i < members.count; i++) {
        if (g_strv_contains(except, members.each[i].name))
            continue;
        append_key(out, members.each[i].name);
        json_append(out, members.each[i].value);
    }
}

void append_list_member(struct buf *out, const char *name, const char *const *texts) {
    append_key(out, name);
    buf_append_byte(out, '[');
    for (size_t i = 0; texts && texts[i]; i++) {
        buf_append_text(out, i ? "," : "");
        escape_json(out, span_of(texts[i]));
    }
    buf_append_byte(out, ']');
}
