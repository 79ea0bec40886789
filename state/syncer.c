#include "state/syncer.h"

#include "base/io.h"
#include "state/spool.h"

#include <unistd.h>

enum {
    CHECKPOINT_PAGES = (8 << 20) / LEDGER_PAGE_SIZE,
    /* Under steady writes a checkpoint never reaches the end of the log, unless they pause. */
    STALLING_PAGES = (32 << 20) / LEDGER_PAGE_SIZE,
    SYNC_AFTER = 30 * G_TIME_SPAN_SECOND, /* by when most files are in their table and need none */
    MOST_SYNCED_SINGLY = 4096,
};

bool syncer_should_checkpoint(const struct keeper *keeper) {
    int pages = ledger_log_pages(keeper->ledger);
    return pages >= (pages < keeper->checkpointed_pages ? 0 : keeper->checkpointed_pages) + CHECKPOINT_PAGES;
}

void syncer_note_closed(struct keeper *keeper, int64_t number) {
    if (keeper->unsynced->len < MOST_SYNCED_SINGLY)
        g_array_append_val(keeper->unsynced, number);
    else
        keeper->sync_everything = true;
    if (keeper->sync_at == NEVER) {
        keeper->sync_at = g_get_real_time() + SYNC_AFTER;
        pthread_cond_signal(&keeper->wake_syncer);
    }
}

bool syncer_will_sync(const struct keeper *keeper, const struct delivery *delivery) {
    return !(delivery->flags & FLAG_LISTED) && delivery->close_time >= keeper->sync_at - SYNC_AFTER;
}

static bool sync_delivery(struct keeper *keeper, int64_t number) {
    struct delivery delivery;
    if (!delivery_get(keeper, number, &delivery) || delivery.commit_time || delivery.state == STATE_WITHDRAWN)
        return true;
    AUTO_FD fd = delivery_open(keeper, &delivery);
    keeper_unlock(keeper);
    bool synced = fd < 0 || fsync(fd) == 0;
    keeper_lock(keeper);
    return synced;
}

static bool has_unloaded_files(struct keeper *keeper) {
    return ledger_outstanding(keeper->ledger).files || ledger_first_due(keeper->ledger, STATE_IGNORED, 0) ||
           ledger_first_due(keeper->ledger, STATE_FAILED, 0) || keeper->needs_repair;
}

bool syncer_sync_files(struct keeper *keeper) {
    g_autoptr(GArray) numbers = keeper->unsynced;
    keeper->unsynced = g_array_new(false, false, sizeof(int64_t));
    bool everything = keeper->sync_everything, synced = true;
    keeper->sync_everything = false;
    keeper->sync_at = NEVER;
    for (size_t i = 0; i < numbers->len && !everything; i++)
        synced &= sync_delivery(keeper, g_array_index(numbers, int64_t, i));
    if (everything && has_unloaded_files(keeper)) {
        keeper_unlock(keeper);
        synced = syncfs(keeper->source.fd) == 0;
        keeper_lock(keeper);
    }
    keeper->sync_everything |= !synced;
    return synced;
}

bool syncer_checkpoint(struct keeper *keeper) {
    struct error ignored;
    keeper->checkpointed_pages = ledger_log_pages(keeper->ledger);
    keeper_unlock(keeper);
    int rc = ledger_checkpoint(landing_ledger_directory(&keeper->source), &ignored);
    keeper_lock(keeper);
    int pages = ledger_log_pages(keeper->ledger);
    if (rc == 0 && pages >= STALLING_PAGES && pages > keeper->checkpointed_pages)
        rc = ledger_checkpoint(landing_ledger_directory(&keeper->source), &ignored);
    return rc == 0;
}

void *syncer_main(void *pointer) {
    struct keeper *keeper = pointer;
    keeper_lock(keeper);
    while (!keeper->stopping) {
        int64_t now = g_get_real_time();
        if (syncer_should_checkpoint(keeper)) {
            syncer_checkpoint(keeper);
        } else if (now < keeper->sync_at) {
            keeper_sleep(keeper, &keeper->wake_syncer, keeper->sync_at);
        } else if (syncer_sync_files(keeper) && syncer_checkpoint(keeper)) {
            keeper_unlock(keeper);
            journal_set_horizon(keeper->journal, now);
            keeper_lock(keeper);
        }
    }
    keeper_unlock(keeper);
    return NULL;
}
