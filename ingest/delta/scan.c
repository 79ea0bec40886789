#include "ingest/delta/scan.h"

#include "ingest/delta/physical.h"
#include "ingest/schema/value/parse.h"

enum { DIGITS_OF_A_DOUBLE = 15 };

/* NULL if nothing of it is used. */
static struct field *used_part(const struct field *field, GHashTable *used) {
    if (g_hash_table_contains(used, field))
        return field_copy(field);
    struct field childless = *field, *part = NULL;
    childless.child_count = 0;
    for (size_t i = 0; i < field->child_count; i++) {
        struct field *child = used_part(field->children[i], used);
        if (child)
            field_add(part = part ? part : field_copy(&childless), child);
    }
    return part;
}

static int compile_each(struct scan_plan *plan, const struct sql_scope *scope, const char *const *texts,
                        struct error *err) {
    for (size_t i = 0; texts[i]; i++)
        TRY(sql_compile(texts[i], scope, (struct type){.kind = TYPE_TEXT}, &plan->arena, &plan->nodes[i], err));
    return 0;
}

/* Nodes find columns by position, so they are compiled again once it is known which are read. */
int scan_plan_compile(struct scan_plan *plan, const struct field *schema, const char *const *texts, struct error *err) {
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    struct sql_scope scope = {schema, g_get_real_time(), true, used};
    plan->nodes = arena_alloc(&plan->arena, g_strv_length((char **)texts) * sizeof *plan->nodes);
    TRY(compile_each(plan, &scope, texts, err));
    plan->columns = used_part(schema, used);
    if (!plan->columns)
        plan->columns = field_new("", schema->type);
    scope.schema = plan->columns;
    return compile_each(plan, &scope, texts, err);
}

void scan_plan_clear(struct scan_plan *plan) {
    g_clear_pointer(&plan->columns, field_free);
    arena_free(&plan->arena);
}

void append_quoted_name(struct buf *out, const char *name) {
    g_autoptr(GString) doubled = g_string_new(name);
    g_string_replace(doubled, "`", "``", 0);
    buf_printf(out, "`%s`", doubled->str);
}

const char *origin_expression(const struct delta_table *table, const struct field *schema, const char *name,
                              struct arena *arena) {
    ssize_t place = field_find(schema, table->metadata_column);
    for (size_t i = 0; place < 0 && i < schema->child_count; i++)
        place = is_metadata_column(schema->children[i]) ? (ssize_t)i : -1;
    ssize_t member = place < 0 ? -1 : field_find(schema->children[place], name);
    enum type_kind kind = g_str_equal(name, "row_index") ? TYPE_LONG : TYPE_STRING;
    if (member < 0 || schema->children[place]->children[member]->type.kind != kind)
        return "NULL";
    AUTO_BUF text = {0};
    append_quoted_name(&text, schema->children[place]->name);
    return arena_printf(arena, "%s.%s", buf_text(&text), name);
}

struct scan {
    row_visitor *visit;
    void *context;
    const struct field *schema;
    struct column **partitions; /* by position in the schema; NULL for a stored column */
    struct column **children;
};

static int add_partitions(void *context, const struct column *stored, struct error *err) {
    struct scan *scan = context;
    for (size_t i = 0, next = 0; i < scan->schema->child_count; i++) {
        if (scan->partitions[i])
            scan->partitions[i]->length = stored->length;
        scan->children[i] = scan->partitions[i] ? scan->partitions[i] : stored->children[next++];
    }
    struct column rows = *stored;
    rows.child_count = scan->schema->child_count;
    rows.children = scan->children;
    return scan->visit(scan->context, &rows, err);
}

/* NULL if the text is not of the field's type. */
static struct column *constant_column(const struct field *field, const char *text, struct arena *arena) {
    struct column *column = arena_alloc(arena, sizeof *column);
    *column = (struct column){.name = field->name, .type = field->type, .constant = true};
    column->slots = arena_alloc(arena, sizeof(union bound));
    column->tags = arena_bytes(arena, 1);
    column->tags[0] = text ? TAG_VALUE : TAG_NULL;
    if (type_is_nested(field->type))
        return NULL;
    if (!text)
        return column;
    if (field->type.kind == TYPE_STRING || field->type.kind == TYPE_BINARY) {
        column->spans[0] = span_of(text);
        return column;
    }
    g_autoptr(Options) defaults = options_new();
    struct parser parser = {0};
    struct error ignored;
    bool fits = notation_init(&parser.notation, defaults, &ignored) == 0 &&
                parse_value(&parser, field->type, FOOTING_DECLARED, (struct json_value){TAG_VALUE, span_of(text)},
                            column->slots) != FIT_NONE;
    notation_clear(&parser.notation);
    parser_clear(&parser);
    return fits ? column : NULL;
}

static ssize_t partition_place(const struct delta_table *table, const char *name) {
    char **columns = table->snapshot.metadata.partition_columns;
    for (size_t i = 0; columns[i]; i++)
        if (g_str_equal(columns[i], name))
            return (ssize_t)i;
    return -1;
}

bool is_partition_column(const struct delta_table *table, const char *name) {
    return partition_place(table, name) >= 0;
}

int scan_live_file(struct delta_table *table, struct parquet_reader *reader, const struct live_file *file,
                   const struct field *columns, row_visitor *visit, void *context, struct error *err) {
    AUTO_ARENA arena = {0};
    size_t size = (columns->child_count + 1) * sizeof(struct column *);
    struct scan scan = {visit, context, columns, arena_alloc(&arena, size), arena_alloc(&arena, size)};
    const char **values = partition_values_of(table, file, &arena);
    for (size_t i = 0; i < columns->child_count; i++) {
        ssize_t place = partition_place(table, columns->children[i]->name);
        if (place >= 0 && !(scan.partitions[i] = constant_column(columns->children[i], values[place], &arena)))
            return error_set(err, ERR_DAMAGED, "the data file %s of %s has a value of %s that is not of its type",
                             file->key, store_location(table->store), columns->children[i]->name);
    }
    g_autoptr(Field) stored = physical_stored(&table->snapshot, columns);
    return read_live_file(table, reader, file, stored, add_partitions, &scan, err);
}

static const char *stated_bound(struct members statistics, const char *side, const struct field *physical) {
    struct members bounds = member_members(statistics, side);
    for (; physical->child_count > 0; physical = physical->children[0])
        bounds = member_members(bounds, physical->name);
    struct json_value bound = member_value(bounds, physical->name);
    return bound.tag == TAG_NUMBER && physical->type.kind != TYPE_STRING
               ? arena_printf(bounds.arena, "%.*s", (int)bound.text.len, (const char *)bound.text.data)
               : value_text(bound, bounds.arena);
}

static bool read_bound(const struct field *leaf, const char *text, struct arena *arena, struct sql_value *bound) {
    const struct column *column = text ? constant_column(leaf, text, arena) : NULL;
    *bound = sql_load(column, leaf->type, 0);
    return column;
}

bool live_file_bounds(const struct delta_table *table, const struct live_file *file, const struct field *columns,
                      struct arena *arena, struct sql_value *low, struct sql_value *high) {
    const struct field *column = columns->children[0], *leaf = column;
    while (leaf->child_count > 0)
        leaf = leaf->children[0];
    /* Writers leave NaN out of their bounds, and some round a decimal's to a double. */
    enum type_kind kind = leaf->type.kind;
    if (kind == TYPE_FLOAT || kind == TYPE_DOUBLE || kind == TYPE_BINARY || leaf->type.precision > DIGITS_OF_A_DOUBLE)
        return false;
    ssize_t place = partition_place(table, column->name);
    if (place >= 0) {
        const char *value = partition_values_of(table, file, arena)[place];
        return read_bound(leaf, value, arena, low) && read_bound(leaf, value, arena, high);
    }
    g_autoptr(Field) physical = physical_field(&table->snapshot, column);
    struct members statistics = members_in(member_text(live_file_action(file, arena), "stats"), arena);
    if (!read_bound(leaf, stated_bound(statistics, "minValues", physical), arena, low) ||
        !read_bound(leaf, stated_bound(statistics, "maxValues", physical), arena, high))
        return false;
    /* Spark cuts them to milliseconds. */
    if (kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMP_NTZ) {
        low->exact -= G_TIME_SPAN_MILLISECOND;
        high->exact += G_TIME_SPAN_MILLISECOND;
    }
    return true;
}
