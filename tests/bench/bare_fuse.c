/* bare_fuse FOLDER: the least that a FUSE filesystem can do to let a producer make files in the folder that it covers.
 * It checks and records nothing and never sleeps, so its speed bounds that of any mount. Returns once it serves. */
#define FUSE_USE_VERSION 314

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <stdlib.h>
#include <unistd.h>

static int root;
static int newest = -1; /* the one file that is open */

static void on_init(void *context, struct fuse_conn_info *kernel) {
    (void)context;
    kernel->want |= kernel->capable & FUSE_CAP_WRITEBACK_CACHE;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name) {
    (void)parent;
    struct stat status;
    fuse_reply_err(request, fstatat(root, name, &status, 0) < 0 ? errno : EEXIST);
}

static void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info) {
    (void)info;
    struct stat status = {0};
    fstat(id == FUSE_ROOT_ID ? root : newest, &status);
    fuse_reply_attr(request, &status, 1);
}

static void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int changes,
                       struct fuse_file_info *info) {
    (void)wanted, (void)changes;
    on_getattr(request, id, info);
}

static void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *info) {
    (void)parent;
    static fuse_ino_t last_id = FUSE_ROOT_ID;
    struct fuse_entry_param entry = {.ino = ++last_id, .attr_timeout = 1, .entry_timeout = 1};
    info->fh = newest = openat(root, name, O_RDWR | O_CREAT | O_EXCL, mode);
    if (newest < 0 || fstat(newest, &entry.attr) < 0)
        fuse_reply_err(request, errno);
    else
        fuse_reply_create(request, &entry, info);
}

static void on_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
                     struct fuse_file_info *info) {
    (void)id;
    if (pwrite((int)info->fh, bytes, size, offset) == (ssize_t)size)
        fuse_reply_write(request, size);
    else
        fuse_reply_err(request, EIO);
}

/* A mount that is to know of a close before it returns has to answer this. */
static void on_flush(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info) {
    (void)id, (void)info;
    fuse_reply_err(request, 0);
}

static void on_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info) {
    (void)id;
    close((int)info->fh);
    fuse_reply_err(request, 0);
}

int main(int argc, char **argv) {
    if (argc != 2 || (root = open(argv[1], O_RDONLY | O_DIRECTORY)) < 0)
        errx(2, "usage: bare_fuse FOLDER");
    const struct fuse_lowlevel_ops handlers = {.init = on_init,
                                               .lookup = on_lookup,
                                               .getattr = on_getattr,
                                               .setattr = on_setattr,
                                               .create = on_create,
                                               .write = on_write,
                                               .flush = on_flush,
                                               .release = on_release};
    struct fuse_args arguments = FUSE_ARGS_INIT(1, argv);
    struct fuse_session *session = fuse_session_new(&arguments, &handlers, sizeof handlers, NULL);
    if (!session || fuse_session_mount(session, argv[1]) < 0 || fuse_daemonize(0) < 0)
        errx(1, "cannot mount on %s", argv[1]);
    fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK);
    struct fuse_buf request = {0};
    for (int size; (size = fuse_session_receive_buf(session, &request)) > 0 || size == -EAGAIN;)
        if (size > 0)
            fuse_session_process_buf(session, &request);
    free(request.mem);
    return 0;
}
