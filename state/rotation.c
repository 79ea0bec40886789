#include "state/rotation.h"

#include "state/open_file.h"
#include "state/remote.h"

#define ROTATOR "(logrotate)" /* as the end of a writer's name */

enum origin_name {
    UNPACKED,  /* app.log.1 for app.log.1.gz */
    LOG,       /* app.log for app.log.1 and app.log-20270102.gz */
    LOG_STEM,  /* app.log for app.1.log */
    LOG_ABOVE, /* app.log for old/app.log.1 */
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

/* Some may be NULL. */
static void name_origins(const char *path, const char *names[static ORIGIN_NAMES], struct arena *arena) {
    const char *plain = without_compression(path, arena);
    names[UNPACKED] = plain == path ? NULL : plain;
    names[LOG] = without_number(plain, strlen(plain), arena);
    names[LOG_STEM] =
        g_str_has_suffix(plain, ".log") ? without_number(plain, strlen(plain) - strlen(".log"), arena) : NULL;
    const char *log = names[LOG] ? names[LOG] : names[LOG_STEM];
    names[LOG_ABOVE] = log ? in_folder_above(log, arena) : NULL;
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

static bool is_no_longer_there(struct keeper *keeper, const struct delivery *version) {
    struct facts now;
    return !version->archive_time && *delivery_place(version) != '/' &&
           (file_has_left(&keeper->source, delivery_place(version), &version->file, &now) ||
            !same_size_and_time(&now, &version->file));
}

static bool has_bytes_for_table(const struct delivery *version) {
    return (state_is_committed(version->state) || state_is_owed(version->state)) && version->file.size > 0;
}

/* The last version under a name that had bytes, and was there to be copied. */
static bool find_copied(struct keeper *keeper, const char *name, const struct delivery *copy,
                        struct delivery *version) {
    for (int64_t number = name ? ledger_named(keeper->ledger, name) : 0; delivery_get(keeper, number, version);
         number = version->earlier) {
        if (version->number == copy->number)
            return false;
        if (has_bytes_for_table(version) && version->file.modified <= copy->file.modified)
            return is_no_longer_there(keeper, version);
    }
    return false;
}

bool rotation_find_original(struct keeper *keeper, const struct delivery *copy, struct delivery *original) {
    const char *names[ORIGIN_NAMES];
    if (source_is_bucket(keeper))
        return false;
    name_origins(copy->path, names, &keeper->scratch);
    for (size_t i = 0; i < ORIGIN_NAMES; i++)
        if (find_copied(keeper, names[i], copy, original))
            return true;
    return false;
}

/* With delaycompress, the log's last lines may have been loaded since, under a name that is another file's by now. */
static void find_last_part(struct keeper *keeper, const struct delivery *copy, struct delivery *original) {
    struct delivery later;
    for (int64_t number = original->number;
         original->file.modified != copy->file.modified &&
         delivery_get(keeper, number = ledger_next_modified_at(keeper->ledger, number, copy->file.modified), &later);)
        if (number != copy->number && has_bytes_for_table(&later) &&
            delivery_leads_to(keeper, number, original->number))
            *original = later;
}

/* A compressor keeps the time. Without that sign, a file that is sent again is compared with its own last version. */
static bool is_sent_again(struct keeper *keeper, const struct delivery *copy, const struct delivery *original) {
    struct delivery previous;
    return delivery_previous(keeper, copy, &previous) != LINEAGE_NONE && previous.number > original->number &&
           previous.file.modified > original->file.modified && g_str_equal(previous.path, copy->path) &&
           original->file.modified != copy->file.modified;
}

void rotation_match(struct keeper *keeper, struct delivery *copy) {
    struct delivery original;
    if (!copy->counted.files ||
        copy->flags & (FLAG_COPY | FLAG_CONTINUES | FLAG_RECHECK | FLAG_RELOAD | FLAG_TWIN | FLAG_ADOPTED) ||
        !rotation_find_original(keeper, copy, &original))
        return;
    find_last_part(keeper, copy, &original);
    if (is_sent_again(keeper, copy, &original) || delivery_leads_to(keeper, original.number, copy->number))
        return;
    original.flags |= FLAG_PINNED;
    ledger_put(keeper->ledger, &original);
    copy->earlier = original.number;
    copy->flags |= FLAG_COPY;
    ledger_put(keeper->ledger, copy);
}
