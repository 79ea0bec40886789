#include "state/control/check.h"

#include "base/log.h"
#include "state/ledger/tables.h"
#include "state/report/report.h"

#include <grp.h>

enum {
    GROUP_ENTRY_BYTES = 1 << 20,
    BRIEF_PATIENCE = 6 * G_TIME_SPAN_SECOND, /* a holder ends a new keeper that is silent for longer */
};

int find_operators(const char *name, gid_t *group, struct error *err) {
    *group = NO_GROUP;
    if (!name || !*name)
        return 0;
    struct group entry, *found = NULL;
    g_autofree char *room = g_malloc(GROUP_ENTRY_BYTES);
    getgrnam_r(name, &entry, room, GROUP_ENTRY_BYTES, &found);
    guint64 number = found ? found->gr_gid : 0;
    if (!found && !g_ascii_string_to_unsigned(name, 10, 0, NO_GROUP - 1, &number, NULL))
        return error_set(err, ERR_SETTING, "option operators: there is no group \"%s\"", name);
    *group = (gid_t)number;
    return 0;
}

/* New settings may route a feed's files by another section, so each comes with the path of its latest. */
static int read_feeds(const char *state_directory, GArray *feeds, struct arena *arena, struct error *err) {
    g_autoptr(Report) report = NULL;
    TRY(report_open(&(struct report_origin){.state_directory = state_directory}, &report, err));
    g_autoptr(sqlite3_stmt) query =
        report_query(report,
                     "SELECT path, location, options, reset <> ? AND reset FROM feed JOIN target USING(target)"
                     " LEFT JOIN (SELECT feed, path, max(number) FROM delivery GROUP BY feed) USING(feed)"
                     " ORDER BY feed",
                     "n", REPAIR_REFILE);
    while (report_next(report, query)) {
        struct known_feed feed = {arena_strdup(arena, query_text(query, 0)), arena_strdup(arena, query_text(query, 1)),
                                  arena_strdup(arena, query_text(query, 2)), query_number(query, 3) > 0};
        g_array_append_val(feeds, feed);
    }
    return report_check(report, err);
}

int check_settings(const struct keeper_setup *setup, const char *state_directory, struct settings_trial trial,
                   struct error *err) {
    TRY(find_operators(setup->config->common->operators, &(gid_t){0}, err));
    AUTO_ARENA arena = {0};
    g_autoptr(GArray) feeds = g_array_new(false, false, sizeof(struct known_feed));
    struct error unread;
    bool is_read = !state_directory || read_feeds(state_directory, feeds, &arena, &unread) == 0;
    trial.feeds = (const struct known_feed *)feeds->data;
    trial.feed_count = feeds->len;
    int untried = keeper_try_settings(setup, &trial, err);
    if (untried != 0 || is_read)
        return untried;
    *err = unread;
    return 1;
}

int check_changed_settings(const struct keeper_setup *setup, const char *state_directory,
                           void (*progress)(void *context), void *context, struct error *err) {
    struct settings_trial trial = {
        .only_changes = true, .patience = BRIEF_PATIENCE, .progress = progress, .context = context};
    int untried = check_settings(setup, state_directory, trial, err);
    if (untried > 0)
        log_line(LOG_LEVEL_PROBLEM, "settings", "they could not be tried on every table: %s", err->message);
    return MIN(untried, 0);
}
