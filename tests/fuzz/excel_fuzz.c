/* The input is a workbook's parts, separated by NUL. They are zipped here, since no mutation would get a checksum
 * right. */
#include "tests/support/transcript.h"
#include "tests/support/zipped.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Named as Excel names them, since run.py takes the seeds out of real workbooks by these names. */
static const char *const PARTS[][2] = {
    {"xl/worksheets/sheet1.xml", "<sheetData/>"},
    {"xl/sharedStrings.xml", "<si><t>a</t></si><si><t>b</t></si>"},
    {"xl/styles.xml", "<cellXfs><xf numFmtId='0'/><xf numFmtId='22'/><xf numFmtId='46'/></cellXfs>"},
    {"xl/workbook.xml", "<sheet name='a' id='1'/><sheet name='b' id='1'/>"},
    {"xl/_rels/workbook.xml.rels", "<Relationship Id='1' Type='/worksheet' Target='worksheets/sheet1.xml'/>"
                                   "<Relationship Type='/sharedStrings' Target='sharedStrings.xml'/>"
                                   "<Relationship Type='/styles' Target='styles.xml'/>"},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {"dataAddress=b!B2:D9 headerRows=0", "skipRows=1 includePhoneticRuns=true",
                                           "operation=listSheets", NULL};
    if (size == 0)
        return 0;
    struct zip_member members[G_N_ELEMENTS(PARTS)];
    for (size_t i = 0, at = 1; i < G_N_ELEMENTS(PARTS); i++) {
        size_t given = at < size ? strnlen((const char *)data + at, size - at) : 0;
        members[i] = (struct zip_member){PARTS[i][0], given ? (struct span){data + at, given} : span_of(PARTS[i][1])};
        at += given + 1;
    }
    AUTO_BUF input = {0};
    buf_append_byte(&input, data[0]);
    append_zip(&input, members, G_N_ELEMENTS(members));
    fuzz_reader("a.xlsx", SETTINGS, input.data, input.len);
    return 0;
}
