/* The source directory as the keeper holds it: its id, its locks, its private folder and its state directory. */
#pragma once

#include "base/shard.h"
#include "state/keeper.h"

enum { SOURCE_FORMAT = 2 }; /* of all that is in the private folder */

struct source_dir {
    char *path, *label;
    char *destination; /* resolved */
    char *state_directory;
    char *stand_in; /* in a dry run, the folder that takes the place of the state and the private folder */
    char *id;
    int64_t first_start;
    int64_t born; /* the directory and its private folder are no older; if it was copied, that is when. 0 if unknown */
    struct shard shard;
    int fd;         /* -1 for a bucket */
    dev_t device;   /* of `fd` */
    int private_fd; /* -1 if the source is read-only and has no private folder */
    int spool_fd;   /* -1 if there is none, which only a mount cannot do without */
    int state_fd, source_lock, destination_lock;
};

static inline const char *source_dir_ledger_directory(const struct source_dir *source) {
    return source->stand_in ? source->stand_in : source->state_directory;
}

/* Works out the paths, and changes nothing. source_dir_close must follow, whatever it returns. */
MUST_CHECK int source_dir_resolve(struct source_dir *source, const struct keeper_setup *setup, struct error *err);
/* Makes the folders, and takes the locks. */
MUST_CHECK int source_dir_open(struct source_dir *source, const struct keeper_setup *setup, struct error *err);
/* Settles `id` and `first_start`, from the option sourceId, the private folder or what the ledger remembers. */
MUST_CHECK int source_dir_identify(struct source_dir *source, const char *stated_id, const char *ledger_id,
                                   int64_t remembered_start, struct error *err);
/* Keeps `first_start` in the private folder too, so that includeExistingFiles=false outlasts the ledger. */
MUST_CHECK int source_dir_keep_first_start(struct source_dir *source, struct error *err);
/* False if another claimant came first, even before the ledger was lost. True where the private folder cannot tell.
 * It does not wait for the disk: the next function does. */
bool source_dir_claim(const struct source_dir *source, const char *thing, const char *claimant);
/* See note_table and noted_paths in state/core/world.h. */
void source_dir_note_table(const struct source_dir *source, const char *table, const char *path);
char **source_dir_noted_paths(const struct source_dir *source);
void source_dir_sync_claim(const struct source_dir *source, const char *thing);
void source_dir_close(struct source_dir *source);

/* The id that this host took for one table on parting from a clone, or NULL. The caller frees it. */
char *source_dir_id_for(const struct source_dir *source, const char *table);
MUST_CHECK int source_dir_part(const struct source_dir *source, const char *table, char **id, struct error *err);
