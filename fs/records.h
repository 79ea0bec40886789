/* What outlives a keeper: the layout of the memory that the holder keeps for the next one.
 *
 * R1. A keeper may die between any two instructions. So records are flat, refer to each other by key, and count only
 *     once their key is set. Every index over them is rebuilt by the next keeper.
 * R2. A later release takes over from this one. Any change here needs a new RECORDS_VERSION, and code that converts
 *     the records of the earlier ones. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum { RECORDS_VERSION = 1, LONGEST_NAME = 1024, SHORT_NAME_SIZE = 112, EVIDENCE_SIZE = 160 };

enum record_kind {
    RECORD_NODE = 1,
    RECORD_SHORT_NAME,
    RECORD_LONG_NAME,
    RECORD_OPEN_NODE,
    RECORD_HANDLE,
    RECORD_JOB,
    RECORD_INTENT,
    RECORD_KINDS
};

struct mount_record {
    uint32_t version;
    uint32_t protocol; /* the kernel's minor version */
    uint64_t device;   /* of the mount */
    bool can_resend, can_pass_through;
    _Atomic uint64_t last_key;
};

/* What tells that a file was written to. */
struct stamp {
    int64_t size, seconds, nanoseconds;
};

struct node_record {
    uint64_t id, lookups;
    uint64_t device, inode;
    struct stamp reported; /* to the kernel, most lately */
    uint32_t mode, owner, group;
    bool retired, deleted;
};

struct name_record {
    uint64_t node, parent;
    char text[];
};

enum { BACKING_UNDECIDED = 0, BACKING_NONE = -1 };

/* What the handles of one node share. All but `backing` is about its writers, and starts afresh with the first. */
struct open_node_record {
    uint64_t node;
    int32_t backing; /* the kernel's id of the file underneath, or one of the above */
    bool created, changed, edited;
    bool may_be_mapped; /* by a mapping that outlives its handle */
    struct stamp opened, flushed;
    bool accused;
    char evidence[EVIDENCE_SIZE];
};

struct handle_record {
    uint64_t id, node;
    uint64_t opened_by; /* the request */
    int32_t flags;      /* of open(2) */
    uint32_t user, group;
    bool is_state;
    bool unheard;   /* the reply that named it was never sent */
    bool bypasses;  /* the kernel does its reads and writes */
    bool lingering; /* the kernel has released it, but a mapping remains */

    /* The remaining fields are for a handle that is open for writing. */
    bool changed, flushed;
    bool last_holder_killed, doubted; /* by the latest close(), whose evidence follows */
    char evidence[EVIDENCE_SIZE];
    struct stamp opened;
    uint64_t append_request;
    int64_t append_offset;
    int64_t job, process;
    char writer[128];
};

struct job_record {
    uint64_t handle; /* the directory through which `landfs run` began it */
    int64_t number;
    int32_t runner;
    uint32_t user; /* the runner's real one */
    char command[512];
};

/* A request that is about to make a change which could not be told afterwards from an earlier one. */
struct intent_record {
    uint64_t request;

    /* The rest is for a rename. */
    uint64_t parent, new_parent, node, other_node;
    uint64_t device, inode; /* of what is moved */
    bool exchange, replaces_last, done;
    char name[LONGEST_NAME + 1], new_name[LONGEST_NAME + 1];
};
