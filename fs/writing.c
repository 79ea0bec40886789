#include "fs/writing.h"

#include "base/io.h"
#include "base/lock.h"
#include "fs/credentials.h"
#include "fs/jobs.h"
#include "fs/large_files.h"
#include "fs/passthrough.h"
#include "fs/verdict.h"

#include <sys/eventfd.h>
#include <unistd.h>

#define DISK_WAS_FULL "the disk was full while it was written, so a write may have failed"

struct author author_of(fuse_req_t request) {
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    struct author author;
    author.process = process_describe(zone_of(request)->processes, caller->pid, caller->uid, author.name);
    return author;
}

static struct stamp stamp_now(const struct handle *handle) {
    struct stat st = {0};
    fstat(handle->fd, &st);
    return stamp_of(&st);
}

static struct writer writer_of(const struct handle_record *record) {
    return (struct writer){
        .name = record->writer, .job = record->job, .appends = record->flags & O_APPEND, .process = record->process};
}

void writing_begin(struct open_node *node, const struct handle_record *first) {
    struct open_node_record *record = node->record;
    record->created = record->changed = first->changed;
    record->edited = record->may_be_mapped = record->accused = false;
    record->opened = record->flushed = node->tended = first->opened;
}

int writing_adopt(fuse_req_t request, const struct author *author, const struct target *target, int fd, int flags,
                  bool created, struct handle **handle) {
    struct zone *zone = zone_of(request);
    struct handle_record *record;
    TRY(handle_draft(request, target->at.id, fd, flags, &record));
    record->changed = created;
    record->opened = stamp_of(&target->st);
    record->job = jobs_find(zone->jobs, fuse_req_ctx(request)->pid);
    record->process = author->process;
    g_strlcpy(record->writer, author->name, sizeof record->writer);
    *handle = handle_adopt(zone, record, fd);
    struct writer writer = writer_of(record);
    const char *path = target->at.standing == NODE_NAMED ? target->at.path : NULL;
    if (zone->keeper)
        (*handle)->file = keeper_file_open(zone->keeper, path, fd, created, &writer);
    if (!path || !handle_can_reopen(target->st.st_mode))
        handles_deposit(zone, target->at.id);
    return 0;
}

int writing_open(fuse_req_t request, const struct author *author, const struct target *target, int flags, bool created,
                 struct handle **handle) {
    /* Readable, for the keeper and for mappings. Never O_APPEND: a write that is sent again must land where it did. */
    int fd = open(io_link_to(target->fd).path, O_RDWR | O_CLOEXEC);
    if (fd < 0 && errno == EACCES)
        fd = open(io_link_to(target->fd).path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    TRY(writing_adopt(request, author, target, fd, flags, created, handle));
    (*handle)->fd_writes = true;
    return 0;
}

static void linger(struct zone *zone, struct handle *handle) {
    LOCK_UNTIL_RETURN(&zone->handles->lock);
    handle->record->lingering = true;
    zone->handles->lingering = g_slist_prepend(zone->handles->lingering, handle);
    zone->handles->lingering_count++;
    eventfd_write(zone->wake_fd, 1);
}

static bool has_changed(const struct handle *handle) {
    const struct open_node_record *node = handle->node->record;
    struct stamp now = stamp_now(handle);
    return node->changed || (node->edited ? !same_stamp(now, node->opened) : now.size != node->opened.size);
}

void writing_resume(struct zone *zone, struct handle *handle, const char *path) {
    const struct handle_record *record = handle->record;
    const struct open_node_record *node = handle->node->record;
    if (record->lingering)
        linger(zone, handle);
    if (handle->fd < 0)
        return;
    handle->fd_writes = (fcntl(handle->fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
    struct writer writer = writer_of(record);
    struct file_past past = {node->created, has_changed(handle), node->opened.size};
    handle->file = keeper_file_reopen(zone->keeper, path, handle->fd, &writer, &past);
    passthrough_resume(zone, handle);
    if (node->accused)
        keeper_file_suspect(zone->keeper, handle->file, node->evidence);
}

int writing_will_change(struct zone *zone, struct handle *handle, int64_t offset, const struct span *data) {
    if (handle->fd < 0)
        return -ESTALE;
    if (handle->file)
        TRY(data ? keeper_file_write(zone->keeper, handle->file, handle->fd, offset, *data)
                 : keeper_file_change(zone->keeper, handle->file, handle->fd, offset));
    struct open_node_record *node = handle->node->record;
    LOCK_UNTIL_RETURN(&zone->handles->lock);
    handle->record->changed = node->changed = true;
    handle->record->flushed = false;
    node->edited |= offset < node->opened.size;
    if (data)
        node->flushed.size = -1; /* a time may not have moved yet */
    return 0;
}

int writing_descriptor(const struct handle *handle, int *own) {
    if (handle->fd_writes)
        return handle->fd;
    *own = open(io_link_to(handle->fd).path, O_WRONLY | O_CLOEXEC);
    return *own < 0 ? -errno : *own;
}

int writing_truncate(fuse_req_t request, struct handle *handle, int64_t size) {
    struct zone *zone = zone_of(request);
    TRY(writing_will_change(zone, handle, size, NULL));
    AUTO_FD own = -1;
    int fd = writing_descriptor(handle, &own);
    TRY(fd);
    TRY(credentials_borrow(fuse_req_ctx(request)->uid, fuse_req_ctx(request)->gid));
    int rc = ftruncate(fd, size) < 0 ? -errno : 0;
    credentials_return();
    if (rc < 0 || size > 0)
        return rc;
    struct stamp emptied = stamp_now(handle);
    struct open_node_record *node = handle->node->record;
    LOCK_UNTIL_RETURN(&zone->handles->lock);
    node->created = handle->emptied = true;
    node->accused = false;
    node->flushed = emptied;
    return 0;
}

/* As for the keeper, the first evidence stands, and counts only against a file that has changed. */
static void note_evidence(struct handle *handle, const char *evidence) {
    struct open_node_record *node = handle->node->record;
    if (node->accused || !has_changed(handle))
        return;
    g_strlcpy(node->evidence, evidence, sizeof node->evidence);
    shared_barrier();
    node->accused = true;
}

void writing_accuse(struct zone *zone, struct handle *handle, const char *evidence) {
    pthread_mutex_lock(&zone->handles->lock);
    note_evidence(handle, evidence);
    pthread_mutex_unlock(&zone->handles->lock);
    if (handle->file)
        keeper_file_suspect(zone->keeper, handle->file, evidence);
}

void writing_accuse_job(struct zone *zone, int64_t job, const char *failure) {
    LOCK_UNTIL_RETURN(&zone->handles->lock);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, zone->handles->by_id);
    for (void *entry; g_hash_table_iter_next(&entries, NULL, &entry);)
        if (((struct handle *)entry)->record->job == job)
            note_evidence(entry, failure);
}

static struct verdict judge(struct zone *zone, const struct closing *closing, bool arrived) {
    if (closing->kind == CLOSING_UNSEEN)
        keeper_note_blind(zone->keeper, closing->obstacle);
    if (closing->kind == CLOSING_UNSEEN || closing->kind == CLOSING_CALLED)
        return (struct verdict){.doubt = DOUBT_NONE};
    g_autoptr(Config) config = keeper_config(zone->keeper);
    return verdict_of(closing, arrived, config->common->must_close);
}

static bool has_arrived(struct zone *zone, const struct handle *handle, struct stamp now) {
    LOCK_UNTIL_RETURN(&zone->handles->lock);
    return !same_stamp(now, handle->node->record->flushed);
}

void writing_judge_close(fuse_req_t request, struct handle *handle) {
    struct zone *zone = zone_of(request);
    struct handle_record *record = handle->record;
    if (handle->emptied)
        large_file_write_out(handle->fd);
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    struct closing closing = process_closing(zone->processes, caller->pid, caller->uid, caller->gid);
    struct stamp now = stamp_now(handle);
    bool arrived = has_arrived(zone, handle, now);
    struct verdict verdict = judge(zone, &closing, arrived);
    if (verdict.doubt == DOUBT_CERTAIN)
        writing_accuse(zone, handle, verdict.evidence);
    if (record->bypasses && arrived && passthrough_disk_is_full(handle->fd))
        writing_accuse(zone, handle, DISK_WAS_FULL);
    if (record->bypasses && arrived && record->flags & O_DSYNC)
        keeper_file_synced(zone->keeper, handle->fd);
    LOCK_UNTIL_RETURN(&zone->handles->lock);
    g_strlcpy(record->evidence, verdict.evidence, sizeof record->evidence);
    record->doubted = verdict.doubt == DOUBT_IF_LAST;
    record->last_holder_killed = closing.kind == CLOSING_KILLED;
    record->changed |= record->bypasses && !same_stamp(now, record->opened);
    record->flushed = true;
    handle->node->record->flushed = now;
}

/* The count changes only under ACCESS_CHANGE. */
static bool is_last_writer(const struct handle *handle) {
    return handle->node->writers == 1;
}

static void finish(struct zone *zone, struct handle *handle) {
    const struct handle_record *record = handle->record;
    /* Another program's close() of the same file makes a writer's bytes look closed, so a killed writer that had a
     * handle of its own counts even while others hold the file. */
    if (record->doubted && (is_last_writer(handle) || (record->last_holder_killed && record->changed)))
        writing_accuse(zone, handle, record->evidence);
    if (handle->file)
        keeper_file_release(zone->keeper, g_steal_pointer(&handle->file), handle->fd);
}

static bool is_still_mapped(struct zone *zone, struct handle *handle) {
    return handle->file && handle->node->record->may_be_mapped && is_last_writer(handle) &&
           handle_reopen(zone, handle, O_RDONLY) == 0 && io_has_writer(handle->fd);
}

static void release(struct zone *zone, struct handle *handle) {
    finish(zone, handle);
    handle_free(zone, handle);
}

void writing_release(struct zone *zone, struct handle *handle) {
    if (handle->record->lingering)
        return; /* the RELEASE was sent again */
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE);
    if (is_still_mapped(zone, handle))
        linger(zone, handle);
    else
        release(zone, handle);
}

/* With `doomed`, it ends those of that node instead, whatever a lease shows. */
static void review_lingering(struct zone *zone, fuse_ino_t doomed) {
    struct handles *handles = zone->handles;
    for (GSList *link = handles->lingering, *next; link; link = next) {
        struct handle *handle = link->data;
        next = link->next;
        if (doomed ? handle->record->node != doomed : is_still_mapped(zone, handle))
            continue;
        handles->lingering = g_slist_delete_link(handles->lingering, link);
        release(zone, handle);
        handles->lingering_count--;
    }
}

void writing_review_mappings(struct zone *zone) {
    if (zone->handles->lingering_count == 0)
        return;
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE);
    review_lingering(zone, 0);
}

void writing_end_lingering(struct zone *zone, fuse_ino_t node) {
    if (node)
        review_lingering(zone, node);
}

bool writing_review_space(struct zone *zone) {
    if (zone->handles->writable_count == 0)
        return false;
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE); /* so that no writable handle goes */
    g_autoptr(GPtrArray) unseen = g_ptr_array_new();
    pthread_mutex_lock(&zone->handles->lock);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, zone->handles->by_id);
    for (void *entry; g_hash_table_iter_next(&entries, NULL, &entry);)
        if (((struct handle *)entry)->file && ((struct handle *)entry)->record->bypasses)
            g_ptr_array_add(unseen, entry);
    pthread_mutex_unlock(&zone->handles->lock);
    for (size_t i = 0; i < unseen->len; i++) {
        struct handle *handle = unseen->pdata[i];
        /* Even a write that fails changes the file's modification time. */
        struct stamp now = stamp_now(handle);
        if (!same_stamp(now, handle->node->tended) && passthrough_disk_is_full(handle->fd))
            writing_accuse(zone, handle, DISK_WAS_FULL);
        handle->node->tended = now;
    }
    return unseen->len > 0;
}

void writing_leave_keeper(struct zone *zone, struct handle *handle, bool unmounted) {
    if (!handle->file)
        return;
    if (!unmounted || !handle->record->flushed)
        writing_accuse(zone, handle, "it was still open when landfs stopped");
    else if (handle->record->doubted)
        writing_accuse(zone, handle, handle->record->evidence);
    keeper_file_release(zone->keeper, g_steal_pointer(&handle->file), handle->fd);
}
