#include "ingest/read/input/zip.h"

#include "ingest/codec/bits.h"
#include "ingest/read/input/archive_entries.h"
#include "ingest/read/input/decompress.h"
#include "ingest/read/input/stream.h"
#include "ingest/read/input/zip_directory.h"

#include <inttypes.h>
#include <isa-l/crc.h>
#include <stdio.h>

enum {
    STEP = 64 << 10,
    SMALL_MEMBER = 1 << 20,
};

/* The record that ends a zip, and the two that stand before it in a zip64. */
enum {
    END_SIZE = 22,
    END_REACH = END_SIZE + 65535,
    DIRECTORY_SIZE_AT = 12,
    DIRECTORY_OFFSET_AT = 16,
    COMMENT_SIZE_AT = 20,
    LOCATOR_SIZE = 20,
    END64_OFFSET_AT = 8,
    END64_SIZE = 56,
};

struct zip_item {
    char *name;
    int64_t size;
    size_t entry; /* among all entries */
};

struct zip {
    const struct blob *blob;
    GArray *members;

    struct archive *archive;
    int64_t input_offset;
    struct buf input;
    int input_rc;
    struct error input_err;

    size_t entries_read;
    const struct zip_item *current;
    int64_t offset; /* in the current member */
    struct buf content;

    /* A large deflated member is unpacked here, at nearly three times the speed of libarchive. */
    int64_t directory_offset, directory_size;
    GArray *deflated; /* struct deflated_member; NULL until one is looked for */
    struct decompressor *decompressor;
    const struct deflated_member *inflating;
    uint32_t checksum;
};

bool zip_has_magic(struct span start) {
    return start.len >= 4 && (memcmp(start.data, "PK\3\4", 4) == 0 || memcmp(start.data, "PK\5\6", 4) == 0);
}

static la_ssize_t on_read(struct archive *archive G_GNUC_UNUSED, void *context, const void **data) {
    struct zip *zip = context;
    struct span bytes;
    zip->input_rc = blob_view(zip->blob, zip->input_offset, MIN(zip->blob->size - zip->input_offset, STEP), &zip->input,
                              &bytes, &zip->input_err);
    if (zip->input_rc < 0)
        return ARCHIVE_FATAL;
    zip->input_offset += (int64_t)bytes.len;
    *data = bytes.data;
    return (la_ssize_t)bytes.len;
}

static la_int64_t on_seek(struct archive *archive G_GNUC_UNUSED, void *context, la_int64_t offset, int whence) {
    struct zip *zip = context;
    int64_t base = whence == SEEK_END ? zip->blob->size : whence == SEEK_CUR ? zip->input_offset : 0;
    return zip->input_offset = base + CLAMP(offset, -base, zip->blob->size - base);
}

static la_int64_t on_skip(struct archive *archive, void *context, la_int64_t len) {
    int64_t before = ((struct zip *)context)->input_offset;
    return on_seek(archive, context, len, SEEK_CUR) - before;
}

static int fail(struct zip *zip, struct error *err) {
    if (zip->input_rc < 0) {
        *err = zip->input_err;
        return zip->input_rc;
    }
    g_autofree char *shown = entries_trouble(zip->archive);
    zip->entries_read = SIZE_MAX; /* so that another member is looked for afresh */
    return error_set(err, ERR_BAD_DATA, "the zip cannot be read near byte %" PRId64 ": %s; send the file again",
                     zip->input_offset, shown);
}

static int rewind_archive(struct zip *zip, struct error *err) {
    LIBARCHIVE(archive_read_free)(zip->archive);
    zip->archive = LIBARCHIVE(archive_read_new)();
    zip->input_offset = 0;
    zip->entries_read = 0;
    LIBARCHIVE(archive_read_support_format_zip_seekable)(zip->archive);
    LIBARCHIVE(archive_read_set_seek_callback)(zip->archive, on_seek);
    return LIBARCHIVE(archive_read_open2)(zip->archive, zip, NULL, on_read, on_skip, NULL) == ARCHIVE_OK
               ? 0
               : fail(zip, err);
}

/* 1, or 0 after the last. The caller frees `*name`. */
static int next_entry(struct zip *zip, struct archive_entry **entry, char **name, struct error *err) {
    int rc = entries_next(zip->archive, entry, name);
    zip->entries_read++;
    if (rc == ARCHIVE_EOF)
        return 0;
    return *name ? 1 : fail(zip, err);
}

/* Where the end record says that it stands. `before` bytes in front of it may be read. */
static uint64_t stated_place(const uint8_t *end, size_t before) {
    if (before >= LOCATOR_SIZE && memcmp(end - LOCATOR_SIZE, "PK\6\7", 4) == 0)
        return load64(end - LOCATOR_SIZE + END64_OFFSET_AT) + END64_SIZE + LOCATOR_SIZE;
    return (uint64_t)load32(end + DIRECTORY_OFFSET_AT) + load32(end + DIRECTORY_SIZE_AT);
}

/* A zip is read from the record at its end, so one without it was cut short, and whatever that record does not account
 * for would be passed over. */
static int check_whole(struct zip *zip, struct error *err) {
    size_t len = MIN(zip->blob->size, END_REACH + LOCATOR_SIZE), at = len < END_SIZE ? 0 : len - END_SIZE + 1;
    int64_t start = zip->blob->size - (int64_t)len;
    struct span tail;
    TRY(blob_view(zip->blob, start, len, &zip->input, &tail, err));
    do {
        if (at-- == 0)
            return error_set(err, ERR_CUT, "the zip is truncated: its directory is missing; send the whole file");
    } while (memcmp(tail.data + at, "PK\5\6", 4) != 0);
    const uint8_t *end = tail.data + at;
    size_t after = at + END_SIZE + (end[COMMENT_SIZE_AT] | (size_t)end[COMMENT_SIZE_AT + 1] << 8);
    while (after < len && (tail.data[after] == 0 || g_ascii_isspace(tail.data[after])))
        after++;
    if (after < len || stated_place(end, at) < (uint64_t)start + at)
        return error_set(
            err, ERR_BAD_DATA,
            "it has bytes before or after the zip, as when two files are joined; send each as a file of its own");
    zip->directory_offset = load32(end + DIRECTORY_OFFSET_AT);
    zip->directory_size = load32(end + DIRECTORY_SIZE_AT);
    return 0;
}

static int list_members(struct zip *zip, int64_t allowance, struct error *err) {
    TRY(check_whole(zip, err));
    TRY(rewind_archive(zip, err));
    for (;;) {
        struct archive_entry *entry;
        g_autofree char *name = NULL;
        int rc = next_entry(zip, &entry, &name, err);
        if (rc <= 0)
            return rc;
        if (LIBARCHIVE(archive_entry_filetype)(entry) != AE_IFREG)
            continue;
        if (LIBARCHIVE(archive_entry_is_encrypted)(entry))
            return error_set(err, ERR_BAD_DATA, "the zip has a password; send it without, or set `decode`");
        int64_t size = LIBARCHIVE(archive_entry_size)(entry);
        if (size < 0 || size > allowance)
            return expansion_refuse(err);
        allowance -= size;
        struct zip_item member = {g_steal_pointer(&name), size, zip->entries_read - 1};
        g_array_append_val(zip->members, member);
    }
}

int zip_open(const struct blob *blob, int64_t allowance, struct zip **zip, struct error *err) {
    *zip = g_new0(struct zip, 1);
    (*zip)->blob = blob;
    (*zip)->members = g_array_new(false, false, sizeof(struct zip_item));
    int rc = list_members(*zip, allowance, err);
    if (rc < 0)
        g_clear_pointer(zip, zip_close);
    return rc;
}

void zip_close(struct zip *zip) {
    if (!zip)
        return;
    for (size_t i = 0; i < zip->members->len; i++)
        g_free(g_array_index(zip->members, struct zip_item, i).name);
    g_array_unref(zip->members);
    LIBARCHIVE(archive_read_free)(zip->archive);
    buf_free(&zip->input);
    buf_free(&zip->content);
    g_clear_pointer(&zip->deflated, g_array_unref);
    decompressor_free(zip->decompressor);
    g_free(zip);
}

size_t zip_count(const struct zip *zip) {
    return zip->members->len;
}

const char *zip_name(const struct zip *zip, size_t index) {
    return g_array_index(zip->members, struct zip_item, index).name;
}

int64_t zip_size(const struct zip *zip, size_t index) {
    return g_array_index(zip->members, struct zip_item, index).size;
}

ssize_t zip_find(const struct zip *zip, const char *name) {
    for (size_t i = 0; i < zip_count(zip); i++)
        if (g_ascii_strcasecmp(zip_name(zip, i), name) == 0)
            return (ssize_t)i;
    return -1;
}

/* libarchive has read the member's header, and so stands at its data. */
static int begin_inflating(struct zip *zip, struct error *err) {
    int64_t data_offset = LIBARCHIVE(archive_filter_bytes)(zip->archive, 0);
    if (!zip->deflated) {
        zip->decompressor = decompressor_new();
        zip->deflated = g_array_new(false, false, sizeof(struct deflated_member));
        TRY(zip_directory_list(zip->blob, zip->directory_offset, zip->directory_size, SMALL_MEMBER, zip->deflated,
                               err));
    }
    for (guint i = 0; i < zip->deflated->len; i++)
        if (g_array_index(zip->deflated, struct deflated_member, i).data_offset == data_offset)
            zip->inflating = &g_array_index(zip->deflated, struct deflated_member, i);
    if (zip->inflating)
        decompressor_start_deflate(zip->decompressor, zip->blob, data_offset);
    zip->checksum = 0;
    return 0;
}

static int enter_current(struct zip *zip, struct error *err) {
    if (zip->entries_read > zip->current->entry)
        TRY(rewind_archive(zip, err));
    while (zip->entries_read <= zip->current->entry) {
        struct archive_entry *entry;
        g_autofree char *name = NULL;
        TRY(next_entry(zip, &entry, &name, err));
    }
    zip->offset = 0;
    zip->inflating = NULL;
    return zip->current->size > SMALL_MEMBER ? begin_inflating(zip, err) : 0;
}

static int inflate_more(struct zip *zip, uint8_t *out, size_t len, struct error *err) {
    size_t got, more = 0;
    int rc = decompressor_read(zip->decompressor, out, len, &got, err);
    zip->checksum = crc32_gzip_refl(zip->checksum, out, got);
    bool is_last = (zip->offset += (int64_t)got) == zip->current->size;
    if (rc == 0 && is_last)
        rc = decompressor_read(zip->decompressor, &(uint8_t){0}, 1, &more, err);
    if (rc < 0)
        return rc == ERR_CUT ? ERR_BAD_DATA : rc; /* its directory is there, so nothing is missing */
    if (got < len || more > 0 || (is_last && zip->checksum != zip->inflating->checksum))
        return error_set(err, ERR_BAD_DATA,
                         "the zip is damaged: the member at byte %" PRId64
                         " has a wrong checksum or size; send the file "
                         "again",
                         zip->inflating->data_offset);
    return 0;
}

static int take(struct zip *zip, uint8_t *out, size_t len, struct error *err) {
    if (zip->inflating)
        return inflate_more(zip, out, len, err);
    for (size_t done = 0; done < len;) {
        la_ssize_t got = LIBARCHIVE(archive_read_data)(zip->archive, out + done, len - done);
        if (got <= 0)
            return fail(zip, err);
        done += (size_t)got;
        zip->offset += got;
    }
    uint8_t more;
    return zip->offset < zip->current->size || LIBARCHIVE(archive_read_data)(zip->archive, &more, 1) == 0
               ? 0
               : fail(zip, err);
}

static int skip_to(struct zip *zip, int64_t offset, struct error *err) {
    while (zip->offset < offset)
        TRY(take(zip, buf_reserve(&zip->content, STEP), MIN(offset - zip->offset, STEP), err));
    return 0;
}

int zip_verify_member(struct zip *zip, struct error *err) {
    return skip_to(zip, zip->current->size, err);
}

static int read_member(void *context, int64_t offset, void *out, size_t len, struct error *err) {
    struct zip *zip = context;
    if (offset < zip->offset)
        TRY(enter_current(zip, err));
    TRY(skip_to(zip, offset, err));
    return take(zip, out, len, err);
}

int zip_member(struct zip *zip, size_t index, struct blob *member, struct error *err) {
    zip->current = &g_array_index(zip->members, struct zip_item, index);
    int64_t size = zip->current->size;
    TRY(enter_current(zip, err));
    if (size > SMALL_MEMBER) {
        *member = (struct blob){.size = size, .name = zip->blob->name, .fd = -1, .read = read_member, .context = zip};
        return 0;
    }
    TRY(take(zip, buf_reserve(&zip->content, (size_t)size), (size_t)size, err));
    *member = blob_of_memory((struct span){zip->content.data, (size_t)size}, zip->blob->name);
    return 0;
}
