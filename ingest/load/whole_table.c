#include "ingest/load/whole_table.h"

#include "ingest/load/outcome.h"

static bool is_snapshot(const struct job *job, const struct options *options) {
    return options->write_mode == WRITE_MODE_SNAPSHOT && job->input_count > 0;
}

int whole_table_is_displaced(const struct job *job, const struct options *options, struct delta_table *table,
                             struct error *err) {
    return table && is_snapshot(job, options) ? delta_has_rows(table, err) : 0;
}

/* Whether it is an earlier snapshot that has only been compressed or unpacked. */
static enum repacking repacking_of(const struct input *input) {
    enum repacking found = REPACKING_NONE;
    char sample[SAMPLE_TEXT_SIZE];
    const struct job_input *job = input->job;
    for (const struct related_load *load = job->related; load < job->related + job->related_count; load++)
        if (!job->released && load->repacking > found &&
            hashes_equal(load->mark.content_hash, outcome_mark(input, sample).content_hash))
            found = load->repacking;
    return found;
}

int whole_table_judge(const struct options *options, const struct input *input, struct error *err) {
    if (!input->displaces_rows || input->job->released || input->kind != OUTCOME_LOADED)
        return 0;
    if (input->other_source)
        return error_set(err, ERR_BAD_DATA,
                         "it would replace the rows of another source, %s, and writeMode=snapshot is for one; give "
                         "each its own table or, if this one is to take over, `landfs release` loads it",
                         input->other_source);
    int64_t rows = 0;
    for (size_t i = 0; i < input->pieces_used; i++)
        rows += input->pieces[i].reading.tally.rows;
    if (rows == 0)
        return error_set(err, ERR_BAD_DATA,
                         "it gives no rows, and would empty the table; if that is meant, `landfs release` does so");
    if (input->job->continues_path || dialect_is_remembered(input->pieces[0].reading.dialect))
        return error_set(err, ERR_BAD_DATA,
                         "it goes on from a file that is no longer there, so it may be only the end of a snapshot; "
                         "if it is a whole one, `landfs release` loads it");
    if (!options->sequence_by && !input->job->is_overtaken && repacking_of(input) == REPACKING_POSSIBLE)
        return error_set(err, ERR_BAD_DATA,
                         "it has the name and the content of an older snapshot, so it may be only that one, packed "
                         "another way; if it is to be the current one, `landfs release` loads it");
    return 0;
}

static void drop_rows(struct load *load, struct outcome *outcome) {
    for (guint i = 0; i < load->tasks->len; i++)
        output_free(g_steal_pointer(&load_task(load, i)->output), false);
    outcome->dropped_rows += outcome->rows;
    outcome->rows = outcome->rescued_rows = outcome->corrupt_rows = 0;
    outcome->rescued_columns = NULL;
    outcome->reason = "the table holds a later snapshot, so this one's rows were dropped";
}

int whole_table_decide(struct load *load, const struct delta_batch *batch, struct error *err) {
    struct outcome *outcome = load->outcomes;
    if (!is_snapshot(load->job, load->options) ||
        (outcome->kind != OUTCOME_LOADED && outcome->kind != OUTCOME_DUPLICATE))
        return 0;
    int order = 0;
    if (load->inputs->displaces_rows)
        TRY(delta_compare_sequences(load->destination.table, batch, &order, err));
    bool is_old = load->job->inputs->is_overtaken || (outcome->kind == OUTCOME_LOADED && load->inputs->displaces_rows &&
                                                      repacking_of(load->inputs) == REPACKING_SHOWN);
    if (order > 0 || (order == 0 && !is_old))
        outcome->effect = EFFECT_REPLACES_ALL;
    else if (outcome->kind == OUTCOME_LOADED)
        drop_rows(load, outcome);
    return 0;
}
