/* What inotify says of a directory tree. A walk adds each folder before it reads it, so no file falls between the two.
 * Paths are as in walk.h. Any thread may call these, with or without the keeper's lock. */
#pragma once

#include "state/model/file_stat.h"

#include <glib.h>

struct watch *watch_new(void);
void watch_free(struct watch *watch);

/* `fd` is open on the folder at `path`. */
void watch_add(struct watch *watch, int fd, const char *path);
/* Around a walk of the whole tree. Folders that it does not add have left, and are no longer watched. */
void watch_begin_walk(struct watch *watch);
void watch_end_walk(struct watch *watch);
/* Why some changes are not heard of, or NULL. The text is static. */
const char *watch_deafness(struct watch *watch);

struct watch_news {
    GPtrArray *files;   /* paths at which a file has come, changed or gone */
    GPtrArray *folders; /* that have come */
    bool has_gaps;      /* only a listing can tell the rest */
};

/* Waits for news. False once `stop_fd` is readable. The caller unrefs the arrays. */
bool watch_next(struct watch *watch, int stop_fd, struct watch_news *news);
/* Makes the path news once more, a little later. Only for the thread that calls watch_next. */
void watch_tell_again(struct watch *watch, const char *path);
/* Whether the file was heard to be written within the last hour, and not closed since. */
bool watch_is_unclosed(struct watch *watch, const char *path, const struct file_stat *file);
