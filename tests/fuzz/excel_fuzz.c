/* The input is a workbook's parts, separated by NUL. They are zipped here, since no mutation would get a checksum
 * right. */
#include "tests/support/transcript.h"

#include <archive.h>
#include <archive_entry.h>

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

static void add_part(struct archive *zip, const char *name, struct span content) {
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, (la_int64_t)content.len);
    archive_write_header(zip, entry);
    archive_write_data(zip, content.data, content.len);
    archive_entry_free(entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const SETTINGS[] = {"dataAddress=b!B2:D9 headerRows=0", "skipRows=1 includePhoneticRuns=true",
                                           "operation=listSheets", NULL};
    if (size == 0)
        return 0;
    size_t room = size + 4096, len = 0, at = 1;
    g_autofree uint8_t *input = g_malloc(1 + room);
    input[0] = data[0];
    struct archive *zip = archive_write_new();
    archive_write_set_format_zip(zip);
    archive_write_zip_set_compression_store(zip);
    archive_write_open_memory(zip, input + 1, room, &len);
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++) {
        size_t given = at < size ? strnlen((const char *)data + at, size - at) : 0;
        add_part(zip, PARTS[i][0], given ? (struct span){data + at, given} : span_of(PARTS[i][1]));
        at += given + 1;
    }
    archive_write_free(zip);
    fuzz_reader("a.xlsx", SETTINGS, input, 1 + len);
    return 0;
}
