#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {
        "recursiveFieldMaxDepth=3 enableStableIdentifiersForUnionType=true datetimeRebaseMode=LEGACY",
        "avroSchema={\"type\":\"record\",\"name\":\"r\",\"fields\":[{\"name\":\"id\",\"type\":[\"null\",\"double\"]},"
        "{\"name\":\"x\",\"type\":{\"type\":\"array\",\"items\":\"int\"},\"default\":[1]}]}",
        NULL,
    };
    fuzz_reader("a.avro", SETTINGS, data, size);
    return 0;
}
