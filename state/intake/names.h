/* Unlinks, renames, links and changes of attributes through the mount, and the commands of `landfs run`. */
#pragma once

#include "state/intake/loss.h"

/* A regular file is about to lose a name. `successor` is the file that takes it, or NULL. Once the orders of `loss`
 * have been carried out and recorded, the system call follows, and then one of the next two. */
void core_name_will_go(struct core *core, const char *path, const struct file_stat *file,
                       const struct file_stat *successor, struct loss *loss);
void core_name_went(struct core *core, const char *path, const struct file_stat *file, bool was_replaced,
                    const struct loss *loss);
void core_name_stayed(struct core *core, const struct file_stat *file, const struct loss *loss);

/* Whether overwriting the closed file would first need a copy of it in the spool. */
bool core_file_needs_saving(struct core *core, const char *path, const struct file_stat *file);

/* Around the rename of a regular file. */
void core_file_will_move(struct core *core, const char *from, const char *to, const struct file_stat *file);
/* After any rename. `to` is where the entry is now. */
void core_renamed(struct core *core, const char *from, const char *to, bool exchanged);

/* Before a change of attributes, or a link: afterwards a change that was made underneath could not be told from it. */
void core_file_will_be_touched(struct core *core, const char *path);
void core_file_touched(struct core *core, const char *path, bool is_new_name);

/* `job` is 0 for a new one. Returns its id. */
int64_t core_job_began(struct core *core, int64_t job, const char *command);
/* `failure` is NULL if it succeeded. */
void core_job_ended(struct core *core, int64_t job, const char *failure);
