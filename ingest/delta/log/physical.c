#include "ingest/delta/log/physical.h"

#include "ingest/delta/log/features.h"
#include "ingest/delta/log/properties.h"

#define NAME_KEY "delta.columnMapping.physicalName"
#define ID_KEY "delta.columnMapping.id"

enum column_mapping column_mapping_of(const struct snapshot *snapshot) {
    const char *mode = property_text(snapshot, "delta.columnMapping.mode");
    if (!mode || !features_support(snapshot, "columnMapping"))
        return MAPPING_NONE;
    return g_ascii_strcasecmp(mode, "id") == 0     ? MAPPING_BY_ID
           : g_ascii_strcasecmp(mode, "name") == 0 ? MAPPING_BY_NAME
                                                   : MAPPING_NONE;
}

static void make_physical(struct field *field, bool is_mapped) {
    AUTO_ARENA arena = {0};
    struct json_members metadata = field_metadata(is_mapped ? field : NULL, &arena);
    const char *physical = member_text(metadata, NAME_KEY);
    g_free(field->source_name);
    field->source_name = field->name;
    field->name = g_strdup(physical ? physical : field->name);
    field->id = (int32_t)member_integer(metadata, ID_KEY, 0);
    for (size_t i = 0; i < field->child_count; i++)
        make_physical(field->children[i], is_mapped);
}

struct field *physical_field(const struct snapshot *snapshot, const struct field *field) {
    struct field *copy = field_copy(field);
    make_physical(copy, column_mapping_of(snapshot) != MAPPING_NONE);
    return copy;
}

struct field *physical_stored(const struct snapshot *snapshot, const struct field *schema) {
    struct field *stored = field_new("", schema->type);
    for (size_t i = 0; i < schema->child_count; i++)
        if (!g_strv_contains((const char *const *)snapshot->metadata.partition_columns, schema->children[i]->name))
            field_add(stored, physical_field(snapshot, schema->children[i]));
    return stored;
}

char **physical_names(const struct snapshot *snapshot, const struct field *schema, const char *const *names) {
    char **physical = g_strdupv((char **)names);
    for (char **name = physical; *name; name++) {
        ssize_t place = field_find(schema, *name);
        if (place < 0)
            continue;
        g_autoptr(Field) field = physical_field(snapshot, schema->children[place]);
        g_free(*name);
        *name = g_steal_pointer(&field->name);
    }
    return physical;
}

static int64_t highest_id(const struct field *field) {
    AUTO_ARENA arena = {0};
    int64_t highest = member_integer(field_metadata(field, &arena), ID_KEY, 0);
    for (size_t i = 0; i < field->child_count; i++) {
        int64_t inner = highest_id(field->children[i]);
        highest = MAX(highest, inner);
    }
    return highest;
}

int64_t physical_last_id(const struct snapshot *snapshot, const struct field *schema) {
    int64_t given = property_integer(snapshot, MAX_COLUMN_ID_PROPERTY, 0, 0), present = highest_id(schema);
    return MAX(given, present);
}

struct column_namer {
    const struct delta_table *table;
    int64_t last_id;
    GHashTable *given; /* the path of a new field to the members of its metadata that map it */
};

struct column_namer *column_namer_new(const struct delta_table *table) {
    const struct snapshot *snapshot = &table->snapshot;
    struct column_namer *namer = g_new(struct column_namer, 1);
    *namer =
        (struct column_namer){.table = table, .given = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    if (column_mapping_of(snapshot) != MAPPING_NONE)
        namer->last_id = physical_last_id(snapshot, snapshot->metadata.schema);
    return namer;
}

void column_namer_free(struct column_namer *namer) {
    g_hash_table_destroy(namer->given);
    g_free(namer);
}

static void name_field(struct column_namer *namer, struct field *field, const char *path) {
    AUTO_ARENA arena = {0};
    struct json_members metadata = field_metadata(field, &arena);
    if (member_text(metadata, NAME_KEY))
        return;
    char *mapping = g_hash_table_lookup(namer->given, path);
    if (!mapping) {
        g_autofree char *unique = g_uuid_string_random();
        mapping = g_strdup_printf("\"" ID_KEY "\":%" G_GINT64_FORMAT ",\"" NAME_KEY "\":\"col-%s\"", ++namer->last_id,
                                  unique);
        g_hash_table_insert(namer->given, g_strdup(path), mapping);
    }
    AUTO_BUF text = {0};
    buf_printf(&text, "{%s", mapping);
    append_other_members(&text, metadata, (const char *const[]){ID_KEY, NULL});
    buf_append_byte(&text, '}');
    g_free(field->metadata);
    field->metadata = g_strdup(buf_text(&text));
}

static void name_children(struct column_namer *namer, struct field *parent, const char *parent_path) {
    for (size_t i = 0; i < parent->child_count; i++) {
        g_autofree char *path = g_strconcat(parent_path, "\n", parent->children[i]->name, NULL);
        if (parent->type.kind == TYPE_STRUCT)
            name_field(namer, parent->children[i], path);
        name_children(namer, parent->children[i], path);
    }
}

void column_namer_apply(struct column_namer *namer, struct field *schema) {
    if (column_mapping_of(&namer->table->snapshot) != MAPPING_NONE)
        name_children(namer, schema, "");
}

struct field *delta_physical_field(const struct delta_table *table, const struct field *field) {
    return physical_field(&table->snapshot, field);
}

char **delta_physical_names(const struct delta_table *table, const struct field *schema, const char *const *names) {
    return physical_names(&table->snapshot, schema, names);
}
