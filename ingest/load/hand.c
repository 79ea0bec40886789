#include "ingest/load/hand.h"

#include "base/escape.h"
#include "ingest/load/unfinished.h"

static void take_content(struct content_sink *sink, struct span bytes) {
    struct hand *hand = (struct hand *)sink;
    if (!hand->content.xxh3)
        digest_begin(&hand->content, false);
    digest_add(&hand->content, bytes);
}

struct file_digest hand_content(struct hand *hand) {
    take_content(&hand->sink, span_of(""));
    return digest_end(&hand->content, NULL);
}

int hand_open(struct hand *hand, struct load *load, struct error *err) {
    *hand = (struct hand){.sink.take = take_content, .load = load, .layout = load_layout(load)};
    TRY(reader_new(load->options, &hand->reader, err));
    hand->projector = projector_new(load->rules);
    escape_withhold_excerpts(load->options->exclude->len > 0);
    TRY(shaper_new(load->rules, hand->layout->plan, &hand->shaper, err));
    shaper_partition(hand->shaper, hand->layout->partition_places, hand->layout->partition_count);
    shaper_constrain(hand->shaper, hand->layout->constraints);
    return 0;
}

void hand_close(struct hand *hand) {
    escape_withhold_excerpts(false);
    g_clear_pointer(&hand->projector, projector_free);
    g_clear_pointer(&hand->shaper, shaper_free);
    g_clear_pointer(&hand->reader, reader_free);
    digest_clear(&hand->content);
    buf_free(&hand->file_bytes);
    buf_free(&hand->scratch);
    buf_free(&hand->member_path);
}

static void make_request(struct hand *hand, const struct input *input, const struct blob *blob) {
    const struct job_input *job = input->job;
    const char *table = hand->load->job->table;
    bool appends = input->kind == OUTCOME_APPENDED;
    hand->request = (struct read_request){
        .blob = blob,
        .path = job->path,
        .is_object = job->stamp != 0,
        .part = input->part,
        .modified = job->modified,
        .known = hand->layout->plan->known,
        .other_names = hand->layout->plan->other_names,
        .open_new = hand->layout->plan->open_new,
        /* The table `default` takes whatever lands at the top of a source. */
        .feed_columns = table && g_str_has_suffix(table, "/default") ? NULL : hand->layout->plan->feed,
        .remembered_header = input_remembered_header(input),
        .may_resume = job->may_resume || job->continues_path || (input->comparison && input->comparison->begun_with),
        .cut_sign = unfinished_sign(job, hand->load->options),
        .needs_line_end = hand->load->options->final_line_end == FINAL_LINE_END_REQUIRED,
        .ends_in_hole = input->ends_in_hole,
        .append_offset = appends ? input->comparison->offset : 0,
        .repacked = appends && input->comparison->repacked,
        .again = hand->is_same_input,
        .sink = job->growing ? NULL : &hand->sink,
        .as_is = job->as_is,
        .growing = job->growing,
        .steps = &hand->load->steps_done,
    };
}

int hand_unwrap(struct hand *hand, const struct input *input, const struct blob *blob, struct content_sink *sink,
                struct error *err) {
    make_request(hand, input, blob);
    hand->request.sink = sink;
    return reader_unwrap(hand->reader, &hand->request, err);
}

int hand_begin(struct hand *hand, const struct input *input, const struct blob *blob, struct error *err) {
    const struct job_input *job = input->job;
    make_request(hand, input, blob);
    digest_clear(&hand->content);
    hand->origin = (struct origin){.delivery_id = job->row_id ? job->row_id : job->id,
                                   .source = hand->load->job->source,
                                   .size = job->size,
                                   .modified = job->modified,
                                   .ingest_time = hand->load->ingest_time};
    return reader_open(hand->reader, &hand->request, &hand->facts, err);
}

static void follow_origin(struct hand *hand) {
    const char *path = hand->request.path, *member = hand->facts->member;
    if (hand->origin.path && hand->origin.preamble == hand->facts->preamble &&
        (!member || g_str_equal(hand->origin.path + strlen(path) + 1, member)))
        return;
    if (member) {
        hand->member_path.len = 0;
        buf_printf(&hand->member_path, "%s/%s", path, member);
    }
    hand->origin.path = member ? buf_text(&hand->member_path) : path;
    hand->origin.preamble = hand->facts->preamble;
    shaper_begin(hand->shaper, &hand->origin);
}

int hand_next(struct hand *hand, const struct batch **batch, struct error *err) {
    int rc;
    /* A header with no rows under it must not settle a column's type. */
    do {
        rc = reader_next(hand->reader, batch, err);
        request_count_step(&hand->request);
    } while (rc > 0 && (*batch)->root->length == 0);
    if (rc <= 0)
        return rc;
    follow_origin(hand);
    TRY(projector_apply(hand->projector, batch, err));
    return rc;
}

int hand_shape(struct hand *hand, const struct batch *batch, int64_t first_row_index, struct shaped *shaped,
               struct tally *tally, struct error *err) {
    *shaped = (struct shaped){.bad_row = -1};
    int rc = shaper_apply(hand->shaper, batch, first_row_index, shaped, tally, err);
    for (size_t i = 0; rc == 0 && i < shaped->rows->child_count; i++)
        if (shaped->rows->children[i] && !atomic_load_explicit(&hand->layout->is_filled[i], memory_order_relaxed))
            hand->layout->is_filled[i] = true;
    if (rc != ERR_BAD_DATA || shaped->bad_row < 0 || !batch->positions)
        return rc;
    g_autofree char *place = reader_locate(hand->reader, batch->positions[shaped->bad_row]);
    return error_prefix(err, rc, "%s", place);
}
