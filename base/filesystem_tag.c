#include "base/filesystem_tag.h"

#include "base/io.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <xxhash.h>

/* Asking a server costs a round trip; and the numbers of a mount are given to the next one once it is gone. */
enum { REMEMBERED_FOR = 100 * G_TIME_SPAN_MILLISECOND };

/* ext4, btrfs (by subvolume), ZFS and tmpfs have one. XFS gives its device number, NFS and FUSE nothing, and an overlay
 * that of a layer. */
static uint64_t lasting_id(const struct statfs *filesystem, dev_t device) {
    uint64_t id = (uint32_t)filesystem->f_fsid.__val[0] | (uint64_t)filesystem->f_fsid.__val[1] << 32;
    return id == device || filesystem->f_type == OVERLAYFS_SUPER_MAGIC ? 0 : id;
}

/* A mount point cannot be renamed, but the folders above it can: so it goes by its name and by the folder that it is
 * in. What is on the root's own mount, or outside the root, needs no tag. */
static int tag_mount_point(int root, int fd, uint64_t mount, uint64_t *tag) {
    g_autofree char *top = g_file_read_link(io_link_to(root).path, NULL);
    g_autofree char *path = g_file_read_link(io_link_to(fd).path, NULL);
    const char *below = top && path && g_str_has_prefix(path, top) ? path + strlen(top) : "";
    g_auto(GStrv) names = g_strsplit(*below == '/' ? below + 1 : "", "/", 0);
    AUTO_FD folder = io_open_beneath(root, "", O_PATH, 0);
    *tag = 0;
    for (size_t i = 0; folder >= 0; i++) {
        struct statx status;
        if (statx(folder, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) < 0)
            return -errno;
        if (status.stx_mnt_id == mount || !names[0])
            return 0;
        if (!names[i])
            return -ENOENT; /* it was moved meanwhile */
        *tag = XXH3_64bits_withSeed(names[i], strlen(names[i]), status.stx_ino);
        int next = io_open_beneath(folder, names[i], O_PATH | O_NOFOLLOW, 0);
        io_close(&folder);
        folder = next;
    }
    return folder;
}

int filesystem_tag(int root, int directory, const char *name, const struct statx *status, uint64_t *tag) {
    static _Thread_local struct {
        dev_t device;
        uint64_t mount, tag;
        int64_t until;
    } last;
    int64_t now = g_get_monotonic_time();
    if (last.device == device_of(status) && last.mount == status->stx_mnt_id && now < last.until) {
        *tag = last.tag;
        return 0;
    }
    AUTO_FD opened = *name ? io_open_beneath(directory, name, O_PATH | O_NOFOLLOW, 0) : -1;
    int fd = *name ? opened : directory;
    struct statfs filesystem;
    TRY(fd);
    if (fstatfs(fd, &filesystem) < 0)
        return -errno;
    uint64_t id = lasting_id(&filesystem, device_of(status));
    if (id)
        *tag = XXH3_64bits(&id, sizeof id);
    else
        TRY(tag_mount_point(root, fd, status->stx_mnt_id, tag));
    last.device = device_of(status);
    last.mount = status->stx_mnt_id;
    last.tag = *tag >>= 1;
    last.until = now + REMEMBERED_FOR;
    return 0;
}
