#include "ingest/read/json/array_rows.h"

#include "base/escape.h"
#include "ingest/json/text.h"

static struct cell_row cells_of(struct span array, struct arena *arena) {
    AUTO_BUF cells = {0};
    struct json_value value;
    for (struct json_walk walk = json_walk_begin(array); json_walk_next(&walk, arena, NULL, &value);)
        buf_append(&cells, value.tag == TAG_NULL ? &(struct span){0} : &value.text, sizeof value.text);
    struct span *kept = arena_alloc(arena, cells.len + sizeof *kept);
    if (cells.len)
        memcpy(kept, cells.data, cells.len);
    return (struct cell_row){.cells = kept, .width = cells.len / sizeof *kept};
}

/* Samples the arrays from `at` on. `starts` gets where each begins, and where the last one ends. */
static void sample_items(struct array_rows *rows, struct frame *frame, const uint8_t *at, const uint8_t *end,
                         struct table_sample *sample, const uint8_t **starts) {
    for (bool gap = false; sample->count < SAMPLE_ROWS && at < end && *at == '[';) {
        struct json_finding found = json_repair((struct span){at, (size_t)(end - at)}, frame->options, &frame->strict);
        if (found.verdict != JSON_SOUND || !g_utf8_validate_len((const char *)at, (size_t)(found.at - at), NULL))
            return;
        struct cell_row row = cells_of(arena_copy(&rows->arena, buf_span(&frame->strict)), &rows->arena);
        row.after_gap = gap;
        if (!(gap = row.width == 0)) {
            starts[sample->count] = at;
            sample->rows[sample->count++] = row;
            starts[sample->count] = found.at;
        }
        at = frame_gap(frame, found.at, end, true);
        at = at < end && *at == ',' ? frame_gap(frame, at + 1, end, true) : end;
    }
}

int array_rows_open(struct array_rows *rows, struct frame *frame, const struct read_request *request,
                    const struct stream *stream, const uint8_t *items, struct error *err) {
    const struct options *options = frame->options;
    struct table_sample whole = {0}, sample = {0};
    const uint8_t *starts[SAMPLE_ROWS + 1];
    arena_reset(&rows->arena);
    rows->preamble.len = rows->head.runner_up.len = 0;
    sample_items(rows, frame, items, stream->data + MIN(stream->len, 2 * FRAME_LOOKAHEAD), &whole, starts);
    size_t skipped = (size_t)MAX(options->skip_rows, 0);
    rows->is_table = whole.count > skipped;
    if (!rows->is_table)
        return 0;
    header_keep_titles(&(struct table_layout){&whole, .titles = skipped, .first_record = skipped}, &rows->preamble);
    sample.count = whole.count - skipped;
    memcpy(sample.rows, whole.rows + skipped, sample.count * sizeof *sample.rows);
    struct layout_rules rules = layout_rules_of(request, options, &rows->arena);
    rules.has_all_rows = true;
    struct layout_ranking ranking = layout_rank(&sample, &rules);
    int rc = header_settle(&rules, ranking, &rows->columns, &rows->head, err);
    known_columns_clear(&rules.known);
    header_keep_titles(ranking.best, &rows->preamble);
    rows->first_record = stream->position + (starts[skipped + ranking.best->first_record] - stream->data);
    return rc;
}

bool array_rows_name(struct array_rows *rows, struct span array) {
    struct buf *out = &rows->object;
    struct json_value value;
    size_t count = 0;
    out->len = 0;
    arena_reset(&rows->arena);
    buf_append_byte(out, '{');
    for (struct json_walk walk = json_walk_begin(array); json_walk_next(&walk, &rows->arena, NULL, &value); count++) {
        if (count >= rows->columns.width && value.tag != TAG_NULL && value.text.len > 0)
            return false;
        if (count >= rows->columns.width)
            continue;
        const char *name = rows->columns.columns[count]->name;
        buf_append(out, ",", count > 0);
        escape_json(out, span_of(*name ? name : arena_printf(&rows->arena, "_c%zu", count)));
        buf_append_byte(out, ':');
        json_append(out, value);
    }
    buf_append_byte(out, '}');
    return count >= rows->head.named_width && count <= MAX(rows->head.header_width, rows->head.record_width);
}

void array_rows_free(struct array_rows *rows) {
    row_builder_clear(&rows->columns);
    buf_free(&rows->head.runner_up);
    buf_free(&rows->preamble);
    buf_free(&rows->object);
    arena_free(&rows->arena);
}
