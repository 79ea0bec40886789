#include "state/daemon/syncer.h"

#include "base/io.h"

#include <unistd.h>

enum {
    CHECKPOINT_BYTES = 8 << 20,
    SINGLE_RUN_CHECKPOINT_BYTES = 1 << 20, /* what is left at its end makes the run longer */
    /* Under steady writes a checkpoint never reaches the end of the log, unless they pause. */
    STALLING_BYTES = 32 << 20,
    FEW_BYTES = 256 << 10,
    MOST_CATCH_UPS = 4,
    SYNC_AFTER = 30 * G_TIME_SPAN_SECOND, /* by when most files are in their table and need none */
    MAX_SYNCED_SINGLY = 4096,
};

struct syncer {
    GThread *thread;
    pthread_cond_t wake;
    bool is_asleep;
    GArray *unsynced; /* struct file_stat: closed since the horizon */
    bool has_more;    /* than `unsynced` lists */
    GQueue claims;    /* what has been claimed, and is not on disk yet */
    int64_t sync_at;
    int64_t checkpointed_size;
    int catching_up; /* threads that are taking a checkpoint to the end of the log */
};

struct syncer *syncer_new(bool was_unsynced) {
    struct syncer syncer = {
        .unsynced = g_array_new(false, false, sizeof(struct file_stat)), .has_more = was_unsynced, .sync_at = NEVER};
    return g_memdup2(&syncer, sizeof syncer);
}

void syncer_free(struct syncer *syncer) {
    g_array_unref(syncer->unsynced);
    g_queue_clear_full(&syncer->claims, g_free);
    g_free(syncer);
}

static bool should_checkpoint(const struct keeper *keeper) {
    int64_t size = ledger_log_size(keeper->ledger), done = keeper->syncer->checkpointed_size;
    return size >= (size < done ? 0 : done) +
                       (core_is_single_run(keeper->core) ? SINGLE_RUN_CHECKPOINT_BYTES : CHECKPOINT_BYTES);
}

void syncer_notice(struct keeper *keeper) {
    if (should_checkpoint(keeper))
        pthread_cond_signal(&keeper->syncer->wake);
}

void syncer_note_closed(struct keeper *keeper, const struct file_stat *file) {
    struct syncer *syncer = keeper->syncer;
    if (syncer->unsynced->len < MAX_SYNCED_SINGLY)
        g_array_append_vals(syncer->unsynced, file, 1);
    else
        syncer->has_more = true;
    if (syncer->sync_at == NEVER) {
        syncer->sync_at = keeper->core->clock.now + SYNC_AFTER;
        pthread_cond_signal(&syncer->wake);
    }
}

void syncer_note_claim(struct keeper *keeper, const char *thing) {
    g_queue_push_tail(&keeper->syncer->claims, g_strdup(thing));
    pthread_cond_signal(&keeper->syncer->wake);
}

static void sync_claims(struct keeper *keeper) {
    while (keeper->syncer->claims.head) {
        g_autofree char *thing = g_queue_pop_head(&keeper->syncer->claims);
        WITHOUT_LOCK(keeper, source_dir_sync_claim(&keeper->source, thing));
    }
}

/* Those of its versions that are not in their table yet, wherever their bytes are. */
static bool sync_versions(struct keeper *keeper, const struct file_stat *file) {
    struct search search = {.stages = STAGES_PENDING | STAGES_HISTORY};
    struct delivery version;
    bool is_synced = true;
    while (ledger_last_of_file(keeper->ledger, file, search, &version, &keeper->core->scratch) &&
           !version.commit_time) {
        AUTO_FD fd = shell_open_delivery(keeper, &version);
        search.before = version.number;
        is_synced &= WITHOUT_LOCK(keeper, fd < 0 || fsync(fd) == 0);
    }
    return is_synced;
}

static bool has_unloaded_files(const struct keeper *keeper) {
    return ledger_outstanding(keeper->ledger).files || ledger_first_due(keeper->ledger, STATE_IGNORED, 0) ||
           ledger_first_due(keeper->ledger, STATE_FAILED, 0) || keeper->core->trust.needs_repair;
}

static bool sync_files(struct keeper *keeper) {
    struct syncer *syncer = keeper->syncer;
    g_autoptr(GArray) files = syncer->unsynced;
    bool syncs_all = syncer->has_more || (files->len > 0 && keeper->core->trust.needs_repair), is_synced = true;
    syncer->unsynced = g_array_new(false, false, sizeof(struct file_stat));
    syncer->has_more = false;
    syncer->sync_at = NEVER;
    for (size_t i = 0; i < files->len && !syncs_all; i++) {
        is_synced &= sync_versions(keeper, &g_array_index(files, struct file_stat, i));
        keeper_pace(keeper, i);
    }
    if (syncs_all && has_unloaded_files(keeper))
        is_synced = WITHOUT_LOCK(keeper, syncfs(keeper->source.fd) == 0);
    syncer->has_more |= !is_synced;
    return is_synced;
}

/* Returns by how many bytes the log has grown meanwhile. */
static int checkpoint_unlocked(struct keeper *keeper, struct error *err) {
    const char *directory = source_dir_ledger_directory(&keeper->source);
    ledger_file_arrivals(keeper->ledger);
    keeper_commit(keeper);
    int64_t before = keeper->syncer->checkpointed_size = ledger_log_size(keeper->ledger);
    bool writes_out = keeper->syncer->catching_up;
    keeper_unlock(keeper);
    int rc = ledger_checkpoint(directory, err);
    if (rc == 0 && writes_out)
        rc = ledger_write_out(directory, err);
    keeper_lock(keeper);
    return rc < 0 ? rc : (int)CLAMP(ledger_log_size(keeper->ledger) - before, 0, INT_MAX);
}

/* Producers wait for the last checkpoint. So first the keeper's own work rests, and others leave it little to do. */
static int checkpoint_to_end(struct keeper *keeper, int left, struct error *err) {
    keeper->syncer->catching_up++;
    for (int i = 0; i < MOST_CATCH_UPS && left > (i ? FEW_BYTES : 0) && !core_is_single_run(keeper->core); i++)
        left = checkpoint_unlocked(keeper, err);
    ledger_file_arrivals(keeper->ledger);
    keeper_commit(keeper);
    int rc = left <= 0 ? left : ledger_checkpoint(source_dir_ledger_directory(&keeper->source), err);
    keeper->syncer->catching_up--;
    pthread_cond_broadcast(&keeper->progress);
    return rc;
}

int syncer_checkpoint(struct keeper *keeper, struct error *err) {
    int left = checkpoint_unlocked(keeper, err);
    TRY(left);
    return left > 0 && ledger_log_size(keeper->ledger) >= STALLING_BYTES ? checkpoint_to_end(keeper, left, err) : 0;
}

void syncer_make_way(struct keeper *keeper) {
    /* Until it has woken, the syncer is not among those that wait for the lock. */
    while (keeper->syncer->catching_up || (keeper->syncer->is_asleep && should_checkpoint(keeper)))
        keeper_sleep(keeper, &keeper->progress, NEVER);
}

static void *run_thread(void *pointer) {
    struct keeper *keeper = pointer;
    struct syncer *syncer = keeper->syncer;
    KEEPER_LOCKED(keeper);
    for (sync_claims(keeper); !keeper->is_stopping; sync_claims(keeper)) {
        struct clock began = keeper->core->clock;
        bool moves_horizon = !should_checkpoint(keeper);
        if (moves_horizon && began.now < syncer->sync_at) {
            syncer->is_asleep = true;
            keeper_sleep(keeper, &syncer->wake, syncer->sync_at == NEVER ? NEVER : syncer->sync_at - began.now);
            syncer->is_asleep = false;
            pthread_cond_broadcast(&keeper->progress);
        } else if ((!moves_horizon || sync_files(keeper)) && syncer_checkpoint(keeper, &(struct error){0}) == 0 &&
                   moves_horizon) {
            journal_set_horizon(keeper->core, began.wall);
            WITHOUT_LOCK(keeper, fdatasync(keeper->journal_fd));
        }
    }
    return NULL;
}

void syncer_start(struct keeper *keeper) {
    keeper->syncer->thread = shell_thread("syncer", run_thread, keeper);
}

void syncer_stop(struct keeper *keeper) {
    pthread_cond_signal(&keeper->syncer->wake);
    shell_join(keeper, g_steal_pointer(&keeper->syncer->thread));
}

void syncer_finish(struct keeper *keeper) {
    KEEPER_LOCKED(keeper);
    if (keeper->setup.role != KEEPER_MOUNT || keeper->setup.on_request)
        return;
    journal_end(keeper->core, sync_files(keeper));
    WITHOUT_LOCK(keeper, fdatasync(keeper->journal_fd));
}
