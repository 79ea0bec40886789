#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {
        "multiLine=false",
        "singleVariantColumn=v",
        "lineSep=||",
        "maxNestingDepth=4 maxColumns=8 maxStringLen=9 maxNumLen=4",
        "allowComments=true allowUnquotedFieldNames=true allowNumericLeadingZeros=true",
        "allowUnquotedControlChars=true allowBackslashEscapingAnyCharacter=true",
        "recordPath=b",
        NULL,
    };
    fuzz_reader("a.json", SETTINGS, data, size);
    return 0;
}
