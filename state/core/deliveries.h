/* Making and storing deliveries. Whatever follows from a change of stage follows here, once.
 *
 * D1. A file has at most one head: the delivery whose presence is PRESENCE_CURRENT.
 * D2. An entry leaves the spool only after the ledger has said that nothing needs it. */
#pragma once

#include "state/core/tables.h"

struct deliveries *deliveries_new(void);
void deliveries_free(struct deliveries *deliveries);
void deliveries_after_commit(struct core *core, int code);

static inline bool delivery_get(struct core *core, int64_t number, struct delivery *delivery) {
    return ledger_get(core->ledger, number, delivery, &core->scratch);
}

/* `path` is where the file was found. */
bool delivery_head(struct core *core, const char *path, const struct file_stat *file, struct delivery *head);
/* The version of its file before it, if that is still pending and has its bytes in the file. */
bool delivery_prefix(struct core *core, const struct delivery *delivery, struct delivery *prefix);

/* It has no row until it is saved. */
struct delivery delivery_new(struct core *core, const char *path, const struct file_stat *file, enum origin origin);
void delivery_save(struct core *core, struct delivery *delivery);
/* Enters the stage, and saves it. */
void delivery_move(struct core *core, struct delivery *delivery, enum stage stage, const char *reason);
/* From now on it is also found by that path, whatever endings for compression either has. */
void delivery_file_under(struct core *core, const struct delivery *delivery, const char *path);
/* A load stays known by both paths. The caller saves it. */
void delivery_rename(struct core *core, struct delivery *delivery, const char *path);
/* It turned out to be no delivery, or is too old to matter. */
void delivery_forget(struct core *core, struct delivery *delivery);
/* Its file is no longer where it was, and may yet be found under another name. */
void delivery_lose(struct core *core, struct delivery *delivery);
/* Gives a pending delivery the next number and a new id, and saves it. */
void delivery_renumber(struct core *core, struct delivery *delivery);
/* delivery_renew. Where later rows displace earlier ones, its new bytes also rank after all that has arrived so far. */
void delivery_arrive_anew(struct core *core, struct delivery *delivery);
void delivery_note(struct core *core, const struct delivery *delivery, const char *kind, const char *detail);
/* Sets `due` of a load by whether its file is to be cleaned up, now or later. Returns that. The caller saves it. */
bool delivery_arm_cleanup(struct core *core, struct delivery *delivery);
bool delivery_wants_cleanup(const struct feed *feed, const struct delivery *delivery);

/* A container that this event has saved, or one of whose parts it has. */
struct container_change {
    int64_t number;
    bool is_own;
};
bool deliveries_take_container(struct core *core, struct container_change *change);

/* A batch claims its deliveries, which then count as `loading`. */
struct claim {
    int64_t number;
    bool is_part;
    bool disturbed; /* what the worker reads of it cannot be trusted */
};
void delivery_claim(struct core *core, struct claim *claim);
void delivery_unclaim(struct core *core, struct claim *claim);
/* NULL if it is in no batch. */
struct claim *delivery_claimed(const struct core *core, int64_t number);
void delivery_disturb(struct core *core, int64_t number);

/* For a small file the ledger costs as much as the load. So a single `load` hands small new files from its listing
 * straight to a batch, and writes each row once, with its outcome. If it dies first, the next listing finds them. */
struct unsaved {
    struct feed *feed;
    GPtrArray *deliveries; /* ready, in order of number; NULL for none */
    struct arena arena;    /* has them */
};
/* Saves a ready delivery, unless it can wait for its batch. */
void delivery_save_lazily(struct core *core, struct delivery *delivery);
/* Whether this run has already kept a delivery of this file from the ledger. */
bool deliveries_skipped(const struct core *core, const struct file_stat *file);
/* Whether it is certain that the ledger has no other delivery with its stem. */
bool delivery_is_alone(const struct core *core, const struct delivery *delivery);
/* Whether they fill a batch, which is sure to start. The listing then rests, since more would all need rows. */
bool deliveries_fill_batch(const struct core *core);
/* Hands over those of a feed. Each counts as outstanding until it is saved or forgotten. */
struct unsaved deliveries_take_unsaved(struct core *core, const struct feed *feed);
/* Saves those that no batch has, and keeps no more from the ledger. */
void deliveries_save_all(struct core *core);
struct tally deliveries_unsaved(const struct core *core);

/* Its entry in the spool, if it has one, is no longer needed. The caller saves it. */
void delivery_release_spool(struct core *core, struct delivery *delivery);
/* Its entry was made under another id, and has to be found to be its. */
void spool_assign(struct core *core, const struct delivery *delivery);
void spool_discard(struct core *core, const char *name);
/* An entry that is being made or removed is not to be judged. */
void spool_set_busy(struct core *core, const char *name, bool is_busy);
bool spool_is_busy(const struct core *core, const char *name);
/* Discards an entry, and finds its delivery, if that is withdrawn. */
bool spool_give_up(struct core *core, const char *name, struct delivery *delivery);
/* A discarded version that was not whole stays in the spool until its path has loaded one that is no shorter. */
void spool_keep_partial(struct core *core, const struct delivery *partial);
void spool_drop_partials(struct core *core, const struct delivery *loaded);

/* The mount is to forget what it knows of a path. */
void path_invalidate(struct core *core, const char *path);
/* Hands over the entries to remove and the paths to invalidate. */
void deliveries_take_errands(struct core *core, GPtrArray **trash, GPtrArray **stale_paths);
bool deliveries_have_errands(const struct core *core);
