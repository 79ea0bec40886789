/* Which ready deliveries make the next batch, and what the worker is told of each.
 *
 * G1. A delivery loads only after every older one that it may be related to, unless it follows that one in its batch.
 */
#include "state/core/history.h"
#include "state/core/open_files.h"
#include "state/core/parts.h"
#include "state/intake/observe.h"
#include "state/intake/readiness.h"
#include "state/loading/batch.h"
#include "state/loading/outcomes.h"
#include "state/model/keys.h"
#include "state/model/log_names.h"

enum { HISTORY_AT_ONCE = 10000, MAX_DEFERRED = 256 };

enum admission { ADMIT, DEFER, HOLD_FOR_DECISION };

static struct job_input *input_at(const struct batch *batch, int64_t index) {
    return &g_array_index(batch->inputs, struct job_input, index);
}

/* The index of the last member with this stem, or -1. */
static int64_t member_named(const struct batch *batch, const char *stem) {
    return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(batch->last_of_stem, stem)) - 1;
}

static enum admission admission_behind(const struct delivery *earlier, int64_t followed) {
    /* A load between the two would be overlooked. */
    if (earlier->commit_time)
        return followed && earlier->number > followed ? DEFER : ADMIT;
    if (earlier->number == followed)
        return ADMIT;
    return delivery_is(earlier, STAGES(READY) | STAGES(AWAITS_SUCCESSOR)) ? DEFER : HOLD_FOR_DECISION;
}

/* What its log still owes would otherwise load twice: through the copy, and by itself. */
static bool waits_for_log(struct core *core, const struct batch *batch, const struct delivery *copy, const char *log) {
    struct search search = {STAGES_HISTORY | STAGES(READY) | STAGES(SETTLING), 0, copy->table};
    /* A listing may meet the copy first. */
    if (member_named(batch, log) >= 0 || (delivery_was_listed(copy) && core->status.listing))
        return true;
    for (struct delivery version; history_last_named(core, log, search, &version) && !version.commit_time;
         search.before = version.number) {
        bool is_older = version.number < copy->number || delivery_is_spooled(&version) ||
                        version.file.modified < copy->file.modified ||
                        ((delivery_was_listed(copy) || delivery_was_listed(&version)) && !version.source &&
                         version.file.born < copy->file.born);
        if (is_older && !same_file(&version.file, &copy->file) &&
            (version.stage == STAGE_READY || !open_file_find(core, &version.file)))
            return true;
    }
    return false;
}

static bool waits_for_original(struct core *core, const struct batch *batch, const struct delivery *delivery,
                               const char *stem) {
    struct delivery source = *delivery;
    for (int i = 0; i < MAX_COPIES_OF_COPIES && delivery_get(core, source.source, &source); i++) {
        const char *source_stem = path_stem(part_path_in(core, &source, delivery->part), &core->scratch);
        struct search owed = {STAGES(READY) | STAGES(AWAITS_SUCCESSOR),
                              delivery->part ? delivery->number : source.number + 1, delivery->table};
        struct delivery version;
        /* Whoever empties a log may just have read its rotated copy, which waits for the log. */
        struct log_names logs = log_names_of(source_stem, &core->scratch);
        if (logs.count > 0 && g_str_equal(logs.paths[0], stem))
            break;
        if (!source.commit_time && !g_str_equal(source_stem, stem) &&
            history_last_named(core, source_stem, owed, &version) &&
            (version.number < delivery->number || version.extent != EXTENT_WHOLE))
            return true;
    }
    struct log_names logs = log_names_of(stem, &core->scratch);
    for (size_t i = 0; i < logs.count && delivery->change != CHANGE_APPENDED; i++)
        if (waits_for_log(core, batch, delivery, logs.paths[i]))
            return true;
    /* It may have been compressed under that name, and renamed since. */
    struct search older = {STAGES(READY), delivery->number, delivery->table};
    return logs.first_rotation && history_last_named(core, logs.first_rotation, older, &source);
}

/* A compressed copy may be ready before the file that it was made from. */
static bool original_settles(struct core *core, const struct delivery *copy, const char *stem) {
    struct search search = {STAGES(SETTLING), copy->number, copy->table};
    struct delivery original;
    return ledger_last_at(core->ledger, stem, search, &original, &core->scratch) &&
           original.file.modified == copy->file.modified && !open_file_find(core, &original.file);
}

/* `follows` is the index of the member that is its path's version before it, or -1. */
static enum admission admission_of(struct core *core, const struct batch *batch, const struct delivery *delivery,
                                   const char *stem, int64_t follows, bool is_mentioned) {
    const stage_set before_it = STAGES_HISTORY | STAGES_OWED;
    struct search search = {.stages = before_it, .before = delivery->number};
    int64_t followed = follows < 0 ? 0 : input_at(batch, follows)->number;
    /* These have to know what became of the version before. */
    bool stands_alone = delivery->change == CHANGE_RESUMED || delivery_is_forced(delivery) ||
                        feed_options(batch->feed)->on_rewrite == ON_REWRITE_REPLACE ||
                        feed_options(batch->feed)->duplicates == DUPLICATES_LOAD ||
                        (feed_options(batch->feed)->tail > 0 && stem != delivery->path);
    /* One with an older time may be an earlier version put back, which is found only in the history. */
    if (follows >= 0 &&
        (stands_alone || followed > delivery->number || delivery->file.modified < input_at(batch, follows)->modified))
        return DEFER;
    /* A file that is only looked at again is no version of its path, and a first snapshot may have no line yet. */
    if (follows >= 0 &&
        (((struct member *)batch->members->pdata[follows])->seen_again || history_has_seen(core, delivery) ||
         (input_at(batch, follows)->growing && !input_at(batch, follows)->is_append)))
        return DEFER;
    struct delivery earlier;
    enum admission admission = ADMIT;
    if (is_mentioned && history_last_named(core, stem, search, &earlier) && earlier.table == delivery->table)
        admission = admission_behind(&earlier, followed);
    if (is_mentioned && history_last_of_file(core, delivery, search, &earlier))
        admission = MAX(admission, admission_behind(&earlier, followed));
    if (is_mentioned && history_older_copy(core, delivery, stem, &earlier) && earlier.stage == STAGE_SETTLING)
        admission = MAX(admission, DEFER);
    if (is_mentioned && stem != delivery->path && original_settles(core, delivery, stem))
        admission = MAX(admission, DEFER);
    if (admission == HOLD_FOR_DECISION && delivery_is_forced(delivery))
        admission = ADMIT;
    bool goes_first = batch->feed->is_deadlocked && batch->members->len == 0;
    return admission == ADMIT && !goes_first && waits_for_original(core, batch, delivery, stem) ? DEFER : admission;
}

static struct load_mark copy_mark(struct load_mark mark, struct arena *arena) {
    mark.header = arena_strdup(arena, mark.header);
    mark.sample = arena_strdup(arena, mark.sample);
    mark.hasher_state = arena_strdup(arena, mark.hasher_state);
    return mark;
}

static enum rewrite_policy policy_for(const struct delivery *delivery, const struct options *options) {
    bool is_released = delivery_is_released(delivery);
    if ((delivery->extent != EXTENT_WHOLE && options->tail > 0) || (is_released && delivery->continues))
        return REWRITE_ADD;
    if (!options->allow_overwrites && !is_released)
        return REWRITE_REFUSE;
    if (options->on_rewrite == ON_REWRITE_REPLACE)
        return REWRITE_REPLACE;
    bool adds = options->on_rewrite == ON_REWRITE_ADD || options->duplicates == DUPLICATES_LOAD || options->tail > 0 ||
                options->write_mode != WRITE_MODE_APPEND;
    return adds ? REWRITE_ADD : REWRITE_ASK;
}

/* A reload is compared with nothing, but a file that never had a header still needs its path's. */
static void relate_reload(struct core *core, const struct delivery *delivery, struct relations *relations) {
    struct delivery first;
    *relations = (struct relations){0};
    if (delivery_get(core, delivery->continues, &first) && delivery_get(core, first.first, &first) &&
        dialect_is_remembered(first.dialect))
        *relations = (struct relations){.previous_mark.header = first.mark.header, .may_resume = true};
}

static void relate_as_follower(struct core *core, struct batch *batch, const struct delivery *delivery,
                               struct job_input *input, struct relations *relations) {
    struct member *followed = batch->members->pdata[input->follows];
    struct job_input *before = input_at(batch, input->follows);
    followed->is_followed = true;
    before->is_only_a_look = false;
    bool is_same_file = before->inode == input->inode && before->file_key == input->file_key;
    history_relate(core, delivery,
                   (struct predecessors){followed->first_of_chain, is_same_file, before->path, before->modified, false},
                   relations);
    struct delivery earlier;
    relations->may_resume =
        feed_options(batch->feed)->tail > 0 || before->size == 0 || before->may_resume ||
        (delivery_get(core, before->number, &earlier) && earlier.location && !delivery_is_spooled(&earlier));
    relations->is_append = delivery->change == CHANGE_APPENDED && delivery->extends == before->number;
    relations->seen_again = 0;
    relations->has_own_load |= is_same_file;
}

/* The same content ranks otherwise under another name or time. */
static bool ranks_by_origin(const struct options *options) {
    g_autofree char *sequence = g_ascii_strdown(options->sequence_by ? options->sequence_by : "", -1);
    g_autofree char *column = g_ascii_strdown(options->metadata_column, -1);
    return strstr(sequence, column);
}

static enum repacking repacking_of(struct core *core, const struct delivery *delivery, int64_t number) {
    struct delivery load;
    if (!delivery_get(core, number, &load) || g_str_equal(load.path, delivery->path) ||
        !g_str_equal(path_stem(load.path, &core->scratch), path_stem(delivery->path, &core->scratch)))
        return REPACKING_NONE;
    /* bzip2 keeps only the seconds. */
    return load.file.modified / G_USEC_PER_SEC == delivery->file.modified / G_USEC_PER_SEC ? REPACKING_SHOWN
                                                                                           : REPACKING_POSSIBLE;
}

/* A snapshot repeats only the one that the table holds. Its own file's last load still tells whether it is news. */
static void relate_snapshot(struct core *core, const struct batch *batch, const struct delivery *delivery,
                            struct job_input *input, struct relations *relations) {
    const struct options *options = feed_options(batch->feed);
    for (struct related_load *load = relations->loads; load < relations->loads + relations->count; load++) {
        load->is_snapshot = true;
        load->repacking = repacking_of(core, delivery, load->number);
        load->is_compared = load->number == relations->seen_again || (relations->is_append && load == relations->loads);
    }
    struct delivery current = {0};
    int64_t number = table_snapshot(core, batch->table);
    bool is_held = delivery_get(core, number, &current) && delivery_is(&current, STAGES_IN_TABLE);
    input->is_overtaken =
        delivery_is_reload(delivery) ? delivery->continues < current.first : delivery->number < number;
    if (!is_held || delivery_is_reload(delivery) || input->adopt || options->duplicates == DUPLICATES_LOAD ||
        (ranks_by_origin(options) && !g_str_equal(current.path, delivery->path)))
        return;
    relations->count = MIN(relations->count, MAX_RELATED - 1);
    relations->loads[relations->count++] =
        (struct related_load){current.number, current.mark, .is_compared = true, .is_snapshot = true};
}

static void describe_relations(struct core *core, struct batch *batch, const struct delivery *delivery,
                               struct job_input *input, struct member *member, bool is_mentioned) {
    struct arena *arena = &batch->task.arena;
    struct relations relations;
    if (delivery_is_reload(delivery) || input->adopt)
        relate_reload(core, delivery, &relations);
    else if (input->follows >= 0)
        relate_as_follower(core, batch, delivery, input, &relations);
    else
        history_relate(core, delivery, (struct predecessors){.are_ruled_out = !is_mentioned}, &relations);
    if (feed_options(batch->feed)->write_mode == WRITE_MODE_SNAPSHOT)
        relate_snapshot(core, batch, delivery, input, &relations);
    if (relations.count > 0) {
        input->related = arena_alloc(arena, relations.count * sizeof *input->related);
        input->related_count = relations.count;
    }
    for (size_t i = 0; i < relations.count; i++) {
        input->related[i] = relations.loads[i];
        input->related[i].mark = copy_mark(relations.loads[i].mark, arena);
    }
    input->header = arena_strdup(arena, relations.previous_mark.header);
    input->path_open_ended = relations.previous_mark.open_ended;
    input->may_resume = relations.may_resume;
    input->is_append = relations.is_append;
    input->continues_path = relations.continues_path;
    input->resumes = relations.continues_path ? relations.previous : 0;
    member->seen_again = relations.seen_again;
    bool is_addition = delivery->change == CHANGE_APPENDED || delivery->extent != EXTENT_WHOLE;
    input->is_only_a_look = relations.seen_again || (is_addition && (relations.has_own_load || input->growing));
    member->previous_left = relations.previous_left;
    bool has_grown = relations.count > 0 && (relations.is_append || relations.seen_again);
    batch->bytes += delivery->file.size - (has_grown ? MIN(relations.loads[0].mark.size, delivery->file.size) : 0);
}

/* Whether a mount watches over the owed bytes, so that the file may be open, or longer. */
static bool is_guarded(struct core *core, const struct delivery *delivery) {
    if (delivery->storage != STORAGE_SOURCE)
        return delivery_is_spooled(delivery);
    return delivery->presence != PRESENCE_CURRENT || open_file_find(core, &delivery->file) ||
           (delivery->origin == ORIGIN_CLOSED && delivery->number >= core->trust.trusted_from);
}

/* Where its bytes are, and what is known of them. */
static struct job_input input_of_file(struct core *core, const struct delivery *delivery, struct arena *arena) {
    bool is_object = core->setup.is_bucket;
    const char *path = arena_strdup(arena, delivery->path);
    return (struct job_input){
        .number = delivery->number,
        .id = arena_strdup(arena, delivery->id),
        .path = path,
        /* Without a birth time, only its size and time tell it from a file that has reused its inode. */
        .location = !is_object && (!delivery_is_head(delivery) || delivery->extent != EXTENT_WHOLE) ? NULL
                    : delivery->location ? arena_strdup(arena, delivery->location)
                                         : path,
        .stamp = is_object ? delivery->file.born : 0,
        .inode = (uint64_t)delivery->file.inode,
        .born = delivery->file.born,
        .size = delivery->file.size,
        .modified = delivery->file.modified,
        .file_key = is_object ? 0 : key_of_file(&delivery->file),
        .alias = delivery_alias(delivery),
        .follows = -1,
        .as_is = delivery_is_released(delivery) || delivery->extent == EXTENT_LAST_LINES,
        .released = delivery_is_released(delivery),
        .growing = delivery->extent == EXTENT_LINES,
        .guarded = is_guarded(core, delivery),
        .adopt = delivery->order == ORDER_ADOPT,
        .writer = arena_strdup(arena, delivery->writer),
        .expected_rows = delivery->expected_rows,
        .expected_sha256 = arena_strdup(arena, delivery->expected_sha256),
    };
}

struct job_input batch_container_input(struct core *core, const struct delivery *container, struct arena *arena) {
    struct job_input input = input_of_file(core, container, arena);
    struct decision decision = core_route(core, container->path);
    struct job settings;
    job_copy_settings(&settings, (decision.splitter ? decision.splitter : decision.route)->options->settings, arena);
    input.setting_count = settings.setting_count;
    input.settings = settings.settings;
    return input;
}

static struct job_input input_for(struct core *core, struct batch *batch, const struct delivery *delivery) {
    struct arena *arena = &batch->task.arena;
    struct job_input input = input_of_file(core, delivery, arena);
    struct delivery container;
    input.policy = policy_for(delivery, feed_options(batch->feed));
    input.line_end_waived = batch->waives_line_end;
    if (delivery_get(core, delivery->container, &container)) {
        input.part = arena_strdup(arena, delivery->part);
        input.container = arena_alloc(arena, sizeof *input.container);
        *input.container = batch_container_input(core, &container, arena);
        input.location = input.container->location;
        input.as_is |= input.container->as_is;
    }
    return input;
}

static void add_member(struct core *core, struct batch *batch, struct delivery *delivery, const char *stem,
                       int64_t follows, bool is_mentioned) {
    struct member *member = arena_alloc(&batch->task.arena, sizeof *member);
    *member = (struct member){.claim = {.number = delivery->number, .is_part = delivery_is_part(delivery)},
                              .unsaved = delivery->stored_tally.files ? NULL : delivery,
                              .first_of_chain = follows < 0
                                                    ? delivery->number
                                                    : ((struct member *)batch->members->pdata[follows])->first_of_chain,
                              .is_mended = delivery->doubt == DOUBT_MENDED && !delivery_is_released(delivery),
                              .is_reload = delivery_is_reload(delivery),
                              .restores_deleted = delivery->restores_deleted,
                              .reloaded = delivery->continues};
    delivery->is_unmentioned = member->unsaved && !is_mentioned && follows < 0;
    struct job_input input = input_for(core, batch, delivery);
    input.follows = follows;
    /* Its rows must not outlast those that arrived after it first did. */
    struct delivery lost;
    if (delivery->origin == ORIGIN_OVERWRITTEN && feed_options(batch->feed)->write_mode == WRITE_MODE_MERGE &&
        delivery_get(core, delivery->continues, &lost))
        input.row_id = arena_strdup(&batch->task.arena, lost.id);
    describe_relations(core, batch, delivery, &input, member, is_mentioned);
    g_array_append_val(batch->inputs, input);
    g_ptr_array_add(batch->members, member);
    g_hash_table_insert(batch->last_of_stem,
                        stem == delivery->path ? (char *)input.path : arena_strdup(&batch->task.arena, stem),
                        GSIZE_TO_POINTER(batch->members->len));
    delivery_claim(core, &member->claim);
}

/* A version that has been added to is read on trust, so its file must be as the ledger has it. */
static bool is_still_prefix(struct core *core, struct delivery *delivery) {
    struct file_stat file;
    /* Its bytes were saved while the ledger failed, so the spool has brought them back as another delivery. */
    if (delivery->storage == STORAGE_SOURCE && delivery->presence == PRESENCE_OVERWRITTEN) {
        delivery_move(core, delivery, STAGE_DISCARDED, "a later version took its place");
        return false;
    }
    if (delivery->storage != STORAGE_SOURCE || delivery->presence == PRESENCE_CURRENT ||
        delivery->number >= core->trust.trusted_from ||
        core_has_left(core, delivery_place(delivery), &delivery->file, &file))
        return true;
    struct delivery head;
    if (!open_file_find(core, &file) && !delivery_head(core, delivery_place(delivery), &file, &head))
        delivery_move(core, delivery, STAGE_DISCARDED, "a later version took its place");
    observe_file(core, delivery_place(delivery), &file);
    return delivery_get(core, delivery->number, delivery) && delivery_is(delivery, STAGES(READY) | STAGES(SPLIT));
}

bool batch_may_read(struct core *core, struct delivery *delivery) {
    struct delivery container;
    if (delivery_get(core, delivery->container, &container))
        return delivery_is(&container, STAGES(SPLIT)) && batch_may_read(core, &container);
    return !readiness_objects(core, delivery) && is_still_prefix(core, delivery);
}

static bool hold_in_doubt(struct core *core, struct delivery *delivery, const char *evidence) {
    delivery->doubt = DOUBT_INTERRUPTED;
    delivery->evidence = evidence;
    delivery_move(core, delivery, STAGE_IN_DOUBT, evidence);
    return true;
}

static bool has_loaded_in_other_form(struct core *core, struct delivery *delivery) {
    struct delivery load;
    return delivery->order == ORDER_NONE && parts_find_other_form(core, delivery, &load) &&
           hold_in_doubt(core, delivery,
                         arena_printf(&core->scratch,
                                      "its table may have its rows already: under other sections, it loaded %s as @%s",
                                      load.path, load.id));
}

/* The search passes over all of the stem's versions that wait, so it is not made again for each of them. */
static int64_t last_load_named(struct core *core, const struct batch *batch, const char *stem) {
    void *known;
    if (g_hash_table_lookup_extended(batch->last_loads, stem, NULL, &known))
        return (int64_t)GPOINTER_TO_SIZE(known);
    struct delivery last;
    struct search search = {STAGES_HISTORY, 0, batch->table->row.number};
    int64_t number = history_last_named(core, stem, search, &last) ? last.number : 0;
    g_hash_table_insert(batch->last_loads, (char *)stem, GSIZE_TO_POINTER(number));
    return number;
}

/* Numbers tell which load of a path is its last, so none may load behind a later one. A file takes a new number. An
 * earlier version that turns up in the spool may be part of what has loaded since, and that cannot be seen. */
static bool has_been_overtaken(struct core *core, const struct batch *batch, struct delivery *delivery,
                               const char *stem) {
    if (!delivery->stored_tally.files || delivery->order != ORDER_NONE)
        return false;
    struct delivery holder = delivery_holder(core, delivery), last;
    bool is_head = delivery_is_head(&holder);
    if (is_head && history_older_copy(core, delivery, stem, &last) && last.number > delivery->number) {
        delivery_renumber(core, delivery);
        return true;
    }
    if (!core->trust.has_loads ||
        !(is_head || (delivery_is_spooled(&holder) && holder.number < core->trust.trusted_from)) ||
        last_load_named(core, batch, stem) < (is_head ? delivery->number : holder.number) ||
        !delivery_get(core, last_load_named(core, batch, stem), &last))
        return false;
    /* A file that was given this name after it had loaded is no version of the path. */
    bool has_moved_here = g_str_equal(last.path, delivery->path) && last.file.changed > last.commit_time;
    if (!is_head && (has_moved_here || (delivery->part && !part_is_behind(core, delivery, &last))))
        return false;
    if (is_head) {
        delivery_renumber(core, delivery);
        return true;
    }
    return hold_in_doubt(
        core, delivery,
        "it was found in the spool after later versions of its path had loaded, which may hold its rows");
}

static void consider(struct core *core, struct batch *batch, struct delivery *delivery) {
    if ((core->schedule.adopting && delivery->order != ORDER_ADOPT) || delivery_claimed(core, delivery->number) ||
        !batch_may_read(core, delivery)) {
        batch->has_moved_any |= delivery->stage != STAGE_READY;
        return;
    }
    const char *stem = path_stem(delivery->path, &core->scratch);
    if (has_been_overtaken(core, batch, delivery, stem) ||
        (core->trust.has_loads && has_loaded_in_other_form(core, delivery))) {
        batch->has_moved_any = true;
        return;
    }
    int64_t follows = member_named(batch, stem);
    /* In a ledger that began empty and has no loads, the listing has seen all the relatives of one with no row. */
    bool is_mentioned = (delivery->stored_tally.files || core->trust.had_deliveries || core->trust.has_loads) &&
                        ledger_mentions(core->ledger, delivery, stem, key_of_file(&delivery->file));
    enum admission admission = admission_of(core, batch, delivery, stem, follows, is_mentioned);
    if (admission == ADMIT) {
        add_member(core, batch, delivery, stem, follows, is_mentioned);
    } else if (admission == HOLD_FOR_DECISION) {
        batch->has_moved_any = true;
        delivery_move(core, delivery, STAGE_AWAITS_DECISION,
                      "waiting for a decision on an earlier version of its path");
    } else {
        if (!delivery->stored_tally.files)
            delivery_save(core, delivery);
        batch->feed->has_deferred = true;
        batch->deferred++;
    }
}

static bool is_full(const struct batch *batch) {
    const struct options *options = feed_options(batch->feed);
    const struct suspicion *suspicion = &batch->table->suspicion;
    int64_t count = batch->members->len;
    return (count > 0 && options->write_mode == WRITE_MODE_SNAPSHOT) || count >= options->max_files_per_trigger ||
           batch->bytes >= options->max_bytes_per_trigger ||
           (suspicion->suspects > 0 && count >= suspicion->batch_limit) ||
           (count > 0 && batch->deferred >= MAX_DEFERRED);
}

/* Takes those that were listed before `number`, so that a batch keeps to the listing's order. */
static void consider_unsaved(struct core *core, struct batch *batch, int64_t number) {
    for (GPtrArray *all = batch->unsaved.deliveries; all && batch->next_unsaved < all->len; batch->next_unsaved++) {
        struct delivery *delivery = all->pdata[batch->next_unsaved];
        if (delivery->number > number)
            return;
        if (is_full(batch) || delivery->number > batch->last_number)
            delivery_save(core, delivery);
        else
            consider(core, batch, delivery);
    }
}

bool batch_gather(struct core *core, struct batch *batch) {
    G_GNUC_UNUSED g_autoptr(GHashTable) last_loads = batch->last_loads = g_hash_table_new(g_str_hash, g_str_equal);
    struct delivery delivery;
    for (int budget = core_slice(core); budget > 0; budget--) {
        /* What the arrivals wait for may be in the backlog, which would otherwise never be reached. */
        if (batch->members->len > 0 && batch->deferred >= MAX_DEFERRED && !batch->has_skipped_ahead) {
            batch->has_skipped_ahead = true;
            batch->agenda.number = NEVER;
            batch->deferred = 1;
        }
        if (is_full(batch) || !ledger_next(core->ledger, &batch->agenda, &delivery, &core->scratch)) {
            consider_unsaved(core, batch, NEVER);
            return true;
        }
        consider_unsaved(core, batch, delivery.number);
        if (delivery.number > batch->last_number)
            batch->agenda.number = NEVER;
        else if (!is_full(batch))
            consider(core, batch, &delivery);
    }
    return false;
}

struct outcome batch_record_of(G_GNUC_UNUSED struct core *core, const struct delivery *load) {
    return (struct outcome){
        .kind = load->stage == STAGE_ADOPTED     ? OUTCOME_ADOPTED
                : load->stage == STAGE_DUPLICATE ? OUTCOME_DUPLICATE
                : load->start                    ? OUTCOME_APPENDED
                                                 : OUTCOME_LOADED,
        .effect = load->effect,
        .id = load->id,
        .path = load->path,
        .dialect = load->dialect,
        .offset = load->start,
        .mark = load->mark,
        .modified = load->file.modified,
        .file_key = load->file.inode ? key_of_file(&load->file) : load->file_key,
        .alias = delivery_alias(load),
        .continues = load->continues,
        .rows = load->rows,
        .rescued_rows = load->rescued_rows,
        .corrupt_rows = load->corrupt_rows,
        .dropped_rows = load->dropped_rows,
        .keep_source = load->keep_source,
    };
}

static void add_record(struct core *core, struct batch *batch, const struct delivery *load) {
    struct outcome record = batch_record_of(core, load);
    g_array_append_val(batch->records, record);
    record.kind = OUTCOME_REMOVED;
    if (load->stage == STAGE_RETRACTED)
        g_array_append_val(batch->records, record);
}

bool batch_gather_history(struct core *core, struct batch *batch) {
    struct delivery load = {.number = batch->carried};
    for (int budget = core_slice(core); budget > 0; budget--) {
        if (!ledger_get_next(core->ledger, &load, &batch->task.arena)) {
            batch->carried = 0;
            return true;
        }
        batch->carried = load.number;
        if (load.table == batch->table->row.number && delivery_is(&load, STAGES_HISTORY))
            add_record(core, batch, &load);
    }
    return (int64_t)(batch->cursor += core_slice(core)) >= HISTORY_AT_ONCE;
}
