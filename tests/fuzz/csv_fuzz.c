#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {
        "escape=\\\\ comment=# skipRows=1",
        "multiLine=false ignoreLeadingWhiteSpace=true ignoreTrailingWhiteSpace=true",
        "sep=:: lineSep=\\r\\n nullValue=x emptyValue=y",
        "unescapedQuoteHandling=BACK_TO_DELIMITER header=false maxColumns=9",
        "unescapedQuoteHandling=STOP_AT_CLOSING_QUOTE lineSep=~ trailer=T(\\d*)",
        "encoding=windows-1252 quote= maxCharsPerColumn=20",
        NULL,
    };
    fuzz_reader("a.csv", SETTINGS, data, size);
    return 0;
}
