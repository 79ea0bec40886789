#include "fs/handle.h"

#include "base/io.h"
#include "base/lock.h"
#include "fs/jobs.h"

#include <fcntl.h>
#include <unistd.h>

int handle_new(struct zone *zone, fuse_ino_t node, int fd, struct open_file *file, struct handle **handle) {
    int rc = nodes_opened(zone->nodes, node, fd, file != NULL);
    if (rc < 0) {
        if (file)
            keeper_file_release(zone->keeper, file, fd);
        io_close(&fd);
        return rc;
    }
    *handle = g_new(struct handle, 1);
    **handle =
        (struct handle){.node = node, .fd = fd, .file = file, .link.data = *handle, .lock = PTHREAD_MUTEX_INITIALIZER};
    zone->writable_handles += file != NULL;
    LOCK_UNTIL_RETURN(&zone->handles_lock);
    g_queue_push_tail_link(&zone->handles, &(*handle)->link);
    return 0;
}

struct open_file *writer_announce(fuse_req_t request, const char *path, int fd, bool created) {
    struct zone *zone = zone_of(request);
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    char name[WRITER_NAME_SIZE];
    process_describe(zone->processes, caller->pid, caller->uid, name);
    struct writer writer = {.name = name, .job = jobs_find(zone->jobs, caller->pid)};
    return keeper_file_open(zone->keeper, path, fd, created, &writer);
}

static mode_t set_id_bits(mode_t mode) {
    return mode & (mode & S_IXGRP ? S_ISUID | S_ISGID : S_ISUID);
}

int handle_open_for_writing(fuse_req_t request, const struct target *target, bool created, struct handle **handle) {
    /* Readable, since the kernel reads a page in before it changes part of it. Never O_APPEND: it gives the offsets. */
    int fd = open(io_link_to(target->fd).path, O_RDWR | O_CLOEXEC);
    bool unreadable = fd < 0 && errno == EACCES;
    if (unreadable)
        fd = open(io_link_to(target->fd).path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    const char *path = target->at.standing == NODE_NAMED ? target->at.path : NULL;
    TRY(handle_new(zone_of(request), target->at.id, fd, writer_announce(request, path, fd, created), handle));
    (*handle)->unreadable = unreadable;
    (*handle)->clears_set_id = fuse_req_ctx(request)->uid != 0 && set_id_bits(target->st.st_mode);
    return 0;
}

void handle_will_change(struct zone *zone, struct handle *handle) {
    handle->changed = true;
    handle->flushed = false;
    /* The kernel sees to this only for cached writes, and the filesystem underneath not for root, which we are. */
    struct stat st;
    if (atomic_exchange(&handle->clears_set_id, false) && fstat(handle->fd, &st) == 0) {
        fchmod(handle->fd, st.st_mode & ALLPERMS & ~set_id_bits(st.st_mode));
        zone_expire(zone, handle->node);
    }
}

int handle_truncate(struct zone *zone, struct handle *handle, int64_t size) {
    TRY(keeper_file_change(zone->keeper, handle->file, handle->fd, size));
    handle_will_change(zone, handle);
    if (ftruncate(handle->fd, size) < 0)
        return -errno;
    nodes_resized(zone->nodes, handle->node, size);
    return 0;
}

static struct verdict judge(struct zone *zone, const struct closing *closing, bool arrived) {
    if (closing->kind == CLOSING_UNSEEN)
        keeper_note_blind(zone->keeper, closing->obstacle);
    if (closing->kind == CLOSING_UNSEEN || closing->kind == CLOSING_CALLED)
        return (struct verdict){.doubt = DOUBT_NONE};
    g_autoptr(Config) config = keeper_config(zone->keeper);
    return verdict_of(closing, arrived, config->common->must_close);
}

void handle_flush(fuse_req_t request, struct handle *handle) {
    struct zone *zone = zone_of(request);
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    struct closing closing = process_closing(zone->processes, caller->pid, caller->uid, caller->gid);
    struct verdict verdict = judge(zone, &closing, nodes_flushed(zone->nodes, handle->node));
    if (verdict.doubt == DOUBT_CERTAIN)
        keeper_file_suspect(zone->keeper, handle->file, verdict.evidence);
    keeper_file_flush(zone->keeper, handle->file, handle->fd);
    LOCK_UNTIL_RETURN(&handle->lock);
    handle->last_close = verdict;
    handle->last_holder_killed = closing.kind == CLOSING_KILLED;
    handle->flushed = true;
}

static void release_writable(struct zone *zone, struct handle *handle) {
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE);
    bool others = nodes_closed(zone->nodes, handle->node, handle->fd, true);
    /* Another program's close() of the same file makes a writer's bytes look closed, so a killed writer that had a
     * handle of its own counts even while others hold the file. */
    bool counts = !others || (handle->last_holder_killed && handle->changed);
    if (handle->last_close.doubt == DOUBT_IF_LAST && counts)
        keeper_file_suspect(zone->keeper, handle->file, handle->last_close.evidence);
    keeper_file_release(zone->keeper, handle->file, handle->fd);
    zone->writable_handles--;
}

void handle_release(struct zone *zone, struct handle *handle) {
    if (handle->file)
        release_writable(zone, handle);
    else
        nodes_closed(zone->nodes, handle->node, handle->fd, false);
    if (handle->job)
        jobs_end(zone, handle->job, "`landfs run` was stopped before its job had ended");
    if (handle->state)
        state_handle_close(handle->state);
    io_close(&handle->fd);
    pthread_mutex_lock(&zone->handles_lock);
    g_queue_unlink(&zone->handles, &handle->link);
    pthread_mutex_unlock(&zone->handles_lock);
    g_free(handle);
}

void handles_release_all(struct zone *zone, bool unmounted) {
    for (struct handle *handle; (handle = g_queue_peek_tail(&zone->handles));) {
        if (handle->file && !(unmounted && handle->flushed))
            keeper_file_suspect(zone->keeper, handle->file, "it was still open when landfs stopped");
        handle_release(zone, handle);
    }
}
