#include "base/escape.h"
#include "base/log.h"
#include "base/sqlite_memory.h"
#include "tools/arguments.h"
#include "tools/help.h"
#include "tools/locations.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static int run_verb(int argc, char **argv, struct error *err) {
    const struct verb *verb;
    TRY(verb_find(argv[0], &verb, err));
    __attribute__((cleanup(arguments_free))) struct arguments arguments = {0};
    TRY(arguments_parse(verb, argc, argv, &arguments, err));
    if (arguments.wants_help)
        return help_print(verb, err);
    log_configure(LOG_LEVEL_INFO, arguments.call.config->common->log_format == LOG_FORMAT_JSON);
    TRY(locations_resolve(&arguments.call, err));
    return verb->run(&arguments.call, err);
}

static int run(int argc, char **argv, struct error *err) {
    if (argc < 2) {
        TRY(help_print(NULL, err));
        return EXIT_USAGE;
    }
    if (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h"))
        return help_print(NULL, err);
    if (g_str_equal(argv[1], "--version") || g_str_equal(argv[1], "version"))
        return puts("landfs " LANDFS_VERSION) < 0 ? error_errno(err, "cannot print") : EXIT_DONE;
    if (argv[1][0] == '-')
        return error_set(err, ERR_SETTING, "the verb comes first, and flags after it; `landfs help` lists the verbs");
    return run_verb(argc - 1, argv + 1, err);
}

static void do_nothing(int number) {
    (void)number;
}

/* Otherwise the next file to be opened would take a closed one's number, and be given the log. */
static void fill_standard_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

/* GLib's own handler takes a lock that it may hold when memory runs out, and would hang instead of ending. */
static void report_for_glib(G_GNUC_UNUSED const char *domain, GLogLevelFlags level, const char *message,
                            G_GNUC_UNUSED void *context) {
    if (!(level & (G_LOG_LEVEL_INFO | G_LOG_LEVEL_DEBUG)))
        fprintf(stderr, "landfs: %s\n", message);
}

int main(int argc, char **argv) {
    g_log_set_default_handler(report_for_glib, NULL);
    sqlite_require_memory();
    fill_standard_descriptors();
    /* Caught rather than ignored, so that the programs that landfs starts get the default back. */
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    struct error err = {0};
    int result = run(argc, argv, &err);
    if (result >= 0)
        return result;
    if (result == -EPIPE && strstr(err.message, "standard output"))
        return EXIT_ERROR;
    AUTO_BUF message = {0};
    escape_printable(&message, span_of(err.message));
    fprintf(stderr, "landfs: %s\n", buf_text(&message));
    return result == ERR_SETTING ? EXIT_USAGE : result == -ETIME ? EXIT_TIMED_OUT : EXIT_ERROR;
}
