#include "ingest/read/input/bzip2_blocks.h"
#include "tests/support/read_cases.h"

#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

typedef size_t compressor(struct span text, uint8_t *out, size_t room);

static size_t with_gzip(struct span text, uint8_t *out, size_t room) {
    z_stream z = {.next_in = (Bytef *)text.data, .avail_in = text.len, .next_out = out, .avail_out = room};
    gz_header header = {
        .name = (Bytef *)"a.csv", .comment = (Bytef *)"note", .extra = (Bytef *)"BC\2\0xx", .extra_len = 6};
    assert_int_equal(deflateInit2(&z, 6, Z_DEFLATED, 12 + 16, 4, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflateSetHeader(&z, &header), Z_OK);
    assert_int_equal(deflate(&z, Z_FINISH), Z_STREAM_END);
    deflateEnd(&z);
    return z.total_out;
}

static size_t with_zstd(struct span text, uint8_t *out, size_t room) {
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t len = ZSTD_compress2(context, out, room, text.data, text.len);
    ZSTD_freeCCtx(context);
    return len;
}

static size_t with_bzip2(struct span text, uint8_t *out, size_t room) {
    unsigned len = room;
    assert_int_equal(BZ2_bzBuffToBuffCompress((char *)out, &len, (char *)text.data, text.len, 1, 0, 0), BZ_OK);
    return len;
}

static size_t with_xz(struct span text, uint8_t *out, size_t room) {
    size_t len = 0;
    assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, text.data, text.len, out, &len, room), LZMA_OK);
    return len;
}

static size_t with_lz4(struct span text, uint8_t *out, size_t room) {
    LZ4F_preferences_t preferences = {.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled};
    return LZ4F_compressFrame(out, room, text.data, text.len, &preferences);
}

static compressor *const compressors[] = {with_gzip, with_zstd, with_bzip2, with_xz, with_lz4};
static struct reader *reader;

static void add_member(struct buf *file, compressor *compress, const char *text) {
    size_t room = 2 * strlen(text) + 1024;
    size_t len = compress(span_of(text), buf_reserve(file, room), room);
    file->len += len;
}

static char *outcome_of(const struct buf *file, size_t len, size_t loaded) {
    struct read_request how = {.path = "a.csv", .append_offset = (int64_t)loaded};
    return read_outcome(reader, (struct span){file->data, len}, &how, 0);
}

static void reads_members_whole_appended_and_cut(void **state G_GNUC_UNUSED) {
    for (size_t i = 0; i < G_N_ELEMENTS(compressors); i++) {
        AUTO_BUF file = {0};
        add_member(&file, compressors[i], "id\n1\n");
        size_t first = file.len;
        add_member(&file, compressors[i], "2\n");
        for (size_t len = 10; len < file.len; len++) {
            g_autofree char *cut = outcome_of(&file, len, 0);
            if (len != first && !g_str_has_prefix(cut, "incomplete: "))
                fail_msg("codec %zu, %zu of %zu bytes: %s", i, len, file.len, cut);
        }
        add_member(&file, compressors[i], "");
        buf_append(&file, "\0\0\0\0", 4);
        g_autofree char *whole = outcome_of(&file, file.len, 0), *appended = outcome_of(&file, file.len, first);
        assert_string_equal(whole, "id=\"1\"\nid=\"2\"\n");
        assert_string_equal(appended, "id=\"2\"\n");
        buf_append_text(&file, "3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n");
        g_autofree char *with_junk = outcome_of(&file, file.len, 0);
        assert_true(g_str_has_prefix(with_junk, "failed: "));
    }
}

static void a_changed_byte_never_changes_rows(void **state G_GNUC_UNUSED) {
    for (size_t i = 0; i < G_N_ELEMENTS(compressors); i++) {
        AUTO_BUF file = {0};
        add_member(&file, compressors[i], "id\n123456789\n");
        for (size_t at = 10; at < file.len; at++) {
            file.data[at] ^= 4;
            g_autofree char *outcome = outcome_of(&file, file.len, 0);
            file.data[at] ^= 4;
            if (!g_str_has_prefix(outcome, "failed: ") && !g_str_has_prefix(outcome, "incomplete: "))
                assert_string_equal(outcome, "id=\"123456789\"\n");
        }
    }
}

static void damage_is_placed_inside_the_file(void **state G_GNUC_UNUSED) {
    static const char damaged[] =
        "\x1f\x8b\x08\0\0\0\0\0\2\xff\xcb\x4c\xd1\x29\xe3\x32\xd4\xa9\xe0\x32\xd2\xa9\xe4\x02\x32\xd2"
        "\xa9\xe4\x02\0\x1b\x90\x5f\x01\0\0\0\xd6\x0d\0\0\0";
    AUTO_BUF file = {0};
    buf_append(&file, damaged, sizeof damaged - 1);
    g_autofree char *outcome = outcome_of(&file, file.len, 0);
    assert_true(g_regex_match_simple("^failed: the gzip data is damaged near byte [0-9]{2}:", outcome, 0, 0));
}

/* The reader takes 64 KiB at a time, so the padding moves that boundary through every byte of the second member. */
static void a_gzip_member_may_straddle_two_reads(void **state G_GNUC_UNUSED) {
    AUTO_BUF second = {0};
    add_member(&second, with_gzip, "2\n");
    for (size_t before = 0; before <= second.len; before++) {
        AUTO_BUF file = {0};
        add_member(&file, with_gzip, "id\n1\n");
        while (file.len < (64 << 10) - before)
            buf_append_byte(&file, 0);
        buf_append(&file, second.data, second.len);
        add_member(&file, with_gzip, "3\n");
        g_autofree char *outcome = outcome_of(&file, file.len, 0);
        assert_string_equal(outcome, "id=\"1\"\nid=\"2\"\nid=\"3\"\n");
    }
}

/* Compressed text comes through a moving window, and plain text in memory does not. */
static void windows_change_nothing(void **state G_GNUC_UNUSED) {
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    AUTO_BUF text = {0};
    AUTO_BUF file = {0};
    buf_append_text(&text, "id,note\r\n");
    for (int row = 0; row < 12000; row++) {
        buf_printf(&text, "%d,\"", row);
        for (int left = row % 5000 == 4999 ? 200000 : g_rand_int_range(random, 0, 9); left > 0; left--)
            buf_append_text(&text, (const char *[]){"é", "\"\"", "\r\n", ",", "word"}[g_rand_int_range(random, 0, 5)]);
        buf_append_text(&text, "\"\r\n");
    }
    add_member(&file, with_zstd, buf_text(&text));
    g_autofree char *plain = outcome_of(&text, text.len, 0), *compressed = outcome_of(&file, file.len, 0);
    assert_non_null(strstr(plain, "\nid=\"11999\" "));
    assert_true(strcmp(plain, compressed) == 0);
}

/* Whether it got to the end. Whatever it gave must be right. */
static bool unpacks_by_blocks(struct span file, struct span text) {
    struct blob blob = blob_of_memory(file, "a.bz2");
    struct bzip2_blocks *blocks = bzip2_blocks_new(&blob);
    enum bzip2_outcome outcome;
    for (struct span bytes; (outcome = bzip2_blocks_next(blocks, &bytes)) == BZIP2_MORE;) {
        assert_in_range(bytes.len, 1, text.len);
        assert_memory_equal(bytes.data, text.data, bytes.len);
        text = (struct span){text.data + bytes.len, text.len - bytes.len};
    }
    bzip2_blocks_free(blocks);
    assert_true(outcome != BZIP2_ENDED || text.len == 0);
    return outcome == BZIP2_ENDED;
}

static void bzip2_blocks_unpack_without_the_library(void **state G_GNUC_UNUSED) {
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (size_t len = 1, kind = 0; len < 260000; len += 1 + len / 3, kind = (kind + 1) % 4) {
        AUTO_BUF text = {0};
        AUTO_BUF file = {0};
        /* Noise, whose rare bytes have long codes; runs; numbers; and a text that repeats itself. */
        while (text.len < len) {
            uint32_t drawn = g_rand_int(random);
            for (uint32_t left = kind == 0 ? 1 : kind == 1 ? 1 + drawn % (drawn % 9 ? 7 : 600) : 0; left > 0; left--)
                buf_append_byte(&text, (uint8_t)(drawn >> 24 >> drawn % 8));
            if (kind > 1)
                buf_printf(&text, "%u,", kind == 2 || len > 20000 ? drawn % 1000 : 123);
        }
        file.len = with_bzip2(buf_span(&text), buf_reserve(&file, 2 * text.len + 1024), 2 * text.len + 1024);
        assert_true(unpacks_by_blocks(buf_span(&file), buf_span(&text)));
        for (int left = len < 5000 ? 40 : 1; left > 0; left--) {
            size_t bit = g_rand_int(random) % (8 * file.len);
            file.data[bit / 8] ^= 1U << bit % 8;
            unpacks_by_blocks(buf_span(&file), buf_span(&text));
            file.data[bit / 8] ^= 1U << bit % 8;
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_members_whole_appended_and_cut),
        cmocka_unit_test(a_changed_byte_never_changes_rows),
        cmocka_unit_test(a_gzip_member_may_straddle_two_reads),
        cmocka_unit_test(damage_is_placed_inside_the_file),
        cmocka_unit_test(windows_change_nothing),
        cmocka_unit_test(bzip2_blocks_unpack_without_the_library),
    };
    g_autoptr(Options) options = options_from(NULL);
    struct error err;
    if (reader_new(options, &reader, &err) < 0)
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    reader_free(reader);
    return failed;
}
