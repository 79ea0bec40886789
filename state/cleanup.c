/* K1. A file is taken only after its table was seen, since that file's commit, to have all that the ledger says,
 *     in commits that are still landfs's own.
 * K2. It is taken by a rename, under the lock that producers' opens take, and only if it is exactly as it was loaded.
 *     It is looked at again under its new name and put back if it changed, since not every writer uses the mount.
 * K3. Across filesystems, the copy is durable before the original goes. */
#include "state/cleanup.h"

#include "base/io.h"
#include "state/archive.h"
#include "state/feeds.h"
#include "state/identity.h"
#include "state/marker.h"
#include "state/open_file.h"
#include "state/remote.h"
#include "state/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define DOOMED "doomed-"

enum {
    FRESH = 250 * G_TIME_SPAN_MILLISECOND, /* how old a look at the table may be when a sweep begins */
    LEAST_PAUSE = G_TIME_SPAN_SECOND,
    LONGEST_PAUSE = 30 * G_TIME_SPAN_SECOND,
    MOST_FAILURES = 100, /* in one sweep */
    IN_USE = -ETXTBSY,
    NOT_AS_LOADED = -ESTALE,
};
#define UNSEEN_WRITERS_REST G_TIME_SPAN_HOUR

bool cleanup_is_wanted(const struct feed *feed, const struct delivery *delivery) {
    enum clean_source mode = feed->route->options->clean_source;
    if (!delivery->commit_time || delivery->flags & FLAG_RETRACTED)
        return false;
    if (delivery->flags & FLAG_SPOOLED)
        return true;
    return mode != CLEAN_SOURCE_OFF && delivery->file.inode && !delivery->location &&
           !(delivery->flags & FLAG_RECOVERED) && delivery->mark.size == delivery->file.size &&
           !(mode == CLEAN_SOURCE_DELETE && delivery->flags & FLAG_KEEP);
}

bool cleanup_arm(struct keeper *keeper, struct delivery *delivery) {
    struct feed *feed = feed_numbered(keeper, delivery->feed);
    if (!feed || !delivery->commit_time)
        return false;
    bool wanted = cleanup_is_wanted(feed, delivery);
    delivery->queue = wanted ? delivery->feed : 0;
    delivery->due = wanted ? delivery->commit_time : 0;
    if (wanted && !keeper->on_request && delivery->due + feed->route->retention < feed->clean_at) {
        feed->clean_at = delivery->due + feed->route->retention;
        pthread_cond_signal(&keeper->wake_cleaner);
    }
    return wanted;
}

/* One file on its way out. It owns its strings, since the lock is let go on the way. */
struct removal {
    struct keeper *keeper;
    char *id, *path;
    struct facts file;
    bool spooled;
    char *archive;  /* NULL to delete */
    char *location; /* in the archive, once it is there */
};

/* Returns the folder that holds it, if it may be taken. */
static int examine(const struct removal *removal) {
    struct keeper *keeper = removal->keeper;
    struct facts file;
    if (removal->spooled)
        return io_open_beneath(keeper->spool_fd, "", O_PATH, 0);
    int rc = facts_beneath(&keeper->source, removal->path, &file);
    if (rc == 0 && !same_file(&file, &removal->file))
        rc = -ENOENT;
    TRY(rc == -ENOTDIR || rc == -ELOOP ? -ENOENT : rc);
    if (open_file_find(keeper, &file) || file_has_writer(keeper->source.fd, removal->path))
        return IN_USE;
    return same_facts(&file, &removal->file) ? path_open_parent(keeper->source.fd, removal->path) : NOT_AS_LOADED;
}

static const char *name_of(const struct removal *removal) {
    return removal->spooled ? removal->id : path_name(removal->path);
}

static void put_back(int from_directory, const char *from, int parent, const char *name, const char *id) {
    g_autofree char *other = name_with_id(name, id);
    if (renameat2(from_directory, from, parent, name, RENAME_NOREPLACE) < 0)
        renameat(from_directory, from, parent, other);
}

static int confirm_taken(const struct removal *removal, int directory, const char *name, int parent) {
    struct facts file;
    if (removal->spooled ||
        (facts_in(&removal->keeper->source, directory, name, &file) == 0 && same_file(&file, &removal->file) &&
         same_size_and_time(&file, &removal->file) && !file_has_writer(directory, name)))
        return 0;
    put_back(directory, name, parent, name_of(removal), removal->id);
    return IN_USE;
}

static int delete_file(const struct removal *removal) {
    struct keeper *keeper = removal->keeper;
    if (removal->spooled)
        return 0; /* by spool_release */
    AUTO_FD parent = examine(removal);
    TRY(parent);
    g_autofree char *doomed = g_strconcat(DOOMED, removal->id, NULL);
    /* Where there is no room for one more name, or the folder is on another filesystem, there is no second look. */
    if (renameat(parent, name_of(removal), keeper->spool_fd, doomed) < 0)
        return unlinkat(parent, name_of(removal), 0) < 0 ? -errno : 0;
    TRY(confirm_taken(removal, keeper->spool_fd, doomed, parent));
    g_ptr_array_add(keeper->trash, g_steal_pointer(&doomed));
    return 0;
}

static int copy_then_delete(const struct removal *removal, struct shelf *shelf, int parent, struct error *err) {
    AUTO_FD fd = io_open_beneath(parent, name_of(removal), O_RDONLY | O_NONBLOCK, 0);
    TRY(fd);
    keeper_unlock(removal->keeper);
    int rc = shelf_copy_in(shelf, fd, &removal->file, err);
    keeper_lock(removal->keeper);
    TRY(rc);
    rc = delete_file(removal);
    if (rc < 0)
        unlinkat(shelf->fd, shelf->names[shelf->chosen], 0);
    return rc;
}

static int move_to(const struct removal *removal, struct shelf *shelf, struct error *err) {
    AUTO_FD parent = examine(removal);
    if (parent == -ENOENT && shelf_holds(shelf, &removal->file))
        return 0;
    TRY(parent);
    /* An entry of the spool may share its inode with a longer version. */
    struct facts entry;
    bool is_prefix = facts_in(&removal->keeper->source, parent, name_of(removal), &entry) == 0 && removal->spooled &&
                     entry.size != removal->file.size;
    int rc = is_prefix ? -EXDEV : shelf_move_in(shelf, parent, name_of(removal));
    if (rc == -EXDEV)
        return copy_then_delete(removal, shelf, parent, err);
    return rc < 0 ? rc : confirm_taken(removal, shelf->fd, shelf->names[shelf->chosen], parent);
}

static int take_by_worker(struct removal *removal, struct error *err) {
    struct keeper *keeper = removal->keeper;
    bool is_object = source_is_bucket(keeper);
    AUTO_FD parent = is_object ? -1 : examine(removal);
    AUTO_FD fd = parent < 0 ? parent : io_open_beneath(parent, name_of(removal), O_RDONLY | O_NONBLOCK, 0);
    TRY(is_object ? 0 : fd);
    struct job_input input = {.id = removal->id,
                              .path = removal->path,
                              .stamp = is_object ? removal->file.born : 0,
                              .size = removal->file.size,
                              .modified = removal->file.modified,
                              .guarded = removal->spooled};
    int rc = remote_take(keeper, input, fd, removal->archive, &removal->location, err);
    TRY(rc == -ECANCELED ? IN_USE : rc);
    return is_object ? 0 : delete_file(removal);
}

static int take(struct removal *removal, struct error *err) {
    struct keeper *keeper = removal->keeper;
    int rc;
    *err->message = 0;
    if (source_is_bucket(keeper) || (removal->archive && is_url(removal->archive))) {
        rc = take_by_worker(removal, err);
    } else if (removal->archive) {
        struct shelf shelf;
        keeper_unlock(keeper);
        rc = shelf_open(&shelf, removal->archive, removal->path, removal->id, err);
        keeper_lock(keeper);
        rc = rc == -ENOENT ? -EIO : rc < 0 ? rc : move_to(removal, &shelf, err);
        removal->location = rc == 0 ? shelf_location(&shelf) : NULL;
        shelf_close(&shelf);
    } else {
        rc = delete_file(removal);
    }
    if (rc == 0 && !removal->spooled && !source_is_bucket(keeper)) {
        keeper->file_events++;
        if (keeper->filesystem.invalidate)
            g_ptr_array_add(keeper->stale_paths, g_strdup(removal->path));
    }
    if (rc < 0 && !*err->message)
        error_set(err, rc, "%s", g_strerror(-rc));
    return error_prefix(err, rc, "cannot %s %s%s%s", removal->archive ? "move" : "delete", removal->path,
                        removal->archive ? " to " : "", removal->archive ? removal->archive : "");
}

static void removal_clear(struct removal *removal) {
    g_free(removal->id);
    g_free(removal->path);
    g_free(removal->archive);
    g_free(removal->location);
}

static void take_marker(struct keeper *keeper, const struct feed *feed, const struct delivery *delivery) {
    struct facts file;
    const char *path = marker_spent_by(keeper, feed->route, delivery, &file);
    if (!path)
        return;
    struct removal removal = {
        keeper, g_strconcat(delivery->id, "m", NULL), g_strdup(path), file, false, g_strdup(feed->route->archive),
        NULL};
    struct error err;
    int rc = take(&removal, &err);
    if (rc < 0 && rc != IN_USE && rc != NOT_AS_LOADED && rc != -ENOENT)
        keeper_problem(keeper, feed->target, err.message);
    removal_clear(&removal);
}

static void record_taken(struct keeper *keeper, struct delivery *delivery, const char *location) {
    /* A listing that is under way may still tell of an object. */
    if (!(delivery->flags & FLAG_SPOOLED) && delivery->file.links < 2 && !source_is_bucket(keeper))
        delivery->file.inode = 0;
    spool_release(keeper, delivery);
    delivery->queue = delivery->due = 0;
    delivery->archive_time = g_get_real_time();
    delivery->archive_mode = location ? "MOVE" : "DELETE";
    delivery->move_location = location;
    if (delivery->reason && g_str_has_prefix(delivery->reason, "cannot "))
        delivery->reason = NULL;
    ledger_put(keeper->ledger, delivery);
    keeper->status.cleaned_files++;
}

/* Returns an error only if it is worth reporting. */
static int record_result(struct feed *feed, struct removal *removal, int64_t number, int rc, const struct error *err) {
    struct keeper *keeper = removal->keeper;
    struct delivery delivery;
    struct facts file;
    if (!delivery_get(keeper, number, &delivery) || !state_is_committed(delivery.state) || (rc < 0 && !delivery.due))
        return 0;
    if (rc == 0) {
        delivery.file.links = removal->file.links;
        record_taken(keeper, &delivery, removal->location);
        take_marker(keeper, feed, &delivery);
        return 0;
    }
    /* One that was renamed meanwhile is tried under its new name; the listing finds one that was renamed unseen. */
    bool give_up = (rc == -ENOENT || rc == NOT_AS_LOADED) && g_str_equal(delivery.path, removal->path);
    bool failed = rc != -ENOENT && rc != NOT_AS_LOADED && rc != IN_USE;
    delivery.due = give_up ? 0 : MAX(g_get_real_time() - feed->route->retention, 1) + 1;
    delivery.reason = failed ? err->message : delivery.reason;
    ledger_put(keeper->ledger, &delivery);
    if (rc == NOT_AS_LOADED && facts_beneath(&keeper->source, removal->path, &file) == 0 && S_ISREG(file.mode))
        identity_observe(keeper, removal->path, &file);
    return failed ? rc : 0;
}

/* A duplicate or an append is in the table partly through earlier deliveries, which may have been taken out since. */
static bool lost_earlier_rows(struct keeper *keeper, const struct delivery *delivery) {
    struct delivery part = *delivery, before;
    while ((part.state == STATE_DUPLICATE || part.start > 0) && !part.archive_time &&
           delivery_previous(keeper, &part, &before) == LINEAGE_LOADED) {
        if (before.flags & FLAG_RETRACTED)
            return true;
        part = before;
    }
    return false;
}

/* A writer that cannot be seen may only have stalled. True if the file is to be left for now. */
static bool hold_for_unseen_writer(struct keeper *keeper, const struct feed *feed, struct delivery *delivery) {
    int64_t until = delivery->file.changed + UNSEEN_WRITERS_REST;
    bool was_watched = keeper->role == KEEPER_MOUNT && !(delivery->flags & FLAG_LISTED);
    if (was_watched || source_is_bucket(keeper) || until <= g_get_real_time())
        return false;
    AUTO_FD fd = delivery_open(keeper, delivery);
    if (fd < 0 || io_sees_writers(fd))
        return false;
    delivery->due = MAX(until - feed->route->retention, 1);
    delivery->reason = delivery->reason ? delivery->reason
                                        : "cannot tell whether it is still open, so clean-up waits until an hour after "
                                          "its last change";
    ledger_put(keeper->ledger, delivery);
    ledger_set_number(keeper->ledger, "cleanup_held_until",
                      MAX(until, ledger_number(keeper->ledger, "cleanup_held_until")));
    return true;
}

static int clean(struct keeper *keeper, struct feed *feed, struct delivery *delivery, struct error *err) {
    struct facts file;
    bool spooled = delivery->flags & FLAG_SPOOLED;
    if (!feed->route->archive && lost_earlier_rows(keeper, delivery))
        delivery->flags |= FLAG_KEEP;
    if (!cleanup_is_wanted(feed, delivery) || (spooled && !feed->route->archive) ||
        (!spooled && routing_decide(keeper->routing, delivery->path, &keeper->scratch).ignored &&
         !(delivery->flags & FLAG_RELEASED))) {
        spool_release(keeper, delivery);
        delivery->queue = delivery->due = 0;
        ledger_put(keeper->ledger, delivery);
        return 0;
    }
    if (!spooled && hold_for_unseen_writer(keeper, feed, delivery))
        return 0;
    struct removal removal = {keeper,
                              g_strdup(delivery->id),
                              g_strdup(delivery->path),
                              delivery->file,
                              spooled,
                              g_strdup(feed->route->archive),
                              NULL};
    removal.file.links = !spooled && facts_beneath(&keeper->source, delivery->path, &file) == 0 ? file.links : 1;
    int rc = record_result(feed, &removal, delivery->number, take(&removal, err), err);
    removal_clear(&removal);
    return rc;
}

/* What would deadlock or take long under the lock. */
static void do_errands(struct keeper *keeper) {
    g_autoptr(GPtrArray) trash = keeper->trash;
    g_autoptr(GPtrArray) stale = keeper->stale_paths;
    keeper->trash = g_ptr_array_new_with_free_func(g_free);
    keeper->stale_paths = g_ptr_array_new_with_free_func(g_free);
    bool recorded = keeper_commit(keeper) && !keeper->needs_repair;
    keeper->on_errand = true;
    keeper_unlock(keeper);
    for (size_t i = 0; i < stale->len; i++)
        keeper->filesystem.invalidate(keeper->filesystem.context, stale->pdata[i]);
    for (size_t i = 0; i < trash->len; i++)
        if (recorded || g_str_has_prefix(trash->pdata[i], DOOMED))
            spool_remove(keeper, trash->pdata[i]);
    keeper_lock(keeper);
    keeper->on_errand = false;
}

static void note_sweep(struct keeper *keeper, struct feed *feed, const char *problem) {
    if (problem && !feed->clean_failures)
        keeper_problem(keeper, feed->target, problem);
    feed->clean_failures = problem ? feed->clean_failures + 1 : 0;
    bool any = false;
    for (size_t i = 0; i < keeper->feeds->len; i++)
        any |= feed_numbered(keeper, i + 1)->clean_failures > 0;
    if (problem || (!any && ledger_text(keeper->ledger, "cleanup_problem", &keeper->scratch)))
        ledger_set_text(keeper->ledger, "cleanup_problem", problem);
}

static int64_t next_due(struct keeper *keeper, const struct feed *feed) {
    int64_t loaded = ledger_first_due(keeper->ledger, STATE_LOADED, feed->row.number);
    int64_t duplicate = ledger_first_due(keeper->ledger, STATE_DUPLICATE, feed->row.number);
    if (!loaded && !duplicate)
        return NEVER;
    return MIN(loaded ? loaded : NEVER, duplicate ? duplicate : NEVER) + feed->route->retention;
}

static void sweep(struct keeper *keeper, struct feed *feed, int64_t now) {
    int failures = 0;
    struct error err, problem;
    int64_t until = now - feed->route->retention;
    feed->clean_at = NEVER;
    for (enum delivery_state state = STATE_LOADED; state <= STATE_DUPLICATE; state++) {
        struct agenda agenda = {.state = state, .queue = feed->row.number, .until = until};
        for (struct delivery delivery; !keeper->stopping && !keeper->needs_repair && !feed->target->row.paused &&
                                       failures < MOST_FAILURES &&
                                       ledger_next(keeper->ledger, &agenda, &delivery, &keeper->scratch);) {
            int rc = clean(keeper, feed, &delivery, &err);
            if (rc < 0 && failures++ == 0)
                problem = err;
            failures = rc == -ECOMM ? MOST_FAILURES : failures;
            do_errands(keeper);
        }
    }
    note_sweep(keeper, feed, failures ? problem.message : NULL);
    int64_t pause = MIN((int64_t)LEAST_PAUSE << MIN(MAX(feed->clean_failures - 1, 0), 10), LONGEST_PAUSE);
    feed->clean_at = MIN(failures ? NEVER : feed->clean_at, MAX(next_due(keeper, feed), g_get_real_time() + pause));
}

/* Returns when to come back, unless woken. */
static int64_t tend(struct keeper *keeper, struct feed *feed) {
    struct target *target = feed->target;
    int64_t now = g_get_real_time();
    if (feed->clean_at > now)
        return feed->clean_at;
    int64_t due = next_due(keeper, feed);
    bool verified = target->synced && target->audited_at >= (feed->sync_asked_at ? feed->sync_asked_at : now - FRESH);
    if (due <= now && !verified) {
        if (!feed->sync_asked_at) {
            feed->sync_asked_at = now;
            target->wants_sync = true;
            pthread_cond_broadcast(&keeper->wake_lanes);
        }
        return NEVER;
    }
    feed->sync_asked_at = 0;
    if (due <= now)
        sweep(keeper, feed, now);
    else if ((feed->clean_at = due) == NEVER)
        note_sweep(keeper, feed, NULL);
    feed->swept_at = now;
    pthread_cond_broadcast(&keeper->wake_waiters);
    return due <= now ? 0 : due;
}

void *cleaner_main(void *pointer) {
    struct keeper *keeper = pointer;
    keeper_lock(keeper);
    while (!keeper->stopping) {
        int64_t next = NEVER;
        for (size_t i = 0; i < keeper->feeds->len && !keeper->needs_repair; i++) {
            int64_t again = tend(keeper, keeper->feeds->pdata[i]);
            next = MIN(next, again);
        }
        if (keeper->trash->len || keeper->stale_paths->len) {
            do_errands(keeper);
            pthread_cond_broadcast(&keeper->wake_waiters);
        } else if (next > 0 && !keeper->stopping) {
            keeper_sleep(keeper, &keeper->wake_cleaner, next);
        }
    }
    keeper_unlock(keeper);
    return NULL;
}

static int is_doomed(const struct dirent *entry) {
    return g_str_has_prefix(entry->d_name, DOOMED);
}

void cleanup_resume(struct keeper *keeper) {
    struct dirent **entries = NULL;
    int count = keeper->spool_fd < 0 ? 0 : scandirat(keeper->spool_fd, ".", &entries, is_doomed, NULL);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name, *id = name + strlen(DOOMED);
        struct delivery delivery;
        struct facts file;
        if (delivery_get(keeper, delivery_number_of(id), &delivery) &&
            facts_in(&keeper->source, keeper->spool_fd, name, &file) == 0) {
            AUTO_FD parent = path_open_parent(keeper->source.fd, delivery.path);
            bool is_marker = !g_str_equal(id, delivery.id);
            /* The table has not been looked at yet, so the file goes back, to be cleaned up again. */
            if (!is_marker && !delivery.archive_time)
                put_back(keeper->spool_fd, name, parent, path_name(delivery.path), id);
            else
                unlinkat(keeper->spool_fd, name, 0);
        }
        free(entries[i]);
    }
    free(entries);
}
