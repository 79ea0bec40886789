/* Google's credential sources. */
#pragma once

#include "ingest/store/cloud/signer.h"

struct signer *google_signer_new(const struct options *options);
