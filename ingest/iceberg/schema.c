/* landfs's data files hold no field ids, so readers find columns through the name mapping. With Delta's column mapping
 * they may hold ids, which readers then prefer: there, Iceberg's ids are Delta's. */
#include "ingest/iceberg/schema.h"

#include "ingest/delta/log/properties.h"

char *iceberg_type_name(struct type type) {
    static const char *const names[] = {
        [TYPE_BOOLEAN] = "boolean", [TYPE_BYTE] = "int",      [TYPE_SHORT] = "int",
        [TYPE_INT] = "int",         [TYPE_LONG] = "long",     [TYPE_FLOAT] = "float",
        [TYPE_DOUBLE] = "double",   [TYPE_DATE] = "date",     [TYPE_TIMESTAMP] = "timestamptz",
        [TYPE_STRING] = "string",   [TYPE_BINARY] = "binary", [TYPE_TIMESTAMP_NTZ] = "timestamp",
        [TYPE_STRUCT] = "struct",   [TYPE_ARRAY] = "list",    [TYPE_MAP] = "map",
        [TYPE_VARIANT] = "variant", [TYPE_TEXT] = "string",
    };
    return type.kind == TYPE_DECIMAL ? g_strdup_printf("decimal(%d, %d)", type.precision, type.scale)
                                     : g_strdup(names[type.kind]);
}

static bool is_integer_name(const char *name) {
    return g_strv_contains((const char *[]){"byte", "short", "integer", "int", "long", NULL}, name);
}

/* Takes Delta's names or Iceberg's. */
static bool promotes(const char *from, const char *to) {
    if (g_str_has_prefix(from, "decimal(") && g_str_has_prefix(to, "decimal(") && strchr(from, ',') && strchr(to, ','))
        return strtol(strchr(from, '(') + 1, NULL, 10) <= strtol(strchr(to, '(') + 1, NULL, 10) &&
               strtol(strchr(from, ',') + 1, NULL, 10) == strtol(strchr(to, ',') + 1, NULL, 10);
    return g_str_equal(from, to) || (is_integer_name(from) && is_integer_name(to) && !g_str_equal(from, "long")) ||
           (g_str_equal(from, "float") && g_str_equal(to, "double"));
}

bool iceberg_reads_as(struct type stored, struct type wanted) {
    g_autofree char *from = iceberg_type_name(stored), *to = iceberg_type_name(wanted);
    return promotes(from, to);
}

static void free_column(void *pointer) {
    struct iceberg_column *column = pointer;
    g_ptr_array_unref(column->children);
    g_free(column->name);
    g_free(column->stored_name);
    g_free(column);
}

void iceberg_schema_clear(struct iceberg_schema *schema) {
    g_clear_pointer(&schema->partition, g_ptr_array_unref);
    g_clear_pointer(&schema->root, free_column);
    cJSON_Delete(schema->fields);
    cJSON_Delete(schema->name_mapping);
    cJSON_Delete(schema->partition_fields);
    *schema = (struct iceberg_schema){0};
}

struct earlier_column {
    int64_t id;
    const char *type;
};

struct schema_conversion {
    struct iceberg_schema *schema;
    const char *const *partition_columns;
    bool is_mapped;
    GHashTable *earlier; /* by path, or with column mapping by id: struct earlier_column */
    GHashTable *paths;   /* those met so far */
    struct error *err;
};

static char *path_below(const char *parent, const char *name) {
    return parent ? g_strconcat(parent, ".", name, NULL) : g_strdup(name);
}

static char *earlier_key(const struct schema_conversion *conversion, const char *path, int64_t id) {
    return conversion->is_mapped ? g_strdup_printf("%" G_GINT64_FORMAT, id) : g_strdup(path);
}

static void index_fields(struct schema_conversion *conversion, const char *parent, const cJSON *fields);

static void index_column(struct schema_conversion *conversion, const char *parent, const char *name, int64_t id,
                         const cJSON *type) {
    static const char *const inner[][2] = {{"element", "element-id"}, {"key", "key-id"}, {"value", "value-id"}};
    struct earlier_column column = {id, cJSON_IsString(type) ? type->valuestring : json_text(type, "type")};
    if (!name || !column.type)
        return;
    g_autofree char *path = path_below(parent, name);
    g_hash_table_insert(conversion->earlier, earlier_key(conversion, path, id), g_memdup2(&column, sizeof column));
    index_fields(conversion, path, json_child(type, "fields"));
    for (size_t i = 0; i < G_N_ELEMENTS(inner); i++)
        index_column(conversion, path, inner[i][0], json_integer(type, inner[i][1], 0), json_child(type, inner[i][0]));
}

static void index_fields(struct schema_conversion *conversion, const char *parent, const cJSON *fields) {
    const cJSON *field;
    cJSON_ArrayForEach(field, fields) {
        index_column(conversion, parent, json_text(field, "name"), json_integer(field, "id", 0),
                     json_child(field, "type"));
    }
}

/* Iceberg knows few changes of type. After any other, the column is a new one of the same name, unless a partition spec
 * or the data files refer to its id. */
static void assign_id(struct schema_conversion *conversion, struct iceberg_column *column, const char *path) {
    struct iceberg_schema *schema = conversion->schema;
    g_autofree char *key = earlier_key(conversion, path, column->id), *type = iceberg_type_name(column->type);
    const struct earlier_column *earlier = g_hash_table_lookup(conversion->earlier, key);
    bool continues = earlier && promotes(earlier->type, type);
    schema->keeps_manifests &= !earlier || continues;
    if (!conversion->is_mapped)
        column->id = continues || (earlier && column->partitions) ? earlier->id : schema->last_id + 1;
    schema->last_id = MAX(schema->last_id, column->id);
}

static bool has_unknown_widening(const cJSON *metadata) {
    const cJSON *change;
    cJSON_ArrayForEach(change, json_child(metadata, "delta.typeChanges")) {
        const char *from = json_text(change, "fromType"), *to = json_text(change, "toType");
        if (!from || !to || !promotes(from, to))
            return true;
    }
    return false;
}

static int check_column(struct schema_conversion *conversion, const struct iceberg_column *column, const char *path) {
    enum type_kind kind = column->type.kind;
    const char *flaw = NULL;
    if (kind == TYPE_VARIANT)
        flaw = "is a VARIANT, which Iceberg 2 lacks; store it as a STRING";
    else if (kind == TYPE_BINARY && column->partitions)
        flaw = "is binary and partitions the table; partition by another";
    else if (conversion->is_mapped && kind > TYPE_STRUCT)
        flaw = "is an array or a map, whose parts get no field ids under column mapping; drop that feature";
    else if (conversion->is_mapped && column->id <= 0)
        flaw = "has no delta.columnMapping.id";
    else if (!g_hash_table_add(conversion->paths, g_strdup(path)))
        flaw = "has the name of a nested field, and Iceberg cannot tell the two apart; rename one";
    return flaw ? error_set(conversion->err, -EOPNOTSUPP, "the column %s %s", path, flaw) : 0;
}

/* The children of a struct get their ids before any of their own do, which is the order that catalogs use. */
static int convert_children(struct schema_conversion *conversion, struct iceberg_column *parent,
                            const struct field *field, const char *parent_path) {
    for (size_t i = 0; i < field->child_count; i++) {
        const struct field *child = field->children[i];
        g_autoptr(cJSON) metadata = cJSON_Parse(child->metadata);
        const char *physical = conversion->is_mapped ? json_text(metadata, "delta.columnMapping.physicalName") : NULL;
        struct iceberg_column *column = g_new(struct iceberg_column, 1);
        *column = (struct iceberg_column){.name = g_strdup(child->name),
                                          .stored_name = g_strdup(physical ? physical : child->name),
                                          .id = json_integer(metadata, "delta.columnMapping.id", 0),
                                          .type = child->type,
                                          .outgrew_files = has_unknown_widening(metadata),
                                          .children = g_ptr_array_new_with_free_func(free_column)};
        g_ptr_array_add(parent->children, column);
        g_autofree char *path = path_below(parent_path, child->name);
        column->partitions = !parent_path && g_strv_contains(conversion->partition_columns, child->name);
        TRY(check_column(conversion, column, path));
        assign_id(conversion, column, path);
    }
    for (size_t i = 0; i < field->child_count; i++) {
        struct iceberg_column *column = parent->children->pdata[i];
        g_autofree char *path = path_below(parent_path, column->name);
        TRY(convert_children(conversion, column, field->children[i], path));
        parent->outgrew_files |= column->outgrew_files;
    }
    return 0;
}

static cJSON *describe_fields(const struct iceberg_column *parent);

static cJSON *describe_type(const struct iceberg_column *column) {
    g_autofree char *name = iceberg_type_name(column->type);
    if (!type_is_nested(column->type))
        return cJSON_CreateString(name);
    cJSON *type = cJSON_CreateObject();
    cJSON_AddStringToObject(type, "type", name);
    if (column->type.kind == TYPE_STRUCT) {
        cJSON_AddItemToObject(type, "fields", describe_fields(column));
        return type;
    }
    for (guint i = 0; i < column->children->len; i++) {
        const struct iceberg_column *child = column->children->pdata[i];
        g_autofree char *id = g_strconcat(child->name, "-id", NULL);
        json_set_integer(type, id, child->id);
        cJSON_AddItemToObject(type, child->name, describe_type(child));
    }
    cJSON_AddFalseToObject(type, column->type.kind == TYPE_MAP ? "value-required" : "element-required");
    return type;
}

/* None is required: only a writer would care, and a required field cannot be added later. */
static cJSON *describe_fields(const struct iceberg_column *parent) {
    cJSON *fields = cJSON_CreateArray();
    for (guint i = 0; i < parent->children->len; i++) {
        const struct iceberg_column *column = parent->children->pdata[i];
        cJSON *field = json_append_object(fields);
        json_set_integer(field, "id", column->id);
        cJSON_AddStringToObject(field, "name", column->name);
        cJSON_AddFalseToObject(field, "required");
        cJSON_AddItemToObject(field, "type", describe_type(column));
    }
    return fields;
}

static cJSON *map_names(const struct iceberg_column *parent) {
    cJSON *mapping = cJSON_CreateArray();
    for (guint i = 0; i < parent->children->len; i++) {
        const struct iceberg_column *column = parent->children->pdata[i];
        cJSON *entry = json_append_object(mapping);
        json_set_integer(entry, "field-id", column->id);
        cJSON_AddItemToArray(cJSON_AddArrayToObject(entry, "names"), cJSON_CreateString(column->stored_name));
        if (column->children->len)
            cJSON_AddItemToObject(entry, "fields", map_names(column));
    }
    return mapping;
}

static int describe_partitioning(struct iceberg_schema *schema, const struct metadata *metadata, struct error *err) {
    schema->partition = g_ptr_array_new();
    schema->partition_fields = cJSON_CreateArray();
    for (char **name = metadata->partition_columns; *name; name++) {
        ssize_t place = field_find(metadata->schema, *name);
        if (place < 0 || type_is_nested(metadata->schema->children[place]->type))
            return error_set(err, ERR_DAMAGED, "the table is partitioned by %s, which is no flat column of it", *name);
        struct iceberg_column *column = schema->root->children->pdata[place];
        cJSON *field = json_append_object(schema->partition_fields);
        cJSON_AddStringToObject(field, "name", column->name);
        cJSON_AddStringToObject(field, "transform", "identity");
        json_set_integer(field, "source-id", column->id);
        json_set_integer(field, "field-id", FIRST_PARTITION_FIELD_ID + schema->partition->len);
        g_ptr_array_add(schema->partition, column);
    }
    return 0;
}

int iceberg_schema_make(struct iceberg_schema *schema, const struct snapshot *snapshot, const cJSON *previous,
                        int64_t last_id, struct error *err) {
    const char *mapping = property_text(snapshot, "delta.columnMapping.mode");
    g_autoptr(GHashTable) earlier = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct schema_conversion conversion = {
        .schema = schema,
        .partition_columns = (const char *const *)snapshot->metadata.partition_columns,
        .is_mapped = mapping && g_ascii_strcasecmp(mapping, "none") != 0,
        .earlier = earlier,
        .paths = paths,
        .err = err,
    };
    *schema =
        (struct iceberg_schema){.root = g_new0(struct iceberg_column, 1), .last_id = last_id, .keeps_manifests = true};
    schema->root->type.kind = TYPE_STRUCT;
    schema->root->children = g_ptr_array_new_with_free_func(free_column);
    index_fields(&conversion, NULL, previous);
    TRY(convert_children(&conversion, schema->root, snapshot->metadata.schema, NULL));
    schema->fields = describe_fields(schema->root);
    schema->name_mapping = map_names(schema->root);
    return describe_partitioning(schema, &snapshot->metadata, err);
}

cJSON *iceberg_schema_json(const cJSON *fields, int64_t id) {
    cJSON *schema = cJSON_CreateObject();
    cJSON_AddStringToObject(schema, "type", "struct");
    json_set_integer(schema, "schema-id", id);
    cJSON_AddItemToObject(schema, "fields", cJSON_Duplicate(fields, true));
    return schema;
}
