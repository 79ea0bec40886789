#include "ingest/delta/data/scan.h"

#include "ingest/delta/log/physical.h"
#include "ingest/schema/value/parse.h"

enum { DIGITS_OF_A_DOUBLE = 15 };

struct file_scan {
    row_visitor *visit;
    void *context;
    const struct field *schema;
    struct column **partitions; /* by position in the schema; NULL for a stored column */
    struct column **children;
};

static int add_partitions(void *context, const struct column *stored, struct error *err) {
    struct file_scan *scan = context;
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
    struct value_parser parser = {0};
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
    struct file_scan scan = {visit, context, columns, arena_alloc(&arena, size), arena_alloc(&arena, size)};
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

static const char *stated_bound(struct json_members statistics, const char *side, const struct field *physical) {
    struct json_members bounds = member_members(statistics, side);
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
    struct json_members statistics = members_in(member_text(live_file_action(file, arena), "stats"), arena);
    if (!read_bound(leaf, stated_bound(statistics, "minValues", physical), arena, low) ||
        !read_bound(leaf, stated_bound(statistics, "maxValues", physical), arena, high))
        return false;
    /* Spark truncates the timestamps in statistics to milliseconds. */
    if (kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMP_NTZ) {
        low->exact -= G_TIME_SPAN_MILLISECOND;
        high->exact += G_TIME_SPAN_MILLISECOND;
    }
    return true;
}
