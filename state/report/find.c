/* From a name that an operator typed to deliveries. */
#include "base/io.h"
#include "base/suggest.h"
#include "state/ledger/schema.h"
#include "state/report/advice.h"
#include "state/report/reports.h"
#include "state/routing/routing.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { NEIGHBOURS_COMPARED = 200 };
#define MARKER_SETTING "marker = "

/* A misspelt name mostly sorts near the right one, or is among the latest. */
static void suggest_path(struct report *report, struct suggestion *suggestion) {
    g_autoptr(sqlite3_stmt) query =
        report_query(report,
                     "SELECT * FROM (SELECT path FROM delivery WHERE path > ?1 ORDER BY path LIMIT ?2)"
                     " UNION ALL SELECT * FROM (SELECT path FROM delivery WHERE path < ?1 ORDER BY path DESC LIMIT ?2)"
                     " UNION ALL SELECT * FROM (SELECT path FROM shown ORDER BY number DESC LIMIT ?2)",
                     "tn", suggestion->typed, NEIGHBOURS_COMPARED);
    while (report_next(report, query))
        suggestion_consider(suggestion, query_text(query, 0));
}

/* What is at this path now; zeroed if nothing is. */
static struct stat status_at(struct report *report, const char *path) {
    struct keeper *keeper = report->origin.keeper;
    AUTO_FD source = keeper ? -1 : open(report->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD fd = io_open_beneath(keeper ? keeper_source_fd(keeper) : source, path, O_PATH | O_NOFOLLOW, 0);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 ? status : (struct stat){0};
}

static bool is_marker(struct report *report, const char *path) {
    if (report->origin.keeper)
        return keeper_is_marker(report->origin.keeper, path);
    g_autoptr(sqlite3_stmt) query = report_query(report, "SELECT DISTINCT options FROM feed", "");
    while (report_next(report, query)) {
        g_auto(GStrv) lines = g_strsplit(query_text(query, 0), "\n", -1);
        for (char **line = lines; *line; line++)
            if (g_str_has_prefix(*line, MARKER_SETTING) &&
                route_marker_serves(
                    &(struct route){.options = &(struct options){.marker = *line + strlen(MARKER_SETTING)}}, path,
                    &report->arena))
                return true;
    }
    return false;
}

/* Why a regular file has no delivery. */
static int explain_file(struct report *report, const char *name, const struct stat *status, struct error *err) {
    if (is_marker(report, name))
        return error_set(err, -ENOENT, "%s is a marker, which is not loaded; ask about the file that it is for", name);
    const char *first = status->st_nlink < 2
                            ? NULL
                            : report_text(report, "SELECT path FROM delivery WHERE inode = ? ORDER BY number DESC", "i",
                                          (int64_t)status->st_ino);
    if (first)
        return error_set(err, -ENOENT, "%s is a second name of %s, and a file loads only once", name, first);
    if (!report->origin.keeper)
        return error_set(err, -ENOENT, "%s is not a delivery yet: landfs is not running; `%s` loads it", name,
                         command_to_start(report));
    return error_set(err, -ENOENT,
                     "%s is not a delivery yet: it came unseen, and waits for the next listing (backfillInterval)",
                     name);
}

int report_find(struct report *report, const char *name, struct shown *shown, struct error *err) {
    if (shown_by_name(report, name, shown))
        return 0;
    struct suggestion suggestion = {.typed = name};
    suggest_path(report, &suggestion);
    TRY(report_check(report, err));
    struct stat status = status_at(report, *name ? name : ".");
    mode_t type = status.st_mode;
    if (S_ISDIR(type))
        return error_set(err, -ENOENT, "%s/%s is a folder; `%s` lists the files", report->source, name,
                         command_on_source(report, "files", NULL));
    if (type && !S_ISREG(type))
        return error_set(err, -ENOENT, "%s is a link, a pipe or a device, which landfs never reads", name);
    if (type)
        return explain_file(report, name, &status, err);
    if (name[0] == '@')
        return error_set(err, -ENOENT, "%s has no delivery %s; `landfs files --json` gives the ids", report->source,
                         name);
    if (suggestion.best[0])
        return error_set(err, -ENOENT, "%s has never arrived in %s; did you mean %s?", name, report->source,
                         suggestion.best);
    return error_set(err, -ENOENT, "%s has never arrived in %s; `%s` lists what has", name, report->source,
                     command_on_source(report, "files", "--since", "1d", NULL));
}

bool report_find_in_folder(struct report *report, const char *folder, unsigned states, GPtrArray *ids) {
    if (!S_ISDIR(status_at(report, *folder ? folder : ".").st_mode))
        return false;
    g_autoptr(sqlite3_stmt) query = report_query(
        report,
        "SELECT '@' || id FROM delivery WHERE state IN (?1, ?2, ?3) AND due IS NOT NULL AND (state <> ?1 OR queue = ?4)"
        " AND ?5 >> state & 1 AND (?6 = '' OR path > ?6 || '/' AND path < ?6 || '0') ORDER BY +number",
        "nnnnnt", STATE_WAITING, STATE_INCOMPLETE, STATE_FAILED, QUEUE_MARKER, states, folder);
    while (report_next(report, query))
        g_ptr_array_add(ids, g_strdup(query_text(query, 0)));
    return true;
}
