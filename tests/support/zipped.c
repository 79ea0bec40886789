#include "tests/support/zipped.h"

#include <archive.h>
#include <archive_entry.h>

static la_ssize_t take_bytes(struct archive *zip G_GNUC_UNUSED, void *out, const void *bytes, size_t len) {
    buf_append(out, bytes, len);
    return (la_ssize_t)len;
}

void append_zip(struct buf *out, const struct zip_member *members, size_t count) {
    struct archive *zip = archive_write_new();
    archive_write_set_format_zip(zip);
    archive_write_zip_set_compression_store(zip);
    archive_write_set_bytes_in_last_block(zip, 1);
    archive_write_open(zip, out, NULL, take_bytes, NULL);
    for (const struct zip_member *member = members; member < members + count; member++) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, member->name);
        archive_entry_set_filetype(entry, AE_IFREG);
        archive_entry_set_size(entry, (la_int64_t)member->content.len);
        archive_write_header(zip, entry);
        archive_write_data(zip, member->content.data, member->content.len);
        archive_entry_free(entry);
    }
    archive_write_free(zip);
}
