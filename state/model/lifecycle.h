/* The life of a delivery. Operators see its state (docs/deliveries.md). The keeper knows its stage, which also says
 * why. All of these numbers are stored in the ledger: never change one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum delivery_state {
    STATE_WRITING,
    STATE_WAITING,
    STATE_READY,
    STATE_LOADING, /* ready, and in a batch */
    STATE_LOADED,
    STATE_DUPLICATE,
    STATE_INCOMPLETE,
    STATE_FAILED,
    STATE_IGNORED,
    STATE_WITHDRAWN,
    STATE_SPLIT, /* its parts are deliveries of their own */
    STATE_COUNT,
    STATE_NONE = STATE_COUNT,
};

/* Sets of states. */
#define STATES(name) (1U << STATE_##name)
#define STATES_COMMITTED (STATES(LOADED) | STATES(DUPLICATE))

enum stage {
    STAGE_NEW, /* nothing has been decided, and it has no row */
    STAGE_OPEN,
    STAGE_OPEN_ELSEWHERE, /* by a writer that no mount sees */
    STAGE_SETTLING,
    STAGE_AWAITS_MARKER,
    STAGE_AWAITS_JOB,
    STAGE_AWAITS_SUCCESSOR, /* deleted while it settled: it loads if another file takes its name in that time */
    STAGE_AWAITS_DECISION,  /* behind a version that is undecided */
    STAGE_READY,
    STAGE_LOADED,
    STAGE_ADOPTED, /* another tool, or another shard, loaded it */
    STAGE_DUPLICATE,
    STAGE_IN_DOUBT, /* there is evidence against its writer */
    STAGE_CUT,      /* the worker found its content unfinished */
    STAGE_UNREADABLE,
    STAGE_UNDECIDED, /* it is like an earlier load, and an operator has to say what that means */
    STAGE_UNROUTABLE,
    STAGE_EXCLUDED, /* by a rule */
    STAGE_NO_FORMAT,
    STAGE_MISSING, /* its file may yet be found under another name */
    STAGE_DISCARDED,
    STAGE_DISMISSED,
    STAGE_RETRACTED,
    STAGE_RESET,       /* its table was reset, and no longer has its rows */
    STAGE_SPLIT,       /* some of its parts may yet load */
    STAGE_DISTRIBUTED, /* all have come to rest */
    STAGE_COUNT,
};

/* Sets of stages. */
typedef uint32_t stage_set;
#define STAGES(name) ((stage_set)1 << STAGE_##name)
/* A change to the file changes this delivery, and makes no new one. */
#define STAGES_UNFINISHED                                                                                    \
    (STAGES(OPEN) | STAGES(OPEN_ELSEWHERE) | STAGES(SETTLING) | STAGES(AWAITS_MARKER) | STAGES(AWAITS_JOB) | \
     STAGES(IN_DOUBT) | STAGES(CUT) | STAGES(EXCLUDED) | STAGES(NO_FORMAT))
/* Its bytes are saved before anything destroys them. */
#define STAGES_OWED \
    (STAGES(READY) | STAGES(UNDECIDED) | STAGES(AWAITS_DECISION) | STAGES(AWAITS_SUCCESSOR) | STAGES(SPLIT))
#define STAGES_FAILED (STAGES(UNREADABLE) | STAGES(UNROUTABLE))
#define STAGES_PENDING (STAGES_UNFINISHED | STAGES_OWED | STAGES_FAILED)
#define STAGES_GIVEN_UP (STAGES(MISSING) | STAGES(DISCARDED) | STAGES(DISMISSED))
#define STAGES_IN_TABLE (STAGES(LOADED) | STAGES(ADOPTED) | STAGES(DUPLICATE))
/* The history of loads: one for each entry of the manifests. */
#define STAGES_HISTORY (STAGES_IN_TABLE | STAGES(RETRACTED))
#define STAGES_SPLIT (STAGES(SPLIT) | STAGES(DISTRIBUTED))
/* Its file may be cleaned up. */
#define STAGES_DONE (STAGES_IN_TABLE | STAGES(DISTRIBUTED))
#define STAGES_ALL (~(stage_set)0)

static inline bool stage_is_in(enum stage stage, stage_set set) {
    return set >> stage & 1;
}

enum delivery_state stage_state(enum stage stage);
bool stage_may_follow(enum stage from, enum stage to);

const char *state_name(enum delivery_state state);
/* STATE_NONE for any other word. */
enum delivery_state state_named(const char *name);

static inline bool state_is_committed(enum delivery_state state) {
    return STATES_COMMITTED >> state & 1;
}

/* Whether a delivery may be in it without being on the agenda. */
static inline bool state_is_lasting(enum delivery_state state) {
    return (STATES_COMMITTED | STATES(WITHDRAWN) | STATES(SPLIT)) >> state & 1;
}
