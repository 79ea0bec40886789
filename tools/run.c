#include "base/io.h"
#include "fs/ioctl.h"
#include "fs/verdict.h"
#include "state/report/human.h"
#include "tools/verb.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

static int tell_mount(int directory, unsigned long request, const char *text) {
    struct ioctl_text message = {0};
    g_strlcpy(message.text, text, sizeof message.text);
    return ioctl(directory, request, &message);
}

/* Only the program is recorded, since arguments can hold secrets. */
static int begin_job(const char *path, const char *program, struct error *err) {
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return error_errno(err, "cannot open the directory %s", path);
    if (tell_mount(directory, IOCTL_JOB_BEGIN, program) == 0)
        return directory;
    io_close(&directory);
    if (errno == ESRCH)
        return error_set(err, -ESRCH, "the daemon of %s cannot see this process; run its container with --pid=host",
                         path);
    return error_set(err, -ENOTTY,
                     "landfs is not mounted on %s, so nothing would hold the job's files; the job was not started",
                     path);
}

static void become_job(char *const *command, const sigset_t *mask) {
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* nothing would hold what it went on to write */
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    int code = errno;
    AUTO_BUF name = {0};
    human_shell_word(&name, command[0]);
    fprintf(stderr, "landfs: cannot run %s: %s\n", buf_text(&name), g_strerror(code));
    _exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* Returns the job's wait status. Orphans become our children, so that the mount still knows them as the job's. */
static int supervise(char *const *command, struct error *err) {
    static const int watched[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals, former;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        sigaddset(&signals, watched[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &former);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t job = fork();
    if (job < 0)
        return error_errno(err, "cannot start %s", command[0]);
    if (job == 0)
        become_job(command, &former);
    for (;;) {
        siginfo_t info;
        int number = sigwaitinfo(&signals, &info), status;
        /* What comes from the terminal has reached the job too. */
        if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL)
            kill(job, number);
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == job)
                return status;
    }
}

static int run_job(const struct invocation *call, struct error *err) {
    const char *path = call->operands[0];
    char *const *command = call->operands + 1;
    AUTO_FD directory = begin_job(path, command[0], err);
    TRY(directory);
    int status = supervise(command, err);
    TRY(status);
    bool killed = WIFSIGNALED(status);
    int number = killed ? WTERMSIG(status) : WEXITSTATUS(status);
    g_autofree char *end = verdict_describe_end(killed, number);
    g_autofree char *failure = g_strdup_printf("its job, %s, %s", command[0], end);
    if (tell_mount(directory, IOCTL_JOB_END, status ? failure : "") < 0)
        return error_set(err, -EIO,
                         "the mount on %s stopped during the job, so its files are incomplete; run it again, or "
                         "`landfs release` them",
                         path);
    if (status == 0)
        return EXIT_DONE;
    fprintf(stderr, "landfs: the job %s, so the files that it wrote are incomplete and will not load\n", end);
    return killed ? EXIT_SIGNAL_BASE + number : number;
}

const struct verb run_verb = {
    .name = "run",
    .operands = "DIR -- JOB...",
    .least_operands = 2,
    .most_operands = ANY_NUMBER,
    .flags = TAKES(FLAG_STATE),
    .summary = "Run a job, and load its files only if it succeeds",
    .description =
        "What JOB and its children write in the mount waits until JOB exits with status 0. If it fails or is "
        "killed, those files are incomplete, even ones that it closed. This catches the producer that fails "
        "but closes its files cleanly.\n"
        "DIR is the mount or any folder in it that you may read. The exit status is the job's.",
    .examples = {{"landfs run /srv/landing -- ./export.py", "Load all of an export, or none of it"},
                 {"landfs run /srv/landing -- bash -o pipefail -c 'dump | gzip >/srv/landing/dump.csv.gz'",
                  "Hold the output of a pipeline"}},
    .run = run_job,
};
