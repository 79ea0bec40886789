#include "state/rotation.h"

#include "state/open_file.h"
#include "state/remote.h"
#include "state/spool.h"

#include <fcntl.h>
#include <unistd.h>

#define ROTATOR "(logrotate)" /* as the end of a writer's name */

enum {
    GENERATIONS = 3,     /* of one name: a copy may be compressed a rotation or two later */
    MOST_ROTATIONS = 99, /* between two looks; each costs a search of the ledger */
    LATE_PARTS = 8,      /* that a log's writer may have added since the copy was made */
    COMPARED_START = 4096,
};

enum origin_name {
    UNPACKED,  /* app.log.1 for app.log.1.gz */
    LOG,       /* app.log for app.log.1 and app.log-20270102.gz */
    LOG_STEM,  /* app.log for app.1.log */
    LOG_ABOVE, /* app.log for old/app.log.1 */
    YOUNGER,   /* app.log.1 for app.log.2.gz */
    ORIGIN_NAMES,
};

static const char *without_compression(const char *path, struct arena *arena) {
    static const char *const endings[] = {".gz", ".bz2", ".xz", ".zst", ".lz4"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_suffix(path, endings[i]))
            return arena_printf(arena, "%.*s", (int)(strlen(path) - strlen(endings[i])), path);
    return path;
}

/* Takes away the number or date, such as `.1` or `-2027-01-02`, that ends at `end`. NULL if there is none. */
static const char *without_number(const char *path, size_t end, struct arena *arena) {
    size_t name = path_name(path) - path, mark = end;
    for (size_t at = end; at-- > name + 1;) {
        if ((path[at] == '.' || path[at] == '-') && g_ascii_isdigit(path[at + 1]))
            mark = at;
        if (!g_ascii_isdigit(path[at]) && path[at] != '-' && path[at] != '_')
            break;
    }
    return mark == end ? NULL : arena_printf(arena, "%.*s%s", (int)mark, path, path + end);
}

static const char *in_folder_above(const char *path, struct arena *arena) {
    const char *name = path_name(path), *slash = name == path ? NULL : memrchr(path, '/', name - path - 1);
    return name == path ? NULL : arena_printf(arena, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

/* app.log.1 for app.log.3, and app.1.log for app.3.log. */
static const char *with_first_number(const char *path, const char *log, struct arena *arena) {
    size_t mark = 0;
    while (log[mark] && log[mark] == path[mark])
        mark++;
    mark -= path[mark] != '.';
    char *rest;
    guint64 number = path[mark] == '.' ? g_ascii_strtoull(path + mark + 1, &rest, 10) : 0;
    return number < 2 || number > MOST_ROTATIONS ? NULL : arena_printf(arena, "%.*s.1%s", (int)mark, path, rest);
}

/* Some may be NULL. */
static void name_origins(const char *path, const char *names[static ORIGIN_NAMES], struct arena *arena) {
    const char *plain = without_compression(path, arena);
    names[UNPACKED] = plain == path ? NULL : plain;
    names[LOG] = without_number(plain, strlen(plain), arena);
    names[LOG_STEM] =
        g_str_has_suffix(plain, ".log") ? without_number(plain, strlen(plain) - strlen(".log"), arena) : NULL;
    const char *log = names[LOG] ? names[LOG] : names[LOG_STEM];
    names[LOG_ABOVE] = log ? in_folder_above(log, arena) : NULL;
    names[YOUNGER] = log && plain != path ? with_first_number(plain, log, arena) : NULL;
}

void rotation_note_copy(struct keeper *keeper, struct delivery *copy) {
    const struct open_file *file = open_file_find(keeper, &copy->file);
    if (!file || routing_decide(keeper->routing, copy->path, &keeper->scratch).route->options->tail < 0)
        return;
    const char *names[ORIGIN_NAMES];
    name_origins(copy->path, names, &keeper->scratch);
    /* worker-1.log may be a log of its own beside worker.log. */
    enum origin_name last = g_str_has_suffix(file->writer, ROTATOR) ? LOG_ABOVE : LOG;
    struct facts there;
    for (enum origin_name i = LOG; i <= last; i++)
        if (names[i] && (ledger_named(keeper->ledger, names[i]) ||
                         (keeper->listed_from && facts_beneath(&keeper->source, names[i], &there) == 0)))
            copy->flags |= FLAG_ROTATED_COPY;
}

bool rotation_may_be_copy(struct keeper *keeper, const char *path) {
    const char *names[ORIGIN_NAMES];
    name_origins(path, names, &keeper->scratch);
    for (size_t i = 0; i < ORIGIN_NAMES; i++)
        if (names[i] && ledger_named(keeper->ledger, names[i]))
            return true;
    return false;
}

struct search {
    struct keeper *keeper;
    const struct delivery *copy;
    bool is_compressed, must_wait;
    GArray *originals;
    struct arena *arena;
};

static bool starts_like_copy(const struct search *search, const struct delivery *version) {
    uint8_t own[COMPARED_START], copied[COMPARED_START];
    ssize_t length = MIN(version->file.size, COMPARED_START);
    AUTO_FD fd = io_open_beneath(search->keeper->source.fd, delivery_place(version), O_RDONLY | O_NONBLOCK, 0);
    AUTO_FD copy_fd = delivery_open(search->keeper, search->copy);
    return pread(fd, own, length, 0) == length && pread(copy_fd, copied, length, 0) == length &&
           memcmp(own, copied, length) == 0;
}

/* Beside its original, a copy is a delivery of its own. So is one that comes after the original was cleaned up. */
static bool is_gone(const struct search *search, const struct delivery *version) {
    struct facts now;
    if (version->archive_time || *delivery_place(version) == '/')
        return false;
    if (facts_beneath(&search->keeper->source, delivery_place(version), &now) < 0 || now.size < version->file.size ||
        same_file(&now, &search->copy->file))
        return true;
    return !same_size_and_time(&now, &version->file) && (search->is_compressed || !starts_like_copy(search, version));
}

static bool has_bytes(const struct delivery *version) {
    return version->file.size > 0 &&
           (state_is_committed(version->state) || state_is_owed(version->state) || version->flags & FLAG_RETRACTED);
}

static void consider(struct search *search, const struct delivery *version) {
    const struct delivery *copy = search->copy;
    if (version->number >= copy->number || version->target != copy->target || !has_bytes(version) ||
        !is_gone(search, version))
        return;
    if (state_is_owed(version->state)) {
        search->must_wait |= !delivery_leads_to(search->keeper, version->number, copy->number);
        return;
    }
    struct original_load original = {version->number, version->mark};
    original.mark.header = arena_strdup(search->arena, version->mark.header);
    if (original.mark.size > 0)
        g_array_append_val(search->originals, original);
}

/* Of a file that was appended to, the last version has all the others' bytes. */
static void consider_generations(struct search *search, const char *name) {
    struct delivery version;
    bool is_continued = false;
    int generations = 0, parts = 0;
    for (int64_t number = ledger_named(search->keeper->ledger, name);
         generations < GENERATIONS && delivery_get(search->keeper, number, &version); number = version.earlier) {
        if (!has_bytes(&version))
            continue;
        if (!is_continued || parts++ < LATE_PARTS)
            consider(search, &version);
        generations += !is_continued;
        is_continued = version.start > 0 || version.state == STATE_DUPLICATE;
    }
}

static int by_size(const void *a, const void *b) {
    return compare_numbers(&((const struct original_load *)a)->mark.size,
                           &((const struct original_load *)b)->mark.size);
}

bool rotation_find_originals(struct keeper *keeper, const struct delivery *copy, struct job_input *input,
                             struct arena *arena) {
    if (source_is_bucket(keeper) || !copy->counted.files ||
        copy->flags & (FLAG_CONTINUES | FLAG_RECHECK | FLAG_RELOAD | FLAG_TWIN | FLAG_ADOPTED) ||
        !rotation_may_be_copy(keeper, copy->path))
        return true;
    const char *names[ORIGIN_NAMES];
    name_origins(copy->path, names, &keeper->scratch);
    g_autoptr(GArray) originals = g_array_new(false, false, sizeof(struct original_load));
    struct search search = {keeper, copy, names[UNPACKED] != NULL, false, originals, arena};
    for (enum origin_name i = UNPACKED; i < YOUNGER; i++)
        if (names[i])
            consider_generations(&search, names[i]);
    /* That name has passed to the next generation's file by now, which leads back to the log and not to this one. */
    if (names[YOUNGER] && ledger_named(keeper->ledger, names[YOUNGER])) {
        g_autoptr(GArray) numbers = ledger_last_at(keeper->ledger, names[YOUNGER], 2 * GENERATIONS);
        struct delivery version;
        for (size_t i = 0; i < numbers->len; i++)
            if (delivery_get(keeper, g_array_index(numbers, int64_t, i), &version))
                consider(&search, &version);
    }
    g_array_sort(originals, by_size);
    input->original_count = originals->len;
    if (originals->len)
        input->originals = memcpy(arena_alloc(arena, originals->len * sizeof(struct original_load)), originals->data,
                                  originals->len * sizeof(struct original_load));
    return !search.must_wait;
}
