#include "state/control/hooks.h"

#include "base/io.h"
#include "base/log.h"
#include "base/shell_command.h"
#include "state/control/thread.h"
#include "state/report/human.h"
#include "state/report/page.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WAITING = 1000, POLL_PAUSE = 10000 };
#define GRACE_AFTER_SIGTERM (2 * G_TIME_SPAN_SECOND)

struct notice {
    struct keeper_event event; /* its texts are owned, as is `source` */
    const char *source, *kind;
    int64_t first_version, commits, timeout;
};

/* One command for one kind of event. */
struct lane {
    struct hooks *hooks;
    char *command;
    enum keeper_event_kind kind;
    GQueue waiting;
    int64_t dropped;
    bool busy; /* it has a thread */
};

struct hooks {
    pthread_mutex_t mutex; /* guards the lanes; taken under the keeper's lock */
    GPtrArray *lanes;
    gint stopping; /* atomic */
};

static void notice_free(void *pointer) {
    struct notice *notice = pointer;
    const struct keeper_event *event = &notice->event;
    const char *texts[] = {notice->source, event->table, event->location, event->message, event->id, event->path};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free((char *)texts[i]);
    g_free(notice);
}

static void put_notice(struct page *page, const struct notice *notice) {
    const struct keeper_event *event = &notice->event;
    page_begin(page);
    page_string(page, "event", event->kind == KEEPER_COMMIT ? "commit" : "problem");
    page_time(page, "time", event->time);
    page_string(page, "source", notice->source);
    page_string(page, "table", event->table);
    page_string(page, "location", event->location);
    if (event->kind == KEEPER_COMMIT) {
        page_number(page, "version", event->version);
        page_number(page, "first_version", notice->first_version);
        page_number(page, "commits", notice->commits);
        page_number(page, "files", event->files);
        page_number(page, "bytes", event->bytes);
        page_number(page, "rows", event->rows);
        page_number(page, "rescued_rows", event->rescued_rows);
        page_number(page, "corrupt_rows", event->corrupt_rows);
    } else {
        page_string(page, "kind", notice->kind);
        page_string(page, "id", event->id);
        page_string(page, "path", event->path);
        page_string(page, "message", event->message);
    }
    page_end(page);
}

/* In a process group of its own, so that the time limit reaches whatever it starts. Its output joins the log. */
static int spawn(const char *command, const struct notice *notice, pid_t *child, struct error *err) {
    AUTO_PAGE page = {0};
    put_notice(&page, notice);
    AUTO_FD input = memfd_create("event", MFD_CLOEXEC);
    if (input < 0 || pwrite(input, page.text.data, page.text.len, 0) != (ssize_t)page.text.len)
        return error_errno(err, "could not be given its event");
    int failure = shell_command_start(command, (int[]){input, STDERR_FILENO, STDERR_FILENO}, child);
    errno = failure;
    return failure ? error_errno(err, "could not be started") : 0;
}

/* Leaves the child to be reaped, so that its group's id stays its own. */
static bool ends_within(pid_t child, int64_t limit, const gint *stopping) {
    for (int64_t start = g_get_monotonic_time();; g_usleep(POLL_PAUSE)) {
        siginfo_t info = {0};
        if (waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid)
            return true;
        if (g_get_monotonic_time() - start > limit || (stopping && g_atomic_int_get(stopping)))
            return false;
    }
}

static int run_hook(struct lane *lane, const struct notice *notice, struct error *err) {
    pid_t child;
    TRY(spawn(lane->command, notice, &child, err));
    bool ended = ends_within(child, notice->timeout, &lane->hooks->stopping);
    if (!ended) {
        kill(-child, SIGTERM);
        ends_within(child, GRACE_AFTER_SIGTERM, NULL);
        kill(-child, SIGKILL);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (!ended && g_atomic_int_get(&lane->hooks->stopping))
        return error_set(err, -ECANCELED, "was killed because landfs is stopping");
    if (!ended)
        return error_set(err, -ETIME, "was killed after %s (hookTimeout)", human_duration(notice->timeout).text);
    if (WIFSIGNALED(status))
        return error_set(err, -ECHILD, "was killed by signal %d", WTERMSIG(status));
    return status ? error_set(err, -ECHILD, "exited with status %d", WEXITSTATUS(status)) : 0;
}

static const char *option_of(const struct lane *lane) {
    return lane->kind == KEEPER_COMMIT ? "onCommit" : "onProblem";
}

/* After NULL the lane may be gone. */
static struct notice *next_notice(struct lane *lane) {
    struct hooks *hooks = lane->hooks;
    const char *option = option_of(lane);
    pthread_mutex_lock(&hooks->mutex);
    struct notice *notice = g_atomic_int_get(&hooks->stopping) ? NULL : g_queue_pop_head(&lane->waiting);
    int64_t missed = notice ? 0 : lane->dropped + lane->waiting.length;
    if (!notice)
        lane->dropped = lane->busy = false;
    pthread_mutex_unlock(&hooks->mutex);
    if (missed)
        log_line(LOG_LEVEL_PROBLEM, "hook", "%s fell behind and was not run for %s", option,
                 human_count(missed, "event").text);
    return notice;
}

static void *run_lane(void *context) {
    struct lane *lane = context;
    for (struct notice *notice; (notice = next_notice(lane)); notice_free(notice)) {
        struct error err;
        if (run_hook(lane, notice, &err) < 0)
            log_line(LOG_LEVEL_PROBLEM, "hook", "%s for %s %s", option_of(lane),
                     notice->event.table ? notice->event.table : notice->source, err.message);
    }
    return NULL;
}

static struct lane *lane_for(struct hooks *hooks, const char *command, enum keeper_event_kind kind) {
    for (guint i = 0; i < hooks->lanes->len; i++) {
        struct lane *lane = hooks->lanes->pdata[i];
        if (lane->kind == kind && g_str_equal(lane->command, command))
            return lane;
    }
    struct lane *lane = g_new(struct lane, 1);
    *lane = (struct lane){hooks, g_strdup(command), kind, .waiting = G_QUEUE_INIT};
    g_ptr_array_add(hooks->lanes, lane);
    return lane;
}

static bool merge_commit(struct lane *lane, const struct keeper_event *event) {
    for (GList *link = lane->waiting.head; link && event->kind == KEEPER_COMMIT; link = link->next) {
        struct notice *notice = link->data;
        if (g_strcmp0(notice->event.location, event->location) != 0)
            continue;
        notice->commits++;
        notice->event.time = event->time;
        notice->event.version = event->version;
        notice->event.files += event->files;
        notice->event.bytes += event->bytes;
        notice->event.rows += event->rows;
        notice->event.rescued_rows += event->rescued_rows;
        notice->event.corrupt_rows += event->corrupt_rows;
        return true;
    }
    return false;
}

static void enqueue(struct lane *lane, struct notice borrowed) {
    if (lane->kind == KEEPER_PROBLEM && lane->waiting.length >= MOST_WAITING) {
        lane->dropped++;
        return;
    }
    struct keeper_event *event = &borrowed.event;
    const char **texts[] = {&borrowed.source, &event->table, &event->location,
                            &event->message,  &event->id,    &event->path};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_strdup(*texts[i]);
    g_queue_push_tail(&lane->waiting, g_memdup2(&borrowed, sizeof borrowed));
}

void hooks_announce(struct hooks *hooks, const struct options *options, const char *source, const char *kind,
                    const struct keeper_event *event) {
    const char *command = event->kind == KEEPER_COMMIT ? options->on_commit : options->on_problem;
    if (!command || !*command)
        return;
    pthread_mutex_lock(&hooks->mutex);
    struct lane *lane = lane_for(hooks, command, event->kind);
    if (!merge_commit(lane, event))
        enqueue(lane, (struct notice){*event, source, kind, event->version, 1, options->hook_timeout});
    pthread_t thread;
    if (!lane->busy && thread_start(&thread, run_lane, lane)) {
        pthread_detach(thread);
        lane->busy = true;
    }
    pthread_mutex_unlock(&hooks->mutex);
}

struct hooks *hooks_new(void) {
    struct hooks *hooks = g_new(struct hooks, 1);
    *hooks = (struct hooks){PTHREAD_MUTEX_INITIALIZER, g_ptr_array_new(), false};
    return hooks;
}

bool hooks_wait(struct hooks *hooks, int64_t patience) {
    for (int64_t start = g_get_monotonic_time();; g_usleep(POLL_PAUSE)) {
        bool busy = false;
        pthread_mutex_lock(&hooks->mutex);
        for (guint i = 0; i < hooks->lanes->len; i++)
            busy |= ((struct lane *)hooks->lanes->pdata[i])->busy;
        pthread_mutex_unlock(&hooks->mutex);
        if (!busy || g_get_monotonic_time() - start >= patience)
            return !busy;
    }
}

void hooks_free(struct hooks *hooks) {
    g_atomic_int_set(&hooks->stopping, true);
    hooks_wait(hooks, G_MAXINT64);
    for (guint i = 0; i < hooks->lanes->len; i++) {
        struct lane *lane = hooks->lanes->pdata[i];
        g_queue_clear_full(&lane->waiting, notice_free);
        g_free(lane->command);
        g_free(lane);
    }
    g_ptr_array_unref(hooks->lanes);
    g_free(hooks);
}
