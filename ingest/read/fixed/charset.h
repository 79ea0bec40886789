/* Converts a record's fields one by one, since the packed and binary numbers among them are in no character set. */
#pragma once

#include "base/arena.h"

enum { MAX_UTF8 = 4 };

struct character {
    uint8_t utf8[MAX_UTF8], len; /* 0 for a byte that is no character by itself */
};

struct charset {
    struct character characters[256];
    GIConv converter; /* for what that table cannot tell */
};

/* `encoding` is iconv's name for one that it has, or NULL for UTF-8. */
void charset_init(struct charset *charset, const char *encoding);
void charset_free(struct charset *charset);
/* False if the bytes are not of that encoding. Mainframes pad with zero bytes too, so those at the end are left out. */
bool charset_convert(struct charset *charset, struct span bytes, struct arena *arena, struct span *text);
/* As `0x12AB`. */
struct span bytes_as_hex(struct arena *arena, struct span bytes);
