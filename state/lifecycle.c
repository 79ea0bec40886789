#include "state/lifecycle.h"

#include <glib.h>

#define TO(state) (1u << STATE_##state)
/* What a look at a closed file can conclude. */
#define JUDGED (TO(WRITING) | TO(WAITING) | TO(READY) | TO(INCOMPLETE) | TO(FAILED) | TO(IGNORED))
/* A manifest proves a commit, whatever an older ledger believed. */
#define COMMITTED (TO(LOADED) | TO(DUPLICATE))

/* Rows that are in the table leave it only by a commit, and are never owed again. */
static const struct {
    const char *name;
    unsigned moves;
} states[] = {
    [STATE_WRITING] = {"writing", JUDGED | COMMITTED | TO(WITHDRAWN) | TO(NONE)},
    [STATE_WAITING] = {"waiting", JUDGED | COMMITTED | TO(WITHDRAWN) | TO(NONE)},
    [STATE_READY] = {"ready", JUDGED | COMMITTED | TO(LOADING) | TO(WITHDRAWN)},
    [STATE_LOADING] = {"loading", JUDGED | COMMITTED | TO(WITHDRAWN) | TO(NONE)},
    [STATE_LOADED] = {"loaded", TO(WITHDRAWN)},
    [STATE_DUPLICATE] = {"duplicate", TO(WITHDRAWN)},
    [STATE_INCOMPLETE] = {"incomplete", JUDGED | COMMITTED | TO(WITHDRAWN)},
    [STATE_FAILED] = {"failed", JUDGED | COMMITTED | TO(WITHDRAWN)},
    [STATE_IGNORED] = {"ignored", JUDGED | COMMITTED | TO(WITHDRAWN) | TO(NONE)},
    [STATE_WITHDRAWN] = {"withdrawn", TO(READY) | COMMITTED},
    [STATE_NONE] = {"none", JUDGED | COMMITTED},
};

const char *state_name(enum delivery_state state) {
    return states[state].name;
}

enum delivery_state state_named(const char *name) {
    enum delivery_state state = STATE_WRITING;
    while (state < STATE_COUNT && g_ascii_strcasecmp(name, states[state].name) != 0)
        state++;
    return state;
}

bool state_may_move(enum delivery_state from, enum delivery_state to) {
    return from == to || (states[from].moves >> to & 1);
}
