/* Calls to an Iceberg REST catalog. */
#pragma once

#include "ingest/iceberg/iceberg.h"
#include "ingest/store/http/signer.h"

struct iceberg_catalog {
    const struct options *options;
    struct signer *signer; /* NULL if it asks for no credentials */
    char *root;            /* the URL before `/namespaces`; NULL until the catalog has told its settings */
    char *separator;       /* between the levels of a namespace, encoded */
};

/* `name` is the namespace's levels and then the table. With `in_namespace`, the call is to the namespace's tables.
 * `body` and `reply` may be NULL. `*status` is the reply's, or 0. */
MUST_CHECK int rest_ask(struct iceberg_catalog *catalog, const char *method, char **name, bool in_namespace,
                        const cJSON *body, cJSON **reply, long *status, struct error *err);
