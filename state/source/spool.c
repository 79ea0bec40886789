/* An entry's note is written last and removed first. So an entry that has a note is whole. */
#include "state/source/spool.h"

#include "base/path.h"
#include "base/units.h"
#include "state/source/stat.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOTE_SUFFIX ".note"

/* A note is these, each ended by a NUL. Format 1 ends after the path, or after the evidence if there is any. */
enum { NOTE_SIZE, NOTE_MODIFIED, NOTE_TABLE, NOTE_PATH, NOTE_EVIDENCE, NOTE_DETAILS, NOTE_FIELDS };
enum { LARGEST_NOTE = 1 << 20 };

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

static char *note_name(const char *name) {
    return g_strconcat(name, NOTE_SUFFIX, NULL);
}

void spool_remove(const struct source_dir *source, const char *name) {
    g_autofree char *note = note_name(name);
    unlinkat(source->spool_fd, note, 0);
    unlinkat(source->spool_fd, name, 0);
}

static int write_note(const struct source_dir *source, const struct spool_entry *entry, bool is_durable) {
    const struct file_stat *file = &entry->file;
    /* They are separated by spaces, and stored: never change their order. */
    const int64_t details[] = {file->inode,   file->born,    file->changed, file->volume, entry->purpose,
                               entry->origin, entry->change, entry->extent, entry->doubt, entry->source};
    AUTO_BUF note = {0};
    buf_printf(&note, "%lld%c%lld%c%s%c%s%c%s%c", (long long)file->size, 0, (long long)file->modified, 0, entry->table,
               0, entry->path, 0, entry->evidence ? entry->evidence : "", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(details); i++)
        buf_printf(&note, "%lld%c", (long long)details[i], i + 1 < G_N_ELEMENTS(details) ? ' ' : 0);
    g_autofree char *name = note_name(entry->name);
    AUTO_FD fd = io_open_beneath(source->spool_fd, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    TRY(fd);
    TRY(io_write_all(fd, buf_span(&note), name, &(struct error){0}));
    return is_durable && (fsync(fd) < 0 || fsync(source->spool_fd) < 0) ? -errno : 0;
}

static int64_t next_number(const char **text) {
    return g_ascii_strtoll(*text, (char **)text, 10);
}

static void read_details(const char *text, struct spool_entry *entry) {
    entry->file.inode = next_number(&text);
    entry->file.born = next_number(&text);
    entry->file.changed = next_number(&text);
    entry->file.volume = next_number(&text);
    entry->purpose = next_number(&text);
    entry->origin = next_number(&text);
    entry->change = next_number(&text);
    entry->extent = next_number(&text);
    entry->doubt = next_number(&text);
    entry->source = next_number(&text);
}

struct spool_entry spool_read_note(const struct source_dir *source, const char *name, struct arena *arena) {
    g_autofree char *path = note_name(name);
    AUTO_FD fd = io_open_beneath(source->spool_fd, path, O_RDONLY, 0);
    AUTO_BUF note = {0};
    if (fd < 0 || io_read_all(fd, LARGEST_NOTE, &note, name, &(struct error){0}) < 0 || note.len == 0 ||
        note.data[note.len - 1] != 0)
        return (struct spool_entry){.name = name};
    const char *fields[NOTE_FIELDS] = {0};
    for (size_t field = 0, at = 0; field < NOTE_FIELDS && at < note.len; at += strlen(fields[field++]) + 1)
        fields[field] = arena_strdup(arena, (const char *)note.data + at);
    if (!fields[NOTE_PATH])
        return (struct spool_entry){.name = name};
    const char *evidence = fields[NOTE_EVIDENCE] && *fields[NOTE_EVIDENCE] ? fields[NOTE_EVIDENCE] : NULL;
    struct spool_entry entry = {.name = name,
                                .id = arena_printf(arena, "%.*s", DELIVERY_ID_LENGTH, name),
                                .path = fields[NOTE_PATH],
                                .table = fields[NOTE_TABLE],
                                .evidence = evidence,
                                .file = {.size = g_ascii_strtoll(fields[NOTE_SIZE], NULL, 10),
                                         .modified = g_ascii_strtoll(fields[NOTE_MODIFIED], NULL, 10)},
                                .doubt = evidence ? DOUBT_CUT_OFF : DOUBT_NONE};
    if (fields[NOTE_DETAILS])
        read_details(fields[NOTE_DETAILS], &entry);
    return entry;
}

static int make_copy(const struct source_dir *source, int fd, const struct spool_entry *entry) {
    AUTO_FD from = open(io_link_to(fd).path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_FD to = io_open_beneath(source->spool_fd, entry->name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    /* A file that its mode keeps from being opened again may still be read through a producer's descriptor. */
    return to < 0 ? to : copy_file(from < 0 ? fd : from, to, entry->file.size, entry->file.modified);
}

static int sync_entry(const struct source_dir *source, const char *name) {
    AUTO_FD fd = io_open_beneath(source->spool_fd, name, O_RDONLY, 0);
    return fd < 0 ? fd : fsync(fd) < 0 ? -errno : 0;
}

/* `copy` is the name of an entry that has this version's bytes at its start, or NULL. */
static int carry_out(const struct source_dir *source, int fd, const char *copy, bool may_wait,
                     struct spool_order *order) {
    const char *name = order->entry.name;
    AUTO_ARENA arena = {0};
    struct file_stat entry;
    if (stat_in(source, source->spool_fd, name, &entry) == 0) {
        order->storage = same_file(&entry, &order->entry.file) ? STORAGE_SPOOL_LINK : STORAGE_SPOOL_COPY;
        if (spool_read_note(source, name, &arena).id)
            return 0;
        spool_remove(source, name);
    }
    if (!may_wait && order->needs_sync)
        return -EWOULDBLOCK;
    bool is_link =
        !order->needs_copy && linkat(AT_FDCWD, io_link_to(fd).path, source->spool_fd, name, AT_SYMLINK_FOLLOW) == 0;
    order->storage = is_link ? STORAGE_SPOOL_LINK : STORAGE_SPOOL_COPY;
    /* A copy would miss the lines that are still to come. */
    if (!is_link && order->entry.purpose == SPOOL_OPEN_LOG)
        return -EXDEV;
    if (!is_link && !may_wait)
        return -EWOULDBLOCK;
    if (!is_link && !(copy && linkat(source->spool_fd, copy, source->spool_fd, name, 0) == 0))
        TRY(make_copy(source, fd, &order->entry));
    if (order->needs_sync && !is_link)
        TRY(sync_entry(source, name));
    return write_note(source, &order->entry, order->needs_sync);
}

void spool_carry_out(const struct source_dir *source, int fd, struct spool_order *orders, size_t count, bool may_wait) {
    const struct spool_entry *copy = NULL;
    for (struct spool_order *order = orders; order < orders + count; order++) {
        bool shares = copy && copy->file.size >= order->entry.file.size;
        order->code = carry_out(source, fd, shares ? copy->name : NULL, may_wait, order);
        if (order->code < 0)
            spool_remove(source, order->entry.name);
        else if (!copy && order->storage == STORAGE_SPOOL_COPY)
            copy = &order->entry;
    }
}

GPtrArray *spool_names(const struct source_dir *source) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) folder = source->spool_fd < 0 ? NULL : g_dir_open(io_link_to(source->spool_fd).path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if ((delivery_number_of(name) || g_str_has_prefix(name, DOOMED_PREFIX)) && !strchr(name, '.'))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_paths);
    return names;
}
