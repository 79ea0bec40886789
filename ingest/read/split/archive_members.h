/* The members of a zip or a tar, in order, without what archivers add by themselves. */
#pragma once

#include "ingest/read/input/tar.h"
#include "ingest/read/input/zip.h"
#include "ingest/read/output/parts.h"

/* One of the two is set. A zeroed one is closed. */
struct archive_members {
    struct zip *zip;
    struct tar *tar;
    size_t next_in_zip;
};

static inline bool members_are_open(const struct archive_members *members) {
    return members->zip || members->tar;
}

static inline const char *members_archive(const struct archive_members *members) {
    return members->zip ? "zip" : "tar";
}

void members_close(struct archive_members *members);
/* 1 and the next one's name and size, until the next call; 0 after the last. */
MUST_CHECK int members_next(struct archive_members *members, const char **name, int64_t *size, struct error *err);
/* Its bytes, until the next call. */
MUST_CHECK int members_enter(struct archive_members *members, struct blob *member, struct error *err);
/* Reads what is left of it, if it has a checksum of its own. */
MUST_CHECK int members_verify(struct archive_members *members, struct error *err);
/* Makes a part of each. `steps` may be NULL. */
MUST_CHECK int members_split(struct archive_members *members, struct parts *parts, atomic_int_fast64_t *steps,
                             struct error *err);
