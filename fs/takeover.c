#include "fs/takeover.h"

#include "base/io.h"
#include "fs/channel.h"
#include "fs/closes.h"
#include "fs/large_files.h"
#include "fs/names.h"
#include "fs/request.h"
#include "fs/writing.h"

static int open_again(const struct handle_record *record, const struct target *target) {
    bool writes = (record->flags & O_ACCMODE) != O_RDONLY && !record->bypasses && !record->lingering;
    return open(io_link_to(target->fd).path, (writes ? O_RDWR : O_RDONLY) | O_CLOEXEC);
}

static struct handle *recall_handle(struct zone *zone, struct handle_record *record, GHashTable *kept) {
    int fd = kept_take(kept, FIXED_KEYS + (int64_t)record->id);
    bool deposited = fd >= 0, writable = (record->flags & O_ACCMODE) != O_RDONLY;
    /* Open for the moment, so that the node stays even if its path leads nowhere. */
    bool known = nodes_opened(zone->nodes, record->node, fd, false) == 0;
    int first = fd;
    DECLARE_TARGET(target);
    if (known && !deposited && !record->is_state && zone_reach(zone, record->node, &target) == 0)
        fd = open_again(record, &target);
    if (known && nodes_opened(zone->nodes, record->node, fd, writable) == 0)
        nodes_closed(zone->nodes, record->node, first, false);
    struct handle *handle = handle_adopt(zone, record, fd);
    handle->deposited = deposited;
    return handle;
}

/* Orders handles by when they were opened. */
static int compare_handles(const void *left, const void *right) {
    uint64_t a = (*(struct handle_record *const *)left)->id, b = (*(struct handle_record *const *)right)->id;
    return (a > b) - (a < b);
}

/* The path only if it still leads to the file: the last keeper may have died in removing it. */
static void resume_writer(struct zone *zone, struct handle *handle) {
    struct location at;
    struct stat st;
    AUTO_FD fd = nodes_locate(zone->nodes, handle->record->node, &at) == 0 && at.standing == NODE_NAMED
                     ? io_open_beneath(zone->root_fd, at.path, O_PATH | O_NOFOLLOW, 0)
                     : -1;
    bool named = fd >= 0 && fstat(fd, &st) == 0 && st.st_dev == at.st.st_dev && st.st_ino == at.st.st_ino;
    writing_resume(zone, handle, named ? at.path : NULL);
}

static void recall_handles(struct zone *zone, GHashTable *kept) {
    g_autoptr(GPtrArray) records = shared_list(zone->shared, RECORD_HANDLE);
    g_ptr_array_sort(records, compare_handles);
    handles_recall_nodes(zone);
    for (size_t i = 0; i < records->len; i++) {
        struct handle *handle = recall_handle(zone, records->pdata[i], kept);
        if (handle_is_writable(handle))
            resume_writer(zone, handle);
    }
    handles_drop_unused_nodes(zone);
}

static void drop_stray_deposits(struct zone *zone, GHashTable *kept) {
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, kept);
    for (void *key; g_hash_table_iter_next(&entries, &key, NULL);) {
        if (*(int64_t *)key < FIXED_KEYS)
            continue;
        message_tell(zone->channel, MESSAGE_DROP, *(int64_t *)key, -1);
        g_hash_table_iter_remove(&entries);
    }
}

static uint64_t id_of(const struct fuse_in_header *request) {
    return request->unique & ~REQUEST_RESENT;
}

static int compare_requests(const void *left, const void *right) {
    uint64_t a = id_of(*(struct fuse_in_header *const *)left), b = id_of(*(struct fuse_in_header *const *)right);
    return (a > b) - (a < b);
}

/* They come back in no order, at the head of the queue. Ids give the order in which they were first sent. */
static GPtrArray *take_unanswered(struct zone *zone) {
    GPtrArray *requests = g_ptr_array_new_with_free_func(g_free);
    struct fuse_in_header *buffer = request_buffer_new();
    kernel_resend(zone->device_fd);
    for (int size; (size = request_take(zone, buffer)) > 0;) {
        g_ptr_array_add(requests, g_memdup2(buffer, size));
        bool jumps_queue =
            buffer->opcode == FUSE_FORGET || buffer->opcode == FUSE_BATCH_FORGET || buffer->opcode == FUSE_INTERRUPT;
        if (!(buffer->unique & REQUEST_RESENT) && !jumps_queue)
            break;
    }
    request_buffer_free(buffer);
    g_ptr_array_sort(requests, compare_requests);
    return requests;
}

/* Several keepers in a row may have begun the request. */
static const struct intent_record *furthest_intent(const GPtrArray *intents, uint64_t request) {
    const struct intent_record *found = NULL;
    for (size_t i = 0; i < intents->len; i++) {
        const struct intent_record *intent = intents->pdata[i];
        if (intent->request == request && (!found || intent->done))
            found = intent;
    }
    return found;
}

/* The kernel never heard of the handles that were opened for an unanswered request, and will be given new ones. */
static void mark_unheard(struct zone *zone, const GPtrArray *requests) {
    g_autoptr(GHashTable) resent = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < requests->len; i++)
        g_hash_table_add(resent, &((struct fuse_in_header *)requests->pdata[i])->unique);
    g_autoptr(GList) handles = handles_list(zone);
    for (const GList *link = handles; link; link = link->next) {
        struct handle_record *record = ((struct handle *)link->data)->record;
        record->unheard |= g_hash_table_contains(resent, &(uint64_t){record->opened_by | REQUEST_RESENT});
    }
    shared_barrier();
}

/* Only after the new ones are open, so that no file is closed in between. */
static void release_unheard(struct zone *zone) {
    g_autoptr(GList) handles = handles_list(zone);
    for (const GList *link = handles; link; link = link->next)
        if (((struct handle *)link->data)->record->unheard)
            handle_release(zone, link->data);
}

void takeover_run(struct zone *zone, GHashTable *kept) {
    g_autoptr(GPtrArray) intents = shared_list(zone->shared, RECORD_INTENT);
    g_autoptr(GPtrArray) renames = g_ptr_array_new();
    for (size_t i = 0; i < intents->len; i++)
        if (names_finish_rename(zone, intents->pdata[i]))
            g_ptr_array_add(renames, intents->pdata[i]);
    recall_handles(zone, kept);
    drop_stray_deposits(zone, kept);
    for (size_t i = 0; i < renames->len; i++)
        names_announce_rename(zone, renames->pdata[i]);
    if (shared_mount(zone->shared)->can_resend) {
        g_autoptr(GPtrArray) requests = take_unanswered(zone);
        mark_unheard(zone, requests);
        for (size_t i = 0; i < requests->len; i++) {
            writing_review_mappings(zone);
            request_serve_again(zone, requests->pdata[i], furthest_intent(intents, id_of(requests->pdata[i])));
            closes_answer(zone, true);
        }
    }
    G_GNUC_UNUSED AUTO_FD large_file = large_file_take_kept();
    release_unheard(zone);
    for (size_t i = 0; i < intents->len; i++)
        shared_release(zone->shared, RECORD_INTENT, intents->pdata[i]);
}
