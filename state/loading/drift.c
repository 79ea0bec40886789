#include "state/loading/drift.h"

void drift_announce(struct core *core, const struct table *table, const char *const drift[static DRIFT_KIND_COUNT],
                    int64_t time) {
    /* The other kinds are only noted, for `status`. */
    static const char *const openings[DRIFT_KIND_COUNT] = {[DRIFT_ADDED] = "new columns: ",
                                                           [DRIFT_MISSING] = "columns that stopped coming: ",
                                                           [DRIFT_RESCUED] = "columns with newly rescued values: "};
    for (enum drift_kind kind = 0; kind < DRIFT_KIND_COUNT; kind++) {
        g_auto(GStrv) names = drift[kind] ? g_strsplit(drift[kind], ",", 0) : NULL;
        AUTO_BUF message = {0};
        for (char **name = names; name && *name; name++)
            if (ledger_note_drift(core->ledger, table->row.number, kind, *name, time) && openings[kind])
                buf_printf(&message, "%s%s", message.len ? ", " : openings[kind], *name);
        if (message.len)
            table_announce(
                core, table,
                (struct keeper_event){
                    .kind = KEEPER_PROBLEM, .message = buf_text(&message), .state = STATE_NONE, .is_drift = true});
    }
}
