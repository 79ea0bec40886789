/* Breaks the Nth call of some kinds, counted across every process that loads it, and records what has been synced.
 *
 *   FAULT_ROOT     only calls on paths under this folder count
 *   FAULT_CALLS    any of: write sync link rename delete mkdir allocate
 *   FAULT_STACK    only allocations whose whole call stack has this hash count
 *   FAULT_COUNTER  a file of eight bytes that holds the count; a longer one also gets each allocation's `struct stack`
 *   FAULT_AT       N; 0 only counts
 *   FAULT_EFFECT   fail (once, with EIO), full (from then on, with ENOSPC), crash (that process),
 *                  stop (its whole group), hang (from then on, until the count is set back)
 *   FAULT_JOURNAL  a folder that gets a copy of each file, and a list of each directory, as it is synced
 *
 * Under the root nothing is really synced: the journal stands for the disk. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(name)                          \
    ({                                      \
        static void *_Atomic real;          \
        if (!real)                          \
            real = dlsym(RTLD_NEXT, #name); \
        (__typeof__(name) *)real;           \
    })

enum { KEY_SIZE = 64, MOST_FRAMES = 128 };

/* Hashes of a call stack: of all its frames, and of those outside libraries. */
struct stack {
    uint64_t whole, own;
};

static const char *root, *calls, *effect, *journal;
static atomic_int_least64_t *counter;
static int64_t broken_call, room_for_stacks;
static uint64_t chosen_stack;
static uintptr_t top_of_first_stack, program_start, program_size;
static _Thread_local bool recording;

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

/* The first object is the program. */
static int find_program(struct dl_phdr_info *object, __attribute__((unused)) size_t size,
                        __attribute__((unused)) void *context) {
    program_start = object->dlpi_addr;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD)
            program_size = part->p_vaddr + part->p_memsz;
    return 1;
}

static void prepare_to_unwind(void) {
    void *frame;
    backtrace(&frame, 1); /* loads the unwinder, which a confined worker could not */
    dl_iterate_phdr(find_program, NULL);
    top_of_first_stack = *(uintptr_t *)dlsym(RTLD_DEFAULT, "__libc_stack_end");
}

__attribute__((constructor)) static void start(void) {
    calls = setting("FAULT_CALLS");
    effect = setting("FAULT_EFFECT");
    journal = getenv("FAULT_JOURNAL");
    root = getenv("FAULT_ROOT");
    broken_call = strtoll(setting("FAULT_AT"), NULL, 10);
    chosen_stack = strtoull(setting("FAULT_STACK"), NULL, 10);
    int fd = open(setting("FAULT_COUNTER"), O_RDWR | O_CLOEXEC);
    if (fd >= 0) {
        off_t size = lseek(fd, 0, SEEK_END);
        room_for_stacks = (size - (off_t)sizeof *counter) / (off_t)sizeof(struct stack);
        if (chosen_stack || room_for_stacks)
            prepare_to_unwind();
        counter = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        close(fd);
    }
}

static bool is_under_root(int fd, const char *path) {
    char link_name[KEY_SIZE], target[PATH_MAX] = "";
    if (!root || recording)
        return false;
    if (*path != '/') {
        snprintf(link_name, sizeof link_name, fd == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/%d", fd);
        path = readlink(link_name, target, sizeof target - 1) > 0 ? target : "";
    }
    return strncmp(path, root, strlen(root)) == 0;
}

static bool is_counted(const char *kind) {
    return counter && !recording && strstr(calls, kind);
}

/* Counts a call. True, with errno set, if it is to fail. */
static bool strikes(void) {
    int64_t number = ++*counter;
    bool is_hang = strcmp(effect, "hang") == 0;
    bool lasting = is_hang || strcmp(effect, "full") == 0 || strcmp(effect, "stop") == 0;
    if (broken_call == 0 || number < broken_call || (number > broken_call && !lasting))
        return false;
    if (is_hang) {
        while (*counter >= broken_call)
            usleep(1000);
        return false;
    }
    if (strcmp(effect, "crash") == 0 || strcmp(effect, "stop") == 0)
        kill(lasting ? 0 : getpid(), SIGKILL);
    errno = lasting ? ENOSPC : EIO;
    return true;
}

static bool breaks(const char *kind, int fd, const char *path) {
    return is_counted(kind) && is_under_root(fd, path) && strikes();
}

/* An inode's number and birth time. It is left open, so that no other file gets both. */
static bool key_of(int folder, const char *name, char key[static KEY_SIZE], bool *is_folder) {
    struct statx status;
    int pinned = *name ? openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : folder;
    if (statx(pinned, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
        return false;
    snprintf(key, KEY_SIZE, "%llu-%lld.%u", (unsigned long long)status.stx_ino, (long long)status.stx_btime.tv_sec,
             status.stx_btime.tv_nsec);
    *is_folder = S_ISDIR(status.stx_mode);
    if (*name && time(NULL) > status.stx_btime.tv_sec + 1)
        close(pinned);
    return *is_folder || S_ISREG(status.stx_mode);
}

static void record_names(int folder, int out) {
    DIR *entries = fdopendir(folder);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char key[KEY_SIZE];
        bool is_folder;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            key_of(folder, entry->d_name, key, &is_folder))
            dprintf(out, "%c %s %s\n", is_folder ? 'd' : 'f', key, entry->d_name);
    }
    closedir(entries);
}

/* A file that can be read is not opened again: closing it would drop the POSIX locks of SQLite. */
static void record(int fd) {
    char key[KEY_SIZE], own_path[KEY_SIZE], temporary[KEY_SIZE];
    bool is_folder;
    if (!key_of(fd, "", key, &is_folder))
        return;
    int folder = open(journal, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(folder, LOCK_EX);
    snprintf(own_path, sizeof own_path, "/proc/self/fd/%d", fd);
    snprintf(temporary, sizeof temporary, ".%d", gettid());
    int out = openat(folder, temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool readable = !is_folder && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_WRONLY;
    int in = readable ? fd : open(own_path, O_RDONLY | O_CLOEXEC);
    if (is_folder)
        record_names(in, out);
    for (off_t offset = 0; !is_folder && sendfile(out, in, &offset, 1 << 20) > 0;)
        continue;
    if (!is_folder && !readable)
        close(in);
    close(out);
    renameat(folder, temporary, folder, key);
    flock(folder, LOCK_UN);
    close(folder);
}

int fsync(int fd) {
    if (!is_under_root(fd, ""))
        return REAL(fsync)(fd);
    if (is_counted("sync") && strikes())
        return -1;
    recording = true;
    if (journal)
        record(fd);
    recording = false;
    return 0;
}

int fdatasync(int fildes) {
    return fsync(fildes);
}

static void record_tree(int folder) {
    record(folder);
    DIR *entries = fdopendir(folder);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        int fd = entry->d_type == DT_DIR || entry->d_type == DT_REG
                     ? openat(folder, entry->d_name, O_RDONLY | O_CLOEXEC)
                     : -1;
        if (fd >= 0 && entry->d_type == DT_DIR)
            record_tree(fd);
        else if (fd >= 0)
            record(fd);
    }
    closedir(entries);
}

/* As if the folder were a filesystem of its own, which the table and the ledger may well not be on. */
int syncfs(int fd) {
    if (!is_under_root(fd, ""))
        return REAL(syncfs)(fd);
    if (is_counted("sync") && strikes())
        return -1;
    recording = true;
    int folder = journal ? openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder >= 0)
        record_tree(folder);
    recording = false;
    return 0;
}

ssize_t write(int fd, const void *buf, size_t n) {
    return breaks("write", fd, "") ? -1 : REAL(write)(fd, buf, n);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset) {
    return breaks("write", fd, "") ? -1 : REAL(pwrite64)(fd, buf, n, offset);
}

int linkat(int fromfd, const char *from, int tofd, const char *to, int flags) {
    return breaks("link", tofd, to) ? -1 : REAL(linkat)(fromfd, from, tofd, to, flags);
}

int link(const char *from, const char *to) {
    return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags) {
    return breaks("rename", newfd, new) ? -1 : REAL(renameat2)(oldfd, old, newfd, new, flags);
}

int renameat(int oldfd, const char *old, int newfd, const char *new) {
    return renameat2(oldfd, old, newfd, new, 0);
}

int rename(const char *old, const char *new) {
    return renameat2(AT_FDCWD, old, AT_FDCWD, new, 0);
}

int unlinkat(int fd, const char *name, int flag) {
    return breaks("delete", fd, name) ? -1 : REAL(unlinkat)(fd, name, flag);
}

int unlink(const char *name) {
    return unlinkat(AT_FDCWD, name, 0);
}

int mkdirat(int fd, const char *path, mode_t mode) {
    return breaks("mkdir", fd, path) ? -1 : REAL(mkdirat)(fd, path, mode);
}

int mkdir(const char *path, mode_t mode) {
    return mkdirat(AT_FDCWD, path, mode);
}

/* Only an address's place in its page is the same in every run. */
static uint64_t mixed(uint64_t hash, const void *address) {
    return (hash + (uintptr_t)address % 4096 + 1) * 0x9E3779B97F4A7C15U;
}

/* Unwinding is slow, so the upper half of `whole` is the depth in bytes, which rules out most stacks without it. */
__attribute__((noinline)) static struct stack call_stack(void) {
    struct stack stack = {0};
    uintptr_t top = gettid() == getpid() ? top_of_first_stack : (uintptr_t)pthread_self();
    uint64_t depth = (uint32_t)(top - (uintptr_t)__builtin_frame_address(0));
    if (chosen_stack && chosen_stack >> 32 != depth)
        return stack;
    void *frames[MOST_FRAMES];
    recording = true;
    int count = backtrace(frames, MOST_FRAMES);
    recording = false;
    for (int i = 0; i < count; i++) {
        stack.whole = mixed(stack.whole, frames[i]);
        if ((uintptr_t)frames[i] - program_start < program_size)
            stack.own = mixed(stack.own, frames[i]);
    }
    stack.whole = depth << 32 | stack.whole >> 32;
    return stack;
}

static bool memory_breaks(void) {
    if (!is_counted("allocate"))
        return false;
    struct stack stack = chosen_stack || room_for_stacks ? call_stack() : (struct stack){0};
    if (room_for_stacks) {
        int64_t index = (*counter)++;
        if (index < room_for_stacks)
            ((struct stack *)(counter + 1))[index] = stack;
        return false;
    }
    if (stack.whole != chosen_stack || !strikes())
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) {
    return memory_breaks() ? NULL : REAL(malloc)(size);
}

void *calloc(size_t nmemb, size_t size) {
    return memory_breaks() ? NULL : REAL(calloc)(nmemb, size);
}

void *realloc(void *ptr, size_t size) {
    return size && memory_breaks() ? NULL : REAL(realloc)(ptr, size);
}
