/* One try of an HTTP call, through libcurl. */
#pragma once

#include "ingest/store/http/http.h"

/* Fills in the call's status and reply. `more_query` is already encoded, or NULL. On failure, `passing` says whether
 * another try could do better. */
MUST_CHECK int transport_send(struct http_call *call, const char *more_query, bool *passing, struct error *err);
