#include "ingest/load/layout.h"

#include "ingest/delta/log/constraints.h"

static char **split_names(const char *list) {
    char **names = g_strsplit(list ? list : "", ",", -1);
    for (char **name = names; *name; name++)
        g_strstrip(*name);
    return names;
}

int destination_open(struct load_destination *destination, const struct options *options, struct delta_table *table,
                     struct error *err) {
    *destination = (struct load_destination){
        options,          table, NULL, split_names(options->partition_by), table ? column_namer_new(table) : NULL,
        g_get_real_time()};
    const char *const *existing = table ? delta_partition_columns(table) : NULL;
    if (existing) {
        g_autofree char *wanted = g_strjoinv(",", destination->partition_columns);
        g_strfreev(destination->partition_columns);
        destination->partition_columns = g_strdupv((char **)existing);
        g_autofree char *found = g_strjoinv(",", destination->partition_columns);
        if (options->partition_by && g_ascii_strcasecmp(wanted, found) != 0)
            return error_set(err, ERR_SETTING,
                             "partitionBy is \"%s\", but the table is partitioned by \"%s\"; "
                             "remove the option, or change the table with `landfs rebuild`",
                             wanted, found);
    }
    if (table && options->bad_records_path)
        return store_open(options->bad_records_path, options, &destination->bad_records, err);
    return 0;
}

void destination_close(struct load_destination *destination) {
    g_clear_pointer(&destination->bad_records, store_close);
    g_clear_pointer(&destination->partition_columns, g_strfreev);
    g_clear_pointer(&destination->namer, column_namer_free);
}

static ssize_t find_column(const struct field *schema, const char *name) {
    for (size_t i = 0; i < schema->child_count; i++) {
        const struct field *field = schema->children[i];
        if (g_ascii_strcasecmp(field->name, name) == 0 || g_strcmp0(field->source_name, name) == 0)
            return (ssize_t)i;
    }
    return -1;
}

static int place_partitions(struct output_layout *layout, struct error *err) {
    const struct field *schema = layout->plan->schema;
    char **names = layout->destination->partition_columns;
    layout->partition_places = g_new(size_t, g_strv_length(names));
    layout->partition_columns = g_new0(char *, g_strv_length(names) + 1);
    for (; *names; names++) {
        ssize_t place = find_column(schema, *names);
        if (place < 0) {
            layout->missing_partition = *names;
            continue;
        }
        const struct field *field = schema->children[place];
        if (type_is_nested(field->type) || field->type.kind == TYPE_BINARY)
            return error_set(err, ERR_SETTING, "partitionBy names %s, but a table cannot be partitioned by a %s",
                             *names, type_kind_name(field->type.kind));
        if (g_strv_contains((const char *const *)layout->partition_columns, field->name))
            return error_set(err, ERR_SETTING, "partitionBy names %s twice", *names);
        layout->partition_columns[layout->partition_count] = g_strdup(field->name);
        layout->partition_places[layout->partition_count++] = place;
    }
    return 0;
}

static void place_stored(struct output_layout *layout) {
    const struct field *schema = layout->plan->schema;
    const struct delta_table *table = layout->destination->table;
    if (table) {
        column_namer_apply(layout->destination->namer, layout->plan->schema);
        layout->physical_partition_columns =
            delta_physical_names(table, schema, (const char *const *)layout->partition_columns);
    }
    layout->stored = field_new("", schema->type);
    layout->stored_places = g_new(size_t, schema->child_count);
    for (size_t i = 0; i < schema->child_count; i++) {
        if (g_strv_contains((const char *const *)layout->partition_columns, schema->children[i]->name))
            continue;
        if (i == plan_metadata_place(layout->plan))
            layout->metadata_place = layout->stored->child_count;
        layout->stored_places[layout->stored->child_count] = i;
        field_add(layout->stored,
                  table ? delta_physical_field(table, schema->children[i]) : field_copy(schema->children[i]));
    }
    ssize_t row_index = field_find(schema->children[plan_metadata_place(layout->plan)], "row_index");
    layout->row_index = layout->stored->children[layout->metadata_place]->children[row_index];
}

int layout_new(const struct load_destination *destination, struct schema_plan *plan, struct output_layout **layout,
               struct error *err) {
    struct output_layout *made = g_new(struct output_layout, 1);
    *made = (struct output_layout){
        .destination = destination, .plan = plan, .is_filled = g_new0(atomic_bool, plan->schema->child_count)};
    int rc = place_partitions(made, err);
    if (rc == 0 && destination->table)
        rc = constraints_compile(destination->table, plan->schema, destination->opened, &made->constraints, err);
    if (rc < 0) {
        layout_free(made);
        return rc;
    }
    place_stored(made);
    *layout = made;
    return 0;
}

void layout_free(struct output_layout *layout) {
    constraints_free(layout->constraints);
    field_free(layout->stored);
    g_free(layout->is_filled);
    g_free(layout->stored_places);
    g_free(layout->partition_places);
    g_strfreev(layout->partition_columns);
    g_strfreev(layout->physical_partition_columns);
    plan_free(layout->plan);
    g_free(layout);
}
