#include "fs/request.h"

#include "fs/credentials.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

enum { USUAL_REQUEST = 132 << 10 };

static _Thread_local struct {
    uint64_t unique;
    struct intent_record *intent;
    const struct intent_record *earlier;
    mode_t own_umask;
} current;

/* If we are killed while the kernel waits for a page of this buffer, it fails the request instead of keeping it. So the
 * pages are there from the start, and starting a worker does not take them away. */
struct fuse_in_header *request_buffer_new(void) {
    void *buffer = mmap(NULL, LARGEST_REQUEST, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED)
        g_error("no memory for a request");
    madvise(buffer, LARGEST_REQUEST, MADV_DONTFORK);
    return memset(buffer, 0, USUAL_REQUEST);
}

void request_buffer_free(struct fuse_in_header *buffer) {
    munmap(buffer, LARGEST_REQUEST);
}

int request_take(struct zone *zone, struct fuse_in_header *buffer) {
    ssize_t size = read(zone->device_fd, buffer, LARGEST_REQUEST);
    return size >= 0 ? (int)size : errno == EINTR || errno == ENOENT ? -EAGAIN : -errno;
}

void request_serve_again(struct zone *zone, struct fuse_in_header *request, const struct intent_record *earlier) {
    /* libfuse does not know this one, which differs only by O_TMPFILE among its flags. */
    if (request->opcode == FUSE_TMPFILE)
        request->opcode = FUSE_CREATE;
    current.unique = request->unique;
    current.earlier = earlier;
    fuse_session_process_buf(zone->session, &(struct fuse_buf){.size = request->len, .mem = request});
    if (current.intent)
        shared_release(zone->shared, RECORD_INTENT, g_steal_pointer(&current.intent));
}

void request_serve(struct zone *zone, struct fuse_in_header *request) {
    if (zone->traffic != TRAFFIC_SOME && atomic_exchange(&zone->traffic, TRAFFIC_SOME) == TRAFFIC_AWAITED)
        eventfd_write(zone->wake_fd, 1);
    request_serve_again(zone, request, NULL);
}

uint64_t request_id(void) {
    return current.unique & ~REQUEST_RESENT;
}

bool request_is_resent(void) {
    return current.unique & REQUEST_RESENT;
}

void request_intend(struct zone *zone, struct intent_record *intent) {
    if (current.intent)
        shared_release(zone->shared, RECORD_INTENT, current.intent);
    shared_publish(current.intent = intent, request_id());
}

const struct intent_record *request_earlier_intent(void) {
    return current.earlier;
}

/* The filesystem underneath applies the umask, since only it knows whether a default ACL takes its place. */
int request_begin_creating(fuse_req_t request) {
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    TRY(credentials_borrow(caller->uid, caller->gid));
    current.own_umask = umask(caller->umask);
    return 0;
}

void request_end_creating(void) {
    umask(current.own_umask);
    credentials_return();
}

/* The kernel found no such name, and has kept the directory locked since. Only a process underneath could have come
 * between, and a file of another's must not be opened unchecked. */
bool request_has_made(fuse_req_t request, int directory, const char *name, mode_t mode) {
    struct stat st;
    return request_is_resent() && fstatat(directory, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
           !((st.st_mode ^ mode) & S_IFMT) && st.st_uid == fuse_req_ctx(request)->uid &&
           (!S_ISREG(mode) || st.st_size == 0);
}
