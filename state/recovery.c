#include "state/recovery.h"

#include "state/actions.h"
#include "state/feeds.h"
#include "state/judge.h"
#include "state/kin.h"
#include "state/outcome.h"
#include "state/remote.h"
#include "state/spool.h"

#include <xxhash.h>

enum { MOST_CANDIDATES = 256, ERR_CLONED = -EXDEV };

struct replay {
    struct keeper *keeper;
    struct target *target;
    int64_t faults;
    int64_t batch; /* that `figures` are of */
    struct commit_figures figures;
};

/* Until its file is found, a recovered delivery is filed under that file's key or, lacking one, its size and time. */
static struct facts stand_in(int64_t key, int64_t size, int64_t modified) {
    int64_t parts[] = {size, modified};
    return (struct facts){.inode = key ? key : (int64_t)(XXH3_64bits(parts, sizeof parts) | UINT64_C(1) << 63),
                          .size = size,
                          .modified = modified,
                          .changed = g_get_real_time()};
}

/* The source is a copy, made since: no file has the key or the birth time that it had then. */
static bool is_from_original(const struct keeper *keeper, int64_t commit_time) {
    return commit_time > 0 && commit_time < keeper->source.born;
}

bool recovery_may_know(const struct keeper *keeper, const struct facts *file) {
    return file->changed <= keeper->recovered_at ||
           (keeper->recovered_at && file->born && file->born <= keeper->recovered_at);
}

static bool is_known_to_be_another_file(const struct delivery *version, const struct facts *file) {
    const struct facts *known = &version->file;
    if (!(version->flags & FLAG_RECOVERED))
        return known->born && known->born != file->born;
    return known->inode != file_key(file); /* one that has no key, after one that has, was gone when it was loaded */
}

static bool find_by_key(struct keeper *keeper, const struct delivery *delivery, struct delivery *old) {
    struct facts key = {.inode = file_key(&delivery->file)};
    if (!key.inode || !ledger_get_by_file(keeper->ledger, &key, old, &keeper->scratch))
        return false;
    /* What it follows already may be a later version of the file. */
    struct delivery previous;
    enum lineage lineage = delivery_previous(keeper, delivery, &previous);
    return lineage == LINEAGE_NONE ||
           (lineage == LINEAGE_LOADED &&
            (previous.number < old->number || is_known_to_be_another_file(&previous, &delivery->file)));
}

static bool find_by_size_and_time(struct keeper *keeper, const struct delivery *delivery, struct delivery *old) {
    if (delivery->file.changed > keeper->recovered_at || !(delivery->flags & FLAG_LISTED))
        return false;
    struct facts key = stand_in(0, delivery->file.size, delivery->file.modified), there;
    g_autoptr(GArray) candidates = ledger_versions(keeper->ledger, &key);
    /* A copy that kept the time is another file: it is younger than the load, or the original is still there. */
    for (size_t i = candidates->len; i-- > 0 && candidates->len - i <= MOST_CANDIDATES;)
        if (delivery_get(keeper, g_array_index(candidates, int64_t, i), old) &&
            (delivery->file.born <= old->commit_time || is_from_original(keeper, old->commit_time)) &&
            !(facts_beneath(&keeper->source, old->path, &there) == 0 && same_size_and_time(&there, &old->file) &&
              !same_file(&there, &delivery->file)))
            return true;
    return false;
}

void recovery_match_renamed(struct keeper *keeper, struct delivery *delivery) {
    struct delivery old;
    if (source_is_bucket(keeper) || !recovery_may_know(keeper, &delivery->file) ||
        delivery->flags & (FLAG_RECHECK | FLAG_RELOAD | FLAG_TWIN | FLAG_ADOPTED) ||
        !(find_by_key(keeper, delivery, &old) || find_by_size_and_time(keeper, delivery, &old)))
        return;
    delivery->earlier = old.number;
    delivery->flags |= same_size_and_time(&delivery->file, &old.file) ? FLAG_RECHECK
                       : delivery->file.size > old.file.size          ? FLAG_CONTINUES
                                                                      : 0;
    ledger_put(keeper->ledger, delivery);
}

/* Puts a delivery into its path's history: after what is in the table, and before what is not. */
static void splice(struct keeper *keeper, struct delivery *recovered) {
    struct delivery version, above = {0};
    int64_t number = ledger_named(keeper->ledger, recovered->path);
    bool found;
    for (; (found = delivery_get(keeper, number, &version)) && !version.commit_time; number = version.earlier)
        above = version;
    recovered->earlier = found ? number : 0;
    if (found && version.file.inode && !(version.flags & FLAG_RECOVERED) &&
        g_str_equal(version.path, recovered->path)) {
        version.file = stand_in(file_key(&version.file), version.file.size, version.file.modified);
        version.flags |= FLAG_RECOVERED | FLAG_PINNED;
        version.due = version.flags & FLAG_SPOOLED ? version.due : 0;
        ledger_put(keeper->ledger, &version);
    }
    if (!above.number) {
        ledger_name(keeper->ledger, recovered->path, recovered->number);
        return;
    }
    above.earlier = recovered->number;
    ledger_put(keeper->ledger, &above);
}

/* The file that is at the path now may be the one that the manifest speaks of. */
static void relate_present_file(struct keeper *keeper, const struct delivery *recovered) {
    struct delivery head;
    if (!delivery_get(keeper, ledger_named(keeper->ledger, recovered->path), &head) || head.commit_time ||
        head.state == STATE_WITHDRAWN || head.state == STATE_NONE || head.flags & FLAG_SPOOLED)
        return;
    head.flags &= ~FLAG_RECHECK;
    delivery_relate(&head, recovered);
    if (head.flags & FLAG_RECHECK && !state_is_owed(head.state))
        judge(keeper, &head);
    else
        ledger_put(keeper->ledger, &head);
}

static void assign_feed(struct replay *replay, struct delivery *delivery) {
    const struct feed *feed = feed_numbered(replay->keeper, delivery->feed);
    if (feed && feed->target == replay->target)
        return;
    const struct route *route = routing_decide(replay->keeper->routing, delivery->path, &replay->keeper->scratch).route;
    delivery->feed = feed_for_section(replay->keeper, replay->target, route->section)->row.number;
    delivery->target = replay->target->row.number;
}

static void recover(struct replay *replay, const struct outcome *entry, int64_t number) {
    struct keeper *keeper = replay->keeper;
    struct delivery delivery = {
        .number = number,
        .state = STATE_NONE,
        .flags = FLAG_RECOVERED | FLAG_PINNED,
        .id = entry->id,
        .path = entry->path,
        .file = stand_in(is_from_original(keeper, entry->commit_time) ? 0 : entry->file_key, entry->mark.size,
                         entry->modified),
        .discovery_time = number,
    };
    assign_feed(replay, &delivery);
    splice(keeper, &delivery);
    outcome_commit(keeper, &delivery, entry, &replay->figures);
    relate_present_file(keeper, &delivery);
    keeper->recovered_at = delivery.file.changed;
}

void recovery_record(struct keeper *keeper, struct target *target, const struct outcome *entry) {
    recover(&(struct replay){.keeper = keeper, .target = target}, entry, delivery_number_of(entry->id));
}

static void confirm(struct replay *replay, struct delivery *delivery, const struct outcome *entry) {
    if (state_is_committed(delivery->state) || delivery->state == STATE_NONE) {
        delivery->flags &= ~FLAG_DOUBTED;
        ledger_put(replay->keeper->ledger, delivery);
    } else if (outcome_is_void(delivery, entry) && delivery->state != STATE_WITHDRAWN) {
        outcome_void(replay->keeper, delivery);
    } else {
        /* The ledger may know the file as it was some time before it was loaded, or has been since. */
        if (!(delivery->flags & FLAG_GROWING) &&
            (delivery->file.size != entry->mark.size || delivery->file.modified != entry->modified)) {
            if (!replay->keeper->on_request)
                keeper_relist(replay->keeper);
            delivery->file.size = entry->mark.size;
            delivery->file.modified = entry->modified;
        }
        assign_feed(replay, delivery);
        outcome_commit(replay->keeper, delivery, entry, &replay->figures);
    }
}

static void count_batch(struct replay *replay, const struct outcome *next) {
    if (replay->figures.files)
        ledger_count_commit(replay->keeper->ledger, replay->target->row.number, &replay->figures);
    replay->batch = next ? next->batch : 0;
    replay->figures = next ? (struct commit_figures){.version = next->table_version, .time = next->commit_time}
                           : (struct commit_figures){0};
}

static int take_entry(struct replay *replay, const struct outcome *entry, struct error *err) {
    struct keeper *keeper = replay->keeper;
    const struct target *target = replay->target;
    int64_t number = delivery_number_of(entry->id);
    struct delivery delivery;
    bool found = delivery_get(keeper, number, &delivery);
    bool is_known = found && g_str_equal(delivery.id, entry->id);
    /* Two processes on one bucket or shard read the same files, so they follow each other and never part. */
    bool is_shared = source_is_bucket(keeper) || keeper->source.shard.count > 1;
    if (is_shared && found != is_known) {
        kin_inherit(keeper, replay->target, entry);
        return 0;
    }
    if (!is_shared && !is_known && target->synced_once && entry->batch != target->attempted_batch &&
        ledger_sound(keeper->ledger))
        return error_set(err, ERR_CLONED, "another host is writing to the table as this source");
    /* The clock has been here before. The next listing gives the file another number. */
    if (found && !is_known && !delivery.commit_time && delivery.state != STATE_LOADING &&
        !(delivery.flags & (FLAG_SPOOLED | FLAG_PINNED))) {
        delivery_forget(keeper, &delivery);
        keeper_relist(keeper);
        found = false;
    }
    if (!number || found != is_known)
        return error_set(
            err, -EPROTO,
            "the ledger cannot hold the table's delivery %s; stop landfs and remove %s, to have it rebuilt", entry->id,
            keeper->source.state_directory);
    if (entry->batch != replay->batch)
        count_batch(replay, entry);
    if (number > keeper->last_number)
        keeper->last_number = MAX(number, g_get_real_time());
    if (entry->kind == OUTCOME_REMOVED)
        outcome_remove(keeper, number, "its rows were retracted or replaced");
    else if (found)
        confirm(replay, &delivery, entry);
    else
        recover(replay, entry, number);
    return 0;
}

static int take_entries(void *context, const struct outcome *entries, size_t count, struct error *err) {
    struct replay *replay = context;
    struct keeper *keeper = replay->keeper;
    int rc = 0;
    keeper_lock(keeper);
    for (size_t i = 0; i < count && rc == 0; i++) {
        rc = keeper->faults == replay->faults ? take_entry(replay, &entries[i], err) : keeper_ledger_failed(err);
        keeper_breathe(keeper);
    }
    ledger_set_number(keeper->ledger, "recovered", keeper->recovered_at);
    keeper_unlock(keeper);
    return rc;
}

/* Between the two steps of a reset, the replay clears the doubt on whatever the table still has. */
static void review_for_reset(struct keeper *keeper, const struct target *target, bool after_replay) {
    for (struct delivery delivery = {0}; ledger_get_next(keeper->ledger, &delivery, &keeper->scratch);
         keeper_breathe(keeper)) {
        if (delivery.target != target->row.number || !state_is_committed(delivery.state))
            continue;
        if (!after_replay) {
            delivery.flags |= FLAG_DOUBTED;
            ledger_put(keeper->ledger, &delivery);
        } else if (delivery.flags & FLAG_DOUBTED) {
            /* The next listing takes its file, if that is still there, for a new version. */
            delivery.flags &= ~(FLAG_DOUBTED | FLAG_RECOVERED);
            delivery.commit_time = delivery.file.changed = delivery.marker_stamp = 0;
            delivery.rows = delivery.rescued_rows = delivery.corrupt_rows = delivery.start = 0;
            delivery_move(keeper, &delivery, STATE_WITHDRAWN, "its table was reset, and no longer has its rows");
        }
    }
}

static int check_table(const struct keeper *keeper, const struct target *target, const struct table_state *table,
                       struct error *err) {
    const struct target_row *row = &target->row;
    const char *trouble = NULL;
    if (row->reset == RESET_ASKED)
        return 0;
    if (!table->exists && (row->table_id || row->batch))
        trouble = "is missing";
    else if (row->table_id && g_strcmp0(row->table_id, table->id) != 0)
        trouble = "has been replaced by another table";
    else if ((table->batch < row->batch && !table->overwritten) || (table->rolled_back && row->reset == RESET_NONE))
        trouble = "has been rolled back to before this source's last commit";
    if (trouble)
        return error_set(
            err, ERR_PAUSED,
            "the table %s %s, so loading and clean-up are paused; bring it back or, if that was on purpose, "
            "run `landfs reset %s`",
            row->location, trouble, keeper->source.path);
    const struct options *options = target->last_feed ? feed_options(target->last_feed) : common_options(keeper);
    if (table->has_foreign_rows && !options->given.include_existing_files && !keeper->adopting && !row->reset)
        return error_set(err, ERR_SETTING,
                         "the table %s holds rows that another tool wrote; mark the files that it loaded with `landfs "
                         "adopt`, or state includeExistingFiles=true (load every file) or false (only new ones)",
                         row->location);
    return 0;
}

static int part_from_clone(struct keeper *keeper, struct target *target, struct error *err) {
    if (common_options(keeper)->source_id)
        return error_set(err, ERR_SETTING, "another host is writing to the table with sourceId=%s; give each its own",
                         keeper->source.id);
    char *id;
    TRY(landing_part(&keeper->source, target->row.location, &id, err));
    g_free(target->row.source_id);
    target->row.source_id = id;
    target->row.batch = 0;
    target->row.carried = 1;
    ledger_put_target(keeper->ledger, &target->row);
    keeper_problem(keeper, target, "another host was writing to the table as this source; this one has taken a new id");
    return 0;
}

/* Names the batch up to which the table's commits are known to be landfs's own for good. */
static const char *audit_key(struct keeper *keeper, const struct target *target) {
    return arena_printf(&keeper->scratch, "audited %lld", (long long)target->row.number);
}

/* A batch's number is the time at which it was committed. */
static void finish_audit(struct keeper *keeper, struct target *target, const struct reply *reply, int64_t began) {
    int64_t audited = MIN(reply->table.batch, began - OVERWRITE_WINDOW);
    if (target->row.reset == RESET_ASKED)
        audited = reply->table.batch;
    else if (reply->outcome_count && !keeper->dry_run) {
        keeper_reload_overwritten(keeper, target, reply->outcomes, reply->outcome_count);
        audited = reply->outcomes[reply->outcome_count - 1].batch;
    }
    if (audited > ledger_number(keeper->ledger, audit_key(keeper, target)))
        ledger_set_number(keeper->ledger, audit_key(keeper, target), audited);
}

static int ask(struct lane *lane, struct target *target, int64_t after, struct replay *replay, struct reply *reply,
               struct error *err) {
    AUTO_ARENA arena = {0};
    struct job job = target_job(lane->keeper, target, target->last_feed, JOB_SYNC, &arena);
    job.table_id = NULL;
    job.previous_batch = after;
    job.audit = target->row.reset != RESET_ASKED;
    job.batch = target->row.batch;
    job.audited_batch = ledger_number(lane->keeper->ledger, audit_key(lane->keeper, target));
    return lane_run(lane, &job, &(struct job_helper){.take_entries = replay ? take_entries : NULL, .context = replay},
                    reply, err);
}

int recovery_sync(struct lane *lane, struct target *target, struct error *err) {
    struct keeper *keeper = lane->keeper;
    struct replay replay = {.keeper = keeper, .target = target, .faults = keeper->faults};
    int64_t began = g_get_real_time();
    bool resetting = target->row.reset == RESET_ASKED;
    struct reply reply;
    /* First only its state: the entries of another table must not get into the ledger. */
    TRY(ask(lane, target, NEVER, NULL, &reply, err));
    TRY(check_table(keeper, target, &reply.table, err));
    if (resetting) {
        target->synced_once = false;
        review_for_reset(keeper, target, false);
    }
    int64_t known = resetting ? 0 : target->row.batch;
    if (reply.table.batch > known) {
        int rc = ask(lane, target, known, &replay, &reply, err);
        count_batch(&replay, NULL);
        if (rc == ERR_CLONED) {
            TRY(part_from_clone(keeper, target, err));
            return recovery_sync(lane, target, err);
        }
        TRY(rc);
        TRY(check_table(keeper, target, &reply.table, err));
    }
    if (resetting) {
        review_for_reset(keeper, target, true);
        keeper_relist(keeper);
    }
    finish_audit(keeper, target, &reply, began);
    if (keeper->faults != replay.faults || !outcome_settle_table(keeper, target, &reply.table, false))
        return keeper_ledger_failed(err);
    TRY(kin_follow(lane, target, &reply.table, resetting, err));
    target->synced = target->synced_once = true;
    target->verified_at = target->audited_at = began;
    return 0;
}

void recovery_after_power_cut(struct keeper *keeper) {
    for (size_t feed = 1; feed <= keeper->feeds->len; feed++) {
        struct agenda agenda = {.state = STATE_READY, .queue = (int64_t)feed, .until = NEVER};
        for (struct delivery delivery; ledger_next(keeper->ledger, &agenda, &delivery, &keeper->scratch);) {
            if (journal_evidence(keeper->journal, &delivery.file))
                judge(keeper, &delivery);
            keeper_breathe(keeper);
        }
    }
}
