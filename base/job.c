#include "base/job.h"

#include <xxhash.h>

void job_copy_settings(struct job *job, const GPtrArray *settings, struct arena *arena) {
    job->setting_count = settings->len;
    job->settings = arena_alloc(arena, settings->len * sizeof(char *));
    for (size_t i = 0; i < settings->len; i++)
        job->settings[i] = arena_strdup(arena, settings->pdata[i]);
}

char *job_settings_key(const struct job *job) {
    GString *key = g_string_new(NULL);
    for (size_t i = 0; i < job->setting_count; i++)
        g_string_append_printf(key, "%zu:%s", strlen(job->settings[i]), job->settings[i]);
    return g_string_free(key, false);
}

int64_t object_stamp(const char *path, const char *version) {
    return (int64_t)(XXH3_64bits_withSeed(version, strlen(version), XXH3_64bits(path, strlen(path))) >> 2) | INT64_C(1)
                                                                                                                 << 62;
}

static void wire_mark(struct wire *wire, struct load_mark *mark) {
    WIRE_VALUE(wire, mark->size);
    WIRE_VALUE(wire, mark->hash);
    WIRE_VALUE(wire, mark->next_row_index);
    wire_text(wire, &mark->header);
    wire_flag(wire, &mark->open_ended);
    WIRE_VALUE(wire, mark->content_size);
    WIRE_VALUE(wire, mark->content_hash);
    wire_text(wire, &mark->sample);
    wire_text(wire, &mark->hasher_state);
}

static void wire_related(struct wire *wire, struct related_load *load) {
    WIRE_VALUE(wire, load->number);
    wire_mark(wire, &load->mark);
    wire_flag(wire, &load->is_compared);
    wire_flag(wire, &load->is_earlier_version);
    wire_flag(wire, &load->is_retracted);
    wire_flag(wire, &load->is_tailed_log);
    wire_flag(wire, &load->is_snapshot);
    WIRE_VALUE(wire, load->repacking);
    wire_flag(wire, &load->yields);
}

static void wire_input(struct wire *wire, struct job_input *input) {
    wire_text(wire, &input->id);
    wire_text(wire, &input->row_id);
    wire_text(wire, &input->path);
    wire_text(wire, &input->location);
    wire_text(wire, &input->other_location);
    WIRE_VALUE(wire, input->stamp);
    WIRE_VALUE(wire, input->inode);
    WIRE_VALUE(wire, input->born);
    WIRE_VALUE(wire, input->size);
    WIRE_VALUE(wire, input->modified);
    WIRE_VALUE(wire, input->file_key);
    WIRE_VALUE(wire, input->number);
    WIRE_VALUE(wire, input->alias);
    WIRE_VALUE(wire, input->resumes);
    WIRE_VALUE(wire, input->policy);
    WIRE_VALUE(wire, input->follows);
    WIRE_ARRAY(wire, input->related, input->related_count, wire_related);
    wire_text(wire, &input->header);
    wire_flag(wire, &input->is_append);
    wire_flag(wire, &input->path_open_ended);
    wire_flag(wire, &input->may_resume);
    wire_flag(wire, &input->continues_path);
    wire_flag(wire, &input->as_is);
    wire_flag(wire, &input->released);
    wire_flag(wire, &input->checks_exclusions);
    wire_flag(wire, &input->line_end_waived);
    wire_flag(wire, &input->is_overtaken);
    wire_flag(wire, &input->is_only_a_look);
    wire_flag(wire, &input->growing);
    wire_flag(wire, &input->guarded);
    wire_flag(wire, &input->adopt);
    wire_text(wire, &input->writer);
    WIRE_VALUE(wire, input->expected_rows);
    wire_text(wire, &input->expected_sha256);
    wire_text(wire, &input->part);
    size_t containers = input->container != NULL;
    WIRE_ARRAY(wire, input->container, containers, wire_input);
    input->container = containers ? input->container : NULL;
    WIRE_ARRAY(wire, input->settings, input->setting_count, wire_text);
}

static void wire_expectation(struct wire *wire, struct expectation_count *count) {
    wire_text(wire, &count->name);
    WIRE_VALUE(wire, count->passed);
    WIRE_VALUE(wire, count->failed);
}

static void wire_outcome(struct wire *wire, struct outcome *outcome) {
    WIRE_VALUE(wire, outcome->kind);
    WIRE_VALUE(wire, outcome->effect);
    wire_text(wire, &outcome->id);
    wire_text(wire, &outcome->path);
    wire_text(wire, &outcome->reason);
    wire_text(wire, &outcome->dialect);
    WIRE_VALUE(wire, outcome->offset);
    wire_mark(wire, &outcome->mark);
    WIRE_VALUE(wire, outcome->modified);
    WIRE_VALUE(wire, outcome->file_key);
    WIRE_VALUE(wire, outcome->alias);
    WIRE_VALUE(wire, outcome->continues);
    WIRE_VALUE(wire, outcome->replaces);
    WIRE_VALUE(wire, outcome->rows);
    WIRE_VALUE(wire, outcome->rescued_rows);
    WIRE_VALUE(wire, outcome->corrupt_rows);
    WIRE_VALUE(wire, outcome->dropped_rows);
    wire_text(wire, &outcome->rescued_columns);
    wire_flag(wire, &outcome->keep_source);
    wire_flag(wire, &outcome->waives_line_end);
    wire_flag(wire, &outcome->blames_writer);
    WIRE_ARRAY(wire, outcome->expectations, outcome->expectation_count, wire_expectation);
    WIRE_VALUE(wire, outcome->batch);
    WIRE_VALUE(wire, outcome->table_version);
    WIRE_VALUE(wire, outcome->commit_time);
}

static void wire_removal(struct wire *wire, struct removed_delivery *removal) {
    wire_text(wire, &removal->id);
    WIRE_VALUE(wire, removal->rows);
    WIRE_VALUE(wire, removal->purpose);
    WIRE_VALUE(wire, removal->table_version);
}

static void wire_job(struct wire *wire, void *message) {
    struct job *job = message;
    WIRE_VALUE(wire, job->kind);
    wire_text(wire, &job->table);
    wire_text(wire, &job->table_id);
    wire_text(wire, &job->source_id);
    wire_text(wire, &job->source);
    WIRE_VALUE(wire, job->previous_batch);
    WIRE_VALUE(wire, job->batch);
    WIRE_ARRAY(wire, job->settings, job->setting_count, wire_text);
    WIRE_ARRAY(wire, job->inputs, job->input_count, wire_input);
    WIRE_ARRAY(wire, job->removals, job->removal_count, wire_removal);
    WIRE_ARRAY(wire, job->records, job->record_count, wire_outcome);
    WIRE_VALUE(wire, job->shard);
    WIRE_VALUE(wire, job->kin_stamp);
    wire_flag(wire, &job->audit);
    WIRE_VALUE(wire, job->audited_batch);
    wire_flag(wire, &job->dry_run);
    WIRE_VALUE(wire, job->draft_step);
    wire_flag(wire, &job->may_not_grow);
    wire_text(wire, &job->archive);
    wire_text(wire, &job->spare_name);
}

static void wire_kin(struct wire *wire, struct kin *kin) {
    wire_text(wire, &kin->source_id);
    WIRE_VALUE(wire, kin->batch);
}

static void wire_object(struct wire *wire, struct found_object *object) {
    wire_text(wire, &object->path);
    WIRE_VALUE(wire, object->size);
    WIRE_VALUE(wire, object->modified);
    WIRE_VALUE(wire, object->stamp);
}

static void wire_table(struct wire *wire, struct table_state *table) {
    wire_flag(wire, &table->exists);
    wire_flag(wire, &table->has_foreign_rows);
    wire_flag(wire, &table->rolled_back);
    wire_flag(wire, &table->overwritten);
    wire_text(wire, &table->id);
    WIRE_VALUE(wire, table->version);
    WIRE_VALUE(wire, table->batch);
    WIRE_VALUE(wire, table->commit_time);
    wire_text(wire, &table->schema_json);
    wire_text(wire, &table->schema_text);
    wire_flag(wire, &table->maintenance_due);
    WIRE_VALUE(wire, table->kin_stamp);
    WIRE_ARRAY(wire, table->kin, table->kin_count, wire_kin);
    wire_text(wire, &table->catalog_problem);
}

static void wire_reply(struct wire *wire, void *message) {
    struct reply *reply = message;
    WIRE_VALUE(wire, reply->kind);
    WIRE_VALUE(wire, reply->code);
    wire_text(wire, &reply->message);
    WIRE_VALUE(wire, reply->bytes_done);
    WIRE_VALUE(wire, reply->input);
    wire_table(wire, &reply->table);
    WIRE_ARRAY(wire, reply->outcomes, reply->outcome_count, wire_outcome);
    WIRE_ARRAY(wire, reply->objects, reply->object_count, wire_object);
    for (size_t i = 0; i < DRIFT_KIND_COUNT; i++)
        wire_text(wire, &reply->drift[i]);
}

int job_send(int channel, const struct job *job, struct error *err) {
    struct job copy = *job;
    return wire_send(channel, wire_job, &copy, err);
}

int job_receive(int channel, struct job *job, struct arena *arena, struct error *err) {
    *job = (struct job){0};
    return wire_receive(channel, wire_job, job, arena, err);
}

int reply_send(int channel, const struct reply *reply, struct error *err) {
    struct reply copy = *reply;
    return wire_send(channel, wire_reply, &copy, err);
}

int reply_receive(int channel, struct reply *reply, struct arena *arena, struct error *err) {
    *reply = (struct reply){0};
    return wire_receive(channel, wire_reply, reply, arena, err);
}
