/* What operators ask of a started keeper. Each is recorded in the timeline of the deliveries that it concerns. */
#pragma once

#include "state/keeper.h"

enum action_kind { ACTION_RETRY, ACTION_RELEASE, ACTION_DISMISS, ACTION_RELOAD, ACTION_RETRACT };

struct request {
    const char *operator_name; /* for the timeline */
    bool dry_run;
    bool restores_deleted;       /* a reload or a rebuild may bring back rows that were erased or deleted */
    const char *const *settings; /* NULL, or NULL-terminated "name=value" that apply to these deliveries' loads only */
    /* Told, with the keeper locked, of each thing that is done or would be, or that `verify` finds wrong.
     * `id` and `path` are NULL where it concerns a whole table. May be NULL. */
    void (*report)(void *context, const char *id, const char *path, const char *text);
    keeper_progress *progress; /* may be NULL */
    void *context;
};

static inline void request_report(const struct request *request, const char *id, const char *path, const char *text) {
    if (request->report)
        request->report(request->context, id, path, text);
}

/* `files` are paths relative to the source, or "@ID". All are checked first: if one is unknown (-ENOENT) or in the
 * wrong state (-EINVAL), nothing is done. Returns once they are at rest again, which may be in `failed`. */
MUST_CHECK int keeper_act(struct keeper *keeper, enum action_kind kind, const char *const *files, size_t count,
                          const struct request *request, struct error *err);

/* Accepts a table as it now is (NULL: every paused one): what it lacks is loaded again, where the files are still
 * there. Refuses a table that is not paused. Loading then goes on in the background; see keeper_wait. */
MUST_CHECK int keeper_reset(struct keeper *keeper, const char *table, const struct request *request, struct error *err);

/* Loads all deliveries of a table again (NULL: of the only one), under the configuration file as it now is. If that has
 * changed, the process gets SIGHUP afterwards. `config_file` is the one that the operator has in mind, or NULL. Returns
 * how many files stood in the way. */
MUST_CHECK int keeper_rebuild(struct keeper *keeper, const char *table, const char *config_file,
                              const struct request *request, struct error *err);

/* For a keeper opened `on_request`: lists the source and records, in the table too, that the chosen files are loaded.
 * They are `paths`, a set of relative paths, or if that is NULL those modified before `before`. Returns how many. */
MUST_CHECK int keeper_adopt(struct keeper *keeper, GHashTable *paths, int64_t before, const struct request *request,
                            struct error *err);

/* What a run would do, in files. */
struct rehearsal {
    int64_t read, bytes; /* the second counts only what is new */
    int64_t compared;    /* with what was loaded: they look unchanged */
    int64_t held;        /* failed, incomplete or without their marker */
    int64_t ignored, cleaned;
};
/* For a keeper opened as a `dry_run`: lists the source, consults the tables, and reports each file that needs work. */
MUST_CHECK int keeper_rehearse(struct keeper *keeper, const struct request *request, struct rehearsal *rehearsal,
                               struct error *err);

/* Checks the ledger, the files and each table's manifests against each other. Returns how many things are wrong. */
MUST_CHECK int keeper_verify(struct keeper *keeper, const struct request *request, struct error *err);
