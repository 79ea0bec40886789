/* The life of a delivery, as one checked state machine. docs/deliveries.md says what each state means. */
#pragma once

#include <stdbool.h>

/* Stored in the ledger: never renumber them. */
enum delivery_state {
    STATE_WRITING,
    STATE_WAITING,
    STATE_READY,
    STATE_LOADING,
    STATE_LOADED,
    STATE_DUPLICATE,
    STATE_INCOMPLETE,
    STATE_FAILED,
    STATE_IGNORED,
    STATE_WITHDRAWN,
    STATE_COUNT,
    STATE_NONE = STATE_COUNT, /* not a delivery, or no longer one: never counted or shown */
};

const char *state_name(enum delivery_state state);
/* STATE_NONE for any other word. */
enum delivery_state state_named(const char *name);
bool state_may_move(enum delivery_state from, enum delivery_state to);

static inline bool state_is_owed(enum delivery_state state) {
    return state == STATE_READY || state == STATE_LOADING;
}

/* Neither owed nor over: a change to the file changes this delivery, and makes no new one. */
static inline bool state_is_undecided(enum delivery_state state) {
    return state == STATE_WRITING || state == STATE_WAITING || state == STATE_INCOMPLETE || state == STATE_IGNORED;
}

static inline bool state_is_committed(enum delivery_state state) {
    return state == STATE_LOADED || state == STATE_DUPLICATE;
}
