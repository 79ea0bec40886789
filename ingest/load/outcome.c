#include "ingest/load/outcome.h"

#include "ingest/load/compare.h"
#include "ingest/load/unfinished.h"
#include "ingest/load/whole_table.h"

#include <inttypes.h>

static struct outcome outcome_of(const struct input *input, enum outcome_kind kind) {
    const struct job_input *job = input->job;
    return (struct outcome){.kind = kind,
                            .id = job->id,
                            .path = job->path,
                            .modified = job->modified,
                            .file_key = job->file_key,
                            .alias = job->alias};
}

/* That the file changed explains any other failure, so it comes first. */
static const struct piece_result *first_failure(const struct input *input) {
    const struct piece_result *first = NULL;
    for (size_t i = 0; i <= input->piece_count; i++) {
        const struct piece_result *reading = i < input->piece_count ? &input->pieces[i].reading : input->hashing;
        if (reading && reading->verdict && (!first || reading->verdict == -ESTALE))
            first = reading;
    }
    return first;
}

static int64_t records_read(const struct input *input) {
    int64_t records = input_records_loaded(input);
    for (size_t i = 0; i < input->pieces_used; i++)
        records += input->pieces[i].reading.records;
    return records;
}

/* `extra` is how many lines besides the rows the count includes. */
static int check_count(const struct input *input, int64_t stated, int64_t extra, const char *where, struct error *err) {
    int64_t records = records_read(input), blank_rows = 0;
    for (size_t i = 0; i < input->pieces_used; i++)
        blank_rows += input->pieces[i].reading.blank_rows;
    if (stated < 0 || stated - extra == records || stated - extra == records + blank_rows)
        return 0;
    bool may_count_edges = g_str_equal(where, "trailer") && !extra && stated > records && stated <= records + 2;
    if (may_count_edges)
        return error_set(err, ERR_CUT,
                         "its trailer states %" PRId64 " rows, but it has %" PRId64
                         "; have it sent again or, if the sender counts the header or the trailer too, set "
                         "trailerExtraLines=%" PRId64,
                         stated, records, stated - records);
    return error_set(err, ERR_CUT,
                     "its %s states %" PRId64 " rows, but it has %" PRId64
                     "; have it sent again, or release it as it is",
                     where, stated - extra, records);
}

static int check_least_rows(const struct input *input, int64_t least, struct error *err) {
    bool is_read = input->kind == OUTCOME_LOADED || input->kind == OUTCOME_APPENDED;
    if (!is_read || input->job->released || input->job->growing || records_read(input) >= least)
        return 0;
    return error_set(err, ERR_BAD_DATA,
                     "it has %" PRId64 " of the %" PRId64
                     " records that minRows asks for; have it sent again, or `landfs release` loads it as it is",
                     records_read(input), least);
}

/* A file may lack an excluded column, but then one of nearly that name is probably the one that was meant. */
static int check_exclusions(const struct input *input, struct error *err) {
    struct exclusion met;
    const struct job_input *job = input->job;
    for (size_t i = 0; (!job->released || job->checks_exclusions) && (met = input_exclusion(input, i)).name; i++)
        if (!met.has_matched && met.close_name[0])
            return error_set(err, ERR_BAD_DATA,
                             "`exclude` names %s, which it lacks, but it has %s, which would be stored; correct "
                             "`exclude` or, if that may be stored, %s",
                             met.name, met.close_name,
                             job->released ? "keep that name to the sections whose files have it"
                                           : "`landfs release` loads it as it is");
    return 0;
}

/* Fails as a reading does, if the input is to be excluded. */
static int judge(const struct options *options, const struct input *input, struct error *err) {
    const struct piece_result *failure = first_failure(input);
    if (failure)
        return error_set(err, failure->verdict, "%s", failure->reason);
    TRY(check_exclusions(input, err));
    if (!input->job->as_is && !input->digested.sha256_matches)
        return error_set(err, ERR_CUT, WRONG_SHA256);
    if (!input->job->as_is && !input->job->growing && input->pieces_used > 0) {
        TRY(check_count(input, input->pieces[input->pieces_used - 1].reading.trailer_rows,
                        MAX(options->trailer_extra_lines, 0), "trailer", err));
        TRY(check_count(input, input->job->expected_rows, 0, "marker", err));
    }
    TRY(check_least_rows(input, options->min_rows, err));
    TRY(whole_table_judge(options, input, err));
    return compare_conclude(input).kind == RULING_ASK ? error_set(err, ERR_UNDECIDED, UNDECIDED_REASON) : 0;
}

bool outcome_will_accept(const struct load *load, const struct input *input) {
    struct error ignored;
    return !input->excluded && !input->doomed && judge(load->options, input, &ignored) == 0;
}

enum outcome_kind outcome_kind_of(int verdict) {
    return verdict == ERR_CUT         ? OUTCOME_INCOMPLETE
           : verdict == ERR_NO_FORMAT ? OUTCOME_IGNORED
           : verdict == ERR_BAD_DATA  ? OUTCOME_FAILED
           : verdict == ERR_UNDECIDED ? OUTCOME_UNDECIDED
                                      : OUTCOME_CHANGED;
}

bool outcome_exclude(struct load *load, struct input *input) {
    struct error err;
    int rc = input->excluded ? 0 : judge(load->options, input, &err);
    if (rc == 0)
        return false;
    struct outcome *outcome = input->outcome;
    *outcome = outcome_of(input, outcome_kind_of(rc));
    outcome->reason = arena_strdup(&load->arena, err.message);
    const struct piece_result *failure = first_failure(input);
    outcome->blames_writer = failure && failure->is_cut_by_sign && unfinished_blames_writer(input->job, load->options);
    outcome->dialect = arena_strdup(&load->arena, input->pieces[0].reading.dialect);
    outcome->continues = rc == ERR_UNDECIDED ? compare_conclude(input).load->number : 0;
    input->excluded = true;
    return true;
}

static void report_tally(struct load *load, const struct row_counts *tally, struct outcome *outcome) {
    outcome->rows = tally->rows;
    outcome->rescued_rows = tally->rescued_rows;
    outcome->corrupt_rows = tally->corrupt_rows;
    outcome->dropped_rows = tally->dropped_rows;
    if (tally->corrupt_rows && load->options->exclude->len) {
        outcome->keep_source = true;
        outcome->reason = "`exclude` keeps its corrupt records out of the table, so clean-up will not delete it";
    }
    AUTO_BUF names = {0};
    for (guint i = 0; tally->rescued_columns && i < tally->rescued_columns->len; i++)
        buf_printf(&names, "%s%s", i ? "," : "", (const char *)tally->rescued_columns->pdata[i]);
    outcome->rescued_columns = names.len ? arena_strdup(&load->arena, buf_text(&names)) : NULL;
    if ((outcome->expectation_count = tally->expectation_count) > 0) {
        size_t size = tally->expectation_count * sizeof *tally->expectations;
        outcome->expectations = memcpy(arena_alloc(&load->arena, size), tally->expectations, size);
    }
}

/* A growing file may have gained only a part of a record. */
static enum outcome_kind kind_of(const struct input *input) {
    bool gained_nothing = input->kind == OUTCOME_APPENDED && !input->comparison->repacked &&
                          input->digested.length == input->comparison->offset;
    return gained_nothing ? OUTCOME_DUPLICATE : input->kind;
}

static void write_sample(const struct input *input, char text[static SAMPLE_TEXT_SIZE]) {
    struct record_sample sample = record_sample_read(
        input->kind == OUTCOME_APPENDED ? input_continued(input)->mark.sample : NULL, input_records_loaded(input));
    for (size_t i = 0; i < input->pieces_used; i++)
        record_sample_join(&sample, &input->pieces[i].reading.sample);
    record_sample_write(&sample, text);
}

struct load_mark outcome_mark(const struct input *input, char sample[static SAMPLE_TEXT_SIZE]) {
    const struct piece_result *first = &input->pieces[0].reading;
    enum outcome_kind kind = kind_of(input);
    struct load_mark mark;
    if (kind == OUTCOME_DUPLICATE) {
        mark = input_continued(input)->mark;
    } else {
        write_sample(input, sample);
        mark = (struct load_mark){.next_row_index = records_read(input),
                                  .header = first->header ? first->header : input_remembered_header(input),
                                  .open_ended = first->open_ended,
                                  .sample = kind == OUTCOME_ADOPTED ? NULL : sample};
    }
    mark.size = input->digested.length;
    mark.hash = input->digested.hash;
    if (kind != OUTCOME_DUPLICATE || input->comparison->is_unproven) {
        const struct file_digest *content = input->is_wrapped ? &input->content : &input->digested;
        mark.content_size = content->length;
        mark.content_hash = content->hash;
    }
    mark.hasher_state = hashes_equal(mark.hash, mark.content_hash) ? input->hasher_state : NULL;
    return mark;
}

void outcome_accept(struct load *load, struct input *input) {
    const struct piece_result *first = &input->pieces[0].reading;
    struct ruling ruling = compare_conclude(input);
    struct outcome *outcome = input->outcome;
    char sample[SAMPLE_TEXT_SIZE];
    *outcome = outcome_of(input, kind_of(input));
    outcome->mark = outcome_mark(input, sample);
    outcome->mark.sample = arena_strdup(&load->arena, outcome->mark.sample);
    if (outcome->kind == OUTCOME_APPENDED || outcome->kind == OUTCOME_DUPLICATE) {
        bool has_offset = outcome->kind == OUTCOME_APPENDED && !input->comparison->repacked;
        outcome->continues = ruling.load->number;
        outcome->offset = has_offset ? input->comparison->offset : outcome->mark.size;
    } else if (outcome->kind == OUTCOME_LOADED) {
        outcome->continues = input->job->resumes;
        outcome->replaces = ruling.kind == RULING_REPLACE ? ruling.load->number : 0;
    }
    if (outcome->kind == OUTCOME_DUPLICATE) {
        outcome->keep_source = input->comparison->is_unproven;
        return;
    }
    outcome->waives_line_end = first->open_ended && unfinished_is_waived_by(input->job, load->options);
    outcome->dialect = first->dialect;
    outcome->effect = load->options->write_mode == WRITE_MODE_MERGE ? EFFECT_MERGES : EFFECT_ADDS;
    struct row_counts sum = {0};
    for (size_t i = 0; i < input->pieces_used; i++) {
        const struct piece_result *reading = &input->pieces[i].reading;
        row_counts_add(&sum, &reading->tally);
        outcome->keep_source |= reading->keep_source;
        outcome->reason = outcome->reason ? outcome->reason : reading->remark;
    }
    if (outcome->waives_line_end && !outcome->reason)
        outcome->reason = "it was released with no final line end, so this table's files need none from now on";
    report_tally(load, &sum, outcome);
    row_counts_clear(&sum);
}
