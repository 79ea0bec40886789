#include "ingest/parquet/reader.h"
#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A few bytes may rightly hold millions of rows, which would only be slow. */
static bool is_long(struct span file) {
    AUTO_BUF padded = {0};
    buf_append(&padded, file.data, file.len);
    struct blob blob = blob_of_memory(buf_span(&padded), "a.parquet");
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    struct error err;
    size_t count = 0;
    const struct row_group *groups =
        parquet_reader_open(reader, &blob, NULL, &err) == 0 ? parquet_reader_groups(reader, &count) : NULL;
    return count > 0 && groups[count - 1].first_row + groups[count - 1].rows > 5000;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {"datetimeRebaseMode=LEGACY int96RebaseMode=LEGACY", NULL};
    if (size > 0 && !is_long((struct span){data + 1, size - 1}))
        fuzz_reader("a.parquet", SETTINGS, data, size);
    return 0;
}
