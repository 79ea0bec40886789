#include "fs/large_files.h"

#include "base/io.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { LARGE_FILE_BLOCKS = (8 << 20) / S_BLKSIZE };

static _Thread_local int kept = -1;

static int open_if_large(int fd, int flags) {
    struct stat st;
    bool is_large = fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && st.st_blocks >= LARGE_FILE_BLOCKS;
    return is_large ? open(io_link_to(fd).path, flags | O_CLOEXEC) : -1;
}

void large_file_keep(int fd) {
    io_close(&kept);
    kept = open_if_large(fd, O_PATH);
}

int large_file_take_kept(void) {
    return io_steal(&kept);
}

void large_file_write_out(int fd) {
    AUTO_FD readable = open_if_large(fd, O_RDONLY | O_NONBLOCK);
    if (readable >= 0)
        sync_file_range(readable, 0, 0, SYNC_FILE_RANGE_WRITE);
}
