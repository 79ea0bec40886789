/* The input is an .xls workbook or the XML of Excel 2003; or, after the byte 1, the content of an .ods file. That is
 * zipped here, since no mutation would get a checksum right. */
#include "tests/support/transcript.h"
#include "tests/support/zipped.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {"dataAddress=B2:D9 headerRows=0", "encoding=SHIFT_JIS",
                                           "operation=listSheets", NULL};
    if (size < 2 || data[1] != 1) {
        fuzz_reader("a.xls", SETTINGS, data, size);
        return 0;
    }
    /* A value may be repeated up to a gigabyte, which takes too long here. */
    for (const uint8_t *at = data, *end = data + size; (at = memmem(at, (size_t)(end - at), "repeated", 8)); at++)
        for (size_t i = 0, digits = 0; i < MIN((size_t)(end - at), 40); i++)
            if ((digits = g_ascii_isdigit(at[i]) ? digits + 1 : 0) > 2)
                return 0;
    AUTO_BUF input = {0};
    buf_append_byte(&input, data[0]);
    append_zip(&input, &(struct zip_member){"content.xml", {data + 2, size - 2}}, 1);
    fuzz_reader("a.ods", SETTINGS, input.data, input.len);
    return 0;
}
