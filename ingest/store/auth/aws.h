/* Amazon's request signing (version 4) and credential sources. */
#pragma once

#include "ingest/store/http/signer.h"

/* The caller frees it. */
char *aws_region(const struct options *options);
/* The address that the environment gives for a service, such as "S3", or NULL. */
const char *aws_endpoint(const char *service);
/* Of an address such as https://glue.eu-west-1.amazonaws.com/iceberg. Both stay NULL for one that is not Amazon's. The
 * caller frees them. */
void aws_read_address(const char *url, char **service, char **region);
/* https://SERVICE.REGION and the domain of that region's partition. The caller frees it. */
char *aws_address(const char *service, const char *region);
/* Amazon's address for a bucket, and then `path`. The caller frees it. */
char *aws_bucket_address(const char *bucket, const char *region, const char *path);
struct signer *aws_signer_new(const struct options *options, const char *region, const char *service);

/* `scope` is "region/service". */
void aws_sign(const struct credentials *credentials, const char *scope, int64_t now, struct http_call *call);
/* The credentials of the first source that applies. */
MUST_CHECK int aws_find_credentials(const struct options *options, struct credentials *credentials, struct error *err);
/* Like aws_find_credentials, or with `roleArn` that role's. */
MUST_CHECK int aws_fetch_credentials(const struct signer *signer, struct credentials *credentials, struct error *err);
