/* The regular files of a tar, which may be compressed, one after the other. */
#pragma once

#include "base/options.h"
#include "ingest/store/blob.h"

#include <stdatomic.h>

enum { TAR_BLOCK = 512 };

struct tar;

/* Whether a file that starts with these bytes is one. The oldest kind has no such mark. */
bool tar_has_magic(struct span start);
/* `blob` must outlive the tar. `steps` counts up as it is read, and may be NULL. */
MUST_CHECK int tar_open(const struct options *options, const struct blob *blob, int64_t allowance,
                        atomic_int_fast64_t *steps, struct tar **tar, struct error *err);
void tar_close(struct tar *tar);
/* "gzip" or the like, or NULL. */
const char *tar_compression(const struct tar *tar);

/* 1 and a member's name and size, until the next call; 0 once the tar has been found whole. */
MUST_CHECK int tar_next(struct tar *tar, const char **name, int64_t *size, struct error *err);
/* That member. It is cheap to read in order, and to read again from its start until a megabyte has been read. */
MUST_CHECK int tar_member(struct tar *tar, struct blob *member, struct error *err);
