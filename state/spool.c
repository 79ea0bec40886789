#include "state/spool.h"

#include "base/io.h"
#include "base/units.h"
#include "state/feeds.h"
#include "state/judge.h"
#include "state/syncer.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOTE_SUFFIX ".note"
#define WITHDRAWN_KEPT (30 * G_TIME_SPAN_DAY)

/* A note is these, each ended by a NUL. The last is there only for a version that is incomplete. */
enum { NOTE_SIZE, NOTE_MODIFIED, NOTE_TABLE, NOTE_PATH, NOTE_EVIDENCE, NOTE_FIELDS };

int copy_file(int from, int to, int64_t size, int64_t modified) {
    /* The first shares blocks where the filesystem can, but does not work between filesystems. */
    bool within = true;
    for (off_t offset = 0; offset < size;) {
        ssize_t done = within ? copy_file_range(from, &offset, to, NULL, size - offset, 0)
                              : sendfile(to, from, &offset, size - offset);
        if (done == 0 || (done < 0 && errno != EINTR && !within))
            return done == 0 ? -ESTALE : -errno;
        within &= done > 0;
    }
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, timespec_of_time(modified)};
    return futimens(to, times) < 0 ? -errno : 0;
}

void spool_remove(const struct keeper *keeper, const char *id) {
    g_autofree char *note = g_strconcat(id, NOTE_SUFFIX, NULL);
    unlinkat(keeper->spool_fd, note, 0);
    unlinkat(keeper->spool_fd, id, 0);
}

/* A copy takes the place of bytes that may be on disk, so it has to be there before they go. What a producer synced
 * needs its note there too, since a power cut may take its row from the ledger. Returns 1 if it was synced. */
static int sync_entry(const struct keeper *keeper, const struct delivery *delivery) {
    bool was_synced = delivery->flags & FLAG_SYNCED;
    if (!was_synced && syncer_will_sync(keeper, delivery))
        return 0;
    AUTO_FD fd = io_open_beneath(keeper->spool_fd, delivery->id, O_RDONLY, 0);
    struct facts entry;
    TRY(fd);
    TRY(facts_of(&keeper->source, fd, &entry));
    return same_file(&entry, &delivery->file) ? was_synced : fsync(fd) < 0 ? -errno : 1;
}

/* The note comes last: a copy without one was never relied on. */
static int finish_entry(struct keeper *keeper, struct delivery *delivery, int rc) {
    rc = rc < 0 ? rc : sync_entry(keeper, delivery);
    bool durable = rc > 0;
    const struct target *target = target_numbered(keeper, delivery->target);
    AUTO_BUF note = {0};
    buf_printf(&note, "%lld%c%lld%c%s%c%s%c", (long long)delivery->file.size, 0, (long long)delivery->file.modified, 0,
               target ? target->row.location : "", 0, delivery->path, 0);
    if (delivery->evidence)
        buf_append(&note, delivery->evidence, strlen(delivery->evidence) + 1);
    const char *name = arena_printf(&keeper->scratch, "%s" NOTE_SUFFIX, delivery->id);
    AUTO_FD fd = rc < 0 ? rc : io_open_beneath(keeper->spool_fd, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    struct error ignored;
    rc = fd < 0 ? fd : io_write_all(fd, buf_span(&note), name, &ignored);
    if (rc == 0 && durable && (fsync(fd) < 0 || fsync(keeper->spool_fd) < 0))
        rc = -errno;
    if (rc < 0) {
        spool_remove(keeper, delivery->id);
        return rc;
    }
    delivery->flags |= FLAG_SPOOLED;
    ledger_put(keeper->ledger, delivery);
    ledger_note(keeper->ledger, delivery->number, "spooled", "its file was about to be overwritten or deleted");
    return 0;
}

int spool_copy(struct keeper *keeper, struct delivery *delivery, int fd) {
    spool_remove(keeper, delivery->id);
    AUTO_FD copy = io_open_beneath(keeper->spool_fd, delivery->id, O_WRONLY | O_CREAT | O_EXCL, 0600);
    int rc = copy < 0 ? copy : copy_file(fd, copy, delivery->file.size, delivery->file.modified);
    if (rc == -ESTALE) {
        /* It was cut short underneath the mount: there is nothing left to keep. */
        spool_remove(keeper, delivery->id);
        delivery_vanish(keeper, delivery);
        return 0;
    }
    return finish_entry(keeper, delivery, rc);
}

int spool_link(struct keeper *keeper, struct delivery *delivery, struct place place) {
    if (linkat(place.directory, place.name, keeper->spool_fd, delivery->id, 0) == 0)
        return finish_entry(keeper, delivery, 0);
    AUTO_FD fd = io_open_beneath(place.directory, place.name, O_RDONLY | O_NONBLOCK, 0);
    return fd < 0 ? fd : spool_copy(keeper, delivery, fd);
}

void spool_release(struct keeper *keeper, struct delivery *delivery) {
    if (!(delivery->flags & FLAG_SPOOLED))
        return;
    delivery->flags &= ~FLAG_SPOOLED;
    g_ptr_array_add(keeper->trash, g_strdup(delivery->id));
    pthread_cond_signal(&keeper->wake_cleaner);
}

int delivery_open(const struct keeper *keeper, const struct delivery *delivery) {
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY;
    const char *place = delivery_place(delivery);
    if (delivery->flags & FLAG_SPOOLED)
        return io_open_beneath(keeper->spool_fd, delivery->id, flags, 0);
    AUTO_FD top = *place == '/' ? open("/", O_PATH | O_CLOEXEC) : -1;
    int fd =
        *place == '/' ? io_open_beneath(top, place + 1, flags, 0) : io_open_beneath(keeper->source.fd, place, flags, 0);
    struct facts file;
    if (fd >= 0 && (facts_of(&keeper->source, fd, &file) < 0 || !S_ISREG(file.mode) ||
                    (*place != '/' && !same_file(&file, &delivery->file)))) {
        close(fd);
        return -ENOENT;
    }
    return fd == -ELOOP || fd == -ENOTDIR ? -ENOENT : fd;
}

static bool read_note(struct keeper *keeper, const char *id, const char *fields[static NOTE_FIELDS]) {
    AUTO_FD fd = io_open_beneath(keeper->spool_fd, arena_printf(&keeper->scratch, "%s" NOTE_SUFFIX, id), O_RDONLY, 0);
    AUTO_BUF note = {0};
    struct error ignored;
    if (fd < 0 || io_read_all(fd, 1 << 20, &note, id, &ignored) < 0)
        return false;
    const char *text = buf_text(&note);
    fields[NOTE_EVIDENCE] = NULL;
    for (size_t field = 0, at = 0; field < NOTE_FIELDS; at += strlen(fields[field++]) + 1) {
        if (at >= note.len || at + strlen(text + at) >= note.len)
            return field == NOTE_EVIDENCE && at == note.len;
        fields[field] = arena_strdup(&keeper->scratch, text + at);
    }
    return true;
}

/* If it did reach the table, the replay of the manifests will say so before it is loaded. */
static void restore(struct keeper *keeper, const char *id, const char *const *note, const struct facts *entry) {
    const struct route *route = routing_decide(keeper->routing, note[NOTE_PATH], &keeper->scratch).route;
    struct delivery delivery = {
        .number = delivery_number_of(id),
        .state = STATE_NONE,
        .flags = FLAG_SPOOLED | FLAG_PINNED,
        .id = id,
        .path = note[NOTE_PATH],
        .evidence = note[NOTE_EVIDENCE],
        .file = {.size = g_ascii_strtoll(note[NOTE_SIZE], NULL, 10),
                 .modified = g_ascii_strtoll(note[NOTE_MODIFIED], NULL, 10),
                 .changed = entry->changed},
        .discovery_time = delivery_number_of(id),
    };
    struct error ignored;
    if (judge_route(keeper, &delivery, route, &ignored) < 0 ||
        (keeper->role != KEEPER_MOUNT && !g_str_equal(note[NOTE_TABLE], keeper->source.destination)))
        return;
    keeper->last_number = MAX(keeper->last_number, delivery.number);
    int64_t named = ledger_named(keeper->ledger, delivery.path);
    if (named < delivery.number) {
        delivery.earlier = named;
        ledger_name(keeper->ledger, delivery.path, delivery.number);
    }
    judge(keeper, &delivery);
}

/* Size and time cannot tell whether the file was overwritten, since two versions may share both. So an entry counts
 * unless it is the very file that is still in place. A link is whole even if a power cut took its note. */
bool spool_holds(struct keeper *keeper, const struct delivery *delivery) {
    struct facts entry, live;
    const char *note[NOTE_FIELDS];
    if (facts_in(&keeper->source, keeper->spool_fd, delivery->id, &entry) < 0 ||
        (facts_beneath(&keeper->source, delivery_place(delivery), &live) == 0 && same_file(&live, &entry)))
        return false;
    return same_file(&entry, &delivery->file) || read_note(keeper, delivery->id, note);
}

/* The transaction that spooled it was lost, and the next version may have withdrawn it as never owed. */
static void take_up_entry(struct keeper *keeper, struct delivery *delivery) {
    const char *note[NOTE_FIELDS];
    bool is_untried = !delivery->processed_time;
    if (delivery->commit_time || delivery->state == STATE_NONE || (delivery->state == STATE_WITHDRAWN && !is_untried) ||
        !spool_holds(keeper, delivery)) {
        spool_remove(keeper, delivery->id);
        return;
    }
    delivery->flags |= FLAG_SPOOLED;
    if (read_note(keeper, delivery->id, note))
        delivery->file.size = g_ascii_strtoll(note[NOTE_SIZE], NULL, 10);
    if (is_untried && !state_is_owed(delivery->state))
        judge(keeper, delivery);
    else
        ledger_put(keeper->ledger, delivery);
}

static void review_entry(struct keeper *keeper, const char *id) {
    struct delivery delivery;
    struct facts entry;
    const char *note[NOTE_FIELDS];
    bool known = delivery_get(keeper, delivery_number_of(id), &delivery);
    if (!ledger_sound(keeper->ledger) || facts_in(&keeper->source, keeper->spool_fd, id, &entry) < 0)
        return;
    if (!known && read_note(keeper, id, note)) {
        restore(keeper, id, note, &entry);
    } else if (!known) {
        spool_remove(keeper, id);
    } else if (!(delivery.flags & FLAG_SPOOLED)) {
        take_up_entry(keeper, &delivery);
    } else if (delivery.state == STATE_WITHDRAWN && g_get_real_time() - entry.changed > WITHDRAWN_KEPT) {
        spool_release(keeper, &delivery);
        ledger_put(keeper->ledger, &delivery);
    }
}

void spool_recall(struct keeper *keeper, const struct facts *file) {
    if (!keeper->needs_repair)
        return;
    g_autoptr(GArray) versions = ledger_versions(keeper->ledger, file);
    for (size_t i = 0; i < versions->len; i++) {
        struct delivery version;
        if (delivery_get(keeper, g_array_index(versions, int64_t, i), &version))
            review_entry(keeper, version.id);
    }
}

static int is_entry(const struct dirent *entry) {
    return delivery_number_of(entry->d_name) && !strchr(entry->d_name, '.');
}

void spool_review(struct keeper *keeper) {
    struct dirent **entries = NULL;
    int count = keeper->spool_fd < 0 ? 0 : scandirat(keeper->spool_fd, ".", &entries, is_entry, alphasort);
    for (int i = 0; i < count; i++) {
        review_entry(keeper, entries[i]->d_name);
        free(entries[i]);
        keeper_breathe(keeper);
    }
    free(entries);
}
