/* --dry-run for the verbs that go through a whole source. */
#pragma once

#include "state/actions.h"
#include "state/report/page.h"
#include "tools/verb.h"

/* Prints each step to the page as it comes, and stops at Ctrl-C. */
struct request dry_run_request(struct page *page);
/* What `load` or `mount` would do with each file. Returns the exit status. */
MUST_CHECK int dry_run_source(const struct invocation *call, enum keeper_role role, struct error *err);
