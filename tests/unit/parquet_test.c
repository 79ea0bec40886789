/* What the writer writes, the reader reads back. Independent readers are in tests/e2e/table/test_parquet_output.py. */
#include "ingest/codec/block.h"
#include "ingest/codec/snappy.h"
#include "ingest/codec/snappy_unpack.h"
#include "ingest/columnar/julian.h"
#include "ingest/parquet/reader.h"
#include "ingest/simd/simd.h"
#include "ingest/simd/utf8.h"
#include "tests/support/random_rows.h"

#include <glib/gstdio.h>
#include <math.h>
#include <setjmp.h>
#include <snappy-c.h>
#include <stdarg.h>

#include <cmocka.h>

static struct error err;

#define OK(call)                         \
    do {                                 \
        if ((call) < 0)                  \
            fail_msg("%s", err.message); \
    } while (0)

/* One file, from its writing to its reading. */
struct parquet_rig {
    char *folder;
    struct options *options;
    struct store *store;
    struct upload *upload;
    struct parquet_writer *writer;
    const struct parquet_summary *summary;
    struct buf bytes;
    struct blob blob;
    struct parquet_reader *reader;
};

static struct parquet_rig begin(struct parquet_settings settings) {
    struct parquet_rig rig = {.folder = g_dir_make_tmp("parquet-XXXXXX", NULL), .options = options_new()};
    OK(store_open(rig.folder, rig.options, &rig.store, &err));
    OK(upload_begin(rig.store, "file", &rig.upload, &err));
    rig.writer = parquet_writer_new(&settings, rig.upload);
    rig.reader = parquet_reader_new(rig.options);
    return rig;
}

static void finish(struct parquet_rig *rig, int64_t late_shift, const struct field *wanted) {
    OK(parquet_writer_finish(rig->writer, late_shift, &rig->summary, &err));
    OK(upload_finish(g_steal_pointer(&rig->upload), &err));
    OK(store_get(rig->store, "file", &rig->bytes, &err));
    OK(store_delete(rig->store, "file", &err));
    assert_int_equal(rig->summary->size, rig->bytes.len);
    rig->blob = blob_of_memory(buf_span(&rig->bytes), "file");
    OK(parquet_reader_open(rig->reader, &rig->blob, wanted, &err));
}

static void end(struct parquet_rig *rig) {
    parquet_reader_free(rig->reader);
    parquet_writer_free(rig->writer);
    if (rig->upload)
        upload_abort(rig->upload);
    store_close(rig->store);
    options_free(rig->options);
    assert_int_equal(g_rmdir(rig->folder), 0);
    g_free(rig->folder);
    buf_free(&rig->bytes);
}

static struct field *schema_of(enum type_kind kind) {
    struct field *schema = field_new("", (struct type){.kind = TYPE_STRUCT});
    field_add(schema, field_new("x", (struct type){.kind = kind}));
    return schema;
}

static struct column *rows_of(const struct field *schema, const void *slots, size_t count) {
    struct column *rows = column_for_field(schema);
    for (size_t i = 0; i < count; i++) {
        column_append(rows, TAG_VALUE, NULL);
        column_append(rows->children[0], TAG_VALUE,
                      (const uint8_t *)slots + i * type_slot_size(rows->children[0]->type));
    }
    return rows;
}

static void expect_rows(struct parquet_rig *rig, const struct field *schema, GPtrArray *parts) {
    const struct column_batch *batch = NULL;
    size_t at = 0;
    int64_t number = 0;
    for (guint i = 0; i < parts->len; i++) {
        const struct column *part = parts->pdata[i];
        for (size_t row = 0; row < part->length; row++, at++, number++) {
            if (!batch || at == batch->root->length) {
                int rc = parquet_reader_next(rig->reader, &batch, &err);
                OK(rc);
                assert_int_equal(rc, 1);
                assert_null(batch->rescued);
                at = 0;
            }
            assert_int_equal(batch->positions[at], number);
            if (!rows_equal(schema, part, row, batch->root, at))
                fail_msg("row %zu of part %u differs", row, i);
        }
    }
    assert_int_equal(at, batch->root->length);
    assert_int_equal(parquet_reader_next(rig->reader, &batch, &err), 0);
    assert_int_equal(rig->summary->rows, number);
}

static int compare(struct type type, const union bound *bound, const struct column *column, size_t slot) {
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
    if (type.kind == TYPE_STRING) {
        struct span text = column->spans[slot];
        int order = memcmp(bound->span.data, text.data, MIN(bound->span.len, text.len));
        return order ? order : ORDER(bound->span.len, text.len);
    }
    if (type.kind == TYPE_FLOAT || type.kind == TYPE_DOUBLE) {
        double value = type.kind == TYPE_FLOAT ? column->floats[slot] : column->doubles[slot];
        assert_false(isnan(value));
        return ORDER(type.kind == TYPE_FLOAT ? bound->float32 : bound->float64, value);
    }
    size_t size = type_slot_size(type);
    return size == 1   ? ORDER(bound->boolean, column->booleans[slot])
           : size == 4 ? ORDER(bound->int32, column->ints[slot])
           : size == 8 ? ORDER(bound->int64, column->longs[slot])
                       : ORDER(bound->wide, column->wides[slot]);
}

static void expect_statistics(const struct leaf_statistics *leaf, size_t position, GPtrArray *parts) {
    struct type type = leaf->field->type;
    int64_t nulls = 0, values = 0;
    bool has_min = false, has_max = false;
    for (guint i = 0; i < parts->len; i++) {
        const struct column *part = parts->pdata[i], *column = part->children[position];
        for (size_t row = 0; row < part->length; row++) {
            ++*(column_is_null(column, row) ? &nulls : &values);
            if (column_is_null(column, row) || !leaf->has_bounds)
                continue;
            int low = compare(type, &leaf->min, column, column_slot(column, row));
            int high = compare(type, &leaf->max, column, column_slot(column, row));
            assert_true(low <= 0 && high >= 0);
            has_min |= low == 0;
            has_max |= high == 0;
        }
    }
    assert_int_equal(leaf->null_count, nulls);
    if (type.kind == TYPE_STRING && leaf->has_bounds)
        assert_true(utf8_is_valid(leaf->min.span) && utf8_is_valid(leaf->max.span));
    else if (leaf->has_bounds || (type.kind < TYPE_STRING && type.kind != TYPE_FLOAT && type.kind != TYPE_DOUBLE))
        assert_int_equal(has_min && has_max, values > 0);
}

static void round_trip(guint32 seed, size_t width, int depth, int most_rows) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(Field) schema = random_schema(random, width, depth);
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)column_free);
    AUTO_ARENA arena = {0};
    struct parquet_rig rig =
        begin((struct parquet_settings){schema, seed % 2 ? seed % 5 : COMPRESSION_SNAPPY, seed / 2 % 2, NULL});
    for (guint32 part = 0, style = seed; part < 8; part++, style += g_rand_int_range(random, 0, 4) == 0) {
        size_t rows = (size_t)g_rand_int_range(random, part == 0, g_rand_boolean(random) ? 25 : most_rows);
        g_ptr_array_add(parts, random_rows(random, style, schema, rows, &arena));
        OK(parquet_writer_append(rig.writer, parts->pdata[part], &err));
        if (g_rand_int_range(random, 0, 10) == 0)
            OK(parquet_writer_flush(rig.writer, &err));
    }
    finish(&rig, 0, seed % 3 ? NULL : schema);
    expect_rows(&rig, schema, parts);
    for (const struct leaf_statistics *leaf = rig.summary->leaves; leaf < rig.summary->leaves + rig.summary->leaf_count;
         leaf++) {
        ssize_t position = field_find(schema, leaf->field->name);
        if (position >= 0)
            expect_statistics(leaf, (size_t)position, parts);
    }
    end(&rig);
}

static void nested_rows_of_every_type_come_back(G_GNUC_UNUSED void **state) {
    for (guint32 seed = 1; seed <= 80; seed++)
        round_trip(seed, 8, 4, 400);
}

static void chunks_of_many_pages_come_back(G_GNUC_UNUSED void **state) {
    for (guint32 seed = 101; seed <= 108; seed++)
        round_trip(seed, 8, 1, 30000);
}

static void a_dictionary_that_overflows_after_its_first_page_loses_nothing(G_GNUC_UNUSED void **state) {
    enum { ROWS = 200000 };
    g_autofree int64_t *values = g_new(int64_t, ROWS);
    for (int64_t i = 0; i < ROWS; i++)
        values[i] = (i < ROWS / 2 ? i % 7 : i) * 1000003;
    g_autoptr(Field) schema = schema_of(TYPE_LONG);
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)column_free);
    g_ptr_array_add(parts, rows_of(schema, values, ROWS));
    struct parquet_rig rig = begin((struct parquet_settings){.schema = schema});
    OK(parquet_writer_append(rig.writer, parts->pdata[0], &err));
    finish(&rig, 0, NULL);
    expect_rows(&rig, schema, parts);
    expect_statistics(rig.summary->leaves, 0, parts);
    end(&rig);
}

static void the_late_leaf_is_shifted_in_every_row_group(G_GNUC_UNUSED void **state) {
    enum { ROWS = 40000, SHIFT = 1000000 };
    for (size_t late = 0; late < 3; late++) {
        g_autoptr(Field) schema = schema_of(TYPE_LONG);
        field_add(schema, field_new("y", (struct type){.kind = TYPE_LONG}));
        field_add(schema, field_new("z", (struct type){.kind = TYPE_LONG}));
        struct parquet_rig rig = begin(
            (struct parquet_settings){.schema = schema, .encodings = late % 2, .late_leaf = schema->children[late]});
        g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)column_free);
        for (int64_t part = 0; part < 3; part++) {
            struct column *rows = column_for_field(schema);
            for (int64_t value = part * ROWS; value < (part + 1) * ROWS; value++)
                for (size_t i = 0; i < 4; i++)
                    column_append(i < 3 ? rows->children[i] : rows, TAG_VALUE, i < 3 ? &value : NULL);
            if (part > 0)
                OK(parquet_writer_flush(rig.writer, &err));
            OK(parquet_writer_append(rig.writer, rows, &err));
            for (size_t row = 0; row < ROWS; row++)
                rows->children[late]->longs[row] += SHIFT;
            g_ptr_array_add(parts, rows);
        }
        finish(&rig, SHIFT, schema);
        expect_rows(&rig, schema, parts);
        expect_statistics(&rig.summary->leaves[late], late, parts);

        const struct column_batch *batch;
        parquet_reader_select(rig.reader, 2, 3);
        assert_int_equal(parquet_reader_next(rig.reader, &batch, &err), 1);
        assert_int_equal(batch->positions[0], 2 * ROWS);
        assert_int_equal(batch->root->children[late]->longs[0], SHIFT + 2 * ROWS);
        end(&rig);
    }
}

static void a_struct_keeps_its_nulls_when_no_wanted_member_is_in_the_file(G_GNUC_UNUSED void **state) {
    g_autoptr(Field) schema = schema_of(TYPE_STRUCT);
    g_autoptr(Field) wanted = field_new("", schema->type);
    field_add(schema->children[0], field_new("old", (struct type){.kind = TYPE_INT}));
    field_add(wanted, field_new("absent", (struct type){.kind = TYPE_INT}));
    field_add(field_add(wanted, field_new("X", schema->type)), field_new("new", (struct type){.kind = TYPE_INT}));
    g_autoptr(Column) rows = column_for_field(schema);
    column_pad(rows, 2);
    rows->children[0]->tags[1] = TAG_VALUE;
    struct parquet_rig rig = begin((struct parquet_settings){.schema = schema});
    OK(parquet_writer_append(rig.writer, rows, &err));
    finish(&rig, 0, wanted);
    const struct column_batch *batch;
    assert_int_equal(parquet_reader_next(rig.reader, &batch, &err), 1);
    assert_null(batch->root->children[0]);
    assert_null(batch->root->children[1]->children[0]);
    assert_memory_equal(batch->root->children[1]->tags, ((uint8_t[]){TAG_NULL, TAG_VALUE}), 2);
    end(&rig);
}

static void a_null_in_a_required_column_is_refused(G_GNUC_UNUSED void **state) {
    g_autoptr(Field) schema = schema_of(TYPE_INT);
    schema->children[0]->required = true;
    g_autoptr(Column) rows = column_for_field(schema);
    column_pad(rows, 1);
    struct parquet_rig rig = begin((struct parquet_settings){.schema = schema});
    assert_int_equal(parquet_writer_append(rig.writer, rows, &err), ERR_BAD_DATA);
    assert_non_null(strstr(err.message, "\"x\" has a null"));
    end(&rig);
}

static void memory_stays_bounded_however_much_is_written(G_GNUC_UNUSED void **state) {
    enum { ROWS = 1 << 16 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree guint32 *noise = g_new(guint32, 2 * ROWS);
    for (size_t i = 0; i < 2 * ROWS; i++)
        noise[i] = g_rand_int(random);
    g_autoptr(Field) schema = schema_of(TYPE_DOUBLE);
    g_autoptr(Column) rows = rows_of(schema, noise, ROWS);
    struct parquet_rig rig = begin((struct parquet_settings){.schema = schema});
    for (int i = 0; i < 80; i++) {
        OK(parquet_writer_append(rig.writer, rows, &err));
        assert_in_range(parquet_writer_memory(rig.writer), 1 << 18, 20 << 20);
    }
    OK(parquet_writer_flush(rig.writer, &err));
    assert_in_range(parquet_writer_memory(rig.writer), 1, 16 << 10);
    end(&rig);
}

static struct buf sample_bytes(GRand *random, size_t len) {
    struct buf bytes = {0};
    for (buf_reserve(&bytes, len); bytes.len < len;) {
        size_t run = (size_t)g_rand_int_range(random, 1, g_rand_int(random) % 50 ? 12 : 20000);
        size_t back = (size_t)g_rand_int_range(random, 1, g_rand_boolean(random) ? 20 : 100000);
        for (bool repeat = back <= bytes.len && g_rand_boolean(random); run > 0 && bytes.len < len; run--)
            buf_append_byte(&bytes, repeat ? bytes.data[bytes.len - back] : (uint8_t)g_rand_int(random));
    }
    return bytes;
}

static void every_codec_gives_back_what_it_took(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (size_t len = 1; len < 500000; len += 1 + len / 5) {
        AUTO_BUF plain = sample_bytes(random, len);
        for (int codec = -1; codec <= CODEC_LZ4; codec++) {
            AUTO_BUF packed = {0};
            AUTO_BUF back = {0};
            if (codec < 0)
                snappy_compress_inputs(&(struct snappy_input){buf_span(&plain), DATA_HINT_DOUBLES}, 1, &packed);
            else
                codec_compress(codec, buf_span(&plain), &packed);
            enum codec used = codec < 0 ? CODEC_SNAPPY : (enum codec)codec;
            OK(codec_decompress(used, buf_span(&packed), SIZE_MAX, &back, &err));
            assert_true(span_equal(buf_span(&back), buf_span(&plain)));
            assert_int_equal(codec_decompress(used, buf_span(&packed), len - 1, &back, &err), ERR_BAD_DATA);
        }
    }
}

static void snappy_blocks_agree_with_the_library(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (size_t len = 1; len < 500000; len += 1 + len / 5) {
        AUTO_BUF plain = sample_bytes(random, len);
        for (size_t at = 0; len % 2 && at + 8 <= len; at += 8)
            memcpy(plain.data + at, &(double){g_rand_int_range(random, -9999, 9999) / 100.0}, 8);
        for (uint64_t at = 0, count = 0; len % 3 == 0 && at + 8 <= len; at += 8) {
            count += g_rand_boolean(random) ? 1 : UINT64_C(1) << g_rand_int_range(random, 0, 64);
            memcpy(plain.data + at, &count, 8);
        }
        enum data_hint data_hint = len % 3 == 0 ? DATA_HINT_INTEGERS : len % 4 ? DATA_HINT_DOUBLES : DATA_HINT_BYTES;
        AUTO_BUF packed = {0};
        g_autofree char *back = g_malloc(len);
        snappy_compress_inputs(&(struct snappy_input){buf_span(&plain), data_hint}, 1, &packed);
        size_t size = len;
        assert_int_equal(snappy_uncompress((char *)packed.data, packed.len, back, &size), SNAPPY_OK);
        assert_true(span_equal((struct span){(uint8_t *)back, size}, buf_span(&plain)));
    }
}

/* The buffers have no padding, so that a sanitizer sees any step past them. */
static void damaged_snappy_blocks_are_read_as_the_library_reads_them(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    size_t sound = 0;
    for (int round = 0; round < 4000; round++) {
        AUTO_BUF plain = sample_bytes(random, (size_t)g_rand_int_range(random, 1, 500));
        AUTO_BUF packed = {0};
        codec_compress(CODEC_SNAPPY, buf_span(&plain), &packed);
        packed.data[g_rand_int(random) % packed.len] = (uint8_t)g_rand_int(random);
        packed.len -= round % 10 ? 0 : g_rand_int(random) % packed.len;
        g_autofree uint8_t *block = g_memdup2(packed.data, packed.len), *ours = g_malloc(plain.len);
        size_t size = plain.len;
        bool is_sound = snappy_uncompress((char *)block, packed.len, (char *)plain.data, &size) == SNAPPY_OK;
        assert_int_equal(snappy_unpack((struct span){block, packed.len}, ours, plain.len), is_sound ? size : SIZE_MAX);
        if (is_sound)
            assert_memory_equal(ours, plain.data, size);
        sound += is_sound;
    }
    assert_in_range(sound, 1000, 3500);
    uint8_t out[7];
    /* No writer here makes a copy with an offset of four bytes. */
    assert_int_equal(snappy_unpack((struct span){(const uint8_t *)"\7\4ab\23\2\0\0\0", 9}, out, sizeof out), 7);
    assert_memory_equal(out, "abababa", 7);
}

static void expect_library_unpacks(struct span plain, enum data_hint data_hint, double most_of_its_size) {
    AUTO_BUF packed = {0};
    snappy_compress_inputs(&(struct snappy_input){plain, data_hint}, 1, &packed);
    enum simd_level best = simd_level;
    for (simd_level = SIMD_PLAIN; simd_level < best; simd_level++) {
        AUTO_BUF again = {0};
        snappy_compress_inputs(&(struct snappy_input){plain, data_hint}, 1, &again);
        assert_true(span_equal(buf_span(&again), buf_span(&packed)));
    }
    size_t size = snappy_max_compressed_length(plain.len);
    g_autofree char *other = g_malloc(size);
    assert_int_equal(snappy_compress((const char *)plain.data, plain.len, other, &size), SNAPPY_OK);
    assert_true((double)packed.len < (double)size * most_of_its_size + 32);
    size = plain.len;
    assert_int_equal(snappy_uncompress((char *)packed.data, packed.len, other, &size), SNAPPY_OK);
    assert_true(span_equal((struct span){(uint8_t *)other, size}, plain));
}

static void integers_pack_about_as_small_as_in_the_library(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (unsigned bits = 12; bits <= 64; bits += 2) {
        AUTO_BUF plain = {0};
        for (size_t count = (size_t)g_rand_int_range(random, 1, 2 << bits % 16); count > 0; count--) {
            uint64_t value = ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> (64 - bits);
            buf_append(&plain, &(uint64_t){bits % 3 == 0 && count % 2 ? -value : value}, sizeof value);
        }
        expect_library_unpacks(buf_span(&plain), DATA_HINT_INTEGERS, 1.3);
    }
}

/* Half the texts have stretches of noise and of zeros, which put the lanes out of step and may fail a trial. */
static void text_packs_in_lanes_about_as_small_as_in_the_library(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (size_t len = 140000, is_mixed = 0; len < 900000; len += len / 4, is_mixed ^= 1) {
        AUTO_BUF plain = {0};
        while (plain.len < len) {
            int kind = !is_mixed || plain.len < 10000 ? 2 : g_rand_int_range(random, 0, 20000);
            for (int left = kind < 2 ? g_rand_int_range(random, 0, 80000) : 0; left > 0; left--)
                buf_append_byte(&plain, (uint8_t)(kind * g_rand_int(random)));
            buf_printf(&plain, "item %x, ", g_rand_int_range(random, 0, 500) * 7919);
        }
        expect_library_unpacks((struct span){plain.data, len}, DATA_HINT_BYTES, is_mixed ? 2 : 1.15);
    }
}

static void a_block_may_expand_far_beyond_the_first_guess(G_GNUC_UNUSED void **state) {
    enum { SIZE = 6 << 20 };
    g_autofree uint8_t *zeros = g_malloc0(SIZE + BUF_PADDING);
    for (enum codec codec = CODEC_SNAPPY; codec <= CODEC_LZ4; codec++) {
        AUTO_BUF packed = {0};
        AUTO_BUF back = {0};
        codec_compress(codec, (struct span){zeros, SIZE}, &packed);
        OK(codec_decompress(codec, buf_span(&packed), SIZE, &back, &err));
        assert_true(span_equal(buf_span(&back), (struct span){zeros, SIZE}));
    }
}

static void julian_days_keep_their_dates(G_GNUC_UNUSED void **state) {
    assert_int_equal(julian_rebase_day(GREGORIAN_START_DAY), GREGORIAN_START_DAY);
    assert_int_equal(julian_rebase_day(GREGORIAN_START_DAY - 1), -141438); /* 1582-10-04 */
    assert_int_equal(julian_rebase_day(-354280), -354285);                 /* 1000-01-01 */
    assert_int_equal(julian_rebase_day(-719164), -719162);                 /* 0001-01-01 */
    assert_int_equal(julian_rebase_micros(-719164 * MICROS_PER_DAY + 5), -719162 * MICROS_PER_DAY + 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_rows_of_every_type_come_back),
        cmocka_unit_test(chunks_of_many_pages_come_back),
        cmocka_unit_test(a_dictionary_that_overflows_after_its_first_page_loses_nothing),
        cmocka_unit_test(the_late_leaf_is_shifted_in_every_row_group),
        cmocka_unit_test(a_struct_keeps_its_nulls_when_no_wanted_member_is_in_the_file),
        cmocka_unit_test(a_null_in_a_required_column_is_refused),
        cmocka_unit_test(memory_stays_bounded_however_much_is_written),
        cmocka_unit_test(every_codec_gives_back_what_it_took),
        cmocka_unit_test(snappy_blocks_agree_with_the_library),
        cmocka_unit_test(damaged_snappy_blocks_are_read_as_the_library_reads_them),
        cmocka_unit_test(integers_pack_about_as_small_as_in_the_library),
        cmocka_unit_test(text_packs_in_lanes_about_as_small_as_in_the_library),
        cmocka_unit_test(a_block_may_expand_far_beyond_the_first_guess),
        cmocka_unit_test(julian_days_keep_their_dates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
