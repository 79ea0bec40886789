#include "state/daemon/worker_link.h"

#include "base/io.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COMMIT_GRACE_MILLISECONDS = 30000, EXIT_GRACE_MILLISECONDS = 20000, CANNOT_START = 127, HIGH_FD = 10 };

int worker_account_find(const char *name, struct worker_account *account, struct error *err) {
    *account = (struct worker_account){.uid = geteuid(), .group_count = G_N_ELEMENTS(account->groups)};
    if (!name)
        return 0;
    struct passwd entry, *found = NULL;
    char room[16384];
    if (getpwnam_r(name, &entry, room, sizeof room, &found) != 0 || !found)
        return error_set(err, ERR_SETTING, "workerUser: there is no user `%s`", name);
    account->other = entry.pw_uid != geteuid();
    account->uid = entry.pw_uid;
    account->gid = entry.pw_gid;
    if (account->other && geteuid() != 0)
        return error_set(err, ERR_SETTING, "workerUser: only root can run the worker as `%s`", name);
    if (getgrouplist(name, entry.pw_gid, account->groups, &account->group_count) < 0)
        account->group_count = G_N_ELEMENTS(account->groups);
    return 0;
}

/* In the child of a threaded process: system calls only. */
static G_NORETURN void become_worker(const struct worker_link *link, int channel, pid_t keeper) {
    const struct worker_account *account = link->account;
    channel = fcntl(channel, F_DUPFD, HIGH_FD);
    int nothing = open("/dev/null", O_RDWR);
    /* Opened anew, so that the worker shares neither a lock nor a position with the keeper. */
    int source = link->source_fd < 0 ? nothing : openat(link->source_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    source = fcntl(source, F_DUPFD, HIGH_FD);
    bool ready = dup2(nothing, STDIN_FILENO) >= 0 && dup2(nothing, STDOUT_FILENO) >= 0 &&
                 dup2(channel, WORKER_CHANNEL_FD) >= 0 && dup2(source, WORKER_SOURCE_FD) >= 0;
    closefrom(WORKER_SOURCE_FD + 1);
    /* A group of its own keeps Ctrl-C away from it, and lets the keeper end what it started. */
    setpgid(0, 0);
    if (ready && account->other)
        ready = setgroups(account->group_count, account->groups) == 0 && setgid(account->gid) == 0 &&
                setuid(account->uid) == 0;
    /* A worker that outlived its keeper could commit behind the next one's back. */
    if (ready && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == keeper) {
        sigset_t none;
        sigemptyset(&none);
        signal(SIGTTOU, SIG_IGN);
        sigprocmask(SIG_SETMASK, &none, NULL);
        execl("/proc/self/exe", "landfs", WORKER_VERB, link->folders, NULL);
    }
    _exit(CANNOT_START);
}

static int spawn(struct worker_link *link, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot start a worker");
    AUTO_FD theirs = ends[1];
    pid_t keeper = getpid(), pid = fork();
    if (pid == 0)
        become_worker(link, theirs, keeper);
    if (pid < 0) {
        io_close(&ends[0]);
        return error_errno(err, "cannot start a worker");
    }
    link->pid = pid;
    link->started_folders = link->folders;
    link->channel = ends[0];
    return 0;
}

static bool readable_within(int fd, int milliseconds) {
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds)) > 0;
}

/* Returns its wait status. */
static int end_process(struct worker_link *link) {
    kill(-link->pid, SIGKILL);
    kill(link->pid, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(link->pid, &status, 0));
    io_close(&link->channel);
    link->pid = 0;
    return status;
}

void worker_retire(struct worker_link *link) {
    if (!link->pid)
        return;
    AUTO_FD process = (int)syscall(SYS_pidfd_open, link->pid, 0);
    shutdown(link->channel, SHUT_WR);
    readable_within(process < 0 ? link->channel : process, EXIT_GRACE_MILLISECONDS);
    end_process(link);
}

static int await_reply(const struct worker_link *link, enum job_kind kind, int64_t patience, struct error *err) {
    struct pollfd watched[] = {{.fd = link->channel, .events = POLLIN}, {.fd = link->stop_fd, .events = POLLIN}};
    int milliseconds = patience < 0 ? -1 : (int)MIN(patience / 1000 + 1, INT_MAX);
    if (TEMP_FAILURE_RETRY(poll(watched, 2, milliseconds)) <= 0)
        return error_set(err, -EOWNERDEAD, "the worker made no progress for %g s (workerTimeout)", patience / 1e6);
    if (watched[1].revents && !(kind == JOB_COMMIT && readable_within(link->channel, COMMIT_GRACE_MILLISECONDS)))
        return error_set(err, -ECANCELED, "landfs is stopping");
    return 0;
}

static int help(const struct worker_link *link, const struct job *job, const struct job_helper *helper,
                const struct reply *reply, struct error *err) {
    bool is_request = reply->kind == REPLY_OPEN || reply->kind == REPLY_OPEN_UNPACKED;
    AUTO_FD fd = reply->kind == REPLY_KEEP_UNPACKED ? channel_receive_fd(link->channel, err) : -EINVAL;
    if (helper->listen && (!is_request || (reply->input >= 0 && (size_t)reply->input < job->input_count)))
        TRY(helper->listen(helper->context, reply, &fd, err));
    return is_request ? channel_send_fd(link->channel, fd, err) : 0;
}

static int converse(struct worker_link *link, const struct job *job, const struct job_helper *helper,
                    struct reply *done, struct arena *arena, struct error *err) {
    TRY(job_send(link->channel, job, err));
    for (;;) {
        arena_reset(arena);
        TRY(await_reply(link, job->kind, helper->patience, err));
        TRY(reply_receive(link->channel, done, arena, err));
        if (done->kind == REPLY_DONE)
            return 0;
        TRY(help(link, job, helper, done, err));
    }
}

int worker_run(struct worker_link *link, const struct job *job, const struct job_helper *helper, struct reply *done,
               struct arena *arena, struct error *err) {
    /* An idle worker has nothing to say: this one has died, through no fault of the job. */
    if (link->pid && job->kind != JOB_COMMIT && readable_within(link->channel, 0))
        end_process(link);
    if (link->started_folders != link->folders)
        worker_retire(link);
    if (!link->pid)
        TRY(spawn(link, err));
    int rc = converse(link, job, helper, done, arena, err);
    if (rc == 0 && done->code == ERR_OTHER_WORKER) {
        worker_retire(link);
        TRY(spawn(link, err));
        rc = converse(link, job, helper, done, arena, err);
    }
    if (rc == 0)
        return done->code < 0 ? error_set(err, done->code, "%s", done->message ? done->message : "the job failed") : 0;
    int status = end_process(link);
    link->death = rc == -EPIPE && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (rc != -EPIPE)
        return rc;
    if (link->death)
        return error_set(err, -EOWNERDEAD, "the worker was ended by signal %d (%s)", link->death,
                         sigdescr_np(link->death));
    if (WEXITSTATUS(status) == CANNOT_START)
        return error_set(err, -ECHILD, "cannot start a worker; may workerUser run this program?");
    return error_set(err, -EOWNERDEAD, "the worker exited with status %d", WEXITSTATUS(status));
}
