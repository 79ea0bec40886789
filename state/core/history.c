#include "state/core/history.h"

#include "state/core/open_files.h"
#include "state/core/parts.h"
#include "state/model/keys.h"
#include "state/model/log_names.h"

enum {
    GENERATIONS = 3,    /* of a log: a copy may be compressed a rotation or two later */
    MAX_CANDIDATES = 8, /* under one key */
};

/* Why a load is related. */
enum relation {
    RELATION_FILE,
    RELATION_PATH,
    RELATION_SAME_TIME, /* an earlier load of its path */
    RELATION_MOVED,     /* the same file in a directory that was copied, or on a filesystem that is mounted elsewhere */
    RELATION_ITSELF,    /* the same part, from an earlier split of this delivery of its container */
    RELATION_LOG,
    RELATION_SOURCE,
};

struct inquiry {
    struct core *core;
    const struct delivery *delivery;
    const struct options *options;
    const char *stem;
    struct predecessors predecessors;
    struct search search;
    struct relations *relations;
};

static bool keep_later(bool has_found, struct delivery *found, bool has_other, const struct delivery *other) {
    if (has_other && (!has_found || other->number > found->number))
        *found = *other;
    return has_found || has_other;
}

bool history_last_named(struct core *core, const char *stem, struct search search, struct delivery *found) {
    struct delivery aliased;
    bool is_aliased = ledger_last_aliased(core->ledger, key_of_stem(stem), search, &aliased, &core->scratch);
    return keep_later(ledger_last_at(core->ledger, stem, search, found, &core->scratch), found, is_aliased, &aliased);
}

bool history_last_of_file(struct core *core, const struct delivery *delivery, struct search search,
                          struct delivery *found) {
    const struct file_stat *file = &delivery->file;
    struct delivery aliased;
    bool is_aliased = ledger_last_aliased(core->ledger, key_of_file(file), search, &aliased, &core->scratch);
    /* Without a birth time, an inode under another name may just have been reused. */
    bool has_inode = ledger_last_of_file(core->ledger, file, search, found, &core->scratch) &&
                     (file->born || g_str_equal(found->path, delivery->path));
    return keep_later(has_inode, found, is_aliased, &aliased);
}

bool history_older_copy(struct core *core, const struct delivery *delivery, const char *stem, struct delivery *copy) {
    struct search pending = {STAGES(SETTLING) | STAGES(READY), 0, delivery->table};
    return delivery->stored_tally.files &&
           ledger_last_aliased(core->ledger, key_of_stem(stem), pending, copy, &core->scratch) &&
           copy->number != delivery->number && copy->file.modified < delivery->file.modified &&
           !open_file_find(core, &copy->file);
}

/* The source is a copy, made since: no file has the inode or the birth time that it had then. */
static bool predates_source(const struct core *core, const struct delivery *load) {
    return load->commit_time < core->setup.source_born;
}

static bool is_same_file(const struct core *core, const struct delivery *delivery, const struct delivery *load,
                         enum relation relation) {
    if (relation == RELATION_FILE || relation == RELATION_MOVED || relation == RELATION_ITSELF)
        return true;
    bool lacks_keys = !load->file_key || !key_of_file(&delivery->file) || load->origin == ORIGIN_PEER;
    return relation == RELATION_PATH && delivery_was_listed(delivery) &&
           ((load->presence == PRESENCE_UNKNOWN && lacks_keys) ||
            (load->presence != PRESENCE_CLEANED && predates_source(core, load)));
}

/* A compressed copy keeps the time of its original, which a later version may have followed before the copy loaded. */
static bool outdates_copy(const struct delivery *load, const char *copy_path, int64_t copy_modified) {
    return copy_path && path_is_packed(copy_path) && !path_is_packed(load->path) && load->file.modified > copy_modified;
}

static bool has_left_path(const struct inquiry *inquiry, const struct delivery *load) {
    return load->presence == PRESENCE_CLEANED || load->presence == PRESENCE_UNKNOWN || load->mark.size == 0 ||
           inquiry->options->tail > 0 || !g_str_equal(delivery_place(load), inquiry->delivery->path);
}

static void relate(struct inquiry *inquiry, const struct delivery *load, enum relation relation) {
    const struct delivery *delivery = inquiry->delivery;
    struct relations *relations = inquiry->relations;
    for (size_t i = 0; i < relations->count; i++)
        if (relations->loads[i].number == load->number)
            return;
    bool is_own = is_same_file(inquiry->core, delivery, load, relation);
    bool is_unchanged = is_own && (delivery_was_listed(delivery) || relation == RELATION_ITSELF) &&
                        same_size_and_time(&delivery->file, &load->file);
    bool was_rewritten = delivery->change == CHANGE_WRITTEN || delivery->change == CHANGE_RESUMED;
    bool goes_on =
        is_unchanged || delivery->change == CHANGE_APPENDED ||
        (is_own && inquiry->options->tail > 0 && same_size_and_time(&delivery->file, &load->file)) ||
        (is_own && delivery->file.size > load->file.size && (!was_rewritten || load->presence != PRESENCE_OVERWRITTEN));
    bool is_version = relation <= RELATION_PATH, is_retracted = load->stage == STAGE_RETRACTED;
    bool is_resent = !goes_on && relation <= RELATION_SAME_TIME && g_str_equal(load->path, delivery->path);
    /* A file that was moved to another table's folder brings only what is new to it. */
    if (relations->count == MAX_RELATED || (load->table != delivery->table && !goes_on) || (is_retracted && is_resent))
        return;
    relations->loads[relations->count++] = (struct related_load){
        .number = load->number,
        .mark = load->mark,
        .is_compared = !is_resent || inquiry->options->duplicates != DUPLICATES_LOAD,
        .is_earlier_version = is_version && !is_retracted && load->table == delivery->table &&
                              (load->number < delivery->number || load->origin == ORIGIN_PEER),
        .is_retracted = is_retracted,
        .is_tailed_log = inquiry->options->tail > 0 &&
                         (relation == RELATION_LOG || (relation == RELATION_PATH && inquiry->stem != delivery->path)),
        .yields = relation == RELATION_FILE
                      ? inquiry->predecessors.end_with_file
                      : relation == RELATION_PATH && load->file.modified != delivery->file.modified &&
                            !outdates_copy(load, inquiry->predecessors.path, inquiry->predecessors.modified),
    };
    if (is_unchanged && !relations->seen_again)
        relations->seen_again = load->number;
    if (is_version && !relations->previous) {
        relations->previous = load->number;
        relations->previous_mark = load->mark;
        relations->previous_left = has_left_path(inquiry, load);
        relations->may_resume = relations->previous_left || dialect_is_remembered(load->dialect);
    }
}

/* Whether its bytes are no longer where they were, through anything but clean-up. */
static bool is_gone(struct core *core, const struct delivery *load) {
    struct file_stat now;
    if (load->presence == PRESENCE_CLEANED || core->setup.is_bucket)
        return false;
    return load->presence == PRESENCE_REMOVED || load->presence == PRESENCE_OVERWRITTEN ||
           core_look(core, delivery_place(load), &now) < 0 || !same_size_and_time(&now, &load->file);
}

static void relate_aliased(struct inquiry *inquiry, int64_t key, enum relation relation) {
    struct core *core = inquiry->core;
    struct search search = {.stages = STAGES_HISTORY, .table = inquiry->delivery->table};
    struct delivery load;
    for (int i = 0; i < MAX_CANDIDATES && ledger_last_aliased(core->ledger, key, search, &load, &core->scratch); i++) {
        if (relation != RELATION_MOVED || is_gone(core, &load))
            relate(inquiry, &load, relation);
        search.before = load.number;
    }
}

/* Of a file that was appended to, the last load has all the others' bytes. */
static void relate_generations(struct inquiry *inquiry, const char *log, bool with_last, int64_t before) {
    struct core *core = inquiry->core;
    struct search search = {STAGES_HISTORY, before, inquiry->delivery->table};
    struct delivery load;
    bool is_rotated = log_names_of(log, &core->scratch).count > 0;
    int64_t first = 0;
    for (int i = 0, looks = 0; i < GENERATIONS && looks < MAX_RELATED && history_last_named(core, log, search, &load);
         looks++) {
        /* A file under a rotated name began as the log, before the one that had this name had ended. */
        search.before = is_rotated ? load.number : MIN(load.first, load.number);
        if (load.first == first || load.mark.size == 0)
            continue;
        first = load.first;
        bool is_last = i++ == 0 && with_last;
        if (is_last || load.presence == PRESENCE_CLEANED || g_str_equal(load.path, inquiry->stem) ||
            is_gone(core, &load))
            relate(inquiry, &load, RELATION_LOG);
        /* A copy may be shorter than its log became, and then one of these proves what it holds. */
        for (int count = 0; is_last && inquiry->options->tail > 0 && count < MAX_CANDIDATES &&
                            load.first != load.number && delivery_get(core, load.continues, &load);
             count++)
            relate(inquiry, &load, RELATION_LOG);
    }
}

static void relate_logs(struct inquiry *inquiry, const struct log_names *logs, int64_t before) {
    for (size_t i = 0; i < logs->count; i++)
        relate_generations(inquiry, logs->paths[i], true, before);
    if (logs->first_rotation)
        relate_generations(inquiry, logs->first_rotation, false, before);
}

/* A part is a copy of the part of that name in the original. */
static void relate_original(struct inquiry *inquiry, const struct delivery *original) {
    struct delivery load = *original;
    if (delivery_is(original, STAGES_HISTORY) ||
        (inquiry->delivery->part &&
         part_named(inquiry->core, original, inquiry->delivery->part, STAGES_HISTORY, &load)))
        relate(inquiry, &load, RELATION_SOURCE);
}

/* An original that never loaded hands on its own relations: to its file, to its path, and to its original. */
static void relate_source(struct inquiry *inquiry) {
    struct core *core = inquiry->core;
    struct delivery source = *inquiry->delivery, load;
    for (int i = 0; i < MAX_COPIES_OF_COPIES && delivery_get(core, source.source, &source); i++) {
        struct search search = inquiry->delivery->part
                                   ? (struct search){STAGES_SPLIT, source.number, 0}
                                   : (struct search){STAGES_HISTORY, source.number, inquiry->delivery->table};
        if (i > 0 && !ledger_was_destroyed(core->ledger, &source))
            return;
        if (delivery_is(&source, STAGES_HISTORY | STAGES_SPLIT)) {
            relate_original(inquiry, &source);
            return;
        }
        if (history_last_of_file(core, &source, search, &load))
            relate_original(inquiry, &load);
        const char *stem = path_stem(source.path, &core->scratch);
        if (!g_str_equal(stem, inquiry->stem) && history_last_named(core, stem, search, &load))
            relate_original(inquiry, &load);
    }
}

/* `>>` makes a file anew if clean-up has taken it, and the producer cannot tell. */
static bool goes_on_from(const struct inquiry *inquiry, const struct delivery *load) {
    /* A clean-up that a crash interrupted may have put it back with its id in its name. */
    const char *place = delivery_place(load),
               *name = path_is_packed(place) ? place : path_stem(place, &inquiry->core->scratch);
    bool was_taken = load->presence == PRESENCE_REMOVED || load->presence == PRESENCE_OVERWRITTEN ||
                     !g_str_equal(name, inquiry->delivery->path);
    /* A compressed copy keeps the time of its original, which may be this very file. */
    bool is_copy = path_stem(load->path, &inquiry->core->scratch) != load->path &&
                   load->file.modified >= MIN(inquiry->delivery->file.born, inquiry->delivery->file.modified);
    return inquiry->delivery->change == CHANGE_RESUMED && !inquiry->relations->seen_again && !is_copy &&
           (!was_taken || inquiry->options->tail > 0);
}

/* One with a lower number took the path by a rename, which moved its change time on. */
static bool is_successor(const struct delivery *load, const struct delivery *delivery) {
    return load->number > delivery->number ||
           (delivery->presence != PRESENCE_CURRENT && load->file.changed > delivery->file.changed &&
            !same_file(&load->file, &delivery->file) && g_str_equal(load->path, delivery->path));
}

/* An older version may have come last: from the spool, or as a part, which is numbered when its file is split. */
static void relate_own(struct inquiry *inquiry, struct delivery load) {
    const struct delivery *delivery = inquiry->delivery;
    relate(inquiry, &load, RELATION_FILE);
    for (int i = 0;
         i < MAX_CANDIDATES && delivery_was_listed(delivery) && load.file.modified < delivery->file.modified &&
         history_last_of_file(inquiry->core, delivery, (struct search){STAGES_HISTORY, load.number, 0}, &load);
         i++)
        if (load.file.modified == delivery->file.modified)
            relate(inquiry, &load, RELATION_SAME_TIME);
}

static void relate_versions(struct inquiry *inquiry, bool *has_grown) {
    struct core *core = inquiry->core;
    const struct delivery *delivery = inquiry->delivery;
    struct relations *relations = inquiry->relations;
    struct delivery own, named;
    struct search anywhere = {STAGES_HISTORY, inquiry->predecessors.end_with_file ? inquiry->predecessors.first : 0, 0};
    bool has_own = history_last_of_file(core, delivery, anywhere, &own);
    if (has_own)
        relate_own(inquiry, own);
    relations->has_own_load = relations->count > 0;
    *has_grown = relations->has_own_load && (delivery->change == CHANGE_APPENDED || relations->seen_again);
    relations->is_append = *has_grown && delivery->change == CHANGE_APPENDED && delivery->extends == own.number;
    if (!history_last_named(core, inquiry->stem, inquiry->search, &named))
        return;
    /* A file that has grown may have been compressed meanwhile, and that copy have brought some of what is new. */
    if (!*has_grown || (named.number > own.number && !relations->seen_again))
        relate(inquiry, &named, *has_grown ? RELATION_SAME_TIME : RELATION_PATH);
    if (*has_grown)
        return;
    /* Only a mount knows that. A keeper that died may have spooled the same version before. */
    bool is_refilled = has_own && !delivery_was_listed(delivery) && own.presence == PRESENCE_OVERWRITTEN &&
                       !same_size_and_time(&own.file, &delivery->file);
    if ((!has_own || is_refilled) && goes_on_from(inquiry, &named)) {
        *relations = (struct relations){
            .previous = named.number, .previous_mark = named.mark, .may_resume = true, .continues_path = true};
        return;
    }
    /* A listing may meet a path's next file before the compressed copy of its last. */
    struct search older = {STAGES_HISTORY, MIN(named.first, named.number), delivery->table};
    struct delivery original;
    bool is_newer = path_is_packed(delivery->path) && named.file.modified > delivery->file.modified;
    for (int i = 0; i < GENERATIONS && is_newer && history_last_named(core, inquiry->stem, older, &original); i++) {
        if (!path_is_packed(original.path)) {
            relate(inquiry, &original, RELATION_SAME_TIME);
            is_newer = original.file.modified > delivery->file.modified;
        }
        older.before = original.first;
    }
    /* A compressed copy of some earlier version does not end the line of those since. */
    struct delivery copy = named, before;
    for (int i = 0; i < MAX_CANDIDATES && path_is_packed(copy.path) &&
                    history_last_named(core, inquiry->stem,
                                       (struct search){STAGES_HISTORY, copy.number, delivery->table}, &before) &&
                    (copy.stage == STAGE_DUPLICATE || outdates_copy(&before, copy.path, copy.file.modified));
         i++) {
        relate(inquiry, &before, RELATION_SAME_TIME);
        copy = before;
    }
    /* A version may load after its successors, and is related to those and to the one before it. */
    bool has_named = true;
    for (int i = 0; i < MAX_CANDIDATES && has_named && is_successor(&named, delivery); i++) {
        relate(inquiry, &named, RELATION_SAME_TIME);
        struct search earlier = {STAGES_HISTORY, i + 1 < MAX_CANDIDATES ? named.number : delivery->number,
                                 delivery->table};
        has_named = history_last_named(core, inquiry->stem, earlier, &named);
    }
    if (has_named)
        relate(inquiry, &named, RELATION_PATH);
}

void history_relate(struct core *core, const struct delivery *delivery, struct predecessors predecessors,
                    struct relations *relations) {
    *relations = (struct relations){0};
    const struct feed *feed = feed_numbered(core, delivery->feed);
    if (!core->trust.has_loads || !feed)
        return;
    struct inquiry inquiry = {core,
                              delivery,
                              feed_options(feed),
                              path_stem(delivery->path, &core->scratch),
                              predecessors,
                              {STAGES_HISTORY, predecessors.first, delivery->table},
                              relations};
    bool has_grown = false;
    if (delivery->container)
        relate_aliased(&inquiry, delivery_alias(delivery), RELATION_ITSELF);
    if (!predecessors.are_ruled_out &&
        ledger_mentions(core->ledger, delivery, inquiry.stem, key_of_file(&delivery->file)))
        relate_versions(&inquiry, &has_grown);
    if (has_grown || relations->continues_path)
        return;
    if (relations->count > 0)
        relate_aliased(&inquiry, key_of_stem_and_time(inquiry.stem, delivery->file.modified), RELATION_SAME_TIME);
    if (delivery_was_listed(delivery)) {
        relate_aliased(&inquiry, key_across_mounts(&delivery->file), RELATION_MOVED);
        if (core->trust.has_older_loads)
            relate_aliased(&inquiry, key_of_size_and_time(&delivery->file), RELATION_MOVED);
    }
    struct log_names logs = log_names_of(inquiry.stem, &core->scratch);
    relate_logs(&inquiry, &logs, 0);
    relate_source(&inquiry);
    /* While a copy waits, its log may be rotated any number of times. */
    relate_logs(&inquiry, &logs, delivery->number);
    if (delivery->arrived_as)
        relate_logs(&inquiry, &logs, delivery->arrived_as);
}

bool history_has_seen(struct core *core, const struct delivery *delivery) {
    struct relations relations;
    if (!delivery_was_listed(delivery))
        return false;
    history_relate(core, delivery, (struct predecessors){0}, &relations);
    return relations.seen_again;
}

bool history_suggests_copy(struct core *core, const char *path, const struct file_stat *file) {
    const char *stem = path_stem(path, &core->scratch);
    struct log_names logs = log_names_of(stem, &core->scratch);
    struct search loads = {.stages = STAGES_HISTORY | STAGES(READY)};
    struct delivery found;
    struct file_stat there;
    bool has_log = stem != path;
    for (size_t i = 0; i < logs.count; i++)
        has_log |=
            core_look(core, logs.paths[i], &there) == 0 || history_last_named(core, logs.paths[i], loads, &found);
    return has_log && !history_last_of_file(core, &(struct delivery){.path = path, .file = *file}, loads, &found);
}

void history_file(struct core *core, struct delivery *load, int64_t alias) {
    const char *stem = path_stem(load->path, &core->scratch);
    struct delivery previous, continued;
    bool has_previous =
        core->trust.has_loads && !delivery_is_alone(core, load) &&
        history_last_named(core, stem, (struct search){STAGES_HISTORY, load->number, load->table}, &previous);
    /* Only a path's last load is found by the path alone. */
    if (has_previous)
        ledger_add_alias(core->ledger, key_of_stem_and_time(stem, previous.file.modified), previous.number);
    bool is_whole = load->stage != STAGE_DUPLICATE && load->start == 0;
    if (is_whole && !load->continues && has_previous && load_resumes(&load->mark, load->dialect))
        load->continues = previous.number;
    bool goes_on = !is_whole && delivery_get(core, load->continues, &continued) && continued.commit_time;
    load->first = goes_on ? continued.first : load->number;
    /* Bytes that were not read this time are in the table only as far as they were before. */
    load->keep_source |= goes_on && (continued.keep_source || continued.stage == STAGE_RETRACTED);

    if (load->file_key != key_of_file(&load->file))
        ledger_add_alias(core->ledger, load->file_key, load->number);
    ledger_add_alias(core->ledger, alias, load->number);
    if (predates_source(core, load)) {
        ledger_add_alias(core->ledger, key_of_size_and_time(&load->file), load->number);
        if (!core->trust.has_older_loads)
            ledger_set_number(core->ledger, "has_older_loads", 1);
        core->trust.has_older_loads = true;
    }
}

static void find_chain_end(struct core *core, struct delivery *load, const char *stem) {
    struct search search = {.stages = STAGES_IN_TABLE};
    struct delivery last;
    while ((stem ? history_last_named(core, stem, search, &last) : history_last_of_file(core, load, search, &last)) &&
           last.number > load->number) {
        if (last.first == load->first) {
            *load = last;
            return;
        }
        search.before = last.first > load->number ? last.first : last.number;
    }
}

void history_chain_end(struct core *core, struct delivery *load) {
    find_chain_end(core, load, NULL);
    find_chain_end(core, load, path_stem(load->path, &core->scratch));
}

static bool has_same_origin(struct core *core, const struct delivery *a, const struct delivery *b) {
    return (a->file_key && a->file_key == b->file_key) ||
           g_str_equal(path_stem(a->path, &core->scratch), path_stem(b->path, &core->scratch));
}

const char *history_chain(struct core *core, const struct delivery *load, enum chain_scope scope, GArray *numbers) {
    struct delivery link = *load, before;
    while (delivery_is(&link, STAGES_HISTORY)) {
        if (link.stage == STAGE_ADOPTED)
            return "another tool loaded it, so landfs cannot tell which rows are its";
        if (link.stage != STAGE_RETRACTED || scope == CHAIN_OF_CONTENT)
            g_array_append_val(numbers, link.number);
        bool is_first = link.first == link.number && link.start == 0;
        if (!link.continues || (is_first && scope != CHAIN_OF_PATH))
            break;
        if (!delivery_get(core, link.continues, &before))
            return is_first || !ledger_number(core->ledger, "pruned_before")
                       ? NULL
                       : "its first load is older than maxFileAge, and has been forgotten";
        if (scope != CHAIN_OF_CONTENT && !has_same_origin(core, &link, &before) && !is_gone(core, &before))
            break;
        link = before;
    }
    return NULL;
}

bool history_lost_rows(struct core *core, const struct delivery *load) {
    struct delivery link = *load;
    while (link.first != link.number && !link.archive_time && delivery_get(core, link.continues, &link))
        if (!delivery_is(&link, STAGES_IN_TABLE))
            return true;
    return false;
}
