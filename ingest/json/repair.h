/* The careful parser, for what the tokenizer gave up on. It knows every lenient spelling, rewrites those that are
 * allowed as strict JSON, and otherwise says what is wrong. It never depends on a byte past the text. */
#pragma once

#include "base/options.h"
#include "ingest/json/scan.h"

enum json_verdict {
    JSON_SOUND,
    JSON_FLAWED, /* it has a clear end, but something in it is not allowed */
    JSON_BROKEN,
    JSON_UNFINISHED,
    JSON_TOO_DEEP,
};

struct json_finding {
    enum json_verdict verdict;
    const uint8_t *at;  /* after the value, if sound or flawed; otherwise where the trouble is */
    const char *reason; /* static; names the option that would accept it */
};

struct json_limits json_limits_of(const struct options *options);

/* Examines the value that `text` starts with. A sound one replaces the content of `strict`. A lone number
 * that reaches the end of the text is taken as whole. */
struct json_finding json_repair(struct span text, const struct options *options, struct buf *strict);

/* The end of the comment at `at`: `at` itself if there is none, NULL if the text runs out first. */
const uint8_t *json_comment_end(const uint8_t *at, const uint8_t *end);
