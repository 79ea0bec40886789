#include "ingest/delta/log/snapshot.h"

#include "ingest/delta/log/constraints.h"
#include "ingest/delta/types/string_limits.h"

static void free_file(void *data) {
    struct live_file *file = data;
    g_free(file->identity);
    g_free(file->key);
    g_free(file->action);
    g_free(file->partition);
    g_free(file);
}

static void free_tombstone(void *data) {
    g_free(((struct tombstone *)data)->action);
    g_free(data);
}

void snapshot_init(struct snapshot *snapshot, bool track_files) {
    *snapshot = (struct snapshot){
        .version = -1,
        .transactions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .domains = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .restores = g_array_new(false, false, sizeof(struct restore)),
        .files = track_files ? g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_file) : NULL,
        .tombstones = track_files ? g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_tombstone) : NULL,
        .sidecars = g_ptr_array_new_with_free_func(g_free),
    };
}

static void clear_protocol(struct snapshot *snapshot) {
    g_free(snapshot->protocol_action);
    g_strfreev(snapshot->protocol.reader_features);
    g_strfreev(snapshot->protocol.writer_features);
}

static void clear_metadata(struct metadata *metadata) {
    g_free(metadata->action);
    g_free(metadata->id);
    g_free(metadata->schema_json);
    field_free(metadata->schema);
    g_free(metadata->schema_problem);
    g_strfreev(metadata->partition_columns);
    g_clear_pointer(&metadata->properties, g_hash_table_destroy);
}

void snapshot_clear(struct snapshot *snapshot) {
    clear_protocol(snapshot);
    clear_metadata(&snapshot->metadata);
    g_hash_table_destroy(snapshot->transactions);
    g_hash_table_destroy(snapshot->domains);
    g_array_unref(snapshot->restores);
    g_ptr_array_unref(snapshot->sidecars);
    g_clear_pointer(&snapshot->files, g_hash_table_destroy);
    g_clear_pointer(&snapshot->tombstones, g_hash_table_destroy);
}

struct log_action {
    struct span text;
    struct json_members members;
    int64_t version;
};

static char *copy_span(struct span text) {
    return g_strndup((const char *)text.data, text.len);
}

static char **copy_list(struct json_members members, const char *name) {
    struct json_members items = member_members(members, name);
    char **texts = g_new0(char *, items.count + 1);
    for (size_t i = 0; i < items.count; i++) {
        const char *text = value_text(items.each[i].value, members.arena);
        texts[i] = g_strdup(text ? text : "");
    }
    return texts;
}

/* Each of these returns false if the action lacks something that it must have. */
static bool apply_protocol(struct snapshot *snapshot, const struct log_action *action) {
    clear_protocol(snapshot);
    snapshot->protocol_action = copy_span(action->text);
    snapshot->protocol = (struct protocol){
        .reader = member_integer(action->members, "minReaderVersion", 0),
        .writer = member_integer(action->members, "minWriterVersion", 0),
        .reader_features = copy_list(action->members, "readerFeatures"),
        .writer_features = copy_list(action->members, "writerFeatures"),
    };
    return snapshot->protocol.reader > 0 && snapshot->protocol.writer > 0;
}

static void keep_types(struct field *field, bool of_structs) {
    field->keeps_type |= of_structs || !type_is_nested(field->type);
    for (size_t i = 0; i < field->child_count; i++)
        keep_types(field->children[i], of_structs);
}

/* delta-rs cannot open a table whose partition column was widened. The declared type of a column with a VARCHAR in it
 * lists all of its fields. */
static void mark_kept_types(struct metadata *metadata) {
    const char *widening = g_hash_table_lookup(metadata->properties, WIDENING_PROPERTY);
    bool has_constraints = constraints_exist(metadata);
    for (size_t i = 0; i < metadata->schema->child_count; i++) {
        struct field *column = metadata->schema->children[i];
        if ((widening && g_ascii_strcasecmp(widening, "true") != 0) ||
            g_strv_contains((const char *const *)metadata->partition_columns, column->name) ||
            (has_constraints && constraints_involve(metadata, column)))
            keep_types(column, string_limits_apply(column));
    }
}

static bool apply_metadata(struct snapshot *snapshot, const struct log_action *action) {
    struct metadata *metadata = &snapshot->metadata;
    clear_metadata(metadata);
    *metadata = (struct metadata){
        .action = copy_span(action->text),
        .id = g_strdup(member_text(action->members, "id")),
        .schema_json = g_strdup(member_text(action->members, "schemaString")),
        .partition_columns = copy_list(action->members, "partitionColumns"),
        .properties = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    struct json_members properties = member_members(action->members, "configuration");
    for (size_t i = 0; i < properties.count; i++)
        g_hash_table_insert(metadata->properties, g_strdup(properties.each[i].name),
                            g_strdup(value_text(properties.each[i].value, properties.arena)));
    if (!metadata->id || !metadata->schema_json)
        return false;
    struct error problem;
    metadata->schema_code = schema_from_json(metadata->schema_json, &metadata->schema, &problem);
    if (metadata->schema_code < 0)
        metadata->schema_problem = g_strdup(problem.message);
    else
        mark_kept_types(metadata);
    return true;
}

static bool apply_transaction(struct snapshot *snapshot, const struct log_action *action) {
    const char *app = member_text(action->members, "appId");
    struct transaction transaction = {
        .updated = member_integer(action->members, "lastUpdated", -1),
        .log_version = action->version,
    };
    if (!app || !value_integer(member_value(action->members, "version"), &transaction.version))
        return false;
    g_hash_table_insert(snapshot->transactions, g_strdup(app), g_memdup2(&transaction, sizeof transaction));
    return true;
}

static bool apply_domain(struct snapshot *snapshot, const struct log_action *action) {
    const char *domain = member_text(action->members, "domain");
    if (domain && member_is(action->members, "removed", true))
        g_hash_table_remove(snapshot->domains, domain);
    else if (domain)
        g_hash_table_insert(snapshot->domains, g_strdup(domain), copy_span(action->text));
    return domain;
}

/* In milliseconds, and small enough to be turned into microseconds. */
static int64_t member_time(struct json_members members, const char *name) {
    int64_t time = member_integer(members, name, 0);
    return CLAMP(time, 0, INT64_MAX / 2000);
}

static bool apply_commit_info(struct snapshot *snapshot, const struct log_action *action) {
    snapshot->commit_time = member_time(action->members, "timestamp") * 1000;
    snapshot->in_commit_timestamp = member_time(action->members, "inCommitTimestamp");
    if (g_strcmp0(member_text(action->members, "operation"), "RESTORE") == 0) {
        int64_t target = member_integer(member_members(action->members, "operationParameters"), "version", -1);
        struct restore restore = {action->version, target >= 0 && target < action->version ? target : -1};
        g_array_append_val(snapshot->restores, restore);
    }
    return true;
}

static char *identify(const char *key, struct json_members action) {
    struct json_members vector = member_members(action, "deletionVector");
    const char *place = member_text(vector, "pathOrInlineDv");
    return place ? g_strdup_printf("%s\n%s@%" G_GINT64_FORMAT, key, place, member_integer(vector, "offset", -1))
                 : g_strdup(key);
}

static int64_t stated_rows(struct json_members add) {
    struct json_value text = member_value(add, "stats");
    struct json_members statistics;
    if (text.tag != TAG_STRING || !members_parse(text.text, add.arena, &statistics))
        return -1;
    int64_t rows = member_integer(statistics, "numRecords", -1);
    return rows >= 0 && rows <= UINT32_MAX * 256LL ? rows : -1;
}

static bool apply_add(struct snapshot *snapshot, const struct log_action *action) {
    const char *path = member_text(action->members, "path");
    int64_t size = member_integer(action->members, "size", -1);
    if (!path || size < 0 || size > INT64_MAX >> 20)
        return false;
    struct json_value partition = member_value(action->members, "partitionValues");
    struct live_file *file = g_new(struct live_file, 1);
    *file = (struct live_file){
        .key = key_of_path(path),
        .action = copy_span(action->text),
        .partition = partition.tag == TAG_OBJECT ? copy_span(partition.text) : g_strdup("{}"),
        .size = size,
        .modified = member_time(action->members, "modificationTime") * 1000,
        .rows = stated_rows(action->members),
        .sequence = snapshot->next_sequence++,
        .deleted_rows = member_integer(member_members(action->members, "deletionVector"), "cardinality", 0),
        .is_clustered = member_text(action->members, "clusteringProvider"),
        .has_portable_path = path_is_portable(path),
    };
    file->deleted_rows = CLAMP(file->deleted_rows, 0, MAX(file->rows, 0));
    file->identity = identify(file->key, action->members);
    file->has_vector = !g_str_equal(file->identity, file->key);
    g_hash_table_remove(snapshot->tombstones, file->identity);
    g_hash_table_replace(snapshot->files, file->identity, file);
    return true;
}

static bool apply_remove(struct snapshot *snapshot, const struct log_action *action) {
    const char *path = member_text(action->members, "path");
    if (!path)
        return false;
    g_autofree char *key = key_of_path(path);
    g_autofree char *identity = identify(key, action->members);
    g_autofree char *usual_path = path_of_key(identity);
    size_t size = strlen(identity) + 1;
    struct tombstone *tombstone = g_malloc(sizeof *tombstone + size);
    tombstone->deleted = member_time(action->members, "deletionTimestamp") * 1000;
    tombstone->action = g_str_equal(path, usual_path) ? NULL : copy_span(action->text);
    memcpy(tombstone->identity, identity, size);
    g_hash_table_remove(snapshot->files, identity);
    g_hash_table_replace(snapshot->tombstones, tombstone->identity, tombstone);
    return true;
}

static bool apply_sidecar(struct snapshot *snapshot, const struct log_action *action) {
    const char *path = member_text(action->members, "path");
    if (path)
        g_ptr_array_add(snapshot->sidecars, key_of_path(path));
    return path;
}

int snapshot_apply(struct snapshot *snapshot, const char *kind, struct json_value body, int64_t version,
                   struct arena *arena, struct error *err) {
    static const struct {
        const char *kind;
        bool (*apply)(struct snapshot *snapshot, const struct log_action *action);
        bool about_file;
    } kinds[] = {
        {"add", apply_add, true},
        {"remove", apply_remove, true},
        {"commitInfo", apply_commit_info, false},
        {"txn", apply_transaction, false},
        {"metaData", apply_metadata, false},
        {"protocol", apply_protocol, false},
        {"domainMetadata", apply_domain, false},
        {"sidecar", apply_sidecar, true},
    };
    for (size_t i = 0; body.tag == TAG_OBJECT && i < G_N_ELEMENTS(kinds); i++) {
        if (!g_str_equal(kind, kinds[i].kind) || (kinds[i].about_file && !snapshot->files))
            continue;
        struct log_action action = {body.text, members_of(body, arena), version};
        if (!kinds[i].apply(snapshot, &action))
            return error_set(err, ERR_DAMAGED, "one of its %s actions lacks a field that Delta requires", kind);
    }
    return 0;
}

static bool starts_with(struct span text, const char *prefix) {
    return text.len >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static bool can_skip(const struct snapshot *snapshot, struct span line) {
    if (line.len == 0 || span_equal(line, span_of("\r")))
        return true;
    return !snapshot->files && (starts_with(line, "{\"add\":{") || starts_with(line, "{\"remove\":{")) &&
           line.data[line.len - 1] == '}';
}

int snapshot_apply_commit(struct snapshot *snapshot, struct span commit, int64_t version, struct error *err) {
    AUTO_ARENA arena = {0};
    for (size_t at = 0, number = 1; at < commit.len; number++) {
        const uint8_t *end = memchr(commit.data + at, '\n', commit.len - at);
        struct span line = {commit.data + at, end ? (size_t)(end - commit.data) - at : commit.len - at};
        at += line.len + 1;
        if (can_skip(snapshot, line))
            continue;
        arena_reset(&arena);
        struct json_members actions;
        if (!members_parse(line, &arena, &actions))
            return error_set(err, ERR_DAMAGED, "line %zu is not JSON", number);
        for (size_t i = 0; i < actions.count; i++)
            TRY(snapshot_apply(snapshot, actions.each[i].name, actions.each[i].value, version, &arena, err));
    }
    snapshot->version = version;
    return 0;
}

struct transaction *snapshot_source(const struct snapshot *snapshot, const char *source_id) {
    g_autofree char *app = g_strconcat(OWN_APP_PREFIX, source_id, NULL);
    return g_hash_table_lookup(snapshot->transactions, app);
}

int64_t snapshot_erasures(const struct snapshot *snapshot) {
    const struct transaction *last = g_hash_table_lookup(snapshot->transactions, ERASE_APP);
    return last ? last->version : 0;
}

static int compare_age(const void *left, const void *right) {
    const struct live_file *a = *(struct live_file *const *)left, *b = *(struct live_file *const *)right;
    if (a->modified != b->modified)
        return a->modified < b->modified ? -1 : 1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

GPtrArray *snapshot_files(const struct snapshot *snapshot) {
    GPtrArray *files = g_ptr_array_sized_new(g_hash_table_size(snapshot->files));
    GHashTableIter each;
    void *file;
    for (g_hash_table_iter_init(&each, snapshot->files); g_hash_table_iter_next(&each, NULL, &file);)
        g_ptr_array_add(files, file);
    g_ptr_array_sort(files, compare_age);
    return files;
}
