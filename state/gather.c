#include "state/batch.h"

#include "state/feeds.h"
#include "state/open_file.h"
#include "state/recovery.h"
#include "state/spool.h"

enum { HISTORY_AT_ONCE = 10000 };

/* Whether a mount has watched over the owed bytes all along, or can tell that it did not need to. */
static bool is_guarded(struct keeper *keeper, const struct delivery *delivery) {
    if (delivery->flags & FLAG_SPOOLED)
        return true;
    if (!(delivery->flags & FLAG_GUARDED) || *delivery_place(delivery) == '/')
        return false;
    if (delivery->close_time >= keeper->trusted_since || open_file_find(keeper, &delivery->file))
        return true;
    struct facts file;
    struct delivery head;
    return facts_beneath(keeper->source.fd, delivery_place(delivery), &file) == 0 &&
           same_file(&file, &delivery->file) && ledger_get_by_file(keeper->ledger, &file, &head, &keeper->scratch) &&
           same_size_and_time(&file, &head.file);
}

static void add_removals(struct batch *batch, const GArray *numbers, int64_t input) {
    for (size_t i = 0; i < numbers->len; i++) {
        struct delivery part;
        if (delivery_get(batch->keeper, g_array_index(numbers, int64_t, i), &part) && state_is_committed(part.state))
            g_array_append_vals(batch->removals, &(struct job_removal){arena_strdup(&batch->arena, part.id), input}, 1);
    }
}

static void compare_with(struct batch *batch, const struct delivery *delivery, const struct delivery *previous,
                         struct job_input *input) {
    const struct options *options = feed_options(batch->feed);
    bool same_file = delivery->flags & (FLAG_CONTINUES | FLAG_RECHECK | FLAG_TWIN);
    if (previous->flags & FLAG_RETRACTED && !same_file)
        return;
    if (!(delivery->flags & FLAG_RELOAD)) {
        input->previous = previous->mark;
        input->previous.header = arena_strdup(&batch->arena, previous->mark.header);
        input->whole = options->duplicates == DUPLICATES_LOAD && !same_file;
        input->only_new = !options->allow_overwrites && g_str_equal(previous->path, delivery->path) &&
                          !(delivery->flags & FLAG_RELEASED);
    }
    bool replaces = delivery->flags & FLAG_RELOAD ||
                    (options->on_rewrite == ON_REWRITE_REPLACE && g_str_equal(previous->path, delivery->path) &&
                     !(delivery->flags & (FLAG_GROWING | FLAG_ADOPTED)));
    if (replaces && previous->target == delivery->target) {
        g_autoptr(GArray) parts = g_array_new(false, false, sizeof(int64_t));
        delivery_parts(batch->keeper, previous, parts);
        add_removals(batch, parts, batch->inputs->len);
    }
}

static struct job_input input_for(struct batch *batch, const struct delivery *delivery) {
    const char *place = delivery_place(delivery);
    return (struct job_input){
        .id = delivery->id,
        .path = delivery->path,
        .location = delivery->flags & FLAG_SPOOLED || *place == '/' ? NULL : place,
        .inode = (uint64_t)delivery->file.inode,
        .size = delivery->file.size,
        .modified = delivery->file.modified,
        .whole = delivery->flags & FLAG_RELOAD,
        .as_is = delivery->flags & FLAG_RELEASED,
        .growing = delivery->flags & FLAG_GROWING,
        .guarded = is_guarded(batch->keeper, delivery),
        .adopt = delivery->flags & FLAG_ADOPTED,
        .expected_rows = delivery->expected_rows - 1,
        .expected_sha256 = delivery->expected_sha256,
    };
}

/* False if it must wait for an earlier version. */
static bool admit(struct batch *batch, struct delivery *delivery) {
    struct keeper *keeper = batch->keeper;
    struct delivery previous;
    recovery_match_renamed(keeper, delivery);
    enum lineage lineage = delivery_previous(keeper, delivery, &previous);
    if (lineage == LINEAGE_PENDING)
        return false;
    struct job_input input = input_for(batch, delivery);
    if (lineage == LINEAGE_LOADED)
        compare_with(batch, delivery, &previous, &input);
    g_array_append_val(batch->inputs, input);
    struct member *member = arena_alloc(&batch->arena, sizeof *member);
    *member = (struct member){{.number = delivery->number}, *delivery};
    g_assert(state_may_move(delivery->state, STATE_LOADING));
    member->delivery.state = STATE_LOADING;
    ledger_claim(keeper->ledger, &member->claim);
    g_ptr_array_add(batch->members, member);
    batch->bytes += delivery->file.size - (delivery->flags & FLAG_CONTINUES ? MIN(input.previous.size, input.size) : 0);
    return true;
}

void batch_gather(struct batch *batch) {
    struct keeper *keeper = batch->keeper;
    struct feed *feed = batch->feed;
    struct target *target = batch->target;
    int64_t most_files = feed_options(feed)->max_files_per_trigger,
            most_bytes = feed_options(feed)->max_bytes_per_trigger;
    if (target->suspects > 0)
        most_files = MIN(most_files, target->batch_limit);
    /* What arrives meanwhile is for the next batch, or a busy producer could keep this one from ever starting. */
    int64_t last = target->redo_to ? target->redo_to : keeper->last_number;
    feed->has_ready = feed->has_deferred = false;
    feed->queued_files = feed->queued_bytes = 0;
    target->redo_to = 0;
    struct agenda agenda = {.state = STATE_READY, .queue = feed->row.number, .until = DUE_BACKLOG};
    for (struct delivery delivery; ledger_next(keeper->ledger, &agenda, &delivery, &batch->arena);) {
        if (batch->members->len >= most_files || batch->bytes >= most_bytes) {
            feed->has_ready = true;
            feed->queued_files = most_files;
            break;
        }
        if (delivery.number > last) {
            feed->has_ready = true;
            agenda.number = NEVER;
        } else if (delivery.state == STATE_READY && (!keeper->adopting || delivery.flags & FLAG_ADOPTED)) {
            feed->has_deferred |= !admit(batch, &delivery);
        }
        keeper_breathe(keeper);
    }
}

void batch_gather_retraction(struct batch *batch, const struct retraction *retraction) {
    add_removals(batch, retraction->numbers, -1);
}

static void add_record(struct batch *batch, const struct delivery *delivery) {
    struct outcome record = {
        .kind = delivery->flags & FLAG_ADOPTED       ? OUTCOME_ADOPTED
                : delivery->state == STATE_DUPLICATE ? OUTCOME_DUPLICATE
                : delivery->start                    ? OUTCOME_APPENDED
                                                     : OUTCOME_LOADED,
        .id = delivery->id,
        .path = delivery->path,
        .dialect = delivery->dialect,
        .offset = delivery->start,
        .mark = delivery->mark,
        .modified = delivery->file.modified,
        .rows = delivery->rows,
        .rescued_rows = delivery->rescued_rows,
        .corrupt_rows = delivery->corrupt_rows,
        .dropped_rows = delivery->dropped_rows,
        .keep_source = delivery->flags & FLAG_KEEP,
    };
    g_array_append_val(batch->records, record);
    record.kind = OUTCOME_REMOVED;
    if (delivery->flags & FLAG_RETRACTED)
        g_array_append_val(batch->records, record);
}

void batch_gather_history(struct batch *batch) {
    struct keeper *keeper = batch->keeper;
    batch->carried = batch->target->row.carried;
    g_autoptr(GArray) numbers = ledger_numbers_after(keeper->ledger, batch->carried, HISTORY_AT_ONCE);
    for (size_t i = 0; i < numbers->len; i++) {
        struct delivery delivery;
        batch->carried = g_array_index(numbers, int64_t, i);
        if (ledger_get(keeper->ledger, batch->carried, &delivery, &batch->arena) &&
            delivery.target == batch->target->row.number &&
            (state_is_committed(delivery.state) || delivery.flags & FLAG_RETRACTED))
            add_record(batch, &delivery);
        keeper_breathe(keeper);
    }
    if (numbers->len < HISTORY_AT_ONCE)
        batch->carried = 0;
}
