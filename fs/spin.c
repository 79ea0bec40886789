#include "fs/spin.h"

#include "base/io.h"
#include "fs/process.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { SPIN_TIME = 50, SAMPLE_INTERVAL = 2000, MAX_MISSES = 10, ALWAYS_CROWDED = 256 };

void spin_init(struct spin *spin) {
    *spin = (struct spin){.load_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC), .cores = (int)g_get_num_processors()};
}

void spin_free(struct spin *spin) {
    io_close(&spin->load_fd);
}

/* The number before the slash in "0.20 0.18 0.12 1/80 11206" counts the threads that can run, this one among them. */
static bool cores_are_taken(const struct spin *spin) {
    char text[128] = {0};
    char *slash = pread(spin->load_fd, text, sizeof text - 1, 0) > 0 ? strchr(text, '/') : NULL;
    const char *running = slash ? memrchr(text, ' ', slash - text) : NULL;
    return !running || strtol(running, NULL, 10) > spin->cores;
}

static bool worth_spinning(struct spin *spin, int64_t now) {
    if (spin->cores < 2)
        return false;
    if (spin->skips > 0) {
        spin->skips--;
        return false;
    }
    if (now - spin->sampled_at >= SAMPLE_INTERVAL) {
        spin->sampled_at = now;
        spin->crowding = (7 * spin->crowding + (cores_are_taken(spin) ? ALWAYS_CROWDED : 0)) / 8;
    }
    return spin->crowding < ALWAYS_CROWDED / 2;
}

bool spin_again(struct spin *spin) {
    int64_t now = g_get_monotonic_time();
    if (spin->until == 0) {
        spin->until = worth_spinning(spin, now) ? now + SPIN_TIME : 0;
    } else if (now >= spin->until) {
        spin->until = 0;
        spin->skips = (1U << spin->misses) / 2;
        spin->misses = MIN(spin->misses + 1, MAX_MISSES);
    }
    return spin->until != 0;
}

void spin_ended(struct spin *spin) {
    if (spin->until != 0)
        spin->misses = 0;
    spin->until = 0;
}

void spin_join(struct spin *spin, pid_t producer) {
    int64_t now = g_get_monotonic_time();
    if (spin->crowding < ALWAYS_CROWDED / 2 || now - spin->joined_at < SAMPLE_INTERVAL)
        return;
    spin->joined_at = now;
    int core = process_core(producer);
    cpu_set_t allowed, only = {0};
    if (core < 0 || core == sched_getcpu() || sched_getaffinity(0, sizeof allowed, &allowed) < 0 ||
        !CPU_ISSET(core, &allowed))
        return;
    CPU_SET(core, &only);
    sched_setaffinity(0, sizeof only, &only);
    sched_setaffinity(0, sizeof allowed, &allowed);
}
