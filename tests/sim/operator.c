#include "tests/sim/operator.h"

#include "state/core/parts.h"
#include "state/operator/orders.h"
#include "tests/sim/oracle.h"
#include "tests/sim/shell.h"

#define HELD (STAGES(IN_DOUBT) | STAGES(CUT) | STAGES(UNREADABLE) | STAGES(UNDECIDED))

static bool next_in(struct core *core, stage_set stages, struct delivery *delivery) {
    while (ledger_get_next(core->ledger, delivery, &history.strings))
        if (delivery_is(delivery, stages))
            return true;
    return false;
}

const char *operator_find(stage_set stages, bool skips_hung) {
    struct core *core = event_begin();
    const char *path = NULL;
    for (struct delivery delivery = {0}; !path && next_in(core, stages, &delivery);)
        if (!skips_hung || !delivery.table || !table_at(table_numbered(core, delivery.table)->row.location)->is_hung)
            path = FORMAT("%s @%s (%s)", delivery.path, delivery.id, state_name(stage_state(delivery.stage)));
    core_commit(core);
    return path;
}

/* Wherever its file has gone. */
static const struct inode *bytes_of(const struct delivery *delivery) {
    int count;
    const struct name *names = disk_names(&count);
    for (int i = 0; delivery->storage == STORAGE_SOURCE && i < count; i++)
        if (names[i].inode->number == delivery->file.inode && names[i].inode->born == delivery->file.born)
            return names[i].inode;
    return delivery->storage == STORAGE_SOURCE ? NULL : disk_find(delivery_place(delivery));
}

static bool give(struct core *core, enum action_kind kind, const struct delivery *delivery) {
    static const char *const verbs[] = {"retries", "releases", "dismisses", "reloads", "retracts"};
    struct delivery holder = delivery_holder(core, delivery);
    const struct inode *file = bytes_of(&holder);
    const char *name = FORMAT("@%s", delivery->id);
    g_autoptr(GArray) awaited = g_array_new(false, false, sizeof(int64_t));
    struct error err;
    kind = file && (delivery_is_spooled(&holder) || file == disk_find(delivery_place(&holder))) ? kind : ACTION_DISMISS;
    /* Nobody asks for what a producer is still at. */
    if ((file && file->writers) ||
        core_order(core, kind, &name, 1, &(struct request){.operator_name = "someone"}, awaited, &err) < 0)
        return false;
    TELL("the operator %s %s %s", verbs[kind], delivery->path, name);
    oracle_ordered(kind, delivery->id, file ? &file->bytes : &(struct bytes){0});
    return true;
}

void operator_decide(void) {
    static const enum action_kind kinds[] = {ACTION_RELEASE, ACTION_DISMISS, ACTION_RELOAD, ACTION_RETRY};
    if (!running_core() || running_core()->trust.needs_repair)
        return;
    struct core *core = event_begin();
    struct delivery delivery = {0};
    if (next_in(core, HELD, &delivery))
        history.has_orders |= give(core, kinds[random_below(G_N_ELEMENTS(kinds))], &delivery);
    core_commit(core);
}

bool operator_release_next(GHashTable *tried) {
    struct core *core = event_begin();
    bool has_given = false;
    for (struct delivery delivery = {0}; !has_given && next_in(core, HELD | STAGES(DISCARDED), &delivery);)
        has_given = (delivery.stage != STAGE_DISCARDED || delivery_is_spooled(&delivery)) &&
                    (delivery.stage == STAGE_UNDECIDED || !g_hash_table_contains(tried, delivery.id)) &&
                    (g_hash_table_add(tried, (char *)delivery.id), give(core, ACTION_RELEASE, &delivery));
    core_commit(core);
    return has_given;
}
