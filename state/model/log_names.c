#include "state/model/log_names.h"

#include "base/job.h"
#include "base/path.h"
#include "state/model/delivery.h"

#define LOG_ENDING ".log"

enum { MAX_ROTATIONS = 99 };

/* Where `.ID` starts in `a.ID.csv`, or NULL. */
static const char *archive_id_in(const char *name, const char *end) {
    const char *dot = name < end ? memchr(name + 1, '.', end - name - 1) : NULL;
    bool has_id = dot && strcspn(dot + 1, "./") == DELIVERY_ID_LENGTH && delivery_number_of(dot + 1);
    return has_id ? dot : NULL;
}

static const char *without(const char *path, const char *from, const char *to, struct arena *arena) {
    size_t before = (size_t)(from - path), after = strlen(to) + 1;
    char *shorter = memcpy(arena_bytes(arena, before + after), path, before);
    memcpy(shorter + before, to, after);
    return shorter;
}

bool path_is_packed(const char *path) {
    const char *end = strchrnul(path, '/');
    return path + name_without_endings(path, end) < end || (*end && path_is_packed(end + 1));
}

const char *path_stem(const char *path, struct arena *arena) {
    for (size_t start = 0;;) {
        const char *name = path + start, *end = strchrnul(name, '/'), *id = archive_id_in(name, end);
        const char *endings = name + name_without_endings(name, end);
        if (id)
            path = without(path, id, id + 1 + DELIVERY_ID_LENGTH, arena);
        else if (endings < end)
            path = without(path, endings, end, arena);
        else if (*end)
            start = end + 1 - path;
        else
            return path;
    }
}

/* Takes away the number or date that ends at `end` and starts with one of `marks`. NULL if there is none. */
static const char *without_number(const char *path, size_t end, const char *marks, struct arena *arena) {
    size_t name = path_name(path) - path, start = end;
    for (size_t at = end; at-- > name + 1;) {
        if (strchr(marks, path[at]) && g_ascii_isdigit(path[at + 1]))
            start = at;
        if (!g_ascii_isdigit(path[at]) && path[at] != '-' && path[at] != '_')
            break;
    }
    return start == end ? NULL : arena_printf(arena, "%.*s%s", (int)start, path, path + end);
}

static const char *log_beside(const char *stem, struct arena *arena) {
    size_t length = strlen(stem);
    if (g_str_has_suffix(stem, LOG_ENDING))
        return without_number(stem, length - strlen(LOG_ENDING), ".", arena);
    return without_number(stem, length, ".-", arena);
}

static const char *in_folder_above(const char *path, struct arena *arena) {
    const char *name = path_name(path), *slash = name == path ? NULL : memrchr(path, '/', name - path - 1);
    return name == path ? NULL : arena_printf(arena, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

static const char *first_rotation_of(const char *stem, const char *log, struct arena *arena) {
    size_t dot = 0;
    while (log[dot] && log[dot] == stem[dot])
        dot++;
    dot -= stem[dot] != '.';
    char *rest;
    guint64 number = stem[dot] == '.' ? g_ascii_strtoull(stem + dot + 1, &rest, 10) : 0;
    return number < 2 || number > MAX_ROTATIONS ? NULL : arena_printf(arena, "%.*s.1%s", (int)dot, stem, rest);
}

struct log_names log_names_of(const char *stem, struct arena *arena) {
    const char *log = log_beside(stem, arena);
    if (!log)
        return (struct log_names){0};
    const char *above = in_folder_above(log, arena);
    return (struct log_names){above ? 2 : 1, {log, above}, first_rotation_of(stem, log, arena)};
}
