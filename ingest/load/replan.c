/* When the rounds end:
 * R1. Every task's output holds exactly the rows of its inputs that are not excluded, and suits the last layout.
 * R2. The last layout owes nothing to an excluded input: a file that fails adds no column.
 * R3. An input is read again whenever the version that it follows is, so it is compared with what that one came to.
 * They end because each further round needs more evidence or one more exclusion, and both only grow between restarts.
 * A restart takes an exclusion, or a rise in a file's late evidence.
 */
#include "ingest/load/replan.h"

#include "ingest/load/containers.h"
#include "ingest/load/outcome.h"
#include "ingest/load/thread_context.h"
#include "ingest/load/thread_pool.h"

enum {
    SAMPLE_FILES = 16,
    SAMPLE_ROWS = 8192,       /* only one thread works meanwhile */
    WORTH_SAMPLING = 4 << 20, /* for a table that exists: anything smaller is as quickly read twice */
    MAX_ROUNDS = 200,
};

/* Reading a file's sample stops at either. */
struct sample_size {
    size_t batches, rows;
};
static const struct sample_size OF_FIRST_FILE = {8, 2048}, OF_LATER_FILE = {2, 256};

typedef struct inference Survey;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, inference_free)

static int plan_layout(struct load *load, const struct inference *inference, struct error *err) {
    struct schema_plan *plan;
    struct output_layout *layout;
    TRY(inference_plan(inference, &plan, err));
    TRY(layout_new(&load->destination, plan, &layout, err));
    g_ptr_array_add(load->layouts, layout);
    return 0;
}

static bool worth_sampling(const struct load *load, const struct input *input) {
    const struct job_input *job = input->job;
    bool is_new = job->related_count == 0 && !input->before;
    if (load->committed && load->options->decode)
        return false; /* a sample would run the command over the whole file */
    return !input->excluded && !job->adopt && is_new && job->size > (load->committed ? WORTH_SAMPLING : 0);
}

/* The number of rows taken. A file that cannot be read is left to the round, which says why. */
static size_t sample_input(struct thread_context *thread, struct input *input, struct sample_size most,
                           struct inference *inference) {
    struct load *load = thread->load;
    struct error ignored;
    struct source_file file;
    if (input_open(load, input, &thread->file_bytes, &file, &ignored) < 0)
        return 0;
    g_autoptr(Survey) evidence = inference_new(load->rules, load->committed);
    const struct column_batch *batch;
    struct sample_size taken = {0};
    int rc = thread_begin(thread, input, &file.blob, &ignored);
    while (rc >= 0 && taken.batches++ < most.batches && taken.rows < most.rows &&
           (rc = thread_next(thread, &batch, &ignored)) > 0) {
        rc = inference_add(evidence, &thread->origin, batch, &ignored);
        taken.rows += batch->root->length;
    }
    if (input_file_close(&file, &ignored) < 0 || rc < 0)
        return 0;
    inference_merge(inference, evidence);
    input->in_evidence = taken.rows > 0;
    return taken.rows;
}

/* A good first plan spares a second round. Each file is read knowing the columns of those before it. */
static int sample(struct load *load, struct inference *inference, struct error *err) {
    for (size_t i = 0; i < load->job->input_count; i++)
        load->inputs[i].in_evidence = false;
    TRY(plan_layout(load, inference, err));
    AUTO_THREAD_CONTEXT thread;
    TRY(thread_open(&thread, load, err));
    size_t files = 0, rows = 0;
    for (size_t i = 0; i < load->job->input_count && files < SAMPLE_FILES && rows < SAMPLE_ROWS; i++) {
        if (!worth_sampling(load, &load->inputs[i]))
            continue;
        files++;
        rows += sample_input(&thread, &load->inputs[i], rows ? OF_LATER_FILE : OF_FIRST_FILE, inference);
        TRY(plan_layout(load, inference, err));
        thread.layout = load_layout(load);
    }
    return 0;
}

static void reopen_task(struct load_task *task) {
    output_free(g_steal_pointer(&task->output), false);
    g_clear_pointer(&task->evidence, inference_free);
    task->layout = NULL;
    if (task->hashed)
        task->hashed->is_hashed = false;
    for (struct piece *piece = task->pieces; piece && piece < task->pieces + task->piece_count; piece++) {
        piece->settled = false;
        piece->input->is_reopened = true;
        piece->input->announced &= piece->number > 0;
    }
}

/* Pieces that were read in different rounds knew different columns, and may have taken the file differently. */
static bool pieces_disagree(const struct input *input) {
    const struct piece_result *first = &input->pieces[0].reading;
    for (size_t i = 1; !input->excluded && i < input->pieces_used; i++) {
        const struct piece_result *reading = &input->pieces[i].reading;
        if (g_strcmp0(reading->dialect, first->dialect) != 0 || g_strcmp0(reading->header, first->header) != 0)
            return true;
    }
    return false;
}

static bool is_still_good(const struct load *load, const struct load_task *task) {
    if (task->hashed)
        return task->hashed->announced;
    if (task->evidence || (task->pieces->input->piece_count > 1 && pieces_disagree(task->pieces->input)))
        return false;
    bool wrote_rows = false;
    for (const struct piece *piece = task->pieces; piece < task->pieces + task->piece_count; piece++) {
        const struct input *input = piece->input;
        if ((input->excluded && piece->reading.wrote_rows) || (input->before && input->before->is_reopened))
            return false;
        wrote_rows |= piece->reading.wrote_rows;
    }
    const struct output_layout *now = load_layout(load), *then = task->layout;
    return !wrote_rows || then == now ||
           (!then->missing_partition == !now->missing_partition && plan_keeps(now->plan, then->plan));
}

static size_t reopen_stale_tasks(struct load *load) {
    size_t reopened = 0;
    for (size_t i = 0; i < load->job->input_count; i++)
        load->inputs[i].is_reopened = false;
    for (guint i = 0; i < load->tasks->len; i++) {
        if (!is_still_good(load, load_task(load, i))) {
            reopen_task(load_task(load, i));
            reopened++;
        }
    }
    return reopened;
}

/* A piece whose start was a wrong guess has no verdict, so what it saw does not count. */
static bool take_late_evidence(struct load *load) {
    bool is_new = false;
    for (const struct piece *piece = load->pieces; piece < load->pieces + load->piece_count; piece++) {
        if (piece->reading.verdict == ERR_BAD_DATA && piece->reading.late_evidence > piece->input->late_evidence) {
            piece->input->late_evidence = piece->reading.late_evidence;
            is_new = true;
        }
    }
    return is_new;
}

/* No failure of the round is final, since a file may have been compared with one that was misread. */
static void reopen_all(struct load *load) {
    for (size_t i = 0; i < load->job->input_count; i++)
        load->inputs[i].doomed = load->inputs[i].excluded;
    for (guint i = 0; i < load->tasks->len; i++)
        reopen_task(load_task(load, i));
}

/* True if the inference now holds evidence of an excluded input. */
static bool exclude_failures(struct load *load) {
    bool tainted = false;
    for (size_t i = 0; i < load->piece_count; i++)
        load->pieces[i].input->in_evidence |= load->pieces[i].reading.surveyed;
    for (struct input *input = load->inputs; input < load->inputs + load->job->input_count; input++)
        tainted |= outcome_exclude(load, input) && input->in_evidence;
    return tainted;
}

static int add_evidence(struct load *load, struct inference *inference, struct error *err) {
    bool grew = false;
    for (guint i = 0; i < load->tasks->len; i++) {
        const struct load_task *task = load_task(load, i);
        if (task->evidence)
            inference_merge(inference, task->evidence);
        grew |= task->evidence != NULL;
    }
    return grew ? plan_layout(load, inference, err) : 0;
}

int replan_run(struct load *load, struct error *err) {
    g_autoptr(Survey) inference = inference_new(load->rules, load->committed);
    TRY(sample(load, inference, err));
    for (int round = 0; round < MAX_ROUNDS; round++) {
        TRY(thread_pool_run_round(load, err));
        bool starts_again = take_late_evidence(load);
        if (starts_again)
            reopen_all(load);
        if (starts_again || exclude_failures(load)) {
            inference_free(inference);
            inference = inference_new(load->rules, load->committed);
            TRY(sample(load, inference, err));
        } else {
            TRY(add_evidence(load, inference, err));
        }
        if (!starts_again && reopen_stale_tasks(load) == 0)
            return 0;
    }
    return error_set(err, -ELOOP, "the schema of this batch did not settle; set maxFilesPerTrigger lower");
}
