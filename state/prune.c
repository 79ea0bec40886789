#include "state/delivery.h"
#include "state/listing.h"
#include "state/remote.h"

enum { AT_ONCE = 256 };

static bool may_forget(struct keeper *keeper, const struct delivery *delivery, int64_t before) {
    bool is_over =
        state_is_committed(delivery->state) || delivery->state == STATE_WITHDRAWN || delivery->state == STATE_NONE;
    if (!is_over || delivery->due || delivery->flags & FLAG_SPOOLED ||
        MAX(delivery->commit_time, delivery->archive_time) >= before)
        return false;
    struct facts file = {0};
    if (source_is_bucket(keeper) ? delivery->archive_time != 0
                                 : facts_beneath(keeper->source.fd, delivery_place(delivery), &file) == -ENOENT)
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
    for (int64_t last = 0, faults = keeper->faults; last < before && !keeper->stopping;) {
        g_autoptr(GArray) numbers = ledger_numbers_after(keeper->ledger, last, AT_ONCE);
        last = numbers->len ? g_array_index(numbers, int64_t, numbers->len - 1) : before;
        for (size_t i = 0; i < numbers->len && faults == keeper->faults; i++) {
            struct delivery delivery;
            if (delivery_get(keeper, g_array_index(numbers, int64_t, i), &delivery) && delivery.number < before &&
                !g_array_binary_search(needed, &delivery.number, compare_numbers, NULL) &&
                may_forget(keeper, &delivery, before)) {
                if (ledger_named(keeper->ledger, delivery.path) == delivery.number)
                    ledger_name(keeper->ledger, delivery.path, 0);
                ledger_erase(keeper->ledger, &delivery);
            }
            keeper_breathe(keeper);
        }
    }
}
