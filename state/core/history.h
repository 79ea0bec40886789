/* The history of loads, and which of them a file is related to (docs/deliveries.md, "Whether a file is new").
 *
 * H1. A load is filed by what its manifest says. So a ledger that was rebuilt finds what the lost one would have.
 * H2. Names, inodes and times only propose loads. The content decides: see base/rule.h. */
#pragma once

#include "state/core/deliveries.h"

enum { MAX_RELATED = 24, MAX_COPIES_OF_COPIES = 8 };

struct relations {
    size_t count;
    struct related_load loads[MAX_RELATED]; /* their strings are in the scratch arena */
    int64_t seen_again;                     /* the load that the file seems to be, unchanged; or 0 */
    int64_t previous;                       /* the load whose header it may lack; or 0 */
    struct load_mark previous_mark;
    bool previous_left; /* its file had left the path, so the producer may have gone on without a header */
    bool may_resume;
    bool has_own_load;   /* loads[0] is of the same file */
    bool is_append;      /* a mount saw nothing but appends since loads[0] */
    bool continues_path; /* all of its records are new, and follow those of `previous` */
};

/* The earlier versions of its path that go before a delivery in its batch. */
struct predecessors {
    int64_t first;      /* the number of the oldest; 0 if there are none */
    bool end_with_file; /* the latest is of the delivery's own file */
    const char *path;   /* of the latest */
    int64_t modified;   /* the same */
    bool are_ruled_out; /* in the ledger too: ledger_mentions has just found nothing */
};

void history_relate(struct core *core, const struct delivery *delivery, struct predecessors predecessors,
                    struct relations *relations);
/* Whether a file that a listing found is, by its identity, size and time, one that has loaded already. */
bool history_has_seen(struct core *core, const struct delivery *delivery);

/* Whether a file that is being written may be a rotated copy in the making. Its first lines say nothing of the rest. */
bool history_suggests_copy(struct core *core, const char *path, const struct file_stat *file);

/* Files a load that has just been given its outcome. `alias` is the manifest's. The caller saves it. */
void history_file(struct core *core, struct delivery *load, int64_t alias);

/* The last delivery under a stem, or of a file. */
bool history_last_named(struct core *core, const char *stem, struct search search, struct delivery *found);
bool history_last_of_file(struct core *core, const struct delivery *delivery, struct search search,
                          struct delivery *found);
/* A compressed copy of what its path held before, which has yet to load. It cannot be compared with a longer version,
 * so it has to go first. */
bool history_older_copy(struct core *core, const struct delivery *delivery, const char *stem, struct delivery *copy);
/* Replaces a load by the last one that appends to it or repeats it. */
void history_chain_end(struct core *core, struct delivery *load);

enum chain_scope {
    CHAIN_OF_FILE,    /* the file as the load left it, unless it only repeats a file that is still there */
    CHAIN_OF_CONTENT, /* all that its content was loaded by, under any name, even if retracted since */
    CHAIN_OF_PATH,    /* as the first, and the earlier files that it went on from without a header */
};
/* Adds the numbers of the loads whose rows those are. Returns why they cannot all be taken out, or NULL. */
const char *history_chain(struct core *core, const struct delivery *load, enum chain_scope scope, GArray *numbers);
/* Whether it is in the table partly through earlier loads that have been taken out since. */
bool history_lost_rows(struct core *core, const struct delivery *load);
