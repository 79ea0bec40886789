/* Google's credential sources. */
#pragma once

#include "ingest/store/http/signer.h"

#define GOOGLE_SCOPE "https://www.googleapis.com/auth/cloud-platform"

/* From a credentials file of the type external_account. */
MUST_CHECK int google_federate(const struct options *options, const cJSON *account, struct credentials *credentials,
                               struct error *err);
struct signer *google_signer_new(const struct options *options);
