/* Unlinks, renames and links through the mount. */
#include "base/io.h"
#include "state/identity.h"
#include "state/judge.h"
#include "state/marker.h"
#include "state/open_file.h"
#include "state/spool.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { WORTH_SWAPPING = 1 << 20 };

static bool is_regular(const struct keeper *keeper, struct place place, struct facts *file) {
    *file = (struct facts){0};
    return facts_in(&keeper->source, place.directory, place.name, file) == 0 && S_ISREG(file->mode);
}

/* Another name that the file is known to have, or NULL. */
static const char *other_name(struct keeper *keeper, const char *path, const struct facts *file) {
    struct delivery head;
    struct facts there;
    const char *names[] = {delivery_head(keeper, path, file, &head) ? delivery_place(&head) : NULL, keeper->last_link};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (names[i] && !g_str_equal(names[i], path) && facts_beneath(&keeper->source, names[i], &there) == 0 &&
            same_file(&there, file))
            return names[i];
    return NULL;
}

static int prepare_removal(struct keeper *keeper, struct place place, const struct facts *file, bool replaced) {
    struct delivery head;
    if (file->links > 1)
        identity_review(keeper, place.path, file);
    if (file->links > 1 && other_name(keeper, place.path, file))
        return 0;
    if (delivery_head(keeper, place.path, file, &head))
        judge_if_due(keeper, &head);
    TRY(open_file_leave_name(keeper, place, file, NULL));
    if (!open_file_find(keeper, file))
        identity_presume_owed(keeper, place.path, file);
    bool may_yet_change = file->links > 1 || open_file_find(keeper, file);
    AUTO_FD fd = may_yet_change ? io_open_beneath(place.directory, place.name, O_RDONLY | O_NONBLOCK, 0) : -1;
    return identity_protect(keeper, file, 0, fd, &place, replaced);
}

/* The file stays after all, and a link to it in the spool would change with it. */
static void undo_removal(struct keeper *keeper, const struct facts *file) {
    g_autoptr(GArray) versions = ledger_versions(keeper->ledger, file);
    for (size_t i = 0; i < versions->len; i++) {
        struct delivery version;
        struct facts entry;
        if (!delivery_get(keeper, g_array_index(versions, int64_t, i), &version) ||
            facts_in(&keeper->source, keeper->spool_fd, version.id, &entry) < 0 || !same_file(&entry, file))
            continue;
        spool_remove(keeper, version.id);
        version.flags &= ~FLAG_SPOOLED;
        if (version.state == STATE_WITHDRAWN)
            judge(keeper, &version);
        else
            ledger_put(keeper->ledger, &version);
        ledger_disturb(keeper->ledger, version.number);
    }
}

static void rename_open_file(struct open_file *file, const char *path) {
    g_free(file->path);
    file->path = g_strdup(path);
}

static void finish_removal(struct keeper *keeper, const char *path, const struct facts *file, const char *how) {
    const char *other = file->links > 1 ? other_name(keeper, path, file) : NULL;
    struct open_file *open = open_file_find(keeper, file);
    struct delivery head;
    struct facts there;
    if (open && g_strcmp0(open->path, path) == 0)
        rename_open_file(open, other);
    if (other && facts_beneath(&keeper->source, other, &there) == 0) {
        identity_moved(keeper, path, other, &there);
        identity_refresh(keeper, other, &there);
    } else if (file->links == 1) {
        identity_gone(keeper, file, how);
    } else if (delivery_head(keeper, path, file, &head) && !(head.flags & FLAG_SPOOLED) &&
               (state_is_undecided(head.state) || head.state == STATE_FAILED)) {
        delivery_vanish(keeper, &head);
        keeper_relist(keeper);
    }
}

int keeper_unlink(struct keeper *keeper, struct place place) {
    keeper_lock(keeper);
    keeper->file_events++;
    struct facts file;
    bool regular = is_regular(keeper, place, &file);
    int rc = regular ? prepare_removal(keeper, place, &file, false) : 0;
    if (rc == 0 && unlinkat(place.directory, place.name, 0) < 0)
        rc = -errno;
    if (regular && rc < 0)
        undo_removal(keeper, &file);
    else if (regular)
        finish_removal(keeper, place.path, &file, "deleted");
    keeper_unlock(keeper);
    return rc;
}

static void carry_file(struct keeper *keeper, const char *from, const char *to) {
    struct facts file;
    if (facts_beneath(&keeper->source, to, &file) < 0 || !S_ISREG(file.mode))
        return;
    identity_moved(keeper, from, to, &file);
    identity_observe(keeper, to, &file);
    if (keeper->routing->has_markers)
        marker_arrived(keeper, to);
}

static void carry_open_files(struct keeper *keeper, const char *from, const char *to, bool exchange) {
    GHashTableIter files;
    g_hash_table_iter_init(&files, keeper->open_files);
    for (void *entry; g_hash_table_iter_next(&files, NULL, &entry);) {
        struct open_file *file = entry;
        bool forth = file->path && path_is_within(file->path, from);
        if (!forth && !(exchange && file->path && path_is_within(file->path, to)))
            continue;
        file->handed_over |= routing_decide(keeper->routing, file->path, &keeper->scratch).ignored != NULL;
        file->is_recorded = false;
        rename_open_file(
            file, arena_printf(&keeper->scratch, "%s%s", forth ? to : from, file->path + strlen(forth ? from : to)));
    }
}

/* What the ledger knows at or below a path, as what follows the path in each name. */
static GPtrArray *known_within(struct keeper *keeper, const char *path, const struct facts *entry) {
    if (!S_ISDIR(entry->mode)) {
        GPtrArray *itself = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(itself, g_strdup(path));
        return itself;
    }
    /* A listing that is under way may look in both places at the wrong time. */
    if (keeper->status.listing || !keeper->listed_from)
        keeper_relist(keeper);
    return ledger_names_with(keeper->ledger, arena_printf(&keeper->scratch, "%s/", path));
}

static void carry_all(struct keeper *keeper, const GPtrArray *paths, const char *from, const char *to) {
    for (size_t i = 0; paths && i < paths->len; i++) {
        g_autofree char *path = g_strconcat(to, (char *)paths->pdata[i] + strlen(from), NULL);
        carry_file(keeper, paths->pdata[i], path);
    }
}

static int rename_locked(struct keeper *keeper, struct place from, struct place to, unsigned flags) {
    struct facts moved, replaced;
    struct delivery head;
    bool exchange = flags & RENAME_EXCHANGE;
    bool is_file = is_regular(keeper, from, &moved);
    if (is_file)
        identity_review(keeper, from.path, &moved);
    /* What has settled is owed under the name that it had. */
    if (is_file && delivery_head(keeper, from.path, &moved, &head))
        judge_if_due(keeper, &head);
    TRY(is_file ? open_file_leave_name(keeper, from, &moved, to.path) : 0);
    bool replaces = is_regular(keeper, to, &replaced) && !(flags & (RENAME_EXCHANGE | RENAME_NOREPLACE));
    bool is_nothing = replaced.mode && same_file(&moved, &replaced);
    int rc = replaces && !is_nothing ? prepare_removal(keeper, to, &replaced, true) : 0;
    if (rc == 0 && renameat2(from.directory, from.name, to.directory, to.name, flags) < 0)
        rc = -errno;
    if (rc < 0 && replaces)
        undo_removal(keeper, &replaced);
    if (rc < 0 || is_nothing)
        return rc;
    if (replaces)
        finish_removal(keeper, to.path, &replaced, "replaced by another file");
    carry_open_files(keeper, from.path, to.path, exchange);
    g_autoptr(GPtrArray) forth = known_within(keeper, from.path, &moved);
    g_autoptr(GPtrArray) back = exchange ? known_within(keeper, to.path, &replaced) : NULL;
    carry_all(keeper, forth, from.path, to.path);
    carry_all(keeper, back, to.path, from.path);
    return 0;
}

int keeper_rename(struct keeper *keeper, struct place from, struct place to, unsigned flags) {
    keeper_lock(keeper);
    keeper->file_events++;
    int rc = rename_locked(keeper, from, to, flags);
    keeper_unlock(keeper);
    return rc;
}

static void note_attributes(struct keeper *keeper, const char *path, bool is_new_name) {
    struct facts file;
    keeper_lock(keeper);
    keeper->file_events++;
    if (facts_beneath(&keeper->source, path, &file) == 0 && S_ISREG(file.mode)) {
        struct open_file *open = open_file_find(keeper, &file);
        if (!open) {
            identity_refresh(keeper, path, &file);
        } else if (is_new_name && !open->path) {
            rename_open_file(open, path);
            open->handed_over = true;
        }
        if (is_new_name) {
            identity_observe(keeper, path, &file);
            g_free(keeper->last_link);
            keeper->last_link = g_strdup(path);
        }
        if (keeper->routing->has_markers)
            marker_arrived(keeper, path);
    }
    keeper_unlock(keeper);
}

void keeper_linked(struct keeper *keeper, const char *path) {
    note_attributes(keeper, path, true);
}

void keeper_file_review(struct keeper *keeper, const char *path) {
    struct facts file;
    keeper_lock(keeper);
    if (facts_beneath(&keeper->source, path, &file) == 0 && S_ISREG(file.mode))
        identity_review(keeper, path, &file);
    keeper_unlock(keeper);
}

void keeper_file_touched(struct keeper *keeper, const char *path) {
    note_attributes(keeper, path, false);
}

static bool put_empty_twin(struct keeper *keeper, int old, const char *name) {
    struct stat status;
    if (fstat(old, &status) < 0 || flistxattr(old, NULL, 0) > 0)
        return false;
    AUTO_FD fd = io_open_beneath(keeper->spool_fd, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    return fd >= 0 && fchown(fd, status.st_uid, status.st_gid) == 0 && fchmod(fd, status.st_mode & 07777) == 0;
}

static bool swap_locked(struct keeper *keeper, const char *path) {
    AUTO_FD parent = path_open_parent(keeper->source.fd, path);
    struct place place = {parent, path_name(path), path};
    struct facts file;
    struct delivery head;
    if (!is_regular(keeper, place, &file) || file.size < WORTH_SWAPPING || file.links > 1 ||
        open_file_find(keeper, &file))
        return false;
    identity_observe(keeper, path, &file);
    if (!delivery_head(keeper, path, &file, &head) || !(state_is_owed(head.state) || identity_is_worth_keeping(&head)))
        return false;
    AUTO_FD old = io_open_beneath(parent, place.name, O_RDONLY | O_NONBLOCK, 0);
    if (!put_empty_twin(keeper, old, "empty") || prepare_removal(keeper, place, &file, true) < 0 ||
        renameat(keeper->spool_fd, "empty", parent, place.name) < 0) {
        unlinkat(keeper->spool_fd, "empty", 0);
        undo_removal(keeper, &file);
        return false;
    }
    keeper->file_events++;
    identity_gone(keeper, &file, "rewritten");
    return true;
}

bool keeper_file_swap(struct keeper *keeper, const char *path) {
    keeper_lock(keeper);
    bool swapped = swap_locked(keeper, path);
    keeper_unlock(keeper);
    return swapped;
}
