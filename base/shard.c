#include "base/shard.h"

#include <inttypes.h>
#include <xxhash.h>

enum { MOST_SHARDS = 100000 };

static bool read_pair(const char *text, const char *separator, struct shard *shard) {
    g_auto(GStrv) parts = g_strsplit(text, separator, 2);
    return g_strv_length(parts) == 2 && g_ascii_string_to_signed(parts[1], 10, 1, MOST_SHARDS, &shard->count, NULL) &&
           g_ascii_string_to_signed(parts[0], 10, 0, shard->count - 1, &shard->index, NULL);
}

int shard_parse(const char *text, struct shard *shard, struct error *err) {
    *shard = (struct shard){0, 1};
    if (!text || read_pair(text, "/", shard))
        return 0;
    return error_set(err, ERR_SETTING, "shard: `%s` must be I/N, such as 0/8, with I below N and N at most %d", text,
                     MOST_SHARDS);
}

/* Tables remember what this decided, so the hash may never change. */
bool shard_owns(struct shard shard, const char *path) {
    return shard.count <= 1 || XXH3_64bits(path, strlen(path)) % (uint64_t)shard.count == (uint64_t)shard.index;
}

char *shard_name(struct shard shard, const char *base) {
    return shard.count <= 1 ? g_strdup(base)
                            : g_strdup_printf("%s.%" PRId64 "-of-%" PRId64, base, shard.index, shard.count);
}

size_t shard_base_length(const char *id) {
    return strcspn(id, ".");
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    return b ? greatest_common_divisor(b, a % b) : a;
}

bool shards_are_kin(const char *id, const char *other) {
    size_t base = shard_base_length(id);
    struct shard first = {0, 1}, second = {0, 1};
    if (base != shard_base_length(other) || strncmp(id, other, base) != 0 ||
        (id[base] && !read_pair(id + base + 1, "-of-", &first)) ||
        (other[base] && !read_pair(other + base + 1, "-of-", &second)))
        return false;
    return first.count != second.count &&
           (first.index - second.index) % greatest_common_divisor(first.count, second.count) == 0;
}
