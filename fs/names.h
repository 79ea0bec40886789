/* A rename that the last keeper died in. */
#pragma once

#include "fs/zone.h"

/* If it was made underneath, brings the nodes into line and returns true. */
bool names_finish_rename(struct zone *zone, struct intent_record *intent);
/* Then, once the keeper knows the open files: tells it of the new names. */
void names_announce_rename(struct zone *zone, const struct intent_record *rename);
