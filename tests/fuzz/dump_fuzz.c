#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {
        "databaseDump=true",
        "databaseDump=true header=true sep=| maxColumns=4",
        "databaseDump=true skipRows=1 lineSep=\\n",
        NULL,
    };
    fuzz_reader("a.tsv", SETTINGS, data, size);
    return 0;
}
