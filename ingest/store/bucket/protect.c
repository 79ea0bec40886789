/* Checksums and encryption of uploads. */
#include "ingest/store/bucket/bucket.h"

#include <isa-l/crc.h>

static char *base64_of_crc(uint32_t crc) {
    return g_base64_encode((const guchar *)&(uint32_t){GUINT32_TO_BE(crc)}, sizeof crc);
}

static uint32_t crc32c(struct span data) {
    uint32_t crc = UINT32_MAX;
    for (size_t done = 0, step; done < data.len; done += step) {
        step = MIN(data.len - done, G_MAXINT);
        crc = crc32_iscsi((unsigned char *)data.data + done, (int)step, crc);
    }
    return ~crc;
}

static char *base64_of_md5(struct span data) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    uint8_t digest[16];
    g_checksum_update(checksum, data.data, (gssize)data.len);
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    return g_base64_encode(digest, sizeof digest);
}

/* A CRC costs next to nothing. Azure's own is of a kind that ISA-L lacks. */
void bucket_set_body(const struct bucket *bucket, struct http_call *call, struct span body) {
    call->body = body;
    if (bucket->cloud->is_azure || bucket->signer->options->store_checksum == CHECKSUM_MD5) {
        g_autofree char *digest = base64_of_md5(body);
        http_pairs_add(call->headers, "content-md5", digest);
    } else if (bucket->cloud->is_google) {
        g_autofree char *crc = base64_of_crc(crc32c(body)), *value = g_strconcat("crc32c=", crc, NULL);
        http_pairs_add(call->headers, "x-goog-hash", value);
    } else {
        g_autofree char *crc = base64_of_crc(crc32_gzip_refl(0, body.data, body.len));
        http_pairs_add(call->headers, S3_CHECKSUM_HEADER, crc);
    }
}

void bucket_ask_for_encryption(const struct bucket *bucket, struct http_call *call) {
    static const char *const methods[] = {
        [SSE_BUCKET] = NULL, [SSE_S3] = "AES256", [SSE_KMS] = "aws:kms", [SSE_KMS_TWICE] = "aws:kms:dsse"};
    const struct options *options = bucket->signer->options;
    if (!bucket_is_s3(bucket))
        return;
    enum sse method = options->sse == SSE_BUCKET && options->sse_kms_key_id ? SSE_KMS : options->sse;
    http_pairs_add(call->headers, "x-amz-server-side-encryption", methods[method]);
    http_pairs_add(call->headers, "x-amz-server-side-encryption-aws-kms-key-id", options->sse_kms_key_id);
}
