/* The queue that a bucket's events go to: SQS, Azure Queue Storage or Pub/Sub. */
#pragma once

#include "ingest/store/store.h"

struct bucket;
struct queue;

/* ERR_SETTING for notification options that cannot work. */
MUST_CHECK int queue_check_options(const struct options *options, struct error *err);
/* `bucket` must outlive it. */
MUST_CHECK int queue_open(struct store *bucket, const struct options *options, struct queue **queue, struct error *err);
void queue_close(struct queue *queue);
/* Waits a while for events, and adds the store's keys that they name to a set of strings. An empty key stands for more
 * than the events tell. */
MUST_CHECK int queue_receive(struct queue *queue, GHashTable *keys, struct error *err);
/* Removes the events that were last received. A message that is no store's event stays: it is not landfs's. */
MUST_CHECK int queue_acknowledge(struct queue *queue, struct error *err);

/* Adds the keys that one reply of an Azure queue names, and for each event an http_pair of its id and its receipt. */
MUST_CHECK int queue_read_azure_page(const struct bucket *bucket, struct span reply, GHashTable *keys, GArray *receipts,
                                     struct error *err);
