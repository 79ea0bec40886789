/* What a file's name says of the file that it may be a copy of. */
#pragma once

#include "base/arena.h"

/* Whether it has an ending for compression or encryption. Any name on the way may, since it may be a container's. */
bool path_is_packed(const char *path);
/* The path without those endings, and without an id that the archive put into it.
 * It is `path` itself if there is nothing to take away. */
const char *path_stem(const char *path, struct arena *arena);

enum { MAX_LOG_NAMES = 2 };

struct log_names {
    size_t count;
    const char *paths[MAX_LOG_NAMES];
    /* app.log.1 for app.log.3: rotation may have renamed and compressed that since the last look. Or NULL. */
    const char *first_rotation;
};

/* The logs that a stem is named after: app.log for app.log.1, app.log-20270102 and app.1.log, in the same folder or the
 * one above. app-1.log is named after none. */
struct log_names log_names_of(const char *stem, struct arena *arena);
