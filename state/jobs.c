/* `landfs run`: the files of a job wait for its end. */
#include "state/judge.h"
#include "state/open_file.h"
#include "state/spool.h"

#include <unistd.h>

struct held_job {
    int64_t id;
    char *command;
    GArray *deliveries;
    GHashTable *slots; /* of its closed files, by inode */
};

void job_free(void *pointer) {
    struct held_job *job = pointer;
    g_free(job->command);
    g_array_unref(job->deliveries);
    g_hash_table_unref(job->slots);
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

bool job_keep_slot(struct keeper *keeper, const struct open_file *file) {
    const struct held_job *held = g_hash_table_lookup(keeper->jobs, &file->job);
    if (!held || !file->slot || file->evidence || !journal_has_room(keeper->journal))
        return false;
    void *inode = GSIZE_TO_POINTER(file->identity.inode);
    journal_leave(keeper->journal, g_hash_table_lookup(held->slots, inode));
    g_hash_table_insert(held->slots, inode, file->slot);
    return true;
}

static void leave_slot(G_GNUC_UNUSED void *inode, void *slot, void *journal) {
    journal_leave(journal, slot);
}

static struct held_job *add_job(struct keeper *keeper, int64_t id, const char *command) {
    struct held_job *job = g_new(struct held_job, 1);
    *job = (struct held_job){id, g_strdup(command), g_array_new(false, false, sizeof(int64_t)),
                             g_hash_table_new(NULL, NULL)};
    g_hash_table_insert(keeper->jobs, &job->id, job);
    return job;
}

int64_t keeper_job_begin(struct keeper *keeper, const char *command) {
    keeper_lock(keeper);
    int64_t id = add_job(keeper, keeper_next_number(keeper), command)->id;
    keeper_unlock(keeper);
    return id;
}

/* Its slot from the last run would count against it. */
static void hold_again(struct keeper *keeper, struct held_job *job, const struct delivery *delivery) {
    if (delivery->job != job->id || !state_is_undecided(delivery->state))
        return;
    job_hold(keeper, job->id, delivery->number);
    if (!delivery->evidence && delivery->file.inode && journal_evidence(keeper->journal, &delivery->file))
        g_hash_table_insert(job->slots, GSIZE_TO_POINTER(delivery->file.inode),
                            journal_enter(keeper->journal, &delivery->file));
}

void keeper_job_resume(struct keeper *keeper, int64_t job, const char *command) {
    keeper_lock(keeper);
    struct held_job *held = add_job(keeper, job, command);
    struct agenda agenda = {.state = STATE_WAITING, .queue = QUEUE_JOB, .until = NEVER};
    for (struct delivery delivery; ledger_next(keeper->ledger, &agenda, &delivery, &keeper->scratch);)
        if (delivery.number < job)
            hold_again(keeper, held, &delivery);
    for (struct delivery delivery = {.number = job}; ledger_get_next(keeper->ledger, &delivery, &keeper->scratch);)
        hold_again(keeper, held, &delivery);
    keeper_unlock(keeper);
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

/* An append may complete a line that was cut, as a resumed download does. It does nothing about whole ones. */
static void mark_abandoned(const struct keeper *keeper, struct delivery *delivery) {
    AUTO_FD fd = delivery_open(keeper, delivery);
    off_t size = lseek(fd, 0, SEEK_END);
    char last;
    if (size > 0 && (g_str_has_suffix(delivery->path, ".gz") || (pread(fd, &last, 1, size - 1) == 1 && last == '\n')))
        delivery->flags |= FLAG_ABANDONED;
}

void keeper_job_end(struct keeper *keeper, int64_t job, const char *failure) {
    keeper_lock(keeper);
    const struct held_job *held = g_hash_table_lookup(keeper->jobs, &job);
    if (held) {
        end_for_open_files(keeper, job, failure);
        g_hash_table_foreach(held->slots, leave_slot, keeper->journal);
    }
    /* In one transaction, so that a crash cannot let part of a job through. */
    for (size_t i = 0; held && i < held->deliveries->len; i++) {
        struct delivery delivery;
        if (!delivery_get(keeper, g_array_index(held->deliveries, int64_t, i), &delivery) || delivery.job != job ||
            !state_is_undecided(delivery.state))
            continue;
        delivery.job = 0;
        delivery.evidence = delivery.evidence ? delivery.evidence : failure;
        if (failure)
            mark_abandoned(keeper, &delivery);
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
        if (job_command(keeper, delivery.job))
            continue;
        mark_abandoned(keeper, &delivery);
        judge_afresh(keeper, &delivery, 0);
        keeper_breathe(keeper);
    }
}
