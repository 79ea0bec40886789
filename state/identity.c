#include "state/identity.h"

#include "state/cleanup.h"
#include "state/feeds.h"
#include "state/judge.h"
#include "state/marker.h"
#include "state/open_file.h"
#include "state/spool.h"

static bool is_ignored_name(struct keeper *keeper, const char *path) {
    return routing_decide(keeper->routing, path, &keeper->scratch).ignored != NULL;
}

/* A file that takes a name is compared with what was last delivered under that name, or else with `otherwise`. */
static void follow_name(struct keeper *keeper, struct delivery *delivery, const char *path, int64_t otherwise) {
    struct delivery named;
    bool found = delivery_get(keeper, ledger_named(keeper->ledger, path), &named);
    bool could_circle = delivery->flags & FLAG_PINNED || (found && named.number == delivery->number);
    if (found && could_circle && delivery_leads_to(keeper, named.number, delivery->number))
        return;
    delivery->earlier = found ? named.number : otherwise;
    if (found) {
        named.flags |= FLAG_SUPERSEDED | FLAG_PINNED;
        ledger_put(keeper->ledger, &named);
    }
}

/* Whether it took the place of what was last delivered under its name, as an editor's save does. */
static bool is_save(struct keeper *keeper, const struct delivery *delivery, const char *path) {
    struct delivery previous;
    return delivery_previous(keeper, delivery, &previous) != LINEAGE_NONE && !previous.archive_time &&
           g_str_equal(delivery_place(&previous), path);
}

static void carry_undecided(struct keeper *keeper, struct delivery *delivery, const char *from, const char *to) {
    bool is_handed_over = is_ignored_name(keeper, from);
    if (ledger_named(keeper->ledger, from) == delivery->number)
        ledger_name(keeper->ledger, from, delivery->earlier);
    if (!(delivery->flags & (FLAG_CONTINUES | FLAG_RECHECK | FLAG_RELOAD)))
        follow_name(keeper, delivery, to, !is_handed_over && is_save(keeper, delivery, from) ? delivery->earlier : 0);
    if (is_handed_over)
        delivery->flags |= FLAG_HANDED_OVER;
    delivery->path = to;
    delivery->location = NULL;
    ledger_name(keeper->ledger, to, delivery->number);
    judge(keeper, delivery);
}

/* The old name goes on remembering it. The table never records a name that is ignored. */
static void carry_decided(struct keeper *keeper, struct delivery *delivery, const char *to, bool is_head) {
    bool hidden = is_ignored_name(keeper, to);
    if (state_is_owed(delivery->state) && !delivery->earlier && !hidden) {
        follow_name(keeper, delivery, to, 0);
        if (delivery->earlier)
            ledger_disturb(keeper->ledger, delivery->number);
    }
    delivery->flags |= FLAG_PINNED;
    delivery->location = hidden ? to : NULL;
    delivery->path = hidden ? delivery->path : to;
    if (is_head) {
        delivery->flags &= ~FLAG_SUPERSEDED;
        ledger_name(keeper->ledger, to, delivery->number);
    }
    cleanup_arm(keeper, delivery);
    ledger_put(keeper->ledger, delivery);
}

/* A rename moves the change time on. Only one that was `seen` explains that: any other may hide a rewrite. */
static void carry_versions(struct keeper *keeper, const char *from, const char *to, const struct facts *file,
                           bool seen) {
    g_autoptr(GArray) versions = ledger_versions(keeper->ledger, file);
    for (size_t i = 0; i < versions->len; i++) {
        struct delivery delivery;
        if (!delivery_get(keeper, g_array_index(versions, int64_t, i), &delivery))
            continue;
        bool is_head = i + 1 == versions->len;
        if (!g_str_equal(delivery_place(&delivery), from) && !(is_head && delivery.state == STATE_IGNORED))
            continue;
        if (seen && delivery.file.changed && same_size_and_time(&delivery.file, file))
            delivery.file.changed = file->changed;
        ledger_note(keeper->ledger, delivery.number, "renamed", arena_printf(&keeper->scratch, "%s to %s", from, to));
        if (is_head && (state_is_undecided(delivery.state) || delivery.state == STATE_FAILED) &&
            !(delivery.flags & FLAG_SPOOLED))
            carry_undecided(keeper, &delivery, delivery.path, to);
        else
            carry_decided(keeper, &delivery, to, is_head);
    }
}

void identity_moved(struct keeper *keeper, const char *from, const char *to, const struct facts *file) {
    carry_versions(keeper, from, to, file, true);
}

void identity_refresh(struct keeper *keeper, const char *path, const struct facts *file) {
    struct delivery head;
    if (!delivery_head(keeper, path, file, &head) || !head.file.changed || head.file.size != file->size ||
        same_facts(&head.file, file))
        return;
    head.file = *file;
    /* It may have become readable, or old enough. */
    if ((head.state == STATE_FAILED && !(head.flags & FLAG_SPOOLED)) || head.state == STATE_IGNORED ||
        head.state == STATE_WAITING)
        judge(keeper, &head);
    else
        ledger_put(keeper->ledger, &head);
}

/* A directory that was copied or restored has the same names, sizes and times, in other files. */
static void inherit_verdict(const struct keeper *keeper, struct delivery *delivery, const struct delivery *same) {
    delivery->flags |= same->flags & FLAG_EXCLUDED;
    if (same->evidence) {
        delivery->evidence = same->evidence;
        delivery->flags |= same->flags & (FLAG_MAY_BE_WHOLE | FLAG_ABANDONED);
    }
    if (same->commit_time && same->commit_time < keeper->source.born && !same->archive_time)
        delivery->flags |= FLAG_RECHECK;
}

static void begin_listed(struct keeper *keeper, const char *path, const struct facts *file, struct delivery *head,
                         int64_t flags) {
    struct delivery delivery = delivery_begin(keeper, path, file, head), previous;
    delivery.flags |= FLAG_LISTED | flags;
    delivery.close_time = MIN(file->changed, delivery.discovery_time);
    if (!head && delivery_previous(keeper, &delivery, &previous) == LINEAGE_LOADED)
        delivery_relate(&delivery, &previous);
    if (!head && delivery_get(keeper, delivery.earlier, &previous) && same_size_and_time(&previous.file, file))
        inherit_verdict(keeper, &delivery, &previous);
    /* It was given up as vanished, and has turned up unchanged. */
    if (head && !head->commit_time && head->file.size == file->size) {
        delivery.evidence = head->evidence;
        delivery.flags |= head->flags & FLAG_MAY_BE_WHOLE;
    }
    judge(keeper, &delivery);
}

/* The file was renamed, or `path` is a second name of it. False if that leaves it no delivery. */
static bool follow_file(struct keeper *keeper, const char *path, const struct facts *file, struct delivery *head) {
    const char *place = delivery_place(head);
    struct facts there;
    bool linked = facts_beneath(&keeper->source, place, &there) == 0 && same_file(&there, file);
    if (!linked || (is_ignored_name(keeper, place) && !is_ignored_name(keeper, path))) {
        carry_versions(keeper, place, path, file, false);
        return delivery_get(keeper, head->number, head) && head->state != STATE_NONE;
    }
    if (ledger_named(keeper->ledger, path) != head->number) {
        head->flags |= FLAG_PINNED;
        ledger_put(keeper->ledger, head);
        ledger_name(keeper->ledger, path, head->number);
    }
    return true;
}

static void observe_unchanged(struct keeper *keeper, const char *path, const struct facts *file,
                              struct delivery *head) {
    bool has_remainder = state_is_committed(head->state) && head->flags & FLAG_GROWING && head->mark.size < file->size;
    if (has_remainder && !file_has_writer(keeper->source.fd, path))
        begin_listed(keeper, path, file, head, FLAG_CONTINUES);
    else if (state_is_committed(head->state) && !head->due && cleanup_arm(keeper, head))
        ledger_put(keeper->ledger, head);
    else if (!judge_if_due(keeper, head))
        judge_if_outdated(keeper, head);
}

static void observe_changed(struct keeper *keeper, const char *path, const struct facts *file, struct delivery *head) {
    bool looks_same = same_size_and_time(&head->file, file), grew = file->size > head->file.size;
    bool in_place = !(head->flags & FLAG_SPOOLED);
    if (head->state == STATE_LOADING && in_place && !grew)
        return; /* the worker notices, or the next listing does */
    if (in_place && (state_is_undecided(head->state) || head->state == STATE_FAILED || head->state == STATE_READY)) {
        judge_changed(keeper, head, file);
    } else if (in_place && looks_same && head->file.changed && !head->commit_time) {
        head->file = *file;
        ledger_put(keeper->ledger, head);
    } else if (head->state != STATE_LOADING || !in_place || head->flags & (FLAG_GUARDED | FLAG_GROWING)) {
        bool was_loaded = state_is_committed(head->state) || head->flags & FLAG_RETRACTED;
        begin_listed(keeper, path, file, head,
                     looks_same && was_loaded ? FLAG_RECHECK
                     : grew || looks_same     ? FLAG_CONTINUES
                                              : 0);
    }
}

bool identity_observe(struct keeper *keeper, const char *path, const struct facts *file) {
    if (open_file_find(keeper, file))
        return false;
    if (keeper->routing->has_markers && routing_decide(keeper->routing, path, &keeper->scratch).is_marker)
        return false;
    spool_recall(keeper, file);
    struct delivery head;
    if (!delivery_head(keeper, path, file, &head)) {
        begin_listed(keeper, path, file, NULL, 0);
        return true;
    }
    if (!g_str_equal(delivery_place(&head), path)) {
        if (!follow_file(keeper, path, file, &head))
            return false;
        path = delivery_place(&head);
    }
    bool changed = !same_facts(&head.file, file);
    if (changed)
        observe_changed(keeper, path, file, &head);
    else
        observe_unchanged(keeper, path, file, &head);
    return changed;
}

void identity_review(struct keeper *keeper, const char *path, const struct facts *file) {
    struct delivery head;
    if (delivery_head(keeper, path, file, &head) && !same_facts(&head.file, file))
        identity_observe(keeper, path, file);
}

void identity_presume_owed(struct keeper *keeper, const char *path, const struct facts *file) {
    /* A transaction that has failed finds nothing, not even what is owed. */
    if (!ledger_sound(keeper->ledger))
        keeper_commit(keeper);
    spool_recall(keeper, file);
    if (!keeper->faults || keeper->listed_from >= keeper->trusted_since || file->size == 0 ||
        journal_evidence(keeper->journal, file))
        return;
    struct decision decision = routing_decide(keeper->routing, path, &keeper->scratch);
    const struct options *options = decision.route->options;
    struct delivery head;
    bool has_head = delivery_head(keeper, path, file, &head);
    bool is_accounted_for = has_head && !(head.flags & FLAG_SPOOLED) && same_size_and_time(&head.file, file) &&
                            (head.evidence || head.job || (head.state != STATE_WRITING && head.state != STATE_WAITING));
    struct feed *feed;
    struct error ignored;
    if (is_accounted_for || decision.ignored || options->marker ||
        file->changed + options->settle > g_get_real_time() ||
        feed_for_path(keeper, decision.route, path, &feed, &ignored) < 0)
        return;
    struct delivery delivery = delivery_begin(keeper, path, file, has_head ? &head : NULL);
    delivery.flags |= FLAG_GUARDED;
    delivery.close_time = delivery.discovery_time;
    delivery.feed = feed->row.number;
    delivery.target = feed->row.target;
    delivery_move(keeper, &delivery, STATE_READY, NULL);
}

bool identity_is_worth_keeping(const struct delivery *version) {
    return version->state == STATE_FAILED ||
           (version->state == STATE_INCOMPLETE && version->flags & FLAG_MAY_BE_WHOLE && version->file.size > 0);
}

static void withdraw_overwritten(struct keeper *keeper, struct delivery *version) {
    bool failed = version->state == STATE_FAILED;
    delivery_move(keeper, version, STATE_WITHDRAWN,
                  arena_printf(&keeper->scratch,
                               "it %s (%s) and was then overwritten; for 30 days `landfs %s @%s` can still load it",
                               failed ? "had failed" : "was incomplete", version->reason, failed ? "retry" : "release",
                               version->id));
}

int identity_protect(struct keeper *keeper, const struct facts *file, int64_t offset, int fd, const struct place *place,
                     bool overwritten) {
    spool_recall(keeper, file);
    g_autoptr(GArray) versions = ledger_versions(keeper->ledger, file);
    struct place copied = {.directory = keeper->spool_fd};
    /* The longest first: the others can share its copy. */
    for (size_t i = versions->len; i-- > 0;) {
        struct delivery version;
        if (!delivery_get(keeper, g_array_index(versions, int64_t, i), &version))
            continue;
        bool wanted = state_is_owed(version.state) || (overwritten && identity_is_worth_keeping(&version));
        if (!wanted || version.flags & FLAG_SPOOLED || (version.file.size <= offset && offset > 0))
            continue;
        if (fd >= 0)
            ledger_disturb(keeper->ledger, version.number);
        TRY(copied.name ? spool_link(keeper, &version, copied)
            : fd >= 0   ? spool_copy(keeper, &version, fd)
                        : spool_link(keeper, &version, *place));
        if (version.flags & FLAG_SPOOLED)
            copied.name = version.id;
        if (identity_is_worth_keeping(&version))
            withdraw_overwritten(keeper, &version);
    }
    return 0;
}

void identity_gone(struct keeper *keeper, const struct facts *file, const char *how) {
    g_autoptr(GArray) versions = ledger_versions(keeper->ledger, file);
    for (size_t i = 0; i < versions->len; i++) {
        struct delivery version;
        if (!delivery_get(keeper, g_array_index(versions, int64_t, i), &version))
            continue;
        version.file.inode = 0;
        bool spooled = version.flags & FLAG_SPOOLED;
        if (version.state == STATE_IGNORED) {
            delivery_forget(keeper, &version);
        } else if (!spooled && (state_is_undecided(version.state) || version.state == STATE_FAILED)) {
            delivery_move(keeper, &version, STATE_WITHDRAWN,
                          arena_printf(&keeper->scratch, "it was %s before it was loaded", how));
        } else {
            version.due = !spooled && state_is_committed(version.state) ? 0 : version.due;
            ledger_put(keeper->ledger, &version);
        }
    }
    pthread_cond_broadcast(&keeper->wake_waiters);
}
