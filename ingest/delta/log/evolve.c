#include "ingest/delta/log/evolve.h"

#include "ingest/delta/log/features.h"
#include "ingest/delta/log/physical.h"
#include "ingest/delta/types/schema_json.h"
#include "ingest/schema/types/widen.h"

#define PLACEHOLDER_METADATA "{\"landfs.placeholder\":true}"
#define TYPE_CHANGES "delta.typeChanges"

bool schema_is_placeholder(const struct snapshot *snapshot) {
    const struct field *schema = snapshot->metadata.schema;
    return schema && schema->child_count == 1 && schema->children[0]->metadata &&
           strstr(schema->children[0]->metadata, "\"landfs.placeholder\"");
}

/* Readers refuse a table with no columns. */
static struct field *placeholder_schema(void) {
    struct field *schema = field_new("", (struct type){.kind = TYPE_STRUCT});
    field_add(schema, field_new("_rescued_data", (struct type){.kind = TYPE_STRING}))->metadata =
        g_strdup(PLACEHOLDER_METADATA);
    return schema;
}

struct schema_merge {
    bool as_planned;
    bool changed, widened;
    struct error *err;
};

static int conflict(struct schema_merge *merge, const struct field *field) {
    return error_set(merge->err, -ESTALE, "another writer has just defined the column %s in another way", field->name);
}

static void record_widening(struct field *holder, const char *path, struct type from, struct type to) {
    AUTO_ARENA arena = {0};
    struct json_members metadata;
    members_parse(span_of(holder->metadata ? holder->metadata : "{}"), &arena, &metadata);
    AUTO_BUF text = {0};
    buf_append_byte(&text, '{');
    append_other_members(&text, metadata, (const char *const[]){TYPE_CHANGES, NULL});
    append_key(&text, TYPE_CHANGES);
    buf_append_byte(&text, '[');
    struct json_members earlier = member_members(metadata, TYPE_CHANGES);
    for (size_t i = 0; i < earlier.count; i++) {
        json_append(&text, earlier.each[i].value);
        buf_append_byte(&text, ',');
    }
    g_autofree char *from_name = delta_type_name(from);
    g_autofree char *to_name = delta_type_name(to);
    buf_printf(&text, "{\"fromType\":\"%s\",\"toType\":\"%s\"", from_name, to_name);
    if (path)
        append_text_member(&text, "fieldPath", path);
    buf_append_text(&text, "}]}");
    g_free(holder->metadata);
    holder->metadata = g_strdup(buf_text(&text));
}

static int merge_struct(struct schema_merge *merge, struct field *theirs, const struct field *ours);

/* `holder` is the nearest field of a struct, and `path` leads from it through arrays and maps, or is NULL. */
static int merge_type(struct schema_merge *merge, struct field *holder, const char *path, struct field *theirs,
                      const struct field *ours) {
    if (theirs->required && !ours->required && !merge->as_planned)
        return conflict(merge, holder);
    if (!type_equal(theirs->type, ours->type)) {
        if (!merge->as_planned || theirs->keeps_type || !type_widens(theirs->type, ours->type))
            return conflict(merge, holder);
        record_widening(holder, path, theirs->type, ours->type);
        theirs->type = ours->type;
        merge->changed = merge->widened = true;
    }
    if (theirs->type.kind == TYPE_STRUCT)
        return merge_struct(merge, theirs, ours);
    for (size_t i = 0; theirs->type.kind > TYPE_STRUCT && i < theirs->child_count; i++) {
        const char *name = theirs->children[i]->name;
        g_autofree char *inner = path ? g_strconcat(path, ".", name, NULL) : g_strdup(name);
        TRY(merge_type(merge, holder, inner, theirs->children[i], ours->children[i]));
    }
    return 0;
}

/* `places[i]` becomes the position in `theirs` of our field i, or -1. */
static void match_names(const struct field *theirs, const struct field *ours, ssize_t *places) {
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < theirs->child_count; i++)
        g_hash_table_insert(by_name, g_utf8_strdown(theirs->children[i]->name, -1), GSIZE_TO_POINTER(i + 1));
    for (size_t i = 0; i < ours->child_count; i++) {
        g_autofree char *lower = g_utf8_strdown(ours->children[i]->name, -1);
        places[i] = (ssize_t)GPOINTER_TO_SIZE(g_hash_table_lookup(by_name, lower)) - 1;
    }
}

/* A new field goes just before the next one that the table has, which keeps landfs's own columns last. */
static void insert_new_fields(struct schema_merge *merge, struct field *theirs, const struct field *ours,
                              const ssize_t *places) {
    g_autofree struct field **old = g_steal_pointer(&theirs->children);
    size_t old_count = theirs->child_count, next_old = 0, next_new = 0;
    theirs->child_count = 0;
    for (size_t i = 0; i <= ours->child_count; i++) {
        if (i < ours->child_count && places[i] < 0)
            continue;
        while (next_old < (i < ours->child_count ? (size_t)places[i] : old_count))
            field_add(theirs, old[next_old++]);
        for (; next_new < i; next_new++)
            field_add(theirs, field_copy(ours->children[next_new]))->required = false;
        if (i < ours->child_count)
            field_add(theirs, old[next_old++]);
        next_new = i + 1;
    }
    merge->changed |= theirs->child_count > old_count;
}

/* Fields in another order are a conflict too: the batch's statistics cover the columns that come first in its own. */
static int merge_struct(struct schema_merge *merge, struct field *theirs, const struct field *ours) {
    g_autofree ssize_t *places = g_new(ssize_t, ours->child_count);
    match_names(theirs, ours, places);
    size_t next = 0;
    for (size_t i = 0; i <= ours->child_count; i++) {
        ssize_t place = i < ours->child_count ? places[i] : (ssize_t)theirs->child_count;
        if (place < 0)
            continue;
        for (; next < (size_t)place; next++)
            if (theirs->children[next]->required)
                return conflict(merge, theirs->children[next]);
        if (i == ours->child_count)
            break;
        struct field *match = theirs->children[place];
        const struct field *field = ours->children[i];
        if (next++ > (size_t)place || !g_str_equal(match->name, field->name) ||
            g_strcmp0(match->source_name, field->source_name) != 0)
            return conflict(merge, match);
        TRY(merge_type(merge, match, NULL, match, field));
    }
    insert_new_fields(merge, theirs, ours, places);
    return 0;
}

static void append_properties(const struct snapshot *snapshot, struct json_members old, const struct options *options,
                              const struct field *schema, bool widened, struct buf *actions) {
    append_key(actions, "configuration");
    buf_append_byte(actions, '{');
    bool is_mapped = column_mapping_of(snapshot) != MAPPING_NONE;
    append_other_members(
        actions, member_members(old, "configuration"),
        (const char *const[]){widened ? WIDENING_PROPERTY : "", is_mapped ? MAX_COLUMN_ID_PROPERTY : "", NULL});
    if (is_mapped) {
        g_autofree char *last_id = g_strdup_printf("%" G_GINT64_FORMAT, physical_last_id(snapshot, schema));
        append_text_member(actions, MAX_COLUMN_ID_PROPERTY, last_id);
    }
    if (widened)
        append_text_member(actions, WIDENING_PROPERTY, "true");
    for (size_t i = 0; snapshot->version < 0 && i < options->table_properties->len; i++) {
        const struct named_value *property = options->table_properties->pdata[i];
        append_text_member(actions, property->name, property->value);
    }
    buf_append_byte(actions, '}');
}

static void append_schema(const struct snapshot *snapshot, const struct delta_batch *batch, const struct field *schema,
                          const char *const *partition_columns, bool widened, struct buf *actions) {
    features_append_protocol(snapshot, schema, widened, actions);
    AUTO_ARENA arena = {0};
    struct json_members old;
    members_parse(span_of(snapshot->metadata.action ? snapshot->metadata.action : "{}"), &arena, &old);
    buf_append_text(actions, "{\"metaData\":{");
    append_other_members(actions, old,
                         (const char *const[]){"schemaString", "partitionColumns", "configuration", NULL});
    if (snapshot->version < 0) {
        g_autofree char *id = g_uuid_string_random();
        buf_printf(actions, "\"id\":\"%s\",\"format\":{\"provider\":\"parquet\",\"options\":{}}", id);
        append_integer_member(actions, "createdTime", g_get_real_time() / 1000);
    }
    AUTO_BUF json = {0};
    schema_to_json(schema, &json);
    append_text_member(actions, "schemaString", buf_text(&json));
    append_list_member(actions, "partitionColumns", partition_columns);
    append_properties(snapshot, old, batch->options, schema, widened, actions);
    buf_append_text(actions, "}}\n");
}

void evolve_append_placeholder(struct buf *actions) {
    g_autoptr(Field) placeholder = placeholder_schema();
    AUTO_BUF json = {0};
    schema_to_json(placeholder, &json);
    append_text_member(actions, "schemaString", buf_text(&json));
}

void evolve_append_replacement(const struct snapshot *snapshot, const struct delta_batch *batch,
                               const struct snapshot *other, struct buf *actions) {
    const struct metadata *metadata = &other->metadata;
    append_schema(snapshot, batch, metadata->schema, (const char *const *)metadata->partition_columns,
                  strstr(metadata->schema_json, "\"" TYPE_CHANGES "\""), actions);
}

int evolve_append_actions(const struct snapshot *snapshot, const struct delta_batch *batch, bool as_planned,
                          struct buf *actions, struct error *err) {
    if (!batch->schema) {
        g_autoptr(Field) placeholder = placeholder_schema();
        if (snapshot->version < 0)
            append_schema(snapshot, batch, placeholder, NULL, false, actions);
        return 0;
    }
    if (snapshot->version < 0 || schema_is_placeholder(snapshot) || snapshot->metadata.schema->is_outline) {
        append_schema(snapshot, batch, batch->schema, batch->partition_columns, false, actions);
        return 0;
    }
    const char *const *partition_columns = (const char *const *)snapshot->metadata.partition_columns;
    g_auto(GStrv) physical = physical_names(snapshot, snapshot->metadata.schema, partition_columns);
    for (size_t i = 0; i < batch->file_count; i++)
        if (!g_strv_equal((const char *const *)physical, (const char *const *)batch->files[i]->partition_columns))
            return error_set(err, -ESTALE, "another writer has just partitioned the table in another way");
    if (as_planned && field_equal(snapshot->metadata.schema, batch->schema))
        return 0;
    g_autoptr(Field) merged = field_copy(snapshot->metadata.schema);
    struct schema_merge merge = {.as_planned = as_planned, .err = err};
    TRY(merge_struct(&merge, merged, batch->schema));
    if (merge.changed)
        append_schema(snapshot, batch, merged, partition_columns, merge.widened, actions);
    return 0;
}
