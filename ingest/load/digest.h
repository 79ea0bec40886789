/* The hashes of a file's first bytes, taken as far as they are needed and continued from there. */
#pragma once

#include "base/job.h"
#include "ingest/store/blob.h"

#include <stdatomic.h>

/* A zeroed one is clear. */
struct digest {
    void *xxh3, *sha256;
    int64_t length;
};

struct file_digest {
    int64_t length;
    struct content_hash hash;
    bool sha256_matches;
};

void digest_begin(struct digest *digest, bool with_sha256);
/* From now on, whatever is read from `blob` in order advances the digest, and need not be read a second time. */
void digest_follow(struct digest *digest, struct blob *blob);
MUST_CHECK int digest_advance(struct digest *digest, const struct blob *blob, int64_t length, struct buf *scratch,
                              struct error *err);
struct likeness {
    const struct original_load *original; /* NULL if it starts with none */
    bool has_more, repacked;              /* it is longer; it is so once unpacked */
};
/* The longest of the job's originals that the file starts with. A file that cannot be read is like none. */
struct likeness digest_find_original(const struct blob *blob, const struct job_input *job, struct buf *scratch,
                                     atomic_int_fast64_t *steps);
bool digest_matches(const struct digest *digest, const struct load_mark *loaded);
/* Clears the digest. `sha256` is the hex to compare with, or NULL. */
struct file_digest digest_end(struct digest *digest, const char *sha256);
void digest_clear(struct digest *digest);
