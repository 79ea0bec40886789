/* The deliveries of one commit, and the task that loads them. */
#pragma once

#include "state/core/deliveries.h"
#include "state/core/task.h"

/* An operator's request to take rows out of a table. */
struct retraction {
    GArray *numbers;
    const char *operator_name;
    bool is_done;
    int code;
    struct error error;
};

/* Loads and commits one batch of `feed`; or, if that is NULL, the table's retraction or the history that it lacks. */
struct task *batch_task(struct core *core, struct table *table, struct feed *feed);

/* A load as its manifest has it. It borrows the load's strings. */
struct outcome batch_record_of(struct core *core, const struct delivery *load);
/* Whether nothing has come to light against the bytes of a ready delivery. If something has, it is decided anew. */
bool batch_may_read(struct core *core, struct delivery *delivery);
/* What a worker needs to split it. */
struct job_input batch_container_input(struct core *core, const struct delivery *container, struct arena *arena);

/* The rest is for gather.c. */
struct member {
    struct claim claim;
    struct delivery *unsaved; /* until it has a row */
    int64_t first_of_chain;   /* the number of the first member that it follows, or its own */
    int64_t seen_again;       /* as in struct relations */
    bool previous_left;       /* the same */
    bool is_followed;         /* by a later version in this batch */
    bool is_in_question;      /* an earlier version in this batch did not come out as this one was told */
    bool is_mended, is_reload, removes_rows, restores_deleted;
    int64_t reloaded; /* the load that a reload replaces */
};

struct removed_load {
    int64_t number;
    int64_t replaced_by; /* the index of a member; -1 if it is retracted */
};

struct batch {
    struct task task;
    struct table *table;
    struct feed *feed;             /* NULL if it loads no file */
    struct retraction *retraction; /* NULL unless that is what it does */
    GPtrArray *members;
    GArray *inputs, *records; /* of the job; one input for each member */
    GArray *removals;         /* struct removed_load */
    int64_t bytes, read_bytes;

    /* While it is gathered. */
    struct agenda agenda;
    struct unsaved unsaved;
    size_t next_unsaved;
    GHashTable *last_of_stem; /* to one more than the index of a member */
    GHashTable *last_loads;   /* during one slice: from a stem to the number of its last load, or 0 */
    int64_t last_number;      /* what arrives meanwhile is for the next batch */
    bool was_limited;         /* to what a discarded batch had */
    int deferred;
    bool has_skipped_ahead; /* past arrivals, too many of which were deferred */
    bool has_moved_any;     /* out of the queue, or to its back, without taking it */
    bool waives_line_end;
    int64_t carried; /* the table's, once this is committed */

    /* Once the worker has read it. */
    struct outcome *outcomes;
    struct arena outcome_strings;
    size_t cursor;
    bool is_acceptable, is_committed;
    GHashTable *contents; /* struct load_mark to struct member, for duplicates=content */
    struct table_state state;
    const char *drift[DRIFT_KIND_COUNT];
    struct commit_figures figures;
    bool is_shown; /* as loading */
};

/* Each takes one more slice, and returns true once the batch is whole. */
bool batch_gather(struct core *core, struct batch *batch);
/* The next part of the history that the manifests of a new source id lack. */
bool batch_gather_history(struct core *core, struct batch *batch);
