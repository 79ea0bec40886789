#include "state/lifecycle.h"

#include <glib.h>

#define TO(state) (1u << STATE_##state)
/* What a look at a closed file can conclude. */
#define JUDGED (TO(WRITING) | TO(WAITING) | TO(READY) | TO(INCOMPLETE) | TO(FAILED) | TO(IGNORED))
/* A manifest proves a commit, whatever an older ledger believed. */
#define COMMITTED (TO(LOADED) | TO(DUPLICATE))
#define UNFINISHED (JUDGED | COMMITTED | TO(WITHDRAWN) | TO(NONE))

/* Only a ready delivery enters a batch. Rows that are in the table leave it only by a commit, and are never owed again.
 */
static const struct {
    const char *name;
    unsigned moves;
} states[] = {
    [STATE_WRITING] = {"writing", UNFINISHED},           [STATE_WAITING] = {"waiting", UNFINISHED},
    [STATE_READY] = {"ready", UNFINISHED | TO(LOADING)}, [STATE_LOADING] = {"loading", UNFINISHED},
    [STATE_LOADED] = {"loaded", TO(WITHDRAWN)},          [STATE_DUPLICATE] = {"duplicate", TO(WITHDRAWN)},
    [STATE_INCOMPLETE] = {"incomplete", UNFINISHED},     [STATE_FAILED] = {"failed", UNFINISHED},
    [STATE_IGNORED] = {"ignored", UNFINISHED},           [STATE_WITHDRAWN] = {"withdrawn", JUDGED | COMMITTED},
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
