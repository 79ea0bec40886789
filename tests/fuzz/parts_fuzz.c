/* Splits a file, and checks that each part gives as many bytes as were counted, and can be given to a reader. */
#include "ingest/read/output/parts.h"
#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct {
    const char *path, *settings;
} KINDS[] = {
    {"a.tar", ""},
    {"a.zip", ""},
    {"a.csv", "recordType=1"},
    {"a.csv", "recordType=2 header=true skipRows=1 trailer=T,(\\d+)"},
    {"a.dat", "recordType=1-2 columns=a:1-2,b:3-9"},
    {"a.dat", "recordType=1-1 columns=a:1-4 encoding=cp037 recordLength=4"},
    {"a.dat", "recordType=2-3 columns=a:1-4 encoding=cp037 recordFormat=V"},
    {"a.dat", "recordType=1-1 columns=a:1-4 recordFormat=VB"},
};

static void read_part(struct reader *reader, const char *path, const struct part *part) {
    struct error err;
    struct blob blob = part_blob(part);
    AUTO_BUF scratch = {0};
    AUTO_BUF rows = {0};
    struct span bytes;
    g_assert(blob.size == part->size && blob_view(&blob, 0, blob.size, &scratch, &bytes, &err) == 0);
    g_autofree char *own_path = g_strconcat(path, "/", part->name, NULL);
    int rc = transcribe(reader, bytes, &(struct read_request){.path = own_path, .part = part}, 0, NULL, &rows, &err);
    g_assert(rc == 0 || rc == ERR_BAD_DATA || rc == ERR_CUT || rc == ERR_NO_FORMAT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct reader *readers[G_N_ELEMENTS(KINDS)];
    if (size == 0)
        return 0;
    struct error err;
    size_t kind = data[0] % G_N_ELEMENTS(KINDS);
    if (!readers[kind])
        g_assert(reader_new(fuzz_options(KINDS[kind].settings), &readers[kind], &err) == 0);
    AUTO_BUF padded = {0};
    buf_append(&padded, data + 1, size - 1);
    struct blob file = blob_of_memory(buf_span(&padded), KINDS[kind].path), store;
    struct temp_buffer buffer = {0};
    struct parts parts;
    parts_init(&parts);
    parts.buffer = &buffer;
    parts.room = 1 << 20;
    parts.is_sequential = true;
    struct read_request request = {.blob = &file, .path = KINDS[kind].path, .as_is = data[0] & 16};
    int rc = reader_split(readers[kind], &request, &parts, &err);
    g_assert(rc == 0 || rc == ERR_BAD_DATA || rc == ERR_CUT || rc == ERR_NO_FORMAT);
    g_assert(temp_buffer_blob(&buffer, &store, &err) == 0);
    for (size_t i = 0; rc == 0 && i < parts.all->len; i++) {
        struct part *part = parts.all->pdata[i];
        part->store = &store;
        if (part->is_kept && !part->fault && part->size > 0)
            read_part(readers[kind], KINDS[kind].path, part);
    }
    parts_clear(&parts);
    temp_buffer_clear(&buffer);
    return 0;
}
