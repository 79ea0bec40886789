#include "ingest/load/digest.h"

#include "base/lazy.h"
#include "ingest/read/decompress.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <xxhash.h>
#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#endif

enum { STEP = 256 << 10 };

void digest_begin(struct digest *digest, bool with_sha256) {
    digest_clear(digest);
    digest->xxh3 = XXH3_createState();
    digest->sha256 = with_sha256 ? LIBCRYPTO(EVP_MD_CTX_new)() : NULL;
    if (XXH3_128bits_reset(digest->xxh3) != XXH_OK ||
        (with_sha256 && (!digest->sha256 || !LIBCRYPTO(EVP_DigestInit)(digest->sha256, LIBCRYPTO(EVP_sha256)()))))
        g_error("out of memory");
}

/* Takes whatever of these bytes comes next. */
static void take_bytes(void *context, int64_t offset, struct span bytes) {
    struct digest *digest = context;
    int64_t known = digest->length - offset;
    if (!digest->xxh3 || known < 0 || known >= (int64_t)bytes.len)
        return;
    bytes = (struct span){bytes.data + known, bytes.len - (size_t)known};
    XXH3_128bits_update(digest->xxh3, bytes.data, bytes.len);
    if (digest->sha256)
        LIBCRYPTO(EVP_DigestUpdate)(digest->sha256, bytes.data, bytes.len);
    digest->length += (int64_t)bytes.len;
}

void digest_follow(struct digest *digest, struct blob *blob) {
    blob->show = take_bytes;
    blob->witness = digest;
}

int digest_advance(struct digest *digest, const struct blob *blob, int64_t length, struct buf *scratch,
                   struct error *err) {
    while (digest->length < length) {
        struct span bytes;
        int64_t offset = digest->length;
        TRY(blob_view(blob, offset, MIN(length - offset, STEP), scratch, &bytes, err));
        take_bytes(digest, offset, bytes);
    }
    return 0;
}

static struct content_hash digest_hash(const struct digest *digest) {
    XXH128_hash_t hash = XXH3_128bits_digest(digest->xxh3);
    return (struct content_hash){.high = hash.high64, .low = hash.low64};
}

bool digest_matches(const struct digest *digest, const struct load_mark *loaded) {
    struct content_hash hash = digest_hash(digest);
    return digest->length == loaded->size && hash.high == loaded->hash.high && hash.low == loaded->hash.low;
}

/* Goes on to `length` bytes in all. 1 if it got there, 0 if the file ended first, or an error. */
static int advance_unpacked(struct digest *digest, struct decompressor *decompressor, const struct blob *blob,
                            int64_t length, struct buf *scratch, atomic_int_fast64_t *steps) {
    struct error ignored;
    if (!decompressor && length > blob->size)
        return 0;
    for (size_t want, got; (want = (size_t)CLAMP(length - digest->length, 0, STEP)) > 0;) {
        atomic_fetch_add_explicit(steps, 1, memory_order_relaxed);
        if (!decompressor) {
            TRY(digest_advance(digest, blob, digest->length + (int64_t)want, scratch, &ignored));
            continue;
        }
        scratch->len = 0;
        uint8_t *room = buf_reserve(scratch, want);
        TRY(decompressor_read(decompressor, room, want, &got, &ignored));
        take_bytes(digest, digest->length, (struct span){room, got});
        if (got < want)
            return 0;
    }
    return 1;
}

struct likeness digest_find_original(const struct blob *blob, const struct job_input *job, struct buf *scratch,
                                     atomic_int_fast64_t *steps) {
    struct likeness found = {0};
    struct error ignored;
    struct span start;
    if (job->original_count == 0 ||
        blob_view(blob, 0, MIN(blob->size, CODEC_MAGIC_SIZE), scratch, &start, &ignored) < 0)
        return found;
    const struct codec *codec = codec_of_content(start);
    struct decompressor *decompressor = codec ? decompressor_new() : NULL;
    if (codec)
        decompressor_start(decompressor, codec, blob);
    struct digest digest = {0};
    digest_begin(&digest, false);
    int rc = 1;
    for (size_t i = 0; rc > 0 && i < job->original_count; i++) {
        rc = advance_unpacked(&digest, decompressor, blob, job->originals[i].mark.size, scratch, steps);
        if (rc > 0 && digest_matches(&digest, &job->originals[i].mark))
            found.original = &job->originals[i];
    }
    if (found.original) {
        int64_t size = found.original->mark.size;
        if (rc > 0)
            rc = advance_unpacked(&digest, decompressor, blob, size + 1, scratch, steps);
        found.repacked = codec;
        found.has_more = rc < 0 || (codec ? digest.length : blob->size) > size; /* the reading reports any damage */
    }
    digest_clear(&digest);
    decompressor_free(decompressor);
    return found;
}

static bool sha256_is(EVP_MD_CTX *sha256, const char *expected) {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    AUTO_BUF hex = {0};
    if (!LIBCRYPTO(EVP_DigestFinal)(sha256, bytes, NULL))
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        buf_printf(&hex, "%02x", bytes[i]);
    return g_ascii_strcasecmp(buf_text(&hex), expected) == 0;
}

struct file_digest digest_end(struct digest *digest, const char *sha256) {
    struct file_digest result = {digest->length, digest_hash(digest), !sha256 || sha256_is(digest->sha256, sha256)};
    digest_clear(digest);
    return result;
}

void digest_clear(struct digest *digest) {
    if (digest->xxh3)
        XXH3_freeState(digest->xxh3);
    if (digest->sha256)
        LIBCRYPTO(EVP_MD_CTX_free)(digest->sha256);
    *digest = (struct digest){0};
}
