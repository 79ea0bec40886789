#include "ingest/load/digest.h"

#include "base/lazy.h"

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

struct content_hash digest_hash(const struct digest *digest) {
    XXH128_hash_t hash = XXH3_128bits_digest(digest->xxh3);
    return (struct content_hash){.high = hash.high64, .low = hash.low64};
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
