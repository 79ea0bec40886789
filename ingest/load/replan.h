/* Plans a schema, runs the tasks under it, and plans again until every input fits or is excluded. */
#pragma once

#include "ingest/load/work.h"

MUST_CHECK int replan_run(struct load *load, struct error *err);
