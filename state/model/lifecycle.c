#include "state/model/lifecycle.h"

#include <glib.h>

/* A look at the file, or an operator's word, may reopen whatever is not in a table. */
#define REVIEWED (STAGES(NEW) | STAGES_PENDING | STAGES_GIVEN_UP)
/* A manifest proves a commit, whatever the ledger believed. */
#define COMMITTED (REVIEWED | STAGES(RESET))

/* Only the worker refuses a delivery, and only a ready one. Nothing that has been in a table is ever owed again. */
static const struct {
    enum delivery_state state;
    stage_set follows;
} stages[STAGE_COUNT] = {
    [STAGE_NEW] = {STATE_NONE, 0},
    [STAGE_OPEN] = {STATE_WRITING, REVIEWED},
    [STAGE_OPEN_ELSEWHERE] = {STATE_WRITING, REVIEWED},
    [STAGE_SETTLING] = {STATE_WAITING, REVIEWED},
    [STAGE_AWAITS_MARKER] = {STATE_WAITING, REVIEWED},
    [STAGE_AWAITS_JOB] = {STATE_WAITING, REVIEWED},
    [STAGE_AWAITS_SUCCESSOR] = {STATE_WAITING, STAGES(NEW) | STAGES_PENDING | STAGES(MISSING)},
    [STAGE_AWAITS_DECISION] = {STATE_WAITING, STAGES(READY)},
    [STAGE_READY] = {STATE_READY, REVIEWED},
    [STAGE_LOADED] = {STATE_LOADED, COMMITTED},
    [STAGE_ADOPTED] = {STATE_LOADED, COMMITTED},
    [STAGE_DUPLICATE] = {STATE_DUPLICATE, COMMITTED},
    [STAGE_IN_DOUBT] = {STATE_INCOMPLETE, REVIEWED},
    [STAGE_CUT] = {STATE_INCOMPLETE, STAGES(READY)},
    [STAGE_UNREADABLE] = {STATE_FAILED, STAGES(READY)},
    [STAGE_UNDECIDED] = {STATE_FAILED, STAGES(READY)},
    [STAGE_UNROUTABLE] = {STATE_FAILED, REVIEWED},
    [STAGE_EXCLUDED] = {STATE_IGNORED, REVIEWED},
    [STAGE_NO_FORMAT] = {STATE_IGNORED, STAGES(READY)},
    [STAGE_MISSING] = {STATE_WITHDRAWN, STAGES_PENDING},
    [STAGE_DISCARDED] = {STATE_WITHDRAWN, STAGES(NEW) | STAGES_PENDING | STAGES(MISSING)},
    [STAGE_DISMISSED] = {STATE_WITHDRAWN, STAGES_PENDING},
    [STAGE_RETRACTED] = {STATE_WITHDRAWN, STAGES_IN_TABLE},
    [STAGE_RESET] = {STATE_WITHDRAWN, STAGES_IN_TABLE},
    [STAGE_SPLIT] = {STATE_SPLIT, STAGES(READY) | STAGES(DISTRIBUTED)},
    [STAGE_DISTRIBUTED] = {STATE_SPLIT, STAGES(SPLIT)},
};

enum delivery_state stage_state(enum stage stage) {
    return stages[stage].state;
}

bool stage_may_follow(enum stage from, enum stage to) {
    return from == to || stage_is_in(from, stages[to].follows);
}

const char *state_name(enum delivery_state state) {
    static const char *const names[] = {"writing",    "waiting", "ready",   "loading",   "loaded", "duplicate",
                                        "incomplete", "failed",  "ignored", "withdrawn", "split",  "none"};
    return names[state];
}

enum delivery_state state_named(const char *name) {
    enum delivery_state state = STATE_WRITING;
    while (state < STATE_COUNT && g_ascii_strcasecmp(name, state_name(state)) != 0)
        state++;
    return state;
}
