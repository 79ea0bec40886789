#include "ingest/read/input/zip_directory.h"

#include "ingest/codec/bits.h"

enum { LARGEST_DIRECTORY = 16 << 20, DEFLATED = 8 };
/* An entry of the directory, and the header before a member's data. */
enum { ENTRY_SIZE = 46, METHOD_AT = 10, CHECKSUM_AT = 16, SIZE_AT = 24, LENGTHS_AT = 28, HEADER_OFFSET_AT = 42 };
enum { HEADER_SIZE = 30, HEADER_METHOD_AT = 8, HEADER_LENGTHS_AT = 26 };

static size_t load16(const uint8_t *bytes) {
    return bytes[0] | (size_t)bytes[1] << 8;
}

static int add_member(const struct blob *blob, const uint8_t *entry, GArray *members, struct error *err) {
    int64_t offset = load32(entry + HEADER_OFFSET_AT);
    uint8_t header[HEADER_SIZE];
    if (offset == UINT32_MAX || offset + HEADER_SIZE > blob->size)
        return 0;
    TRY(blob_read(blob, offset, header, sizeof header, err));
    size_t name_and_extra = load16(header + HEADER_LENGTHS_AT) + load16(header + HEADER_LENGTHS_AT + 2);
    struct deflated_member member = {offset + HEADER_SIZE + (int64_t)name_and_extra, load32(entry + CHECKSUM_AT)};
    if (load16(header + HEADER_METHOD_AT) == DEFLATED && member.data_offset <= blob->size)
        g_array_append_val(members, member);
    return 0;
}

int zip_directory_list(const struct blob *blob, int64_t offset, int64_t size, uint32_t least_size, GArray *members,
                       struct error *err) {
    if (size > LARGEST_DIRECTORY || offset + size > blob->size)
        return 0;
    AUTO_BUF scratch = {0};
    struct span rest, entry, texts;
    TRY(blob_view(blob, offset, (size_t)size, &scratch, &rest, err));
    while (span_take(&rest, ENTRY_SIZE, &entry) && memcmp(entry.data, "PK\1\2", 4) == 0) {
        const uint8_t *lengths = entry.data + LENGTHS_AT;
        if (!span_take(&rest, load16(lengths) + load16(lengths + 2) + load16(lengths + 4), &texts))
            break;
        if (load16(entry.data + METHOD_AT) == DEFLATED && load32(entry.data + SIZE_AT) > least_size)
            TRY(add_member(blob, entry.data, members, err));
    }
    return 0;
}
