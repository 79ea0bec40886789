#include "state/delivery.h"

#include "state/feeds.h"
#include "state/rotation.h"

enum { NUMBER_DIGITS = 13, TAG_DIGITS = 8 };

int64_t delivery_number_of(const char *id) {
    char *end;
    int64_t number = g_ascii_strtoll(id, &end, 16);
    return number > 0 && end - id == NUMBER_DIGITS && (*end == '-' || !*end) ? number : 0;
}

int compare_numbers(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

int64_t keeper_next_number(struct keeper *keeper) {
    /* Neighbours get consecutive numbers, which pack well; a number far behind the clock could meet an old one. */
    int64_t now = g_get_real_time();
    return keeper->last_number = keeper->last_number < now - G_TIME_SPAN_SECOND ? now : keeper->last_number + 1;
}

static void put_hex(char *out, uint64_t value, int digits) {
    for (; digits-- > 0; value >>= 4)
        out[digits] = "0123456789abcdef"[value & 15];
}

struct delivery delivery_blank(struct keeper *keeper, const char *path, const struct facts *file) {
    int64_t number = keeper_next_number(keeper);
    char id[DELIVERY_ID_SIZE] = {[NUMBER_DIGITS] = '-'};
    put_hex(id, number, NUMBER_DIGITS);
    put_hex(id + NUMBER_DIGITS + 1, keeper->tag, TAG_DIGITS);
    return (struct delivery){.number = number,
                             .state = STATE_NONE,
                             .id = arena_strdup(&keeper->scratch, id),
                             .path = path,
                             .file = *file,
                             .discovery_time = g_get_real_time()};
}

bool delivery_head(struct keeper *keeper, const char *path, const struct facts *file, struct delivery *head) {
    if (!ledger_get_by_file(keeper->ledger, file, head, &keeper->scratch))
        return false;
    /* Without a birth time, an inode under another name may just have been reused. */
    return file->born || file->links > 1 || same_size_and_time(file, &head->file) ||
           g_str_equal(path, delivery_place(head));
}

static void supersede(struct keeper *keeper, struct delivery *old, bool by_same_file) {
    old->flags |= FLAG_SUPERSEDED | FLAG_PINNED;
    bool in_place = !(old->flags & FLAG_SPOOLED);
    if (by_same_file && !state_is_owed(old->state)) {
        old->file.inode = 0;
        old->due = in_place && state_is_committed(old->state) ? 0 : old->due;
    }
    if (by_same_file && in_place && (state_is_undecided(old->state) || old->state == STATE_FAILED))
        delivery_move(keeper, old, STATE_WITHDRAWN, "a later version took its place");
    else
        ledger_put(keeper->ledger, old);
}

struct delivery delivery_begin(struct keeper *keeper, const char *path, const struct facts *file,
                               struct delivery *head) {
    struct delivery delivery = delivery_blank(keeper, path, file), named;
    if (head) {
        delivery.earlier = head->number;
        delivery.flags = head->flags & FLAG_ROTATED_COPY;
        supersede(keeper, head, true);
    } else if (delivery_get(keeper, ledger_named(keeper->ledger, path), &named)) {
        delivery.earlier = named.number;
        supersede(keeper, &named, false);
    }
    if (!head && keeper->routing->tails)
        rotation_note_copy(keeper, &delivery);
    ledger_name(keeper->ledger, path, delivery.number);
    return delivery;
}

void delivery_renew(struct delivery *delivery) {
    delivery->flags &=
        FLAG_CONTINUES | FLAG_RESUMED | FLAG_PINNED | FLAG_ROTATED_COPY | FLAG_REOPENED | FLAG_SYNCED | FLAG_ABANDONED;
    if (delivery->state == STATE_WAITING || delivery->state == STATE_LOADING)
        delivery->flags |= FLAG_REOPENED;
    if (delivery->evidence && delivery->file.size > 0)
        delivery->flags |= FLAG_RESUMED;
    delivery->evidence = NULL;
    delivery->feed = 0;
}

static void announce_problem(struct keeper *keeper, const struct delivery *delivery) {
    const struct feed *feed = feed_numbered(keeper, delivery->feed);
    ledger_count_problem(keeper->ledger, delivery->target);
    keeper_announce(keeper, target_numbered(keeper, delivery->target),
                    &(struct keeper_event){.kind = KEEPER_PROBLEM,
                                           .options = feed ? feed_options(feed) : NULL,
                                           .message = delivery->reason,
                                           .id = delivery->id,
                                           .path = delivery->path,
                                           .state = delivery->state});
}

static bool enter(struct delivery *delivery, enum delivery_state state, const char *reason) {
    g_assert(state_may_move(delivery->state, state));
    bool moved = delivery->state != state;
    delivery->state = state;
    delivery->reason = reason;
    return moved;
}

void delivery_queue(struct keeper *keeper, struct delivery *delivery) {
    enter(delivery, STATE_READY, NULL);
    struct feed *feed = feed_numbered(keeper, delivery->feed);
    delivery->queue = delivery->feed;
    delivery->due =
        delivery->flags & FLAG_LISTED && delivery->file.changed < keeper->started ? DUE_BACKLOG : DUE_ARRIVAL;
    feed->queued_files++;
    feed->queued_bytes += delivery->file.size;
    feed_offer(keeper, feed);
}

void delivery_move(struct keeper *keeper, struct delivery *delivery, enum delivery_state state, const char *reason) {
    bool moved = enter(delivery, state, reason);
    bool needs_attention = state == STATE_FAILED || state == STATE_INCOMPLETE;
    if (state == STATE_READY) {
        delivery_queue(keeper, delivery);
    } else if (state == STATE_WITHDRAWN || state == STATE_NONE) {
        delivery->queue = delivery->due = 0;
    } else if (moved && !state_is_committed(state)) {
        delivery->queue = 0;
        delivery->due = g_get_real_time();
    }
    ledger_put(keeper->ledger, delivery);
    if (moved && (needs_attention || state == STATE_WITHDRAWN))
        ledger_note(keeper->ledger, delivery->number, state_name(state), reason);
    if (moved && needs_attention)
        announce_problem(keeper, delivery);
}

void delivery_hold(struct keeper *keeper, struct delivery *delivery, int64_t queue, int64_t due, const char *reason) {
    enter(delivery, STATE_WAITING, reason);
    delivery->queue = queue;
    delivery->due = due;
    ledger_put(keeper->ledger, delivery);
}

void delivery_forget(struct keeper *keeper, struct delivery *delivery) {
    if (ledger_named(keeper->ledger, delivery->path) == delivery->number)
        ledger_name(keeper->ledger, delivery->path, delivery->earlier);
    delivery->file.inode = 0;
    if (delivery->flags & FLAG_PINNED)
        delivery_move(keeper, delivery, STATE_NONE, NULL);
    else
        ledger_erase(keeper->ledger, delivery);
}

void delivery_vanish(struct keeper *keeper, struct delivery *delivery) {
    if (delivery->state == STATE_IGNORED && !(delivery->flags & FLAG_CONTINUES)) {
        delivery_forget(keeper, delivery);
        return;
    }
    /* No file has this time, so the one with this inode will count as a new version if it turns up. */
    delivery->file.changed = 0;
    delivery_move(keeper, delivery, STATE_WITHDRAWN, "the file was removed or replaced before it was loaded");
}

bool delivery_leads_to(struct keeper *keeper, int64_t number, int64_t goal) {
    struct delivery version;
    while (number != goal && delivery_get(keeper, number, &version))
        number = version.earlier;
    return number == goal;
}

enum lineage delivery_previous(struct keeper *keeper, const struct delivery *delivery, struct delivery *previous) {
    for (int64_t number = delivery->earlier; delivery_get(keeper, number, previous); number = previous->earlier) {
        if (state_is_owed(previous->state))
            return LINEAGE_PENDING;
        if (state_is_committed(previous->state) || previous->flags & FLAG_RETRACTED)
            return LINEAGE_LOADED;
        if (previous->commit_time)
            break; /* lost with its table */
    }
    return LINEAGE_NONE;
}

void delivery_relate(struct delivery *delivery, const struct delivery *previous) {
    if (!(previous->flags & (FLAG_RECOVERED | FLAG_RETRACTED)) || !(delivery->flags & FLAG_LISTED))
        return;
    if (same_size_and_time(&delivery->file, &previous->file))
        delivery->flags |= FLAG_RECHECK;
    else if (delivery->file.size > previous->file.size && delivery->file.born < previous->commit_time)
        delivery->flags |= FLAG_CONTINUES;
}

void delivery_parts(struct keeper *keeper, const struct delivery *last, GArray *numbers) {
    struct delivery part = *last, before;
    while (state_is_committed(part.state)) {
        g_array_append_val(numbers, part.number);
        bool is_first = part.state == STATE_LOADED ? part.start == 0 : part.flags & FLAG_TWIN;
        if (is_first || delivery_previous(keeper, &part, &before) != LINEAGE_LOADED)
            break;
        part = before;
    }
}
