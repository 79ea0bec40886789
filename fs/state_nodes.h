/* `.state` as nodes. They are in the same table as the others, on a device of their own. The kernel caches nothing of
 * them, so every step of a path comes here and is checked against the caller. */
#pragma once

#include "fs/handle.h"

bool location_is_state(const struct location *at);

/* `parent` is the root, for `.state` itself, or a directory within it. */
MUST_CHECK int state_node_look_up(fuse_req_t request, const struct location *parent, const char *name,
                                  struct fuse_entry_param *entry);
MUST_CHECK int state_node_stat(fuse_req_t request, const struct location *at, struct stat *st);
MUST_CHECK int state_node_open(fuse_req_t request, const struct location *at, struct fuse_file_info *info);
/* Before each read, under the handle's lock: opens anew what an earlier keeper had opened. */
MUST_CHECK int state_node_resume(struct zone *zone, struct handle *handle, int64_t position);

/* The inode number and type of a path that starts with `.state`. */
struct stat state_node_identity(const char *path, bool directory);
