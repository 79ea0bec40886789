/* The files of `.state` that have fixed names. */
#pragma once

#include "state/report/page.h"
#include "state/report/report.h"

struct document {
    const char *name;
    /* `target` is the table's key, for those under tables/. NULL for the two exports. */
    int (*write)(struct report *report, int64_t target, struct page *page, struct error *err);
    bool json;
};

/* Each ends with a NULL name. */
extern const struct document top_documents[], table_documents[];
