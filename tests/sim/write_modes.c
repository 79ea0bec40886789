#include "tests/sim/write_modes.h"

#include "state/model/delivery.h"
#include "tests/sim/oracle.h"

void write_mode_decide(const struct job_input *input, struct entry *entry) {
    struct outcome *outcome = &entry->outcome;
    if (history.plan.write_mode == WRITE_MODE_MERGE && outcome->kind != OUTCOME_DUPLICATE)
        outcome->effect = EFFECT_MERGES;
    if (history.plan.write_mode != WRITE_MODE_SNAPSHOT)
        return;
    /* No commit will tell of it. */
    if (outcome->kind == OUTCOME_DUPLICATE && input->is_only_a_look)
        oracle_may_merge(&entry->content);
    outcome->effect = input->is_overtaken ? EFFECT_ADDS : EFFECT_REPLACES_ALL;
    if (input->is_overtaken) {
        outcome->dropped_rows = outcome->rows;
        outcome->rows = outcome->corrupt_rows = 0;
    }
}

static bool is_written_after(const struct entry *entry, const struct entry *load) {
    for (int i = 0; i < entry->content.count; i++)
        if (entry->content.cells[i].line < load->next_line)
            return false;
    return entry->content.count > 0;
}

static bool have_same_content(const struct entry *a, const struct entry *b) {
    return hashes_equal(a->outcome.mark.content_hash, b->outcome.mark.content_hash);
}

static bool is_same_file(const struct entry *a, const struct entry *b) {
    return a->serial == b->serial && a->outcome.modified == b->outcome.modified &&
           a->content.count == b->content.count && a->content.count > 0 &&
           memcmp(a->content.cells, b->content.cells, a->content.count * sizeof *a->content.cells) == 0;
}

static void check_snapshot(const struct sim_table *table, const struct entry *entry) {
    const struct outcome *outcome = &entry->outcome;
    const struct entry *current = NULL;
    for (size_t i = 0; i < table->entries->len; i++) {
        const struct entry *load = entry_at(table, i);
        current = load->outcome.effect == EFFECT_REPLACES_ALL ? load : current;
        if (outcome->kind == OUTCOME_LOADED && is_same_file(entry, load))
            violate("the snapshot %s loads again, though its file has not changed", outcome->path);
    }
    bool is_overtaken = current && delivery_number_of(current->outcome.id) > delivery_number_of(outcome->id);
    if (outcome->kind == OUTCOME_APPENDED)
        violate("only the end of the snapshot %s loads", outcome->path);
    else if (outcome->kind == OUTCOME_DUPLICATE && !(current && have_same_content(entry, current)))
        violate("%s is taken for a duplicate, though the table holds another snapshot", outcome->path);
    else if (is_overtaken != (outcome->effect != EFFECT_REPLACES_ALL))
        violate("the snapshot %s %s", outcome->path, is_overtaken ? "replaces a later one" : "is dropped");
    if (outcome->kind == OUTCOME_DUPLICATE)
        oracle_may_merge(&entry->content);
}

void write_mode_will_commit(const struct sim_table *table, const struct job *job, size_t count,
                            const struct entry *entry) {
    if (history.plan.write_mode == WRITE_MODE_APPEND)
        return;
    if (job->removal_count > 0)
        violate("rows of %s are taken out, though those that they displaced cannot come back", table->location);
    /* A failing ledger may keep the row, and so the id, of a log that has been emptied. */
    bool is_blind = history.plan.tails && history.plan.faults & 1U << FAULT_LEDGER_FAILS;
    /* Only a mount's journal keeps the numbers rising if the clock is set back and the ledger is lost. */
    is_blind |= !history.plan.is_always_mounted && times_may_mislead();
    for (size_t i = 0; !is_blind && !oracle_is_released(entry->outcome.id) && i < table->entries->len; i++) {
        const struct entry *load = entry_at(table, i);
        if (is_written_after(entry, load) && strcmp(entry->outcome.id, load->outcome.id) <= 0)
            violate("%s ranks below %s, which had loaded before it was written", entry->outcome.path,
                    load->outcome.path);
    }
    if (history.plan.write_mode == WRITE_MODE_SNAPSHOT && count > 1)
        violate("%zu snapshots share a commit", count);
    if (history.plan.write_mode == WRITE_MODE_SNAPSHOT)
        check_snapshot(table, entry);
}
