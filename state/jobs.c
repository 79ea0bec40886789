/* `landfs run`: the files of a job wait for its end. */
#include "state/judge.h"
#include "state/open_file.h"

struct held_job {
    int64_t id;
    char *command;
    GArray *deliveries;
};

void job_free(void *pointer) {
    struct held_job *job = pointer;
    g_free(job->command);
    g_array_unref(job->deliveries);
    g_free(job);
}

const char *job_command(const struct keeper *keeper, int64_t job) {
    const struct held_job *held = job ? g_hash_table_lookup(keeper->jobs, &job) : NULL;
    return held ? held->command : NULL;
}

void job_hold(struct keeper *keeper, int64_t job, int64_t delivery) {
    GArray *held = ((struct held_job *)g_hash_table_lookup(keeper->jobs, &job))->deliveries;
    if (held->len == 0 || g_array_index(held, int64_t, held->len - 1) != delivery)
        g_array_append_val(held, delivery);
}

int64_t keeper_job_begin(struct keeper *keeper, const char *command) {
    struct held_job *job = g_new(struct held_job, 1);
    keeper_lock(keeper);
    int64_t id = keeper_next_number(keeper);
    *job = (struct held_job){id, g_strdup(command), g_array_new(false, false, sizeof(int64_t))};
    g_hash_table_insert(keeper->jobs, &job->id, job);
    keeper_unlock(keeper);
    return id;
}

static void end_for_open_files(struct keeper *keeper, int64_t job, const char *failure) {
    GHashTableIter files;
    g_hash_table_iter_init(&files, keeper->open_files);
    for (void *entry; g_hash_table_iter_next(&files, NULL, &entry);) {
        struct open_file *file = entry;
        if (file->job != job)
            continue;
        file->job = 0;
        if (failure)
            keeper_file_suspect(keeper, file, failure);
    }
}

void keeper_job_end(struct keeper *keeper, int64_t job, const char *failure) {
    keeper_lock(keeper);
    const struct held_job *held = g_hash_table_lookup(keeper->jobs, &job);
    if (held)
        end_for_open_files(keeper, job, failure);
    /* In one transaction, so that a crash cannot let part of a job through. */
    for (size_t i = 0; held && i < held->deliveries->len; i++) {
        struct delivery delivery;
        if (!delivery_get(keeper, g_array_index(held->deliveries, int64_t, i), &delivery) || delivery.job != job ||
            !state_is_undecided(delivery.state))
            continue;
        delivery.job = 0;
        delivery.evidence = delivery.evidence ? delivery.evidence : failure;
        struct open_file *file = open_file_find(keeper, &delivery.file);
        if (file && failure)
            keeper_file_suspect(keeper, file, failure);
        else if (failure)
            journal_accuse(keeper->journal, &delivery.file);
        judge(keeper, &delivery);
    }
    g_hash_table_remove(keeper->jobs, &job);
    pthread_cond_broadcast(&keeper->wake_waiters);
    keeper_unlock(keeper);
}

void jobs_abandon(struct keeper *keeper) {
    struct agenda agenda = {.state = STATE_WAITING, .queue = QUEUE_JOB, .until = NEVER};
    for (struct delivery delivery; ledger_next(keeper->ledger, &agenda, &delivery, &keeper->scratch);) {
        judge_afresh(keeper, &delivery, 0);
        keeper_breathe(keeper);
    }
}
