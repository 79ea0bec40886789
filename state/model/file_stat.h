/* What the filesystem says of a file: enough to tell it from every other, and to see that it changed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Times are microseconds since the epoch. */
struct file_stat {
    int64_t inode; /* mixed with `volume` */
    int64_t born;  /* tells a reused inode from its former file: a time, else a negative stamp, else 0 */
    int64_t size, modified, changed;
    int64_t volume; /* the tag of a filesystem that is mounted below the source, else 0 */
    /* Not stored. */
    uint32_t links, mode;
    bool is_roots;
};

struct found_file {
    const char *path;
    struct file_stat stat;
};

static inline bool same_file(const struct file_stat *a, const struct file_stat *b) {
    return a->inode == b->inode && a->born == b->born;
}

static inline bool same_size_and_time(const struct file_stat *a, const struct file_stat *b) {
    return a->size == b->size && a->modified == b->modified;
}

static inline bool same_stat(const struct file_stat *a, const struct file_stat *b) {
    return same_file(a, b) && same_size_and_time(a, b) && a->changed == b->changed;
}
