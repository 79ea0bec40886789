#include "fs/filesystem.h"

#include "base/io.h"
#include "base/lock.h"
#include "base/log.h"
#include "fs/closes.h"
#include "fs/jobs.h"
#include "fs/kernel.h"
#include "fs/loop.h"
#include "fs/mounts.h"
#include "fs/takeover.h"
#include "fs/tender.h"
#include "fs/writing.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MAX_IDLE_FILES = 65536 };

struct filesystem {
    struct zone zone;
    int ended_fd;
    bool aborted; /* the connection ended while the mount was still there, as after `umount -f` */
    struct loop *loop;
    struct tender *tender;
};

/* A producer may have made a new file of that name already, so the node is checked rather than dropped. */
static void invalidate(void *context, const char *path) {
    struct zone *zone = &((struct filesystem *)context)->zone;
    HOLD_UNTIL_RETURN(zone, ACCESS_LOOK);
    uint64_t parent, id = nodes_find(zone->nodes, path, &parent);
    DECLARE_TARGET(target);
    if (id && zone_reach(zone, id, &target) < 0)
        handles_deposit(zone, id);
    if (id)
        zone_expire(zone, id);
    if (parent)
        zone_expire(zone, parent);
}

static void drain(void *context) {
    loop_drain(((struct filesystem *)context)->loop);
}

static int mount_anew(struct keeper *keeper, const char *bronze, GHashTable *kept, struct error *err) {
    int records = shared_create(err);
    TRY(records);
    kept_put(kept, KEY_RECORDS, records);
    int source = openat(keeper_source_fd(keeper), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (source < 0)
        return error_errno(err, "cannot open %s", keeper_source(keeper));
    kept_put(kept, KEY_SOURCE, source);
    struct connection connection = {-1, -1};
    int rc = mounts_attach(keeper_source(keeper), bronze, &connection, err);
    kept_put(kept, KEY_HELPER, connection.helper_fd);
    kept_put(kept, KEY_DEVICE, connection.device_fd);
    TRY(rc);
    struct shared *shared = shared_map(records);
    shared_mount(shared)->device = mounts_find(keeper_source(keeper));
    rc = kernel_greet(connection.device_fd, source, shared_mount(shared), err);
    shared_unmap(shared);
    return error_prefix(err, rc, "cannot mount %s", keeper_source(keeper));
}

static int begin_session(struct zone *zone, struct error *err) {
    struct fuse_lowlevel_ops handlers = {0};
    add_name_handlers(&handlers);
    add_attribute_handlers(&handlers);
    add_extended_attribute_handlers(&handlers);
    add_open_handlers(&handlers);
    add_data_handlers(&handlers);
    add_directory_handlers(&handlers);
    add_ioctl_handlers(&handlers);
    struct fuse_args arguments = FUSE_ARGS_INIT(1, (char *[]){"landfs"});
    zone->session = fuse_session_new(&arguments, &handlers, sizeof handlers, zone);
    fuse_opt_free_args(&arguments);
    g_autofree char *device = g_strdup_printf("/dev/fd/%d", zone->device_fd);
    if (!zone->session || fuse_session_mount(zone->session, device) < 0)
        return error_set(err, -EIO, "libfuse does not accept the connection to %s", keeper_source(zone->keeper));
    fcntl(zone->device_fd, F_SETFL, O_NONBLOCK);
    kernel_introduce(zone->session, shared_mount(zone->shared));
    return 0;
}

int filesystem_start(struct control *control, const char *bronze, int channel, GHashTable *kept,
                     struct filesystem **filesystem, struct error *err) {
    struct keeper *keeper = control_keeper(control);
    struct stat root;
    if (fstat(keeper_source_fd(keeper), &root) < 0)
        return error_errno(err, "cannot read %s", keeper_source(keeper));
    bool takes_over = kept_get(kept, KEY_DEVICE) >= 0;
    if (!takes_over) {
        TRY(mount_anew(keeper, bronze, kept, err));
        kept_send(kept, channel, FIXED_KEYS);
    }
    struct filesystem *made = g_new(struct filesystem, 1);
    struct shared *shared = shared_map(kept_get(kept, KEY_RECORDS));
    *made = (struct filesystem){
        .zone = {.control = control,
                 .keeper = keeper,
                 .channel = channel,
                 .root_fd = kept_get(kept, KEY_SOURCE),
                 .device_fd = kept_take(kept, KEY_DEVICE), /* the session's from now on */
                 .wake_fd = eventfd(0, EFD_CLOEXEC),
                 .shared = shared,
                 .nodes = nodes_new(shared, &root, MAX_IDLE_FILES),
                 .processes = processes_new(),
                 .jobs = jobs_new(shared, keeper),
                 .handles = handles_new(),
                 .closes = closes_new(),
                 .names = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                 .restart_lock = PTHREAD_MUTEX_INITIALIZER},
        .ended_fd = eventfd(0, EFD_CLOEXEC),
    };
    int rc = made->ended_fd < 0 ? error_errno(err, "cannot start a FUSE session") : begin_session(&made->zone, err);
    if (rc < 0) {
        filesystem_free(made);
        return rc;
    }
    filesystem_reconfigure(made);
    keeper_attach(keeper, &(struct keeper_filesystem){invalidate, drain, made});
    if (takes_over)
        takeover_run(&made->zone, kept);
    made->loop = loop_start(&made->zone, made->ended_fd);
    made->tender = tender_start(&made->zone);
    *filesystem = made;
    return 0;
}

bool filesystem_survives_crash(const struct filesystem *filesystem) {
    return shared_mount(filesystem->zone.shared)->can_resend;
}

int filesystem_ended_fd(const struct filesystem *filesystem) {
    return filesystem->ended_fd;
}

bool filesystem_has_ended(const struct filesystem *filesystem) {
    return poll(&(struct pollfd){.fd = filesystem->zone.device_fd}, 1, 0) > 0;
}

void filesystem_reconfigure(struct filesystem *filesystem) {
    struct zone *zone = &filesystem->zone;
    g_autoptr(Config) config = keeper_config(zone->keeper);
    zone->low_space = config->common->low_space;
    zone->lists_state = config->common->list_state;
    zone->passes_through = config->common->passthrough && shared_mount(zone->shared)->can_pass_through;
}

void filesystem_note_restart(struct filesystem *filesystem, const struct message *outcome) {
    struct zone *zone = &filesystem->zone;
    LOCK_UNTIL_RETURN(&zone->restart_lock);
    zone->restart = (struct ioctl_restart){.began = outcome->value, .code = outcome->code};
    g_strlcpy(zone->restart.message, outcome->text, sizeof zone->restart.message);
}

static void stop_serving(struct filesystem *filesystem) {
    if (filesystem->tender)
        tender_stop(g_steal_pointer(&filesystem->tender));
    if (filesystem->loop)
        loop_stop(filesystem->loop);
    g_clear_pointer(&filesystem->loop, loop_free);
}

void filesystem_hand_over(struct filesystem *filesystem) {
    stop_serving(filesystem);
    while (!handles_deposit_lasting(&filesystem->zone, true))
        continue;
}

void filesystem_detach(struct filesystem *filesystem) {
    const char *path = keeper_source(filesystem->zone.keeper);
    if (mounts_find(path) != shared_mount(filesystem->zone.shared)->device)
        return;
    filesystem->aborted = filesystem_has_ended(filesystem);
    struct error err;
    if (mounts_detach(path, true, &err) < 0)
        log_line(LOG_LEVEL_PROBLEM, "unmount", "%s", err.message);
}

bool filesystem_has_writers(struct filesystem *filesystem) {
    return filesystem->zone.handles->writable_count > 0 && !filesystem_has_ended(filesystem);
}

void filesystem_leave_keeper(struct filesystem *filesystem) {
    struct zone *zone = &filesystem->zone;
    loop_drain(filesystem->loop);
    bool ended = filesystem_has_ended(filesystem);
    stop_serving(filesystem);
    g_autoptr(GList) handles = handles_list(zone);
    for (const GList *link = handles; link; link = link->next)
        writing_leave_keeper(zone, link->data, ended && !filesystem->aborted);
    for (const GList *link = handles; link; link = link->next) {
        struct handle *handle = link->data;
        jobs_end(zone, handle->record->id, "landfs stopped while the job that wrote it was running");
        g_clear_pointer(&handle->state, state_handle_close);
    }
    zone->control = NULL;
    zone->keeper = NULL;
    zone->channel = -1;
    zone->lists_state = false;
    if (!ended)
        filesystem->loop = loop_start(zone, filesystem->ended_fd);
}

void filesystem_free(struct filesystem *filesystem) {
    struct zone *zone = &filesystem->zone;
    stop_serving(filesystem);
    g_autoptr(GList) handles = handles_list(zone);
    for (const GList *link = handles; link; link = link->next)
        handle_free(zone, link->data);
    if (zone->session)
        fuse_session_destroy(zone->session);
    io_close(&filesystem->ended_fd);
    io_close(&zone->wake_fd);
    closes_free(zone->closes);
    handles_free(zone->handles);
    jobs_free(zone->jobs);
    processes_free(zone->processes);
    nodes_free(zone->nodes);
    shared_unmap(zone->shared);
    g_free(filesystem);
}
