#include "state/core/open_files.h"

#include "state/model/keys.h"

enum { READER_SLOTS = 509, READS_KEPT = 4, ORIGINALS_KEPT = 64, JOBS_KEPT = 64 };
/* A process id comes round again, so a read that is this much older than a write is another process's. */
#define READ_LASTS G_TIME_SPAN_HOUR

struct read {
    struct file_stat file;
    int64_t time;
};

/* Processes that share a slot displace each other. That costs a comparison, and never a row. */
struct reading_process {
    int64_t process;
    struct read reads[READS_KEPT]; /* the latest first */
};

struct open_files {
    GHashTable *files; /* by `identity` */
    GHashTable *jobs;  /* id to command */
    struct reading_process *readers;
    struct read originals[ORIGINALS_KEPT]; /* of the files that were released last, with that time */
    size_t original_count;
    int64_t succeeded[JOBS_KEPT];
    size_t success_count;
    char *last_link;
};

void open_file_free(void *file) {
    struct open_file *open = file;
    g_free(open->path);
    g_free(open->location);
    g_free(open->writer);
    g_free(open->evidence);
    g_free(open);
}

struct open_files *open_files_new(void) {
    struct open_files *files = g_new(struct open_files, 1);
    *files = (struct open_files){
        .files = g_hash_table_new_full(file_identity_hash, file_identities_equal, NULL, open_file_free),
        .jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free)};
    return files;
}

void open_files_free(struct open_files *files) {
    g_hash_table_unref(files->files);
    g_hash_table_unref(files->jobs);
    g_free(files->readers);
    g_free(files->last_link);
    g_free(files);
}

struct open_file *open_file_find(const struct core *core, const struct file_stat *file) {
    return g_hash_table_lookup(core->open_files->files, file);
}

struct open_file *open_file_add(struct core *core, const struct file_stat *file) {
    struct open_file *open = g_new0(struct open_file, 1);
    open->identity = *file;
    open->opened_at = core->clock.now;
    open->review_at = NEVER;
    g_hash_table_insert(core->open_files->files, &open->identity, open);
    return open;
}

/* The file that its writer had read just before it began this one, or NULL. */
static const struct file_stat *original_of(const struct core *core, const struct open_file *copy) {
    const struct file_stat *read = readers_last(core, copy);
    return read && readers_when(core, copy->process, read) <= copy->opened_at ? read : NULL;
}

void open_file_remove(struct core *core, struct open_file *file) {
    struct open_files *files = core->open_files;
    const struct file_stat *original = original_of(core, file);
    if (original)
        files->originals[files->original_count++ % ORIGINALS_KEPT] = (struct read){*original, core->clock.now};
    g_hash_table_steal(files->files, &file->identity);
}

int64_t open_files_last_copied(const struct core *core, const struct file_stat *file) {
    const struct open_files *files = core->open_files;
    GHashTableIter open;
    g_hash_table_iter_init(&open, files->files);
    for (void *copy; files->readers && g_hash_table_iter_next(&open, NULL, &copy);)
        if (original_of(core, copy) && same_file(original_of(core, copy), file))
            return core->clock.now;
    int64_t time = 0;
    for (size_t i = 0; i < MIN(files->original_count, ORIGINALS_KEPT); i++)
        time = same_file(&files->originals[i].file, file) ? MAX(time, files->originals[i].time) : time;
    return time;
}

static int by_opening(const void *a, const void *b) {
    return compare_numbers(&(*(struct open_file *const *)a)->opened_at, &(*(struct open_file *const *)b)->opened_at);
}

GPtrArray *open_files_list(const struct core *core) {
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter files;
    g_hash_table_iter_init(&files, core->open_files->files);
    for (void *file; g_hash_table_iter_next(&files, NULL, &file);)
        g_ptr_array_add(list, file);
    g_ptr_array_sort(list, by_opening);
    return list;
}

size_t open_files_count(const struct core *core) {
    return g_hash_table_size(core->open_files->files);
}

const char *open_files_last_link(const struct core *core) {
    return core->open_files->last_link;
}

void open_files_note_link(struct core *core, const char *path) {
    g_free(core->open_files->last_link);
    core->open_files->last_link = g_strdup(path);
}

void readers_note(struct core *core, int64_t process, const struct file_stat *file) {
    struct open_files *files = core->open_files;
    if (process <= 0)
        return;
    files->readers = files->readers ? files->readers : g_new0(struct reading_process, READER_SLOTS);
    struct reading_process *reader = &files->readers[process % READER_SLOTS];
    if (reader->process != process)
        *reader = (struct reading_process){.process = process};
    memmove(reader->reads + 1, reader->reads, (READS_KEPT - 1) * sizeof *reader->reads);
    reader->reads[0] = (struct read){*file, core->clock.now};
}

static const struct read *reads_of(const struct core *core, int64_t process) {
    const struct reading_process *readers = core->open_files->readers;
    return process > 0 && readers && readers[process % READER_SLOTS].process == process
               ? readers[process % READER_SLOTS].reads
               : NULL;
}

int64_t readers_when(const struct core *core, int64_t process, const struct file_stat *file) {
    const struct read *reads = reads_of(core, process);
    for (size_t i = 0; reads && i < READS_KEPT; i++)
        if (same_file(&reads[i].file, file))
            return reads[i].time;
    return 0;
}

const struct file_stat *readers_last(const struct core *core, const struct open_file *written) {
    const struct read *reads = reads_of(core, written->process);
    for (size_t i = 0; reads && i < READS_KEPT; i++)
        if (reads[i].time && reads[i].time > written->opened_at - READ_LASTS &&
            !same_file(&reads[i].file, &written->identity))
            return &reads[i].file;
    return NULL;
}

void run_job_add(struct core *core, int64_t job, const char *command) {
    g_hash_table_insert(core->open_files->jobs, g_memdup2(&job, sizeof job), g_strdup(command));
}

bool run_job_has_succeeded(const struct core *core, int64_t job) {
    for (size_t i = 0; job && i < JOBS_KEPT; i++)
        if (core->open_files->succeeded[i] == job)
            return true;
    return false;
}

void run_job_remove(struct core *core, int64_t job, bool has_succeeded) {
    if (has_succeeded)
        core->open_files->succeeded[core->open_files->success_count++ % JOBS_KEPT] = job;
    g_hash_table_remove(core->open_files->jobs, &job);
}

const char *run_job_command(const struct core *core, int64_t job) {
    return job ? g_hash_table_lookup(core->open_files->jobs, &job) : NULL;
}
