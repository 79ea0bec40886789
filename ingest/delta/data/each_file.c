#include "ingest/delta/data/each_file.h"

#include "base/units.h"
#include "ingest/delta/log/log.h"
#include "ingest/delta/log/progress.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    MAX_THREADS = 6, /* each may hold a row group in the writing, and the pages of one in the reading */
    REPORT_EVERY = 100 * G_TIME_SPAN_MILLISECOND,
};

struct shared_work {
    const GPtrArray *files;
    file_work *work;
    void *context;
    atomic_size_t next;
    atomic_int_fast64_t bytes_done;
    atomic_int fault;
    struct error fault_error; /* written by whoever sets `fault` */
};

static void note_result(struct shared_work *shared, int rc, const struct error *err) {
    if (rc < 0 && atomic_compare_exchange_strong(&shared->fault, &(int){0}, rc))
        shared->fault_error = *err;
}

static void *take_files(void *context) {
    struct shared_work *shared = context;
    struct error err;
    for (size_t index; !shared->fault && (index = shared->next++) < shared->files->len;) {
        const struct live_file *file = shared->files->pdata[index];
        note_result(shared, shared->work(shared->context, file, index, &err), &err);
        shared->bytes_done += file->size;
    }
    return NULL;
}

static bool ends_soon(pthread_t thread) {
    struct timespec until = timespec_of_time(g_get_real_time() + REPORT_EVERY);
    return pthread_timedjoin_np(thread, NULL, &until) != ETIMEDOUT;
}

int work_on_each_file(const struct delta_table *table, const GPtrArray *files, file_work *work, void *context,
                      const struct delta_progress *progress, struct error *err) {
    struct shared_work shared = {.files = files, .work = work, .context = context};
    int64_t total = 0;
    for (size_t i = 0; i < files->len; i++)
        total += ((const struct live_file *)files->pdata[i])->size;
    size_t wanted = table->options->threads > 0 ? (size_t)table->options->threads : g_get_num_processors(), started = 0;
    pthread_t threads[MAX_THREADS];
    while (started < MIN(MIN(wanted, files->len), MAX_THREADS) &&
           pthread_create(&threads[started], NULL, take_files, &shared) == 0)
        started++;
    if (started == 0)
        take_files(&shared);
    for (size_t i = 0; i < started; i++)
        while (!ends_soon(threads[i]))
            note_result(&shared, progress_report(progress, shared.bytes_done, total, err), err);
    if (shared.fault)
        *err = shared.fault_error;
    return shared.fault;
}
