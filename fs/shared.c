#include "fs/shared.h"

#include "base/io.h"
#include "base/lock.h"

#include <sys/mman.h>
#include <unistd.h>

/* The memory is a row of blocks. The first holds the mount's record, and each other one records of a single kind. */
enum { BLOCK_SIZE = 256 << 10 };

struct shared_block {
    uint32_t kind; /* 0 until it is in use */
    uint32_t used; /* how many of its records have ever been given out */
    char records[];
};

static const size_t record_sizes[RECORD_KINDS] = {
    [RECORD_NODE] = sizeof(struct node_record),
    [RECORD_SHORT_NAME] = sizeof(struct name_record) + SHORT_NAME_SIZE,
    [RECORD_LONG_NAME] = sizeof(struct name_record) + LONGEST_NAME + sizeof(uint64_t),
    [RECORD_OPEN_NODE] = sizeof(struct open_node_record),
    [RECORD_HANDLE] = sizeof(struct handle_record),
    [RECORD_JOB] = sizeof(struct job_record),
    [RECORD_INTENT] = sizeof(struct intent_record),
};

struct shared {
    int fd;
    struct mount_record *mount;
    pthread_mutex_t lock; /* guards the rest */
    GPtrArray *blocks;
    struct shared_block *newest[RECORD_KINDS];
    GPtrArray *free[RECORD_KINDS];
};

int shared_create(struct error *err) {
    AUTO_FD fd = memfd_create("landfs-records", MFD_CLOEXEC);
    struct mount_record mount = {.version = RECORDS_VERSION, .last_key = 1};
    if (fd < 0 || ftruncate(fd, BLOCK_SIZE) < 0 || pwrite(fd, &mount, sizeof mount, 0) < 0)
        return error_errno(err, "cannot make the mount's shared memory");
    return io_steal(&fd);
}

int shared_check(int fd, struct error *err) {
    uint32_t version;
    TRY(io_read_at(fd, 0, &version, sizeof version, "the mount's shared memory", err));
    if (version == RECORDS_VERSION)
        return 0;
    return error_set(err, -EPROTO,
                     "landfs " LANDFS_VERSION " cannot take over from the release that is running (its records have "
                     "version %u, not %d); unmount, and mount again",
                     version, RECORDS_VERSION);
}

static void *map_block(struct shared *shared, size_t index) {
    void *block = mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, shared->fd, (off_t)index * BLOCK_SIZE);
    if (block == MAP_FAILED)
        g_error("cannot map the mount's shared memory: %s", g_strerror(errno));
    return block;
}

static void unmap_block(void *block) {
    munmap(block, BLOCK_SIZE);
}

static void *record_at(struct shared_block *block, size_t index) {
    return block->records + index * record_sizes[block->kind];
}

static void collect(struct shared_block *block, bool published, GPtrArray *records) {
    for (size_t i = 0; i < block->used; i++)
        if ((*(uint64_t *)record_at(block, i) != 0) == published)
            g_ptr_array_add(records, record_at(block, i));
}

struct shared *shared_map(int fd) {
    struct shared *shared = g_new(struct shared, 1);
    *shared = (struct shared){
        .fd = fd, .lock = PTHREAD_MUTEX_INITIALIZER, .blocks = g_ptr_array_new_with_free_func(unmap_block)};
    shared->mount = map_block(shared, 0);
    for (int kind = RECORD_NODE; kind < RECORD_KINDS; kind++)
        shared->free[kind] = g_ptr_array_new();
    for (off_t index = 1, count = lseek(fd, 0, SEEK_END) / BLOCK_SIZE; index < count; index++) {
        struct shared_block *block = map_block(shared, index);
        g_ptr_array_add(shared->blocks, block);
        shared->newest[block->kind] = block;
        collect(block, false, shared->free[block->kind]);
    }
    return shared;
}

void shared_unmap(struct shared *shared) {
    for (int kind = RECORD_NODE; kind < RECORD_KINDS; kind++)
        g_ptr_array_unref(shared->free[kind]);
    g_ptr_array_unref(shared->blocks);
    unmap_block(shared->mount);
    g_free(shared);
}

struct mount_record *shared_mount(const struct shared *shared) {
    return shared->mount;
}

uint64_t shared_new_key(struct shared *shared) {
    return ++shared->mount->last_key;
}

static struct shared_block *add_block(struct shared *shared, enum record_kind kind) {
    size_t index = shared->blocks->len + 1;
    if (ftruncate(shared->fd, (off_t)(index + 1) * BLOCK_SIZE) < 0)
        g_error("cannot enlarge the mount's shared memory: %s", g_strerror(errno));
    struct shared_block *block = map_block(shared, index);
    block->kind = kind;
    shared_barrier();
    g_ptr_array_add(shared->blocks, block);
    return shared->newest[kind] = block;
}

void *shared_allocate(struct shared *shared, enum record_kind kind) {
    LOCK_UNTIL_RETURN(&shared->lock);
    GPtrArray *free = shared->free[kind];
    if (free->len > 0)
        return memset(g_ptr_array_steal_index_fast(free, free->len - 1), 0, record_sizes[kind]);
    struct shared_block *block = shared->newest[kind];
    if (!block || block->used == (BLOCK_SIZE - sizeof *block) / record_sizes[kind])
        block = add_block(shared, kind);
    return record_at(block, block->used++);
}

void shared_release(struct shared *shared, enum record_kind kind, void *record) {
    shared_publish(record, 0);
    LOCK_UNTIL_RETURN(&shared->lock);
    g_ptr_array_add(shared->free[kind], record);
}

GPtrArray *shared_list(struct shared *shared, enum record_kind kind) {
    GPtrArray *records = g_ptr_array_new();
    LOCK_UNTIL_RETURN(&shared->lock);
    for (size_t i = 0; i < shared->blocks->len; i++)
        if (((struct shared_block *)shared->blocks->pdata[i])->kind == kind)
            collect(shared->blocks->pdata[i], true, records);
    return records;
}
