/* Opening, configuring and closing the keeper. */
#include "base/io.h"
#include "base/path.h"
#include "state/daemon/listener.h"
#include "state/daemon/runner.h"
#include "state/daemon/syncer.h"
#include "state/daemon/worker_folders.h"
#include "state/intake/writes.h"
#include "state/source/journal_file.h"
#include "state/source/watch.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { RELEASE_GRACE = 20 * G_TIME_SPAN_MILLISECOND }; /* between a file's last close and its release */

static int check_route(const struct route *route, bool is_bucket, struct error *err) {
    const struct options *options = route->options;
    if (options->shard && (options->on_rewrite == ON_REWRITE_REPLACE || options->duplicates == DUPLICATES_CONTENT))
        return error_set(err, ERR_SETTING,
                         "shard cannot go with onRewrite=replace or duplicates=content: they need the rows and files "
                         "of other shards");
    if (is_bucket && (options->marker || options->tail > 0))
        return error_set(err, ERR_SETTING,
                         "%s is not supported for a bucket, whose objects load as soon as they appear",
                         options->marker ? "marker" : "tail");
    if (is_bucket && route->archive && !is_url(route->archive))
        return error_set(err, ERR_SETTING, "cleanSource.moveDestination must be a URL when the source is one");
    return 0;
}

static int check_routing(const struct keeper *keeper, const struct routing *routing, struct error *err) {
    const struct options *common = routing->config->common;
    bool is_bucket = keeper->source.fd < 0;
    if (common->shard && keeper->setup.role == KEEPER_MOUNT)
        return error_set(err, ERR_SETTING, "shard is for `landfs load`: a mount takes all that is written to it");
    if (common->use_notifications && !is_bucket)
        return error_set(err, ERR_SETTING, "useNotifications is for a bucket; a mount sees a directory's files itself");
    for (size_t i = 0; i < routing->route_count; i++)
        TRY(check_route(&routing->routes[i], is_bucket, err));
    return 0;
}

int keeper_compile_routing(const struct keeper *keeper, struct config *config, struct routing **routing,
                           struct error *err) {
    struct routing_setup setup = {keeper->source.path, keeper->source.destination, keeper->working_directory,
                                  keeper->setup.role != KEEPER_MOUNT};
    TRY(routing_compile(&setup, config, routing, err));
    int rc = check_routing(keeper, *routing, err);
    if (rc < 0)
        g_clear_pointer(routing, routing_free);
    return rc;
}

/* Settles the source's id, and makes sure that the ledger is this source's. */
static int identify(struct keeper *keeper, const struct routing *routing, struct error *err) {
    struct source_dir *source = &keeper->source;
    struct ledger *ledger = keeper->ledger;
    AUTO_ARENA arena = {0};
    const char *id = ledger_text(ledger, "source_id", &arena), *before = ledger_text(ledger, "destination", &arena);
    TRY(source_dir_identify(source, routing->config->common->source_id, id, ledger_number(ledger, "first_start"), err));
    for (size_t i = 0; i < routing->route_count; i++)
        if (!routing->routes[i].options->include_existing_files)
            TRY(source_dir_keep_first_start(source, err));
    if (id && !g_str_equal(id, source->id))
        return error_set(err, ERR_SETTING,
                         "the ledger in %s belongs to the source %s (%s), and this is the source %s; use another "
                         "--state, or remove that folder to have it rebuilt from the tables",
                         source->state_directory, id, ledger_text(ledger, "source", &arena), source->id);
    /* A mount's BRONZE and a load's TABLE within it may take turns. */
    if (before && !path_is_within(before, source->destination) && !path_is_within(source->destination, before) &&
        ledger_last_number(ledger))
        return error_set(err, ERR_SETTING, "the ledger in %s is of loading into %s; use another --state for %s",
                         source->state_directory, before, source->destination);
    return 0;
}

static struct core_setup core_setup_of(const struct keeper *keeper) {
    const struct source_dir *source = &keeper->source;
    return (struct core_setup){.role = keeper->setup.role,
                               .on_request = keeper->setup.on_request,
                               .dry_run = keeper->setup.dry_run,
                               .is_bucket = source->fd < 0,
                               .worker_lacks_leases = keeper->account.other,
                               .worker_is_confined_root = keeper->account.uid == 0 && keeper->worker_folders,
                               .source = source->path,
                               .label = source->label,
                               .source_id = source->id,
                               .destination = source->destination,
                               .state_directory = source->state_directory,
                               .shard = source->shard,
                               .first_start = source->first_start,
                               .source_born = source->born,
                               .seed = g_random_int()};
}

static int open_core(struct keeper *keeper, const struct keeper_setup *setup, struct routing **routing,
                     struct error *err) {
    bool is_mounting = setup->role == KEEPER_MOUNT && !setup->on_request;
    struct journal_image *journal = NULL;
    TRY(worker_account_find(setup->config->common->worker_user, &keeper->account, err));
    keeper->worker_folders = worker_folders(*routing, keeper->account.uid);
    TRY(source_dir_open(&keeper->source, setup, err));
    TRY(ledger_open(source_dir_ledger_directory(&keeper->source),
                    setup->role == KEEPER_MOUNT ? LEDGER_PAGES_FOR_CLOSES : LEDGER_PAGES_FOR_BATCHES, &keeper->ledger,
                    err));
    TRY(identify(keeper, *routing, err));
    TRY(journal_file_open(&keeper->source, is_mounting, &keeper->journal_fd, &journal, err));
    AUTO_ARENA arena = {0};
    struct core_setup core_setup = core_setup_of(keeper);
    keeper->core = core_open(&core_setup, &keeper->world, keeper->ledger, g_steal_pointer(routing), journal,
                             this_boot(&arena), moment_now());
    keeper->syncer = syncer_new(journal_was_unsynced(keeper->core->journal));
    /* The journal must name this boot before any file arrives. After a takeover it does already. */
    if (journal && !setup->takes_over)
        fdatasync(keeper->journal_fd);
    /* A mount serves even so, since producers must not wait for the ledger's disk. */
    if (!core_commit(keeper->core) && *keeper->core->status.ledger_problem && !is_mounting)
        return error_set(err, -EIO, "%s", keeper->core->trust.fault.message);
    return 0;
}

int keeper_open(const struct keeper_setup *setup, struct keeper **keeper, struct error *err) {
    /* It comes when somebody opens a file in the moment that a lease is tried on it. */
    signal(SIGIO, SIG_IGN);
    struct keeper *made = g_new(struct keeper, 1);
    *made = (struct keeper){.setup = *setup,
                            .world = shell_world(made),
                            .working_directory = g_get_current_dir(),
                            .journal_fd = -1,
                            .stop_fd = eventfd(0, EFD_CLOEXEC),
                            .runner = runner_new()};
    struct routing *routing = NULL;
    int rc = source_dir_resolve(&made->source, setup, err);
    rc = rc < 0 ? rc : keeper_compile_routing(made, setup->config, &routing, err);
    rc = rc < 0 ? rc : open_core(made, setup, &routing, err);
    routing_free(routing);
    if (rc < 0)
        keeper_close(made);
    else
        *keeper = made;
    return rc;
}

void keeper_start(struct keeper *keeper) {
    KEEPER_LOCKED(keeper);
    listener_start(keeper);
    runner_start(keeper);
    syncer_start(keeper);
}

void keeper_stop(struct keeper *keeper) {
    KEEPER_LOCKED(keeper);
    keeper->is_stopping = true;
    eventfd_write(keeper->stop_fd, 1);
    pthread_cond_broadcast(&keeper->progress);
    shell_join(keeper, g_steal_pointer(&keeper->listener));
    runner_stop(keeper);
    syncer_stop(keeper);
}

void keeper_close(struct keeper *keeper) {
    if (!keeper)
        return;
    if (keeper->core) {
        keeper_stop(keeper);
        syncer_finish(keeper);
        syncer_free(keeper->syncer);
        core_close(keeper->core);
    }
    runner_free(keeper->runner);
    g_clear_pointer(&keeper->watch, watch_free);
    ledger_close(keeper->ledger);
    source_dir_close(&keeper->source);
    io_close(&keeper->journal_fd);
    io_close(&keeper->stop_fd);
    g_free(keeper->working_directory);
    g_free(keeper);
}

static int check_fixed_options(const struct options *old, const struct options *new, struct error *err) {
    if (g_strcmp0(old->source_id, new->source_id) || g_strcmp0(old->worker_user, new->worker_user) ||
        g_strcmp0(old->checkpoint_location, new->checkpoint_location) || g_strcmp0(old->shard, new->shard) ||
        old->use_notifications != new->use_notifications || old->confine_worker != new->confine_worker)
        return error_set(err, ERR_SETTING,
                         "sourceId, workerUser, confineWorker, shard, useNotifications and checkpointLocation change "
                         "only with a restart");
    return 0;
}

int keeper_reconfigure(struct keeper *keeper, struct config *config, struct error *err) {
    g_autoptr(Config) before = keeper_config(keeper);
    struct routing *routing;
    TRY(check_fixed_options(before->common, config->common, err));
    TRY(keeper_compile_routing(keeper, config, &routing, err));
    KEEPER_LOCKED(keeper);
    keeper->worker_folders = worker_folders(routing, keeper->account.uid);
    core_configure(keeper->core, routing);
    return 0;
}

struct config *keeper_config(struct keeper *keeper) {
    KEEPER_LOCKED(keeper);
    return config_ref(keeper->core->routing->config);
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
    KEEPER_LOCKED(keeper);
    keeper->filesystem = *filesystem;
    keeper->core->setup.has_caches = filesystem->invalidate;
}

void keeper_note_blind(struct keeper *keeper, const char *why) {
    KEEPER_LOCKED(keeper);
    ledger_set_text(keeper->ledger, "blind", why);
}

void keeper_status(struct keeper *keeper, struct keeper_status *status) {
    KEEPER_LOCKED(keeper);
    core_status(keeper->core, status);
}

void keeper_record_open_files(struct keeper *keeper) {
    KEEPER_LOCKED(keeper);
    core_show_open_files(keeper->core, RELEASE_GRACE);
    ledger_file_arrivals(keeper->ledger);
}
