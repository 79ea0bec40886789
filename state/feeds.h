/* The keeper's tables and feeds. */
#pragma once

#include "state/core.h"

void feeds_load(struct keeper *keeper);
/* After the rules have changed. */
void feeds_configure(struct keeper *keeper);
/* Writes them all, and the facts about the source. */
void feeds_save(struct keeper *keeper);
void feeds_free(struct keeper *keeper);

/* NULL for 0. */
struct feed *feed_numbered(const struct keeper *keeper, int64_t number);
struct target *target_numbered(const struct keeper *keeper, int64_t number);
/* These make it if need be. */
MUST_CHECK int feed_for_path(struct keeper *keeper, const struct route *route, const char *path, struct feed **feed,
                             struct error *err);
MUST_CHECK int feed_with_settings(struct keeper *keeper, const struct feed *plain, const char *const *settings,
                                  struct feed **feed, struct error *err);
struct feed *feed_for_section(struct keeper *keeper, const struct target *target, const char *section);
/* Whether enough has become ready for a whole batch. */
bool feed_is_full(const struct feed *feed);
void feed_offer(struct keeper *keeper, struct feed *feed);

bool target_has_ready(const struct keeper *keeper, const struct target *target);
/* The job's fields that say which table, source and options, with the strings in `arena`. */
struct job target_job(const struct keeper *keeper, const struct target *target, const struct feed *feed,
                      enum job_kind kind, struct arena *arena);
/* NULL clears it. A new one is announced. */
void target_set_problem(struct keeper *keeper, struct target *target, const char *problem, bool paused);
/* The ledger is new, and the manifests must fill it. */
void targets_forget_progress(struct keeper *keeper);
