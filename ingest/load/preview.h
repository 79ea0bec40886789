/* What a load of some local files into a new table would give, changing nothing. */
#pragma once

#include "base/job.h"
#include "base/options.h"
#include "ingest/column/column.h"

struct preview_visitor {
    void *context;
    /* Once, before any rows. */
    int (*schema)(void *context, const struct field *schema, struct error *err);
    /* For each file, before its rows: what became of it. */
    int (*file)(void *context, const struct outcome *outcome, struct error *err);
    /* A struct whose children are, by position, the schema's. Returns 1 to skip the rest of this file's rows. */
    int (*rows)(void *context, const struct column *rows, struct error *err);
    /* Options for another way to read that file: one that came close, and one that gives more rows. Each may be NULL.
     */
    void (*alternatives)(void *context, const char *runner_up, const char *suggestion);
};

MUST_CHECK int preview_files(const char *const *paths, size_t count, const struct options *options,
                             const struct preview_visitor *visitor, struct error *err);
