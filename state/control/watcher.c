#include "state/control/watcher.h"

#include "base/log.h"
#include "state/control/thread.h"
#include "state/report/overview.h"

#define LONGEST_REST G_TIME_SPAN_DAY

struct watcher {
    struct keeper *keeper;
    struct hooks *hooks;
    struct state_tree *tree; /* set while the thread runs */
    pthread_t thread;
    GHashTable *late_tables; /* the thread's: each name that has been reported, to the commit time it had then */
    pthread_mutex_t mutex;   /* guards the two flags */
    pthread_cond_t changed;
    bool woken, stopping;
};

struct watcher *watcher_new(struct keeper *keeper, struct hooks *hooks) {
    struct watcher *watcher = g_new(struct watcher, 1);
    *watcher =
        (struct watcher){keeper, hooks, .late_tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                         .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    return watcher;
}

/* G_MAXINT64 if no section has expectEvery. */
static int64_t shortest_expectation(const struct config *config) {
    int64_t shortest = G_MAXINT64;
    for (size_t i = 0; i <= config->section_count; i++) {
        int64_t every = (i < config->section_count ? config->sections[i].options : config->common)->expect_every;
        shortest = every > 0 ? MIN(shortest, every) : shortest;
    }
    return shortest;
}

/* Once for each silence. */
static void report_late(struct watcher *watcher, struct report *report, const struct config *config,
                        const struct table_overview *table) {
    const int64_t *reported = g_hash_table_lookup(watcher->late_tables, table->name);
    if (reported && *reported == table->figures.commit_time)
        return;
    g_hash_table_insert(watcher->late_tables, g_strdup(table->name),
                        g_memdup2(&table->figures.commit_time, sizeof(int64_t)));
    const char *section = report_text(report, "SELECT section FROM feed WHERE target = ? AND expect_every = ?", "ii",
                                      table->target, table->expect_every);
    struct keeper_event event = {.kind = KEEPER_PROBLEM,
                                 .time = report->now,
                                 .table = table->name,
                                 .location = table->location,
                                 .message = overview_lateness(report, table),
                                 .options = config->common};
    for (size_t i = 0; i < config->section_count; i++)
        if (g_strcmp0(config->sections[i].name, section) == 0)
            event.options = config->sections[i].options;
    log_line(LOG_LEVEL_PROBLEM, "late", "%s: %s", table->name, event.message);
    hooks_announce(watcher->hooks, event.options, keeper_source(watcher->keeper), "late", &event);
}

/* Returns how long it is until another table could be late. */
static int64_t look_for_late_tables(struct watcher *watcher) {
    g_autoptr(Config) config = keeper_config(watcher->keeper);
    int64_t pause = shortest_expectation(config);
    g_autoptr(Report) report = NULL;
    struct error err;
    if (pause == G_MAXINT64 ||
        report_open(&(struct report_origin){keeper_state_directory(watcher->keeper), NULL, false}, &report, &err) < 0)
        return pause;
    struct overview overview;
    overview_gather(report, &overview);
    for (const struct table_overview *table = overview.tables; table < overview.tables + overview.table_count;
         table++) {
        if (table->late)
            report_late(watcher, report, config, table);
        else if (table->late_from)
            pause = MIN(pause, table->late_from - report->now);
    }
    return pause;
}

/* False once it is to stop. */
static bool rest(struct watcher *watcher, int64_t pause) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += MIN(pause, LONGEST_REST) / G_TIME_SPAN_SECOND + 1;
    pthread_mutex_lock(&watcher->mutex);
    if (!watcher->stopping && !watcher->woken)
        pthread_cond_clockwait(&watcher->changed, &watcher->mutex, CLOCK_MONOTONIC, &until);
    watcher->woken = false;
    bool goes_on = !watcher->stopping;
    pthread_mutex_unlock(&watcher->mutex);
    return goes_on;
}

static void *watch(void *context) {
    struct watcher *watcher = context;
    /* The first look waits a second, so that files which came while landfs was stopped can load first. */
    struct config *config = keeper_config(watcher->keeper);
    int64_t pause = shortest_expectation(config) == G_MAXINT64 ? G_MAXINT64 : 0;
    config_unref(config);
    while (rest(watcher, pause)) {
        pause = look_for_late_tables(watcher);
        if (state_tree_tend(watcher->tree))
            pause = 0;
    }
    return NULL;
}

void watcher_start(struct watcher *watcher, struct state_tree *tree) {
    watcher->tree = tree;
    if (!thread_start(&watcher->thread, watch, watcher))
        g_error("cannot start a thread");
}

static void raise_flag(struct watcher *watcher, bool *flag) {
    pthread_mutex_lock(&watcher->mutex);
    *flag = true;
    pthread_cond_signal(&watcher->changed);
    pthread_mutex_unlock(&watcher->mutex);
}

void watcher_wake(void *watcher) {
    raise_flag(watcher, &((struct watcher *)watcher)->woken);
}

void watcher_stop(struct watcher *watcher) {
    raise_flag(watcher, &watcher->stopping);
    if (watcher->tree)
        pthread_join(watcher->thread, NULL);
    watcher->tree = NULL;
}

void watcher_free(struct watcher *watcher) {
    if (!watcher)
        return;
    g_hash_table_unref(watcher->late_tables);
    g_free(watcher);
}
