/* The mount over a keeper's source. It passes every operation to the directory underneath, and tells the keeper what
 * the writers did. Call these from one thread. */
#pragma once

#include "state/control/control.h"

struct filesystem;

/* Mounts, and serves from threads that inherit the caller's signal mask. Call it before control_start. */
MUST_CHECK int filesystem_start(struct control *control, const char *bronze, struct filesystem **filesystem,
                                struct error *err);
/* Becomes readable when somebody has unmounted it. */
int filesystem_ended_fd(const struct filesystem *filesystem);

/* Gives new users the plain directory back. Files that are open go on being served. */
void filesystem_detach(struct filesystem *filesystem);
bool filesystem_has_writers(struct filesystem *filesystem);
/* After control_stop. Files that are still open for writing become incomplete, and their users get errors. */
void filesystem_stop(struct filesystem *filesystem);
