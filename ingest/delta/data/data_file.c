/* The key, the partition values and the statistics of a data file. Readers skip files by their statistics, so a bound
 * is either certain or absent. */
#include "ingest/delta/log/log.h"
#include "ingest/delta/log/properties.h"
#include "ingest/schema/types/render.h"
#include "ingest/schema/value/calendar.h"

#include <math.h>

bool delta_partition_value(const struct column *column, struct type type, size_t row, struct buf *out) {
    if (column_is_null(column, row))
        return false;
    size_t start = out->len;
    render_text(out, &(struct field){.name = "", .type = type}, column, row);
    uint8_t *separator = type.kind == TYPE_TIMESTAMP_NTZ ? memchr(out->data + start, 'T', out->len - start) : NULL;
    if (separator)
        *separator = ' ';
    return out->len > start; /* Delta reads an empty value as null */
}

struct data_file *data_file_new(const char *const *partition_columns, const char *const *partition_values) {
    struct data_file *file = g_new0(struct data_file, 1);
    file->partition_count = partition_columns ? g_strv_length((char **)partition_columns) : 0;
    file->partition_columns = g_new0(char *, file->partition_count + 1);
    file->partition_values = g_new(char *, file->partition_count);
    AUTO_BUF key = {0};
    for (size_t i = 0; i < file->partition_count; i++) {
        file->partition_columns[i] = g_strdup(partition_columns[i]);
        file->partition_values[i] = g_strdup(partition_values[i]);
        g_autofree char *folder = partition_folder(partition_columns[i], partition_values[i]);
        buf_printf(&key, "%s/", folder);
    }
    g_autofree char *unique = g_uuid_string_random();
    file->key = g_strconcat(buf_text(&key), DATA_FILE_PREFIX, unique, ".parquet", NULL);
    return file;
}

void data_file_free(struct data_file *file) {
    if (!file)
        return;
    for (size_t i = 0; i < file->partition_count; i++)
        g_free(file->partition_values[i]);
    g_free(file->partition_values);
    g_strfreev(file->partition_columns);
    g_free(file->key);
    g_free(file->statistics);
    g_free(file);
}

enum side { MIN_VALUES, MAX_VALUES, NULL_COUNT, SIDES };

/* Some readers take a timestamp bound to be exact to the millisecond, so it is rounded outwards. */
static bool round_timestamp(int64_t *time, enum side side) {
    if (*time < FIRST_DAY * G_TIME_SPAN_DAY || *time > (LAST_DAY + 1) * G_TIME_SPAN_DAY - 1000)
        return false;
    int64_t excess = (*time % 1000 + 1000) % 1000;
    *time += side == MAX_VALUES && excess ? 1000 - excess : -excess;
    return true;
}

/* A float is written as the double that it is, which stays right if the column is widened. */
static bool append_real(struct buf *out, double value, enum side side) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    buf_append_text(out, value != 0 ? g_ascii_dtostr(text, sizeof text, value) : side == MIN_VALUES ? "-0.0" : "0.0");
    return isfinite(value);
}

static bool append_bound(struct buf *out, const struct leaf_statistics *leaf, enum side side) {
    union bound bound = side == MIN_VALUES ? leaf->min : leaf->max;
    enum type_kind kind = leaf->field->type.kind;
    append_key(out, leaf->field->name);
    if (kind == TYPE_FLOAT || kind == TYPE_DOUBLE)
        return append_real(out, kind == TYPE_FLOAT ? bound.float32 : bound.float64, side);
    if (kind == TYPE_DATE && (bound.int32 < FIRST_DAY || bound.int32 > LAST_DAY))
        return false;
    if ((kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMP_NTZ) && !round_timestamp(&bound.int64, side))
        return false;
    uint8_t tag = TAG_VALUE;
    render_json(out, leaf->field,
                &(struct column){.name = "", .type = leaf->field->type, .length = 1, .tags = &tag, .slots = &bound}, 0);
    return true;
}

struct statistics {
    const struct parquet_summary *summary;
    int64_t indexed;
    size_t next_leaf;
    struct buf sides[SIDES];
    bool unbounded;
};

static void add_leaf(struct statistics *statistics, const struct leaf_statistics *leaf) {
    append_integer_member(&statistics->sides[NULL_COUNT], leaf->field->name, leaf->null_count);
    enum type_kind kind = leaf->field->type.kind;
    if (kind == TYPE_BOOLEAN || kind == TYPE_BINARY || leaf->null_count == statistics->summary->rows)
        return;
    for (enum side side = MIN_VALUES; side <= MAX_VALUES; side++)
        if (!leaf->has_bounds || !append_bound(&statistics->sides[side], leaf, side))
            statistics->unbounded = true;
}

/* `indexed` covers a field whatever the count of leaves so far: engines differ in whether they count leaves or columns.
 */
static void add_field(struct statistics *statistics, const struct field *field, bool indexed, bool shown) {
    const struct parquet_summary *summary = statistics->summary;
    if (statistics->next_leaf < summary->leaf_count && summary->leaves[statistics->next_leaf].field == field) {
        /* Bounds of the delivery id let a retraction pass over most files. */
        indexed |= (int64_t)statistics->next_leaf < statistics->indexed ||
                   g_str_equal(field->source_name ? field->source_name : field->name, DELIVERY_ID_FIELD);
        if (indexed && shown)
            add_leaf(statistics, &summary->leaves[statistics->next_leaf]);
        statistics->next_leaf++;
    }
    if (field->child_count == 0)
        return;
    size_t before[SIDES], opened[SIDES];
    for (enum side side = 0; side < SIDES; side++) {
        before[side] = statistics->sides[side].len;
        append_key(&statistics->sides[side], field->name);
        buf_append_byte(&statistics->sides[side], '{');
        opened[side] = statistics->sides[side].len;
    }
    for (size_t i = 0; i < field->child_count; i++)
        add_field(statistics, field->children[i], false, shown && field->type.kind == TYPE_STRUCT);
    for (enum side side = 0; side < SIDES; side++) {
        if (statistics->sides[side].len == opened[side])
            statistics->sides[side].len = before[side];
        else
            buf_append_byte(&statistics->sides[side], '}');
    }
}

void data_file_describe(struct data_file *file, const struct delta_table *table, const struct field *schema,
                        const struct parquet_summary *summary) {
    static const char *const names[SIDES] = {"minValues", "maxValues", "nullCount"};
    struct statistics statistics = {.summary = summary, .indexed = property_indexed_columns(&table->snapshot)};
    for (size_t i = 0; i < schema->child_count; i++)
        add_field(&statistics, schema->children[i], (int64_t)i < statistics.indexed, true);
    AUTO_BUF text = {0};
    buf_append_byte(&text, '{');
    append_integer_member(&text, "numRecords", summary->rows);
    for (enum side side = 0; side < SIDES; side++) {
        /* delta-rs skips a file that has bounds, but none for the filtered column: so it gets all or none. */
        if (statistics.sides[side].len && (side == NULL_COUNT || !statistics.unbounded))
            buf_printf(&text, ",\"%s\":{%s}", names[side], buf_text(&statistics.sides[side]));
        buf_free(&statistics.sides[side]);
    }
    buf_append_byte(&text, '}');
    g_free(file->statistics);
    file->statistics = g_strdup(buf_text(&text));
    file->size = summary->size;
    file->rows = summary->rows;
}
