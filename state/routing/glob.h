/* Globs: ? * [a-z] [^a] {x,y} as in Auto Loader, ** across folders, \ to quote, and {name} to capture. */
#pragma once

#include "base/buf.h"

enum glob_reach {
    GLOB_EXACT,
    GLOB_AND_BELOW, /* also whatever lies in a folder that it matches */
};

/* Fails with ERR_SETTING. */
MUST_CHECK int glob_compile(const char *glob, enum glob_reach reach, GRegex **regex, struct error *err);
/* `text` may hold any bytes. */
bool glob_matches(const GRegex *regex, const char *text);
/* Whether it could match something under `path`, if that were a folder. */
bool glob_reaches_below(const GRegex *regex, const char *path);

/* ERR_SETTING if `template` has a {name} that the glob does not capture. `regex` may be NULL. */
MUST_CHECK int glob_check_template(const GRegex *regex, const char *template, struct error *err);
/* Appends `template` with each {name} replaced by what it captures of `text`, which must match. */
void glob_expand(const GRegex *regex, const char *text, const char *template, struct buf *out);
