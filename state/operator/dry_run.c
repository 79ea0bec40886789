#include "state/operator/dry_run.h"

#include "state/core/history.h"
#include "state/core/parts.h"
#include "state/intake/readiness.h"
#include "state/model/keys.h"

/* NULL if it stays where it is for now. */
static const char *cleaning_of(struct core *core, const struct feed *feed, int64_t since_commit) {
    const struct route *route = feed->route;
    if (route->options->clean_source == CLEAN_SOURCE_OFF || since_commit < route->retention)
        return NULL;
    return route->archive ? arena_printf(&core->scratch, "move it to %s", route->archive) : "delete it";
}

static const char *reading_of(struct core *core, const struct feed *feed, const struct delivery *delivery,
                              struct rehearsal *rehearsal) {
    struct relations relations;
    struct delivery previous = {0};
    history_relate(core, delivery, (struct predecessors){0}, &relations);
    bool has_grown = delivery_get(core, relations.previous, &previous) && previous.file_key &&
                     previous.file_key == key_of_file(&delivery->file) && delivery->file.size > previous.file.size;
    bool is_kept = (has_grown || relations.seen_again) && !feed->route->archive &&
                   (previous.keep_source || previous.stage == STAGE_RETRACTED);
    const char *cleaning = is_kept || delivery_is_part(delivery) ? NULL : cleaning_of(core, feed, 0);
    rehearsal->cleaned += cleaning != NULL;
    rehearsal->compared += relations.seen_again != 0;
    rehearsal->read += !relations.seen_again;
    rehearsal->bytes += relations.seen_again ? 0 : delivery->file.size - (has_grown ? previous.mark.size : 0);
    bool replaces = relations.previous && feed_options(feed)->on_rewrite == ON_REWRITE_REPLACE;
    const char *reading = relations.seen_again
                              ? "check that it is as it was loaded"
                              : arena_printf(&core->scratch, "load %s into %s%s",
                                             relations.count ? "what is new in it" : "it", feed->table->row.name,
                                             replaces ? ", in place of its old rows unless it has only grown" : "");
    return cleaning ? arena_printf(&core->scratch, "%s, then %s", reading, cleaning) : reading;
}

/* NULL if nothing would be done or said. */
static const char *step_for(struct core *core, struct delivery *delivery, struct rehearsal *rehearsal) {
    if (delivery->stage == STAGE_SETTLING) {
        delivery->handed_over = true; /* the real run waits until it has settled */
        readiness_decide(core, delivery);
    }
    if (delivery->stage == STAGE_READY)
        readiness_objects(core, delivery);
    const struct feed *feed = feed_numbered(core, delivery->feed);
    enum delivery_state state = stage_state(delivery->stage);
    if (state == STATE_IGNORED) {
        rehearsal->ignored++;
        return arena_printf(&core->scratch, "ignore it: %s", delivery->reason);
    }
    if (state_is_committed(state)) {
        struct file_stat there;
        bool is_armed = feed && delivery->due && !delivery_is_spooled(delivery) &&
                        delivery_wants_cleanup(feed, delivery) &&
                        !core_has_left(core, delivery->path, &delivery->file, &there);
        const char *cleaning = is_armed ? cleaning_of(core, feed, core->clock.now - delivery->due) : NULL;
        rehearsal->cleaned += cleaning != NULL;
        return cleaning;
    }
    if (state == STATE_READY && !feed) {
        rehearsal->read++;
        rehearsal->bytes += delivery->file.size;
        return "split it, and load what is new in each part into the table of that part's section";
    }
    if (state == STATE_READY)
        return reading_of(core, feed, delivery, rehearsal);
    int64_t due;
    if (delivery->stage == STAGE_DISTRIBUTED && !delivery_is_spooled(delivery) &&
        (feed = parts_cleaning_feed(core, delivery, &due)) && due <= core->clock.now) {
        rehearsal->cleaned++;
        return cleaning_of(core, feed, NEVER);
    }
    if (state == STATE_WITHDRAWN || state == STATE_SPLIT)
        return NULL;
    rehearsal->held += state != STATE_WRITING;
    return arena_printf(&core->scratch, "hold it back: %s", delivery->reason ? delivery->reason : "it is open");
}

bool core_read_out(struct core *core, int64_t *cursor, const struct request *request, struct rehearsal *rehearsal) {
    struct delivery delivery = {.number = *cursor};
    for (int budget = core_slice(core); budget > 0; budget--) {
        if (!ledger_get_next(core->ledger, &delivery, &core->scratch))
            return true;
        *cursor = delivery.number;
        const char *step = step_for(core, &delivery, rehearsal);
        if (step)
            request_report(request, NULL, delivery.path, step);
    }
    return false;
}
