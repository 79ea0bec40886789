/* Takes chosen rows out of the table, by rewriting the files that hold them.
 *
 * What becomes of a file depends on that file alone. So after a lost race only the files that are new are read: a
 * compaction or another merge may have moved the rows there. */
#pragma once

#include "ingest/delta/change/marks.h"

/* What a chooser wants to remember of a file for as long as that is live. */
struct file_note {
    size_t subject;
    int64_t rows;
    bool is_foreign; /* see has_foreign_rows */
};

struct row_choice {
    struct row_marks marks; /* shared by the choosers, in their order */
    GArray *notes;          /* struct file_note: this chooser's */
    bool must_rewrite;      /* even with no row marked */
};

struct chooser {
    /* Several threads call it at once. NULL for no chooser. */
    int (*choose)(void *context, const struct live_file *file, struct row_choice *choice, struct error *err);
    void *context;
};

enum { MAX_CHOOSERS = 2 };

struct removal_settings {
    struct chooser choosers[MAX_CHOOSERS];
    struct delta_progress progress;
    bool writes_nothing;
    bool writes_no_changes; /* to the change data feed */
};

struct row_removal *removal_new(struct delta_table *table, const struct removal_settings *settings);
/* `discard`: it is certain that nothing was committed, so the files that it wrote can go. */
void removal_free(struct row_removal *removal, bool discard);

/* Catches up with the table as it now is, which must track its files. The functions below tell what it found. */
MUST_CHECK int removal_prepare(struct row_removal *removal, struct error *err);
/* That chooser's notes on all live files. The caller unrefs the array. */
GArray *removal_notes(const struct row_removal *removal, size_t chooser);

struct removal_totals {
    int64_t rows, files;
};
struct removal_totals removal_totals(const struct row_removal *removal);
/* Returns whether any of the actions is for the change data feed. */
bool removal_append_actions(const struct row_removal *removal, struct buf *actions);
