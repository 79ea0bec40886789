#include "ingest/load/digest.h"

#include "base/lazy.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

enum { STEP = 256 << 10, WORTH_SAVING = 1 << 20 };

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

void digest_add(struct digest *digest, struct span bytes) {
    take_bytes(digest, digest->length, bytes);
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

/* What changes in XXH3's state as it takes bytes. The library promises that layout only within a minor version. */
struct saved_state {
    uint64_t accumulators[8];
    uint8_t buffer[XXH3_INTERNALBUFFER_SIZE];
    uint64_t version, buffered, stripes;
};

static bool knows_layout(void) {
    return XXH_versionNumber() / 100 == XXH_VERSION_NUMBER / 100;
}

char *digest_save(const struct digest *digest) {
    const XXH3_state_t *state = digest->xxh3;
    if (digest->length < WORTH_SAVING || !knows_layout())
        return NULL;
    struct saved_state saved = {
        .version = XXH_versionNumber(), .buffered = state->bufferedSize, .stripes = state->nbStripesSoFar};
    memcpy(saved.accumulators, state->acc, sizeof saved.accumulators);
    memcpy(saved.buffer, state->buffer, sizeof saved.buffer);
    return g_base64_encode((const uint8_t *)&saved, sizeof saved);
}

void digest_resume(struct digest *digest, const struct load_mark *loaded) {
    gsize size = 0;
    g_autofree struct saved_state *saved =
        loaded->hasher_state ? (struct saved_state *)g_base64_decode(loaded->hasher_state, &size) : NULL;
    XXH3_state_t *state = digest->xxh3;
    if (!saved || size != sizeof *saved || digest->sha256 || !knows_layout() || saved->version != XXH_versionNumber() ||
        saved->buffered == 0 || saved->buffered > sizeof saved->buffer || saved->stripes >= state->nbStripesPerBlock)
        return;
    memcpy(state->acc, saved->accumulators, sizeof saved->accumulators);
    memcpy(state->buffer, saved->buffer, sizeof saved->buffer);
    state->bufferedSize = saved->buffered;
    state->nbStripesSoFar = saved->stripes;
    state->totalLen = digest->length = loaded->size;
    if (!hashes_equal(digest_hash(digest), loaded->hash))
        digest_begin(digest, false);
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
