#include "ingest/parquet/read/cursor.h"

#include "ingest/codec/bits.h"

#include <inttypes.h>
#include <isa-l/crc.h>

enum {
    USUAL_HEADER_SIZE = 128,
    LEVELS_AHEAD = 4096,
    BYTES_PER_ENTRY = 24, /* levels and a slot */
    BATCH_TEXT_SIZE = 4 << 20,
};

struct page_header {
    int64_t type, plain_size, packed_size, crc;
    bool has_crc;
    int64_t details[8]; /* the numbers in the header of its type, by field */
};

enum { DETAIL_COUNT = 1, V1_ENCODING, V1_DEFINITIONS, V1_REPETITIONS };
enum { V2_ENCODING = 4, V2_DEFINITIONS_SIZE, V2_REPETITIONS_SIZE, V2_COMPRESSED };

static const struct levels *levels_of(const struct cursor *cursor) {
    return &cursor->values.leaf->levels;
}

int cursor_begin(struct cursor *cursor, const struct chunk_facts *chunk, const struct blob *blob, struct error *err) {
    static const enum codec codecs[] = {
        [PARQUET_UNCOMPRESSED] = CODEC_NONE, [PARQUET_SNAPPY] = CODEC_SNAPPY, [PARQUET_GZIP] = CODEC_GZIP,
        [PARQUET_LZO] = CODEC_HADOOP_LZO,    [PARQUET_BROTLI] = CODEC_BROTLI, [PARQUET_LZ4] = CODEC_HADOOP_LZ4,
        [PARQUET_ZSTD] = CODEC_ZSTD,         [PARQUET_LZ4_RAW] = CODEC_LZ4,
    };
    cursor->page_offset = cursor->next_offset = chunk->offset;
    if (chunk->encrypted)
        return error_set(err, ERR_BAD_DATA, "it is encrypted; write the file again without encryption");
    if (chunk->elsewhere)
        return error_set(err, ERR_BAD_DATA, "its data is in another file; load that one");
    if ((uint64_t)chunk->codec >= G_N_ELEMENTS(codecs))
        return error_set(err, ERR_BAD_DATA, "its codec, number %" PRId64 ", is not supported", chunk->codec);
    if (chunk->physical != cursor->values.leaf->physical || chunk->entries < 0 || chunk->packed_size < 0 ||
        chunk->offset < 0 || chunk->offset > blob->size)
        return error_set(err, ERR_BAD_DATA, "its entry in the footer is damaged");
    cursor->codec = codecs[chunk->codec];
    cursor->end_offset = chunk->offset + MIN(chunk->packed_size, blob->size - chunk->offset);
    cursor->chunk_left = chunk->entries;
    cursor->rows_to_skip = 0;
    cursor->page_left = cursor->window.len = cursor->values.dictionary.count = cursor->values.previous.len = 0;
    return 0;
}

static bool in_window(const struct cursor *cursor, int64_t offset, size_t len) {
    return cursor->window.len > 0 && offset >= cursor->window_offset &&
           (size_t)(offset - cursor->window_offset) + len <= cursor->window.len;
}

/* At least `len` bytes. The chunk's size only guides the reading ahead, since old writers got it wrong. */
static int fetch(struct cursor *cursor, struct batch_context *context, int64_t offset, size_t len, struct span *bytes,
                 struct error *err) {
    if (!in_window(cursor, offset, len)) {
        if (len > context->read_ahead)
            return blob_view(context->blob, offset, len, &context->packed, bytes, err);
        size_t ahead = (size_t)CLAMP(cursor->end_offset - offset, (int64_t)len, (int64_t)context->read_ahead);
        cursor->window.len = 0;
        TRY(blob_view(context->blob, offset, ahead, &cursor->window_bytes, &cursor->window, err));
        cursor->window_offset = offset;
    }
    size_t skipped = (size_t)(offset - cursor->window_offset);
    *bytes = (struct span){cursor->window.data + skipped, cursor->window.len - skipped};
    return 0;
}

static void parse_header(struct thrift_in *in, struct page_header *header) {
    *header =
        (struct page_header){.type = -1, .packed_size = -1, .details = {[DETAIL_COUNT] = -1, [V2_COMPRESSED] = 1}};
    int64_t *const numbers[] = {NULL, &header->type, &header->plain_size, &header->packed_size, &header->crc};
    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        header->has_crc |= field.id == 4;
        if (field.id >= 1 && field.id <= 4)
            *numbers[field.id] = thrift_get_integer(in, field);
        else if (field.id >= 5 && field.id <= 8)
            thrift_get_numbers(in, field, header->details, G_N_ELEMENTS(header->details));
        else
            thrift_skip(in, field);
    }
}

static int read_header(struct cursor *cursor, struct batch_context *context, struct page_header *header,
                       struct error *err) {
    size_t most = MIN((size_t)(context->blob->size - cursor->next_offset), context->limits.block_size / 4);
    for (size_t len = MIN(USUAL_HEADER_SIZE, most); len > 0; len = len < most ? MIN(len * 16, most) : 0) {
        struct span bytes;
        TRY(fetch(cursor, context, cursor->next_offset, len, &bytes, err));
        struct thrift_in in = {.rest = bytes};
        parse_header(&in, header);
        if (in.failed)
            continue;
        if (header->type < 0 || header->packed_size < 0 || header->plain_size < 0 ||
            (header->type != PAGE_INDEX && (uint64_t)header->details[DETAIL_COUNT] > INT32_MAX))
            break;
        cursor->next_offset += (int64_t)(bytes.len - in.rest.len);
        return limits_check_block(&context->limits, (uint64_t)MAX(header->plain_size, header->packed_size), err);
    }
    return error_set(err, ERR_BAD_DATA, "its page header is damaged");
}

static int read_body(struct cursor *cursor, struct batch_context *context, const struct page_header *header,
                     struct buf *page, struct error *err) {
    struct span packed = {0}, levels = {0};
    if (header->packed_size > 0)
        TRY(fetch(cursor, context, cursor->next_offset, (size_t)header->packed_size, &packed, err));
    packed.len = (size_t)header->packed_size;
    cursor->next_offset += header->packed_size;
    if (header->has_crc && crc32_gzip_refl(0, packed.data, packed.len) != (uint32_t)header->crc)
        return error_set(err, ERR_BAD_DATA, "its page is damaged: the checksum is wrong");
    enum codec codec = cursor->codec;
    if (header->type == PAGE_DATA_V2) {
        uint64_t repetitions = (uint64_t)header->details[V2_REPETITIONS_SIZE];
        uint64_t definitions = (uint64_t)header->details[V2_DEFINITIONS_SIZE];
        if ((repetitions | definitions) > INT32_MAX || repetitions + definitions > (uint64_t)header->plain_size ||
            !span_take(&packed, repetitions + definitions, &levels))
            return error_set(err, ERR_BAD_DATA, "its page header is damaged");
        codec = header->details[V2_COMPRESSED] ? codec : CODEC_NONE;
    }
    page->len = 0;
    buf_append(page, levels.data, levels.len);
    TRY(codec_decompress(codec, packed, (size_t)header->plain_size - levels.len, page, err));
    if (page->len != (size_t)header->plain_size)
        return error_set(err, ERR_BAD_DATA, "its page is damaged: it holds %zu bytes, not %" PRId64, page->len,
                         header->plain_size);
    return 0;
}

/* `detail` is the field of the header that has their encoding, or in version 2 their size. */
static bool begin_levels(struct hybrid_reader *reader, uint32_t max_level, const struct page_header *header, int detail,
                         struct span *page) {
    *reader = (struct hybrid_reader){.width = bit_width(max_level)};
    struct span bytes;
    if (header->type == PAGE_DATA_V2)
        return span_take(page, (uint64_t)header->details[detail], &reader->in);
    if (max_level == 0)
        return true;
    if (header->details[detail] == PAGE_RLE)
        return span_take(page, 4, &bytes) && span_take(page, load32(bytes.data), &reader->in);
    reader->high_first = true;
    reader->left = (size_t)header->details[DETAIL_COUNT];
    reader->packed = page->data;
    return header->details[detail] == PAGE_BIT_PACKED &&
           span_take(page, (reader->left * reader->width + 7) / 8, &bytes);
}

static int damaged_levels(struct error *err) {
    return error_set(err, ERR_BAD_DATA, "its record of nulls and list lengths is damaged");
}

static int begin_page(struct cursor *cursor, const struct page_header *header, struct error *err) {
    struct span page = buf_span(&cursor->page);
    bool v2 = header->type == PAGE_DATA_V2;
    if (header->details[DETAIL_COUNT] > cursor->chunk_left)
        return error_set(err, ERR_BAD_DATA, "it is damaged: a page has more values than the footer counts");
    if (!begin_levels(&cursor->repetition_reader, levels_of(cursor)->repetition, header,
                      v2 ? V2_REPETITIONS_SIZE : V1_REPETITIONS, &page) ||
        !begin_levels(&cursor->definition_reader, levels_of(cursor)->definition, header,
                      v2 ? V2_DEFINITIONS_SIZE : V1_DEFINITIONS, &page))
        return damaged_levels(err);
    cursor->page_left = (size_t)header->details[DETAIL_COUNT];
    cursor->chunk_left -= header->details[DETAIL_COUNT];
    cursor->ahead.len = cursor->ahead_at = 0;
    return values_begin(&cursor->values, page, header->details[v2 ? V2_ENCODING : V1_ENCODING], err);
}

static bool gives_spans(const struct cursor *cursor) {
    return physical_slot_size(cursor->values.leaf) == sizeof(struct span);
}

/* Only a column with no lists has as many rows as entries. Old writers let a prefix refer to the page before. */
static bool skip_page(struct cursor *cursor, const struct page_header *header, const struct blob *blob) {
    int64_t count = header->details[DETAIL_COUNT];
    if (cursor->rows_to_skip == 0 || (header->type != PAGE_DATA && header->type != PAGE_DATA_V2) ||
        levels_of(cursor)->repetition > 0 || count > MIN(cursor->rows_to_skip, cursor->chunk_left) ||
        header->details[header->type == PAGE_DATA ? V1_ENCODING : V2_ENCODING] == PAGE_DELTA_PREFIX ||
        header->packed_size > blob->size - cursor->next_offset)
        return false;
    cursor->rows_to_skip -= count;
    cursor->chunk_left -= count;
    cursor->next_offset += header->packed_size;
    return true;
}

/* Leaves `page_left` 0 only at the end of the chunk. */
static int find_entries(struct cursor *cursor, struct batch_context *context, struct error *err) {
    while (cursor->page_left == 0 && cursor->chunk_left > 0) {
        if (cursor->value_count > 0 && gives_spans(cursor) && cursor->values.encoding != PAGE_RLE_DICTIONARY) {
            cursor->retired = g_slist_prepend(cursor->retired, cursor->page.data);
            cursor->page = (struct buf){0};
        }
        struct page_header header;
        cursor->page_offset = cursor->next_offset;
        TRY(read_header(cursor, context, &header, err));
        if (skip_page(cursor, &header, context->blob))
            continue;
        if (header.type == PAGE_DICTIONARY && cursor->values.dictionary.count > 0)
            return error_set(err, ERR_BAD_DATA, "it is damaged: it has fewer values than the footer counts");
        struct buf *page = header.type == PAGE_DICTIONARY ? &cursor->dictionary_page : &cursor->page;
        TRY(read_body(cursor, context, &header, page, err));
        if (header.type == PAGE_DICTIONARY)
            TRY(values_set_dictionary(&cursor->values, buf_span(page), (size_t)header.details[DETAIL_COUNT], err));
        else if (header.type == PAGE_DATA || header.type == PAGE_DATA_V2)
            TRY(begin_page(cursor, &header, err));
    }
    return 0;
}

/* The page's next repetition levels, at least one unless it is at its end. */
static int look_ahead(struct cursor *cursor, const uint32_t **levels, size_t *count, struct error *err) {
    size_t have = cursor->ahead.len / sizeof **levels - cursor->ahead_at;
    size_t more = have < LEVELS_AHEAD / 2 ? MIN(LEVELS_AHEAD, cursor->page_left) - have : 0;
    if (more > 0) {
        if (have > 0)
            memmove(cursor->ahead.data, (uint32_t *)cursor->ahead.data + cursor->ahead_at, have * sizeof **levels);
        cursor->ahead_at = 0;
        cursor->ahead.len = have * sizeof **levels;
        uint32_t *out = (uint32_t *)buf_reserve(&cursor->ahead, more * sizeof **levels);
        cursor->ahead.len += more * sizeof **levels;
        if (!hybrid_read(&cursor->repetition_reader, out, more, levels_of(cursor)->repetition + 1))
            return damaged_levels(err);
    }
    *levels = (const uint32_t *)cursor->ahead.data + cursor->ahead_at;
    *count = have + more;
    return 0;
}

/* The levels must be padded. */
HOT_LOOP static size_t count_level(const uint32_t *levels, size_t count, uint32_t level) {
    uint32_t found[8] = {0};
    size_t total = 0, i = 0;
    for (; i + 8 <= count; i += 8)
        for (size_t lane = 0; lane < 8; lane++)
            found[lane] += levels[i + lane] == level;
    for (size_t lane = 0; lane < 8; lane++)
        total += found[lane] + (i + lane < count && levels[i + lane] == level);
    return total;
}

int cursor_prepare(struct cursor *cursor, struct batch_context *context, size_t *rows, struct error *err) {
    g_slist_free_full(g_steal_pointer(&cursor->retired), g_free);
    cursor->entries = cursor->value_count = 0;
    cursor->definitions.len = cursor->repetitions.len = cursor->slots.len = 0;
    cursor->values.suspect = false;
    TRY(find_entries(cursor, context, err));
    if (cursor->page_left > 0 && levels_of(cursor)->repetition > 0) {
        const uint32_t *levels;
        size_t count;
        TRY(look_ahead(cursor, &levels, &count, err));
        *rows = MIN(*rows, count_level(levels, count, 0));
    }
    if (gives_spans(cursor) && cursor->values.encoding == PAGE_RLE_DICTIONARY)
        *rows = MIN(*rows, BATCH_TEXT_SIZE / (cursor->values.dictionary.longest + 1));
    if (gives_spans(cursor) && cursor->page.len > BATCH_TEXT_SIZE / 64)
        *rows = MIN(*rows, cursor->page_left);
    return 0;
}

/* Takes the page's entries up to where `*rows` more rows have ended, and counts down those that start. */
static int take_repetitions(struct cursor *cursor, size_t *rows, size_t *entries, struct error *err) {
    const uint32_t *levels;
    size_t count, taken = 0, left = *rows;
    TRY(look_ahead(cursor, &levels, &count, err));
    if (cursor->entries == 0 && levels[0] != 0)
        return damaged_levels(err);
    size_t starts = count_level(levels, count, 0);
    if (starts <= left) {
        taken = count;
        left -= starts;
    }
    for (; taken < count && (left > 0 || levels[taken] != 0); taken++)
        left -= levels[taken] == 0;
    buf_append(&cursor->repetitions, levels, taken * sizeof *levels);
    cursor->ahead_at += taken;
    *rows = left;
    *entries = taken;
    return 0;
}

static int take_values(struct cursor *cursor, struct batch_context *context, size_t entries, struct error *err) {
    uint32_t max_level = levels_of(cursor)->definition;
    size_t values = entries, size = physical_slot_size(cursor->values.leaf);
    if (max_level > 0) {
        uint32_t *levels = (uint32_t *)buf_reserve(&cursor->definitions, entries * sizeof *levels);
        if (!hybrid_read(&cursor->definition_reader, levels, entries, max_level + 1))
            return damaged_levels(err);
        cursor->definitions.len += entries * sizeof *levels;
        values = count_level(levels, entries, max_level);
    }
    TRY(values_read(&cursor->values, context, buf_reserve(&cursor->slots, values * size), values, err));
    cursor->slots.len += values * size;
    cursor->value_count += values;
    cursor->entries += entries;
    cursor->page_left -= entries;
    return 0;
}

int cursor_read(struct cursor *cursor, struct batch_context *context, size_t rows, bool last, struct error *err) {
    bool repeats = levels_of(cursor)->repetition > 0;
    while (rows > 0 || repeats) {
        TRY(find_entries(cursor, context, err));
        size_t entries = MIN(rows, cursor->page_left);
        if (repeats && cursor->page_left > 0) {
            TRY(take_repetitions(cursor, &rows, &entries, err));
            TRY(limits_check_block(&context->limits, context->expanded += entries * BYTES_PER_ENTRY, err));
        } else {
            rows -= entries;
        }
        if (entries == 0)
            break;
        TRY(take_values(cursor, context, entries, err));
    }
    if (rows > 0 || (last && (cursor->page_left > 0 || cursor->chunk_left > 0)))
        return error_set(err, ERR_BAD_DATA, "it is damaged: it has %s rows than the footer counts",
                         rows > 0 ? "fewer" : "more");
    return 0;
}

int cursor_skip(struct cursor *cursor, struct batch_context *context, int64_t rows, size_t step, struct error *err) {
    for (cursor->rows_to_skip = rows; cursor->rows_to_skip > 0;) {
        size_t count = step;
        arena_reset(&context->arena);
        context->expanded = 0;
        TRY(cursor_prepare(cursor, context, &count, err));
        /* Within one page, so that none is left out in the middle of these rows. */
        count = (size_t)MIN((int64_t)MAX(MIN(count, cursor->page_left), 1), cursor->rows_to_skip);
        TRY(cursor_read(cursor, context, count, false, err));
        cursor->rows_to_skip -= (int64_t)count;
    }
    return 0;
}

void cursor_free(struct cursor *cursor) {
    struct buf *all[] = {&cursor->definitions,  &cursor->repetitions, &cursor->slots,          &cursor->ahead,
                         &cursor->window_bytes, &cursor->page,        &cursor->dictionary_page};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        buf_free(all[i]);
    values_free(&cursor->values);
    g_slist_free_full(cursor->retired, g_free);
}
