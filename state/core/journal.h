/* What the ledger must not be the only one to know of files that have not loaded: which are open, which were cut off,
 * and how they came about. It also says how far closed files are known to be on disk. It is a file of fixed size in the
 * source's private folder, so it outlasts the ledger and works on a full disk. Only a mount adds to it.
 *
 * J1. From its first change until its release, a file has a slot here or a row that puts it in doubt.
 * J2. A slot that an earlier run left open is evidence against its file, unless a handle of that file is taken over. */
#pragma once

#include "state/core/context.h"

enum { JOURNAL_SLOTS = 2000, BOOT_ID_SIZE = 40 };
/* While files are open the journal says this often that their mount still runs. */
#define JOURNAL_HEARTBEAT (500 * G_TIME_SPAN_MILLISECOND)

/* The file's bytes. Times are on the wall clock. Format 1 ends after `slots`, and zeros stand for the rest. */
struct journal_image {
    char boot_id[BOOT_ID_SIZE]; /* of the machine while a mount runs; empty once it has ended with all on disk */
    int64_t horizon;            /* what was closed before this is on disk */
    int64_t cut_from, cut_to;   /* a file that last changed between these may have lost bytes */
    struct journal_slot {
        int64_t inode, born; /* inode 0: free */
        int64_t open_at;     /* 0 if closed; when it was opened; or, negated, until when an earlier run had it open */
        int64_t size;
    } slots[JOURNAL_SLOTS];
    int64_t heartbeat;
    int64_t heartbeat_origin; /* the wall clock less the monotonic one at that time, which shows a later step */
    struct journal_detail {
        int64_t changed; /* of an open file before it was written to; 0 if it is new */
        int64_t source, job;
        int32_t doubt; /* of a closed file in format 1, this is 0 and means that it was cut off */
        int16_t change, is_format_2;
    } details[JOURNAL_SLOTS];
    int64_t numbers_end; /* no delivery has been given a higher number */
};

struct boot {
    const char *id;
    int64_t time;
};

/* Takes `image`, which is NULL where there is no journal. */
struct journal *journal_new(const struct core *core, struct journal_image *image, struct boot boot);
void journal_free(struct journal *journal);
/* As the mount ends. `is_synced`: every file that was closed is on disk. */
void journal_end(const struct core *core, bool is_synced);

struct journal_note {
    enum doubt doubt;
    const char *evidence;
    enum change change;
    int64_t source, job;
};

/* What it says of a version of a file that no writer of this run has open. */
struct journal_note journal_recall(const struct core *core, const struct file_stat *file, enum extent extent);
/* The file is about to change. False if there is no room, or the journal cannot be written. */
bool journal_enter(const struct core *core, const struct file_stat *file, bool is_new, struct journal_note note);
/* The same for a file that an earlier run had open. Returns what that run had noted. */
struct journal_note journal_take_over(const struct core *core, const struct file_stat *file);
/* Keeps what has to outlast the ledger of a closed file, in place of whatever was kept before. */
void journal_keep(const struct core *core, const struct file_stat *file, struct journal_note note);
void journal_forget(const struct core *core, const struct file_stat *file);
/* Unless its note is of a longer version, which the ledger has missed. */
void journal_forget_loaded(const struct core *core, const struct file_stat *version);
void journal_end_job(const struct core *core, int64_t job, bool failed);
/* Sets aside the numbers that the next event may give out, so that no later run gives out a lower one. */
void journal_reserve_numbers(const struct core *core);
/* Returns whether any file is open, and so needs another. */
bool journal_beat(const struct core *core);

bool journal_follows_power_cut(const struct journal *journal);
/* Whether the last run ended without making sure that its files were on disk. */
bool journal_was_unsynced(const struct journal *journal);
/* Whether a file that was closed at this time may not be on disk yet. */
bool journal_awaits_sync(const struct journal *journal, int64_t close_time);
void journal_set_horizon(const struct core *core, int64_t time);
/* After a listing whose results are durable: keeps only the slots for which `is_needed` says so. */
void journal_review(struct core *core, bool (*is_needed)(struct core *core, const struct file_stat *file));
