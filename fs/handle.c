#include "fs/handle.h"

#include "base/io.h"
#include "base/lock.h"
#include "fs/channel.h"
#include "fs/credentials.h"
#include "fs/jobs.h"
#include "fs/request.h"
#include "fs/writing.h"

#include <sys/resource.h>
#include <unistd.h>

enum { OWN_DESCRIPTORS = 1024, DEPOSITS_AT_ONCE = 128 };

struct handles *handles_new(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct handles *handles = g_new(struct handles, 1);
    *handles = (struct handles){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .by_id = g_hash_table_new(g_int64_hash, g_int64_equal),
                                .open_nodes = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
                                .counts_by_user = g_hash_table_new(NULL, NULL),
                                .most = limit.rlim_cur - MIN(limit.rlim_cur / 4, OWN_DESCRIPTORS)};
    return handles;
}

void handles_free(struct handles *handles) {
    g_hash_table_unref(handles->by_id);
    g_hash_table_unref(handles->open_nodes);
    g_hash_table_unref(handles->counts_by_user);
    g_slist_free(handles->lingering);
    g_free(handles);
}

bool handle_can_reopen(mode_t mode) {
    return credentials_are_root() || (mode & (S_IRUSR | S_IWUSR)) == (S_IRUSR | S_IWUSR);
}

struct handle *handle_of(fuse_req_t request, const struct fuse_file_info *info) {
    struct handles *handles = zone_of(request)->handles;
    LOCK_UNTIL_RETURN(&handles->lock);
    return g_hash_table_lookup(handles->by_id, &info->fh);
}

static size_t count_of(const struct handles *handles, uid_t user) {
    return GPOINTER_TO_SIZE(g_hash_table_lookup(handles->counts_by_user, GUINT_TO_POINTER(user)));
}

static void count(struct handles *handles, const struct handle *handle, int change) {
    uid_t user = handle->record->user;
    g_hash_table_insert(handles->counts_by_user, GUINT_TO_POINTER(user),
                        GSIZE_TO_POINTER(count_of(handles, user) + change));
    if (handle_is_writable(handle)) {
        handle->node->writers += change;
        handles->writable_count += change;
    }
}

/* Nobody gets more than they leave free, so whatever some have taken, there is a share for the next. */
int handles_admit(fuse_req_t request) {
    struct handles *handles = zone_of(request)->handles;
    LOCK_UNTIL_RETURN(&handles->lock);
    size_t own = credentials_are_root() ? count_of(handles, fuse_req_ctx(request)->uid) : 0;
    return g_hash_table_size(handles->by_id) + own < handles->most ? 0 : -EMFILE;
}

int handle_draft(fuse_req_t request, fuse_ino_t node, int fd, int flags, struct handle_record **record) {
    struct zone *zone = zone_of(request);
    int rc = nodes_opened(zone->nodes, node, fd, (flags & O_ACCMODE) != O_RDONLY);
    if (rc < 0) {
        io_close(&fd);
        return rc;
    }
    *record = shared_allocate(zone->shared, RECORD_HANDLE);
    (*record)->node = node;
    (*record)->opened_by = request_id();
    (*record)->flags = flags;
    (*record)->user = fuse_req_ctx(request)->uid;
    (*record)->group = fuse_req_ctx(request)->gid;
    return 0;
}

static struct open_node *index_node(struct handles *handles, struct open_node_record *record) {
    struct open_node *node = g_new0(struct open_node, 1);
    node->record = record;
    g_hash_table_insert(handles->open_nodes, record, node);
    return node;
}

struct handle *handle_adopt(struct zone *zone, struct handle_record *record, int fd) {
    struct handles *handles = zone->handles;
    struct handle *handle = g_new(struct handle, 1);
    *handle = (struct handle){.record = record, .link.data = handle, .fd = fd, .lock = PTHREAD_MUTEX_INITIALIZER};
    LOCK_UNTIL_RETURN(&handles->lock);
    handle->node = g_hash_table_lookup(handles->open_nodes, &record->node);
    if (!handle->node) {
        struct open_node_record *first = shared_allocate(zone->shared, RECORD_OPEN_NODE);
        shared_publish(first, record->node);
        handle->node = index_node(handles, first);
    }
    if (!record->id && handle_is_writable(handle) && handle->node->writers == 0)
        writing_begin(handle->node, record);
    if (!record->id)
        shared_publish(record, shared_new_key(zone->shared));
    g_queue_push_tail_link(&handle->node->handles, &handle->link);
    g_hash_table_insert(handles->by_id, record, handle);
    count(handles, handle, 1);
    return handle;
}

int handle_new(fuse_req_t request, fuse_ino_t node, int fd, int flags, struct handle **handle) {
    struct handle_record *record;
    TRY(handle_draft(request, node, fd, flags, &record));
    *handle = handle_adopt(zone_of(request), record, fd);
    return 0;
}

void handles_recall_nodes(struct zone *zone) {
    g_autoptr(GPtrArray) records = shared_list(zone->shared, RECORD_OPEN_NODE);
    for (size_t i = 0; i < records->len; i++)
        index_node(zone->handles, records->pdata[i]);
}

static void drop_if_unused(struct zone *zone, struct open_node *node) {
    struct open_node_record *record = node->record;
    if (node->handles.length > 0)
        return;
    g_hash_table_remove(zone->handles->open_nodes, record);
    if (record->backing > 0)
        kernel_close_backing(zone->device_fd, record->backing);
    shared_release(zone->shared, RECORD_OPEN_NODE, record);
}

void handles_drop_unused_nodes(struct zone *zone) {
    g_autoptr(GList) nodes = g_hash_table_get_values(zone->handles->open_nodes);
    for (const GList *link = nodes; link; link = link->next)
        drop_if_unused(zone, link->data);
}

static void withdraw(struct zone *zone, struct handle *handle) {
    if (handle->deposited)
        message_tell(zone->channel, MESSAGE_DROP, FIXED_KEYS + (int64_t)handle->record->id, -1);
    handle->deposited = false;
}

static void forget(struct zone *zone, struct handle *handle) {
    struct handles *handles = zone->handles;
    LOCK_UNTIL_RETURN(&handles->lock);
    withdraw(zone, handle);
    count(handles, handle, -1);
    g_hash_table_remove(handles->by_id, handle->record);
    g_queue_unlink(&handle->node->handles, &handle->link);
    shared_release(zone->shared, RECORD_HANDLE, handle->record);
    drop_if_unused(zone, handle->node);
}

void handle_free(struct zone *zone, struct handle *handle) {
    uint64_t node = handle->record->node;
    bool writable = handle_is_writable(handle);
    forget(zone, handle);
    nodes_closed(zone->nodes, node, handle->fd, writable);
    if (handle->state)
        state_handle_close(handle->state);
    io_close(&handle->fd);
    g_free(handle);
}

void handle_release(struct zone *zone, struct handle *handle) {
    if (handle->record->flags & O_DIRECTORY)
        jobs_end(zone, handle->record->id, "`landfs run` was stopped before its job had ended");
    if (handle_is_writable(handle))
        writing_release(zone, handle);
    else
        handle_free(zone, handle);
}

GList *handles_list(struct zone *zone) {
    LOCK_UNTIL_RETURN(&zone->handles->lock);
    return g_hash_table_get_values(zone->handles->by_id);
}

static void deposit(struct zone *zone, struct handle *handle) {
    if (!handle->deposited && handle->fd >= 0 && zone->channel >= 0)
        message_tell(zone->channel, MESSAGE_KEEP, FIXED_KEYS + (int64_t)handle->record->id, handle->fd);
    handle->deposited = true;
}

int handle_reopen(struct zone *zone, struct handle *handle, int access) {
    if (handle->fd_writes == (access == O_RDWR))
        return 0;
    AUTO_FD fd = open(io_link_to(handle->fd).path, access | O_CLOEXEC);
    if (fd < 0 || dup3(fd, handle->fd, O_CLOEXEC) < 0)
        return -errno;
    handle->fd_writes = access == O_RDWR;
    LOCK_UNTIL_RETURN(&zone->handles->lock);
    if (handle->deposited) {
        handle->deposited = false;
        deposit(zone, handle);
    }
    return 0;
}

void handles_deposit(struct zone *zone, fuse_ino_t node) {
    LOCK_UNTIL_RETURN(&zone->handles->lock);
    const struct open_node *open = g_hash_table_lookup(zone->handles->open_nodes, &node);
    for (const GList *link = open ? open->handles.head : NULL; link; link = link->next)
        deposit(zone, link->data);
}

bool handles_deposit_lasting(struct zone *zone, bool all) {
    LOCK_UNTIL_RETURN(&zone->handles->lock);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, zone->handles->by_id);
    unsigned sent = 0;
    for (void *entry; sent < DEPOSITS_AT_ONCE && g_hash_table_iter_next(&entries, NULL, &entry);) {
        struct handle *handle = entry;
        if (!handle->deposited && (handle->tended || all)) {
            deposit(zone, handle);
            sent++;
        }
        handle->tended = true;
    }
    return sent < DEPOSITS_AT_ONCE;
}
