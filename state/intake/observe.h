/* Bringing the ledger into line with a file that nobody saw change, and following a file through its names. */
#pragma once

#include "state/core/deliveries.h"

/* A regular file is at this path. True if that is news to the ledger. A file that is open through the mount is left to
 * its release. */
bool observe_file(struct core *core, const char *path, const struct file_stat *file);
/* The same whether it is open or not. */
bool observe_closed_file(struct core *core, const char *path, const struct file_stat *file);
/* The same for a file that a listing found, which need not be saved at once. */
bool observe_listed_file(struct core *core, const char *path, const struct file_stat *file);
/* The same, but only for a file that the ledger knows otherwise. */
void observe_known_file(struct core *core, const char *path, const struct file_stat *file);
/* Only its times or its owner have changed, as the mount saw. */
void observe_attributes(struct core *core, const char *path, const struct file_stat *file);
/* The mount saw it renamed. */
void observe_rename(struct core *core, const char *from, const char *to, const struct file_stat *file);
/* Looks at the file of a pending delivery, and then reviews it. */
void observe_again(struct core *core, struct delivery *delivery);

/* The file of `head` has a new version, which begins with its bytes unless `presence` says otherwise. */
void observe_supersede(struct core *core, struct delivery *head, enum presence presence);
/* Nothing vouches any more for the bytes of the versions before it. Whatever is left of them loads with it.
 * Returns how the first of those bytes came about. */
enum change observe_discard_prefixes(struct core *core, const struct delivery *head);
/* A copy of a file that is incomplete or left out is so too, however it is packed. `original` may be NULL. */
void observe_inherit(struct core *core, struct delivery *copy, const struct delivery *original);

/* The rows of a renamed folder follow it in the background, and until then a file may seem to have left. */
struct moves *moves_new(void);
void moves_free(struct moves *moves);
void moves_add(struct core *core, const char *from, const char *to);
bool moves_pending(const struct core *core);
/* Follows one slice of them. */
void moves_advance(struct core *core);
