#include "tests/sim/steps.h"

#include "state/core/open_files.h"
#include "state/intake/discovery.h"
#include "state/intake/loss.h"
#include "state/loading/cleanup.h"
#include "tests/sim/fiber.h"
#include "tests/sim/ledger_faults.h"
#include "tests/sim/oracle.h"
#include "tests/sim/parts.h"
#include "tests/sim/shell.h"
#include "tests/sim/spool.h"
#include "tests/sim/worker.h"

#include <signal.h>

static void run_task(void *task) {
    core_run(running_core(), task);
}

struct run *run_new(struct task *task) {
    struct run *run = task->performer = g_new(struct run, 1);
    *run = (struct run){task, fiber_new(run_task, task), .entries = g_array_new(false, false, sizeof(struct entry))};
    fiber_resume(run->fiber);
    return run;
}

void run_await(G_GNUC_UNUSED void *context, struct task *task) {
    fiber_pause(((struct run *)task->performer)->fiber);
    core_begin(running_core(), moment_of_history());
}

bool run_resume(struct run *run) {
    run->is_performed = false;
    return fiber_resume(run->fiber);
}

void run_free(void *pointer) {
    struct run *run = pointer;
    g_clear_pointer(&run->pending, g_ptr_array_unref);
    g_array_unref(run->entries);
    g_free(run);
}

bool run_is_hung(const struct run *run) {
    return run->task->step == STEP_JOB && run->task->job.table && table_at(run->task->job.table)->is_hung;
}

/* A step's own events cannot be sent again, so the keeper does not die within them. */
static struct core *lock(void) {
    return event_begin();
}

static void unlock(void) {
    core_commit(running_core());
}

static const struct inode *open_input(struct run *run, size_t index) {
    const struct job_input *input = &run->task->job.inputs[index];
    input = input->container ? input->container : input;
    const struct inode *file = input->location ? disk_find(input->location) : NULL;
    struct delivery delivery;
    if (file && (uint64_t)file->number == input->inode && file->born == input->born)
        return file;
    file = core_job_input(lock(), run->task, index, &delivery) ? disk_find(delivery_place(&delivery)) : NULL;
    struct file_stat stat = file ? disk_stat(file) : (struct file_stat){0};
    file = file && (delivery.storage != STORAGE_SOURCE || same_file(&stat, &delivery.file)) ? file : NULL;
    unlock();
    return file;
}

static bool load(struct run *run) {
    struct task *task = run->task;
    if (!run->is_reading)
        g_array_set_size(run->entries, 0);
    run->is_reading = true;
    if (run->entries->len < task->job.input_count)
        worker_read(&task->job, open_input(run, run->entries->len), run->entries);
    if (run->entries->len < task->job.input_count)
        return false;
    struct reply *reply = &run->task->result.reply;
    reply->outcome_count = run->entries->len;
    reply->outcomes = arena_alloc(&task->replies, (reply->outcome_count + 1) * sizeof *reply->outcomes);
    for (size_t i = 0; i < reply->outcome_count; i++)
        reply->outcomes[i] = g_array_index(run->entries, struct entry, i).outcome;
    return true;
}

static bool split(struct run *run) {
    struct task *task = run->task;
    struct reply *reply = &run->task->result.reply;
    worker_split(&task->job, open_input(run, reply->outcome_count), reply, &task->replies);
    return reply->outcome_count == task->job.input_count;
}

static int replay(struct run *run, const struct sim_table *table) {
    int rc = 0;
    for (size_t i = 0; i < table->entries->len && rc == 0; i++) {
        const struct outcome *entry = &entry_at(table, i)->outcome;
        if (entry->batch <= run->task->job.previous_batch)
            continue;
        rc = core_job_entries(lock(), run->task, entry, 1, &run->task->result.error);
        unlock();
    }
    return rc;
}

static bool run_job(struct run *run) {
    const struct job *job = &run->task->job;
    struct sim_table *table = job->table ? table_at(job->table) : NULL;
    struct step_result *result = &run->task->result;
    bool fails = may_fault(FAULT_WORKER_FAILS) && one_in(12);
    /* A commit may be made although its answer is lost. */
    if (job->kind == JOB_COMMIT && (!fails || one_in(2)))
        result->code = table_commit(table, job, run->entries);
    else if (job->kind == JOB_SYNC && !fails)
        result->code = replay(run, table);
    else if (job->kind == JOB_LOAD && !fails && !load(run))
        return false;
    if (job->kind == JOB_SPLIT && !fails && !split(run))
        return false;
    run->is_reading = false;
    if (table)
        result->reply.table = table_state_of(table);
    if (fails) {
        TELL("the worker for %s fails", table ? job->table : "splitting");
        oracle_worker_failed();
        result->code = error_set(&result->error, one_in(2) ? -EOWNERDEAD : -ENOSPC, "the worker failed");
        result->signal = SIGKILL;
    }
    return true;
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)b, *(const char *const *)a);
}

/* The next path of a listing, or NULL. A folder comes in any order, and the spool in that of its names. */
static const char *next_path(struct run *run, bool of_spool) {
    if (!run->pending) {
        int count;
        const struct name *names = disk_names(&count);
        run->pending = g_ptr_array_new();
        for (int i = 0; i < count; i++)
            if (of_spool ? g_str_has_prefix(names[i].path, SPOOL_PATH) : is_in_source(names[i].path))
                g_ptr_array_add(run->pending, (char *)names[i].path);
        g_ptr_array_sort(run->pending, by_name);
    }
    int left = (int)run->pending->len;
    if (left > 0)
        return g_ptr_array_steal_index(run->pending, of_spool ? left - 1 : random_below(left));
    g_clear_pointer(&run->pending, g_ptr_array_unref);
    return NULL;
}

static bool list_source(struct run *run) {
    struct core *core = lock();
    const char *path;
    bool goes_on = true;
    while (goes_on && (path = next_path(run, false))) {
        struct found_file file = {.path = path};
        if (disk_look(path, &file.stat) == 0)
            goes_on = core_found(core, &file, 1);
        if (one_in(3))
            break;
    }
    unlock();
    if (!goes_on) {
        g_clear_pointer(&run->pending, g_ptr_array_unref);
        run->task->result.code = error_set(&run->task->result.error, -ECANCELED, "the listing was stopped");
    }
    return !run->pending;
}

static const char *with_id(const char *path, const char *id) {
    const char *dot = strchr(strrchr(path, '/'), '.');
    return FORMAT("%.*s.%s%s", (int)(dot - path), path, id, dot);
}

static void resume_removal(struct core *core, const char *name) {
    const char *id = name + strlen(DOOMED_PREFIX), *path = core_doomed_file(core, id);
    if (path && !*path)
        spool_discard(core, name);
    else if (path)
        disk_rename(FORMAT(SPOOL_PATH "%s", name), disk_find(path) ? with_id(path, id) : path);
}

static bool list_spool(struct run *run) {
    const char *path = next_path(run, true);
    if (!path)
        return true;
    const char *name = path + strlen(SPOOL_PATH);
    struct core *core = lock();
    struct file_stat stat;
    struct spool_entry entry = spool_note(name);
    if (!spool_is_busy(core, name) && disk_look(path, &stat) == 0) {
        if (g_str_has_prefix(name, DOOMED_PREFIX))
            resume_removal(core, name);
        else
            core_found_in_spool(core, &entry, &stat);
    }
    unlock();
    return false;
}

static int examine(struct core *core, const struct removal *removal) {
    struct file_stat file;
    if (core_has_left(core, removal->path, &removal->file, &file))
        return -ENOENT;
    if (open_file_find(core, &file) || disk_find(removal->path)->writers)
        return ERR_IN_USE;
    return same_stat(&file, &removal->file) ? 0 : ERR_NOT_AS_LOADED;
}

static int take(struct core *core, struct run *run) {
    const struct removal *removal = &run->task->removal;
    const char *path = removal->spool_name ? FORMAT(SPOOL_PATH "%s", removal->spool_name) : removal->path;
    TRY(removal->spool_name ? (disk_find(path) ? 0 : -ENOENT) : examine(core, removal));
    TELL("clean-up takes %s", path);
    if (removal->archive) {
        const char *place = FORMAT("%s/%s", removal->archive, removal->path);
        run->task->result.text = disk_find(place) ? with_id(place, removal->id) : place;
        if (disk_find(run->task->result.text))
            return 0;
        if (!removal->spool_name)
            oracle_will_clean_up(disk_find(path), path);
        disk_rename(path, run->task->result.text);
    } else if (!removal->spool_name) {
        oracle_will_clean_up(disk_find(path), path);
        run->task->result.doomed_name = FORMAT(DOOMED_PREFIX "%s", removal->id);
        disk_rename(path, FORMAT(SPOOL_PATH "%s", run->task->result.doomed_name));
    }
    return 0;
}

bool run_perform(struct run *run) {
    struct task *task = run->task;
    switch (task->step) {
    case STEP_JOB:
        return run_job(run);
    case STEP_LIST:
        return list_source(run);
    case STEP_LIST_SPOOL:
        return list_spool(run);
    case STEP_CHECKPOINT:
        if (ledger_health() == LEDGER_SOUND)
            ledger_save(IMAGE_ON_DISK);
        else
            run->task->result.code = error_set(&run->task->result.error, -EIO, "the ledger cannot be synced");
        return true;
    case STEP_TAKE:
        run->task->result.code = take(lock(), run);
        unlock();
        return true;
    case STEP_TIDY:
        for (size_t i = 0; i < task->trash->len; i++) {
            TELL("  the spool drops %s", (const char *)task->trash->pdata[i]);
            spool_erase(task->trash->pdata[i]);
        }
        return true;
    case STEP_NEW_SOURCE_ID:
        violate("the keeper took its own commits for another host's");
        run->task->result.code = -ECANCELED;
        return true;
    default:
        return true;
    }
}
