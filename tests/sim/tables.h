/* The Delta tables: each is its manifests' entries, and the lines that each entry brought. Commits are durable. */
#pragma once

#include "base/job.h"
#include "tests/sim/disk.h"

struct entry {
    struct outcome outcome;
    struct bytes content;            /* all of the file, decompressed */
    const char *part, *container_id; /* if `content` is a part; else NULL */
    int serial;                      /* of the inode that was read */
    int first_cell;                  /* its rows are the lines that end from here on */
    int next_line;                   /* lines from this number on were written after its commit */
    bool is_removed, is_void;
    bool was_whole; /* it was not read while it grew */
    bool was_spooled;
};

struct sim_table {
    const char *location;
    GArray *entries;
    int64_t batch, version, commit_time;
    bool is_hung;
};

void tables_reset(void);
struct sim_table *table_at(const char *location);
/* NULL after the last. */
struct sim_table *table_by_index(int index);

static inline struct entry *entry_at(const struct sim_table *table, size_t index) {
    return &g_array_index(table->entries, struct entry, index);
}

struct table_state table_state_of(const struct sim_table *table);
/* -ESTALE unless the table is at the batch that the job expects. */
int table_commit(struct sim_table *table, const struct job *job, const GArray *entries);
