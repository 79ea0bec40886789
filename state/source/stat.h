/* Looking at the files of the source directory. */
#pragma once

#include "state/model/file_stat.h"

struct source_dir;

/* These follow no link, and return 0 or -errno. */
int stat_of(const struct source_dir *source, int fd, struct file_stat *stat);
int stat_in(const struct source_dir *source, int directory, const char *name, struct file_stat *stat);
int stat_at(const struct source_dir *source, const char *place, struct file_stat *stat);

/* `place` is relative to the source, or absolute for an archived file. Returns a descriptor or -errno, and never waits
 * for a pipe's writer. */
int open_to_read(const struct source_dir *source, const char *place);
