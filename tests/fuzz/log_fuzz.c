#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {
        "pattern=combined",
        "pattern=syslog timeZone=Europe/Oslo recordStart=\\S",
        "pattern=logfmt",
        "pattern=w3c",
        "pattern=(?<a>.)(?<b>\\d+)? lineSep=; skipRows=1",
        "recordStart=[A-Z]",
        NULL,
    };
    fuzz_reader("a.log", SETTINGS, data, size);
    return 0;
}
