/* Hashes tell whether a file is the same as a load, or begins with it. Only the longest load that it begins with is
 * looked at further: the others are earlier parts of that one. If there is none, its records are searched for each
 * load's sample while it is read. */
#include "ingest/load/compare.h"

enum { HASHED_AT_ONCE = 64 << 20 };

void compare_relate(struct input *input, const struct load_mark *before) {
    const struct job_input *job = input->job;
    g_clear_pointer(&input->comparison, comparison_free);
    if (!before && job->related_count == 0)
        return;
    struct comparison *comparison = input->comparison = g_new0(struct comparison, 1);
    comparison->loads = g_new(struct related_load, job->related_count + 1);
    comparison->likenesses = g_new(enum likeness, job->related_count + 1);
    if (before) {
        comparison->loads[comparison->count++] = (struct related_load){.number = input->accepted_before->job->number,
                                                                       .mark = *before,
                                                                       .is_compared = true,
                                                                       .is_earlier_version = true};
        if (before->sample) {
            g_strlcpy(comparison->sample_before, before->sample, sizeof comparison->sample_before);
            comparison->loads->mark.sample = comparison->sample_before;
        }
    }
    for (size_t i = 0; i < job->related_count; i++)
        if (!before || !job->related[i].yields)
            comparison->loads[comparison->count++] = job->related[i];
    for (size_t i = 0; i < comparison->count; i++)
        comparison->likenesses[i] = LIKENESS_DIFFERENT;
}

/* The longest load found so far that some bytes begin with. */
struct prefix {
    const struct related_load *load;
    int64_t size;
};

/* Hashes some bytes, and stops wherever a load ends. */
struct prefix_walk {
    struct content_sink sink; /* first, so that a sink is its walk */
    struct comparison *comparison;
    struct digest *digest;
    struct prefix of_stored, of_content; /* by which of a load's two hashes it matched */
};

/* INT64_MAX if there is none. */
static int64_t next_stop(const struct prefix_walk *walk) {
    int64_t done = walk->digest->length, next = INT64_MAX;
    for (size_t i = 0; i < walk->comparison->count; i++) {
        const struct related_load *load = &walk->comparison->loads[i];
        if (load->is_compared && load->mark.size > done)
            next = MIN(next, load->mark.size);
        if (load->is_compared && load->mark.content_size > done)
            next = MIN(next, load->mark.content_size);
    }
    return next;
}

/* Of equal loads, the first one counts. */
static void look_at_stop(struct prefix_walk *walk) {
    int64_t size = walk->digest->length;
    struct content_hash hash = digest_hash(walk->digest);
    for (size_t i = walk->comparison->count; i-- > 0;) {
        const struct related_load *load = &walk->comparison->loads[i];
        if (load->is_compared && load->mark.size == size && hashes_equal(load->mark.hash, hash))
            walk->of_stored = (struct prefix){load, size};
        if (load->is_compared && load->mark.content_size == size && hashes_equal(load->mark.content_hash, hash))
            walk->of_content = (struct prefix){load, size};
    }
}

static int walk_stored(struct thread_context *thread, const struct input *input, const struct blob *blob,
                       struct prefix_walk *walk, struct error *err) {
    const struct related_load *first = walk->comparison->loads;
    /* If the version that it was appended to has been refused, the first load is another. */
    if (input->job->is_append && input->accepted_before == input->before && first->is_compared &&
        first->mark.size <= blob->size)
        digest_resume(walk->digest, &first->mark);
    if (walk->digest->length > 0)
        look_at_stop(walk);
    for (int64_t stop; (stop = next_stop(walk)) <= blob->size;) {
        TRY(digest_advance(walk->digest, blob, MIN(stop, walk->digest->length + HASHED_AT_ONCE), &thread->scratch,
                           err));
        atomic_fetch_add_explicit(&thread->load->steps_done, 1, memory_order_relaxed);
        if (walk->digest->length == stop)
            look_at_stop(walk);
    }
    return 0;
}

static void take_content(struct content_sink *sink, struct span bytes) {
    struct prefix_walk *walk = (struct prefix_walk *)sink;
    while (bytes.len > 0) {
        int64_t stop = next_stop(walk);
        size_t len = MIN(bytes.len, (size_t)(stop - walk->digest->length));
        digest_add(walk->digest, (struct span){bytes.data, len});
        bytes = (struct span){bytes.data + len, bytes.len - len};
        sink->has_enough = stop == INT64_MAX;
        if (walk->digest->length == stop)
            look_at_stop(walk);
    }
}

/* 1 if it is wrapped. `input->content` is then all of its content, or more than that of any load. */
static int walk_content(struct thread_context *thread, struct input *input, const struct blob *blob,
                        struct prefix *prefix, struct error *err) {
    struct digest digest = {0};
    digest_begin(&digest, false);
    struct prefix_walk walk = {.sink.take = take_content, .comparison = input->comparison, .digest = &digest};
    int wrapped = thread_unwrap(thread, input, blob, &walk.sink, err);
    thread->is_same_input = true;
    input->content = digest_end(&digest, NULL);
    *prefix = walk.of_content;
    return wrapped;
}

static void set_likeness(struct comparison *comparison, const struct related_load *load, enum likeness likeness) {
    comparison->likenesses[load - comparison->loads] = likeness;
}

/* Sets `begun_with`. Returns 1 if that is the whole file. */
static int find_beginning(struct thread_context *thread, struct input *input, const struct blob *blob,
                          struct error *err) {
    struct comparison *comparison = input->comparison;
    struct prefix_walk stored = {.comparison = comparison, .digest = &input->digest};
    TRY(walk_stored(thread, input, blob, &stored, err));
    struct prefix prefix = stored.of_content, unwrapped;
    /* A file that is still open is not unwrapped, and format 3 knew only the stored bytes. */
    bool is_stored_twin = stored.of_stored.load && stored.of_stored.size == blob->size;
    if (is_stored_twin || (input->job->growing && stored.of_stored.size > prefix.size)) {
        prefix = stored.of_stored;
    } else if (!input->job->growing) {
        int wrapped = walk_content(thread, input, blob, &unwrapped, err);
        TRY(wrapped);
        input->is_wrapped = wrapped;
        comparison->repacked = wrapped && unwrapped.load;
        prefix = comparison->repacked ? unwrapped : prefix;
    }
    comparison->begun_with = prefix.load;
    comparison->offset = prefix.size;
    return prefix.load && prefix.size == (comparison->repacked ? input->content.length : blob->size);
}

/* How it goes on from the load that it begins with. Only its reader can tell. */
static int measure_sequel(struct thread_context *thread, struct input *input, const struct blob *blob,
                          struct error *err) {
    const struct job_input *job = input->job;
    input->kind = OUTCOME_APPENDED;
    int rc = thread_begin(thread, input, blob, err);
    const struct read_facts *facts = thread->facts;
    if (rc == 0)
        return facts->appendable ? LIKENESS_EXTENDS : LIKENESS_SIMILAR;
    if (rc != ERR_BAD_DATA || !facts->continues_record)
        return rc;
    /* A log that is about to go will get no line end. */
    if (facts->completes_record || (job->as_is && !job->released))
        return LIKENESS_COMPLETES;
    if (job->growing || (thread->load->options->tail > 0 && !job->as_is))
        return error_set(err, ERR_CUT, "it goes on with a line that is already loaded, and has not ended it yet");
    return LIKENESS_SIMILAR;
}

static int sample_start(struct thread_context *thread, struct input *input, const struct blob *blob,
                        struct record_sample *sample, struct error *err) {
    input->kind = OUTCOME_LOADED;
    TRY(thread_begin(thread, input, blob, err));
    const struct column_batch *batch;
    int rc = 0;
    while (sample->count < SAMPLE_END && (rc = thread_next(thread, &batch, err)) > 0)
        record_sample_add(sample, batch, false);
    return MIN(rc, 0);
}

/* A log's writer may go on after the copy was made, so no hash of the log need be that of the copy. */
static int find_longer_log(struct thread_context *thread, struct input *input, const struct blob *blob,
                           struct error *err) {
    struct comparison *comparison = input->comparison;
    int64_t size = input->is_wrapped ? input->content.length : blob->size;
    struct record_sample own = {0};
    for (const struct related_load *log = comparison->loads; log < comparison->loads + comparison->count; log++) {
        bool may_repeat = log->is_tailed_log || (input->job->growing && log->is_earlier_version);
        if (!may_repeat || !log->is_compared || log->mark.content_size <= size)
            continue;
        if (own.count == 0)
            TRY(sample_start(thread, input, blob, &own, err));
        struct record_sample loaded = record_sample_read(log->mark.sample, log->mark.next_row_index);
        if (record_sample_starts_like(&own, &loaded)) {
            if (input->job->growing)
                return error_set(err, ERR_CUT, "so far it only repeats the start of an earlier load");
            set_likeness(comparison, log, LIKENESS_SAME);
            comparison->is_unproven = true;
            break;
        }
    }
    return 0;
}

static int measure(struct thread_context *thread, struct input *input, const struct blob *blob, struct error *err) {
    struct comparison *comparison = input->comparison;
    int is_same = find_beginning(thread, input, blob, err);
    TRY(is_same);
    if (is_same) {
        set_likeness(comparison, comparison->begun_with, LIKENESS_SAME);
        return 0;
    }
    TRY(find_longer_log(thread, input, blob, err));
    if (comparison->is_unproven || !comparison->begun_with)
        return 0;
    int likeness = measure_sequel(thread, input, blob, err);
    TRY(likeness);
    set_likeness(comparison, comparison->begun_with, likeness);
    return 0;
}

static struct ruling rule_on(const struct input *input, const enum likeness *likenesses) {
    return rule_decide(input->job->policy, input->comparison->loads, likenesses, input->comparison->count);
}

/* Hashing every record takes time, so a sample is looked for only if finding it would change the ruling. */
static void plan_search(struct input *input) {
    struct comparison *comparison = input->comparison;
    for (size_t i = 0; i < comparison->count; i++) {
        const char *sample = comparison->loads[i].mark.sample;
        if (!sample || !*sample || comparison->likenesses[i] != LIKENESS_DIFFERENT)
            continue;
        comparison->likenesses[i] = LIKENESS_SIMILAR;
        struct ruling if_found = rule_on(input, comparison->likenesses);
        comparison->likenesses[i] = LIKENESS_DIFFERENT;
        if (if_found.kind == comparison->ruling.kind)
            continue;
        if (!comparison->samples)
            comparison->samples = g_new0(struct record_sample, comparison->count);
        comparison->samples[i] = record_sample_read(sample, comparison->loads[i].mark.next_row_index);
    }
}

int compare_content(struct thread_context *thread, struct input *input, const struct blob *blob, struct error *err) {
    struct comparison *comparison = input->comparison;
    TRY(measure(thread, input, blob, err));
    comparison->ruling = rule_on(input, comparison->likenesses);
    enum ruling_kind kind = comparison->ruling.kind;
    input->kind = kind == RULING_DUPLICATE ? OUTCOME_DUPLICATE
                  : kind == RULING_REST    ? OUTCOME_APPENDED
                                           : OUTCOME_LOADED;
    if (kind == RULING_ASK)
        return error_set(err, ERR_UNDECIDED, UNDECIDED_REASON);
    if (kind == RULING_ADD || kind == RULING_REPLACE)
        plan_search(input);
    return kind == RULING_REST;
}

struct ruling compare_conclude(const struct input *input) {
    const struct comparison *comparison = input->comparison;
    if (!comparison || !comparison->samples)
        return comparison ? comparison->ruling : (struct ruling){RULING_ADD, NULL};
    g_autofree enum likeness *likenesses = g_memdup2(comparison->likenesses, comparison->count * sizeof *likenesses);
    for (size_t i = 0; i < comparison->count; i++) {
        struct sightings all = {0};
        int64_t records = 0;
        for (const struct piece *piece = input->pieces; piece < input->pieces + input->pieces_used; piece++) {
            if (piece->reading.sightings)
                sightings_join(&all, &piece->reading.sightings[i], records);
            records += piece->reading.records;
        }
        if (all.repeats_member || sightings_are_most(&all, &comparison->samples[i], records))
            likenesses[i] = LIKENESS_SIMILAR;
    }
    return rule_on(input, likenesses);
}
