#include "ingest/store/bucket/queue.h"

#include "ingest/store/auth/aws.h"
#include "ingest/store/auth/azure.h"
#include "ingest/store/auth/google.h"
#include "ingest/store/bucket/events.h"
#include "ingest/store/http/xml.h"

enum { LONGEST_POLL_SECONDS = 20, SQS_AT_ONCE = 10, PUBSUB_AT_ONCE = 500, PUBSUB_SILENCE = 3 * G_TIME_SPAN_MINUTE };

struct queue {
    const struct bucket *bucket;
    struct signer *signer;
    char *url;
    GArray *receipts; /* struct http_pair: a message's id, and what acknowledges it */
    int (*receive)(struct queue *queue, GHashTable *keys, struct error *err);
    int (*acknowledge)(struct queue *queue, struct error *err);
};

static const struct http_pair *receipt_at(const struct queue *queue, guint index) {
    return &g_array_index(queue->receipts, struct http_pair, index);
}

static int call_sqs(struct queue *queue, const char *target, cJSON *body, cJSON **reply, struct error *err) {
    g_autofree char *origin = g_strndup(queue->url, http_url_path(queue->url) - queue->url);
    AUTO_CALL call = http_call_to("POST", g_strconcat(origin, "/", NULL), queue->signer, queue->bucket->patience);
    http_pairs_add(call.headers, "content-type", "application/x-amz-json-1.0");
    http_pairs_add(call.headers, "x-amz-target", target);
    cJSON_AddStringToObject(body, "QueueUrl", queue->url);
    return json_exchange(&call, body, reply, err);
}

static int receive_sqs(struct queue *queue, GHashTable *keys, struct error *err) {
    g_autoptr(cJSON) body = cJSON_CreateObject();
    g_autoptr(cJSON) reply = NULL;
    int64_t seconds = MIN(LONGEST_POLL_SECONDS, queue->bucket->patience / 2 / G_TIME_SPAN_SECOND);
    cJSON_AddNumberToObject(body, "MaxNumberOfMessages", SQS_AT_ONCE);
    cJSON_AddNumberToObject(body, "WaitTimeSeconds", (double)seconds);
    TRY(call_sqs(queue, "AmazonSQS.ReceiveMessage", body, &reply, err));
    const cJSON *message;
    cJSON_ArrayForEach(message, json_child(reply, "Messages")) {
        if (events_of_s3(queue->bucket, json_text(message, "Body"), keys))
            http_pairs_add(queue->receipts, "", json_text(message, "ReceiptHandle"));
    }
    return 0;
}

static int acknowledge_sqs(struct queue *queue, struct error *err) {
    g_autoptr(cJSON) body = cJSON_CreateObject();
    g_autoptr(cJSON) reply = NULL;
    cJSON *entries = cJSON_AddArrayToObject(body, "Entries");
    for (guint i = 0; i < queue->receipts->len; i++) {
        g_autofree char *id = g_strdup_printf("%u", i);
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddStringToObject(entry, "Id", id);
        cJSON_AddStringToObject(entry, "ReceiptHandle", receipt_at(queue, i)->value);
        cJSON_AddItemToArray(entries, entry);
    }
    TRY(call_sqs(queue, "AmazonSQS.DeleteMessageBatch", body, &reply, err));
    const char *refusal = json_text(cJSON_GetArrayItem(json_child(reply, "Failed"), 0), "Code");
    return refusal ? error_set(err, -EIO, "%s did not delete a message: %s", queue->url, refusal) : 0;
}

struct azure_page {
    const struct bucket *bucket;
    GHashTable *keys;
    GArray *receipts;
    char *id, *receipt;
    bool is_event;
};

static int take_azure_element(void *context, const char *element, const char *text, G_GNUC_UNUSED struct error *err) {
    struct azure_page *page = context;
    char **kept = g_str_equal(element, "MessageId")    ? &page->id
                  : g_str_equal(element, "PopReceipt") ? &page->receipt
                                                       : NULL;
    if (kept) {
        g_free(*kept);
        *kept = g_strdup(text);
    } else if (g_str_equal(element, "MessageText")) {
        page->is_event = events_of_azure(page->bucket, text, page->keys);
    } else if (g_str_equal(element, "QueueMessage")) {
        if (page->is_event && page->id)
            http_pairs_add(page->receipts, page->id, page->receipt);
        page->is_event = false;
    }
    return 0;
}

int queue_read_azure_page(const struct bucket *bucket, struct span reply, GHashTable *keys, GArray *receipts,
                          struct error *err) {
    struct azure_page page = {.bucket = bucket, .keys = keys, .receipts = receipts};
    int rc = xml_visit(reply, take_azure_element, &page, err);
    g_free(page.id);
    g_free(page.receipt);
    return rc;
}

static int receive_azure(struct queue *queue, GHashTable *keys, struct error *err) {
    AUTO_CALL call = http_call_to("GET", g_strdup(queue->url), queue->signer, queue->bucket->patience);
    http_pairs_add(call.query, "numofmessages", "32");
    call.reply_element = "QueueMessagesList";
    TRY(http_perform(&call, err));
    return queue_read_azure_page(queue->bucket, buf_span(&call.reply), keys, queue->receipts, err);
}

static int acknowledge_azure(struct queue *queue, struct error *err) {
    for (guint i = 0; i < queue->receipts->len; i++) {
        g_autofree char *id = g_uri_escape_string(receipt_at(queue, i)->name, NULL, false);
        AUTO_CALL call =
            http_call_to("DELETE", g_build_path("/", queue->url, id, NULL), queue->signer, queue->bucket->patience);
        http_pairs_add(call.query, "popreceipt", receipt_at(queue, i)->value);
        int rc = http_perform(&call, err);
        TRY(rc == -ENOENT ? 0 : rc);
    }
    return 0;
}

static int call_pubsub(struct queue *queue, const char *verb, const cJSON *body, cJSON **reply, struct error *err) {
    AUTO_CALL call = http_call_to("POST", g_strconcat(queue->url, verb, NULL), queue->signer, queue->bucket->patience);
    call.silence = reply ? PUBSUB_SILENCE : 0; /* a pull is held for as long as the service likes */
    http_pairs_add(call.headers, "content-type", "application/json");
    return json_exchange(&call, body, reply, err);
}

static int receive_pubsub(struct queue *queue, GHashTable *keys, struct error *err) {
    g_autoptr(cJSON) body = cJSON_CreateObject();
    g_autoptr(cJSON) reply = NULL;
    cJSON_AddNumberToObject(body, "maxMessages", PUBSUB_AT_ONCE);
    TRY(call_pubsub(queue, ":pull", body, &reply, err));
    const cJSON *received;
    cJSON_ArrayForEach(received, json_child(reply, "receivedMessages")) {
        if (events_of_gcs(queue->bucket, json_child(json_child(received, "message"), "attributes"), keys))
            http_pairs_add(queue->receipts, "", json_text(received, "ackId"));
    }
    return 0;
}

static int acknowledge_pubsub(struct queue *queue, struct error *err) {
    g_autoptr(cJSON) body = cJSON_CreateObject();
    cJSON *ids = cJSON_AddArrayToObject(body, "ackIds");
    for (guint i = 0; i < queue->receipts->len; i++)
        cJSON_AddItemToArray(ids, cJSON_CreateString(receipt_at(queue, i)->value));
    return call_pubsub(queue, ":acknowledge", body, NULL, err);
}

static struct queue sqs_queue(const struct options *options) {
    const char *host = strstr(options->queue_url, "//sqs.");
    g_autofree char *region = host ? g_strndup(host + 6, strcspn(host + 6, ".")) : aws_region(options);
    return (struct queue){.signer = aws_signer_new(options, region, "sqs"),
                          .url = g_strdup(options->queue_url),
                          .receive = receive_sqs,
                          .acknowledge = acknowledge_sqs};
}

static struct queue azure_queue(const struct bucket *bucket, const struct options *options) {
    const char *account = bucket->signer->scope;
    g_autofree char *endpoint = azure_endpoint(options, account, "Queue", bucket->domain);
    g_autofree char *name = g_uri_escape_string(options->queue_name, NULL, false);
    return (struct queue){.signer = azure_signer_new(options, account),
                          .url = g_build_path("/", endpoint, name, "messages", NULL),
                          .receive = receive_azure,
                          .acknowledge = acknowledge_azure};
}

static struct queue pubsub_queue(const struct options *options) {
    g_autofree char *name =
        strchr(options->subscription, '/')
            ? g_strdup(options->subscription)
            : g_strdup_printf("projects/%s/subscriptions/%s", options->project_id, options->subscription);
    g_autofree char *path = http_encode_path(name);
    const char *endpoint = variable_or("PUBSUB_EMULATOR_HOST", "https://pubsub.googleapis.com");
    return (struct queue){.signer = google_signer_new(options),
                          .url = g_build_path("/", endpoint, "v1", path, NULL),
                          .receive = receive_pubsub,
                          .acknowledge = acknowledge_pubsub};
}

#define QUEUE_OPTIONS "queueUrl for S3, queueName for Azure or subscription for GCS"

int queue_check_options(const struct options *options, struct error *err) {
    if (g_ascii_strcasecmp(options->use_managed_file_events, "false") != 0)
        return error_set(
            err, ERR_SETTING,
            "useManagedFileEvents exists only inside Databricks; set useNotifications=true, with " QUEUE_OPTIONS);
    if (options->use_notifications && !options->queue_url && !options->queue_name && !options->subscription)
        return error_set(err, ERR_SETTING, "useNotifications needs a queue that exists already: set " QUEUE_OPTIONS);
    if (options->subscription && !strchr(options->subscription, '/') && !options->project_id)
        return error_set(err, ERR_SETTING, "subscription needs projectId, or the form projects/P/subscriptions/S");
    return 0;
}

int queue_open(struct store *store, const struct options *options, struct queue **queue, struct error *err) {
    const struct bucket *bucket = (struct bucket *)store;
    const struct cloud *cloud = bucket->cloud;
    if (!(cloud->is_azure ? options->queue_name : cloud->is_google ? options->subscription : options->queue_url))
        return error_set(err, ERR_SETTING, "the queue is not of the source's cloud: set " QUEUE_OPTIONS);
    *queue = g_new(struct queue, 1);
    **queue = cloud->is_azure    ? azure_queue(bucket, options)
              : cloud->is_google ? pubsub_queue(options)
                                 : sqs_queue(options);
    (*queue)->bucket = bucket;
    (*queue)->receipts = http_pairs_new();
    return 0;
}

void queue_close(struct queue *queue) {
    if (!queue)
        return;
    signer_free(queue->signer);
    g_array_unref(queue->receipts);
    g_free(queue->url);
    g_free(queue);
}

int queue_receive(struct queue *queue, GHashTable *keys, struct error *err) {
    int64_t began = g_get_monotonic_time();
    g_array_set_size(queue->receipts, 0);
    TRY(queue->receive(queue, keys, err));
    /* Not every queue waits for a message, and each request is paid for. */
    int64_t rest = began + G_TIME_SPAN_SECOND - g_get_monotonic_time();
    if (queue->receipts->len == 0 && rest > 0)
        g_usleep(rest);
    return 0;
}

int queue_acknowledge(struct queue *queue, struct error *err) {
    return queue && queue->receipts->len ? queue->acknowledge(queue, err) : 0;
}
