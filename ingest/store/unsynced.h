/* The files and folders of a local store that are written but not yet durable. Syncing them together lets a journalling
 * filesystem commit once for all of them. Any number of threads may share one. */
#pragma once

#include "base/buf.h"

struct unsynced;

struct unsynced *unsynced_new(const char *root);
void unsynced_free(struct unsynced *unsynced);

/* Creates the file for writing, and whatever is missing of its folders. Returns the descriptor, or -EEXIST. */
MUST_CHECK int unsynced_create(struct unsynced *unsynced, const char *path, struct error *err);
/* Takes `fd`. Unless `with_name`, only the content matters: the file is to get another name. */
MUST_CHECK int unsynced_add(struct unsynced *unsynced, int fd, const char *path, bool with_name, struct error *err);
/* For a file that is being deleted. */
void unsynced_forget(struct unsynced *unsynced, const char *path);
MUST_CHECK int unsynced_flush(struct unsynced *unsynced, struct error *err);

/* Makes the name of `path` in its folder durable. */
MUST_CHECK int sync_name(const char *path, struct error *err);
