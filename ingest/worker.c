#include "ingest/worker.h"

#include "base/job.h"
#include "ingest/confinement.h"
#include "ingest/delta/change/draft.h"
#include "ingest/iceberg/iceberg.h"
#include "ingest/load/containers.h"
#include "ingest/load/prefetch.h"
#include "ingest/read/reader.h"
#include "ingest/remote/buckets.h"
#include "ingest/remote/catalog.h"
#include "ingest/schema/shape.h"
#include "ingest/store/bucket/bucket.h"

#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_OPEN_TABLES = 256, KEPT_HEAP = 256 << 20, LARGEST_FROM_HEAP = 32 << 20, TRIM_AFTER_MS = 100 };

/* A table stays open with the settings that it was opened with, since they hold its credentials. */
struct open_table {
    struct delta_table *table;
    struct options *options;
    char *settings;
    struct catalog_entry catalog;
    struct iceberg_upkeep iceberg;
};

struct worker_state {
    pthread_mutex_t channel_lock; /* a load's threads ask for files while its caller reports progress */
    struct load_host host;
    GHashTable *tables; /* location -> struct open_table */
    struct buckets buckets;
    struct confinement confinement;
    /* The prepared batch, and the JOB_LOAD that it lives on. */
    struct load *load;
    struct open_table *load_table;
    struct job load_job;
    struct arena load_memory;
    struct draft *draft; /* of a rebuild, or NULL */
};

int worker_check_options(const struct options *options, struct error *err) {
    struct reader *reader;
    struct rules *rules;
    TRY(reader_new(options, &reader, err));
    reader_free(reader);
    TRY(rules_compile(options, &rules, err));
    rules_free(rules);
    TRY(bucket_check_options(options, err));
    TRY(queue_check_options(options, err));
    TRY(catalog_check_options(options, err));
    TRY(iceberg_check_options(options, err));
    return delta_check_options(options, err);
}

static void close_table(void *pointer) {
    struct open_table *open = pointer;
    g_clear_pointer(&open->table, delta_close);
    iceberg_upkeep_clear(&open->iceberg);
    options_free(open->options);
    g_free(open->settings);
    g_free(open->catalog.schema_json);
    g_free(open);
}

static int open_table(struct worker_state *worker, const struct job *job, struct open_table **table,
                      struct error *err) {
    g_autofree char *settings = job_settings_key(job);
    struct open_table *open = g_hash_table_lookup(worker->tables, job->table);
    if (!open || !open->table || !g_str_equal(open->settings, settings)) {
        if (g_hash_table_size(worker->tables) >= MAX_OPEN_TABLES)
            g_hash_table_remove_all(worker->tables);
        open = g_new0(struct open_table, 1);
        open->settings = g_steal_pointer(&settings);
        g_hash_table_replace(worker->tables, g_strdup(job->table), open);
        TRY(options_parse(job->settings, job->setting_count, &open->options, err));
        TRY(delta_open(job->table, open->options, &open->table, err));
    }
    *table = open;
    return delta_refresh(open->table, err);
}

static int ask_for_file(struct worker_state *worker, enum reply_kind kind, size_t input, struct error *err) {
    pthread_mutex_lock(&worker->channel_lock);
    int rc = reply_send(WORKER_CHANNEL_FD, &(struct reply){.kind = kind, .input = (int64_t)input}, err);
    if (rc == 0)
        rc = channel_receive_fd(WORKER_CHANNEL_FD, err);
    pthread_mutex_unlock(&worker->channel_lock);
    return rc;
}

static int ask_for_input(void *worker, size_t input, struct error *err) {
    return ask_for_file(worker, REPLY_OPEN, input, err);
}

static int ask_for_unpacked(void *worker, size_t input, struct error *err) {
    return ask_for_file(worker, REPLY_OPEN_UNPACKED, input, err);
}

static int keep_unpacked(void *context, int fd, struct error *err) {
    struct worker_state *worker = context;
    pthread_mutex_lock(&worker->channel_lock);
    int rc = reply_send(WORKER_CHANNEL_FD, &(struct reply){.kind = REPLY_KEEP_UNPACKED}, err);
    if (rc == 0)
        rc = channel_send_fd(WORKER_CHANNEL_FD, fd, err);
    pthread_mutex_unlock(&worker->channel_lock);
    return rc;
}

/* With the keeper gone nothing can be committed, and a new keeper may be waiting to start. */
static void report_progress(void *context, int64_t bytes_done) {
    struct worker_state *worker = context;
    struct error err;
    pthread_mutex_lock(&worker->channel_lock);
    if (reply_send(WORKER_CHANNEL_FD, &(struct reply){.kind = REPLY_PROGRESS, .bytes_done = bytes_done}, &err) < 0)
        _exit(EXIT_FAILURE);
    pthread_mutex_unlock(&worker->channel_lock);
}

static int send_entries(void *context, const struct outcome *entries, size_t count, struct error *err) {
    (void)context;
    struct reply reply = {.kind = REPLY_ENTRIES, .outcome_count = count, .outcomes = (struct outcome *)entries};
    return reply_send(WORKER_CHANNEL_FD, &reply, err);
}

static void forget_load(struct worker_state *worker) {
    g_clear_pointer(&worker->load, load_free);
    arena_free(&worker->load_memory);
}

/* It is no part of a batch's bytes, but shows that the worker is alive. */
static bool report_side_work(void *worker, G_GNUC_UNUSED int64_t done, G_GNUC_UNUSED int64_t total) {
    static int64_t next;
    if (g_get_monotonic_time() >= next) {
        next = g_get_monotonic_time() + G_TIME_SPAN_SECOND / 10;
        report_progress(worker, 0);
    }
    return true;
}

static int describe_table(struct worker_state *worker, struct open_table *open, const struct job *job,
                          struct table_state *state, struct arena *memory, struct error *err) {
    TRY(delta_describe(open->table, job->source_id, state, memory, err));
    if (job->dry_run)
        return 0;
    const char *problem = catalog_update(&open->catalog, open->options, open->table, state->schema_json);
    const char *iceberg_problem =
        iceberg_after_commit(&open->iceberg, open->table, open->options, &worker->host.side_work);
    state->catalog_problem = problem ? problem : iceberg_problem;
    state->maintenance_due |= open->options->iceberg_catalog && state->schema_json;
    return 0;
}

static int sync_table(struct worker_state *worker, const struct job *job, struct reply *reply, struct arena *memory,
                      struct error *err) {
    struct open_table *open;
    TRY(open_table(worker, job, &open, err));
    struct table_state *state = &reply->table;
    TRY(delta_confirm(open->table, err));
    TRY(describe_table(worker, open, job, state, memory, err));
    if (job->audit)
        TRY(delta_find_overwritten(open->table, job, reply, memory, err));
    bool is_expected = state->exists && (!job->table_id || g_strcmp0(job->table_id, state->id) == 0);
    if (!is_expected || state->batch <= job->previous_batch)
        return 0;
    return delta_replay(open->table, job->source_id, job->previous_batch, send_entries, NULL, err);
}

static int read_inputs(struct worker_state *worker, struct delta_table *table, struct error *err) {
    const struct job *job = &worker->load_job;
    if (job->input_count > 0 && (job->inputs[0].stamp || job->archive)) {
        TRY(buckets_open(&worker->buckets, job, err));
        worker->host.bucket = job->archive ? worker->buckets.archive : worker->buckets.source;
        TRY(prefetch_start(worker->host.bucket, job, &worker->host.fetch, err));
    }
    int rc = load_prepare(job, worker->load_table->options, table, &worker->host, &worker->load, err);
    g_clear_pointer(&worker->host.fetch, prefetch_free);
    return rc;
}

static int check_draft(const struct worker_state *worker, struct error *err) {
    return worker->draft ? 0 : error_set(err, -ESTALE, "the worker was replaced on the way");
}

static int load_into_draft(struct worker_state *worker, struct reply *reply, struct error *err) {
    const struct job *job = &worker->load_job;
    struct open_table *open = worker->load_table;
    if (job->draft_step == DRAFT_BEGINS)
        return draft_new(open->table, job, &worker->host.side_work, &reply->input, &worker->draft, err);
    TRY(check_draft(worker, err));
    TRY(read_inputs(worker, job->dry_run ? NULL : draft_table(worker->draft, open->options), err));
    return job->dry_run ? 0 : load_commit(worker->load, job, &reply->input, err);
}

static int prepare(struct worker_state *worker, const struct job *job, struct reply *reply, struct arena *memory,
                   struct error *err) {
    worker->load_job = *job;
    worker->load_memory = *memory;
    *memory = (struct arena){0};
    TRY(open_table(worker, job, &worker->load_table, err));
    struct delta_table *table = worker->load_table->table;
    TRY(delta_check_expected(table, job, err));
    TRY(delta_check_writable(table, err));
    TRY(job->draft_step ? load_into_draft(worker, reply, err) : read_inputs(worker, table, err));
    reply->outcomes = worker->load ? load_outcomes(worker->load) : NULL;
    reply->outcome_count = job->input_count;
    return 0;
}

static int publish(struct worker_state *worker, const struct job *job, struct reply *reply, struct arena *memory,
                   struct error *err) {
    TRY(check_draft(worker, err));
    TRY(draft_publish(worker->draft, worker->load_table->table, job, &worker->host.side_work, &reply->input, err));
    return describe_table(worker, worker->load_table, job, &reply->table, memory, err);
}

static int commit(struct worker_state *worker, const struct job *job, struct reply *reply, struct arena *memory,
                  struct error *err) {
    if (!worker->load)
        return error_set(err, -ESTALE, "no batch is prepared");
    load_drift(worker->load, reply->drift, memory);
    TRY(load_commit(worker->load, job, &reply->input, err));
    return describe_table(worker, worker->load_table, job, &reply->table, memory, err);
}

static int maintain(struct worker_state *worker, const struct job *job, struct reply *reply, struct error *err) {
    struct open_table *open;
    TRY(open_table(worker, job, &open, err));
    bool skips = iceberg_only_catalog_is_due(&open->iceberg, open->table, open->options);
    int rc = skips ? 0 : delta_maintain(open->table, job->source_id, open->options, err);
    int iceberg_rc = iceberg_maintain(&open->iceberg, open->table, open->options, &open->iceberg.problem);
    if (iceberg_rc < 0)
        reply->table.catalog_problem = open->iceberg.problem.message;
    return rc < 0 || iceberg_rc == 0 ? rc : error_set(err, iceberg_rc, "%s", open->iceberg.problem.message);
}

static int check_settings(struct worker_state *worker, const struct job *job, struct reply *reply, struct arena *memory,
                          struct error *err) {
    struct open_table *open;
    g_autoptr(Load) load = NULL;
    TRY(open_table(worker, job, &open, err));
    TRY(load_prepare(job, open->options, open->table, &worker->host, &load, err));
    return delta_describe(open->table, job->source_id, &reply->table, memory, err);
}

static int confine(struct worker_state *worker, const struct job *job, struct error *err) {
    g_autoptr(Options) options = NULL;
    if (job->kind == JOB_LOAD)
        TRY(options_parse(job->settings, job->setting_count, &options, err));
    return confinement_admit(&worker->confinement, job, options ? options->bad_records_path : NULL, err);
}

static int perform(struct worker_state *worker, const struct job *job, struct reply *reply, struct arena *memory,
                   struct error *err) {
    if (job->kind != JOB_COMMIT)
        forget_load(worker);
    if (job->draft_step != DRAFT_GOES_ON)
        g_clear_pointer(&worker->draft, draft_free);
    TRY(confine(worker, job, err));
    if (!job->table)
        TRY(buckets_open(&worker->buckets, job, err));
    switch (job->kind) {
    case JOB_SYNC:
        return sync_table(worker, job, reply, memory, err);
    case JOB_LOAD:
        return prepare(worker, job, reply, memory, err);
    case JOB_COMMIT:
        return (job->draft_step ? publish : commit)(worker, job, reply, memory, err);
    case JOB_MAINTAIN:
        return maintain(worker, job, reply, err);
    case JOB_CHECK:
        return check_settings(worker, job, reply, memory, err);
    case JOB_LIST:
        return buckets_list(&worker->buckets, job, err);
    case JOB_RECEIVE:
        return buckets_receive(&worker->buckets, job, reply, memory, err);
    case JOB_ACKNOWLEDGE:
        return queue_acknowledge(worker->buckets.queue, err);
    case JOB_TAKE:
        return buckets_take(&worker->buckets, job, &worker->host, reply, memory, err);
    case JOB_SPLIT:
        worker->host.bucket = worker->buckets.source;
        return containers_split(job, &worker->host, reply, memory, err);
    case JOB_DISCARD:
        return 0;
    }
    return error_set(err, -EPROTO, "job %d is unknown", job->kind);
}

static int serve_one(struct worker_state *worker, struct error *err) {
    AUTO_ARENA memory = {0};
    struct job job;
    TRY(job_receive(WORKER_CHANNEL_FD, &job, &memory, err));
    struct reply reply = {.kind = REPLY_DONE};
    struct error job_error;
    reply.code = perform(worker, &job, &reply, &memory, &job_error);
    reply.message = reply.code < 0 ? job_error.message : reply.message;
    if (job.kind == JOB_COMMIT || reply.code < 0)
        g_clear_pointer(&worker->draft, draft_free);
    TRY(reply_send(WORKER_CHANNEL_FD, &reply, err));
    if (job.kind != JOB_LOAD) {
        forget_load(worker);
        /* The next table in line would only have to page the memory in again. */
        if (poll(&(struct pollfd){.fd = WORKER_CHANNEL_FD, .events = POLLIN}, 1, TRIM_AFTER_MS) == 0)
            malloc_trim(0);
    }
    return 0;
}

static void tune_process(void) {
    /* Buffers that are freed and wanted again within a job would otherwise be paged in anew each time. */
    mallopt(M_MMAP_THRESHOLD, LARGEST_FROM_HEAP);
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP);
    /* A lease is taken only to see whether a file is being written, and dropped at once. */
    signal(SIGIO, SIG_IGN);
    /* A partitioned table has many data files open. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int worker_serve(char *const *folders, struct error *err) {
    tune_process();
    struct worker_state worker = {
        .channel_lock = PTHREAD_MUTEX_INITIALIZER,
        .host = {&worker,
                 WORKER_SOURCE_FD,
                 ask_for_input,
                 report_progress,
                 NULL,
                 {report_side_work, &worker},
                 NULL,
                 keep_unpacked,
                 ask_for_unpacked},
        .tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_table),
        .confinement.folders = folders,
    };
    int rc;
    do
        rc = serve_one(&worker, err);
    while (rc == 0);
    forget_load(&worker);
    draft_free(worker.draft);
    g_hash_table_unref(worker.tables);
    buckets_close(&worker.buckets);
    confinement_free(&worker.confinement);
    return rc == -EPIPE ? 0 : rc;
}
