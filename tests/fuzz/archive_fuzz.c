#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {
        "format=csv",
        "format=text trailer=T",
        NULL,
    };
    fuzz_reader("a.zip", SETTINGS, data, size);
    return 0;
}
