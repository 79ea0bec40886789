#include "state/model/keys.h"

#include <string.h>
#include <xxhash.h>

static int64_t key_of(const void *bytes, size_t size, int64_t seed) {
    return (int64_t)(XXH3_64bits_withSeed(bytes, size, (uint64_t)seed) | UINT64_C(1) << 63);
}

int64_t key_of_file(const struct file_stat *file) {
    int64_t parts[] = {file->inode, file->born};
    return file->inode && file->born ? key_of(parts, sizeof parts, 0) : 0;
}

int64_t key_across_mounts(const struct file_stat *file) {
    int64_t parts[] = {file->inode ^ file->volume, file->born, file->size, file->modified};
    return file->volume ? key_of(parts, sizeof parts, 0) : 0;
}

int64_t key_of_size_and_time(const struct file_stat *file) {
    int64_t parts[] = {file->size, file->modified};
    return key_of(parts, sizeof parts, 1);
}

int64_t key_of_version(int64_t number, int64_t modified) {
    int64_t parts[] = {number, modified};
    return key_of(parts, sizeof parts, 2);
}

int64_t key_of_part(int64_t container_key, const char *part) {
    return key_of(part, strlen(part) + 1, container_key);
}

int64_t key_of_stem(const char *stem) {
    return key_of(stem, strlen(stem), -1);
}

int64_t key_of_stem_and_time(const char *stem, int64_t modified) {
    return key_of(stem, strlen(stem), modified);
}

int64_t key_of_partial(const char *path) {
    return key_of(path, strlen(path) + 1, -1);
}

unsigned file_identity_hash(const void *file) {
    return (unsigned)((const struct file_stat *)file)->inode;
}

int file_identities_equal(const void *a, const void *b) {
    return same_file(a, b);
}
