#include "fs/filesystem.h"

#include "base/io.h"
#include "base/log.h"
#include "fs/handle.h"
#include "fs/jobs.h"
#include "fs/loop.h"
#include "fs/mounts.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MOST_IDLE_FILES = 65536,
    /* The protocol of Linux 6.6. Before it, a direct write left readers' cached pages stale. */
    COHERENT_PROTOCOL = 39,
};

struct filesystem {
    struct zone zone;
    struct connection connection;
    dev_t device;
    int ended_fd;
    bool aborted; /* the connection ended while the mount was still there, as after `umount -f` */
    struct loop *loop;
};

static void on_init(void *context, struct fuse_conn_info *kernel) {
    struct zone *zone = context;
    g_autoptr(Config) config = keeper_config(zone->keeper);
    zone->writeback = config->common->writeback_cache && kernel->capable & FUSE_CAP_WRITEBACK_CACHE &&
                      kernel->proto_minor >= COHERENT_PROTOCOL;
    if (zone->writeback) {
        kernel->want |= FUSE_CAP_WRITEBACK_CACHE;
        nodes_expect_writeback(zone->nodes);
    }
    kernel->want |= kernel->capable & FUSE_CAP_PARALLEL_DIROPS;
    kernel->want &= ~FUSE_CAP_HANDLE_KILLPRIV;
    kernel->max_background = kernel->congestion_threshold = MOST_BACKGROUND_REQUESTS;
}

/* A producer may have made a new file of that name already, so the node is checked rather than dropped. */
static void invalidate(void *context, const char *path) {
    struct zone *zone = &((struct filesystem *)context)->zone;
    HOLD_UNTIL_RETURN(zone, ACCESS_LOOK);
    uint64_t parent, id = nodes_find(zone->nodes, path, &parent);
    DECLARE_TARGET(target);
    if (id && zone_reach(zone, id, USE_MEASURE, &target) < 0) {
        zone->files_vanish = true;
        zone_expire(zone, id);
    }
    if (parent)
        zone_expire(zone, parent);
}

static void drain(void *context) {
    loop_drain(((struct filesystem *)context)->loop);
}

static void free_filesystem(struct filesystem *filesystem) {
    struct zone *zone = &filesystem->zone;
    if (zone->session)
        fuse_session_destroy(zone->session);
    io_close(&filesystem->connection.device_fd);
    io_close(&filesystem->connection.helper_fd);
    io_close(&filesystem->ended_fd);
    jobs_free(zone->jobs);
    processes_free(zone->processes);
    nodes_free(zone->nodes);
    g_free(filesystem);
}

static int begin_session(struct filesystem *filesystem, const char *bronze, struct error *err) {
    struct zone *zone = &filesystem->zone;
    struct fuse_lowlevel_ops handlers = {.init = on_init};
    add_name_handlers(&handlers);
    add_attribute_handlers(&handlers);
    add_open_handlers(&handlers);
    add_data_handlers(&handlers);
    add_directory_handlers(&handlers);
    add_job_handlers(&handlers);
    struct fuse_args arguments = FUSE_ARGS_INIT(1, (char *[]){"landfs"});
    zone->session = fuse_session_new(&arguments, &handlers, sizeof handlers, zone);
    fuse_opt_free_args(&arguments);
    if (!zone->session || filesystem->ended_fd < 0)
        return error_set(err, -EIO, "cannot start a FUSE session");

    const char *path = keeper_source(zone->keeper);
    TRY(mounts_attach(path, bronze, &filesystem->connection, err));
    filesystem->device = mounts_find(path);
    g_autofree char *device = g_strdup_printf("/dev/fd/%d", filesystem->connection.device_fd);
    if (fuse_session_mount(zone->session, device) < 0)
        return error_set(err, -EIO, "libfuse does not accept the connection to %s", path);
    filesystem->connection.device_fd = -1; /* the session's from now on */
    return 0;
}

int filesystem_start(struct control *control, const char *bronze, struct filesystem **filesystem, struct error *err) {
    struct keeper *keeper = control_keeper(control);
    struct stat root;
    if (fstat(keeper_source_fd(keeper), &root) < 0)
        return error_errno(err, "cannot read %s", keeper_source(keeper));
    struct filesystem *made = g_new(struct filesystem, 1);
    *made = (struct filesystem){
        .zone = {.control = control,
                 .keeper = keeper,
                 .root_fd = keeper_source_fd(keeper),
                 .nodes = nodes_new(&root, MOST_IDLE_FILES),
                 .processes = processes_new(),
                 .jobs = jobs_new(),
                 .names = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                 .handles_lock = PTHREAD_MUTEX_INITIALIZER},
        .connection = {-1, -1},
        .ended_fd = eventfd(0, EFD_CLOEXEC),
    };
    int rc = begin_session(made, bronze, err);
    if (rc < 0) {
        free_filesystem(made);
        return rc;
    }
    keeper_attach(keeper, &(struct keeper_filesystem){invalidate, drain, made});
    made->loop = loop_start(made->zone.session, made->ended_fd);
    *filesystem = made;
    return 0;
}

int filesystem_ended_fd(const struct filesystem *filesystem) {
    return filesystem->ended_fd;
}

static bool has_ended(const struct filesystem *filesystem) {
    return poll(&(struct pollfd){.fd = filesystem->ended_fd, .events = POLLIN}, 1, 0) > 0;
}

void filesystem_detach(struct filesystem *filesystem) {
    const char *path = keeper_source(filesystem->zone.keeper);
    if (mounts_find(path) != filesystem->device)
        return;
    filesystem->aborted = has_ended(filesystem);
    struct error err;
    if (mounts_detach(path, true, &err) < 0)
        log_line(LOG_LEVEL_PROBLEM, "unmount", "%s", err.message);
}

bool filesystem_has_writers(struct filesystem *filesystem) {
    return filesystem->zone.writable_handles > 0 && !has_ended(filesystem);
}

void filesystem_stop(struct filesystem *filesystem) {
    loop_drain(filesystem->loop);
    bool unmounted = has_ended(filesystem) && !filesystem->aborted;
    loop_stop(filesystem->loop);
    loop_free(filesystem->loop);
    handles_release_all(&filesystem->zone, unmounted);
    free_filesystem(filesystem);
}
