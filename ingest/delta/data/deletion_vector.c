/* A vector is a list of Roaring bitmaps, one for each 2^32 rows. A bitmap has a container for each 2^16 rows, which is
 * a list of rows, a list of runs or plain bits. */
#include "ingest/delta/data/deletion_vector.h"

#include "ingest/delta/data/rewrite.h"
#include "ingest/json/spell.h"

#include <isa-l/crc.h>

enum {
    VECTOR_MAGIC = 1681511377,
    COOKIE_WITHOUT_RUNS = 12346,
    COOKIE_WITH_RUNS = 12347,
    MIN_WITH_OFFSETS = 4, /* containers, in a bitmap with runs */
    CONTAINER_ROWS = 1 << 16,
    LONGEST_LIST = 4096,
    ENCODED_UUID_SIZE = 20,
};

struct bitmap_decoder {
    struct span rest;
    bool failed;
    int64_t rows, count;
    struct buf *deleted;
};

static struct span take_bytes(struct bitmap_decoder *decoder, size_t size) {
    decoder->failed |= size > decoder->rest.len;
    struct span taken = {decoder->rest.data, decoder->failed ? 0 : size};
    decoder->rest = (struct span){taken.data + taken.len, decoder->rest.len - taken.len};
    return taken;
}

static uint64_t little_endian(struct span bytes, size_t at, size_t size) {
    uint64_t value = 0;
    while (size-- > 0 && at + size < bytes.len)
        value = value << 8 | bytes.data[at + size];
    return value;
}

static uint64_t take_number(struct bitmap_decoder *decoder, size_t size) {
    return little_endian(take_bytes(decoder, size), 0, size);
}

/* A row that comes twice is damage too, which bounds the work. */
static void mark(struct bitmap_decoder *decoder, uint64_t row) {
    decoder->failed =
        decoder->failed || row >= (uint64_t)decoder->rows || row_is_deleted(decoder->deleted, (int64_t)row);
    if (decoder->failed)
        return;
    decoder->deleted->data[row / 8] |= 1 << row % 8;
    decoder->count++;
}

static void decode_container(struct bitmap_decoder *decoder, uint64_t base, size_t cardinality, bool has_runs) {
    if (has_runs) {
        for (size_t runs = take_number(decoder, 2); runs > 0 && !decoder->failed; runs--) {
            uint64_t first = take_number(decoder, 2), last = first + take_number(decoder, 2);
            for (uint64_t row = first; row <= last && !decoder->failed; row++)
                mark(decoder, base + row);
        }
    } else if (cardinality <= LONGEST_LIST) {
        for (size_t i = 0; i < cardinality && !decoder->failed; i++)
            mark(decoder, base + take_number(decoder, 2));
    } else {
        struct span bits = take_bytes(decoder, CONTAINER_ROWS / 8);
        for (size_t row = 0; row < 8 * bits.len; row++)
            if (bits.data[row / 8] >> row % 8 & 1)
                mark(decoder, base + row);
    }
}

static void decode_bitmap(struct bitmap_decoder *decoder, uint64_t base) {
    uint64_t cookie = take_number(decoder, 4);
    bool has_runs = (cookie & UINT16_MAX) == COOKIE_WITH_RUNS;
    decoder->failed |= !has_runs && cookie != COOKIE_WITHOUT_RUNS;
    size_t count = has_runs ? (cookie >> 16) + 1 : take_number(decoder, 4);
    struct span run_flags = take_bytes(decoder, has_runs ? (count + 7) / 8 : 0);
    struct span headers = take_bytes(decoder, 4 * count);
    take_bytes(decoder, !has_runs || count >= MIN_WITH_OFFSETS ? 4 * count : 0);
    for (size_t i = 0; i < count && !decoder->failed; i++)
        decode_container(decoder, base + little_endian(headers, 4 * i, 2) * CONTAINER_ROWS,
                         little_endian(headers, 4 * i + 2, 2) + 1, little_endian(run_flags, i / 8, 1) >> i % 8 & 1);
}

int64_t deletion_vector_decode(struct span bytes, int64_t rows, struct buf *deleted) {
    size_t size = (size_t)rows / 8 + 1;
    deleted->len = 0;
    memset(buf_reserve(deleted, size), 0, size);
    struct bitmap_decoder decoder = {.rest = bytes, .rows = rows, .deleted = deleted};
    decoder.failed |= take_number(&decoder, 4) != VECTOR_MAGIC;
    for (uint64_t bitmaps = take_number(&decoder, 8); bitmaps > 0 && !decoder.failed; bitmaps--)
        decode_bitmap(&decoder, take_number(&decoder, 4) << 32);
    return decoder.failed ? -1 : decoder.count;
}

/* Z85: five characters for four bytes. */
static bool decode_base85(const char *text, struct buf *out) {
    static const char digits[] =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
    size_t length = strlen(text);
    if (length % 5 || strspn(text, digits) != length)
        return false;
    for (; *text; text += 5) {
        uint32_t word = 0;
        for (size_t i = 0; i < 5; i++)
            word = word * 85 + (uint32_t)(strchr(digits, text[i]) - digits);
        buf_append(out, &(uint32_t){GUINT32_TO_BE(word)}, 4);
    }
    return true;
}

/* `place` is a folder and an encoded UUID. NULL if it is not. */
static char *relative_key(const char *place) {
    AUTO_BUF uuid = {0};
    AUTO_BUF key = {0};
    int folder = (int)strlen(place) - ENCODED_UUID_SIZE;
    if (folder < 0 || !decode_base85(place + folder, &uuid))
        return NULL;
    buf_printf(&key, "%.*s%sdeletion_vector_", folder, place, folder ? "/" : "");
    spell_uuid(&key, uuid.data);
    return g_strconcat(buf_text(&key), ".bin", NULL);
}

/* In its file a vector has its size before it and a checksum after it. */
static int read_stored(struct delta_table *table, const char *place, int64_t offset, int64_t size, struct buf *scratch,
                       struct span *bytes, struct error *err) {
    const char *key = key_in_store(table, place);
    if (!key)
        return error_set(err, -EOPNOTSUPP, "its deletion vector %s lies outside the table", place);
    g_autoptr(Object) object = NULL;
    struct span framed;
    int rc = object_open(table->store, key, -1, &object, err);
    if (rc == 0)
        rc = blob_view(&object->blob, offset, (size_t)size + 8, scratch, &framed, err);
    if (rc == -ENOENT || rc == ERR_BAD_DATA)
        return error_set(err, ERR_DAMAGED, "its deletion vector %s is missing or cut short", key);
    TRY(rc);
    if (object->blob.memory) {
        scratch->len = 0;
        buf_append(scratch, framed.data, framed.len);
        framed = buf_span(scratch);
    }
    *bytes = (struct span){framed.data + 4, (size_t)size};
    if (GUINT32_SWAP_LE_BE(little_endian(framed, 4 + bytes->len, 4)) != crc32_gzip_refl(0, bytes->data, bytes->len))
        return error_set(err, ERR_DAMAGED, "its deletion vector in %s has a wrong checksum", key);
    return 0;
}

int deletion_vector_read(struct delta_table *table, const struct live_file *file, int64_t rows, struct buf *deleted,
                         struct error *err) {
    AUTO_ARENA arena = {0};
    AUTO_BUF scratch = {0};
    struct json_members vector = member_members(live_file_action(file, &arena), "deletionVector");
    const char *storage = member_text(vector, "storageType"), *place = member_text(vector, "pathOrInlineDv");
    int64_t size = member_integer(vector, "sizeInBytes", -1);
    struct span bytes = {0};
    g_autofree char *key = g_strcmp0(storage, "u") == 0   ? relative_key(place)
                           : g_strcmp0(storage, "p") == 0 ? key_of_path(place)
                                                          : NULL;
    if (key && size >= 0 && size <= INT32_MAX)
        TRY(read_stored(table, key, member_integer(vector, "offset", 0), size, &scratch, &bytes, err));
    else if (g_strcmp0(storage, "i") == 0 && decode_base85(place, &scratch))
        bytes = buf_span(&scratch);
    if (!bytes.len || deletion_vector_decode(bytes, rows, deleted) != file->deleted_rows)
        return error_set(err, ERR_DAMAGED, "its deletion vector is damaged");
    return 0;
}
