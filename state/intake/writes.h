/* From a file's first writable handle to its last release. These are the events behind state/files.h, which says when
 * each comes. `stat` is of the file at that moment. */
#pragma once

#include "state/core/open_files.h"
#include "state/files.h"
#include "state/intake/loss.h"

struct open_file *core_file_opened(struct core *core, const char *path, const struct file_stat *stat, bool created,
                                   const struct writer *writer);
struct open_file *core_file_reopened(struct core *core, const char *path, const struct file_stat *stat,
                                     const struct writer *writer, const struct file_past *past);

/* All from `offset` on may change. A cut is a truncation, or a hole that is punched. */
struct change_of_bytes {
    int64_t offset;
    bool is_cut;
};
/* First this; then, once the orders of `loss` have been carried out and recorded, the next. */
void core_file_will_change(struct core *core, struct open_file *file, const struct file_stat *stat,
                           struct change_of_bytes change, struct loss *loss);
void core_file_changes(struct core *core, struct open_file *file, const struct file_stat *stat,
                       struct change_of_bytes change);
/* How many of its bytes belong to an earlier version. It needs no lock. */
int64_t core_file_earlier_bytes(const struct open_file *file, const struct file_stat *stat);
/* A handle's writes go unseen from now on. They leave those bytes alone. */
void core_file_bypassed(struct core *core, struct open_file *file, const struct file_stat *stat);

void core_file_suspected(struct core *core, struct open_file *file, const char *evidence);
void core_file_synced(struct core *core, const struct file_stat *stat);
void core_file_flushed(struct core *core, struct open_file *file, const struct file_stat *stat);
/* `stat` is NULL if the file could not be looked at. True if it finished a version. */
bool core_file_released(struct core *core, struct open_file *file, const struct file_stat *stat);

/* Before anything is concluded from an open file: writes may have gone past the keeper. */
void writes_notice_unseen(struct core *core, struct open_file *file, const struct file_stat *stat);
/* Makes the lines that an open log has so far owed. Does nothing for any other file. */
void writes_snapshot(struct core *core, struct open_file *file, const struct file_stat *stat);
/* How often the lines of this path load while it is open; -1 if they do not. `path` may be NULL. */
int64_t writes_tail_of(struct core *core, const char *path);
/* The version that its writer had last opened for reading, or 0. */
int64_t writes_source_of(struct core *core, const struct open_file *file);
/* Shows long-open files as `writing`, and tails those that ask for it. Returns when it is next needed. */
int64_t writes_review(struct core *core);
/* Records them as `writing`, but for those that were flushed in the last `grace`, whose release may be on its way. */
void core_show_open_files(struct core *core, int64_t grace);
