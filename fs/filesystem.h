/* The mount over a keeper's source. It passes every operation to the directory underneath, and tells the keeper what
 * the writers did. Call these from one thread. */
#pragma once

#include "fs/channel.h"
#include "state/control/control.h"

struct filesystem;

/* Mounts, or takes over the mount whose descriptors are in `kept`. Those of a new mount are added there, and given to
 * the holder. It serves from threads that inherit the caller's signal mask. Call it before control_start. */
MUST_CHECK int filesystem_start(struct control *control, const char *bronze, int channel, GHashTable *kept,
                                struct filesystem **filesystem, struct error *err);
/* Whether another keeper could carry on after a crash of this one. */
bool filesystem_survives_crash(const struct filesystem *filesystem);
/* Becomes readable when somebody has unmounted it, and the last program has left. */
int filesystem_ended_fd(const struct filesystem *filesystem);
bool filesystem_has_ended(const struct filesystem *filesystem);
/* After the keeper's settings have changed. */
void filesystem_reconfigure(struct filesystem *filesystem);
/* MESSAGE_RESTARTED, for `landfs restart` to fetch. */
void filesystem_note_restart(struct filesystem *filesystem, const struct message *outcome);

/* After control_stop: answers the requests that have been taken, and leaves the rest to the next keeper. The process
 * must end without another call. */
void filesystem_hand_over(struct filesystem *filesystem);

/* Gives new users the plain directory back. Programs that are inside go on being served. */
void filesystem_detach(struct filesystem *filesystem);
bool filesystem_has_writers(struct filesystem *filesystem);
/* After control_stop: goes on without the keeper and the holder. Files that are open for writing become incomplete. */
void filesystem_leave_keeper(struct filesystem *filesystem);
/* Call filesystem_leave_keeper first. */
void filesystem_free(struct filesystem *filesystem);
