#include "ingest/delta/log/features.h"

#include "ingest/delta/log/constraints.h"
#include "ingest/delta/log/properties.h"

#include <inttypes.h>

enum { READER_WITH_FEATURES = 3, WRITER_WITH_FEATURES = 7 };

/* The first rows are also those that the old version numbers imply. Identity columns are honoured only while there is
 * none. */
static const struct feature {
    const char *name;
    int implied_by_writer;
} features[] = {
    {"appendOnly", 2},          {"invariants", 2},           {"checkConstraints", 3},
    {"changeDataFeed", 4},      {"generatedColumns", 4},     {"columnMapping", 5},
    {"identityColumns", 6},     {"allowColumnDefaults", 0},  {"deletionVectors", 0},
    {"domainMetadata", 0},      {"inCommitTimestamp", 0},    {"timestampNtz", 0},
    {"typeWidening", 0},        {"typeWidening-preview", 0}, {"variantType", 0},
    {"variantType-preview", 0}, {"variantShredding", 0},     {"variantShredding-preview", 0},
    {"vacuumProtocolCheck", 0}, {"v2Checkpoint", 0},         {"rowTracking", 0},
    {"clustering", 0},          {"checkpointProtection", 0},
};

static int refuse(const struct delta_table *table, const char *feature, struct error *err) {
    return error_set(err, -EOPNOTSUPP,
                     "%s uses the table feature %s, which landfs cannot honour; remove it with ALTER TABLE ... DROP "
                     "FEATURE where Spark allows that, or load into another table",
                     store_location(table->store), feature);
}

static int check_names(const struct delta_table *table, char **names, struct error *err) {
    for (; *names; names++) {
        size_t i = 0;
        while (i < G_N_ELEMENTS(features) && !g_str_equal(features[i].name, *names))
            i++;
        if (i == G_N_ELEMENTS(features))
            return refuse(table, *names, err);
    }
    return 0;
}

static int check_version(const struct delta_table *table, const char *role, int64_t needed, int known,
                         struct error *err) {
    if (needed <= known)
        return 0;
    return error_set(err, -EOPNOTSUPP, "%s needs a Delta %s of version %" PRId64 ", and landfs is one of version %d",
                     store_location(table->store), role, needed, known);
}

int features_check_readable(const struct delta_table *table, struct error *err) {
    const struct snapshot *snapshot = &table->snapshot;
    TRY(check_version(table, "reader", snapshot->protocol.reader, READER_WITH_FEATURES, err));
    TRY(check_names(table, snapshot->protocol.reader_features, err));
    if (!snapshot->metadata.schema)
        return error_set(err, snapshot->metadata.schema_code, "%s: %s", store_location(table->store),
                         snapshot->metadata.schema_problem);
    return 0;
}

static int check_identity(const struct delta_table *table, const struct field *column, struct error *err) {
    if (!column->metadata || !strstr(column->metadata, "\"delta.identity."))
        return 0;
    return error_set(
        err, -EOPNOTSUPP,
        "%s uses the table feature identityColumns, which landfs cannot honour; drop the column %s, or load "
        "into another table",
        store_location(table->store), column->name);
}

int delta_check_writable(const struct delta_table *table, struct error *err) {
    const struct snapshot *snapshot = &table->snapshot;
    if (snapshot->version < 0)
        return 0;
    TRY(features_check_readable(table, err));
    TRY(check_version(table, "writer", snapshot->protocol.writer, WRITER_WITH_FEATURES, err));
    TRY(check_names(table, snapshot->protocol.writer_features, err));
    if (property_text(snapshot, "delta.setTransactionRetentionDuration"))
        return error_set(
            err, -EOPNOTSUPP,
            "%s has the property delta.setTransactionRetentionDuration, with which other engines erase the "
            "record of what was loaded; unset it",
            store_location(table->store));
    for (size_t i = 0; i < snapshot->metadata.schema->child_count; i++)
        TRY(check_identity(table, snapshot->metadata.schema->children[i], err));
    struct table_constraints *constraints;
    TRY(constraints_compile(table, snapshot->metadata.schema, 0, &constraints, err));
    constraints_free(constraints);
    return 0;
}

bool features_support(const struct snapshot *snapshot, const char *name) {
    const struct protocol *protocol = &snapshot->protocol;
    if (protocol->writer >= WRITER_WITH_FEATURES)
        return g_strv_contains((const char *const *)protocol->writer_features, name);
    for (size_t i = 0; features[i].implied_by_writer; i++)
        if (g_str_equal(features[i].name, name))
            return features[i].implied_by_writer <= protocol->writer;
    return false;
}

static bool is_listed(const struct protocol *protocol, const char *name) {
    g_autofree char *preview = g_strconcat(name, "-preview", NULL);
    const char *const *listed = (const char *const *)protocol->reader_features;
    return listed && (g_strv_contains(listed, name) || g_strv_contains(listed, preview));
}

int features_check_rewritable(const struct delta_table *table, struct error *err) {
    TRY(delta_check_writable(table, err));
    return is_listed(&table->snapshot.protocol, "variantShredding") ? refuse(table, "variantShredding", err) : 0;
}

int features_check_removable(const struct delta_table *table, struct error *err) {
    if (property_is_true(&table->snapshot, "delta.appendOnly"))
        return error_set(err, -EOPNOTSUPP,
                         "landfs cannot take rows out of %s while its property delta.appendOnly is true",
                         store_location(table->store));
    return features_check_rewritable(table, err);
}

static bool has_kind(const struct field *field, enum type_kind kind) {
    bool found = field->type.kind == kind;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = has_kind(field->children[i], kind);
    return found;
}

/* What a protocol allows already, as the lists of one that names its features. */
static void list_features(const struct protocol *protocol, GPtrArray *readers, GPtrArray *writers) {
    for (char **name = protocol->reader_features; name && *name; name++)
        g_ptr_array_add(readers, *name);
    for (char **name = protocol->writer_features; name && *name; name++)
        g_ptr_array_add(writers, *name);
    if (protocol->reader == 2)
        g_ptr_array_add(readers, "columnMapping");
    for (size_t i = 0; protocol->writer < WRITER_WITH_FEATURES && features[i].implied_by_writer; i++)
        if (features[i].implied_by_writer <= protocol->writer)
            g_ptr_array_add(writers, (char *)features[i].name);
}

void features_append_protocol(const struct snapshot *snapshot, const struct field *schema, bool widened,
                              struct buf *actions) {
    const struct {
        char *name;
        bool needed;
    } needs[] = {
        {"timestampNtz", has_kind(schema, TYPE_TIMESTAMP_NTZ)},
        {"variantType", has_kind(schema, TYPE_VARIANT)},
        {"typeWidening", widened},
    };
    struct protocol protocol = snapshot->version < 0 ? (struct protocol){.reader = 1, .writer = 2} : snapshot->protocol;
    g_autoptr(GPtrArray) readers = g_ptr_array_new();
    g_autoptr(GPtrArray) writers = g_ptr_array_new();
    list_features(&protocol, readers, writers);
    bool raised = false;
    for (size_t i = 0; i < G_N_ELEMENTS(needs); i++) {
        if (!needs[i].needed || is_listed(&protocol, needs[i].name))
            continue;
        g_ptr_array_add(readers, needs[i].name);
        g_ptr_array_add(writers, needs[i].name);
        raised = true;
    }
    if (!raised && snapshot->version >= 0)
        return;
    buf_append_text(actions, "{\"protocol\":{");
    append_integer_member(actions, "minReaderVersion", raised ? READER_WITH_FEATURES : protocol.reader);
    append_integer_member(actions, "minWriterVersion", raised ? WRITER_WITH_FEATURES : protocol.writer);
    if (raised) {
        g_ptr_array_add(readers, NULL);
        g_ptr_array_add(writers, NULL);
        append_list_member(actions, "readerFeatures", (const char *const *)readers->pdata);
        append_list_member(actions, "writerFeatures", (const char *const *)writers->pdata);
    }
    buf_append_text(actions, "}}\n");
}
