/* A producer is about to destroy the bytes of a file. The core plans which versions go to the spool first; whoever runs
 * it carries out those orders, without the lock if they are copies; and the core then records them.
 *
 * S1. No byte of an owed version changes before that version is in the spool.
 * S2. If the ledger cannot be read, the file counts as owed. The rule for what is new sorts it out later. */
#pragma once

#include "state/core/deliveries.h"
#include "state/model/spool_entry.h"

enum loss_kind {
    LOSS_OVERWRITE, /* in place, in whole or in part */
    LOSS_DELETE,
    LOSS_REPLACE, /* another file takes its name */
};

/* A zeroed one has nothing to do. */
struct loss {
    struct spool_order *orders; /* the longest version first; NULL for none */
    size_t count;
    struct arena strings;
};

void loss_clear(struct loss *loss);
#define AUTO_LOSS __attribute__((cleanup(loss_clear))) struct loss

/* `is_edit`: the next version is made from this one, which need not load if it is still settling. */
void loss_plan(struct core *core, const char *path, const struct file_stat *file, enum loss_kind kind, bool is_edit,
               struct loss *loss);
/* Adds an order that keeps a deleted log within reach while it is open. */
void loss_plan_open_log(struct core *core, const char *path, const struct file_stat *file, struct loss *loss);
/* The first error of an order: the bytes must then not be destroyed. */
int loss_fault(const struct loss *loss);
/* Returns that. */
MUST_CHECK int loss_record(struct core *core, struct loss *loss);
/* It has happened. The deliveries from the number `spared` on have the new bytes; 0 for none. */
void loss_apply(struct core *core, const struct file_stat *file, enum loss_kind kind, int64_t spared);
/* If the ledger fails, its rows go on describing bytes that are gone. So each event applies again the overwrites that
 * no commit has recorded. */
void losses_before_event(struct core *core);
void losses_after_commit(struct core *core, int code);
/* The file stays after all, and a link to it in the spool would change with it. */
void loss_undo(struct core *core, const struct file_stat *file);

/* An entry was found in the spool. `entry` has only its name if it has no note. `stat` is the entry's own. */
void core_found_in_spool(struct core *core, const struct spool_entry *entry, const struct file_stat *stat);
/* Decides on a version that was deleted while it settled, once that time is up. */
void loss_weigh_successor(struct core *core, struct delivery *delivery);
