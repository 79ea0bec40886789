/* What a run of Delta commits does to a table's set of data files. */
#pragma once

#include "ingest/delta/log/log.h"

struct changes {
    struct snapshot added; /* its files are those that the commits add, and do not remove again */
    GHashTable *displaced; /* the keys of earlier files that they remove, or may be adding a second time */
    bool only_rearranges;  /* no row came or went */
};

struct changes changes_new(void);
void changes_clear(struct changes *changes);
#define AUTO_CHANGES __attribute__((cleanup(changes_clear))) struct changes

/* Of the commits after `version`, up to the table's. -ENOENT if the log no longer has them. */
MUST_CHECK int changes_read(struct changes *changes, struct delta_table *table, int64_t version, struct error *err);
/* Tells that commit from any other that had its version. -ENOENT likewise. The caller frees it. */
MUST_CHECK int changes_fingerprint(struct delta_table *table, int64_t version, char **fingerprint, struct error *err);
