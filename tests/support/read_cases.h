/* Tables of small files and what a reader must make of each. */
#pragma once

#include "tests/support/transcript.h"

struct read_case {
    const char *text;
    /* The transcript; or "failed: ", "incomplete: " or "ignored: " and a part of the message. */
    const char *expected;
    const char *settings; /* separated by " & " */
    const char *known;    /* the table's columns, separated by commas */
    const char *path, *remembered;
    const char *loaded; /* what comes before `text`, and was loaded already */
    size_t len;         /* of a text that holds NUL */
    bool as_is, growing;
};

#define WITH_NUL(literal) .text = (literal), .len = sizeof(literal) - 1

struct options *options_from(const char *settings);
/* The transcript or the verdict. The caller frees it. */
char *read_outcome(struct reader *reader, struct span bytes, const struct read_request *how, size_t part_size);
/* Each case must hold with vector and plain code, whole and in parts of every size. */
size_t count_wrong_cases(const struct read_case *cases, size_t count, const char *default_path);
