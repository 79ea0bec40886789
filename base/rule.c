#include "base/rule.h"

static enum likeness likeness_that_counts(const struct related_load *load, enum likeness measured) {
    if (!load->is_compared || (load->is_snapshot && measured != LIKENESS_SAME))
        return LIKENESS_DIFFERENT;
    /* Mending it would bring back rows that an operator took out. */
    return measured == LIKENESS_COMPLETES && load->is_retracted ? LIKENESS_SIMILAR : measured;
}

/* Of loads that are equally alike, the longest prefix leaves the least to load. Otherwise the first one counts. */
static bool is_closer(const struct related_load *load, enum likeness likeness, const struct related_load *best,
                      enum likeness best_likeness) {
    if (likeness != best_likeness)
        return likeness < best_likeness;
    bool is_prefix = likeness == LIKENESS_EXTENDS || likeness == LIKENESS_COMPLETES;
    return is_prefix && load->mark.content_size > best->mark.content_size;
}

struct ruling rule_decide(enum rewrite_policy policy, const struct related_load *loads, const enum likeness *likenesses,
                          size_t count) {
    const struct related_load *closest = NULL, *overwritten = NULL;
    enum likeness likeness = LIKENESS_DIFFERENT;
    for (size_t i = 0; i < count; i++) {
        enum likeness own = likeness_that_counts(&loads[i], likenesses[i]);
        if (is_closer(&loads[i], own, closest, likeness)) {
            closest = &loads[i];
            likeness = own;
        }
        if (!overwritten && loads[i].is_earlier_version)
            overwritten = &loads[i];
    }
    if (likeness == LIKENESS_SAME)
        return (struct ruling){RULING_DUPLICATE, closest};
    if (likeness == LIKENESS_EXTENDS)
        return (struct ruling){RULING_REST, closest};
    if (likeness == LIKENESS_COMPLETES)
        return (struct ruling){RULING_REPLACE, closest};
    if (policy == REWRITE_REFUSE && overwritten && overwritten->mark.size > 0)
        return (struct ruling){RULING_OVERWRITE, overwritten};
    bool replaces = policy == REWRITE_REPLACE && overwritten;
    /* A copy under another name may be shorter than its original, so it never takes the original's rows out unasked. */
    if (likeness == LIKENESS_SIMILAR && policy != REWRITE_ADD && !(replaces && closest->is_earlier_version))
        return (struct ruling){RULING_ASK, closest};
    return replaces ? (struct ruling){RULING_REPLACE, overwritten} : (struct ruling){RULING_ADD, NULL};
}
