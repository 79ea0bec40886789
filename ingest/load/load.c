#include "ingest/load/load.h"

#include "ingest/load/containers.h"
#include "ingest/load/outcome.h"
#include "ingest/load/replan.h"
#include "ingest/load/thread_pool.h"
#include "ingest/load/whole_table.h"

static int check_partitions(const struct load *load, struct error *err) {
    const char *missing = load_layout(load)->missing_partition;
    for (size_t i = 0; missing && i < load->job->input_count; i++)
        if (load->outcomes[i].rows > 0)
            return error_set(err, ERR_SETTING,
                             "partitionBy names %s, but %s has no such column; correct the option, or declare the "
                             "column in schemaHints",
                             missing, load->outcomes[i].path);
    return 0;
}

static GPtrArray *data_files_of(const struct load *load) {
    GPtrArray *files = g_ptr_array_new();
    for (guint i = 0; i < load->tasks->len; i++)
        if (load_task(load, i)->output)
            g_ptr_array_extend(files, (GPtrArray *)output_files(load_task(load, i)->output), NULL, NULL);
    return files;
}

static struct delta_batch batch_of(const struct load *load, const GPtrArray *files) {
    const struct output_layout *layout = load_layout(load);
    return (struct delta_batch){
        .options = load->options,
        .schema = files->len ? layout->plan->schema : NULL,
        .partition_columns = (const char *const *)layout->partition_columns,
        .file_count = files->len,
        .files = (struct data_file *const *)files->pdata,
        .progress = load->host->side_work,
    };
}

static int read_inputs(struct load *load, struct error *err) {
    TRY(containers_unpack(load, err));
    TRY(replan_run(load, err));
    for (struct input *input = load->inputs; input < load->inputs + load->job->input_count; input++)
        if (!input->excluded)
            outcome_accept(load, input);
    return check_partitions(load, err);
}

int load_prepare(const struct job *job, const struct options *options, struct delta_table *table,
                 const struct load_host *host, struct load **prepared, struct error *err) {
    int displaces_rows = whole_table_is_displaced(job, options, table, err);
    TRY(displaces_rows);
    g_autoptr(Load) load = g_new(struct load, 1);
    *load = (struct load){
        .job = job,
        .options = options,
        .host = host,
        .committed = table && delta_schema(table) ? field_copy(delta_schema(table)) : NULL,
        .ingest_time = g_get_real_time(),
        .layouts = g_ptr_array_new_with_free_func((GDestroyNotify)layout_free),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    TRY(destination_open(&load->destination, options, table, err));
    TRY(rules_compile(options, &load->rules, err));
    work_divide(load);
    if (displaces_rows) {
        load->inputs->displaces_rows = true;
        TRY(delta_find_other_source(table, job->source_id, &load->inputs->other_source, err));
    }
    TRY(thread_pool_oversee(load, read_inputs, err));
    g_autoptr(GPtrArray) files = data_files_of(load);
    struct delta_batch batch = batch_of(load, files);
    TRY(whole_table_decide(load, &batch, err));
    *prepared = g_steal_pointer(&load);
    return 0;
}

struct outcome *load_outcomes(struct load *load) {
    return load->outcomes;
}

static GArray *entries_of(const struct load *load, const struct job *commit) {
    const struct job *job = load->job;
    GArray *entries = g_array_sized_new(false, false, sizeof(struct outcome), job->input_count + commit->removal_count);
    g_array_append_vals(entries, job->records, job->record_count);
    for (size_t i = 0; i < commit->removal_count; i++) {
        struct outcome removed = {.kind = OUTCOME_REMOVED, .id = commit->removals[i].id};
        g_array_append_val(entries, removed);
    }
    for (size_t i = 0; i < job->input_count; i++)
        if (!load->inputs[i].excluded && !outcome_is_void(&load->job->inputs[i], &load->outcomes[i]))
            g_array_append_val(entries, load->outcomes[i]);
    return entries;
}

static int secure_bad_records(const struct load *load, struct error *err) {
    struct store *store = load->destination.bad_records;
    if (!store || store_request_count(store) == 0)
        return 0;
    TRY(store_sync(store, err));
    return delta_note_bad_records(load->destination.table, store_location(store), err);
}

int load_commit(struct load *load, const struct job *commit, int64_t *refused_removal, struct error *err) {
    g_autoptr(GPtrArray) files = data_files_of(load);
    g_autoptr(GArray) entries = entries_of(load, commit);
    struct delta_batch batch = batch_of(load, files);
    batch.job = commit;
    batch.entry_count = entries->len;
    batch.entries = (const struct outcome *)entries->data;
    batch.refused_removal = refused_removal;
    batch.replaces_all = load->job->input_count > 0 && load->outcomes->kind == OUTCOME_LOADED &&
                         load->outcomes->effect == EFFECT_REPLACES_ALL;
    TRY(secure_bad_records(load, err));
    int rc = delta_commit(load->destination.table, &batch, err);
    load->published = !delta_commit_was_refused(rc);
    return rc;
}

void load_free(struct load *load) {
    if (!load)
        return;
    work_free(load);
    g_clear_pointer(&load->containers, containers_free);
    g_ptr_array_unref(load->layouts);
    g_clear_pointer(&load->rules, rules_free);
    field_free(load->committed);
    destination_close(&load->destination);
    arena_free(&load->arena);
    g_free(load);
}
