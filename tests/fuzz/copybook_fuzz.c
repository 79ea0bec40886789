/* The input is a byte that chooses the settings, a copybook, a NUL, and the file that the copybook describes. */
#include "base/io.h"
#include "ingest/read/fixed/copybook.h"
#include "tests/support/transcript.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { LONGEST_RECORD = 1024 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {"", "recordFormat=V", "encoding=IBM037", "copybookRecord=G"};
    if (size == 0)
        return 0;
    struct error err;
    AUTO_BUF source = {0};
    AUTO_BUF input = {0};
    buf_append(&source, data + 1, strnlen((const char *)data + 1, size - 1));
    buf_text(&source);
    size_t choice = data[0] % G_N_ELEMENTS(SETTINGS);
    struct fixed_layout layout = {0};
    int rc = copybook_parse(buf_span(&source), (struct copybook_rules){choice == 3 ? "G" : NULL, choice == 2}, &layout,
                            &err);
    size_t len = layout.record.len;
    fixed_field_clear(&layout.record);
    if (rc < 0 || len > LONGEST_RECORD || source.len + 2 > size)
        return 0;
    AUTO_FD fd = memfd_create("copybook", 0);
    g_assert(io_write_all(fd, buf_span(&source), "copybook", &err) == 0);
    g_autofree char *settings = g_strdup_printf("copybook=/proc/self/fd/%d %s", fd, SETTINGS[choice]);
    buf_append_byte(&input, data[0]);
    buf_append(&input, data + source.len + 2, size - source.len - 2);
    fuzz_reader_with("a.dat", g_strstrip(settings), input.data, input.len);
    return 0;
}
