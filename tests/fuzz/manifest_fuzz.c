/* The input is tried as a file of manifests, and as the entries of one, which a checksum would otherwise guard. */
#include "ingest/delta/manifest/manifest.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void rewrite(const struct manifest *manifest, struct buf *out, struct arena *arena) {
    struct error err;
    struct outcome *entries;
    size_t count;
    if (manifest_entries(manifest, &entries, &count, arena, &err) == 0)
        manifest_encode(manifest, entries, count, out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_ARENA arena = {0};
    AUTO_BUF first = {0};
    AUTO_BUF second = {0};
    struct error err;
    struct manifest manifest;
    for (struct span rest = {data, size}; manifest_parse(&rest, &manifest, &arena, &err) == 0; first.len = 0)
        rewrite(&manifest, &first, &arena);

    /* Every way to go on from the start of a sound entry, which a fuzzer would be slow to find. */
    static const char sound[] =
        "loaded\tid\ta.csv\t0\t9\t0123456789abcdef0123456789abcdef\t1\t7\t0\t2\t0\t0\t0\t2\t0\th\t-\t-\t-\n";
    AUTO_BUF entries = {0};
    buf_append(&entries, sound, size ? data[0] % sizeof sound : 0);
    buf_append(&entries, size ? data + 1 : data, size ? size - 1 : 0);
    rewrite(&(struct manifest){.batch = 1, .format = (int)MIN(size % 4 + 1, 3), .entries = buf_span(&entries)}, &first,
            &arena);
    if (first.len == 0)
        return 0;
    g_assert(manifest_parse((struct span[]){buf_span(&first)}, &manifest, &arena, &err) == 0);
    rewrite(&manifest, &second, &arena);
    g_assert(span_equal(buf_span(&first), buf_span(&second)));
    return 0;
}
