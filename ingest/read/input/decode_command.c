#include "ingest/read/input/decode_command.h"

#include "base/escape.h"
#include "base/io.h"
#include "base/shell_command.h"
#include "ingest/read/input/stream.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEP = 64 << 10, COMPLAINT_LIMIT = 300 };
enum { TO_INPUT, FROM_OUTPUT, FROM_ERRORS, CHANNELS };

struct decode_process {
    pid_t pid;
    struct pollfd channels[CHANNELS];
    int lifeline[2];
    const struct read_request *request;
    int64_t sent;
    struct buf scratch, complaint;
};

/* A worker may be killed at any time. As it ends, one end of this pipe closes first, and the kernel reports that to the
 * other end's owner. So the command goes too, with all that it has started. */
static void tie(struct decode_process *child) {
    for (int i = 0; i < 2; i++) {
        fcntl(child->lifeline[i], F_SETOWN, -child->pid);
        fcntl(child->lifeline[i], F_SETSIG, SIGKILL);
        fcntl(child->lifeline[i], F_SETFL, O_ASYNC);
    }
}

/* Pipes, unlike sockets, can be opened again as /dev/stdin and /dev/stdout. */
static int start(struct decode_process *child, const char *command, struct error *err) {
    int theirs[CHANNELS] = {-1, -1, -1}, problem = pipe2(child->lifeline, O_CLOEXEC) < 0 ? errno : 0;
    for (int i = 0; i < CHANNELS; i++) {
        int ends[2] = {-1, -1};
        if (pipe2(ends, O_CLOEXEC) < 0)
            problem = errno;
        bool we_write = i == TO_INPUT;
        child->channels[i] = (struct pollfd){.fd = ends[we_write], .events = we_write ? POLLOUT : POLLIN};
        theirs[i] = ends[!we_write];
    }
    if (!problem)
        problem = fcntl(child->channels[TO_INPUT].fd, F_SETFL, O_NONBLOCK) < 0
                      ? errno
                      : shell_command_start(command, theirs, &child->pid);
    for (int i = 0; i < CHANNELS; i++)
        io_close(&theirs[i]);
    errno = problem;
    return problem ? error_errno(err, "cannot start the `decode` command") : 0;
}

static void close_channel(struct decode_process *child, int channel) {
    io_close(&child->channels[channel].fd);
    child->channels[channel].fd = -1;
}

/* A command may stop reading, which must not end this process. */
static ssize_t write_without_sigpipe(int fd, struct span bytes) {
    sigset_t pipe_signal, before;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
    ssize_t written = write(fd, bytes.data, bytes.len);
    if (written < 0)
        written = -errno;
    sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return written;
}

static int feed(struct decode_process *child, struct error *err) {
    struct span bytes;
    const struct blob *input = child->request->blob;
    TRY(blob_view(input, child->sent, MIN(input->size - child->sent, STEP), &child->scratch, &bytes, err));
    ssize_t written = write_without_sigpipe(child->channels[TO_INPUT].fd, bytes);
    child->sent += MAX(written, 0);
    if (child->sent == input->size || written == -EPIPE)
        close_channel(child, TO_INPUT);
    return 0;
}

static int drain(struct decode_process *child, int channel, struct temp_buffer *output, struct error *err) {
    child->scratch.len = 0;
    ssize_t got = read(child->channels[channel].fd, buf_reserve(&child->scratch, STEP), STEP);
    if (got < 0)
        return errno == EINTR ? 0 : error_errno(err, "cannot read from the `decode` command");
    if (got == 0)
        close_channel(child, channel);
    if (channel == FROM_OUTPUT)
        return temp_buffer_append(output, (struct span){child->scratch.data, (size_t)got}, err);
    struct buf *complaint = &child->complaint;
    buf_append(complaint, child->scratch.data, (size_t)got);
    if (complaint->len > COMPLAINT_LIMIT) {
        memmove(complaint->data, complaint->data + complaint->len - COMPLAINT_LIMIT, COMPLAINT_LIMIT);
        complaint->len = COMPLAINT_LIMIT;
    }
    return 0;
}

static int pump(struct decode_process *child, int64_t allowance, struct temp_buffer *output, struct error *err) {
    struct pollfd *channels = child->channels;
    while (channels[TO_INPUT].fd >= 0 || channels[FROM_OUTPUT].fd >= 0 || channels[FROM_ERRORS].fd >= 0) {
        if (poll(channels, CHANNELS, -1) < 0) {
            if (errno == EINTR)
                continue;
            return error_errno(err, "cannot wait for the `decode` command");
        }
        for (int i = 0; i < CHANNELS; i++)
            if (channels[i].revents)
                TRY(i == TO_INPUT ? feed(child, err) : drain(child, i, output, err));
        if (channels[TO_INPUT].revents || channels[FROM_OUTPUT].revents)
            request_count_step(child->request);
        if (output->size > allowance)
            return expansion_refuse(err);
    }
    return 0;
}

static int judge(struct decode_process *child, int status, struct error *err) {
    if (status == 0)
        return 0;
    AUTO_BUF said = {0};
    escape_printable(&said, span_of(g_strstrip((char *)buf_text(&child->complaint))));
    return error_set(err, ERR_BAD_DATA, "the `decode` command %s %d%s%s",
                     WIFEXITED(status) ? "exited with status" : "was killed by signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), said.len ? ": " : "", buf_text(&said));
}

int decode_run(const char *command, const struct read_request *request, int64_t allowance, struct temp_buffer *output,
               struct error *err) {
    struct decode_process child = {.request = request, .lifeline = {-1, -1}};
    int rc = start(&child, command, err), status = -1;
    if (rc == 0) {
        tie(&child);
        rc = pump(&child, allowance, output, err);
        if (rc < 0)
            kill(-child.pid, SIGKILL);
        if (TEMP_FAILURE_RETRY(waitpid(child.pid, &status, 0)) < 0 && rc == 0)
            rc = error_errno(err, "cannot wait for the `decode` command");
    }
    if (rc == 0)
        rc = judge(&child, status, err);
    for (int i = 0; i < CHANNELS; i++)
        close_channel(&child, i);
    io_close(&child.lifeline[0]);
    io_close(&child.lifeline[1]);
    buf_free(&child.scratch);
    buf_free(&child.complaint);
    return rc;
}
