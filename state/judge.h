/* Deciding, for a delivery that is not owed yet, whether it is ignored, incomplete, waiting or ready. */
#pragma once

#include "state/delivery.h"

/* Decides, and stores it. */
void judge(struct keeper *keeper, struct delivery *delivery);
/* The same at a close() that may not be the last: at best it waits. */
void judge_flushed(struct keeper *keeper, struct delivery *delivery);
/* The same after a fresh look at the file, which no mount has watched. It becomes ready no sooner than `earliest`. */
void judge_afresh(struct keeper *keeper, struct delivery *delivery, int64_t earliest);
/* Takes on what a listing found of its file. */
void judge_changed(struct keeper *keeper, struct delivery *delivery, const struct facts *file);
/* A waiting delivery whose time has come is ready, whether or not the scheduler has got to it. True if it was judged.
 */
bool judge_if_due(struct keeper *keeper, struct delivery *delivery);
/* For a file that has not changed: judges it if the rules or its marker have. */
void judge_if_outdated(struct keeper *keeper, struct delivery *delivery);
/* The feed of a listed file that is ready with nothing more to check or remember; else NULL. Stores nothing. */
struct feed *judge_plain(struct keeper *keeper, struct delivery *delivery);
/* Gives it the feed that its path leads to. */
MUST_CHECK int judge_route(struct keeper *keeper, struct delivery *delivery, const struct route *route,
                           struct error *err);
/* A first start that was refused has made files ready before the operator said to leave them out. True if this is one.
 */
bool judge_if_left_out(struct keeper *keeper, struct delivery *delivery, const struct options *options);
