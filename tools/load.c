#include "base/log.h"
#include "state/control/control.h"
#include "tools/ask.h"
#include "tools/dry_run.h"
#include "tools/terminal.h"

#include <signal.h>
#include <unistd.h>

/* Sleeps until a signal comes. SIGHUP is blocked already. */
static void watch(const struct invocation *call, struct control *control) {
    sigset_t signals, former;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, &former);
    int number = 0;
    while (!terminal_interrupted() && sigwait(&signals, &number) == 0 && number == SIGHUP)
        reconfigure_control(call, control);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    if (!terminal_interrupted())
        raise(number); /* for the terminal's handler, after which a second one ends the process */
}

/* Auto Loader takes a file or a glob here. */
static int check_source(const char *source, struct error *err) {
    bool is_glob = !is_url(source) && strpbrk(source, "*?[{") && access(source, F_OK) < 0;
    if (!is_glob && !g_file_test(source, G_FILE_TEST_IS_REGULAR))
        return 0;
    return error_set(err, ERR_SETTING,
                     "%s is not a directory; name the one above it, and choose files with -o pathGlobFilter=NAME or "
                     "-o path=GLOB",
                     source);
}

static int summarise(const struct invocation *call, struct keeper *keeper, int64_t duration, struct error *err) {
    const char *state = keeper_state_directory(keeper);
    struct report_origin origin = {state, keeper, call->config->common->checkpoint_location != NULL};
    g_autoptr(Report) report = NULL;
    TRY(report_open(&origin, &report, err));
    struct keeper_status status;
    keeper_status(keeper, &status);
    AUTO_PAGE page = terminal_page(call);
    return terminal_finish(&page, report_summary(report, &status, duration, &page, err), err);
}

static int run_load(const struct invocation *call, struct error *err) {
    int64_t start = g_get_monotonic_time(), timeout;
    bool watching = call->flags[FLAG_WATCH];
    TRY(verb_timeout(call, &timeout, err));
    if (watching && timeout >= 0)
        return error_set(err, ERR_SETTING, "--watch has no end, so it takes no --timeout");
    TRY(check_source(call->operands[0], err));
    TRY(verb_check_config(call->config, err));
    if (call->flags[FLAG_DRY_RUN])
        return dry_run_source(call, KEEPER_LOAD, err);
    /* A person has the bar and the summary, which would only repeat the log. */
    if (!watching && isatty(STDERR_FILENO) && !call->config->common->given.log_format)
        log_configure(LOG_LEVEL_OFF, false);
    sigset_t hangup;
    sigemptyset(&hangup);
    sigaddset(&hangup, SIGHUP);
    if (watching)
        pthread_sigmask(SIG_BLOCK, &hangup, NULL);
    terminal_catch_interrupts();

    struct control_setup setup = {
        {watching ? KEEPER_WATCH : KEEPER_LOAD, call->operands[0], call->operands[1], .config = call->config},
        .config_file = call->config_file,
        .overrides = call->overrides};
    g_autoptr(Control) control = NULL;
    TRY(control_open(&setup, &control, err));
    control_start(control);
    struct keeper *keeper = control_keeper(control);
    struct command_progress progress = {&(struct command_output){NULL, terminal_progress, "Loading"}, 0};
    int rc = 0;
    if (watching)
        watch(call, control);
    else
        rc = command_wait(keeper, timeout, &progress, err);
    control_stop(control);
    terminal_clear_progress();

    if (rc >= 0 || rc == -ECANCELED) {
        int attention = summarise(call, keeper, g_get_monotonic_time() - start, err);
        rc = rc < 0           ? error_set(err, rc, INTERRUPTED)
             : attention <= 0 ? attention
             : watching       ? EXIT_DONE
                              : EXIT_ATTENTION;
    }
    finish_control(control);
    return rc;
}

const struct verb load_verb = {
    .name = "load",
    .operands = "SOURCE TABLE",
    .least_operands = 2,
    .most_operands = 2,
    .flags = TAKES_COMMON | TAKES(FLAG_WATCH) | TAKES(FLAG_TIMEOUT) | TAKES(FLAG_DRY_RUN),
    .summary = "Load what is new in a directory, with no mount",
    .description =
        "Lists SOURCE, loads each file that is not in TABLE yet, and exits. Run it as often as you like: no "
        "file loads twice. Either may be an s3://, abfss:// or gs:// URL.\n"
        "It prints each file that is failed, incomplete or without its marker, and then exits with status 3. "
        "Ctrl-C stops it cleanly, and the next run goes on from there. --dry-run lists what it would load and clean "
        "up; `landfs preview` shows how a file would be read.",
    .examples = {{"landfs load /data/exports /srv/bronze/exports", "Load a directory, or catch up with it"},
                 {"landfs load in/ bronze/orders -o inferColumnTypes=true -o 'pathGlobFilter=*.csv'",
                  "Load only CSV files, with types"},
                 {"landfs load /mnt/nfs/in /srv/bronze/in --watch -c landfs.ini",
                  "Keep loading from a directory that cannot be mounted over"}},
    .run = run_load,
};
