/* The log's JSON, read in place: numbers keep every digit, and what landfs does not know is carried over as it was. */
#pragma once

#include "ingest/json/text.h"

/* The code of every error that says that the table itself is damaged. */
enum { ERR_DAMAGED = -EUCLEAN };

struct json_member {
    const char *name; /* empty for an item */
    struct json_value value;
};

/* The members of an object or the items of an array; none for any other value. They live in the arena. */
struct json_members {
    size_t count;
    struct json_member *each;
    struct arena *arena;
};

struct json_members members_of(struct json_value container, struct arena *arena);
/* Like members_of, from text of any origin. False, with none, unless it is one JSON object. */
bool members_parse(struct span text, struct arena *arena, struct json_members *members);
/* Like members_parse, but it does not report bad JSON. `text` may be NULL. */
struct json_members members_in(const char *text, struct arena *arena);

/* TAG_NULL if there is none. */
struct json_value member_value(struct json_members members, const char *name);
struct json_members member_members(struct json_members members, const char *name);
/* NULL unless it is a string. */
const char *member_text(struct json_members members, const char *name);
/* `fallback` unless it is a whole number, or a string that spells one. */
int64_t member_integer(struct json_members members, const char *name, int64_t fallback);
bool member_is(struct json_members members, const char *name, bool expected);

const char *value_text(struct json_value value, struct arena *arena);
bool value_integer(struct json_value value, int64_t *integer);

/* Appends `"name":`, after a comma unless `out` ends with the start of the object. */
void append_key(struct buf *out, const char *name);
/* A NULL `text` is null. */
void append_text_member(struct buf *out, const char *name, const char *text);
void append_integer_member(struct buf *out, const char *name, int64_t value);
/* Appends the members whose names are not among `except`, which is NULL-terminated. */
void append_other_members(struct buf *out, struct json_members members, const char *const *except);
/* `texts` is NULL-terminated, or NULL for none. */
void append_list_member(struct buf *out, const char *name, const char *const *texts);
