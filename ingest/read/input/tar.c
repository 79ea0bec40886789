#include "ingest/read/input/tar.h"

#include "ingest/read/input/archive_entries.h"
#include "ingest/read/input/stream.h"
#include "ingest/read/input/temp_buffer.h"

#include <inttypes.h>

enum { STEP = 128 << 10, HEAD_SIZE = 1 << 20, MAGIC_AT = 257, CHECKSUM_AT = 148, CHECKSUM_SIZE = 8 };

struct tar {
    const struct blob *blob;
    int64_t allowance, stated; /* the second is the sum of the members' sizes so far */
    atomic_int_fast64_t *steps;
    struct stream *stream;
    struct archive *archive;
    int input_rc;
    struct error input_err;
    bool has_run_out;

    size_t entries_read;
    char *name;
    int64_t size, offset; /* of the current member, and how far libarchive has read it */
    struct buf head;      /* its first bytes */
    /* Going back means unpacking all that came before. Once that was needed, each large member is set aside. */
    bool has_gone_back;
    struct temp_buffer aside;
};

/* Text may hold the word too, but not the sum of its first block. */
bool tar_has_magic(struct span start) {
    if (start.len < TAR_BLOCK || memcmp(start.data + MAGIC_AT, "ustar", 5) != 0)
        return false;
    char stated[CHECKSUM_SIZE + 1] = {0};
    uint64_t sum = 0;
    for (size_t i = 0; i < TAR_BLOCK; i++)
        sum += i - CHECKSUM_AT < CHECKSUM_SIZE ? ' ' : start.data[i];
    return g_ascii_strtoull(memcpy(stated, start.data + CHECKSUM_AT, CHECKSUM_SIZE), NULL, 8) == sum;
}

static la_ssize_t on_read(struct archive *archive G_GNUC_UNUSED, void *context, const void **data) {
    struct tar *tar = context;
    if ((tar->input_rc = stream_fill(tar->stream, STEP, &tar->input_err)) < 0)
        return ARCHIVE_FATAL;
    size_t len = tar->stream->len;
    *data = tar->stream->data;
    stream_consume(tar->stream, len);
    tar->has_run_out = len == 0;
    if (tar->steps)
        atomic_fetch_add_explicit(tar->steps, 1, memory_order_relaxed);
    return (la_ssize_t)len;
}

/* libarchive reads through what is not skipped. */
static la_int64_t on_skip(struct archive *archive G_GNUC_UNUSED, void *context, la_int64_t len) {
    struct tar *tar = context;
    int64_t before = tar->stream->position;
    if (tar->stream->plain && len <= tar->blob->size - before)
        tar->input_rc = stream_seek(tar->stream, before + len, &tar->input_err);
    return tar->stream->position - before;
}

static int refuse_cut(struct error *err) {
    return error_set(err, ERR_CUT, "the tar is truncated; send the whole file");
}

static int fail(struct tar *tar, struct error *err) {
    if (tar->input_rc < 0)
        return error_set(err, tar->input_rc, "%s", tar->input_err.message);
    if (tar->has_run_out)
        return refuse_cut(err);
    g_autofree char *trouble = entries_trouble(tar->archive);
    return error_set(err, ERR_BAD_DATA, "the tar cannot be read near byte %" PRId64 ": %s; send the file again",
                     (int64_t)LIBARCHIVE(archive_filter_bytes)(tar->archive, 0), trouble);
}

static int rewind_tar(struct tar *tar, struct error *err) {
    LIBARCHIVE(archive_read_free)(tar->archive);
    tar->archive = LIBARCHIVE(archive_read_new)();
    tar->entries_read = 0;
    TRY(stream_open(tar->stream, tar->blob, STREAM_BYTES, tar->allowance, err));
    LIBARCHIVE(archive_read_support_format_tar)(tar->archive);
    /* Otherwise whatever follows the first end mark would be passed over. */
    LIBARCHIVE(archive_read_set_options)(tar->archive, "tar:read_concatenated_archives");
    int rc = LIBARCHIVE(archive_read_open2)(tar->archive, tar, NULL, on_read, on_skip, NULL);
    return rc == ARCHIVE_OK ? 0 : fail(tar, err);
}

int tar_open(const struct options *options, const struct blob *blob, int64_t allowance, atomic_int_fast64_t *steps,
             struct tar **tar, struct error *err) {
    *tar = g_new(struct tar, 1);
    **tar = (struct tar){.blob = blob, .allowance = allowance, .steps = steps};
    int rc = stream_new(options, &(*tar)->stream, err);
    if (rc < 0 || (rc = rewind_tar(*tar, err)) < 0)
        g_clear_pointer(tar, tar_close);
    return rc;
}

void tar_close(struct tar *tar) {
    if (!tar)
        return;
    LIBARCHIVE(archive_read_free)(tar->archive);
    stream_free(tar->stream);
    temp_buffer_clear(&tar->aside);
    buf_free(&tar->head);
    g_free(tar->name);
    g_free(tar);
}

const char *tar_compression(const struct tar *tar) {
    return stream_compression(tar->stream);
}

/* 1, or 0 after the last. */
static int next_entry(struct tar *tar, struct archive_entry **entry, char **name, struct error *err) {
    int rc = entries_next(tar->archive, entry, name);
    tar->entries_read++;
    tar->offset = 0;
    if (rc != ARCHIVE_EOF || tar->input_rc < 0)
        return *name ? 1 : fail(tar, err);
    /* libarchive takes a tar that stops between two members for whole. */
    bool has_end_mark = tar->stream->position - LIBARCHIVE(archive_read_header_position)(tar->archive) >= TAR_BLOCK;
    return has_end_mark ? 0 : refuse_cut(err);
}

int tar_next(struct tar *tar, const char **name, int64_t *size, struct error *err) {
    struct archive_entry *entry;
    do {
        g_clear_pointer(&tar->name, g_free);
        int rc = next_entry(tar, &entry, &tar->name, err);
        if (rc <= 0)
            return rc;
    } while (LIBARCHIVE(archive_entry_filetype)(entry) != AE_IFREG || LIBARCHIVE(archive_entry_hardlink)(entry));
    *name = tar->name;
    *size = tar->size = LIBARCHIVE(archive_entry_size)(entry);
    if (tar->size < 0 || tar->size > tar->allowance - tar->stated)
        return expansion_refuse(err);
    tar->stated += tar->size;
    return 1;
}

static int take(struct tar *tar, uint8_t *out, size_t len, struct error *err) {
    for (size_t done = 0; done < len;) {
        la_ssize_t got = LIBARCHIVE(archive_read_data)(tar->archive, out + done, len - done);
        if (got <= 0)
            return fail(tar, err);
        done += (size_t)got;
        tar->offset += got;
    }
    return 0;
}

static int go_back(struct tar *tar, struct error *err) {
    size_t entries = tar->entries_read;
    tar->has_gone_back = !tar->stream->plain;
    TRY(rewind_tar(tar, err));
    while (tar->entries_read < entries) {
        struct archive_entry *entry;
        g_autofree char *name = NULL;
        TRY(next_entry(tar, &entry, &name, err));
    }
    return 0;
}

static int read_member(void *context, int64_t offset, void *out, size_t len, struct error *err) {
    struct tar *tar = context;
    size_t known = offset < (int64_t)tar->head.len ? MIN(len, tar->head.len - (size_t)offset) : 0;
    memcpy(out, tar->head.data + (known ? offset : 0), known);
    if (known == len)
        return 0;
    offset += (int64_t)known;
    if (offset < tar->offset)
        TRY(go_back(tar, err));
    AUTO_BUF passed = {0};
    while (tar->offset < offset)
        TRY(take(tar, buf_reserve(&passed, STEP), MIN(offset - tar->offset, STEP), err));
    return take(tar, (uint8_t *)out + known, len - known, err);
}

static int set_aside(struct tar *tar, struct blob *member, struct error *err) {
    temp_buffer_clear(&tar->aside);
    while (tar->offset < tar->size) {
        size_t len = MIN(tar->size - tar->offset, STEP);
        TRY(take(tar, buf_reserve(&tar->head, len), len, err));
        TRY(temp_buffer_append(&tar->aside, (struct span){tar->head.data, len}, err));
    }
    return temp_buffer_blob(&tar->aside, member, err);
}

int tar_member(struct tar *tar, struct blob *member, struct error *err) {
    size_t len = MIN(tar->size, HEAD_SIZE);
    tar->head.len = 0;
    if (tar->has_gone_back && tar->size > HEAD_SIZE)
        return set_aside(tar, member, err);
    TRY(take(tar, buf_reserve(&tar->head, len), len, err));
    tar->head.len = len;
    *member =
        tar->size <= HEAD_SIZE
            ? blob_of_memory(buf_span(&tar->head), tar->blob->name)
            : (struct blob){.size = tar->size, .name = tar->blob->name, .fd = -1, .read = read_member, .context = tar};
    return 0;
}
