#include "ingest/load/work.h"

#include <sched.h>

enum {
    COST_OF_A_FILE = 4096, /* in bytes that could be loaded in the same time */
    LEAST_PIECE = 1 << 20,
    LARGEST_PIECE = 48 << 20,
    LARGEST_PARTITIONED_PIECE = 256 << 20,
    LEAST_TASKS = 12,
    TASKS_PER_THREAD = 3,
};

size_t work_threads(const struct options *options) {
    cpu_set_t usable;
    if (options->threads > 0)
        return options->threads;
    return sched_getaffinity(0, sizeof usable, &usable) == 0 ? (size_t)CPU_COUNT(&usable) : g_get_num_processors();
}

/* Enough tasks to even out the threads, but few, since each makes a data file, or one per partition. */
static int64_t choose_piece_size(const struct load *load) {
    if (load->options->piece_size > 0)
        return load->options->piece_size;
    int64_t cost = 0, threads = (int64_t)work_threads(load->options);
    for (size_t i = 0; i < load->job->input_count; i++)
        cost += load->job->inputs[i].size + COST_OF_A_FILE;
    if (load->destination.partition_columns[0])
        return CLAMP(cost / threads + 1, 8 * LEAST_PIECE, LARGEST_PARTITIONED_PIECE);
    return CLAMP(cost / MAX(LEAST_TASKS, TASKS_PER_THREAD * threads) + 1, LEAST_PIECE, LARGEST_PIECE);
}

static size_t count_pieces(const struct load *load, const struct job_input *input) {
    if (input->growing || input->adopt)
        return 1;
    return MAX(1, (input->size + load->piece_size / 2) / load->piece_size);
}

static void add_task(struct load *load, struct task task) {
    g_array_append_val(load->tasks, task);
}

static void add_large_input(struct load *load, struct input *input) {
    for (size_t i = 0; i < input->piece_count; i++) {
        add_task(load, (struct task){.pieces = &input->pieces[i], .piece_count = 1});
        if (i == 0)
            add_task(load, (struct task){.hashed = input});
    }
}

static void make_tasks(struct load *load) {
    int64_t room = 0;
    for (struct input *input = load->inputs; input < load->inputs + load->job->input_count; input++) {
        int64_t cost = input->job->size + COST_OF_A_FILE;
        if (input->piece_count > 1) {
            add_large_input(load, input);
            room = 0;
            continue;
        }
        if (room < cost / 2) {
            add_task(load, (struct task){.pieces = input->pieces});
            room = load->piece_size;
        }
        load_task(load, load->tasks->len - 1)->piece_count++;
        room -= cost;
    }
}

void work_divide(struct load *load) {
    const struct job *job = load->job;
    load->piece_size = choose_piece_size(load);
    load->inputs = g_new0(struct input, job->input_count);
    load->outcomes = g_new0(struct outcome, job->input_count);
    for (size_t i = 0; i < job->input_count; i++)
        load->piece_count += load->inputs[i].piece_count = count_pieces(load, &job->inputs[i]);
    struct piece *piece = load->pieces = g_new0(struct piece, load->piece_count);
    for (size_t i = 0; i < job->input_count; i++) {
        struct input *input = &load->inputs[i];
        input->job = &job->inputs[i];
        input->outcome = &load->outcomes[i];
        input->number = i;
        input->pieces = piece;
        for (size_t number = 0; number < input->piece_count; number++)
            *piece++ = (struct piece){.input = input, .number = number};
    }
    load->tasks = g_array_new(false, false, sizeof(struct task));
    make_tasks(load);
}

void reading_clear(struct reading *reading) {
    g_free(reading->reason);
    g_free(reading->dialect);
    g_free(reading->header);
    g_free(reading->remark);
    tally_clear(&reading->tally);
    *reading = (struct reading){.trailer_rows = -1};
}

int reading_judge(struct reading *reading, const struct input *input, int rc, const struct error *err) {
    bool is_local = !input->job->version;
    if (rc == -ENOENT)
        rc = -ESTALE;
    else if (is_local && (rc == -EIO || rc == -EACCES || rc == -EPERM || rc == -EUCLEAN))
        rc = ERR_BAD_DATA;
    if (rc != ERR_BAD_DATA && rc != ERR_CUT && rc != ERR_NO_FORMAT && rc != -ESTALE)
        return MIN(rc, 0);
    g_free(reading->reason);
    reading->reason = g_strdup(err->message);
    reading->verdict = rc;
    return 0;
}

void work_free(struct load *load) {
    if (!load->tasks)
        return;
    for (guint i = 0; i < load->tasks->len; i++) {
        struct task *task = load_task(load, i);
        output_free(task->output, load->published);
        g_clear_pointer(&task->evidence, survey_free);
    }
    g_array_unref(load->tasks);
    for (size_t i = 0; i < load->piece_count; i++)
        reading_clear(&load->pieces[i].reading);
    for (size_t i = 0; i < load->job->input_count; i++) {
        digest_clear(&load->inputs[i].digest);
        reading_clear(&load->inputs[i].hashing);
    }
    g_free(load->pieces);
    g_free(load->inputs);
    g_free(load->outcomes);
}
