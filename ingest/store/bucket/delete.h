/* Deleting an object that its producer may replace at any moment, without taking the replacement. */
#pragma once

#include "ingest/store/bucket/bucket.h"

enum delete_guard {
    GUARD_CONDITION, /* the store refuses the delete if the version is another */
    GUARD_HISTORY,   /* the bucket keeps every version, so a wrong delete can be undone */
};

/* -EOPNOTSUPP, with what to do, if neither holds for this key. */
MUST_CHECK int delete_choose_guard(struct store *store, const char *key, enum delete_guard *guard, struct error *err);
/* -ESTALE if the key has another version by now, which then stays. */
MUST_CHECK int delete_guarded(struct store *store, const char *key, const char *version, enum delete_guard guard,
                              struct error *err);

/* The top of a key's history in a versioned bucket, which S3 lists newest first. */
struct object_history {
    char *key;          /* with the prefix, as the listing names it */
    GPtrArray *markers; /* char *: the ids of the delete markers above the newest version */
    bool has_version;
    /* Of the entry that is being read, and in the end of the newest version. */
    bool is_of_key;
    char *id;
    struct object_info info;
};

/* Fills in a history that has only its key from a listing of versions. */
MUST_CHECK int history_parse(struct object_history *history, struct span reply, struct error *err);
void history_clear(struct object_history *history);
#define AUTO_HISTORY __attribute__((cleanup(history_clear))) struct object_history
