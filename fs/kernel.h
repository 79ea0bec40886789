/* The parts of the FUSE protocol that libfuse 3.14 does not speak: Linux 6.9 added passthrough and resending. */
#pragma once

#include "fs/shared.h"

#include <fuse_lowlevel.h>

/* Set in the `unique` of a request that an earlier keeper had taken. */
#define REQUEST_RESENT (UINT64_C(1) << 63)

enum { LARGEST_WRITE = 1 << 20, LARGEST_REQUEST = LARGEST_WRITE + 4096, MAX_BACKGROUND_REQUESTS = 4096 };

/* Answers the first request of a new connection, and notes in `mount` what the kernel can do. */
MUST_CHECK int kernel_greet(int device, int source_fd, struct mount_record *mount, struct error *err);
/* libfuse serves nothing until it has seen that request too. */
void kernel_introduce(struct fuse_session *session, const struct mount_record *mount);
/* Puts the requests that were taken and never answered back at the head of the queue. */
void kernel_resend(int device);

/* The id by which replies name a file underneath, or -errno. The kernel reads and writes it with the rights that this
 * thread has now. */
MUST_CHECK int kernel_open_backing(int device, int fd);
void kernel_close_backing(int device, int backing);

struct opened {
    uint64_t handle;
    int backing;        /* if above 0, reads, writes and mappings go there */
    bool comes_through; /* reads and writes come to us even so, past the kernel's cache */
    bool needs_no_flush;
};

/* `entry` is NULL but for a new file. */
void kernel_reply_open(fuse_req_t request, const struct fuse_entry_param *entry, struct opened opened);
