#include "fs/loop.h"

#include "base/io.h"
#include "base/units.h"
#include "fs/closes.h"
#include "fs/large_files.h"
#include "fs/request.h"
#include "fs/spin.h"
#include "fs/writing.h"

#include <linux/fuse.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MAX_SERVERS = 128,
    MAX_WRITERS_OF_A_FILE = 3,
    LARGE_WRITE = 256 << 10,
    WATCH_INTERVAL = 5000,
    WAIT_INTERVAL = 50,
    PRIORITY_GAIN = 10,
    LARGE_READ = 32 << 10,
    OPCODE_ANSWERED = INT_MAX,                   /* so that no other request waits for it */
    LONGEST_QUEUE = 4 * MAX_BACKGROUND_REQUESTS, /* more requests than can be waiting in the kernel at once */
};

struct server {
    struct loop *loop;
    pthread_t thread;
    atomic_ulong phase; /* odd from before it takes a request until after the reply */
    atomic_uint opcode; /* of that request; 0 until it is known */
    atomic_ullong node;
    struct fuse_in_header *request;
    struct spin spin;
};

struct loop {
    struct zone *zone;
    int stop_fd, ended_fd;
    atomic_ulong taken; /* requests so far */

    pthread_mutex_t lock; /* guards changes to the rest */
    pthread_cond_t wake_watcher, wake_spare;
    _Atomic(struct server *) leader;
    atomic_bool stopping, watcher_dozes;
    bool watched;
    unsigned spares;
    atomic_uint server_count;
    struct server servers[MAX_SERVERS];
};

static void *serve(void *argument);

static void add_server(struct loop *loop) {
    if (loop->server_count == MAX_SERVERS)
        return;
    struct server *server = &loop->servers[loop->server_count];
    server->loop = loop;
    if (pthread_create(&server->thread, NULL, serve, server) == 0)
        loop->server_count++;
}

/* Returns when the lead is free, or is held by a thread that has spent a whole interval on one request. */
static void watch(struct loop *loop) {
    while (loop->leader && !loop->stopping) {
        unsigned long taken = loop->taken;
        struct timespec deadline = timespec_of_time(g_get_monotonic_time() + WATCH_INTERVAL);
        if (pthread_cond_clockwait(&loop->wake_watcher, &loop->lock, CLOCK_MONOTONIC, &deadline) != ETIMEDOUT)
            continue;
        struct server *leader = loop->leader;
        if (!leader || loop->stopping || taken != loop->taken)
            continue;
        if (leader->phase & 1)
            return;
        loop->watcher_dozes = true;
        if (taken == loop->taken)
            pthread_cond_wait(&loop->wake_watcher, &loop->lock);
        loop->watcher_dozes = false;
    }
}

static bool take_lead(struct server *self) {
    struct loop *loop = self->loop;
    pthread_mutex_lock(&loop->lock);
    while (loop->leader && loop->watched && !loop->stopping) {
        loop->spares++;
        pthread_cond_wait(&loop->wake_spare, &loop->lock);
        loop->spares--;
    }
    if (loop->leader && !loop->stopping) {
        loop->watched = true;
        watch(loop);
        loop->watched = false;
    }
    loop->leader = self;
    if (!loop->watched && !loop->stopping) {
        if (loop->spares)
            pthread_cond_signal(&loop->wake_spare);
        else
            add_server(loop);
    }
    pthread_mutex_unlock(&loop->lock);
    return !loop->stopping;
}

static void rouse_watcher(struct server *self, bool hand_over) {
    struct loop *loop = self->loop;
    pthread_mutex_lock(&loop->lock);
    if (hand_over && loop->leader == self)
        loop->leader = NULL;
    loop->watcher_dozes = false;
    pthread_cond_signal(&loop->wake_watcher);
    pthread_mutex_unlock(&loop->lock);
}

static unsigned count_writers(const struct loop *loop, uint64_t node) {
    unsigned count = 0;
    for (const struct server *server = loop->servers; server < loop->servers + loop->server_count; server++)
        count += server->phase & 1 && server->opcode == FUSE_WRITE && server->node == node;
    return count;
}

static bool is_worth_handing_over(const struct loop *loop, const struct fuse_in_header *header) {
    if (header->opcode == FUSE_READ)
        return ((const struct fuse_read_in *)(header + 1))->size >= LARGE_READ;
    /* A file takes one write at a time: more threads would only queue for it, each with a cold buffer of its own. */
    if (header->len >= LARGE_WRITE)
        return count_writers(loop, header->nodeid) < MAX_WRITERS_OF_A_FILE;
    return header->opcode == FUSE_FSYNC || header->opcode == FUSE_FSYNCDIR;
}

static bool precedes(const struct server *other, uint32_t opcode, uint64_t node) {
    unsigned theirs = other->opcode;
    if (theirs == 0)
        return true;
    if (opcode == FUSE_FLUSH)
        return (theirs == FUSE_WRITE || theirs == FUSE_READ) && other->node == node;
    return theirs == FUSE_RELEASE;
}

static void wait_for_predecessors(struct loop *loop, const struct server *self, uint32_t opcode, uint64_t node) {
    for (const struct server *other = loop->servers; other < loop->servers + loop->server_count; other++) {
        unsigned long phase = other->phase;
        while (other != self && phase & 1 && precedes(other, opcode, node) && other->phase == phase)
            g_usleep(WAIT_INTERVAL);
    }
}

static bool is_ordered(uint32_t opcode) {
    static const bool ordered[] = {
        [FUSE_FLUSH] = true,  [FUSE_OPEN] = true,    [FUSE_CREATE] = true, [FUSE_SETATTR] = true, [FUSE_UNLINK] = true,
        [FUSE_RENAME] = true, [FUSE_RENAME2] = true, [FUSE_LINK] = true,   [FUSE_IOCTL] = true,   [FUSE_TMPFILE] = true,
    };
    return opcode < G_N_ELEMENTS(ordered) && ordered[opcode];
}

static void serve_request(struct server *self) {
    struct loop *loop = self->loop;
    const struct fuse_in_header *header = self->request;
    self->node = header->nodeid;
    self->opcode = header->opcode;
    loop->taken++;
    spin_ended(&self->spin);
    if (header->opcode == FUSE_CREATE)
        spin_join(&self->spin, (pid_t)header->pid);
    bool hand_over = is_worth_handing_over(loop, header);
    if (hand_over || loop->watcher_dozes)
        rouse_watcher(self, hand_over);
    if (is_ordered(header->opcode)) {
        wait_for_predecessors(loop, self, header->opcode, header->nodeid);
        writing_review_mappings(loop->zone);
    }
    request_serve(loop->zone, self->request);
    self->opcode = OPCODE_ANSWERED;
    G_GNUC_UNUSED AUTO_FD large_file = large_file_take_kept();
}

static void sleep_until_request(struct loop *loop) {
    struct pollfd sources[] = {{.fd = loop->zone->device_fd, .events = POLLIN},
                               {.fd = loop->stop_fd, .events = POLLIN}};
    poll(sources, G_N_ELEMENTS(sources), -1);
}

static void announce_stop(struct loop *loop) {
    pthread_mutex_lock(&loop->lock);
    loop->stopping = true;
    pthread_cond_broadcast(&loop->wake_watcher);
    pthread_cond_broadcast(&loop->wake_spare);
    pthread_mutex_unlock(&loop->lock);
    eventfd_write(loop->stop_fd, 1);
}

static void lead(struct server *self) {
    struct loop *loop = self->loop;
    while (loop->leader == self && !loop->stopping) {
        self->opcode = 0;
        self->phase++;
        int size = request_take(loop->zone, self->request);
        if (size > 0)
            serve_request(self);
        self->opcode = OPCODE_ANSWERED;
        bool has_answered = closes_answer(loop->zone, size <= 0);
        self->phase++;
        if (size == -EAGAIN) {
            if (!has_answered && !spin_again(&self->spin))
                sleep_until_request(loop);
        } else if (size < 0) {
            announce_stop(loop);
            eventfd_write(loop->ended_fd, 1);
        }
    }
    closes_answer(loop->zone, true);
}

/* A producer waits for this thread as it would for its own system call, so on a busy machine the thread goes first.
 * What it starts does not inherit that. Only root is allowed it. */
static void take_priority(void) {
    sched_setscheduler(0, sched_getscheduler(0) | SCHED_RESET_ON_FORK, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, getpid()) - PRIORITY_GAIN);
}

static void *serve(void *argument) {
    struct server *self = argument;
    pthread_setname_np(pthread_self(), "landfs-fuse");
    /* The thread needs its own umask, because it takes on that of each caller. */
    unshare(CLONE_FS);
    take_priority();
    self->request = request_buffer_new();
    spin_init(&self->spin);
    while (take_lead(self))
        lead(self);
    spin_free(&self->spin);
    request_buffer_free(self->request);
    return NULL;
}

struct loop *loop_start(struct zone *zone, int ended_fd) {
    struct loop *loop = g_new0(struct loop, 1);
    loop->zone = zone;
    loop->ended_fd = ended_fd;
    loop->stop_fd = eventfd(0, EFD_CLOEXEC);
    pthread_mutex_init(&loop->lock, NULL);
    pthread_cond_init(&loop->wake_watcher, NULL);
    pthread_cond_init(&loop->wake_spare, NULL);
    pthread_mutex_lock(&loop->lock);
    add_server(loop);
    pthread_mutex_unlock(&loop->lock);
    if (loop->server_count == 0)
        g_error("cannot start a thread");
    return loop;
}

void loop_stop(struct loop *loop) {
    announce_stop(loop);
    for (unsigned i = 0; i < loop->server_count; i++)
        pthread_join(loop->servers[i].thread, NULL);
}

void loop_free(struct loop *loop) {
    io_close(&loop->stop_fd);
    g_free(loop);
}

void loop_drain(struct loop *loop) {
    unsigned long before = loop->taken;
    struct pollfd queue = {.fd = loop->zone->device_fd, .events = POLLIN};
    while (!loop->stopping && loop->taken - before < LONGEST_QUEUE && poll(&queue, 1, 0) != 0)
        g_usleep(WAIT_INTERVAL);
    wait_for_predecessors(loop, NULL, FUSE_OPEN, 0);
    writing_review_mappings(loop->zone);
}
