/* The sources of AWS credentials. Each returns 1 when it has filled them in, and 0 when it does not apply. */
#pragma once

#include "ingest/store/auth/aws.h"

typedef int aws_source(const struct options *options, struct credentials *credentials, struct error *err);
aws_source aws_from_settings, aws_from_profile, aws_from_container, aws_from_instance;

/* Only `arn` is needed. */
struct aws_role {
    const char *arn, *external_id, *session_name, *seconds;
    const char *token_file; /* of a web identity */
};

/* `caller` is NULL for a web identity. */
MUST_CHECK int aws_assume_role(const struct options *options, const struct aws_role *role,
                               const struct credentials *caller, struct credentials *credentials, struct error *err);
/* From XML or JSON, as `find` reads it. `giver` is for the message. */
MUST_CHECK int aws_read_credentials(struct span reply, char *(*find)(struct span, const char *), const char *token_name,
                                    const char *giver, struct credentials *credentials, struct error *err);
/* NULL if it states none. The caller frees it. */
char *aws_profile_region(void);
