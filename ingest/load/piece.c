/* P1. The first piece of an input tells a duplicate or an append from new content, and whether the file can be split.
 * P2. A later piece starts at a guess. It counts only if the guess is where the piece before it ended; else it is read
 *     again from there.
 * P3. Every piece that is run is settled, and every first piece announced, whatever goes wrong: others wait for that.
 * P4. An input is not begun until the version that it follows has been read and hashed to its end.
 */
#include "ingest/load/piece.h"

#include "ingest/load/compare.h"
#include "ingest/load/containers.h"
#include "ingest/load/outcome.h"
#include "ingest/load/unfinished.h"

enum { NEAR_THE_END = 1 << 20 };

struct piece_pass {
    struct thread_context *thread;
    struct load_task *task;
    struct piece *piece;
    struct input *input;
    struct inference *evidence; /* this piece's alone, since a file that fails must leave none */
    int write_fault;
    guint member;     /* a hash of the name of the one that the last batch came from */
    int64_t credited; /* bytes counted as progress */
};

static void wait_until(struct load *load, const bool *flag) {
    pthread_mutex_lock(&load->lock);
    while (!*flag)
        pthread_cond_wait(&load->changed, &load->lock);
    pthread_mutex_unlock(&load->lock);
}

static void raise_flag(struct load *load, const struct input *input, bool *flag) {
    if (input->piece_count == 1 && !input->is_followed) {
        *flag = true;
        return;
    }
    pthread_mutex_lock(&load->lock);
    *flag = true;
    pthread_cond_broadcast(&load->changed);
    pthread_mutex_unlock(&load->lock);
}

static int64_t first_new_byte(const struct input *input) {
    return input->kind == OUTCOME_APPENDED && !input->comparison->repacked ? input->comparison->offset : 0;
}

static int64_t piece_boundary(const struct input *input, size_t number) {
    int64_t first = first_new_byte(input), share = (input->job->size - first) / (int64_t)input->pieces_used;
    return number == input->pieces_used ? input->job->size : first + share * (int64_t)number;
}

static int64_t records_before(void *context) {
    const struct piece_pass *pass = context;
    const struct piece *previous = pass->piece - 1;
    wait_until(pass->thread->load, &previous->settled);
    return previous->records_before + previous->reading.records;
}

static void credit_progress(struct piece_pass *pass, int64_t bytes) {
    bytes = MIN(bytes, pass->input->job->size / (int64_t)MAX(pass->input->pieces_used, 1));
    if (bytes <= pass->credited)
        return;
    atomic_fetch_add_explicit(&pass->thread->load->bytes_done, bytes - pass->credited, memory_order_relaxed);
    pass->credited = bytes;
}

static int take_batch(struct piece_pass *pass, const struct column_batch *batch, struct error *err) {
    struct thread_context *thread = pass->thread;
    struct load_task *task = pass->task;
    struct piece_result *reading = &pass->piece->reading;
    if (!pass->evidence && !task->evidence) {
        int64_t earlier = input_records_loaded(pass->input);
        struct shaped shaped;
        int rc = thread_convert(thread, batch, earlier + reading->records, &shaped, &reading->tally, err);
        TRY(rc);
        if (rc != SHAPE_OUTGROWN) {
            if (!task->output)
                task->output =
                    output_new(thread->layout, (struct row_shift){pass->piece->number ? records_before : NULL, pass});
            reading->wrote_rows = true;
            rc = output_append(task->output, &shaped, err);
            pass->write_fault = rc == ERR_BAD_DATA ? 0 : rc;
            return rc;
        }
    }
    if (!pass->evidence)
        pass->evidence = inference_resume(thread->load->rules, thread->layout->plan);
    return inference_add(pass->evidence, &thread->origin, batch, err);
}

/* A member is a file in its own right, so one that comes again counts however small a share of the archive it is. */
static void sample_member(struct piece_pass *pass, const char *name, const struct column_batch *batch) {
    const struct comparison *comparison = pass->input->comparison;
    struct piece_result *reading = &pass->piece->reading;
    guint previous = pass->member;
    pass->member = g_str_hash(name);
    if (pass->member == previous || (reading->sample.member_count == SAMPLED_MEMBERS && !reading->sightings))
        return;
    uint32_t member = record_sample_hash_member(name, batch);
    record_sample_add_member(&reading->sample, member);
    for (size_t i = 0; reading->sightings && i < comparison->count; i++)
        reading->sightings[i].repeats_member |= record_sample_has_member(&comparison->samples[i], member);
}

static void sample_batch(struct piece_pass *pass, const struct column_batch *batch) {
    const struct read_facts *facts = pass->thread->facts;
    const struct comparison *comparison = pass->input->comparison;
    struct piece_result *reading = &pass->piece->reading;
    bool may_be_last = !facts->appendable || facts->end > pass->input->job->size - NEAR_THE_END;
    record_sample_add(&reading->sample, batch, may_be_last);
    bool searches = comparison && comparison->samples;
    if (searches && !reading->sightings)
        reading->sightings = g_new0(struct sightings, comparison->count);
    if (facts->member)
        sample_member(pass, facts->member, batch);
    if (!searches)
        return;
    record_samples_search(comparison->samples, reading->sightings, comparison->count, batch, reading->records);
    if (pass->piece->number > 0)
        return;
    record_samples_search_widened(comparison->samples, reading->sightings, comparison->count, batch, reading->records);
    record_samples_search_narrowed(comparison->samples, reading->sightings, comparison->count, batch, reading->records);
}

static int read_records(struct piece_pass *pass, struct error *err) {
    struct thread_context *thread = pass->thread;
    struct piece_result *reading = &pass->piece->reading;
    const struct read_facts *facts = thread->facts;
    const struct column_batch *batch;
    int rc = 0;
    while (!pass->input->doomed && !thread->load->broken && (rc = thread_next(thread, &batch, err)) > 0) {
        sample_batch(pass, batch);
        if ((rc = take_batch(pass, batch, err)) < 0)
            break;
        reading->records += (int64_t)batch->root->length;
        credit_progress(pass, facts->end - facts->begin);
    }
    reading->opened = true;
    reading->begin = facts->begin;
    reading->end = facts->end;
    reading->trailer_rows = facts->trailer_rows;
    reading->blank_rows = facts->blank_rows;
    reading->keep_source = facts->keep_source;
    reading->open_ended = facts->open_ended;
    reading->dialect = g_strdup(facts->dialect);
    reading->header = g_strdup(facts->header);
    reading->remark = g_strdup(facts->remark);
    reading->late_evidence = thread->late_evidence;
    reading->exclusions = projector_exclusions(thread->projector);
    return MIN(rc, 0);
}

static int finish_digest(struct thread_context *thread, struct input *input, const struct blob *blob, int64_t length,
                         struct error *err) {
    if (input->digest.length > length)
        digest_begin(&input->digest, input->job->expected_sha256 != NULL);
    /* In steps, so that hashing a huge file is not taken for a hang. */
    while (input->digest.length < length) {
        TRY(digest_advance(&input->digest, blob, MIN(length, input->digest.length + (64 << 20)), &thread->scratch,
                           err));
        atomic_fetch_add_explicit(&thread->load->steps_done, 1, memory_order_relaxed);
    }
    g_free(input->hasher_state);
    /* The state holds the file's last bytes as they are. */
    input->hasher_state = thread->load->options->exclude->len ? NULL : digest_save(&input->digest);
    input->digested = digest_end(&input->digest, input->job->expected_sha256);
    return 0;
}

/* Settles its kind and, if it has records to load, opens the reader. */
static int open_first(struct thread_context *thread, struct input *input, struct blob *blob, struct error *err) {
    const struct job_input *job = input->job;
    digest_begin(&input->digest, job->expected_sha256 != NULL);
    input->kind = job->adopt ? OUTCOME_ADOPTED : OUTCOME_LOADED;
    input->is_wrapped = false;
    int is_open = input->comparison && !job->adopt ? compare_content(thread, input, blob, err) : 0;
    TRY(is_open);
    if (input->kind == OUTCOME_DUPLICATE || input->kind == OUTCOME_ADOPTED)
        return 0;
    /* The hash of a growing file stops at its last whole record, which is short of what is read. */
    if (input->piece_count == 1 && !job->growing)
        digest_follow(&input->digest, blob);
    if (is_open)
        return 0;
    int rc = thread_begin(thread, input, blob, err);
    struct load_mark last = input_path_mark(input);
    /* The end of a cut record often has no shape of a row, but the cut is the cause to name. */
    if (rc == ERR_BAD_DATA && job->continues_path)
        TRY(unfinished_refuse_rest(job, &last, thread->load->options, thread->facts, err));
    TRY(rc);
    if (input->comparison && input->comparison->ruling.kind == RULING_OVERWRITE)
        return error_set(err, ERR_BAD_DATA,
                         "other content was loaded from this path before, and allowOverwrites is false; give it a new "
                         "name, or set allowOverwrites=true and retry it");
    if (input->comparison && input->comparison->begun_with)
        return 0;
    return unfinished_refuse_rest(job, &last, thread->load->options, thread->facts, err);
}

static int read_first(struct piece_pass *pass, struct blob *blob, struct error *err) {
    struct thread_context *thread = pass->thread;
    struct input *input = pass->input;
    const struct job_input *job = input->job;
    int rc = open_first(thread, input, blob, err);
    thread->is_same_input = false;
    TRY(rc);
    if (input->kind == OUTCOME_DUPLICATE || input->kind == OUTCOME_ADOPTED)
        return finish_digest(thread, input, blob, job->size, err);
    int64_t fresh = job->size - first_new_byte(input);
    size_t worth = (size_t)((double)input->piece_count * (double)fresh / (double)MAX(job->size, 1) + 0.5);
    if (thread->facts->slow_to_select)
        worth = MIN(worth, (size_t)thread->load->threads);
    input->pieces_used = thread->facts->splittable ? MAX(worth, 1) : 1;
    raise_flag(thread->load, input, &input->announced);

    if (input->pieces_used > 1)
        TRY(reader_select(thread->reader, first_new_byte(input), piece_boundary(input, 1), true, err));
    TRY(read_records(pass, err));
    if ((input->is_wrapped = thread->facts->wrapped))
        input->content = thread_content(thread);
    if (input->piece_count > 1)
        return 0;
    return finish_digest(thread, input, blob, job->growing ? pass->piece->reading.end : job->size, err);
}

static int read_range(struct piece_pass *pass, const struct blob *blob, int64_t begin, bool exact, struct error *err) {
    TRY(thread_begin(pass->thread, pass->input, blob, err));
    int64_t end = piece_boundary(pass->input, pass->piece->number + 1);
    TRY(reader_select(pass->thread->reader, begin, MAX(begin, end), exact, err));
    return read_records(pass, err);
}

static int read_later(struct piece_pass *pass, const struct blob *blob, struct error *err) {
    struct piece *piece = pass->piece;
    const struct piece *previous = piece - 1;
    int rc = read_range(pass, blob, piece_boundary(pass->input, piece->number), false, err);
    piece->records_before = records_before(pass);
    if (pass->write_fault < 0 || pass->input->doomed)
        return pass->write_fault;
    if (piece->reading.opened && piece->reading.begin == previous->reading.end)
        return rc;
    output_free(g_steal_pointer(&pass->task->output), false);
    g_clear_pointer(&pass->evidence, inference_free);
    reading_clear(&piece->reading);
    return read_range(pass, blob, previous->reading.end, true, err);
}

static bool has_ended(const struct input *input) {
    for (size_t i = 0; i < input->piece_count; i++)
        if (!input->pieces[i].settled)
            return false;
    return input->piece_count == 1 || input->is_hashed;
}

/* False if the load broke down meanwhile. */
static bool relate(struct load *load, struct input *input) {
    const struct input *before = input->before;
    if (before) {
        pthread_mutex_lock(&load->lock);
        while (!has_ended(before) && !load->broken)
            pthread_cond_wait(&load->changed, &load->lock);
        pthread_mutex_unlock(&load->lock);
        if (load->broken)
            return false;
        input->accepted_before = outcome_will_accept(load, before) ? before : before->accepted_before;
    }
    char sample[SAMPLE_TEXT_SIZE];
    struct load_mark mark =
        input->accepted_before ? outcome_mark(input->accepted_before, sample) : (struct load_mark){0};
    compare_relate(input, input->accepted_before ? &mark : NULL);
    return true;
}

static int read_piece(struct piece_pass *pass, struct error *err) {
    struct thread_context *thread = pass->thread;
    struct input *input = pass->input;
    if (pass->piece->number > 0)
        wait_until(thread->load, &input->announced);
    else if (!relate(thread->load, input))
        return 0;
    if (input->excluded || input->doomed || (pass->piece->number > 0 && pass->piece->number >= input->pieces_used))
        return 0;
    struct source_file file;
    TRY(input_open(thread->load, input, &thread->file_bytes, &file, err));
    if (pass->piece->number == 0)
        input->ends_in_hole = file.ends_in_hole;
    int rc = pass->piece->number == 0 ? read_first(pass, &file.blob, err) : read_later(pass, &file.blob, err);
    /* If the file changed while it was read, report that instead of any error in its content. */
    struct error unsteady;
    if (input_file_close(&file, &unsteady) < 0 && pass->write_fault == 0)
        return error_set(err, -ESTALE, "%s", unsteady.message);
    return rc;
}

static void keep_evidence(struct piece_pass *pass) {
    struct piece_result *reading = &pass->piece->reading;
    reading->surveyed = pass->evidence && reading->verdict == 0;
    if (reading->surveyed && !pass->task->evidence)
        pass->task->evidence = g_steal_pointer(&pass->evidence);
    else if (reading->surveyed)
        inference_merge(pass->task->evidence, pass->evidence);
    g_clear_pointer(&pass->evidence, inference_free);
}

int piece_run(struct thread_context *thread, struct load_task *task, struct piece *piece, struct error *err) {
    struct input *input = piece->input;
    struct piece_pass pass = {.thread = thread, .task = task, .piece = piece, .input = input};
    reading_clear(&piece->reading);
    if (piece->number == 0)
        input->pieces_used = 0;
    int rc = read_piece(&pass, err);
    if (pass.write_fault == 0)
        rc = reading_judge(&piece->reading, input, rc, err);
    keep_evidence(&pass);
    if (rc < 0 || piece->reading.verdict)
        input->doomed = true;
    if (piece->number == 0 || piece->number < input->pieces_used)
        credit_progress(&pass, input->job->size);
    if (piece->number == 0)
        raise_flag(thread->load, input, &input->announced);
    raise_flag(thread->load, input, &piece->settled);

    bool is_last = piece == task->pieces + task->piece_count - 1;
    bool is_wanted = !task->evidence && !(input->piece_count > 1 && input->doomed);
    return rc == 0 && is_last && is_wanted && task->output ? output_finish(task->output, err) : rc;
}

static int hash_rest(struct thread_context *thread, struct input *input, struct error *err) {
    wait_until(thread->load, &input->announced);
    reading_clear(input->hashing);
    if (input->excluded || input->doomed || input->pieces_used == 0)
        return 0;
    struct source_file file;
    int rc = input_open(thread->load, input, NULL, &file, err);
    if (rc == 0) {
        rc = finish_digest(thread, input, &file.blob, input->job->size, err);
        int closed = input_file_close(&file, err);
        rc = closed < 0 ? closed : rc;
    }
    return reading_judge(input->hashing, input, rc, err);
}

int piece_hash_rest(struct thread_context *thread, struct input *input, struct error *err) {
    int rc = hash_rest(thread, input, err);
    raise_flag(thread->load, input, &input->is_hashed);
    return rc;
}
