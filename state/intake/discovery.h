/* Finding what arrived, changed or left unseen: by a listing, or by events.
 *
 * F1. An object cannot change. Each version of a key is a file of its own, as if renamed over the last.
 * F2. An event only says where to look, so one that is late, repeated or false does no harm.
 * F3. An event is acknowledged only once the ledger has its object. */
#pragma once

#include "state/core/context.h"
#include "state/core/task.h"

struct discovery *discovery_new(void);
void discovery_free(struct discovery *discovery);

/* Each gives the task if it is due; otherwise NULL, after it has said when to ask again. */
struct task *discovery_next_listing(struct core *core);
struct task *discovery_next_events(struct core *core);

/* What a listing has found. False: it should stop. */
bool core_found(struct core *core, const struct found_file *files, size_t count);
/* An event of a directory names this path. The first takes in the file that is there. The second looks again at what
 * is pending under that name, which may have been closed or removed; if it returns false, a load is in the way, and
 * both are to be called again soon. */
void core_heard_of(struct core *core, const char *path);
bool core_review_path(struct core *core, const char *path);
/* Why the last listing was not whole; or 0. */
int discovery_problem(const struct core *core, struct error *err);

struct found_file file_of_object(const struct found_object *object);
/* A job that needs no table, with its strings in `arena`. */
struct job source_job(const struct core *core, const struct options *options, enum job_kind kind, struct arena *arena);
