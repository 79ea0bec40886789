#include "tests/sim/tables.h"

#include "tests/sim/oracle.h"
#include "tests/sim/write_modes.h"

enum { MAX_TABLES = 4 };

static struct sim_table tables[MAX_TABLES];

void tables_reset(void) {
    for (struct sim_table *table = tables; table < tables + MAX_TABLES; table++) {
        GArray *entries = table->entries ? table->entries : g_array_new(false, false, sizeof(struct entry));
        *table = (struct sim_table){.entries = g_array_set_size(entries, 0), .version = -1};
    }
}

struct sim_table *table_at(const char *location) {
    struct sim_table *table = tables;
    while (table->location && strcmp(table->location, location) != 0)
        table++;
    g_assert(table < tables + MAX_TABLES - 1);
    table->location = table->location ? table->location : COPY(location);
    return table;
}

struct sim_table *table_by_index(int index) {
    return tables[index].location ? &tables[index] : NULL;
}

struct table_state table_state_of(const struct sim_table *table) {
    bool exists = table->version >= 0;
    return (struct table_state){.exists = exists,
                                .id = exists ? table->location : NULL,
                                .version = table->version,
                                .batch = table->batch,
                                .commit_time = table->commit_time};
}

static void add_entry(struct sim_table *table, struct entry entry) {
    entry.outcome.batch = table->batch;
    entry.outcome.table_version = table->version;
    entry.outcome.commit_time = table->commit_time;
    entry.outcome.mark.hasher_state = NULL;
    entry.outcome.replaces = 0;
    entry.next_line = oracle_next_line();
    g_array_append_val(table->entries, entry);
}

static void remove_rows(struct sim_table *table, const char *id) {
    for (size_t i = 0, count = table->entries->len; i < count; i++) {
        struct entry *entry = entry_at(table, i);
        if (entry->is_removed || strcmp(entry->outcome.id, id) != 0)
            continue;
        TELL("  TABLE %s loses the rows of %s", table->location, id);
        oracle_will_remove_rows(entry);
        entry->is_removed = true;
        struct entry removal = {.outcome = entry->outcome, .is_removed = true};
        removal.outcome.kind = OUTCOME_REMOVED;
        add_entry(table, removal);
    }
}

int table_commit(struct sim_table *table, const struct job *job, const GArray *entries) {
    static const char *const kinds[] = {"loads", "appends", "repeats", "removes", "adopts"};
    if (job->previous_batch != table->batch)
        return -ESTALE;
    if (job->batch <= table->batch)
        violate("the batch number of %s went back", table->location);
    table->batch = job->batch;
    table->version++;
    table->commit_time = wall_now();
    for (size_t i = 0; i < job->removal_count; i++)
        remove_rows(table, job->removals[i].id);
    for (size_t i = 0; i < entries->len; i++) {
        const struct entry *entry = &g_array_index(entries, struct entry, i);
        if (entry->outcome.kind > OUTCOME_ADOPTED || entry->is_void)
            continue;
        TELL("  TABLE %s %s %s @%s: %s from record %d", table->location, kinds[entry->outcome.kind],
             entry->outcome.path, entry->outcome.id, bytes_text(&entry->content), entry->first_cell / 2);
        disk_sync_serial(entry->serial); /* a worker makes its sources durable first */
        write_mode_will_commit(table, job, entries->len, entry);
        oracle_will_commit(table, entry);
        add_entry(table, *entry);
    }
    return 0;
}
