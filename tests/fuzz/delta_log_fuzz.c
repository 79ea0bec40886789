/* The input is tried as a commit, as a schema and as a name in the log. Its bytes from 0x80 up stand for pieces of a
 * log, which a fuzzer would be slow to find. */
#include "ingest/delta/log/checkpoint.h"
#include "ingest/delta/types/schema_json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define SCHEMA "{\\\"fields\\\":[{\\\"name\\\":\\\"a\\\",\\\"type\\\":\\\"long\\\"}]}"

static const char *const pieces[] = {
    "{\"protocol\":{\"minReaderVersion\":1,\"minWriterVersion\":2",
    ("{\"metaData\":{\"id\":\"x\",\"schemaString\":\"" SCHEMA "\""),
    "{\"add\":{\"path\":\"a%20\",\"size\":1",
    "{\"remove\":{\"path\":\"a \"",
    "{\"txn\":{\"appId\":\"landfs/a\",\"version\":",
    "{\"domainMetadata\":{\"domain\":\"d\"",
    "{\"commitInfo\":{\"operation\":\"RESTORE\",\"operationParameters\":{\"version\":",
    ",\"deletionVector\":{\"pathOrInlineDv\":\"v\"",
    ",\"configuration\":{\"delta.deletedFileRetentionDuration\":\"",
    ",\"stats\":\"{\\\"numRecords\\\":",
    ",\"readerFeatures\":[",
    ",\"partitionColumns\":[",
    ",\"partitionValues\":{",
    ",\"deletionTimestamp\":",
    "}}\n",
    "{\"type\":\"struct\",\"fields\":[",
    "{\"name\":\"a\",\"type\":",
    "{\"type\":\"array\",\"elementType\":",
    "{\"type\":\"map\",\"keyType\":\"string\",\"valueType\":",
    "\"decimal(9,2)\"",
    ",\"metadata\":{",
    "}]}",
    "00000000000000000001.checkpoint.",
};

static void try_commit(struct span commit) {
    struct error err;
    AUTO_SNAPSHOT snapshot;
    snapshot_init(&snapshot, true);
    if (snapshot_apply_commit(&snapshot, commit, 1, &err) < 0 || !snapshot.protocol_action || !snapshot.metadata.action)
        return;
    AUTO_BUF checkpoint = {0};
    int64_t rows;
    g_assert(checkpoint_encode(&snapshot, &checkpoint, &rows, &err) == 0);
    g_assert(rows >= 2 + g_hash_table_size(snapshot.files));
}

static void try_schema(const char *text) {
    struct error err;
    g_autoptr(Field) schema = NULL;
    g_autoptr(Field) again = NULL;
    if (schema_from_json(text, &schema, &err) < 0)
        return;
    AUTO_BUF json = {0};
    schema_to_json(schema, &json);
    g_assert(schema_from_json(buf_text(&json), &again, &err) == 0);
    g_assert(field_equal(schema, again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUF text = {0};
    for (size_t i = 0; i < size; i++) {
        if (data[i] >= 0x80 && data[i] < 0x80 + 2 * G_N_ELEMENTS(pieces))
            buf_append_text(&text, pieces[(data[i] - 0x80) / 2]);
        else
            buf_append_byte(&text, data[i]);
    }
    log_parse_name(buf_text(&text));
    try_schema(buf_text(&text));
    AUTO_BUF commit = {0};
    buf_printf(&commit, "%s}}\n%s}}\n", pieces[0], pieces[1]);
    buf_append(&commit, text.data, text.len);
    try_commit(buf_span(&commit));
    return 0;
}
