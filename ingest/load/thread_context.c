#include "ingest/load/thread_context.h"

#include "base/escape.h"
#include "ingest/load/unfinished.h"

static void take_content(struct content_sink *sink, struct span bytes) {
    struct thread_context *thread = (struct thread_context *)sink;
    if (!thread->content.xxh3)
        digest_begin(&thread->content, false);
    digest_add(&thread->content, bytes);
}

struct file_digest thread_content(struct thread_context *thread) {
    take_content(&thread->sink, span_of(""));
    return digest_end(&thread->content, NULL);
}

int thread_open(struct thread_context *thread, struct load *load, struct error *err) {
    *thread = (struct thread_context){.sink.take = take_content, .load = load, .layout = load_layout(load)};
    TRY(reader_new(load->options, &thread->reader, err));
    thread->projector = projector_new(load->rules);
    escape_withhold_excerpts(load->options->exclude->len > 0);
    TRY(row_converter_new(load->rules, thread->layout->plan, &thread->converter, err));
    row_converter_partition(thread->converter, thread->layout->partition_places, thread->layout->partition_count);
    row_converter_constrain(thread->converter, thread->layout->constraints);
    return 0;
}

void thread_close(struct thread_context *thread) {
    escape_withhold_excerpts(false);
    g_clear_pointer(&thread->projector, projector_free);
    g_clear_pointer(&thread->converter, row_converter_free);
    g_clear_pointer(&thread->reader, reader_free);
    digest_clear(&thread->content);
    buf_free(&thread->file_bytes);
    buf_free(&thread->scratch);
    buf_free(&thread->member_path);
}

static void make_request(struct thread_context *thread, const struct input *input, const struct blob *blob) {
    const struct job_input *job = input->job;
    const char *table = thread->load->job->table;
    bool appends = input->kind == OUTCOME_APPENDED;
    thread->late_evidence = input->late_evidence;
    thread->request = (struct read_request){
        .blob = blob,
        .path = job->path,
        .is_object = job->stamp != 0,
        .part = input->part,
        .modified = job->modified,
        .known = thread->layout->plan->known,
        .other_names = thread->layout->plan->other_names,
        .open_new = thread->layout->plan->open_new,
        /* The table `default` takes whatever lands at the top of a source. */
        .feed_columns = table && g_str_has_suffix(table, "/default") ? NULL : thread->layout->plan->feed,
        .remembered_header = input_remembered_header(input),
        .may_resume = job->may_resume || job->continues_path || (input->comparison && input->comparison->begun_with),
        .cut_sign = unfinished_sign(job, thread->load->options),
        .needs_line_end = thread->load->options->final_line_end == FINAL_LINE_END_REQUIRED,
        .ends_in_hole = input->ends_in_hole,
        .append_offset = appends ? input->comparison->offset : 0,
        .repacked = appends && input->comparison->repacked,
        .again = thread->is_same_input,
        .sink = job->growing ? NULL : &thread->sink,
        .as_is = job->as_is,
        .growing = job->growing,
        .steps = &thread->load->steps_done,
        .late_evidence = &thread->late_evidence,
    };
}

int thread_unwrap(struct thread_context *thread, const struct input *input, const struct blob *blob,
                  struct content_sink *sink, struct error *err) {
    make_request(thread, input, blob);
    thread->request.sink = sink;
    return reader_unwrap(thread->reader, &thread->request, err);
}

int thread_begin(struct thread_context *thread, const struct input *input, const struct blob *blob, struct error *err) {
    const struct job_input *job = input->job;
    make_request(thread, input, blob);
    digest_clear(&thread->content);
    projector_begin(thread->projector);
    thread->origin = (struct row_origin){.delivery_id = job->row_id ? job->row_id : job->id,
                                         .source = thread->load->job->source,
                                         .size = job->size,
                                         .modified = job->modified,
                                         .ingest_time = thread->load->ingest_time};
    return reader_open(thread->reader, &thread->request, &thread->facts, err);
}

static void follow_origin(struct thread_context *thread) {
    const char *path = thread->request.path, *member = thread->facts->member;
    if (thread->origin.path && thread->origin.preamble == thread->facts->preamble &&
        (!member || g_str_equal(thread->origin.path + strlen(path) + 1, member)))
        return;
    if (member) {
        thread->member_path.len = 0;
        buf_printf(&thread->member_path, "%s/%s", path, member);
    }
    thread->origin.path = member ? buf_text(&thread->member_path) : path;
    thread->origin.preamble = thread->facts->preamble;
    row_converter_begin(thread->converter, &thread->origin);
}

int thread_next(struct thread_context *thread, const struct column_batch **batch, struct error *err) {
    int rc;
    /* A header with no rows under it must not settle a column's type. */
    do {
        rc = reader_next(thread->reader, batch, err);
        request_count_step(&thread->request);
    } while (rc > 0 && (*batch)->root->length == 0);
    if (rc <= 0)
        return rc;
    follow_origin(thread);
    TRY(projector_apply(thread->projector, batch, err));
    return rc;
}

int thread_convert(struct thread_context *thread, const struct column_batch *batch, int64_t first_row_index,
                   struct shaped *shaped, struct row_counts *tally, struct error *err) {
    *shaped = (struct shaped){.bad_row = -1};
    int rc = row_converter_apply(thread->converter, batch, first_row_index, shaped, tally, err);
    for (size_t i = 0; rc == 0 && i < shaped->rows->child_count; i++)
        if (shaped->rows->children[i] && !atomic_load_explicit(&thread->layout->is_filled[i], memory_order_relaxed))
            thread->layout->is_filled[i] = true;
    if (rc != ERR_BAD_DATA || shaped->bad_row < 0 || !batch->positions)
        return rc;
    g_autofree char *place = reader_locate(thread->reader, batch->positions[shaped->bad_row]);
    return error_prefix(err, rc, "%s", place);
}
