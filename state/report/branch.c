#include "state/report/branch.h"

enum { FEW_FILES = 5000, STEP_ENTRIES = 1000 };

#define PATH_COLUMNS "SELECT d.path, number, coalesce(archive_time, commit_time, close_time, discovery_time) "
static const char by_name[] = PATH_COLUMNS "FROM shown d WHERE shown_state = ?1 AND path >= ?2 AND path < ?3"
                                           " AND number = latest ORDER BY path";
static const char by_state[] =
    PATH_COLUMNS "FROM shown d WHERE state = iif(?1 = 3, 2, ?1) AND due IS NOT NULL"
                 " AND shown_state = ?1 AND path >= ?2 AND path < ?3 ORDER BY path, number DESC";
G_STATIC_ASSERT(STATE_READY == 2 && STATE_LOADING == 3);

/* The ledger indexes paths, and states that are not at rest, but not both together: go by the one that is shorter. */
static const char *range_query(struct report *report, enum delivery_state state) {
    int64_t count = report_tally(report, state);
    return count > 0 && (count > FEW_FILES || state_is_lasting(state)) ? by_name : by_state;
}

static bool first_in(struct report *report, const char *sql, enum delivery_state state, const char *from,
                     const char *below, struct branch_entry *entry) {
    g_autoptr(KeptQuery) query = report_kept_query(report, sql, "ntt", (int)state, from, below);
    if (!report_next(report, query))
        return false;
    *entry = (struct branch_entry){.number = query_number(query, 1), .modified = MAX(query_number(query, 2), 0)};
    return true;
}

static bool find_file(struct report *report, const char *sql, enum delivery_state state, const char *path,
                      struct branch_entry *entry) {
    g_autofree char *next = g_strconcat(path, "\x01", NULL);
    return first_in(report, by_name, state, path, next, entry) ||
           (sql != by_name && first_in(report, sql, state, path, next, entry));
}

bool branch_find(struct report *report, enum delivery_state state, const char *path, struct branch_entry *entry) {
    const char *sql = range_query(report, state);
    if (find_file(report, sql, state, path, entry))
        return true;
    g_autofree char *from = g_strconcat(path, "/", NULL), *below = g_strconcat(path, "0", NULL); /* '0' follows '/' */
    bool found = first_in(report, sql, state, from, below, entry);
    entry->number = 0;
    return found;
}

bool branch_list(struct report *report, enum delivery_state state, const char *directory, char **cursor,
                 GArray *entries) {
    const char *sql = range_query(report, state);
    size_t prefix = *directory ? strlen(directory) + 1 : 0;
    g_autofree char *below = prefix ? g_strconcat(directory, "0", NULL) : g_strnfill(NAME_MAX + 1, '\xff');
    if (!*cursor)
        *cursor = g_strconcat(directory, prefix ? "/" : "", NULL);
    g_autoptr(KeptQuery) query = report_kept_query(report, sql, "ntt", (int)state, *cursor, below);
    while (report_next(report, query)) {
        const char *path = query_text(query, 0);
        if (strcmp(path, *cursor) < 0)
            continue;
        g_autofree char *own = g_strndup(path, prefix + strcspn(path + prefix, "/"));
        bool is_directory = path[strlen(own)];
        struct branch_entry entry = {.number = is_directory ? 0 : query_number(query, 1),
                                     .modified = MAX(query_number(query, 2), 0)},
                            file;
        /* A file hides a directory that took its name later. */
        if (!is_directory || !find_file(report, by_name, state, own, &file)) {
            entry.name = g_strdup(own + prefix);
            g_array_append_val(entries, entry);
        }
        g_free(*cursor);
        *cursor = g_strconcat(own, is_directory ? "0" : "\x01", NULL);
        if (sql == by_name && (is_directory || entries->len >= STEP_ENTRIES))
            return true;
    }
    return false;
}
