#include "state/control/command.h"

#include "state/control/settings.h"
#include "state/ledger/schema.h"
#include "state/report/advice.h"
#include "state/report/human.h"

#include <pthread.h>
#include <pwd.h>

struct work {
    struct command_progress progress; /* first, so that one context serves both callbacks of a request */
    const struct command *command;
    const struct report_origin *origin;
    struct page *page;
    struct request request;
    pthread_mutex_t mutex; /* guards `steps`: the keeper may report from a thread of its own */
    struct page steps;
};

static bool report_progress(void *context, const struct keeper_status *status) {
    const struct command_progress *progress = context;
    int64_t done = status->done_bytes - progress->done_before;
    return progress->output->progress(progress->output->context, done + status->read_bytes,
                                      done + status->outstanding_bytes + status->rebuild_bytes);
}

void command_put_step(struct page *page, const char *id, const char *path, const char *text) {
    if (!page->style.json) {
        page_line(page, TONE_PLAIN, "%s%s%s", path ? path : "", path ? ": " : "", text);
        return;
    }
    page_begin(page);
    page_string(page, "id", id);
    page_string(page, "path", path);
    page_string(page, "message", text);
    page_end(page);
}

void command_put_dry_run(struct page *page) {
    if (!page->style.json)
        page_line(page, TONE_FAINT, "That was a dry run; nothing was changed.");
}

char *command_user_name(uid_t user) {
    struct passwd entry, *found = NULL;
    char room[4096];
    getpwuid_r(user, &entry, room, sizeof room, &found);
    return found ? g_strdup(found->pw_name) : g_strdup_printf("uid %u", user);
}

static void take_step(void *context, const char *id, const char *path, const char *text) {
    struct work *work = context;
    pthread_mutex_lock(&work->mutex);
    command_put_step(&work->steps, id, path, text);
    pthread_mutex_unlock(&work->mutex);
}

static void put_steps(struct work *work) {
    buf_append(&work->page->text, work->steps.text.data, work->steps.text.len);
    if (work->command->dry_run)
        command_put_dry_run(work->page);
}

static int perform_why(const struct command *command, struct report *report, struct page *page, struct error *err) {
    for (size_t i = 0; i < command->file_count; i++) {
        struct shown shown;
        TRY(report_find(report, command->files[i], &shown, err));
        if (i > 0 && !page->style.json)
            page_newline(page);
        TRY(report_why(report, &shown, page, err));
    }
    return 0;
}

int command_wait(struct keeper *keeper, int64_t timeout, struct command_progress *progress, struct error *err) {
    int rc = keeper_wait(keeper, timeout, report_progress, progress, err);
    if (rc != -ETIMEDOUT)
        return rc;
    struct keeper_status status;
    keeper_status(keeper, &status);
    return error_set(err, -ETIME, "timed out with %s (%s) still to load%s; `landfs status %s` may say why",
                     human_count(status.outstanding_files, "file").text, human_size(status.outstanding_bytes).text,
                     status.listing ? " and the listing unfinished" : "", keeper_source(keeper));
}

static int perform_wait(struct work *work, struct error *err) {
    TRY(command_wait(work->origin->keeper, work->command->timeout, &work->progress, err));
    g_autoptr(Report) report = NULL;
    TRY(report_open(work->origin, &report, err));
    return report_summary(report, NULL, 0, work->page, err);
}

/* Puts the files in `names`, with a folder's deliveries in its place. For a name that is not known, a report has more
 * to say than the keeper. Also finds the latest delivery's number. */
static int gather_names(struct work *work, GPtrArray *names, int64_t *latest, struct error *err) {
    static const unsigned states_in_folder[ACTION_RETRACT + 1] = {
        [ACTION_RETRY] = 1U << STATE_FAILED,
        [ACTION_RELEASE] = 1U << STATE_INCOMPLETE | 1U << STATE_WAITING,
        [ACTION_DISMISS] = 1U << STATE_FAILED | 1U << STATE_INCOMPLETE | 1U << STATE_WAITING};
    const struct command *command = work->command;
    unsigned states = states_in_folder[command->action];
    g_autoptr(Report) report = NULL;
    TRY(report_open(work->origin, &report, err));
    for (size_t i = 0; i < command->file_count; i++) {
        struct shown shown;
        if (states && report_find_in_folder(report, command->files[i], states, names))
            continue;
        TRY(report_find(report, command->files[i], &shown, err));
        g_ptr_array_add(names, g_strdup(command->files[i]));
    }
    *latest = report_number(report, "SELECT max(number) FROM delivery", "");
    return report_check(report, err);
}

/* A reload of a loaded file is a new delivery, numbered above `latest`. */
static int put_outcomes(struct work *work, const GPtrArray *names, int64_t latest, int64_t start, struct error *err) {
    g_autoptr(Report) report = NULL;
    TRY(report_open(work->origin, &report, err));
    bool attention = false, reloading = work->command->action == ACTION_RELOAD;
    struct shown shown;
    for (size_t i = 0; i < names->len; i++)
        if (shown_by_name(report, names->pdata[i], &shown) &&
            !(reloading && (shown.number > latest || (shown.commit_time > 0 && shown.commit_time < start) ||
                            shown.state == STATE_SPLIT)))
            attention |= report_outcome(report, &shown, work->page);
    g_autoptr(sqlite3_stmt) reloads = report_query(report, SHOWN_SELECT "WHERE number > ? AND is_reload", "i", latest);
    while (reloading && report_next(report, reloads)) {
        shown_read(reloads, &shown);
        attention |= report_outcome(report, &shown, work->page) || shown.stage == STAGE_DISMISSED;
    }
    TRY(report_check(report, err));
    return attention;
}

/* `settings` has room for them and a NULL. */
static int take_settings(struct work *work, const char **settings, struct error *err) {
    const struct command *command = work->command;
    for (size_t i = 0; i < command->setting_count; i++) {
        if (!setting_suits_a_delivery(command->settings[i]))
            return error_set(err, ERR_SETTING,
                             "option %.*s: only options on how a file is read can be set for single deliveries; change "
                             "this one in the configuration",
                             (int)strcspn(command->settings[i], "="), command->settings[i]);
        settings[i] = command->settings[i];
    }
    work->request.settings = command->setting_count ? settings : NULL;
    return 0;
}

static int perform_rebuild(struct work *work, struct error *err) {
    const struct command *command = work->command;
    int obstacles =
        keeper_rebuild(work->origin->keeper, command->filter.table, command->config_file, &work->request, err);
    TRY(obstacles);
    put_steps(work);
    if (obstacles && !work->page->style.json)
        page_paragraph(work->page, 0,
                       "The table is as it was. Put back what is missing, or correct the settings; `landfs retract "
                       "@ID` leaves a delivery out for good.");
    return obstacles;
}

static int perform_action(struct work *work, struct error *err) {
    const struct command *command = work->command;
    int64_t latest = 0, start = g_get_real_time();
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    TRY(gather_names(work, names, &latest, err));
    if (names->len == 0 && !work->page->style.json)
        page_line(work->page, TONE_PLAIN, "No file there needs that.");
    TRY(keeper_act(work->origin->keeper, command->action, (const char *const *)names->pdata, names->len, &work->request,
                   err));
    if (!command->dry_run)
        return put_outcomes(work, names, latest, start, err);
    put_steps(work);
    return 0;
}

static int perform_with_keeper(struct work *work, struct error *err) {
    struct keeper *keeper = work->origin->keeper;
    struct keeper_status status;
    keeper_status(keeper, &status);
    work->progress.done_before = status.done_bytes;
    if (work->command->kind == COMMAND_WAIT)
        return perform_wait(work, err);
    g_autofree const char **settings = g_new0(const char *, work->command->setting_count + 1);
    TRY(take_settings(work, settings, err));
    if (work->command->kind == COMMAND_REBUILD)
        return perform_rebuild(work, err);
    if (work->command->kind == COMMAND_ACT)
        return perform_action(work, err);
    int rc = work->command->kind == COMMAND_RESET
                 ? keeper_reset(keeper, work->command->filter.table, &work->request, err)
                 : keeper_verify(keeper, &work->request, err);
    if (rc >= 0)
        put_steps(work);
    return rc;
}

static int wait_for_nothing(struct report *report, struct page *page, struct error *err) {
    if (report->is_mount || report_tally(report, STATE_READY) > 0)
        return error_set(err, -ESRCH, "landfs is not running on %s; start it with `%s`", report->source,
                         command_to_start(report));
    return report_summary(report, NULL, 0, page, err);
}

static int perform_report(const struct command *command, const struct report_origin *origin, struct page *page,
                          struct error *err) {
    g_autoptr(Report) report = NULL;
    TRY(report_open(origin, &report, err));
    switch (command->kind) {
    case COMMAND_STATUS:
        return report_status(report, page, err);
    case COMMAND_HEALTH:
        if (report->is_mount && !origin->keeper)
            return wait_for_nothing(report, page, err);
        return report_health(report, page, err);
    case COMMAND_BY_DAY:
        return report_by_day(report, command->filter.table, page, err);
    case COMMAND_FILES:
        return report_files(report, &command->filter, page, err);
    case COMMAND_WHY:
        return perform_why(command, report, page, err);
    case COMMAND_WAIT:
        return wait_for_nothing(report, page, err);
    default:
        return error_set(err, -EPROTO, "this landfs does not know that command");
    }
}

int command_perform(const struct command *command, const struct report_origin *origin, uid_t user,
                    const struct command_output *output, struct error *err) {
    if (!origin->keeper || command->kind < COMMAND_WAIT || command->kind > COMMAND_VERIFY)
        return perform_report(command, origin, output->page, err);
    g_autofree char *name = command_user_name(user);
    struct work work = {{output, 0},
                        command,
                        origin,
                        output->page,
                        {name, command->dry_run, command->restores_deleted, NULL, take_step, report_progress, &work},
                        PTHREAD_MUTEX_INITIALIZER,
                        {.style = output->page->style}};
    int rc = perform_with_keeper(&work, err);
    page_free(&work.steps);
    return rc;
}
