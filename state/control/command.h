/* What a verb asks about a source, or of it. The same code carries it out in a running keeper's process, on the verb's
 * behalf, and in the verb's own. */
#pragma once

#include "state/actions.h"
#include "state/report/reports.h"

enum command_kind {
    COMMAND_STATUS,
    COMMAND_HEALTH,
    COMMAND_BY_DAY,
    COMMAND_FILES,
    COMMAND_WHY,
    COMMAND_WAIT,
    COMMAND_FIRST_WITH_KEEPER, /* from here on, a stopped source needs a keeper started on request */
    COMMAND_ACT = COMMAND_FIRST_WITH_KEEPER,
    COMMAND_RESET,
    COMMAND_REBUILD,
    COMMAND_VERIFY,
};

struct command {
    enum command_kind kind;
    struct style style;
    bool state_stated;
    struct file_filter filter; /* its table is also that of COMMAND_BY_DAY, COMMAND_RESET and COMMAND_REBUILD */
    int64_t timeout;           /* of COMMAND_WAIT; -1 for none */
    enum action_kind action;
    bool dry_run, restores_deleted;
    const char *config_file; /* that COMMAND_REBUILD was given, or NULL */
    size_t file_count;
    const char **files; /* relative to the source, or "@ID" */
    size_t setting_count;
    const char **settings; /* for these deliveries alone */
};

struct command_output {
    struct page *page;
    /* Called about ten times a second during long work; false ends it with -ECANCELED. */
    bool (*progress)(void *context, int64_t bytes_done, int64_t bytes_total);
    void *context;
};

/* Returns 0, or how many things need attention; for most commands, just 1. The caller flushes the page. */
MUST_CHECK int command_perform(const struct command *command, const struct report_origin *origin, uid_t user,
                               const struct command_output *output, struct error *err);

struct command_progress {
    const struct command_output *output;
    int64_t done_before; /* keeper_status.done_bytes at the start */
};
/* keeper_wait, with progress. -ETIME says what is left. */
MUST_CHECK int command_wait(struct keeper *keeper, int64_t timeout, struct command_progress *progress,
                            struct error *err);
/* A line for something that an action did, or found. `id` and `path` may be NULL. */
void command_put_step(struct page *page, const char *id, const char *path, const char *text);
/* Tells a person that nothing was changed. */
void command_put_dry_run(struct page *page);
/* The name under which timelines record a user. The caller frees it. */
char *command_user_name(uid_t user);
