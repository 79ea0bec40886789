/* Which way a handle's bytes take. One that *bypasses* us is read and written by the kernel, straight on the file
 * underneath. Any other's writes come to us one by one, so that the keeper hears of each first and we see its error.
 *
 * The kernel wants all handles of a node to have the same backing file, or none. The first to be opened decides. */
#pragma once

#include "fs/handle.h"
#include "fs/kernel.h"

/* After any truncation, with no hold. `mode` is the file's. */
MUST_CHECK int passthrough_choose(struct zone *zone, struct handle *handle, mode_t mode, struct opened *opened);
/* Tells a new keeper what it will not see of a writable handle. */
void passthrough_resume(struct zone *zone, struct handle *handle);
/* Whether it is so nearly full that a write may have failed. */
bool passthrough_disk_is_full(int fd);
