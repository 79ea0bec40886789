/* Filesystems that are mounted below a source give out the same inode numbers, and may do so in one tick of the clock.
 * A tag tells them apart. It is stored, so it is not the device number, which a reboot changes. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static inline dev_t device_of(const struct statx *status) {
    return makedev(status->stx_dev_major, status->stx_dev_minor);
}

/* For `name` in `directory`, or `directory` itself if that is empty, which is on another device than `root`. `status`
 * is its own, with STATX_MNT_ID. The tag's top bit is clear. Returns 0 or -errno. */
MUST_CHECK int filesystem_tag(int root, int directory, const char *name, const struct statx *status, uint64_t *tag);
