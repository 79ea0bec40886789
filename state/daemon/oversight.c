/* What the reports and the watcher need of a running keeper, beyond its ledger. */
#include "base/io.h"
#include "base/log.h"
#include "state/core/deliveries.h"
#include "state/daemon/shell.h"
#include "state/source/spool.h"

#include <sys/statvfs.h>

#define LEAST_LAG (5 * G_TIME_SPAN_MINUTE)

enum { STALL_TRIGGERS = 10, LOW_SHARE = 20 /* a twentieth of a small disk is enough room */ };

void keeper_note_rejection(struct keeper *keeper, const char *why) {
    KEEPER_LOCKED(keeper);
    ledger_set_text(keeper->ledger, "settings_problem", why);
}

GArray *keeper_take_changes(struct keeper *keeper, void (*meanwhile)(void *context), void *context) {
    KEEPER_LOCKED(keeper);
    keeper_commit(keeper);
    meanwhile(context);
    return ledger_take_changes(keeper->ledger);
}

bool keeper_is_marker(struct keeper *keeper, const char *path) {
    KEEPER_LOCKED(keeper);
    return core_is_marker(keeper->core, path);
}

int64_t keeper_stalled_for(struct keeper *keeper, int64_t number) {
    KEEPER_LOCKED(keeper);
    struct core *core = keeper->core;
    const struct table *table = table_numbered(core, number);
    int64_t limit = NEVER;
    FOR_EACH_FEED(feed, core)
    if (feed->table == table && (feed->has_ready || (table->task && feed == table->last_feed)) &&
        feed->route->trigger != TRIGGER_MANUAL)
        limit = MIN(limit, MAX(STALL_TRIGGERS * feed_trigger(feed), G_TIME_SPAN_MINUTE));
    int64_t still = table && table->waiting_since ? core->clock.now - table->waiting_since : 0;
    return still > limit ? still : 0;
}

int64_t keeper_behind_by(struct keeper *keeper, int64_t number) {
    KEEPER_LOCKED(keeper);
    struct core *core = keeper->core;
    int64_t longest = 0;
    FOR_EACH_FEED(feed, core) {
        if (feed->row.table != number || feed->route->trigger == TRIGGER_MANUAL)
            continue;
        /* Arrivals and the backlog are queues of their own. */
        struct agenda agenda = {.state = STATE_READY, .queue = feed->row.number};
        for (struct delivery next; ledger_next(core->ledger, &agenda, &next, &core->scratch); agenda.number = NEVER) {
            int64_t waited = core->clock.now - next.ready_since;
            if (waited > MAX(STALL_TRIGGERS * feed_trigger(feed), LEAST_LAG))
                longest = MAX(longest, waited);
        }
    }
    return longest;
}

static int64_t space_wanted(struct keeper *keeper) {
    g_autoptr(Config) config = keeper_config(keeper);
    struct statvfs disk;
    if (fstatvfs(keeper->source.spool_fd, &disk) < 0)
        return 0;
    int64_t low = config->common->low_space, share = (int64_t)(disk.f_blocks * disk.f_frsize / LOW_SHARE);
    return (config->common->given.low_space ? low : MIN(low, share)) - (int64_t)(disk.f_bavail * disk.f_frsize);
}

bool keeper_relieve_spool(struct keeper *keeper) {
    g_autoptr(GPtrArray) names = spool_names(&keeper->source);
    int64_t wanted = names->len ? space_wanted(keeper) : 0;
    /* Names start with ids, so the oldest come first. */
    for (guint i = 0; i < names->len && wanted > 0; i++) {
        KEEPER_LOCKED(keeper);
        struct delivery delivery;
        if (keeper->core->trust.needs_repair || !spool_give_up(keeper->core, names->pdata[i], &delivery))
            continue;
        wanted -= delivery.file.size;
        log_line(LOG_LEVEL_PROBLEM, "spool", "space is low, so the withdrawn version @%s of %s was dropped",
                 delivery.id, delivery.path);
    }
    return names->len > 0;
}
