#include "fs/kernel.h"

#include "fs/credentials.h"

#include <linux/fuse.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#define CAN_PASS_THROUGH (UINT64_C(1) << 37)
#define CAN_RESEND (UINT64_C(1) << 39)
#define WANTED                                                                                        \
    (FUSE_ASYNC_READ | FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES | FUSE_DONT_MASK | FUSE_HAS_IOCTL_DIR |  \
     FUSE_AUTO_INVAL_DATA | FUSE_ASYNC_DIO | FUSE_PARALLEL_DIROPS | FUSE_POSIX_ACL | FUSE_MAX_PAGES | \
     FUSE_HANDLE_KILLPRIV_V2 | FUSE_INIT_EXT)
#define OPEN_BACKING _IOW(FUSE_DEV_IOC_MAGIC, 1, struct backing_request)
#define CLOSE_BACKING _IOW(FUSE_DEV_IOC_MAGIC, 2, uint32_t)

enum { PROTOCOL = 40, NOTIFY_RESEND = 7, OPEN_PASSES_THROUGH = 1 << 7 };

struct backing_request {
    int32_t fd;
    uint32_t flags;
    uint64_t padding;
};

struct greeting {
    struct fuse_in_header header;
    struct fuse_init_in init;
};

struct greeting_reply {
    struct fuse_out_header header;
    uint32_t major, minor, max_readahead, flags;
    uint16_t max_background, congestion_threshold;
    uint32_t max_write, time_granularity;
    uint16_t max_pages, map_alignment;
    uint32_t more_flags, max_stack_depth, unused[6];
};

struct open_reply {
    struct fuse_entry_out entry;
    uint64_t handle;
    uint32_t flags;
    int32_t backing;
};

/* Filesystems stack two deep at most. Asking for no more than is needed lets the mount be part of an overlay. */
static uint32_t stack_depth(int source_fd) {
    struct statfs underneath;
    return fstatfs(source_fd, &underneath) == 0 && underneath.f_type == OVERLAYFS_SUPER_MAGIC ? 2 : 1;
}

int kernel_greet(int device, int source_fd, struct mount_record *mount, struct error *err) {
    g_autofree struct greeting *greeting = g_malloc0(FUSE_MIN_READ_BUFFER);
    if (TEMP_FAILURE_RETRY(read(device, greeting, FUSE_MIN_READ_BUFFER)) < 0)
        return error_errno(err, "the kernel did not open the connection");
    const struct fuse_init_in *init = &greeting->init;
    uint64_t offered = init->flags | (init->flags & FUSE_INIT_EXT ? (uint64_t)init->flags2 << 32 : 0);
    mount->protocol = MIN(init->minor, PROTOCOL);
    mount->can_resend = offered & CAN_RESEND;
    mount->can_pass_through = offered & CAN_PASS_THROUGH && credentials_are_root();
    uint64_t flags = offered & (WANTED | (mount->can_pass_through ? CAN_PASS_THROUGH : 0));
    struct greeting_reply reply = {.header = {.len = sizeof reply, .unique = greeting->header.unique},
                                   .major = FUSE_KERNEL_VERSION,
                                   .minor = mount->protocol,
                                   .max_readahead = init->max_readahead,
                                   .flags = (uint32_t)flags,
                                   .max_background = MAX_BACKGROUND_REQUESTS,
                                   .congestion_threshold = MAX_BACKGROUND_REQUESTS,
                                   .max_write = LARGEST_WRITE,
                                   .time_granularity = 1,
                                   .max_pages = LARGEST_WRITE / getpagesize(),
                                   .more_flags = flags >> 32,
                                   .max_stack_depth = mount->can_pass_through ? stack_depth(source_fd) : 0};
    return write(device, &reply, sizeof reply) < 0 ? error_errno(err, "the kernel refused the connection") : 0;
}

void kernel_introduce(struct fuse_session *session, const struct mount_record *mount) {
    /* No request has this `unique`, so the kernel drops libfuse's reply. */
    struct greeting greeting = {.header = {.len = sizeof greeting, .opcode = FUSE_INIT, .unique = REQUEST_RESENT},
                                .init = {.major = FUSE_KERNEL_VERSION, .minor = mount->protocol}};
    fuse_session_process_buf(session, &(struct fuse_buf){.size = sizeof greeting, .mem = &greeting});
}

void kernel_resend(int device) {
    struct fuse_out_header notice = {.len = sizeof notice, .error = NOTIFY_RESEND};
    G_GNUC_UNUSED ssize_t sent = write(device, &notice, sizeof notice); /* it fails only once the mount is gone */
}

int kernel_open_backing(int device, int fd) {
    int backing = ioctl(device, OPEN_BACKING, &(struct backing_request){.fd = fd});
    return backing < 0 ? -errno : backing;
}

void kernel_close_backing(int device, int backing) {
    ioctl(device, CLOSE_BACKING, &(uint32_t){backing});
}

static struct fuse_entry_out encode_entry(const struct fuse_entry_param *entry) {
    const struct stat *st = &entry->attr;
    return (struct fuse_entry_out){.nodeid = entry->ino,
                                   .entry_valid = (uint64_t)entry->entry_timeout,
                                   .attr_valid = (uint64_t)entry->attr_timeout,
                                   .attr = {.ino = st->st_ino,
                                            .size = st->st_size,
                                            .blocks = st->st_blocks,
                                            .atime = st->st_atim.tv_sec,
                                            .mtime = st->st_mtim.tv_sec,
                                            .ctime = st->st_ctim.tv_sec,
                                            .atimensec = st->st_atim.tv_nsec,
                                            .mtimensec = st->st_mtim.tv_nsec,
                                            .ctimensec = st->st_ctim.tv_nsec,
                                            .mode = st->st_mode,
                                            .nlink = st->st_nlink,
                                            .uid = st->st_uid,
                                            .gid = st->st_gid,
                                            .blksize = st->st_blksize}};
}

void kernel_reply_open(fuse_req_t request, const struct fuse_entry_param *entry, struct opened opened) {
    struct open_reply reply = {.handle = opened.handle,
                               .flags = (opened.backing > 0 ? OPEN_PASSES_THROUGH : 0) |
                                        (opened.comes_through ? FOPEN_DIRECT_IO : 0) |
                                        (opened.needs_no_flush ? FOPEN_NOFLUSH : 0),
                               .backing = MAX(opened.backing, 0)};
    if (entry)
        reply.entry = encode_entry(entry);
    size_t skipped = entry ? 0 : sizeof reply.entry;
    fuse_reply_buf(request, (const char *)&reply + skipped, sizeof reply - skipped);
}
