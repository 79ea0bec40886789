#include "ingest/load/verdict.h"

#include "ingest/load/unfinished.h"

#include <inttypes.h>

static struct outcome outcome_of(const struct input *input, enum outcome_kind kind) {
    const struct job_input *job = input->job;
    return (struct outcome){
        .kind = kind, .id = job->id, .path = job->path, .modified = job->modified, .file_key = job->file_key};
}

static void exclude(struct load *load, struct input *input, enum outcome_kind kind, const char *reason) {
    *input->outcome = outcome_of(input, kind);
    input->outcome->reason = arena_strdup(&load->strings, reason);
    input->outcome->dialect = arena_strdup(&load->strings, input->pieces[0].reading.dialect);
    input->excluded = true;
}

static int64_t continued_number(const struct input *input) {
    return input->likeness.original ? input->likeness.original->number : input->job->previous_number;
}

void verdict_exclude_for(struct load *load, struct input *input, const struct reading *reading) {
    enum outcome_kind kind = reading->verdict == ERR_CUT         ? OUTCOME_INCOMPLETE
                             : reading->verdict == ERR_NO_FORMAT ? OUTCOME_IGNORED
                             : reading->verdict == ERR_BAD_DATA  ? OUTCOME_FAILED
                                                                 : OUTCOME_CHANGED;
    if (kind == OUTCOME_FAILED && reading->mends)
        kind = OUTCOME_MENDS;
    exclude(load, input, kind, reading->reason);
    input->outcome->continues = kind == OUTCOME_MENDS ? continued_number(input) : 0;
}

/* That the file changed explains any other failure, so it comes first. */
static const struct reading *first_failure(const struct input *input) {
    const struct reading *first = NULL;
    for (size_t i = 0; i <= input->piece_count; i++) {
        const struct reading *reading = i < input->piece_count ? &input->pieces[i].reading : &input->hashing;
        if (reading->verdict && (!first || reading->verdict == -ESTALE))
            first = reading;
    }
    return first;
}

static int64_t records_read(const struct input *input) {
    int64_t records = input->kind == OUTCOME_LOADED ? 0 : input_previous(input)->next_row_index;
    for (size_t i = 0; i < input->pieces_used; i++)
        records += input->pieces[i].reading.records;
    return records;
}

static void check_count(struct load *load, struct input *input, int64_t stated, const char *where) {
    int64_t records = records_read(input), blank_rows = 0;
    for (size_t i = 0; i < input->pieces_used; i++)
        blank_rows += input->pieces[i].reading.blank_rows;
    if (input->excluded || stated < 0 || stated == records || stated == records + blank_rows)
        return;
    g_autofree char *reason = g_strdup_printf("its %s states %" PRId64 " rows, but it has %" PRId64
                                              "; have it sent again, or release it as it is",
                                              where, stated, records);
    exclude(load, input, OUTCOME_INCOMPLETE, reason);
}

static bool would_empty(const struct input *input) {
    struct load_mark mark = {.size = input->digested.length};
    bool resumes = load_resumes(&mark, input->pieces[0].reading.dialect);
    return input->kind == OUTCOME_LOADED && records_read(input) == 0 &&
           (input->replaces_rows || (input->replaces_rows_if_new && !resumes));
}

bool verdict_exclude(struct load *load, struct input *input) {
    if (input->excluded)
        return false;
    const struct reading *failure = first_failure(input);
    if (failure) {
        verdict_exclude_for(load, input, failure);
    } else if (!input->job->as_is && !input->digested.sha256_matches) {
        exclude(load, input, OUTCOME_INCOMPLETE,
                "its SHA-256 is not the one in its marker; have both sent again, or release it as it is");
    } else if (!input->job->released && would_empty(input)) {
        exclude(load, input, OUTCOME_FAILED,
                "it has no records, and would take the rows of its earlier version out of the table; if that is "
                "meant, `landfs release` does it");
    } else if (!input->job->as_is && !input->job->growing && input->pieces_used > 0) {
        check_count(load, input, input->pieces[input->pieces_used - 1].reading.trailer_rows, "trailer");
        check_count(load, input, input->job->expected_rows, "marker");
    }
    return input->excluded;
}

static void report_tally(struct load *load, const struct tally *tally, struct outcome *outcome) {
    outcome->rows = tally->rows;
    outcome->rescued_rows = tally->rescued_rows;
    outcome->corrupt_rows = tally->corrupt_rows;
    outcome->dropped_rows = tally->dropped_rows;
    if (tally->corrupt_rows && load->options->exclude->len && load->options->mode != MODE_DROP_MALFORMED) {
        outcome->keep_source = true;
        outcome->reason = "`exclude` keeps its corrupt records out of the table, so clean-up will not delete it";
    }
    AUTO_BUF names = {0};
    for (guint i = 0; tally->rescued_columns && i < tally->rescued_columns->len; i++)
        buf_printf(&names, "%s%s", i ? "," : "", (const char *)tally->rescued_columns->pdata[i]);
    outcome->rescued_columns = names.len ? arena_strdup(&load->strings, buf_text(&names)) : NULL;
    if ((outcome->expectation_count = tally->expectation_count) > 0) {
        size_t size = tally->expectation_count * sizeof *tally->expectations;
        outcome->expectations = memcpy(arena_alloc(&load->strings, size), tally->expectations, size);
    }
}

void verdict_accept(struct load *load, struct input *input) {
    const struct load_mark *previous = input_previous(input);
    struct outcome *outcome = input->outcome;
    /* A growing file may have gained only a part of a record. */
    if (input->kind == OUTCOME_APPENDED && !input->likeness.repacked && input->digested.length == previous->size)
        input->kind = OUTCOME_DUPLICATE;
    *outcome = outcome_of(input, input->kind);
    if (input->kind == OUTCOME_APPENDED || input->kind == OUTCOME_DUPLICATE) {
        outcome->continues = continued_number(input);
        outcome->offset = input->likeness.repacked ? input->digested.length : previous->size;
    }
    if (input->kind == OUTCOME_DUPLICATE) {
        outcome->mark = *previous;
        outcome->mark.size = input->digested.length;
        outcome->mark.hash = input->digested.hash;
        return;
    }
    const struct reading *first = &input->pieces[0].reading;
    outcome->mark = (struct load_mark){.size = input->digested.length,
                                       .hash = input->digested.hash,
                                       .next_row_index = records_read(input),
                                       .header = first->header ? first->header : previous->header,
                                       .open_ended = first->open_ended};
    outcome->waives_line_end = first->open_ended && unfinished_is_waived_by(input->job, load->options);
    outcome->dialect = first->dialect;
    struct tally sum = {0};
    for (size_t i = 0; i < input->pieces_used; i++) {
        const struct reading *reading = &input->pieces[i].reading;
        tally_add(&sum, &reading->tally);
        outcome->keep_source |= reading->keep_source;
        outcome->reason = outcome->reason ? outcome->reason : reading->remark;
    }
    if (outcome->waives_line_end && !outcome->reason)
        outcome->reason = "it was released with no final line end, so this table's files need none from now on";
    report_tally(load, &sum, outcome);
    tally_clear(&sum);
}
