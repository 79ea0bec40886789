/* A keeper with all that operators and their machines reach it by: the socket for the verbs, `.state`, the hooks, the
 * metrics address and the watch for late tables. */
#pragma once

#include "state/keeper.h"
#include "state/report/tree.h"

struct control;

struct control_setup {
    struct keeper_setup keeper;   /* but for `on_event`, which is the control's own */
    const char *config_file;      /* what `keeper.config` was read from: kept for verbs on the stopped source */
    const char *const *overrides; /* NULL-terminated */
    bool keeps_old_settings;      /* they are the last keeper's, so a rejection of newer ones still stands */
};

/* keeper_open, and whatever else can fail. Starts no thread; become a daemon first. */
MUST_CHECK int control_open(const struct control_setup *setup, struct control **control, struct error *err);
/* keeper_start, and threads of its own, which block all signals. */
void control_start(struct control *control);
/* keeper_stop, and ends the verbs in progress. The tree still works afterwards. */
void control_stop(struct control *control);
/* Returns once every hook that is due has run, or `go_on` is false. */
void control_finish_hooks(struct control *control, bool (*go_on)(void));
/* The same, but for at most that long. */
void control_await_hooks(struct control *control, int64_t timeout);
/* Stops it if need be, gives running hooks a few seconds, and closes the keeper. Close every state_handle first. */
void control_close(struct control *control);
typedef struct control Control;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Control, control_close)

/* For SIGHUP, in place of keeper_reconfigure. */
MUST_CHECK int control_reconfigure(struct control *control, struct config *config, struct error *err);
/* New settings could not be read or were refused: logs that, and makes it a problem until others are accepted. */
void control_reject_settings(struct control *control, const char *why);

struct keeper *control_keeper(const struct control *control);
struct state_tree *control_tree(const struct control *control);
/* Whether this is root, the user who runs landfs, or in the group `operators`. */
bool control_admits(struct control *control, uid_t user, gid_t group, const gid_t *groups, size_t group_count);
