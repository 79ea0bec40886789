#include "tools/keeper.h"

#include "base/io.h"
#include "base/log.h"
#include "fs/filesystem.h"
#include "fs/holder.h"
#include "fs/shared.h"
#include "state/control/check.h"
#include "state/files.h"
#include "tools/mount_log.h"
#include "tools/mount_settings.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Locked from before the mount goes until its keeper has closed. */
#define STOPPING_FILE PRIVATE_DIRECTORY "/stopping"

enum { GRACE_STEP_MS = 20, HOOK_PATIENCE = 5 * G_TIME_SPAN_SECOND };

struct process {
    const struct invocation *call;
    struct banner *banner; /* NULL but in the first keeper */
    int channel, signal_fd;
    GHashTable *kept;
    struct mount_settings settings;
    char *log; /* NULL in the foreground */
    int log_watch_fd;
    struct control *control;
    struct filesystem *filesystem;
    bool hands_over, has_old_settings;
    unsigned stops_told, stops_signalled; /* Ctrl-C comes both ways */
};

static void free_process(struct process *process) {
    control_close(process->control);
    g_clear_pointer(&process->filesystem, filesystem_free);
    mount_settings_free(&process->settings);
    g_hash_table_unref(process->kept);
    io_close(&process->signal_fd);
    io_close(&process->log_watch_fd);
    g_free(process->log);
}

static int open_signals(struct error *err) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return fd < 0 ? error_errno(err, "cannot listen for signals") : fd;
}

/* So that a keeper which follows a crash has these, whatever has become of the file. */
static int deposit_settings(struct process *process, struct error *err) {
    AUTO_FD fd = mount_settings_pack(&process->settings, err);
    TRY(fd);
    message_tell(process->channel, MESSAGE_KEEP, KEY_SETTINGS, fd);
    return 0;
}

static int reload(struct process *process, struct error *err) {
    g_autoptr(Config) config = NULL;
    TRY(config_read(process->settings.file, (const char *const *)process->settings.overrides, &config, err));
    TRY(verb_check_config(config, err));
    TRY(control_reconfigure(process->control, config, err));
    filesystem_reconfigure(process->filesystem);
    config_unref(process->settings.config);
    process->settings.config = g_steal_pointer(&config);
    return deposit_settings(process, err);
}

static unsigned stops(const struct process *process) {
    return MAX(process->stops_told, process->stops_signalled);
}

static void reload_and_log(struct process *process) {
    struct error err;
    if (stops(process) > 0)
        return;
    if (reload(process, &err) < 0)
        control_reject_settings(process->control, err.message);
    else
        log_line(LOG_LEVEL_INFO, "settings", "read again");
}

static void take_message(struct process *process) {
    struct message message;
    AUTO_FD fd = -1;
    if (!message_receive(process->channel, &message, &fd))
        raise(SIGKILL); /* as the holder's death was about to */
    process->hands_over |= message.kind == MESSAGE_HAND_OVER;
    process->stops_told += message.kind == MESSAGE_STOP;
    if (message.kind == MESSAGE_RELOAD)
        reload_and_log(process);
    if (message.kind == MESSAGE_RESTARTED && message.code == ERR_SETTING && process->control)
        control_reject_settings(process->control, message.text);
    if (message.kind == MESSAGE_RESTARTED)
        filesystem_note_restart(process->filesystem, &message);
}

static void take_signal(struct process *process) {
    struct signalfd_siginfo info;
    if (read(process->signal_fd, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGHUP)
        reload_and_log(process);
    else
        process->stops_signalled++;
}

static void await_event(struct process *process, int timeout_ms) {
    struct pollfd sources[] = {{.fd = process->channel, .events = POLLIN},
                               {.fd = process->signal_fd, .events = POLLIN},
                               {.fd = process->log_watch_fd, .events = POLLIN},
                               {.fd = filesystem_ended_fd(process->filesystem), .events = POLLIN}};
    poll(sources, G_N_ELEMENTS(sources), timeout_ms);
    if (sources[0].revents)
        take_message(process);
    if (sources[1].revents)
        take_signal(process);
    if (sources[2].revents)
        mount_log_trim(process->log_watch_fd, process->log);
}

/* Producers wait from the last step until the next keeper serves. So this one does not close, which would sync every
 * file: the next picks up after it as after a crash. */
static G_NORETURN void hand_over(struct process *process) {
    control_stop(process->control);
    control_await_hooks(process->control, HOOK_PATIENCE);
    filesystem_hand_over(process->filesystem);
    _exit(EXIT_DONE);
}

void keeper_process_await_last(const char *directory) {
    g_autofree char *path = g_build_filename(directory, STOPPING_FILE, NULL);
    AUTO_FD fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat st;
    if (fd >= 0 && fstat(fd, &st) == 0 && st.st_uid == geteuid())
        flock(fd, LOCK_SH);
}

/* A second request to stop ends the wait for the writers. */
static void close_keeper(struct process *process) {
    AUTO_FD stopping = io_open_beneath(kept_get(process->kept, KEY_SOURCE), STOPPING_FILE, O_RDONLY | O_CREAT, 0600);
    flock(stopping, LOCK_EX | LOCK_NB);
    filesystem_detach(process->filesystem);
    int64_t deadline = g_get_monotonic_time() + process->settings.config->common->unmount_grace;
    control_stop(process->control);
    while (filesystem_has_writers(process->filesystem) && g_get_monotonic_time() < deadline && stops(process) < 2)
        await_event(process, GRACE_STEP_MS);
    filesystem_leave_keeper(process->filesystem);
    message_tell(process->channel, MESSAGE_CLOSING, 0, -1);
    control_close(g_steal_pointer(&process->control));
    unlinkat(kept_get(process->kept, KEY_SOURCE), STOPPING_FILE, 0);
}

/* Until the last has left, or a signal says otherwise. */
static void serve_insiders(struct process *process) {
    log_line(LOG_LEVEL_INFO, "unmount", "process %d serves the programs that are still inside, until they leave",
             getpid());
    holder_bind_life(false);
    g_hash_table_remove(process->kept, &(int64_t){KEY_HELPER});
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        io_silence(fd);
    message_tell(process->channel, MESSAGE_CLOSED, 0, -1);
    struct pollfd end = {.fd = filesystem_ended_fd(process->filesystem), .events = POLLIN};
    TEMP_FAILURE_RETRY(poll(&end, 1, -1));
}

static int open_log(struct process *process, struct error *err) {
    process->log = g_build_filename(keeper_state_directory(control_keeper(process->control)), "log", NULL);
    int fd = open(process->log, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(err, "cannot open the log %s", process->log) : fd;
}

static void tell_alive(void *process) {
    message_tell(((struct process *)process)->channel, MESSAGE_ALIVE, 0, -1);
}

static int check_new_settings(struct process *process, const char *directory, const char *bronze, struct error *err) {
    struct config *config = process->settings.config;
    int source_fd = kept_get(process->kept, KEY_SOURCE);
    g_autofree char *state = NULL;
    TRY(verb_check_config(config, err));
    /* With no ledger yet, there is no table that it could know of. */
    G_GNUC_UNUSED int rc = keeper_find_state(directory, config->common->checkpoint_location, &state, err);
    struct keeper_setup setup = {KEEPER_MOUNT,          directory, bronze, config, .takes_over = source_fd >= 0,
                                 .source_fd = source_fd};
    return check_changed_settings(&setup, state, tell_alive, process, err);
}

/* All that can be done while another keeper still serves. */
static int prepare(struct process *process, const char *directory, const char *bronze, struct error *err) {
    struct message message;
    if (!kept_receive(process->kept, process->channel, &message))
        return error_set(err, -EPIPE, "only `landfs mount` can start a keeper");
    if (process->banner)
        mount_settings_of(process->call, &process->settings);
    else
        TRY(mount_settings_unpack(kept_get(process->kept, KEY_SETTINGS), message.value, &process->settings, err));
    log_configure(LOG_LEVEL_INFO, process->settings.config->common->log_format == LOG_FORMAT_JSON);
    if (message.value)
        TRY(check_new_settings(process, directory, bronze, err));
    process->has_old_settings = !process->banner && !message.value;
    if (kept_get(process->kept, KEY_RECORDS) >= 0)
        TRY(shared_check(kept_get(process->kept, KEY_RECORDS), err));
    TRY(process->signal_fd = open_signals(err));
    message_tell(process->channel, MESSAGE_CHECKED, 0, -1);
    return kept_receive(process->kept, process->channel, &message) ? 0 : error_set(err, -EPIPE, "the holder has gone");
}

static int start(struct process *process, const char *directory, const char *bronze, struct error *err) {
    TRY(prepare(process, directory, bronze, err));
    int source_fd = kept_get(process->kept, KEY_SOURCE);
    struct control_setup setup = {.keeper = {.role = KEEPER_MOUNT,
                                             .source = directory,
                                             .destination = bronze,
                                             .config = process->settings.config,
                                             .takes_over = source_fd >= 0,
                                             .source_fd = source_fd},
                                  .config_file = process->settings.file,
                                  .overrides = (const char *const *)process->settings.overrides,
                                  .keeps_old_settings = process->has_old_settings};
    TRY(control_open(&setup, &process->control, err));
    AUTO_FD log_fd = -1;
    if (!process->call->flags[FLAG_FOREGROUND])
        TRY(log_fd = open_log(process, err));
    TRY(deposit_settings(process, err));
    TRY(filesystem_start(process->control, bronze, process->channel, process->kept, &process->filesystem, err));
    holder_bind_life(true);
    message_tell(process->channel, MESSAGE_SERVING, filesystem_survives_crash(process->filesystem), -1);
    if (log_fd >= 0) {
        dup2(log_fd, STDERR_FILENO);
        process->log_watch_fd = mount_log_watch(process->log);
    }
    control_start(process->control);
    return 0;
}

static void announce(struct process *process) {
    if (process->banner) {
        process->banner->log = g_strdup(process->log);
        banner_print(process->banner, process->call, control_keeper(process->control));
    } else {
        log_line(LOG_LEVEL_INFO, "keeper", "landfs " LANDFS_VERSION " has taken over, as process %d", getpid());
    }
    if (process->log) {
        io_silence(STDIN_FILENO);
        io_silence(STDOUT_FILENO);
    }
    message_tell(process->channel, MESSAGE_ANNOUNCED, 0, STDERR_FILENO);
}

int keeper_process_run(const struct invocation *call, struct banner *banner, int channel, struct error *err) {
    __attribute__((cleanup(free_process))) struct process process = {
        .call = call, .banner = banner, .channel = channel, .signal_fd = -1, .kept = kept_new(), .log_watch_fd = -1};
    TRY(start(&process, banner ? banner->directory : call->operands[0], banner ? banner->bronze : call->operands[1],
              err));
    announce(&process);
    while (stops(&process) == 0 && !filesystem_has_ended(process.filesystem)) {
        if (process.hands_over)
            hand_over(&process);
        await_event(&process, -1);
    }
    close_keeper(&process);
    if (!filesystem_has_ended(process.filesystem))
        serve_insiders(&process);
    return EXIT_DONE;
}

static int run_keeper(const struct invocation *call, struct error *err) {
    prctl(PR_SET_NAME, "landfs"); /* it was executed through a descriptor */
    fcntl(CHANNEL_FD, F_SETFD, FD_CLOEXEC);
    int rc = keeper_process_run(call, NULL, CHANNEL_FD, err);
    if (rc >= 0)
        return rc;
    struct message failure = {.kind = MESSAGE_FAILED, .code = rc};
    g_strlcpy(failure.text, err->message, sizeof failure.text);
    return message_send(CHANNEL_FD, &failure, -1) ? EXIT_ERROR : rc;
}

/* A holder of an earlier release starts it too, so its arguments never change. */
const struct verb keeper_verb = {
    .name = KEEPER_VERB,
    .operands = "DIR BRONZE",
    .least_operands = 2,
    .most_operands = 2,
    .flags = TAKES(FLAG_FOREGROUND),
    .run = run_keeper,
};
