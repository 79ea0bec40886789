/* What the filesystem says of a file: enough to tell it from every other, and to see that it changed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct landing;

struct facts {
    int64_t inode; /* mixed with its filesystem's tag, if that is not the source's own */
    int64_t born;  /* tells a reused inode from its former file: a time, else a negative stamp, else 0 */
    int64_t size, modified, changed;
    /* Not stored. */
    uint32_t links, mode;
};

/* These follow no link, and return 0 or -errno. */
int facts_of(const struct landing *source, int fd, struct facts *facts);
int facts_in(const struct landing *source, int directory, const char *name, struct facts *facts);
int facts_beneath(const struct landing *source, const char *path, struct facts *facts);

/* The inode and its birth time as one negative number; 0 without a birth time, since an inode alone is reused. */
int64_t file_key(const struct facts *file);
/* Whether `path` is gone, or leads to another file. If it is neither, `now` is what it leads to, or zeroed. */
bool file_has_left(const struct landing *source, const char *path, const struct facts *file, struct facts *now);
/* See io_has_writer. */
bool file_has_writer(int root, const char *path);

static inline bool same_file(const struct facts *a, const struct facts *b) {
    return a->inode == b->inode && a->born == b->born;
}

static inline bool same_size_and_time(const struct facts *a, const struct facts *b) {
    return a->size == b->size && a->modified == b->modified;
}

static inline bool same_facts(const struct facts *a, const struct facts *b) {
    return same_file(a, b) && same_size_and_time(a, b) && a->changed == b->changed;
}
