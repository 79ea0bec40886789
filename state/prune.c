#include "state/delivery.h"
#include "state/listing.h"
#include "state/remote.h"

static bool may_forget(struct keeper *keeper, const struct delivery *delivery, int64_t before) {
    bool is_over =
        state_is_committed(delivery->state) || delivery->state == STATE_WITHDRAWN || delivery->state == STATE_NONE;
    if (!is_over || delivery->due || delivery->flags & FLAG_SPOOLED ||
        MAX(delivery->commit_time, delivery->archive_time) >= before)
        return false;
    struct facts file = {0};
    if (source_is_bucket(keeper) ? delivery->archive_time != 0
                                 : facts_beneath(&keeper->source, delivery_place(delivery), &file) == -ENOENT)
        return true;
    /* The file that has its name must be a later one, which no longer needs it for comparison. */
    struct delivery named;
    return !same_file(&file, &delivery->file) &&
           delivery_get(keeper, ledger_named(keeper->ledger, delivery_place(delivery)), &named) &&
           named.number != delivery->number && state_is_committed(named.state);
}

void prune_history(struct keeper *keeper) {
    int64_t age = common_options(keeper)->max_file_age, now = g_get_real_time(), before = now - age;
    if (age < 0 || keeper->listing_code < 0 || now - keeper->pruned_at < MIN(age, G_TIME_SPAN_DAY))
        return;
    keeper->pruned_at = now;
    ledger_set_number(keeper->ledger, "pruned_before", before);
    g_autoptr(GArray) needed = ledger_depended_on(keeper->ledger);
    int64_t faults = keeper->faults;
    for (struct delivery delivery = {0};
         !keeper->stopping && faults == keeper->faults &&
         ledger_get_next(keeper->ledger, &delivery, &keeper->scratch) && delivery.number < before;
         keeper_breathe(keeper)) {
        if (g_array_binary_search(needed, &delivery.number, compare_numbers, NULL) ||
            !may_forget(keeper, &delivery, before))
            continue;
        if (ledger_named(keeper->ledger, delivery.path) == delivery.number)
            ledger_name(keeper->ledger, delivery.path, 0);
        ledger_erase(keeper->ledger, &delivery);
    }
}
