#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {
        "format=text lineSep=<> trailer=T",
        "wholeText=true encoding=SHIFT_JIS",
        "format=binaryFile",
        NULL,
    };
    fuzz_reader("a.txt", SETTINGS, data, size);
    return 0;
}
