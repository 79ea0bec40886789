/* Deliveries and their timelines in the ledger. A function that finds one puts its strings in `arena`. */
#pragma once

#include "state/ledger/ledger.h"
#include "state/model/delivery.h"

bool ledger_get(struct ledger *ledger, int64_t number, struct delivery *delivery, struct arena *arena);
/* Replaces `delivery` by the one with the next higher number. */
bool ledger_get_next(struct ledger *ledger, struct delivery *delivery, struct arena *arena);
/* For `status`, it also notes whether the table of a new load has the same content from another path. */
void ledger_put(struct ledger *ledger, struct delivery *delivery);
/* With its timeline. */
void ledger_erase(struct ledger *ledger, struct delivery *delivery);
/* Gives a stored delivery another number, and everything that refers to it too. The caller stores it. */
void ledger_renumber(struct ledger *ledger, struct delivery *delivery, int64_t number);
int64_t ledger_last_number(struct ledger *ledger);
/* The numbers of the deliveries that have changed or gone since the last call, or have come below the last one that
 * there was then. NULL if they are not known. The caller frees the array. */
GArray *ledger_take_changes(struct ledger *ledger);
void ledger_note(struct ledger *ledger, int64_t number, int64_t time, const char *kind, const char *detail);

/* Its file is now in a folder that feeds the table at `location`. NULL: that is its own, or no longer matters. */
void ledger_note_moved(struct ledger *ledger, int64_t number, const char *location);
/* Whether it has loaded, and that other table has rows. */
bool ledger_is_misplaced(struct ledger *ledger, int64_t number);

void ledger_add_alias(struct ledger *ledger, int64_t key, int64_t number);
void ledger_drop_alias(struct ledger *ledger, int64_t key, int64_t number);

/* Which deliveries a search may find. It finds the one with the highest number. */
struct search {
    stage_set stages;
    int64_t before; /* a number; 0 for any */
    int64_t table;  /* 0 for any */
};

bool ledger_head(struct ledger *ledger, const struct file_stat *file, struct delivery *head, struct arena *arena);
bool ledger_last_of_file(struct ledger *ledger, const struct file_stat *file, struct search search,
                         struct delivery *found, struct arena *arena);
bool ledger_last_at(struct ledger *ledger, const char *path, struct search search, struct delivery *found,
                    struct arena *arena);
bool ledger_last_aliased(struct ledger *ledger, int64_t key, struct search search, struct delivery *found,
                         struct arena *arena);
bool ledger_first_of_job(struct ledger *ledger, int64_t job, struct delivery *found, struct arena *arena);
/* Replaces `part` by the container's next one. Start with a zeroed one. */
bool ledger_next_part(struct ledger *ledger, int64_t container, struct delivery *part, struct arena *arena);
/* Whether one of its parts is on the agenda in one of these states: pending, or due for clean-up. */
bool ledger_has_part(struct ledger *ledger, int64_t container, unsigned states);
/* The first load of a table with this content. */
int64_t ledger_with_content(struct ledger *ledger, int64_t table, const struct load_mark *mark);
/* A quick way to see that nothing else will be found: whether another delivery has its stem, its inode or its key. */
bool ledger_mentions(struct ledger *ledger, const struct delivery *delivery, const char *stem, int64_t file_key);
/* Whether a producer has overwritten or removed the file since that version of it. */
bool ledger_was_destroyed(struct ledger *ledger, const struct delivery *version);

/* A walk through one queue of the agenda (schema.h), in order of `due` and number. Rows may change on the way. */
struct agenda {
    enum delivery_state state;
    int64_t queue;
    int64_t until;       /* the greatest `due`; 0 for any */
    int64_t due, number; /* of the last one given; start at 0 */
};
bool ledger_next(struct ledger *ledger, struct agenda *agenda, struct delivery *delivery, struct arena *arena);
/* The least `due` in a queue, or 0. */
int64_t ledger_first_due(struct ledger *ledger, enum delivery_state state, int64_t queue);
bool ledger_queues_before(struct ledger *ledger, enum delivery_state state, int64_t queue, int64_t number);

/* A walk through the paths that start with `prefix`, in order of path and number. Start with only `path` set to it. */
bool ledger_next_under(struct ledger *ledger, const char *prefix, stage_set stages, struct delivery *delivery,
                       struct arena *arena);
/* Of waiting and ready deliveries. */
struct tally ledger_outstanding(struct ledger *ledger);
