/* The memory that holds fs/records.h. Any thread may call these. */
#pragma once

#include "base/buf.h"
#include "fs/records.h"

#include <stdatomic.h>
#include <sys/stat.h>

struct shared;

/* An empty one. Returns its descriptor. */
MUST_CHECK int shared_create(struct error *err);
/* Whether this release can read what another left. */
MUST_CHECK int shared_check(int fd, struct error *err);
/* Borrows `fd`. */
struct shared *shared_map(int fd);
void shared_unmap(struct shared *shared);

struct mount_record *shared_mount(const struct shared *shared);
/* Never the same twice, and above 1. */
uint64_t shared_new_key(struct shared *shared);

/* Zeroed. Fill it in, and then publish it. */
void *shared_allocate(struct shared *shared, enum record_kind kind);
void shared_release(struct shared *shared, enum record_kind kind, void *record);
/* The published records of a kind. The caller unrefs the array. */
GPtrArray *shared_list(struct shared *shared, enum record_kind kind);

/* If the next keeper finds a later store, it also finds the earlier ones. It looks only once this one has ended, so
 * only the compiler could change their order. */
static inline void shared_barrier(void) {
    atomic_signal_fence(memory_order_release);
}

/* A record's key is its first member. */
static inline void shared_publish(void *record, uint64_t key) {
    shared_barrier();
    *(volatile uint64_t *)record = key;
    shared_barrier();
}

static inline struct stamp stamp_of(const struct stat *st) {
    return (struct stamp){st->st_size, st->st_mtim.tv_sec, st->st_mtim.tv_nsec};
}

static inline bool same_stamp(struct stamp a, struct stamp b) {
    return a.size == b.size && a.seconds == b.seconds && a.nanoseconds == b.nanoseconds;
}
