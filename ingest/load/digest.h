/* The hashes of a file's first bytes, taken as far as they are needed and continued from there. */
#pragma once

#include "base/job.h"
#include "ingest/store/blob.h"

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
/* For bytes that follow those that it has had. */
void digest_add(struct digest *digest, struct span bytes);
struct content_hash digest_hash(const struct digest *digest);
/* For a large file: text from which digest_resume can go on, which the caller frees. Otherwise NULL. */
char *digest_save(const struct digest *digest);
/* Takes a digest that has had nothing to the end of a load, if that has a state which this build can use. */
void digest_resume(struct digest *digest, const struct load_mark *loaded);
/* Clears the digest. `sha256` is the hex to compare with, or NULL. */
struct file_digest digest_end(struct digest *digest, const char *sha256);
void digest_clear(struct digest *digest);
