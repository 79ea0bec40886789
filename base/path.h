/* Paths and locations as text. */
#pragma once

#include "base/arena.h"
#include "base/io.h"

static inline const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* For sorting an array of strings. */
static inline int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Whether `path` is `directory` or lies below it. */
bool path_is_within(const char *path, const char *directory);
/* The caller frees it. */
char *url_without_end_slashes(const char *url);
/* Absolute, with the links resolved in as much of it as exists. A URL only loses its trailing slashes. Nothing within
 * `covered`, which may be NULL, is looked at: it may be this process's own mount. The caller frees the result. */
char *path_resolve(const char *location, const char *working_directory, const char *covered);
/* Opens the folder that holds `path`, beneath `root`. Returns the descriptor or -errno. */
int path_open_parent(int root, const char *path);
