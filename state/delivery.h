/* Making deliveries, changing their state, and following a file's versions.
 *
 * D1. Among the rows that hold an inode, the newest is the file's head. Older ones hold it only while they are owed.
 * D2. `earlier` leads to the version whose bytes this one is compared with, and never round in a circle.
 * D3. A delivery is not loaded while one that `earlier` leads to is still owed. */
#pragma once

#include "state/core.h"

enum { DELIVERY_ID_SIZE = 32 };

/* 0 if it is not the id of a delivery. */
int64_t delivery_number_of(const char *id);
/* For sorting and searching arrays of int64_t. */
int compare_numbers(const void *a, const void *b);
/* Rises with every call, and with time. */
int64_t keeper_next_number(struct keeper *keeper);

static inline bool delivery_get(struct keeper *keeper, int64_t number, struct delivery *delivery) {
    return ledger_get(keeper->ledger, number, delivery, &keeper->scratch);
}

/* Where its bytes are, unless they are spooled: relative to the source, or absolute for an archived file. */
static inline const char *delivery_place(const struct delivery *delivery) {
    return delivery->location ? delivery->location : delivery->path;
}

bool delivery_head(struct keeper *keeper, const char *path, const struct facts *file, struct delivery *head);

/* A row that is not stored yet, and that nothing refers to. */
struct delivery delivery_blank(struct keeper *keeper, const char *path, const struct facts *file);
/* The next version of a file, which becomes its path's latest; the caller stores it. `head` is NULL for a new file. */
struct delivery delivery_begin(struct keeper *keeper, const char *path, const struct facts *file,
                               struct delivery *head);
/* The file has changed, so what was concluded from its old bytes no longer holds. */
void delivery_renew(struct delivery *delivery);

/* The only ways in which a state changes. These store the row. */
void delivery_move(struct keeper *keeper, struct delivery *delivery, enum delivery_state state, const char *reason);
void delivery_hold(struct keeper *keeper, struct delivery *delivery, int64_t queue, int64_t due, const char *reason);
/* Makes it ready, and does not store it. */
void delivery_queue(struct keeper *keeper, struct delivery *delivery);
/* It turned out to be no delivery. */
void delivery_forget(struct keeper *keeper, struct delivery *delivery);
/* Its file is no longer where it was, and may yet be found under another name. */
void delivery_vanish(struct keeper *keeper, struct delivery *delivery);

/* Whether `goal` is that delivery, or is reached from it through `earlier`. */
bool delivery_leads_to(struct keeper *keeper, int64_t number, int64_t goal);

enum lineage { LINEAGE_NONE, LINEAGE_LOADED, LINEAGE_PENDING };
/* The last version before this one that reached the table, if no owed one comes between. */
enum lineage delivery_previous(struct keeper *keeper, const struct delivery *delivery, struct delivery *previous);
/* Where the ledger knows `previous` only from a manifest, guesses whether `delivery` is the same file. */
void delivery_relate(struct delivery *delivery, const struct delivery *previous);
/* Adds to `numbers` the committed deliveries whose rows make up the file as `last` left it. If it has
 * moved between folders, they may be in several tables. */
void delivery_parts(struct keeper *keeper, const struct delivery *last, GArray *numbers);
