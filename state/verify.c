/* Checks the ledger, the manifests and the files against each other, while loading goes on. */
#include "base/io.h"
#include "state/actions.h"
#include "state/feeds.h"
#include "state/lane.h"
#include "state/listing.h"
#include "state/open_file.h"
#include "state/spool.h"
#include "state/wait.h"

#include <unistd.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

enum { READ_AT_ONCE = 1 << 16 };

struct check {
    struct keeper *keeper;
    const struct request *request;
    struct waiter waiter;
    int64_t pruned_before;
    int64_t batch;      /* of the table whose manifests are being read: the last that the ledger had */
    GArray *manifested; /* the numbers that any manifest has */
    GArray *unread;     /* the tables whose manifests could not be read */
    int faults;
};

static void fault(struct check *check, const char *id, const char *path, const char *text) {
    check->faults++;
    if (check->request->report)
        check->request->report(check->request->context, id, path, text);
}

static void check_entry(struct check *check, const struct outcome *entry) {
    struct delivery delivery;
    int64_t number = delivery_number_of(entry->id);
    bool found = delivery_get(check->keeper, number, &delivery) && delivery.state != STATE_NONE;
    g_array_append_val(check->manifested, number);
    if (entry->batch > check->batch || (!found && (entry->kind == OUTCOME_DUPLICATE || entry->kind == OUTCOME_REMOVED ||
                                                   number < check->pruned_before)))
        return;
    if (!found || !delivery.commit_time)
        fault(check, entry->id, entry->path, "it is in the table, but the ledger does not have it as loaded");
    else if (entry->kind == OUTCOME_REMOVED && !(delivery.flags & FLAG_RETRACTED))
        fault(check, entry->id, entry->path, "its rows were taken out of the table, but the ledger has it as loaded");
    else if (entry->kind != OUTCOME_REMOVED &&
             (entry->rows != delivery.rows || entry->mark.size != delivery.mark.size ||
              memcmp(&entry->mark.hash, &delivery.mark.hash, sizeof entry->mark.hash) != 0))
        fault(check, entry->id, entry->path, "the ledger and the table's manifest differ on its rows or its bytes");
}

static int take_entries(void *context, const struct outcome *entries, size_t count, struct error *err) {
    struct check *check = context;
    keeper_lock(check->keeper);
    for (size_t i = 0; i < count; i++) {
        check_entry(check, &entries[i]);
        keeper_breathe(check->keeper);
    }
    int rc = waiter_report(check->keeper, &check->waiter, err);
    keeper_unlock(check->keeper);
    return rc;
}

static int check_table(struct check *check, struct lane *lane, struct target *target, struct error *err) {
    int rc = waiter_sync(check->keeper, &check->waiter, target, err);
    if (rc == 0) {
        AUTO_ARENA arena = {0};
        struct job job = target_job(check->keeper, target, target->last_feed, JOB_SYNC, &arena);
        struct reply reply;
        check->batch = job.previous_batch;
        job.previous_batch = 0;
        job.table_id = NULL;
        rc = lane_run(lane, &job, &(struct job_helper){.take_entries = take_entries, .context = check}, &reply, err);
    }
    if (rc < 0 && rc != -ECANCELED)
        fault(check, NULL, NULL, err->message);
    if (rc < 0 || target->row.carried)
        g_array_append_val(check->unread, target->row.number);
    return rc == -ECANCELED ? rc : 0;
}

static bool has_hash(int fd, const struct load_mark *mark) {
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    g_autofree uint8_t *bytes = g_malloc(READ_AT_ONCE);
    struct error ignored;
    for (int64_t at = 0; at < mark->size; at += READ_AT_ONCE) {
        size_t length = MIN(mark->size - at, READ_AT_ONCE);
        if (io_read_at(fd, at, bytes, length, "", &ignored) < 0)
            return false;
        XXH3_128bits_update(&state, bytes, length);
    }
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    return mark->size == 0 || (hash.high64 == mark->hash.high && hash.low64 == mark->hash.low);
}

/* A file that says that it has changed is a new delivery, and no fault. An archive may be emptied at will. */
static void check_bytes(struct check *check, struct delivery *delivery) {
    struct keeper *keeper = check->keeper;
    if (delivery->move_location)
        delivery->location = delivery->move_location;
    AUTO_FD fd = delivery_open(keeper, delivery);
    struct facts before, after;
    if (fd < 0 || facts_of(&keeper->source, fd, &before) < 0 ||
        (!delivery->move_location && !same_facts(&before, &delivery->file)))
        return;
    g_autofree char *id = g_strdup(delivery->id), *path = g_strdup(delivery->path),
                    *place = g_strdup(delivery_place(delivery));
    keeper_unlock(keeper);
    bool intact =
        has_hash(fd, &delivery->mark) || facts_of(&keeper->source, fd, &after) < 0 || !same_facts(&before, &after);
    keeper_lock(keeper);
    keeper->status.done_bytes += delivery->mark.size;
    if (!intact)
        fault(check, id, path, arena_printf(&keeper->scratch, "%s no longer holds the bytes that were loaded", place));
}

static void check_delivery(struct check *check, struct delivery *delivery) {
    if (state_is_committed(delivery->state)) {
        if (delivery->commit_time < check->waiter.began && !(delivery->flags & FLAG_INHERITED) &&
            !g_array_binary_search(check->unread, &delivery->target, compare_numbers, NULL) &&
            !g_array_binary_search(check->manifested, &delivery->number, compare_numbers, NULL))
            fault(check, delivery->id, delivery->path,
                  "the ledger has it as loaded, but no manifest of its table does");
        check_bytes(check, delivery);
    } else if (state_is_owed(delivery->state) || delivery->state == STATE_FAILED ||
               delivery->state == STATE_INCOMPLETE) {
        AUTO_FD fd = delivery_open(check->keeper, delivery);
        if (fd == -ENOENT)
            fault(check, delivery->id, delivery->path, "it is not in the table, and its file is gone");
    }
}

static int check_deliveries(struct check *check, struct error *err) {
    struct keeper *keeper = check->keeper;
    g_array_sort(check->manifested, compare_numbers);
    int64_t last = keeper->last_number;
    for (struct delivery delivery = {0};
         ledger_get_next(keeper->ledger, &delivery, &keeper->scratch) && delivery.number <= last;) {
        check_delivery(check, &delivery);
        keeper_breathe(keeper);
        TRY(waiter_report(keeper, &check->waiter, err));
    }
    return 0;
}

static bool check_files(void *context, const struct found_file *files, size_t count) {
    struct check *check = context;
    struct keeper *keeper = check->keeper;
    struct error ignored;
    keeper_lock(keeper);
    for (const struct found_file *file = files; file < files + count; file++) {
        struct decision decision = routing_decide(keeper->routing, file->path, &keeper->scratch);
        struct delivery head;
        struct facts now;
        bool known = (delivery_head(keeper, file->path, &file->facts, &head) ||
                      delivery_get(keeper, ledger_named(keeper->ledger, file->path), &head)) &&
                     same_size_and_time(&head.file, &file->facts);
        if (!known && !decision.ignored && !decision.is_marker && !open_file_find(keeper, &file->facts) &&
            facts_beneath(&keeper->source, file->path, &now) == 0 && same_facts(&now, &file->facts))
            fault(check, NULL, file->path,
                  "landfs has not seen this version of the file yet; the next listing takes it up");
    }
    bool go_on = waiter_report(keeper, &check->waiter, &ignored) == 0;
    keeper_unlock(keeper);
    return go_on;
}

static int verify(struct check *check, struct lane *lane, struct error *err) {
    struct keeper *keeper = check->keeper;
    while (keeper->listed_from < keeper->listing_wanted)
        TRY(waiter_pause(keeper, &check->waiter, err));
    check->pruned_before = ledger_number(keeper->ledger, "pruned_before");
    keeper_unlock(keeper);
    bool sound = ledger_is_consistent(keeper->source.state_directory);
    keeper_lock(keeper);
    if (!sound)
        fault(check, NULL, NULL,
              "the ledger is damaged; stop landfs and remove it, to have it rebuilt from the tables");
    for (size_t i = 0; i < keeper->targets->len; i++)
        TRY(check_table(check, lane, keeper->targets->pdata[i], err));
    TRY(check_deliveries(check, err));
    int rc = listing_walk(keeper, check_files, check, err);
    if (rc < 0 && rc != -ECANCELED)
        fault(check, NULL, NULL, err->message);
    return rc == -ECANCELED ? rc : check->faults;
}

int keeper_verify(struct keeper *keeper, const struct request *request, struct error *err) {
    g_autoptr(GArray) manifested = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GArray) unread = g_array_new(false, false, sizeof(int64_t));
    struct lane lane = lane_new(keeper);
    keeper_lock(keeper);
    struct check check = {.keeper = keeper, .request = request, .manifested = manifested, .unread = unread};
    check.waiter = waiter_begin(keeper, -1, request->progress, request->context);
    /* It only looks: triggers still hold. */
    waiter_end(keeper);
    int rc = verify(&check, &lane, err);
    keeper_unlock(keeper);
    lane_free(&lane);
    return rc;
}
