#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {
        "columns=a:1-3,b:2-9:decimal(2),c:10-60:zoned(30),d:61-200 comment=#",
        "columns=a:1-3,b:4-9:zoned encoding=IBM037 skipRows=1",
        "columns=a:1-3,b:4-22:packed(2),c:4-11:binary,d:4-9:zoned(1) recordLength=24 encoding=IBM037 trailer=T",
        "columns=a:1-5,b:6-8:decimal recordLength=8 encoding=SHIFT_JIS skipRows=1",
        "columns=a:1-5,b:6-8:zoned recordLength=9",
        "columns=a:1-3,b:4-6:packed recordFormat=V skipRows=1",
        "columns=a:1-3,b:4-6:zoned recordFormat=VB encoding=IBM037",
        NULL,
    };
    fuzz_reader("a.dat", SETTINGS, data, size);
    return 0;
}
