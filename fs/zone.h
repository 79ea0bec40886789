/* What the handlers share. Private to fs/.
 *
 * The kernel checks every permission. It is for the handlers to act on the very file that it checked, so each opens its
 * node's path beneath the root without following links, confirms the inode, and then works through that descriptor.
 * Errors here are bare -errno values: the caller is a system call. */
#pragma once

#include "fs/ioctl.h"
#include "fs/nodes.h"
#include "state/control/control.h"
#include "state/files.h"

#include <fuse_lowlevel.h>
#include <pthread.h>

#define STATE_DIRECTORY ".state"

/* Seconds for which the kernel may trust a name or attributes. It bounds how long a change underneath stays unseen. */
#define CACHE_TIME 1.0

/* Of requests, since the last round of the thread that tends the handles. */
enum traffic { TRAFFIC_SOME, TRAFFIC_NONE, TRAFFIC_AWAITED };

struct zone {
    /* Constant while requests are served. `control` and `keeper` are NULL, and `channel` is -1, once the mount is
     * gone and only the programs that were inside are left. */
    struct control *control;
    struct keeper *keeper;
    int channel; /* to the holder */
    int root_fd, device_fd;
    int wake_fd; /* of the thread that tends the handles */
    struct fuse_session *session;
    struct shared *shared;
    struct nodes *nodes;
    struct processes *processes;
    struct jobs *jobs;
    struct handles *handles;
    struct closes *closes;

    _Atomic enum traffic traffic;

    /* Settings, here so that reading them takes no lock. */
    _Atomic int64_t low_space;
    atomic_bool passes_through, lists_state;

    pthread_rwlock_t names; /* exclusive while a name and its node disagree; taken after the keeper's lock */

    pthread_mutex_t restart_lock;
    struct ioctl_restart restart;
};

static inline struct zone *zone_of(fuse_req_t request) {
    return fuse_req_userdata(request);
}

/* Every use of a path needs one of these. */
enum access {
    ACCESS_LOOK,   /* paths stay what they are, but clean-up may take a file away */
    ACCESS_CHANGE, /* nor does clean-up run, or another thread with this access */
    ACCESS_RENAME, /* nobody else uses a path */
};

struct hold {
    struct zone *zone;
    enum access access;
};

struct hold zone_hold(struct zone *zone, enum access access);
void zone_release(struct hold *hold);
#define HOLD_UNTIL_RETURN(zone, access) \
    __attribute__((cleanup(zone_release), unused)) struct hold hold_ = zone_hold(zone, access)

/* A node's file. `fd` may be an O_PATH descriptor. */
struct target {
    int fd;
    bool borrowed; /* `fd` is a handle's, or the root's */
    struct stat st;
    struct location at;
};

void target_close(struct target *target);
/* `at` holds a whole path, which is too much to clear for each request. */
#define DECLARE_TARGET(name)                                   \
    __attribute__((cleanup(target_close))) struct target name; \
    (name).fd = -1, (name).borrowed = false

/* -EROFS for a node of `.state`, with `at` filled in. -ESTALE for a retired node. */
MUST_CHECK int zone_reach(struct zone *zone, fuse_ino_t id, struct target *target);
/* The same for using its entries. It may leave `st` unset. */
MUST_CHECK int zone_reach_directory(struct zone *zone, fuse_ino_t id, struct target *directory);
/* For reading its attributes, with no hold. A file that has left the directory is known by an open handle, or else as
 * it was last seen, with no descriptor. */
MUST_CHECK int zone_inspect(struct zone *zone, fuse_ino_t id, struct target *target);
/* The directory in which `name` is to be made, moved or removed. */
MUST_CHECK int zone_reach_parent(struct zone *zone, fuse_ino_t id, const char *name, struct target *parent);

/* The path of an entry of a directory. The caller frees it. */
char *location_child(const struct location *directory, const char *name);
/* Whether the name is one of landfs's own, which producers can neither make nor remove. */
bool zone_reserves(fuse_ino_t parent, const char *name);
/* Makes the kernel ask again for a node's attributes. It never blocks. */
void zone_expire(struct zone *zone, fuse_ino_t id);
/* The kernel's entry for a file that was just found or made, counting one lookup. */
struct fuse_entry_param zone_enter(struct zone *zone, fuse_ino_t parent, const char *name, const struct stat *st,
                                   bool created);
/* Tells the keeper that a file has a name which no writer has announced. */
void zone_announce_name(struct zone *zone, const struct target *parent, const char *name);
/* Around a change of anything but a file's bytes, which the keeper must not take for a new version. */
void zone_will_touch(struct zone *zone, const struct target *target);
void zone_touched(struct zone *zone, const struct target *target);

/* Replies with success or with the error. */
void reply_status(fuse_req_t request, int rc);
void reply_entry(fuse_req_t request, int rc, const struct fuse_entry_param *entry);

/* Each adds the handlers of one file. */
void add_name_handlers(struct fuse_lowlevel_ops *handlers);
void add_attribute_handlers(struct fuse_lowlevel_ops *handlers);
void add_extended_attribute_handlers(struct fuse_lowlevel_ops *handlers);
void add_open_handlers(struct fuse_lowlevel_ops *handlers);
void add_data_handlers(struct fuse_lowlevel_ops *handlers);
void add_directory_handlers(struct fuse_lowlevel_ops *handlers);
void add_ioctl_handlers(struct fuse_lowlevel_ops *handlers);
