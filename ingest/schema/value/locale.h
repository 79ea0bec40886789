/* How languages write numbers and months. Built in, so that every host reads a file alike. */
#pragma once

#include "ingest/schema/value/number.h"

struct locale {
    struct number_style numbers;
    /* Twelve full names in lower case, separated by spaces, each perhaps with other spellings after a bar; or NULL. */
    const char *months;
};

/* For a tag such as `de`, `de-CH` or `en_US`. */
MUST_CHECK int locale_find(const char *tag, struct locale *locale, struct error *err);
/* Reads a month's name, or a beginning of three letters or more that only one month has. Returns its length, or 0. */
size_t locale_read_month(const struct locale *locale, struct span text, int *month);
