#include "state/daemon/removal.h"

#include "base/io.h"
#include "base/path.h"
#include "state/core/open_files.h"
#include "state/loading/cleanup.h"
#include "state/model/spool_entry.h"
#include "state/source/archive.h"
#include "state/source/stat.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct attempt {
    struct keeper *keeper;
    struct task *task;
    const struct removal *removal;
    const char *name; /* in its folder */
    struct step_result *result;
};

static bool has_writer(int directory, const char *name) {
    AUTO_FD fd = io_open_beneath(directory, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    return fd >= 0 && io_has_writer(fd);
}

/* Returns the folder that holds it, if it may be taken. */
static int examine(const struct attempt *attempt) {
    const struct source_dir *source = &attempt->keeper->source;
    const struct removal *removal = attempt->removal;
    struct file_stat file;
    if (removal->spool_name)
        return io_open_beneath(source->spool_fd, "", O_PATH, 0);
    if (core_has_left(attempt->keeper->core, removal->path, &removal->file, &file))
        return -ENOENT;
    if (!file.mode)
        TRY(stat_at(source, removal->path, &file));
    if (open_file_find(attempt->keeper->core, &file) || has_writer(source->fd, removal->path))
        return ERR_IN_USE;
    return same_stat(&file, &removal->file) ? path_open_parent(source->fd, removal->path) : ERR_NOT_AS_LOADED;
}

static void put_back(int directory, const char *taken_name, int parent, const char *name, const char *id) {
    g_autofree char *other = name_with_id(name, id);
    if (renameat2(directory, taken_name, parent, name, RENAME_NOREPLACE) < 0)
        renameat(directory, taken_name, parent, other);
}

static int confirm_taken(const struct attempt *attempt, int directory, const char *name, int parent) {
    const struct removal *removal = attempt->removal;
    struct file_stat file;
    attempt->keeper->file_events++;
    if (removal->spool_name ||
        (stat_in(&attempt->keeper->source, directory, name, &file) == 0 && same_file(&file, &removal->file) &&
         same_size_and_time(&file, &removal->file) && !has_writer(directory, name)))
        return 0;
    put_back(directory, name, parent, attempt->name, removal->id);
    return ERR_IN_USE;
}

static int delete_file(const struct attempt *attempt) {
    int spool = attempt->keeper->source.spool_fd;
    if (attempt->removal->spool_name)
        return 0; /* the core discards its entry */
    AUTO_FD parent = examine(attempt);
    TRY(parent);
    const char *doomed = arena_printf(&attempt->task->arena, DOOMED_PREFIX "%s", attempt->removal->id);
    /* Where there is no room for one more name, or the folder is on another filesystem, there is no second look. */
    if (renameat(parent, attempt->name, spool, doomed) < 0) {
        attempt->keeper->file_events++;
        return unlinkat(parent, attempt->name, 0) < 0 ? -errno : 0;
    }
    TRY(confirm_taken(attempt, spool, doomed, parent));
    attempt->result->doomed_name = doomed;
    return 0;
}

static int copy_then_delete(const struct attempt *attempt, struct archive_entry *entry, int parent) {
    AUTO_FD fd = io_open_beneath(parent, attempt->name, O_RDONLY | O_NONBLOCK, 0);
    TRY(fd);
    int rc =
        WITHOUT_LOCK(attempt->keeper, archive_copy_in(entry, fd, &attempt->removal->file, &attempt->result->error));
    TRY(rc);
    rc = delete_file(attempt);
    if (rc < 0)
        unlinkat(entry->fd, entry->names[entry->chosen], 0);
    return rc;
}

static int move_to(const struct attempt *attempt, struct archive_entry *entry) {
    const struct removal *removal = attempt->removal;
    AUTO_FD parent = examine(attempt);
    struct file_stat file;
    int rc = parent < 0 ? parent : stat_in(&attempt->keeper->source, parent, attempt->name, &file);
    if (rc == -ENOENT && archive_has_file(entry, &removal->file))
        return 0;
    TRY(rc);
    /* An entry of the spool may share its inode with a longer version. */
    rc = file.size != removal->file.size ? -EXDEV : archive_move_in(entry, parent, attempt->name);
    if (rc == -EXDEV)
        return copy_then_delete(attempt, entry, parent);
    return rc < 0 ? rc : confirm_taken(attempt, entry->fd, entry->names[entry->chosen], parent);
}

static int move_to_folder(const struct attempt *attempt) {
    const struct removal *removal = attempt->removal;
    struct archive_entry entry;
    int rc = WITHOUT_LOCK(attempt->keeper, archive_entry_open(&entry, removal->archive, removal->path, removal->id,
                                                              &attempt->result->error));
    rc = rc == -ENOENT ? -EIO : rc < 0 ? rc : move_to(attempt, &entry);
    g_autofree char *location = rc == 0 ? archive_entry_location(&entry) : NULL;
    attempt->result->text = arena_strdup(&attempt->task->arena, location);
    archive_entry_close(&entry);
    return rc;
}

static int give_descriptor(void *file, const struct reply *reply, int *fd, G_GNUC_UNUSED struct error *err) {
    if (reply->kind == REPLY_OPEN && (*fd = fcntl(*(int *)file, F_DUPFD_CLOEXEC, 0)) < 0)
        *fd = -errno;
    return 0;
}

static int take_by_worker(const struct attempt *attempt, struct worker_link *worker) {
    const struct removal *removal = attempt->removal;
    struct task *task = attempt->task;
    bool is_object = attempt->keeper->source.fd < 0;
    AUTO_FD parent = is_object ? -1 : examine(attempt);
    AUTO_FD fd = parent < 0 ? parent : io_open_beneath(parent, attempt->name, O_RDONLY | O_NONBLOCK, 0);
    TRY(is_object ? 0 : fd);
    const char *name = path_name(removal->path);
    g_autofree char *spare = name_with_id(name, removal->id);
    struct job job = task->job;
    job.archive = removal->archive;
    job.spare_name = arena_printf(&task->arena, "%.*s%s", (int)(name - removal->path), removal->path, spare);
    job.input_count = 1;
    job.inputs = &(struct job_input){.id = removal->id,
                                     .path = removal->path,
                                     .stamp = is_object ? removal->file.born : 0,
                                     .size = removal->file.size,
                                     .modified = removal->file.modified,
                                     .follows = -1,
                                     .guarded = removal->spool_name};
    struct job_helper helper = {give_descriptor, &fd, task->patience};
    struct reply reply;
    int rc = WITHOUT_LOCK(attempt->keeper,
                          worker_run(worker, &job, &helper, &reply, &task->replies, &attempt->result->error));
    TRY(rc == -ECANCELED ? ERR_IN_USE : rc);
    attempt->result->text = arena_strdup(&task->arena, reply.message);
    return is_object ? 0 : delete_file(attempt);
}

bool removal_needs_worker(const struct keeper *keeper, const struct removal *removal) {
    return keeper->source.fd < 0 || (removal->archive && is_url(removal->archive));
}

int removal_perform(struct keeper *keeper, struct task *task, struct worker_link *worker) {
    struct step_result *result = &task->result;
    const struct removal *removal = &task->removal;
    struct attempt attempt = {keeper, task, removal,
                              removal->spool_name ? removal->spool_name : path_name(removal->path), result};
    keeper_yield(keeper);
    int rc = removal_needs_worker(keeper, removal) ? take_by_worker(&attempt, worker)
             : removal->archive                    ? move_to_folder(&attempt)
                                                   : delete_file(&attempt);
    if (rc < 0 && !*result->error.message)
        error_set(&result->error, rc, "%s", g_strerror(-rc));
    return error_prefix(&result->error, rc, "cannot %s %s%s%s", removal->archive ? "move" : "delete", removal->path,
                        removal->archive ? " to " : "", removal->archive ? removal->archive : "");
}

void removal_resume(struct keeper *keeper, const char *name) {
    const char *id = name + strlen(DOOMED_PREFIX), *path = core_doomed_file(keeper->core, id);
    if (path && !*path) {
        spool_discard(keeper->core, name);
    } else if (path) {
        AUTO_FD parent = path_open_parent(keeper->source.fd, path);
        put_back(keeper->source.spool_fd, name, parent, path_name(path), id);
        path_invalidate(keeper->core, path);
    }
}
