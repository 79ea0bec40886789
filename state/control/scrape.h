/* metricsAddress: /metrics and /health over HTTP. There is no authentication, so neither names a file. */
#pragma once

#include "state/keeper.h"

struct scrape_server;

/* Listens. ERR_SETTING if the address is malformed or taken. */
MUST_CHECK int scrape_server_open(const char *address, struct keeper *keeper, struct scrape_server **server,
                                  struct error *err);
/* Starts its thread, which takes no signal. */
void scrape_server_start(struct scrape_server *server);
void scrape_server_free(struct scrape_server *server);
