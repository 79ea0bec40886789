#include "base/shard.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { MAX_COUNT = 6, PATHS = 600 };

static bool share_a_path(struct shard first, struct shard second) {
    for (int number = 0; number < PATHS; number++) {
        g_autofree char *path = g_strdup_printf("day/%d.csv", number);
        if (shard_owns(first, path) && shard_owns(second, path))
            return true;
    }
    return false;
}

static struct shard following(struct shard shard) {
    return shard.index + 1 < shard.count ? (struct shard){shard.index + 1, shard.count}
                                         : (struct shard){0, shard.count + 1};
}

static void shards_are_kin_exactly_if_they_share_paths(G_GNUC_UNUSED void **state) {
    for (struct shard first = {0, 1}; first.count <= MAX_COUNT; first = following(first)) {
        for (struct shard second = following(first); second.count <= MAX_COUNT; second = following(second)) {
            g_autofree char *id = shard_name(first, "base"), *other = shard_name(second, "base");
            g_autofree char *stranger = shard_name(second, "base2");
            assert_int_equal(shards_are_kin(id, other), share_a_path(first, second));
            assert_int_equal(shards_are_kin(other, id), share_a_path(first, second));
            assert_false(shards_are_kin(id, stranger) || shards_are_kin(id, id));
        }
    }
}

static void only_an_index_below_a_count_is_a_shard(G_GNUC_UNUSED void **state) {
    struct shard shard;
    struct error err;
    assert_int_equal(shard_parse("7/8", &shard, &err), 0);
    assert_true(shard.index == 7 && shard.count == 8);
    static const char *const bad[] = {"", "1", "8/8", "-1/8", "0/0", "1/2/3", "a/b", "0/99999999999999999999"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_int_equal(shard_parse(bad[i], &shard, &err), ERR_SETTING);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(shards_are_kin_exactly_if_they_share_paths),
                                       cmocka_unit_test(only_an_index_below_a_count_is_a_shard)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
