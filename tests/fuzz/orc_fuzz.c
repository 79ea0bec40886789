#include "ingest/read/orc/tail.h"
#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A few bytes may rightly hold millions of rows, which would only be slow. */
static bool is_long(struct span file) {
    static struct options *options;
    static struct tail tail;
    struct error err;
    if (!options)
        g_assert(options_parse((const char *[]){"maxRecordSize=1m"}, 1, &options, &err) == 0);
    AUTO_BUF padded = {0};
    buf_append(&padded, file.data, file.len);
    struct blob blob = blob_of_memory(buf_span(&padded), "a.orc");
    return tail_open(&tail, &blob, options, &err) == 0 && tail.rows > 5000;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {"datetimeRebaseMode=LEGACY", NULL};
    if (size > 0 && !is_long((struct span){data + 1, size - 1}))
        fuzz_reader("a.orc", SETTINGS, data, size);
    return 0;
}
