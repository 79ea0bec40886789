#include "ingest/read/excel/compound_file.h"

#include "ingest/read/excel/markup.h"

/* Offsets in the header, and in an entry of the directory. */
enum {
    SECTOR_SHIFT = 0x1e,
    TABLE_SECTORS = 0x2c,
    DIRECTORY = 0x30,
    SMALL_TABLE = 0x3c,
    MORE_PLACES = 0x44,
    PLACES = 0x4c
};
enum { NAME_LENGTH = 0x40, KIND = 0x42, LEFT = 0x44, RIGHT = 0x48, CHILD = 0x4c, START = 0x74, SIZE = 0x78 };
enum {
    HEADER_SIZE = 512,
    ENTRY_SIZE = 128,
    STREAM_KIND = 2,
    SMALL_SHIFT = 6,
    SMALLEST_LARGE = 4096,
    LONGEST_RUN = 1 << 20
};
#define END_OF_CHAIN 0xfffffffeU

/* Sectors, and the table that gives the one after each. Small streams have such a store inside a large stream. */
struct sectors {
    const struct blob *blob;
    unsigned shift;
    int64_t origin;
    struct span table;
};

struct compound_file {
    struct sectors large;
    struct temp_buffer table, directory, small_table, small_store;
    struct buf scratch;
};

static int append_run(struct compound_file *file, const struct sectors *sectors, uint32_t first, size_t len,
                      struct temp_buffer *out, struct error *err) {
    int64_t offset = sectors->origin + ((int64_t)first << sectors->shift);
    struct span bytes;
    if (first >= END_OF_CHAIN - 4 || out->size > sectors->blob->size)
        return markup_damaged(err, "a chain of sectors is broken or goes round");
    if (offset + (int64_t)len > sectors->blob->size)
        return sectors->origin
                   ? error_set(err, ERR_CUT, "the workbook ends before its last sector; send the whole file")
                   : markup_damaged(err, "a small sector is missing");
    TRY(blob_view(sectors->blob, offset, len, &file->scratch, &bytes, err));
    return temp_buffer_append(out, bytes, err);
}

/* `size` is -1 for all of the chain. */
static int append_chain(struct compound_file *file, const struct sectors *sectors, uint32_t sector, int64_t size,
                        struct temp_buffer *out, struct error *err) {
    while (size < 0 ? sector != END_OF_CHAIN : out->size < size) {
        uint32_t first = sector, count = 0;
        do {
            if (sector >= sectors->table.len / 4)
                return markup_damaged(err, "a chain of sectors is broken");
            sector = little_32(sectors->table.data + 4 * (size_t)sector);
        } while (sector == first + ++count && count << sectors->shift < LONGEST_RUN);
        int64_t len = (int64_t)count << sectors->shift;
        TRY(append_run(file, sectors, first, (size_t)(size < 0 ? len : MIN(len, size - out->size)), out, err));
    }
    return 0;
}

/* The header lists the first sectors of the table. Each further list ends with the place of the next. */
static int read_table(struct compound_file *file, const uint8_t *header, struct error *err) {
    size_t size = (size_t)1 << file->large.shift, at = PLACES, end = HEADER_SIZE;
    uint8_t list[SMALLEST_LARGE];
    uint32_t next = little_32(header + MORE_PLACES);
    memcpy(list, header, HEADER_SIZE);
    for (uint32_t left = little_32(header + TABLE_SECTORS); left > 0; left--, at += 4) {
        if (at == end) {
            int64_t offset = ((int64_t)next + 1) << file->large.shift;
            if (offset + (int64_t)size > file->large.blob->size)
                return append_run(file, &file->large, next, size, &file->table, err);
            TRY(blob_read(file->large.blob, offset, list, size, err));
            at = 0;
            end = size - 4;
            next = little_32(list + end);
        }
        TRY(append_run(file, &file->large, little_32(list + at), size, &file->table, err));
    }
    return temp_buffer_map(&file->table, &file->large.table, err);
}

static bool is_stream_named(const uint8_t *entry, const char *name) {
    bool is_same = entry[KIND] == STREAM_KIND && little_16(entry + NAME_LENGTH) == 2 * (strlen(name) + 1);
    for (size_t i = 0; is_same && name[i]; i++)
        is_same = entry[2 * i + 1] == 0 && g_ascii_toupper((char)entry[2 * i]) == name[i];
    return is_same;
}

/* The top folder's entries are a tree. Deeper ones may be workbooks too, which are embedded in this one. */
static const uint8_t *find_entry(struct span directory, const char *name) {
    size_t count = directory.len / ENTRY_SIZE;
    AUTO_BUF waiting = {0};
    buf_append(&waiting, directory.data + CHILD, 4);
    for (size_t at = 0, seen = 0; at < waiting.len && seen < count; at += 4) {
        size_t index = little_32(waiting.data + at);
        if (index >= count)
            continue;
        const uint8_t *entry = directory.data + index * ENTRY_SIZE;
        if (is_stream_named(entry, name))
            return entry;
        buf_append(&waiting, entry + LEFT, 4);
        buf_append(&waiting, entry + RIGHT, 4);
        seen++;
    }
    return NULL;
}

static int read_stream(struct compound_file *file, const uint8_t *header, const uint8_t *root, const uint8_t *entry,
                       struct temp_buffer *out, struct error *err) {
    uint32_t start = little_32(entry + START), size = little_32(entry + SIZE);
    if (size >= SMALLEST_LARGE)
        return append_chain(file, &file->large, start, size, out, err);
    struct blob store;
    struct sectors small = {.blob = &store, .shift = SMALL_SHIFT};
    TRY(append_chain(file, &file->large, little_32(header + SMALL_TABLE), -1, &file->small_table, err));
    TRY(append_chain(file, &file->large, little_32(root + START), little_32(root + SIZE), &file->small_store, err));
    TRY(temp_buffer_map(&file->small_table, &small.table, err));
    TRY(temp_buffer_blob(&file->small_store, &store, err));
    return append_chain(file, &small, start, size, out, err);
}

static int find_stream(struct compound_file *file, const char *const *names, struct temp_buffer *out,
                       struct error *err) {
    uint8_t header[HEADER_SIZE];
    if (file->large.blob->size < HEADER_SIZE)
        return error_set(err, ERR_CUT, "the workbook ends inside its header; send the whole file");
    TRY(blob_read(file->large.blob, 0, header, sizeof header, err));
    file->large.shift = little_16(header + SECTOR_SHIFT);
    if (file->large.shift != 9 && file->large.shift != 12)
        return markup_damaged(err, "its sectors have no valid size");
    file->large.origin = 1 << file->large.shift;
    struct span directory;
    TRY(read_table(file, header, err));
    TRY(append_chain(file, &file->large, little_32(header + DIRECTORY), -1, &file->directory, err));
    TRY(temp_buffer_map(&file->directory, &directory, err));
    for (int i = 0; names[i] && directory.len > 0; i++) {
        const uint8_t *entry = find_entry(directory, names[i]);
        if (!entry)
            continue;
        TRY(read_stream(file, header, directory.data, entry, out, err));
        return i + 1;
    }
    return 0;
}

int compound_file_read(const struct blob *blob, const char *const *names, struct temp_buffer *out, struct error *err) {
    struct compound_file file = {.large.blob = blob};
    int rc = find_stream(&file, names, out, err);
    temp_buffer_clear(&file.table);
    temp_buffer_clear(&file.directory);
    temp_buffer_clear(&file.small_table);
    temp_buffer_clear(&file.small_store);
    buf_free(&file.scratch);
    return rc;
}
