#include "ingest/delta/manifest/manifest.h"
#include "ingest/delta/types/json_members.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <xxhash.h>

#include <cmocka.h>

static const struct manifest heading = {
    .batch = INT64_MAX, .previous = 7, .follows = 5, .version = 3, .time = 99, .source = "host:/in\tbox"};

static void assert_same_text(const char *a, const char *b) {
    assert_int_equal(g_strcmp0(a, b), 0);
}

static void every_field_and_every_byte_comes_back(void **state) {
    (void)state;
    char all_bytes[256] = "";
    for (int i = 1; i < 256; i++)
        all_bytes[i - 1] = (char)i;
    const char *texts[] = {"-", "=", "", NULL, all_bytes, all_bytes, "%41", NULL, NULL, "=", "="};
    struct expectation_count expectations[] = {{"a\tb", 1, 2}, {"-", 0, INT64_MAX}};
    struct outcome entries[G_N_ELEMENTS(texts)];
    for (int i = 0; i < (int)G_N_ELEMENTS(texts); i++)
        entries[i] = (struct outcome){
            .kind = i % (OUTCOME_ADOPTED + 1),
            .id = "id",
            .path = texts[i],
            .reason = texts[i],
            .dialect = texts[(i + 1) % G_N_ELEMENTS(texts)],
            .rescued_columns = texts[(i + 2) % G_N_ELEMENTS(texts)],
            .offset = i,
            .mark = {INT64_MAX - i,
                     {UINT64_MAX - i, i},
                     10 + i,
                     texts[(i + 3) % G_N_ELEMENTS(texts)],
                     i % 3 == 0,
                     INT64_MAX - i,
                     {UINT64_MAX - i, i / 2},
                     texts[i],
                     NULL},
            .alias = -70 - i,
            .waives_line_end = i % 4 == 0,
            .modified = INT64_MIN + i,
            .file_key = -1 - i,
            .continues = 60 + i,
            .rows = 20 + i,
            .rescued_rows = 30 + i,
            .corrupt_rows = 40 + i,
            .dropped_rows = 50 + i,
            .keep_source = i % 2,
            .expectation_count = i % 3,
            .expectations = expectations,
        };
    AUTO_BUF bytes = {0};
    manifest_encode(&heading, entries, G_N_ELEMENTS(entries), &bytes);

    AUTO_ARENA arena = {0};
    struct error err;
    struct span rest = buf_span(&bytes);
    struct manifest read;
    struct outcome *found;
    size_t count;
    assert_int_equal(manifest_parse(&rest, &read, &arena, &err), 0);
    assert_int_equal(manifest_entries(&read, &found, &count, &arena, &err), 0);
    assert_int_equal(rest.len, 0);
    assert_int_equal(count, G_N_ELEMENTS(entries));
    assert_true(read.batch == INT64_MAX && read.previous == 7 && read.follows == 5 && read.version == 3);
    assert_string_equal(read.source, heading.source);
    for (size_t i = 0; i < count; i++) {
        const struct outcome *a = &entries[i], *b = &found[i];
        assert_same_text(a->id, b->id);
        assert_same_text(a->path, b->path);
        assert_same_text(a->reason, b->reason);
        assert_same_text(a->dialect, b->dialect);
        assert_same_text(a->rescued_columns, b->rescued_columns);
        assert_same_text(a->mark.header, b->mark.header);
        assert_memory_equal(&a->mark, &b->mark, offsetof(struct load_mark, header));
        assert_true(a->kind == b->kind && a->offset == b->offset && a->modified == b->modified && a->rows == b->rows);
        assert_true(a->rescued_rows == b->rescued_rows && a->corrupt_rows == b->corrupt_rows);
        assert_true(a->dropped_rows == b->dropped_rows && a->keep_source == b->keep_source &&
                    a->file_key == b->file_key && a->continues == b->continues);
        assert_true(a->mark.open_ended == b->mark.open_ended && a->waives_line_end == b->waives_line_end);
        assert_true(a->mark.content_size == b->mark.content_size && a->alias == b->alias);
        assert_true(hashes_equal(a->mark.content_hash, b->mark.content_hash));
        assert_same_text(a->mark.sample, b->mark.sample);
        assert_true(b->batch == INT64_MAX && b->commit_time == 99);
        assert_int_equal(a->expectation_count, b->expectation_count);
        for (size_t j = 0; j < b->expectation_count; j++) {
            assert_string_equal(expectations[j].name, b->expectations[j].name);
            assert_true(expectations[j].passed == b->expectations[j].passed);
            assert_true(expectations[j].failed == b->expectations[j].failed);
        }
    }
}

static int parse(struct span bytes, struct error *err) {
    AUTO_ARENA arena = {0};
    struct manifest read;
    return manifest_parse(&bytes, &read, &arena, err);
}

static void any_cut_or_changed_byte_is_noticed(void **state) {
    (void)state;
    AUTO_BUF bytes = {0};
    struct error err;
    manifest_encode(&heading, &(struct outcome){.id = "id", .path = "a.csv", .rows = 2}, 1, &bytes);
    assert_int_equal(parse(buf_span(&bytes), &err), 0);
    for (size_t i = 0; i < bytes.len; i++) {
        assert_int_equal(parse((struct span){bytes.data, i}, &err), ERR_DAMAGED);
        bytes.data[i] ^= 2;
        bool is_later_format = i == sizeof "landfs-manifest";
        assert_int_equal(parse(buf_span(&bytes), &err), is_later_format ? -EOPNOTSUPP : ERR_DAMAGED);
        bytes.data[i] ^= 2;
    }
}

static void a_later_format_is_refused_by_name(void **state) {
    (void)state;
    struct error err;
    assert_int_equal(parse(span_of("landfs-manifest\t5\tanything\n"), &err), -EOPNOTSUPP);
    assert_non_null(strstr(err.message, "manifest format 5"));
}

static void format_3_is_still_read(void **state) {
    (void)state;
    const char *content =
        "5\t0\t0\t0\t6\thost:/in\nloaded\tid\tc.csv\t0\t7\tb7c56f0fd88e8dbbdcf5b4949048520a\t4\t-9\t8\t"
        "2\t0\t0\t0\t2\t0\t,%0aid\tcsv\t-\t-\tpositive\t1\t1\n";
    g_autofree char *text =
        g_strdup_printf("landfs-manifest\t3\t%016" PRIx64 "\t%016zx\n%s",
                        (uint64_t)XXH3_64bits_withSeed(content, strlen(content), 3), strlen(content), content);
    AUTO_ARENA arena = {0};
    struct error err;
    struct span rest = span_of(text);
    struct manifest read;
    struct outcome *found;
    size_t count;
    assert_int_equal(manifest_parse(&rest, &read, &arena, &err), 0);
    assert_int_equal(manifest_entries(&read, &found, &count, &arena, &err), 0);
    assert_true(count == 1 && found->modified == 4 && found->file_key == -9 && found->continues == 8 &&
                found->expectation_count == 1 && found->rows == 2);
    assert_string_equal(found->mark.header, ",\nid");
    assert_true(found->mark.content_size == 7 && hashes_equal(found->mark.content_hash, found->mark.hash));
    assert_null(found->mark.sample);
}

static void a_shared_header_is_written_once(void **state) {
    (void)state;
    g_autofree char *header = g_strnfill(20000, 'h');
    g_autofree struct outcome *entries = g_new(struct outcome, 10000);
    for (int i = 0; i < 10000; i++)
        entries[i] = (struct outcome){.id = "id", .path = "a.csv", .mark.header = header};
    AUTO_BUF bytes = {0};
    manifest_encode(&heading, entries, 10000, &bytes);
    assert_in_range(bytes.len, 20000, 20000 + 10000 * 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_and_every_byte_comes_back), cmocka_unit_test(any_cut_or_changed_byte_is_noticed),
        cmocka_unit_test(a_later_format_is_refused_by_name),     cmocka_unit_test(format_3_is_still_read),
        cmocka_unit_test(a_shared_header_is_written_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
