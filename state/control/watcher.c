#include "state/control/watcher.h"

#include "base/log.h"
#include "state/control/thread.h"
#include "state/report/overview.h"

#define LONGEST_REST G_TIME_SPAN_DAY
#define TICK (10 * G_TIME_SPAN_SECOND)

struct watcher {
    struct keeper *keeper;
    struct hooks *hooks;
    struct state_tree *tree; /* set while the thread runs */
    pthread_t thread;
    GHashTable *announced; /* the thread's: the problems that it found at its last look */
    pthread_mutex_t mutex; /* guards the flags */
    pthread_cond_t changed;
    bool woken, stopping, rests_long;
};

struct watcher *watcher_new(struct keeper *keeper, struct hooks *hooks) {
    struct watcher *watcher = g_new(struct watcher, 1);
    *watcher = (struct watcher){keeper, hooks, .announced = g_hash_table_new(NULL, NULL),
                                .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    return watcher;
}

/* G_MAXINT64 if nobody is to be told of a problem that only a look finds. */
static int64_t pause_between_looks(const struct config *config) {
    int64_t pause = G_MAXINT64;
    for (size_t i = 0; i <= config->section_count; i++) {
        const struct options *options = i < config->section_count ? config->sections[i].options : config->common;
        if (options->expect_every > 0 || options->on_problem)
            pause = MIN(pause, options->expect_every > 0 ? MIN(options->expect_every, TICK) : TICK);
    }
    return pause;
}

static void announce(struct watcher *watcher, struct report *report, const struct config *config,
                     const struct finding *finding) {
    const char *section =
        finding->section
            ? finding->section
            : report_text(report,
                          "SELECT section FROM feed JOIN target USING(target) WHERE name = ? ORDER BY feed DESC", "t",
                          finding->table);
    struct keeper_event event = {
        .kind = KEEPER_PROBLEM,
        .time = report->now,
        .table = finding->table,
        .location = report_text(report, "SELECT location FROM target WHERE name = ?", "t", finding->table),
        .message = finding->message,
        .id = finding->id,
        .path = finding->path,
        .options = config->common};
    for (size_t i = 0; i < config->section_count; i++)
        if (g_strcmp0(config->sections[i].name, section) == 0)
            event.options = config->sections[i].options;
    const char *subject = finding->path ? finding->path : finding->table;
    log_line(LOG_LEVEL_PROBLEM, finding->kind, "%s%s%s", subject ? subject : "", subject ? ": " : "", event.message);
    hooks_announce(watcher->hooks, event.options, keeper_source(watcher->keeper), finding->kind, &event);
}

/* Announces each once, for as long as it lasts. Returns how long it is until the next look. */
static int64_t look_for_problems(struct watcher *watcher) {
    g_autoptr(Config) config = keeper_config(watcher->keeper);
    int64_t pause = pause_between_looks(config);
    struct report_origin origin = {keeper_state_directory(watcher->keeper), watcher->keeper, false};
    g_autoptr(Report) report = NULL;
    struct error err;
    if (pause == G_MAXINT64 || report_open(&origin, &report, &err) < 0)
        return pause;
    struct overview overview;
    overview_gather(report, &overview);
    g_autoptr(GArray) findings = overview_findings(report, &overview);
    if (report_check(report, &err) < 0)
        return pause;
    g_autoptr(GHashTable) before = g_steal_pointer(&watcher->announced);
    watcher->announced = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        if (!finding->episode)
            continue;
        char *key = g_strjoin("\n", finding->kind, finding->episode, finding->table ? finding->table : "",
                              finding->section, NULL);
        if (!g_hash_table_contains(before, key))
            announce(watcher, report, config, finding);
        g_hash_table_add(watcher->announced, key);
    }
    return pause;
}

/* False once it is to stop. */
static bool rest(struct watcher *watcher, int64_t pause) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += MIN(pause, LONGEST_REST) / G_TIME_SPAN_SECOND + 1;
    pthread_mutex_lock(&watcher->mutex);
    watcher->rests_long = pause > TICK;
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
    int64_t pause = pause_between_looks(config) == G_MAXINT64 ? G_MAXINT64 : 0;
    config_unref(config);
    while (rest(watcher, pause)) {
        pause = look_for_problems(watcher);
        if (keeper_relieve_spool(watcher->keeper))
            pause = MIN(pause, TICK);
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

void watcher_notice(struct watcher *watcher) {
    pthread_mutex_lock(&watcher->mutex);
    watcher->woken |= watcher->rests_long;
    if (watcher->woken)
        pthread_cond_signal(&watcher->changed);
    pthread_mutex_unlock(&watcher->mutex);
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
    g_hash_table_unref(watcher->announced);
    g_free(watcher);
}
