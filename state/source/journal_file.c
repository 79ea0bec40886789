#include "state/source/journal_file.h"

#include "base/io.h"
#include "base/units.h"
#include "state/model/spool_entry.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define JOURNAL_FILE "open-files"
#define JOURNAL_PATH "%s/" PRIVATE_DIRECTORY "/" JOURNAL_FILE

int journal_file_open(const struct source_dir *source, bool is_mounting, int *fd, struct journal_image **image,
                      struct error *err) {
    *fd = openat(source->private_fd, JOURNAL_FILE, O_RDWR | O_NOFOLLOW | O_CLOEXEC | (is_mounting ? O_CREAT : 0), 0600);
    struct stat status;
    if (*fd < 0 || fstat(*fd, &status) < 0)
        return is_mounting ? error_errno(err, "cannot open " JOURNAL_PATH, source->path) : 0;
    if (is_mounting && status.st_size < (off_t)sizeof **image) {
        /* Its blocks are allotted once and, where the filesystem allows, never copied, so it works on a full disk. */
        ioctl(*fd, FS_IOC_SETFLAGS, &(int){FS_NOCOW_FL});
        if ((errno = posix_fallocate(*fd, 0, sizeof **image)))
            return error_errno(err, "cannot make room for " JOURNAL_PATH, source->path);
    }
    g_autofree struct journal_image *read = g_new0(struct journal_image, 1);
    TRY(io_read_at(*fd, 0, read, MIN((size_t)status.st_size, sizeof *read), JOURNAL_FILE, err));
    *image = g_steal_pointer(&read);
    return 0;
}

struct boot this_boot(struct arena *arena) {
    g_autofree char *id = NULL;
    struct timespec uptime;
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &id, NULL, NULL);
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return (struct boot){arena_strdup(arena, id ? id : "unknown"), g_get_real_time() - time_of_timespec(uptime)};
}
