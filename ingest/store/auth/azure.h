/* Azure Storage's addresses, request signing and credential sources. */
#pragma once

#include "ingest/store/http/signer.h"

/* The account that the settings name, or NULL. The caller frees it. */
char *azure_account(const struct options *options);
/* Of the service "Blob" or "Queue". `suffix` is the domain after the service's name, or NULL. The caller frees it. */
char *azure_endpoint(const struct options *options, const char *account, const char *service, const char *suffix);
/* Like azure_endpoint, for blobs, where options and variables may name an address too. None that is another account's
 * is used. */
MUST_CHECK int azure_blob_endpoint(const struct options *options, const char *account, const char *suffix,
                                   char **endpoint, struct error *err);
struct signer *azure_signer_new(const struct options *options, const char *account);
