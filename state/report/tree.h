/* The `.state` directory, as paths relative to it ("" is the directory itself). Any thread may call these. They read
 * the ledger, so they may take a while, but never hold up its writer. Each returns -errno alone: the caller is a system
 * call. A file may change at any moment: serve files with direct I/O, and cache nothing. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

/* Left out of listings: how verbs reach the keeper. */
#define CONTROL_ENTRY "control"

struct state_tree;
struct keeper;

/* `address` is the text of CONTROL_ENTRY. `needs_tending` asks for a call of state_tree_tend. */
struct state_tree *state_tree_new(struct keeper *keeper, const char *address, void (*needs_tending)(void *context),
                                  void *context);
void state_tree_free(struct state_tree *tree);
/* Copies out the snapshots of slow readers, so that the ledger can let go of them. True if it is to be called again in
 * a second or so. */
bool state_tree_tend(struct state_tree *tree);

struct state_entry {
    bool directory;
    int64_t modified;
};

MUST_CHECK int state_tree_stat(struct state_tree *tree, const char *path, struct state_entry *entry);

/* The size to show for a path that is being looked up. Programs such as DuckDB, tail and rsync rely on it, so it is
 * that of a snapshot, and takes as long as reading the file. */
MUST_CHECK int64_t state_tree_measure(struct state_tree *tree, const char *path);

/* An open directory, or an open file: one consistent snapshot, produced as it is read. One thread's at a time. */
struct state_handle;
/* Given the `size` from state_tree_measure, it opens the very snapshot that was measured. */
MUST_CHECK int state_tree_open(struct state_tree *tree, const char *path, int64_t size, struct state_handle **handle);
void state_handle_close(struct state_handle *handle);

/* Fills all of `out` unless the file ends, and returns how much. */
MUST_CHECK ssize_t state_handle_read(struct state_handle *handle, int64_t offset, void *out, size_t size);

/* Returns false if it had no room for this entry, which ends the call. */
typedef bool state_lister(void *context, const char *name, const struct state_entry *entry, int64_t next_position);
/* Gives a directory's entries from `position` on (0 is the first), without "." and "..". */
MUST_CHECK int state_handle_list(struct state_handle *handle, int64_t position, state_lister *add, void *context);
