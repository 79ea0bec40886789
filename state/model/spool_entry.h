/* The spool keeps the bytes of versions whose files were overwritten or deleted before they had loaded. Each entry has
 * a note beside it, from which its delivery can be made again if the ledger is lost. */
#pragma once

#include "state/keeper.h"
#include "state/model/delivery.h"

#define SPOOL_DIRECTORY "spool"
#define SPOOL_PATH PRIVATE_DIRECTORY "/" SPOOL_DIRECTORY "/"
/* Starts the name of a file that clean-up has taken out of the source, and is about to delete. */
#define DOOMED_PREFIX "doomed-"

/* Stored: never change these numbers. */
enum spool_purpose {
    SPOOL_VERSION,
    SPOOL_UNSETTLED, /* see STAGE_AWAITS_SUCCESSOR */
    SPOOL_OPEN_LOG,  /* a deleted log that is still written to: all that the entry holds is owed */
};

/* Its strings are borrowed. */
struct spool_entry {
    const char *name;
    /* The note. */
    const char *id, *path;
    const char *table; /* the location of the table that it was routed to, or "" */
    const char *evidence;
    struct file_stat file; /* of the version; an inode of 0 is unknown */
    enum spool_purpose purpose;
    enum origin origin;
    enum change change;
    enum extent extent;
    enum doubt doubt;
    int64_t source;
};

/* Asks for an entry to be made. */
struct spool_order {
    struct spool_entry entry;
    bool needs_copy;  /* the file is about to change, so a link will not do */
    bool needs_sync;  /* the version was on disk, so the entry and its note must be before the file changes */
    bool is_presumed; /* the ledger has no such version */
    /* The answer: 0 or -errno. -ESTALE: the file is shorter than the version, so there is nothing left to keep. */
    int code;
    enum storage storage;
};

static inline const char *spool_name_of(const struct delivery *delivery) {
    return delivery->location + strlen(SPOOL_PATH);
}
