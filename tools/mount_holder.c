#include "tools/mount_holder.h"

#include "base/io.h"
#include "fs/ioctl.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int mount_holder_open(const char *path, const char *action, struct error *err) {
    AUTO_FD directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int32_t process;
    if (directory < 0 || ioctl(directory, IOCTL_DAEMON, &process) < 0)
        return error_errno(err, "cannot reach the mount on %s, which only its own user can %s", path, action);
    if (process == 0)
        return error_set(err, -ESRCH, "the daemon of %s runs in another PID namespace; %s it from there", path, action);
    int fd = (int)syscall(SYS_pidfd_open, process, 0);
    return fd < 0 ? error_errno(err, "cannot find the daemon of %s", path) : fd;
}

int mount_holder_signal(int holder, int number, const char *path, struct error *err) {
    if (syscall(SYS_pidfd_send_signal, holder, number, NULL, 0) < 0 && errno != ESRCH)
        return error_errno(err, "cannot signal the daemon of %s", path);
    return 0;
}

bool mount_holder_await_end(int holder, int timeout_ms) {
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = holder, .events = POLLIN}, 1, timeout_ms)) > 0;
}
