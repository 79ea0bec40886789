#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {
        "rowTag=a",
        "rowTag=b ignoreNamespace=true attributePrefix= ignoreSurroundingSpaces=false",
        "excludeAttribute=true nullValue=x maxNestingDepth=4",
        NULL,
    };
    fuzz_reader("a.xml", SETTINGS, data, size);
    return 0;
}
