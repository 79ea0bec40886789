#include "state/daemon/unpacked_files.h"

#include "base/io.h"
#include "state/core/deliveries.h"

#include <fcntl.h>

enum { MOST_FILES = 64 };

struct unpacked_file {
    int fd;
    size_t count;
    int64_t containers[];
};

static void file_free(void *pointer) {
    io_close(&((struct unpacked_file *)pointer)->fd);
    g_free(pointer);
}

void unpacked_files_add(struct keeper *keeper, const struct job *job, int fd) {
    struct unpacked_file *file = g_malloc(sizeof *file + job->input_count * sizeof *file->containers);
    file->fd = fd;
    for (file->count = 0; file->count < job->input_count; file->count++)
        file->containers[file->count] = job->inputs[file->count].number;
    g_queue_push_head(&keeper->unpacked_files, file);
    /* Those of a table that is stuck make way. */
    if (keeper->unpacked_files.length > MOST_FILES)
        file_free(g_queue_pop_tail(&keeper->unpacked_files));
}

int unpacked_files_open(const struct keeper *keeper, int64_t container) {
    for (const GList *link = keeper->unpacked_files.head; link; link = link->next) {
        const struct unpacked_file *file = link->data;
        for (size_t i = 0; i < file->count; i++)
            if (file->containers[i] == container)
                return MAX(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), -ENOENT);
    }
    return -ENOENT;
}

static bool is_wanted(struct core *core, int64_t container) {
    return delivery_claimed(core, container) || ledger_has_part(core->ledger, container, STATES(READY));
}

void unpacked_files_review(struct keeper *keeper) {
    g_auto(GQueue) spent = G_QUEUE_INIT;
    for (GList *link = keeper->unpacked_files.head, *next; link; link = next) {
        struct unpacked_file *file = link->data;
        next = link->next;
        while (file->count > 0 && !is_wanted(keeper->core, file->containers[file->count - 1]))
            file->count--;
        if (file->count > 0)
            continue;
        g_queue_unlink(&keeper->unpacked_files, link);
        g_queue_push_head_link(&spent, link);
    }
    /* Freeing a large file takes a while. */
    if (spent.length > 0)
        WITHOUT_LOCK(keeper, g_queue_clear_full(&spent, file_free));
}

void unpacked_files_clear(struct keeper *keeper) {
    g_queue_clear_full(&keeper->unpacked_files, file_free);
}
