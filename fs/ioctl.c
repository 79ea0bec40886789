/* The handler for what verbs ask through fs/ioctl.h. */
#include "base/lock.h"
#include "fs/jobs.h"
#include "fs/process.h"
#include "fs/request.h"

#include <unistd.h>

static int command_job(fuse_req_t request, uint64_t handle, unsigned command, const struct ioctl_text *in) {
    struct zone *zone = zone_of(request);
    g_autofree char *text = g_strndup(in->text, sizeof in->text);
    if (command == IOCTL_JOB_END)
        return jobs_end(zone, handle, *text ? text : NULL) || request_is_resent() ? 0 : -EINVAL;
    int rc = jobs_begin(zone, handle, fuse_req_ctx(request)->pid, text);
    return rc == -EBUSY && request_is_resent() ? 0 : rc;
}

static int describe_restart(fuse_req_t request, struct ioctl_restart *restart) {
    struct zone *zone = zone_of(request);
    if (fuse_req_ctx(request)->uid != geteuid())
        return -EPERM;
    LOCK_UNTIL_RETURN(&zone->restart_lock);
    *restart = zone->restart;
    restart->keeper = getpid();
    return sizeof *restart;
}

union ioctl_reply {
    int32_t holder;
    struct ioctl_restart restart;
};

/* Returns the size of the answer. */
static int obey(fuse_req_t request, unsigned command, uint64_t directory, struct span in, union ioctl_reply *answer) {
    if (!zone_of(request)->keeper)
        return -ENOTTY;
    if (command == IOCTL_DAEMON) {
        answer->holder = process_shares_namespace(fuse_req_ctx(request)->pid) ? getppid() : 0;
        return sizeof answer->holder;
    }
    if (command == IOCTL_RESTART)
        return describe_restart(request, &answer->restart);
    if ((command == IOCTL_JOB_BEGIN || command == IOCTL_JOB_END) && directory && in.len == sizeof(struct ioctl_text))
        return command_job(request, directory, command, (const struct ioctl_text *)in.data);
    return -ENOTTY;
}

static void on_ioctl(fuse_req_t request, fuse_ino_t id, unsigned command, void *argument, struct fuse_file_info *info,
                     unsigned flags, const void *in, size_t in_size, size_t out_size) {
    (void)id, (void)argument, (void)out_size;
    union ioctl_reply answer;
    int rc = obey(request, command, flags & FUSE_IOCTL_DIR ? info->fh : 0, (struct span){in, in_size}, &answer);
    if (rc < 0)
        reply_status(request, rc);
    else
        fuse_reply_ioctl(request, 0, &answer, rc);
}

void add_ioctl_handlers(struct fuse_lowlevel_ops *handlers) {
    handlers->ioctl = on_ioctl;
}
