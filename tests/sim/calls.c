#include "tests/sim/calls.h"

#include "state/intake/names.h"
#include "state/intake/writes.h"
#include "tests/sim/oracle.h"
#include "tests/sim/shell.h"
#include "tests/sim/spool.h"

enum { MAX_PRODUCERS = 8 };

static struct producer producers[MAX_PRODUCERS];
static int64_t last_process;

#define FOR_EACH_PRODUCER(name) for (struct producer *name = producers; name < producers + MAX_PRODUCERS; name++)

void calls_reset(void) {
    memset(producers, 0, sizeof producers);
    last_process = 0;
}

struct producer *producer_begin(void) {
    struct producer *producer = producers;
    while (producer->process)
        producer++;
    *producer = (struct producer){.process = ++last_process};
    return producer;
}

void producer_end(struct producer *producer) {
    if (producer->file && producer->has_failed)
        call_die(producer);
    else if (producer->file)
        call_close(producer);
    producer->process = 0;
}

static struct writer writer_of(const struct producer *producer) {
    return (struct writer){"a producer", producer->job, producer->appends, producer->process};
}

static int fail(struct producer *producer, int code) {
    if (code < 0) {
        TELL("p%d: the call fails: %s", (int)producer->process, g_strerror(-code));
        producer->has_failed = history.has_faulted = true;
    }
    return code;
}

bool call_read(struct producer *producer, const char *path, struct bytes *bytes, int64_t *modified) {
    const struct inode *file = producer->has_failed ? NULL : disk_find(path);
    if (!file)
        return false;
    TELL("p%d reads %s", (int)producer->process, path);
    *bytes = file->bytes;
    *modified = file->modified;
    oracle_read(producer, file);
    struct file_stat stat = disk_stat(file);
    if (is_mounted()) {
        readers_note(event_begin(), producer->process, &stat);
        event_end();
    }
    return true;
}

/* The copy is made without the lock, so the keeper works on meanwhile. 1 if it has died. */
static int save(struct inode *file, struct loss *loss) {
    if (!loss->orders)
        return 0;
    if (!event_end())
        return 1;
    for (int steps = random_below(4); steps > 0; steps--)
        shell_work();
    spool_obey(file, loss->orders, loss->count);
    for (int steps = random_below(4); steps > 0; steps--)
        shell_work();
    return loss_record(event_begin(), loss);
}

static int will_change(struct producer *producer, struct change_of_bytes change) {
    for (;;) {
        struct file_stat stat = disk_stat(producer->file);
        AUTO_LOSS loss = {0};
        core_file_will_change(event_begin(), producer->open, &stat, change, &loss);
        int rc = save(producer->file, &loss);
        if (rc > 0)
            continue;
        producer->open->is_losing = false;
        if (rc == 0)
            core_file_changes(running_core(), producer->open, &stat, change);
        if (event_end())
            return fail(producer, rc);
    }
}

/* Within an event. */
static void offer_bypass(struct producer *producer) {
    struct file_stat stat = disk_stat(producer->file);
    bool is_harmless = core_file_earlier_bytes(producer->open, &stat) == 0 && !producer->open->is_tailed;
    producer->bypasses |= history.plan.has_passthrough && (producer->appends || is_harmless);
    if (producer->bypasses)
        core_file_bypassed(running_core(), producer->open, &stat);
}

static void tell_of_opening(struct producer *producer, const char *path) {
    struct writer writer = writer_of(producer);
    do {
        struct file_stat stat = disk_stat(producer->file);
        struct open_file *open = core_file_opened(event_begin(), path, &stat, producer->created, &writer);
        producer->open = event_end() ? open : NULL;
    } while (!producer->open);
}

static void release(struct producer *producer);

void call_open(struct producer *producer, const char *path, enum opening how) {
    static const char *const modes[] = {">", ">>", "<>"};
    if (producer->has_failed)
        return;
    struct inode *file = disk_find(path);
    if (!file && how == OPEN_TO_EDIT) {
        fail(producer, -ENOENT);
        return;
    }
    *producer = (struct producer){.process = producer->process,
                                  .job = producer->job,
                                  .read_serial = producer->read_serial,
                                  .passes_taint = producer->passes_taint,
                                  .file = file ? file : disk_create(path),
                                  .is_watched = is_mounted(),
                                  .appends = how == OPEN_TO_APPEND,
                                  .created = !file,
                                  .changed = !file,
                                  .size_at_open = file ? file->bytes.count * CELL_SIZE : 0};
    TELL("p%d opens %s %s (%s inode %d)", (int)producer->process, modes[how], path, file ? "old" : "new",
         producer->file->number);
    producer->file->writers++;
    if (producer->is_watched)
        tell_of_opening(producer, path);
    if (file && how == OPEN_TO_REPLACE &&
        (!producer->is_watched || will_change(producer, (struct change_of_bytes){0, true}) == 0)) {
        oracle_will_change(producer, file, CHANGE_TRUNCATES);
        disk_truncate(file);
        producer->created = producer->changed = true;
    }
    if (producer->has_failed) {
        release(producer);
        return;
    }
    if (producer->is_watched) {
        event_begin();
        offer_bypass(producer);
        event_end();
    }
    meanwhile();
}

void call_write(struct producer *producer, int at, const struct cell *cells, int count) {
    if (producer->has_failed)
        return;
    struct inode *file = producer->file;
    at = at < 0 ? file->bytes.count : at;
    struct bytes written = {0};
    bytes_add(&written, cells, count);
    TELL("p%d writes %s at cell %d", (int)producer->process, bytes_text(&written), at);
    if (producer->is_watched && !producer->bypasses &&
        (!atomic_load(&producer->open->changed) || at * CELL_SIZE < atomic_load(&producer->open->known)) &&
        will_change(producer, (struct change_of_bytes){at * CELL_SIZE, false}) < 0)
        return;
    oracle_will_change(producer, file, at < file->bytes.count ? CHANGE_EDITS : CHANGE_APPENDS);
    disk_write(file, at, cells, count);
    producer->changed = true;
    /* Without a mount, nothing is promised of bytes that a power cut takes. */
    if (!producer->is_watched)
        disk_sync(file);
    oracle_written(producer);
    meanwhile();
}

void call_sync(struct producer *producer) {
    if (producer->has_failed)
        return;
    TELL("p%d syncs", (int)producer->process);
    disk_sync(producer->file);
    producer->has_synced = true;
    struct file_stat stat = disk_stat(producer->file);
    while (producer->is_watched && (core_file_synced(event_begin(), &stat), !event_end()))
        continue;
    meanwhile();
}

static void let_go(struct producer *producer) {
    producer->file->writers--;
    producer->file = NULL;
    producer->open = NULL;
    producer->is_watched = false;
}

static void release(struct producer *producer) {
    struct file_stat stat = disk_stat(producer->file);
    while (producer->is_watched && (core_file_flushed(event_begin(), producer->open, &stat), !event_end()))
        continue;
    /* The release comes after close() has returned. */
    for (int steps = random_below(3); steps > 0; steps--)
        shell_work();
    history.time += one_in(4) ? 30 * MILLISECOND : 0;
    while (producer->is_watched && (core_file_released(event_begin(), producer->open, &stat), !event_end()))
        continue;
    if (producer->is_watched)
        shell_note_closed();
    oracle_closed(producer);
    /* The mount closes its own descriptor only now, so a worker may take it for a writer's. */
    for (int steps = producer->is_watched && one_in(4) ? random_below(12) : 0; steps > 0; steps--)
        shell_work();
    let_go(producer);
    meanwhile();
}

void call_close(struct producer *producer) {
    if (producer->has_failed)
        return;
    TELL("p%d closes", (int)producer->process);
    release(producer);
}

void call_die(struct producer *producer) {
    TELL("p%d dies", (int)producer->process);
    producer->has_failed = producer->is_accused = true;
    if (producer->is_watched) {
        core_file_suspected(event_begin(), producer->open, "its writer was killed");
        event_end();
    }
    if (producer->file)
        release(producer);
}

void call_set_time(struct producer *producer, const char *path, int64_t modified) {
    struct inode *file = producer->has_failed ? NULL : disk_find(path);
    if (!file)
        return;
    TELL("p%d sets the time of %s", (int)producer->process, path);
    while (is_mounted() && (core_file_will_be_touched(event_begin(), path), !event_end()))
        continue;
    disk_set_time(file, modified);
    oracle_touched(file);
    while (is_mounted() && !file->writers && (core_file_touched(event_begin(), path, false), !event_end()))
        continue;
    meanwhile();
}

static void tell_of_name(const char *path) {
    while (is_mounted() && (core_file_touched(event_begin(), path, true), !event_end()))
        continue;
}

void call_link(struct producer *producer, const char *from, const char *to) {
    struct inode *file = producer->has_failed ? NULL : disk_find(from);
    if (!file)
        return;
    TELL("p%d links %s to %s", (int)producer->process, from, to);
    while (is_mounted() && (core_file_will_be_touched(event_begin(), from), !event_end()))
        continue;
    disk_link(file, to);
    oracle_named(file, from, to);
    tell_of_name(to);
    meanwhile();
}

static void change_names(const char *from, const char *to) {
    struct inode *victim = disk_find(to), *moved = from ? disk_find(from) : NULL;
    if (victim)
        oracle_will_lose_name(victim, to, moved);
    if (from)
        disk_rename(from, to);
    else
        disk_unlink(to);
    if (moved)
        oracle_named(moved, from, to);
}

/* Within an event. `from` is NULL for an unlink. */
static int take_name(const char *from, const char *to) {
    struct core *core = running_core();
    struct inode *victim = disk_find(to);
    struct file_stat file = disk_stat(victim), successor = from ? disk_stat(disk_find(from)) : file;
    AUTO_LOSS loss = {0};
    core_name_will_go(core, to, &file, from ? &successor : NULL, &loss);
    if (loss.orders)
        spool_obey(victim, loss.orders, loss.count);
    int rc = loss_record(core, &loss);
    if (rc < 0) {
        core_name_stayed(core, &file, &loss);
        return rc;
    }
    change_names(from, to);
    core_name_went(core, to, &file, from, &loss);
    return 0;
}

void call_unlink(struct producer *producer, const char *path) {
    if (producer->has_failed || !disk_find(path))
        return;
    TELL("p%d removes %s", (int)producer->process, path);
    if (is_mounted()) {
        event_begin();
        fail(producer, take_name(NULL, path));
        event_end();
    } else {
        change_names(NULL, path);
    }
    meanwhile();
}

void call_rename(struct producer *producer, const char *from, const char *to) {
    struct file_stat moved;
    if (producer->has_failed || disk_look(from, &moved) < 0 || (disk_find(from) && disk_find(from) == disk_find(to)))
        return;
    TELL("p%d renames %s to %s", (int)producer->process, from, to);
    struct core *core = is_mounted() ? event_begin() : NULL;
    if (core && disk_find(from))
        core_file_will_move(core, from, to, &moved);
    if (core && disk_find(to))
        fail(producer, take_name(from, to));
    else
        change_names(from, to);
    if (core && !producer->has_failed)
        core_renamed(core, from, to, false);
    if (core && !event_end())
        tell_of_name(to);
    meanwhile();
}

void call_begin_job(struct producer *producer) {
    TELL("p%d begins a job", (int)producer->process);
    int64_t job;
    do
        job = core_job_began(event_begin(), 0, "a job");
    while (!event_end());
    producer->job = job;
}

void call_end_job(struct producer *producer, bool has_succeeded) {
    if (!producer->job)
        return;
    TELL("p%d's job %s", (int)producer->process, has_succeeded ? "succeeds" : "fails");
    do
        core_job_ended(event_begin(), producer->job, has_succeeded ? NULL : "its job failed");
    while (!event_end());
    oracle_job_ended(producer->job, has_succeeded ? JOB_SUCCEEDED : JOB_FAILED);
    producer->job = 0;
    meanwhile();
}

void calls_take_over(void) {
    history.time += 20 * MILLISECOND;
    shell_start(KEEPER_MOUNT);
    struct core *core = event_begin();
    FOR_EACH_PRODUCER(producer)
    if (producer->job)
        core_job_began(core, producer->job, "a job");
    FOR_EACH_PRODUCER(producer) {
        if (!producer->open)
            continue;
        struct file_stat stat = disk_stat(producer->file);
        struct writer writer = writer_of(producer);
        struct file_past past = {
            .created = producer->created, .changed = producer->changed, .size = producer->size_at_open};
        producer->open = core_file_reopened(core, disk_name_of(producer->file), &stat, &writer, &past);
        if (producer->bypasses)
            core_file_bypassed(core, producer->open, &stat);
        if (producer->is_accused)
            core_file_suspected(core, producer->open, "its writer was killed");
    }
    core_commit(core);
}

bool calls_are_watched(void) {
    FOR_EACH_PRODUCER(producer)
    if (producer->is_watched || producer->job)
        return true;
    return false;
}

void calls_break(bool all) {
    FOR_EACH_PRODUCER(producer) {
        if (!producer->process || !(all || producer->is_watched || producer->job))
            continue;
        TELL("p%d is cut off", (int)producer->process);
        producer->has_failed = producer->is_accused = true;
        if (producer->file) {
            oracle_closed(producer);
            let_go(producer);
        }
        if (producer->job)
            oracle_job_ended(producer->job, JOB_INTERRUPTED);
        producer->job = 0;
    }
}
