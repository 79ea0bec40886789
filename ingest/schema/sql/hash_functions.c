/* sha2, md5 and hmac. Each gives lower-case hex of a value's text, or of its bytes. */
#include "base/lazy.h"
#include "ingest/schema/sql/functions.h"

/* For a value as short as a cell, OpenSSL's newer interface takes as long to start as to hash. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>
#include <openssl/sha.h>

struct hashing {
    const char *key;
    bool is_keyed;
    SHA256_CTX inner, outer; /* HMAC's two hashes, after their blocks of the key */
};

static void give_hex(sqlite3_context *context, const uint8_t *digest, size_t len) {
    char hex[2 * SHA512_DIGEST_LENGTH];
    for (size_t i = 0; i < len; i++) {
        hex[2 * i] = "0123456789abcdef"[digest[i] >> 4];
        hex[2 * i + 1] = "0123456789abcdef"[digest[i] & 15];
    }
    sqlite3_result_text(context, hex, (int)(2 * len), SQLITE_TRANSIENT);
}

/* False for null. */
static bool read_bytes(sqlite3_value *value, struct span *bytes) {
    if (sqlite3_value_type(value) == SQLITE_NULL)
        return false;
    bytes->data = sqlite3_value_blob(value);
    bytes->len = (size_t)sqlite3_value_bytes(value);
    return true;
}

static void finish_sha256(SHA256_CTX state, struct span bytes, uint8_t *digest) {
    LIBCRYPTO(SHA256_Update)(&state, bytes.data, bytes.len);
    LIBCRYPTO(SHA256_Final)(digest, &state);
}

static void sha2(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **arguments) {
    struct span bytes;
    uint8_t digest[SHA512_DIGEST_LENGTH];
    int bits = sqlite3_value_int(arguments[1]);
    bits = bits ? bits : 256;
    if (bits != 224 && bits != 256 && bits != 384 && bits != 512) {
        sqlite3_result_error(context, "sha2 gives 224, 256, 384 or 512 bits", -1);
        return;
    }
    if (!read_bytes(arguments[0], &bytes) || sqlite3_value_type(arguments[1]) == SQLITE_NULL)
        return;
    if (bits <= 256) {
        SHA256_CTX state;
        (bits == 224 ? LIBCRYPTO(SHA224_Init) : LIBCRYPTO(SHA256_Init))(&state);
        finish_sha256(state, bytes, digest);
    } else {
        (bits == 384 ? LIBCRYPTO(SHA384) : LIBCRYPTO(SHA512))(bytes.data, bytes.len, digest);
    }
    give_hex(context, digest, (size_t)bits / 8);
}

static void md5(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **arguments) {
    struct span bytes;
    uint8_t digest[MD5_DIGEST_LENGTH];
    if (read_bytes(arguments[0], &bytes))
        give_hex(context, LIBCRYPTO(MD5)(bytes.data, bytes.len, digest), sizeof digest);
}

/* As RFC 2104 has it. */
static void start_keyed(SHA256_CTX *state, const char *key, uint8_t pad) {
    uint8_t block[SHA256_CBLOCK] = {0};
    struct span bytes = span_of(key);
    LIBCRYPTO(SHA256_Init)(state);
    if (bytes.len > sizeof block)
        finish_sha256(*state, bytes, block);
    else
        memcpy(block, bytes.data, bytes.len);
    for (size_t i = 0; i < sizeof block; i++)
        block[i] ^= pad;
    LIBCRYPTO(SHA256_Update)(state, block, sizeof block);
}

static void hmac(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **arguments) {
    struct hashing *hashing = sqlite3_user_data(context);
    struct span bytes;
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (!hashing->key || !read_bytes(arguments[0], &bytes))
        return;
    if (!hashing->is_keyed) {
        start_keyed(&hashing->inner, hashing->key, 0x36);
        start_keyed(&hashing->outer, hashing->key, 0x5c);
        hashing->is_keyed = true;
    }
    finish_sha256(hashing->inner, bytes, digest);
    finish_sha256(hashing->outer, (struct span){digest, sizeof digest}, digest);
    give_hex(context, digest, sizeof digest);
}

int hash_functions_add(sqlite3 *database, const char *hmac_key) {
    struct hashing *hashing = g_new0(struct hashing, 1);
    hashing->key = hmac_key;
    int rc = sqlite3_create_function_v2(database, "hmac", 1, PURE_FUNCTION, hashing, hmac, NULL, NULL, g_free);
    if (rc == SQLITE_OK)
        rc = sqlite3_create_function(database, "sha2", 2, PURE_FUNCTION, NULL, sha2, NULL, NULL);
    return rc == SQLITE_OK ? sqlite3_create_function(database, "md5", 1, PURE_FUNCTION, NULL, md5, NULL, NULL) : rc;
}
