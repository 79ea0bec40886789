/* UTF-8 validation at memory speed. NUL is a character like any other. */
#pragma once

#include "base/buf.h"

/* The length of the longest prefix that is whole, valid characters. Reads nothing outside `text`. */
size_t utf8_valid_length(struct span text);

static inline bool utf8_is_valid(struct span text) {
    return utf8_valid_length(text) == text.len;
}

/* Whether `rest`, which follows a valid prefix, is only the beginning of one character: more bytes could mend it. */
bool utf8_is_cut(struct span rest);
