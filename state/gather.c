#include "state/batch.h"

#include "state/express.h"
#include "state/feeds.h"
#include "state/judge.h"
#include "state/open_file.h"
#include "state/outcome.h"
#include "state/recovery.h"
#include "state/remote.h"
#include "state/rotation.h"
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
    return facts_beneath(&keeper->source, delivery_place(delivery), &file) == 0 && same_file(&file, &delivery->file) &&
           ledger_get_by_file(keeper->ledger, &file, &head, &keeper->scratch) && same_size_and_time(&file, &head.file);
}

static void add_removals(struct batch *batch, const GArray *numbers, struct job_removal removal) {
    for (size_t i = 0; i < numbers->len; i++) {
        struct delivery part;
        if (delivery_get(batch->keeper, g_array_index(numbers, int64_t, i), &part) && state_is_committed(part.state) &&
            part.target == batch->target->row.number) {
            removal.id = arena_strdup(&batch->arena, part.id);
            removal.has_rows = part.rows > 0;
            g_array_append_val(batch->removals, removal);
        }
    }
}

/* Cleaned up, renamed or emptied. A manifest does not say, and a log under `tail` always may have been. */
static bool has_left_path(const struct delivery *previous, const char *path, const struct options *options) {
    return previous->archive_time || previous->flags & FLAG_RECOVERED || previous->mark.size == 0 ||
           options->tail > 0 || !g_str_equal(delivery_place(previous), path);
}

/* Removes the parts of the version that `last` ends. True if it went on from another, which `last` then ends. */
static bool remove_version(struct batch *batch, struct delivery *last, bool unless_resumed) {
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(int64_t));
    delivery_parts(batch->keeper, last, parts);
    add_removals(batch, parts, (struct job_removal){.input = batch->inputs->len, .unless_resumed = unless_resumed});
    struct delivery first = *last;
    if (parts->len)
        delivery_get(batch->keeper, g_array_index(parts, int64_t, parts->len - 1), &first);
    return load_resumes(&first.mark, first.dialect) &&
           delivery_previous(batch->keeper, &first, last) == LINEAGE_LOADED && g_str_equal(last->path, first.path);
}

static void compare_with(struct batch *batch, const struct delivery *delivery, const struct delivery *previous,
                         struct job_input *input) {
    const struct options *options = feed_options(batch->feed);
    bool same_file = delivery->flags & (FLAG_CONTINUES | FLAG_RECHECK | FLAG_TWIN),
         reloads = delivery->flags & FLAG_RELOAD;
    bool is_foreign = previous->target != delivery->target && !g_str_equal(previous->path, delivery->path);
    if ((previous->flags & FLAG_RETRACTED || is_foreign) && !same_file && !reloads)
        return;
    if (!reloads) {
        input->previous = previous->mark;
        input->previous.open_ended = previous->flags & FLAG_OPEN_ENDED;
        input->previous_number = previous->number;
        input->whole = options->duplicates == DUPLICATES_LOAD && !same_file;
        input->only_new = !options->allow_overwrites && g_str_equal(previous->path, delivery->path) &&
                          !(delivery->flags & FLAG_RELEASED);
    }
    bool had_no_header = dialect_is_remembered(previous->dialect);
    bool has_left = !reloads && has_left_path(previous, delivery->path, options);
    input->may_resume = had_no_header || has_left;
    input->previous.header = !reloads || had_no_header ? arena_strdup(&batch->arena, previous->mark.header) : NULL;
    bool replaces =
        reloads || (options->on_rewrite == ON_REWRITE_REPLACE && g_str_equal(previous->path, delivery->path) &&
                    !(delivery->flags & (FLAG_GROWING | FLAG_ADOPTED)));
    /* A file that goes on without a header replaces only what stood in its place; one with a header, all before it. */
    struct delivery last = *previous;
    if (replaces && previous->target == delivery->target && remove_version(batch, &last, has_left) && !reloads)
        while (remove_version(batch, &last, true))
            continue;
}

static struct job_input input_for(struct batch *batch, const struct delivery *delivery) {
    const char *place = delivery_place(delivery);
    return (struct job_input){
        .id = delivery->id,
        .path = delivery->path,
        .location = delivery->flags & FLAG_SPOOLED || *place == '/' ? NULL : place,
        .stamp = source_is_bucket(batch->keeper) ? delivery->file.born : 0,
        .inode = (uint64_t)delivery->file.inode,
        .size = delivery->file.size,
        .modified = delivery->file.modified,
        .file_key = source_is_bucket(batch->keeper) ? 0 : file_key(&delivery->file),
        .whole = delivery->flags & FLAG_RELOAD,
        .as_is = delivery->flags & (FLAG_RELEASED | FLAG_LAST_SNAPSHOT),
        .released = delivery->flags & FLAG_RELEASED,
        .line_end_waived = batch->line_end_waived,
        .writer = delivery->writer,
        .growing = delivery->flags & FLAG_GROWING && !(delivery->flags & FLAG_LAST_SNAPSHOT),
        .guarded = is_guarded(batch->keeper, delivery),
        .adopt = delivery->flags & FLAG_ADOPTED,
        .expected_rows = delivery->expected_rows - 1,
        .expected_sha256 = delivery->expected_sha256,
    };
}

/* A crash can leave a version both in the spool and in its place, and an operator may release the second first. */
static void compare_with_successor(struct keeper *keeper, const struct delivery *delivery, struct job_input *input) {
    struct delivery later;
    for (int64_t number = ledger_named(keeper->ledger, delivery->path);
         number > delivery->number && delivery_get(keeper, number, &later); number = later.earlier) {
        if (later.state == STATE_LOADED && later.target == delivery->target &&
            same_size_and_time(&later.file, &delivery->file)) {
            input->previous = later.mark;
            input->previous_number = 0;
            input->previous.header = NULL;
            input->whole = false;
        }
    }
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
    if (!rotation_find_originals(keeper, delivery, &input, &batch->arena))
        return false;
    if (lineage == LINEAGE_LOADED)
        compare_with(batch, delivery, &previous, &input);
    if (delivery->flags & FLAG_SPOOLED && delivery->flags & FLAG_RELEASED)
        compare_with_successor(keeper, delivery, &input);
    g_array_append_val(batch->inputs, input);
    struct member *member = arena_alloc(&batch->arena, sizeof *member);
    *member = (struct member){{.number = delivery->number}, *delivery, !delivery->counted.files};
    keeper->unstored.files += member->unstored;
    keeper->unstored.bytes += member->unstored ? delivery->file.size : 0;
    g_assert(state_may_move(delivery->state, STATE_LOADING));
    member->delivery.state = STATE_LOADING;
    if (!member->unstored)
        ledger_claim(keeper->ledger, &member->claim);
    g_ptr_array_add(batch->members, member);
    batch->bytes += delivery->file.size - (delivery->flags & FLAG_CONTINUES ? MIN(input.previous.size, input.size) : 0);
    return true;
}

static bool is_full(const struct batch *batch) {
    const struct options *options = feed_options(batch->feed);
    int64_t count = batch->members->len;
    return count >= options->max_files_per_trigger || batch->bytes >= options->max_bytes_per_trigger ||
           (batch->target->suspects > 0 && count >= batch->target->batch_limit);
}

/* Takes those from `next` on that were listed before `number`, so that a batch keeps to the listing's order. */
static void admit_express(struct batch *batch, GArray *express, size_t *next, int64_t number) {
    for (; express && *next < express->len; ++*next) {
        struct delivery *delivery = &g_array_index(express, struct delivery, *next);
        if (delivery->number > number)
            return;
        if (is_full(batch))
            express_store(batch->keeper, delivery);
        else
            admit(batch, delivery);
    }
}

void batch_gather(struct batch *batch) {
    struct keeper *keeper = batch->keeper;
    struct feed *feed = batch->feed;
    g_autoptr(GArray) express = express_take(keeper, feed, &batch->express_strings);
    size_t next = 0;
    /* What arrives meanwhile is for the next batch, or a busy producer could keep this one from ever starting. */
    int64_t last = batch->target->redo_to ? batch->target->redo_to : keeper->last_number;
    batch->line_end_waived = ledger_number(keeper->ledger, outcome_waiver_key(keeper, feed->row.target));
    feed->has_ready = feed->has_deferred = false;
    feed->queued_files = feed->queued_bytes = 0;
    batch->target->redo_to = 0;
    struct agenda agenda = {.state = STATE_READY, .queue = feed->row.number, .until = DUE_BACKLOG};
    for (struct delivery delivery; !is_full(batch) && ledger_next(keeper->ledger, &agenda, &delivery, &batch->arena);) {
        admit_express(batch, express, &next, delivery.number);
        if (delivery.number > last) {
            feed->has_ready = true;
            agenda.number = NEVER;
        } else if (!is_full(batch) && delivery.state == STATE_READY &&
                   (!keeper->adopting || delivery.flags & FLAG_ADOPTED) &&
                   !judge_if_left_out(keeper, &delivery, feed_options(feed))) {
            feed->has_deferred |= !admit(batch, &delivery);
        }
        keeper_breathe(keeper);
    }
    admit_express(batch, express, &next, NEVER);
}

void batch_gather_retraction(struct batch *batch, const struct retraction *retraction) {
    add_removals(batch, retraction->numbers, (struct job_removal){.input = -1});
}

static void add_record(struct batch *batch, const struct delivery *delivery) {
    struct delivery previous;
    bool continues = (delivery->start || delivery->state == STATE_DUPLICATE) &&
                     delivery_previous(batch->keeper, delivery, &previous) == LINEAGE_LOADED;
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
        .file_key = delivery->flags & FLAG_RECOVERED ? delivery->file.inode : file_key(&delivery->file),
        .continues = continues ? previous.number : 0,
        .rows = delivery->rows,
        .rescued_rows = delivery->rescued_rows,
        .corrupt_rows = delivery->corrupt_rows,
        .dropped_rows = delivery->dropped_rows,
        .keep_source = delivery->flags & FLAG_KEEP,
    };
    record.mark.open_ended = delivery->flags & FLAG_OPEN_ENDED;
    g_array_append_val(batch->records, record);
    record.kind = OUTCOME_REMOVED;
    if (delivery->flags & FLAG_RETRACTED)
        g_array_append_val(batch->records, record);
}

void batch_gather_history(struct batch *batch) {
    struct keeper *keeper = batch->keeper;
    struct delivery delivery = {.number = batch->target->row.carried};
    int count = 0;
    for (; count < HISTORY_AT_ONCE && ledger_get_next(keeper->ledger, &delivery, &batch->arena); count++) {
        if (delivery.target == batch->target->row.number &&
            (state_is_committed(delivery.state) || delivery.flags & FLAG_RETRACTED))
            add_record(batch, &delivery);
        keeper_breathe(keeper);
    }
    batch->carried = count < HISTORY_AT_ONCE ? 0 : delivery.number;
}
