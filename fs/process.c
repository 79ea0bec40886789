#include "fs/process.h"

#include "base/io.h"
#include "base/lock.h"
#include "fs/credentials.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WATCHED_THREADS = 61, FLAGS_FIELD = 9, CORE_FIELD = 39, WAIT_STATUS_FIELD = 52, FLAG_EXITING = 4 };

/* Reading a file of /proc again costs a fifth of opening it, and fails once the thread is gone. */
struct watched {
    pid_t thread, process;
    int memory_fd, program_fd;
};

struct processes {
    pthread_mutex_t lock; /* guards everything */
    struct watched watched[WATCHED_THREADS];
    GHashTable *user_names;
};

static int open_entry(pid_t thread, const char *entry) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, entry);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Without the last line end. */
static bool read_entry(int fd, char *text, size_t size) {
    ssize_t len = pread(fd, text, size - 1, 0);
    text[len > 0 ? len - (text[len - 1] == '\n') : 0] = 0;
    return len > 0;
}

static long read_status_field(pid_t thread, const char *label) {
    char text[512];
    AUTO_FD fd = open_entry(thread, "status");
    const char *field = read_entry(fd, text, sizeof text) ? strstr(text, label) : NULL;
    return field ? strtol(field + strlen(label), NULL, 10) : 0;
}

pid_t process_of(pid_t thread) {
    return (pid_t)read_status_field(thread, "\nTgid:");
}

pid_t process_parent(pid_t thread) {
    return (pid_t)read_status_field(thread, "\nPPid:");
}

uid_t process_user(pid_t thread) {
    return (uid_t)read_status_field(thread, "\nUid:");
}

/* The line has an id for each namespace from ours down to the thread's. */
bool process_shares_namespace(pid_t thread) {
    const char *label = "\nNSpid:\t";
    char text[8192];
    AUTO_FD fd = open_entry(thread, "status");
    const char *ids = read_entry(fd, text, sizeof text) ? strstr(text, label) : NULL;
    return ids ? ids[strlen(label) + strspn(ids + strlen(label), "0123456789")] != '\t' : thread != 0;
}

void process_program(pid_t process, char program[static PROGRAM_SIZE]) {
    AUTO_FD fd = open_entry(process, "comm");
    if (!read_entry(fd, program, PROGRAM_SIZE))
        g_strlcpy(program, "?", PROGRAM_SIZE);
}

struct processes *processes_new(void) {
    struct processes *processes = g_new(struct processes, 1);
    pthread_mutex_init(&processes->lock, NULL);
    for (size_t i = 0; i < WATCHED_THREADS; i++)
        processes->watched[i] = (struct watched){0, 0, -1, -1};
    processes->user_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return processes;
}

static void unwatch(struct watched *watched) {
    io_close(&watched->memory_fd);
    io_close(&watched->program_fd);
}

void processes_free(struct processes *processes) {
    for (size_t i = 0; i < WATCHED_THREADS; i++)
        unwatch(&processes->watched[i]);
    g_hash_table_destroy(processes->user_names);
    g_free(processes);
}

enum fact { FACT_MEMORY, FACT_PROGRAM };

/* `process` may be NULL, and is known only with FACT_PROGRAM. */
static bool read_fact(struct processes *processes, pid_t thread, enum fact fact, char *text, size_t size,
                      pid_t *process) {
    LOCK_UNTIL_RETURN(&processes->lock);
    struct watched *watched = &processes->watched[(unsigned)thread % WATCHED_THREADS];
    int *fd = fact == FACT_MEMORY ? &watched->memory_fd : &watched->program_fd;
    bool found = watched->thread == thread && *fd >= 0 && read_entry(*fd, text, size);
    if (!found) {
        if (watched->thread != thread || *fd >= 0)
            unwatch(watched);
        watched->thread = thread;
        if (fact == FACT_PROGRAM)
            watched->process = process_of(thread);
        *fd = fact == FACT_MEMORY ? open_entry(thread, "statm") : open_entry(watched->process, "comm");
        found = read_entry(*fd, text, size);
    }
    if (process)
        *process = watched->process;
    return found;
}

static char *look_up_user(uid_t user) {
    struct passwd entry, *found = NULL;
    char strings[4096];
    getpwuid_r(user, &entry, strings, sizeof strings, &found);
    return found ? g_strdup(found->pw_name) : g_strdup_printf("%u", user);
}

static const char *known_name(struct processes *processes, uid_t user, char *found) {
    LOCK_UNTIL_RETURN(&processes->lock);
    char *name = g_hash_table_lookup(processes->user_names, GUINT_TO_POINTER(user));
    if (name || !found) {
        g_free(found);
        return name;
    }
    g_hash_table_insert(processes->user_names, GUINT_TO_POINTER(user), found);
    return found;
}

/* A directory service may be slow to answer, so it is asked without the lock. */
static const char *user_name(struct processes *processes, uid_t user) {
    const char *name = known_name(processes, user, NULL);
    return name ? name : known_name(processes, user, look_up_user(user));
}

pid_t process_describe(struct processes *processes, pid_t thread, uid_t user, char name[WRITER_NAME_SIZE]) {
    char program[PROGRAM_SIZE];
    pid_t process;
    bool known = read_fact(processes, thread, FACT_PROGRAM, program, sizeof program, &process);
    if (name)
        snprintf(name, WRITER_NAME_SIZE, "%.64s (%s)", user_name(processes, user), known ? program : "?");
    return process;
}

/* Fields count from 1. The second, the program's name in brackets, may hold anything. */
static uint64_t stat_field(const char *text, int number) {
    const char *before = strrchr(text, ')');
    for (int field = 2; before && field < number; field++)
        before = strchr(before + 1, ' ');
    return before ? g_ascii_strtoull(before, NULL, 10) : 0;
}

int process_core(pid_t thread) {
    char text[2048];
    AUTO_FD fd = open_entry(thread, "stat");
    return read_entry(fd, text, sizeof text) ? (int)stat_field(text, CORE_FIELD) : -1;
}

static struct closing unseen(const char *obstacle) {
    return (struct closing){.kind = CLOSING_UNSEEN, .obstacle = obstacle};
}

struct closing process_closing(struct processes *processes, pid_t thread, uid_t user, gid_t group) {
    if (thread == 0)
        return unseen("writers are outside landfs's PID namespace; run its container with --pid=host");
    /* `stat` waits for a lock that a process holds while exec closes its files, so it would wait for this very FLUSH.
     * `statm` takes no lock, and shows no memory for a process that is ending. */
    char text[2048];
    if (!read_fact(processes, thread, FACT_MEMORY, text, sizeof text, NULL))
        return unseen("/proc hides the writers; mount it without hidepid");
    if (!g_str_has_prefix(text, "0 "))
        return (struct closing){.kind = CLOSING_CALLED};
    AUTO_FD fd = open_entry(thread, "stat");
    if (!read_entry(fd, text, sizeof text) || !(stat_field(text, FLAGS_FIELD) & FLAG_EXITING))
        return (struct closing){.kind = CLOSING_CALLED}; /* a thread of the kernel's, such as a file server's */
    int status = (int)stat_field(text, WAIT_STATUS_FIELD);
    if (status == 0 && !credentials_may_inspect(user, group))
        return unseen("landfs may not read the exit status of other users' programs; give it CAP_SYS_PTRACE");
    struct closing closing = WIFSIGNALED(status)
                                 ? (struct closing){.kind = CLOSING_KILLED, .number = WTERMSIG(status)}
                                 : (struct closing){.kind = CLOSING_EXITED, .number = WEXITSTATUS(status)};
    if (!read_fact(processes, thread, FACT_PROGRAM, closing.program, sizeof closing.program, NULL))
        g_strlcpy(closing.program, "a writer", sizeof closing.program);
    return closing;
}
