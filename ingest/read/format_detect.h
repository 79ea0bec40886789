/* Which format a file has, by its name and by its first bytes. */
#pragma once

#include "base/options.h"
#include "ingest/read/input/decompress.h"

enum name_kind {
    NAME_UNKNOWN,
    NAME_BARE, /* it has no extension, or only that of compression */
    NAME_OF_FORMAT,
    NAME_OF_TEXT, /* .txt and the like, which say only that the content must decide */
    NAME_OF_ZIP,
    NAME_OF_TAR,
};

struct name_clues {
    enum name_kind kind;
    enum format format;               /* with NAME_OF_FORMAT */
    const struct stream_codec *codec; /* that the name promises, or NULL */
};

/* Looks past rotation numbers, dates and compression, and past the extension that `decode` removes. */
struct name_clues format_clues(const char *path, bool decoded);
/* Each gives FORMAT_AUTO if it cannot tell. */
enum format format_of_magic(struct span start);
enum format format_of_markup(struct span text);
/* Whether bytes that could be anything start with a byte-order mark, or hold no control characters. */
bool looks_like_text(struct span start);
