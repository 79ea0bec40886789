/* Checks the ledger, the manifests and the files against each other, while loading goes on. */
#include "base/io.h"
#include "state/core/deliveries.h"
#include "state/core/open_files.h"
#include "state/daemon/steps.h"
#include "state/daemon/waiter.h"
#include "state/operator/orders.h"
#include "state/source/stat.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

enum { READ_AT_ONCE = 1 << 16 };

struct check {
    struct keeper *keeper;
    struct core *core;
    const struct request *request;
    struct waiter *waiter;
    int64_t began; /* on the wall clock */
    int64_t pruned_before;
    int64_t batch;         /* of the table whose manifests are being read: the last that the ledger had */
    GArray *manifested;    /* the numbers that any manifest has */
    GArray *unread;        /* the tables whose manifests could not be read */
    GHashTable *differing; /* numbers of loads whose last entry so far is not what the ledger has */
    int faults;
};

static void fault(struct check *check, const char *id, const char *path, const char *text) {
    check->faults++;
    request_report(check->request, id, path, text);
}

static void check_entry(struct check *check, const struct outcome *entry) {
    struct delivery delivery;
    int64_t number = delivery_number_of(entry->id);
    bool found = delivery_get(check->core, number, &delivery);
    g_array_append_val(check->manifested, number);
    if (entry->batch > check->batch || (!found && (entry->kind == OUTCOME_DUPLICATE || entry->kind == OUTCOME_REMOVED ||
                                                   number < check->pruned_before)))
        return;
    if (!found || !delivery.commit_time)
        fault(check, entry->id, entry->path, "it is in the table, but the ledger does not have it as loaded");
    else if (entry->kind == OUTCOME_REMOVED && delivery.stage != STAGE_RETRACTED)
        fault(check, entry->id, entry->path, "its rows were taken out of the table, but the ledger has it as loaded");
    else if (entry->kind != OUTCOME_REMOVED &&
             (entry->rows != delivery.rows || entry->mark.size != delivery.mark.size ||
              !hashes_equal(entry->mark.hash, delivery.mark.hash)))
        g_hash_table_add(check->differing, g_memdup2(&number, sizeof number));
    else if (entry->kind != OUTCOME_REMOVED)
        g_hash_table_remove(check->differing, &number);
}

static int take_entries(void *context, const struct reply *reply, G_GNUC_UNUSED int *fd, struct error *err) {
    struct check *check = context;
    KEEPER_LOCKED(check->keeper);
    for (size_t i = 0; reply->kind == REPLY_ENTRIES && i < reply->outcome_count; i++) {
        check_entry(check, &reply->outcomes[i]);
        keeper_pace(check->keeper, i);
    }
    return waiter_report(check->waiter, err);
}

static int check_table(struct check *check, struct table *table, struct error *err) {
    int rc = wait_for_sync(check->core, table, &check->waiter->wait, err);
    if (rc == 0) {
        AUTO_ARENA arena = {0};
        struct job job = table_job(check->core, table, NULL, JOB_SYNC, &arena);
        check->batch = job.previous_batch;
        job.previous_batch = 0;
        job.table_id = NULL;
        rc = run_job_aside(check->keeper, &job, take_entries, check, err);
    }
    if (rc < 0 && rc != -ECANCELED)
        fault(check, NULL, NULL, err->message);
    if (rc < 0 || table->row.carried)
        g_array_append_val(check->unread, table->row.number);
    return rc == -ECANCELED ? rc : 0;
}

static bool has_hash(int fd, const struct load_mark *mark) {
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    g_autofree uint8_t *bytes = g_malloc(READ_AT_ONCE);
    for (int64_t at = 0; at < mark->size; at += READ_AT_ONCE) {
        size_t length = MIN(mark->size - at, READ_AT_ONCE);
        if (io_read_at(fd, at, bytes, length, "", &(struct error){0}) < 0)
            return false;
        XXH3_128bits_update(&state, bytes, length);
    }
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    return mark->size == 0 || hashes_equal((struct content_hash){hash.high64, hash.low64}, mark->hash);
}

/* A file that says that it has changed is a new delivery, and no fault. An archive may be emptied at will. */
static void check_bytes(struct check *check, struct delivery *delivery) {
    struct keeper *keeper = check->keeper;
    if (delivery->move_location) {
        delivery->location = delivery->move_location;
        delivery->storage = STORAGE_ARCHIVE;
    }
    AUTO_FD fd = shell_open_delivery(keeper, delivery);
    struct file_stat before, after;
    if (fd < 0 || stat_of(&keeper->source, fd, &before) < 0 ||
        (!delivery->move_location && !(delivery_is_head(delivery) && same_stat(&before, &delivery->file))))
        return;
    keeper_unlock(keeper);
    bool is_intact =
        has_hash(fd, &delivery->mark) || stat_of(&keeper->source, fd, &after) < 0 || !same_stat(&before, &after);
    keeper_lock(keeper);
    check->core->status.done_bytes += delivery->mark.size;
    if (!is_intact)
        fault(check, delivery->id, delivery->path,
              arena_printf(&check->core->scratch, "%s no longer holds the bytes that were loaded",
                           delivery_place(delivery)));
}

static void check_delivery(struct check *check, struct delivery *delivery) {
    if (g_hash_table_contains(check->differing, &delivery->number))
        fault(check, delivery->id, delivery->path,
              "the ledger and the table's manifest differ on its rows or its bytes");
    if (delivery_is(delivery, STAGES_IN_TABLE)) {
        if (delivery->commit_time < check->began && delivery->origin != ORIGIN_PEER &&
            !g_array_binary_search(check->unread, &delivery->table, compare_numbers, NULL) &&
            !g_array_binary_search(check->manifested, &delivery->number, compare_numbers, NULL))
            fault(check, delivery->id, delivery->path,
                  "the ledger has it as loaded, but no manifest of its table does");
        if (!delivery->part)
            check_bytes(check, delivery);
    } else if (delivery_is(delivery, STAGES_OWED | STAGES_FAILED | STAGES(IN_DOUBT) | STAGES(CUT)) &&
               !delivery->container) {
        AUTO_FD fd = shell_open_delivery(check->keeper, delivery);
        if (fd == -ENOENT)
            fault(check, delivery->id, delivery->path, "it is not in the table, and its file is gone");
    }
}

static int check_deliveries(struct check *check, struct error *err) {
    g_array_sort(check->manifested, compare_numbers);
    int64_t last = check->core->clock.last_number, count = 0;
    AUTO_ARENA strings = {0};
    for (struct delivery delivery = {0};
         ledger_get_next(check->core->ledger, &delivery, &strings) && delivery.number <= last; arena_reset(&strings)) {
        check_delivery(check, &delivery);
        keeper_pace(check->keeper, count++);
        TRY(waiter_report(check->waiter, err));
    }
    return 0;
}

static bool check_files(void *context, const struct found_file *files, size_t count) {
    struct check *check = context;
    struct core *core = check->core;
    for (const struct found_file *file = files; file < files + count; file++) {
        struct decision decision = core_route(core, file->path);
        struct delivery head;
        struct file_stat now;
        bool is_known = core_knows_file(core, file, &head) && same_size_and_time(&head.file, &file->stat);
        if (!is_known && !decision.ignored && !decision.is_marker && !open_file_find(core, &file->stat) &&
            core_look(core, file->path, &now) == 0 && same_stat(&now, &file->stat))
            fault(check, NULL, file->path,
                  "landfs has not seen this version of the file yet; the next listing takes it up");
    }
    return waiter_report(check->waiter, &(struct error){0}) == 0;
}

int keeper_verify(struct keeper *keeper, const struct request *request, struct error *err) {
    g_autoptr(GArray) manifested = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GArray) unread = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GHashTable) differing = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    /* It only looks, so triggers still hold. */
    AUTO_WAITER waiter = waiter_begin(keeper, false, request->progress, request->context);
    struct core *core = keeper->core;
    struct check check = {keeper,           core,
                          request,          &waiter,
                          core->clock.wall, .manifested = manifested,
                          .unread = unread, .differing = differing};
    WAIT_WHILE(&waiter.wait, listing_is_pending(core), err);
    check.pruned_before = ledger_number(core->ledger, "pruned_before");
    bool is_sound = WITHOUT_LOCK(keeper, ledger_is_consistent(keeper->source.state_directory));
    if (!is_sound)
        fault(&check, NULL, NULL,
              "the ledger is damaged; stop landfs and remove it, to have it rebuilt from the tables");
    FOR_EACH_TABLE(table, core)
    TRY(check_table(&check, table, err));
    TRY(check_deliveries(&check, err));
    int rc = list_source(keeper, check_files, &check, err);
    if (rc < 0 && rc != -ECANCELED)
        fault(&check, NULL, NULL, err->message);
    return rc == -ECANCELED ? rc : check.faults;
}
