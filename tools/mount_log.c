#include "tools/mount_log.h"

#include "base/io.h"
#include "base/log.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_LOG = 8 << 20 };

int mount_log_watch(const char *path) {
    int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (fd < 0 || inotify_add_watch(fd, path, IN_MODIFY) < 0) {
        log_line(LOG_LEVEL_PROBLEM, "mount", "this log cannot be kept short: inotify: %s", g_strerror(errno));
        io_close(&fd);
    }
    return fd;
}

void mount_log_trim(int watch_fd, const char *path) {
    struct inotify_event events[16];
    struct stat log;
    if (read(watch_fd, events, sizeof events) < 0 || stat(path, &log) < 0 || log.st_size < LONGEST_LOG)
        return;
    AUTO_FD fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    g_autofree char *older_path = g_strconcat(path, ".1", NULL);
    AUTO_FD older = open(older_path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    while (sendfile(older, fd, NULL, LONGEST_LOG) > 0)
        ;
    /* Even if the copy failed: on a full disk the ledger needs the room more. */
    G_GNUC_UNUSED int rc = ftruncate(fd, 0);
}
