#include "state/core.h"

#include "base/io.h"
#include "state/cleanup.h"
#include "state/express.h"
#include "state/feeds.h"
#include "state/open_file.h"
#include "state/recovery.h"
#include "state/remote.h"
#include "state/spool.h"
#include "state/syncer.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

static struct keeper *keeper_new(const struct keeper_setup *setup) {
    struct keeper *keeper = g_new(struct keeper, 1);
    int64_t now = g_get_real_time();
    *keeper = (struct keeper){
        .role = setup->role,
        .on_request = setup->on_request,
        .dry_run = setup->dry_run,
        .on_event = setup->on_event,
        .event_context = setup->event_context,
        .working_directory = g_get_current_dir(),
        .started = now,
        .trusted_since = now,
        .tag = g_random_int(),
        .stop_fd = eventfd(0, EFD_CLOEXEC),
        .spool_fd = -1,
        .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
        .wake_scheduler = PTHREAD_COND_INITIALIZER,
        .wake_lanes = PTHREAD_COND_INITIALIZER,
        .wake_lister = PTHREAD_COND_INITIALIZER,
        .wake_cleaner = PTHREAD_COND_INITIALIZER,
        .wake_maintainer = PTHREAD_COND_INITIALIZER,
        .wake_syncer = PTHREAD_COND_INITIALIZER,
        .wake_waiters = PTHREAD_COND_INITIALIZER,
        .targets = g_ptr_array_new(),
        .feeds = g_ptr_array_new(),
        .targets_by_location = g_hash_table_new(g_str_hash, g_str_equal),
        .feeds_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .open_files = open_files_new(),
        .jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, job_free),
        .unsynced = g_array_new(false, false, sizeof(int64_t)),
        .trash = g_ptr_array_new_with_free_func(g_free),
        .stale_paths = g_ptr_array_new_with_free_func(g_free),
        .sync_at = NEVER,
        .list_at = NEVER,
    };
    return keeper;
}

static int compile(const struct keeper *keeper, struct config *config, struct routing **routing, struct error *err) {
    struct routing_setup setup = {keeper->source.path, keeper->source.destination, keeper->working_directory,
                                  keeper->role != KEEPER_MOUNT};
    TRY(routing_compile(&setup, config, routing, err));
    int rc = remote_check(keeper, *routing, err);
    if (rc < 0)
        g_clear_pointer(routing, routing_free);
    return rc;
}

/* Files of no known format get another try when the settings are not those that they were tried with. */
static void note_settings(struct keeper *keeper) {
    AUTO_BUF text = {0};
    for (size_t i = 0; i < keeper->routing->route_count; i++)
        options_describe(keeper->routing->routes[i].options, &text);
    int64_t digest = (int64_t)XXH3_64bits(buf_text(&text), text.len);
    if (ledger_number(keeper->ledger, "settings") != digest && (!keeper->on_request || keeper->dry_run)) {
        ledger_set_number(keeper->ledger, "settings", digest);
        ledger_set_number(keeper->ledger, "configured", g_get_real_time());
    }
    keeper->configured_at = ledger_number(keeper->ledger, "configured");
}

static int check_ledger_fits(struct keeper *keeper, struct error *err) {
    const struct landing *source = &keeper->source;
    const char *id = ledger_text(keeper->ledger, "source_id", &keeper->scratch);
    const char *path = ledger_text(keeper->ledger, "source", &keeper->scratch);
    if (id && !g_str_equal(id, source->id))
        return error_set(err, ERR_SETTING,
                         "the ledger in %s belongs to the source %s (%s), and this is the source %s; use another "
                         "--state, or remove that folder to have it rebuilt from the tables",
                         source->state_directory, id, path, source->id);
    const char *before = ledger_text(keeper->ledger, "destination", &keeper->scratch);
    /* A mount's BRONZE and a load's TABLE within it may take turns. */
    if (before && !path_is_within(before, source->destination) && !path_is_within(source->destination, before) &&
        ledger_last_number(keeper->ledger))
        return error_set(err, ERR_SETTING, "the ledger in %s is of loading into %s; use another --state for %s",
                         source->state_directory, before, source->destination);
    return 0;
}

static int open_private_files(struct keeper *keeper, struct error *err) {
    int private_fd = keeper->source.private_fd;
    if (private_fd < 0)
        return 0;
    mkdirat(private_fd, SPOOL_DIRECTORY, 0700);
    keeper->spool_fd = openat(private_fd, SPOOL_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (keeper->spool_fd < 0 && keeper->role == KEEPER_MOUNT)
        return error_errno(err, "cannot open %s/" PRIVATE_DIRECTORY "/" SPOOL_DIRECTORY, keeper->source.path);
    bool mounting = keeper->role == KEEPER_MOUNT && !keeper->on_request;
    TRY(error_prefix(err, journal_open(private_fd, mounting, &keeper->journal, err), "%s/" PRIVATE_DIRECTORY,
                     keeper->source.path));
    keeper->sync_everything = mounting && journal_was_unsynced(keeper->journal);
    return 0;
}

static int keep_first_start(struct keeper *keeper, struct error *err) {
    for (size_t i = 0; i < keeper->routing->route_count; i++)
        if (!keeper->routing->routes[i].options->include_existing_files)
            return landing_keep_first_start(&keeper->source, err);
    return 0;
}

static int take_up(struct keeper *keeper, struct error *err) {
    TRY(landing_identify(&keeper->source, common_options(keeper)->source_id,
                         ledger_text(keeper->ledger, "source_id", &keeper->scratch),
                         ledger_number(keeper->ledger, "first_start"), err));
    TRY(keep_first_start(keeper, err));
    feeds_load(keeper);
    TRY(check_ledger_fits(keeper, err));
    TRY(open_private_files(keeper, err));
    /* A ledger from a backup does not know the last numbers that were given out, but the clock has passed them. */
    keeper->last_number = MAX(ledger_last_number(keeper->ledger), g_get_real_time());
    keeper->recovered_at = ledger_number(keeper->ledger, "recovered");
    ledger_set_text(keeper->ledger, "blind", NULL);
    keeper->remote = remote_new(keeper);
    note_settings(keeper);
    feeds_configure(keeper);
    cleanup_resume(keeper);
    spool_review(keeper);
    if (journal_follows_power_cut(keeper->journal))
        recovery_after_power_cut(keeper);
    if (keeper->role != KEEPER_MOUNT || keeper->on_request)
        jobs_abandon(keeper);
    keeper->has_history = keeper->had_ledger = ledger_last_number(keeper->ledger) != 0;
    if (!keeper->on_request)
        keeper_relist(keeper);
    /* A mount serves even so, since producers must not wait for the ledger's disk. */
    if (!keeper_commit(keeper) && *keeper->status.ledger_problem &&
        (keeper->role != KEEPER_MOUNT || keeper->on_request))
        return error_set(err, -EIO, "%s", keeper->fault.message);
    return 0;
}

static int open_parts(struct keeper *keeper, const struct keeper_setup *setup, struct error *err) {
    TRY(landing_resolve(&keeper->source, setup, err));
    TRY(compile(keeper, setup->config, &keeper->routing, err));
    TRY(worker_account_find(setup->config->common->worker_user, &keeper->account, err));
    TRY(landing_open(&keeper->source, setup, err));
    TRY(ledger_open(landing_ledger_directory(&keeper->source), &keeper->ledger, err));
    keeper_lock(keeper);
    int rc = take_up(keeper, err);
    keeper_unlock(keeper);
    return rc;
}

int keeper_open(const struct keeper_setup *setup, struct keeper **keeper, struct error *err) {
    /* It comes when somebody opens a file in the moment that a lease is tried on it. */
    signal(SIGIO, SIG_IGN);
    struct keeper *made = keeper_new(setup);
    int rc = open_parts(made, setup, err);
    if (rc < 0)
        keeper_close(made);
    else
        *keeper = made;
    return rc;
}

static void start_thread(struct keeper *keeper, void *(*run)(void *), const char *name) {
    pthread_t *thread = &keeper->threads[keeper->thread_count++];
    if (pthread_create(thread, NULL, run, keeper) != 0)
        g_error("cannot start a thread");
    pthread_setname_np(*thread, name);
}

void keeper_start(struct keeper *keeper) {
    /* A mount has only now been able to say which of its jobs still run. */
    keeper_lock(keeper);
    jobs_abandon(keeper);
    keeper_unlock(keeper);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    start_thread(keeper, first_lane_main, "lane");
    start_thread(keeper, lister_main, "lister");
    for (int i = 1; i < MOST_LANES && keeper->role == KEEPER_MOUNT; i++)
        start_thread(keeper, lane_main, "lane");
    if (remote_listens(keeper))
        start_thread(keeper, listener_main, "listener");
    start_thread(keeper, scheduler_main, "scheduler");
    start_thread(keeper, cleaner_main, "cleaner");
    start_thread(keeper, maintainer_main, "maintainer");
    start_thread(keeper, syncer_main, "syncer");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void wake_all(struct keeper *keeper) {
    pthread_cond_t *all[] = {&keeper->wake_scheduler, &keeper->wake_lanes,      &keeper->wake_lister,
                             &keeper->wake_cleaner,   &keeper->wake_maintainer, &keeper->wake_syncer,
                             &keeper->wake_waiters};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        pthread_cond_broadcast(all[i]);
}

void keeper_stop(struct keeper *keeper) {
    keeper_lock(keeper);
    size_t count = keeper->thread_count;
    keeper->thread_count = 0;
    keeper->stopping = true;
    eventfd_write(keeper->stop_fd, 1);
    wake_all(keeper);
    keeper_unlock(keeper);
    for (size_t i = 0; i < count; i++)
        pthread_join(keeper->threads[i], NULL);
}

void keeper_close(struct keeper *keeper) {
    if (!keeper)
        return;
    bool synced = false;
    if (keeper->ledger) {
        keeper_stop(keeper);
        keeper_lock(keeper);
        synced = syncer_sync_files(keeper) && !keeper->needs_repair;
        keeper_unlock(keeper);
    }
    remote_free(keeper->remote);
    ledger_close(keeper->ledger);
    journal_close(keeper->journal, synced);
    feeds_free(keeper);
    express_free(&keeper->express);
    routing_free(keeper->routing);
    landing_close(&keeper->source);
    io_close(&keeper->spool_fd);
    io_close(&keeper->stop_fd);
    g_ptr_array_unref(keeper->targets);
    g_ptr_array_unref(keeper->feeds);
    g_ptr_array_unref(keeper->trash);
    g_ptr_array_unref(keeper->stale_paths);
    g_hash_table_unref(keeper->targets_by_location);
    g_hash_table_unref(keeper->feeds_by_key);
    g_hash_table_unref(keeper->open_files);
    g_hash_table_unref(keeper->jobs);
    g_array_unref(keeper->unsynced);
    arena_free(&keeper->scratch);
    g_free(keeper->last_link);
    g_free(keeper->working_directory);
    g_free(keeper);
}

static int check_fixed_options(const struct options *old, const struct options *new, struct error *err) {
    if (g_strcmp0(old->source_id, new->source_id) || g_strcmp0(old->worker_user, new->worker_user) ||
        g_strcmp0(old->checkpoint_location, new->checkpoint_location) || g_strcmp0(old->shard, new->shard) ||
        old->use_notifications != new->use_notifications)
        return error_set(
            err, ERR_SETTING,
            "sourceId, workerUser, shard, useNotifications and checkpointLocation change only with a restart");
    return 0;
}

int keeper_reconfigure(struct keeper *keeper, struct config *config, struct error *err) {
    g_autoptr(Config) before = keeper_config(keeper);
    struct routing *routing;
    TRY(check_fixed_options(before->common, config->common, err));
    TRY(compile(keeper, config, &routing, err));
    keeper_lock(keeper);
    struct routing *old = keeper->routing;
    keeper->routing = routing;
    note_settings(keeper);
    feeds_configure(keeper);
    routing_free(old);
    for (size_t i = 0; i < keeper->targets->len; i++)
        target_numbered(keeper, i + 1)->retry_at = target_numbered(keeper, i + 1)->next_commit_at = 0;
    keeper_relist(keeper);
    wake_all(keeper);
    keeper_unlock(keeper);
    return 0;
}

struct config *keeper_config(struct keeper *keeper) {
    keeper_lock(keeper);
    struct config *config = config_ref(keeper->routing->config);
    keeper_unlock(keeper);
    return config;
}

const char *keeper_source(const struct keeper *keeper) {
    return keeper->source.path;
}

const char *keeper_state_directory(const struct keeper *keeper) {
    return keeper->source.state_directory;
}

int keeper_source_fd(const struct keeper *keeper) {
    return keeper->source.fd;
}

void keeper_attach(struct keeper *keeper, const struct keeper_filesystem *filesystem) {
    keeper->filesystem = *filesystem;
}

void keeper_note_blind(struct keeper *keeper, const char *why) {
    keeper_lock(keeper);
    ledger_set_text(keeper->ledger, "blind", why);
    keeper_unlock(keeper);
}

void keeper_status(struct keeper *keeper, struct keeper_status *status) {
    keeper_lock(keeper);
    struct tally outstanding = ledger_outstanding(keeper->ledger);
    *status = keeper->status;
    status->listing |= keeper->listed_from < keeper->listing_wanted;
    status->open_files = g_hash_table_size(keeper->open_files);
    status->outstanding_files = outstanding.files + keeper->unstored.files;
    status->outstanding_bytes = outstanding.bytes + keeper->unstored.bytes;
    if (keeper->express.deliveries) {
        status->outstanding_files += keeper->express.deliveries->len;
        status->outstanding_bytes += keeper->express.bytes;
    }
    keeper_unlock(keeper);
}
