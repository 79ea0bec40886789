#include "ingest/load/work.h"

#include <sched.h>

enum {
    COST_OF_A_FILE = 4096, /* in bytes that could be loaded in the same time */
    MIN_PIECE = 1 << 20,
    LARGEST_PIECE = 48 << 20,
    LARGEST_PARTITIONED_PIECE = 256 << 20,
    PIECES_PER_THREAD = 3, /* of an input that nothing follows */
    MIN_PIECES = 12,
};

static int64_t count_threads(const struct options *options) {
    cpu_set_t usable;
    if (options->threads > 0)
        return options->threads;
    return sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : (int64_t)g_get_num_processors();
}

static int64_t cost_of(const struct job_input *input) {
    return input->size + COST_OF_A_FILE;
}

/* Each task makes a data file, or one per partition, so they are as large as they can be while the threads still end
 * together: that is, while the work that comes `after` can keep the others busy. */
static int64_t task_size(const struct load *load, const struct job_input *input, int64_t after) {
    int64_t threads = load->threads, pieces = MAX(MIN_PIECES, PIECES_PER_THREAD * threads);
    if (load->options->piece_size > 0)
        return load->options->piece_size;
    if (load->destination.partition_columns[0])
        return CLAMP(load->cost / threads + 1, 8 * MIN_PIECE, LARGEST_PARTITIONED_PIECE);
    int64_t least = MAX(input->size / pieces, load->cost / pieces / 2) + 1;
    return CLAMP(MAX(after / (threads + 1), least), MIN_PIECE, LARGEST_PIECE);
}

static size_t count_pieces(const struct job_input *input, int64_t piece_size) {
    if (input->growing || input->adopt)
        return 1;
    return MAX(1, (input->size + piece_size / 2) / piece_size);
}

static void add_task(struct load *load, struct load_task task) {
    g_array_append_val(load->tasks, task);
}

static void add_large_input(struct load *load, struct input *input) {
    input->hashing = g_new0(struct piece_result, 1);
    for (size_t i = 0; i < input->piece_count; i++) {
        add_task(load, (struct load_task){.pieces = &input->pieces[i], .piece_count = 1});
        if (i == 0)
            add_task(load, (struct load_task){.hashed = input});
    }
}

static void make_tasks(struct load *load) {
    int64_t room = 0, after = load->cost;
    for (size_t i = 0; i < load->job->input_count; i++) {
        struct input *input = &load->inputs[i];
        int64_t cost = cost_of(input->job);
        after -= cost;
        if (input->piece_count > 1) {
            add_large_input(load, input);
            room = 0;
            continue;
        }
        if (room < cost / 2) {
            add_task(load, (struct load_task){.pieces = input->pieces});
            room = task_size(load, input->job, after);
        }
        load_task(load, load->tasks->len - 1)->piece_count++;
        room -= cost;
    }
}

void work_divide(struct load *load) {
    const struct job *job = load->job;
    load->threads = count_threads(load->options);
    load->inputs = arena_alloc(&load->arena, job->input_count * sizeof *load->inputs);
    load->outcomes = arena_alloc(&load->arena, job->input_count * sizeof *load->outcomes);
    for (size_t i = 0; i < job->input_count; i++)
        load->cost += cost_of(&job->inputs[i]);
    int64_t after = load->cost;
    for (size_t i = 0; i < job->input_count; i++) {
        after -= cost_of(&job->inputs[i]);
        load->inputs[i].piece_count = count_pieces(&job->inputs[i], task_size(load, &job->inputs[i], after));
        load->piece_count += load->inputs[i].piece_count;
    }
    struct piece *piece = load->pieces = arena_alloc(&load->arena, load->piece_count * sizeof *piece);
    for (size_t i = 0; i < job->input_count; i++) {
        struct input *input = &load->inputs[i];
        input->job = &job->inputs[i];
        input->outcome = &load->outcomes[i];
        input->number = i;
        input->pieces = piece;
        if (input->job->follows >= 0 && (size_t)input->job->follows < i) {
            input->before = &load->inputs[input->job->follows];
            input->before->is_followed = true;
        }
        for (size_t number = 0; number < input->piece_count; number++)
            *piece++ = (struct piece){.input = input, .number = number};
    }
    load->tasks = g_array_new(false, false, sizeof(struct load_task));
    make_tasks(load);
}

void comparison_free(struct comparison *comparison) {
    if (!comparison)
        return;
    g_free(comparison->loads);
    g_free(comparison->likenesses);
    g_free(comparison->samples);
    g_free(comparison);
}

void reading_clear(struct piece_result *reading) {
    g_free(reading->sightings);
    g_free(reading->reason);
    g_free(reading->dialect);
    g_free(reading->header);
    g_free(reading->remark);
    g_free(reading->exclusions);
    row_counts_clear(&reading->tally);
    *reading = (struct piece_result){.trailer_rows = -1};
}

struct exclusion input_exclusion(const struct input *input, size_t place) {
    struct exclusion sum = {0};
    for (size_t i = 0; i < input->pieces_used; i++) {
        const struct exclusion *list = input->pieces[i].reading.exclusions;
        if (list && !sum.has_matched && (list[place].has_matched || !sum.close_name[0]))
            sum = list[place];
    }
    return sum;
}

int reading_judge(struct piece_result *reading, const struct input *input, int rc, const struct error *err) {
    bool is_local = !input->job->stamp;
    bool is_cut_by_sign = rc == ERR_OPEN_LINE;
    if (is_cut_by_sign)
        rc = ERR_CUT;
    else if (rc == -ENOENT)
        rc = -ESTALE;
    else if (is_local && (rc == -EIO || rc == -EACCES || rc == -EPERM || rc == -EUCLEAN))
        rc = ERR_BAD_DATA;
    if (rc != ERR_BAD_DATA && rc != ERR_CUT && rc != ERR_NO_FORMAT && rc != ERR_UNDECIDED && rc != -ESTALE)
        return MIN(rc, 0);
    g_free(reading->reason);
    reading->reason = g_strdup(err->message);
    reading->verdict = rc;
    reading->is_cut_by_sign = is_cut_by_sign;
    return 0;
}

void work_free(struct load *load) {
    if (!load->tasks)
        return;
    for (guint i = 0; i < load->tasks->len; i++) {
        struct load_task *task = load_task(load, i);
        output_free(task->output, load->published);
        g_clear_pointer(&task->evidence, inference_free);
    }
    g_array_unref(load->tasks);
    for (size_t i = 0; i < load->piece_count; i++)
        reading_clear(&load->pieces[i].reading);
    for (size_t i = 0; i < load->job->input_count; i++) {
        digest_clear(&load->inputs[i].digest);
        g_free(load->inputs[i].hasher_state);
        g_free(load->inputs[i].other_source);
        comparison_free(load->inputs[i].comparison);
        if (load->inputs[i].hashing)
            reading_clear(load->inputs[i].hashing);
        g_free(load->inputs[i].hashing);
    }
}
