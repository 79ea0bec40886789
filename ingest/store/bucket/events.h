/* What the stores say when an object arrives. Each adds the keys of `bucket` that a message names, as queue_receive
 * does, and returns false if the message is no event of its store. */
#pragma once

#include "ingest/store/bucket/bucket.h"
#include "ingest/store/http/json.h"

/* As S3 sends it, or wrapped by SNS or EventBridge. */
bool events_of_s3(const struct bucket *bucket, const char *text, GHashTable *keys);
/* From Event Grid, in its own schema or as CloudEvents, plain or in base64. */
bool events_of_azure(const struct bucket *bucket, const char *text, GHashTable *keys);
bool events_of_gcs(const struct bucket *bucket, const cJSON *attributes, GHashTable *keys);
