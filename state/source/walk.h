/* Lists a directory tree, following no link. */
#pragma once

#include "base/error.h"
#include "state/source/stat.h"

#include <stddef.h>

enum { WALK_AHEAD = 3 };

/* Gets the regular files some at a time, in order of name as far as memory allows. False stops the walk. During one
 * call, the files of the next WALK_AHEAD calls may be looked at already. */
typedef bool file_taker(void *context, const struct found_file *files, size_t count);

struct walker {
    file_taker *take;
    /* Whether it matters that this folder cannot be read. */
    bool (*is_wanted)(void *context, const char *folder);
    void *context;
    struct watch *watch; /* that is given each folder; or NULL */
};

/* Goes on past a folder that cannot be read, and returns the first such error in the end. -ECANCELED if stopped.
 * The path of a folder, such as `top`, ends in a slash, but for the root's, which is empty. */
MUST_CHECK int walk_directory(const struct source_dir *source, const char *top, const struct walker *walker,
                              struct error *err);
