/* Decides, for a delivery that is not owed yet, whether it is ignored, incomplete, waiting or ready. */
#pragma once

#include "state/core/deliveries.h"
#include "state/core/journal.h"

enum occasion {
    OCCASION_ANY,
    OCCASION_FLUSH, /* a close() that may not be the last: at best it settles */
    OCCASION_LOSS,  /* a writer that has changed nothing yet is about to destroy it, and does not count */
};

/* Puts it in the stage that it should be in, and does not save it. False if it is a marker, and so no delivery. */
bool readiness_assess(struct core *core, struct delivery *delivery, enum occasion occasion);
/* Assesses it, and then saves or forgets it. */
void readiness_decide(struct core *core, struct delivery *delivery);
/* The same for one that may be in its right stage already, or that the worker refused: it is written only if the
 * settings, its marker or the history of loads have given it another. */
void readiness_review(struct core *core, struct delivery *delivery);
/* Whether something has come to light against a ready delivery. If so, it has been decided anew. */
bool readiness_objects(struct core *core, struct delivery *delivery);
/* Before a closed file is opened or renamed: what has settled is owed as it is, even if no timer has said so yet. */
void readiness_catch_up(struct core *core, const char *path, const struct file_stat *file);
/* Reviews the deliveries that this file may be the marker of. */
void readiness_marker_arrived(struct core *core, const char *path);

/* Gives it the feed of its path. */
MUST_CHECK int readiness_route(struct core *core, struct delivery *delivery, const struct route *route,
                               struct error *err);
/* Has the journal keep what the ledger must not be the only one to know of a closed file. */
void readiness_keep_note(struct core *core, const struct delivery *delivery);
/* An append may complete a line that a failed job cut, as a resumed download does. It does nothing about whole ones. */
enum doubt doubt_of_failed_job(struct core *core, const struct delivery *delivery);
/* See `glimpse` of struct delivery. */
int64_t readiness_glimpse(struct core *core, const char *place, const struct file_stat *file);
