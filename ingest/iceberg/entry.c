/* Readers skip files by their bounds, so a bound is either certain or absent. */
#include "ingest/iceberg/entry.h"

#include "ingest/delta/log/log.h"
#include "ingest/iceberg/avro.h"
#include "ingest/schema/value/parse.h"

#include <math.h>

enum { CONTENT_DATA = 0 };

/* How many bytes Avro takes for each value of the type; 0 if that varies. */
static int fixed_size(struct type type) {
    if (type.kind == TYPE_DECIMAL)
        return (int)ceil((type.precision * log2(10) + 1) / 8);
    return type.kind == TYPE_BOOLEAN || type.kind == TYPE_FLOAT || type.kind == TYPE_DOUBLE ? (int)type_slot_size(type)
                                                                                            : 0;
}

static void append_avro_type(struct buf *out, struct type type, guint position) {
    g_autofree char *name = iceberg_type_name(type);
    if (type.kind == TYPE_DECIMAL)
        buf_printf(out,
                   "{\"type\":\"fixed\",\"name\":\"decimal%u\",\"size\":%d,\"logicalType\":\"decimal\","
                   "\"precision\":%d,\"scale\":%d}",
                   position, fixed_size(type), type.precision, type.scale);
    else if (type.kind == TYPE_DATE)
        buf_append_text(out, "{\"type\":\"int\",\"logicalType\":\"date\"}");
    else if (type.kind == TYPE_TIMESTAMP || type.kind == TYPE_TIMESTAMP_NTZ)
        buf_printf(out, "{\"type\":\"long\",\"logicalType\":\"timestamp-micros\",\"adjust-to-utc\":%s}",
                   type.kind == TYPE_TIMESTAMP ? "true" : "false");
    else
        buf_printf(out, "\"%s\"", name);
}

/* Avro's names are ASCII words. Iceberg spells any other character as _x and its number. */
static void append_avro_name(struct buf *out, const char *name) {
    buf_append_text(out, g_ascii_isdigit(*name) ? "_" : "");
    for (; *name; name = g_utf8_next_char(name)) {
        if (g_ascii_isalnum(*name) || *name == '_')
            buf_append_byte(out, (uint8_t)*name);
        else
            buf_printf(out, "_x%X", g_utf8_get_char(name));
    }
}

static void append_map_field(struct buf *out, const char *name, int id, int key_id, const char *value_type) {
    buf_printf(out,
               ",{\"name\":\"%s\",\"field-id\":%d,\"default\":null,\"type\":[\"null\",{\"type\":\"array\","
               "\"logicalType\":\"map\",\"items\":{\"type\":\"record\",\"name\":\"k%d_v%d\",\"fields\":["
               "{\"name\":\"key\",\"type\":\"int\",\"field-id\":%d},"
               "{\"name\":\"value\",\"type\":\"%s\",\"field-id\":%d}]}}]}",
               name, id, key_id, key_id + 1, key_id, value_type, key_id + 1);
}

char *entry_avro_schema(const struct iceberg_schema *schema) {
    AUTO_BUF out = {0};
    buf_append_text(
        &out, "{\"type\":\"record\",\"name\":\"manifest_entry\",\"fields\":["
              "{\"name\":\"status\",\"type\":\"int\",\"field-id\":0},"
              "{\"name\":\"snapshot_id\",\"type\":[\"null\",\"long\"],\"default\":null,\"field-id\":1},"
              "{\"name\":\"sequence_number\",\"type\":[\"null\",\"long\"],\"default\":null,\"field-id\":3},"
              "{\"name\":\"file_sequence_number\",\"type\":[\"null\",\"long\"],\"default\":null,\"field-id\":4},"
              "{\"name\":\"data_file\",\"field-id\":2,\"type\":{\"type\":\"record\",\"name\":\"r2\",\"fields\":["
              "{\"name\":\"content\",\"type\":\"int\",\"field-id\":134},"
              "{\"name\":\"file_path\",\"type\":\"string\",\"field-id\":100},"
              "{\"name\":\"file_format\",\"type\":\"string\",\"field-id\":101},"
              "{\"name\":\"partition\",\"field-id\":102,\"type\":{\"type\":\"record\",\"name\":\"r102\",\"fields\":[");
    for (guint i = 0; i < schema->partition->len; i++) {
        const struct iceberg_column *column = schema->partition->pdata[i];
        buf_append_text(&out, i ? ",{\"name\":\"" : "{\"name\":\"");
        append_avro_name(&out, column->name);
        buf_printf(&out, "\",\"field-id\":%u,\"default\":null,\"type\":[\"null\",", FIRST_PARTITION_FIELD_ID + i);
        append_avro_type(&out, column->type, i);
        buf_append_text(&out, "]}");
    }
    buf_append_text(&out, "]}},{\"name\":\"record_count\",\"type\":\"long\",\"field-id\":103},"
                          "{\"name\":\"file_size_in_bytes\",\"type\":\"long\",\"field-id\":104}");
    append_map_field(&out, "value_counts", 109, 119, "long");
    append_map_field(&out, "null_value_counts", 110, 121, "long");
    append_map_field(&out, "lower_bounds", 125, 126, "bytes");
    append_map_field(&out, "upper_bounds", 128, 129, "bytes");
    buf_append_text(&out, "]}}]}");
    return g_strdup(buf_text(&out));
}

/* For any flat type but strings and binaries. The text must be padded. */
static bool parse_slot(struct span text, struct type type, union bound *slot) {
    static struct notation notation;
    static gsize made;
    if (g_once_init_enter(&made)) {
        /* Kept for good, where a leak checker can see it. */
        static struct options *volatile defaults;
        struct error ignored;
        (void)!notation_init(&notation, defaults = options_new(), &ignored);
        g_once_init_leave(&made, 1);
    }
    struct value_parser parser = {.notation = notation};
    enum fit fit = parse_value(&parser, type, FOOTING_DECLARED, (struct json_value){TAG_VALUE, text}, slot);
    parser_clear(&parser);
    return fit == FIT_EXACT || (fit == FIT_ROUGH && (type.kind == TYPE_FLOAT || type.kind == TYPE_DOUBLE));
}

/* Two's complement, most significant byte first. */
static void append_decimal(struct buf *out, struct type type, const union bound *slot, int size) {
    int128_t value = type_slot_size(type) == sizeof(int64_t) ? slot->int64 : slot->wide;
    while (size-- > 0)
        buf_append_byte(out, (uint8_t)(value >> 8 * size));
}

static bool is_null_partition(struct json_value value) {
    return value.tag == TAG_NULL || value.text.len == 0;
}

static int put_partition_value(struct buf *out, const struct iceberg_column *column, struct json_value value,
                               struct error *err) {
    bool is_null = is_null_partition(value);
    enum type_kind kind = column->type.kind;
    union bound slot;
    avro_put_long(out, is_null ? UNION_NULL : UNION_VALUE);
    if (is_null)
        return 0;
    if (kind == TYPE_STRING)
        avro_put_bytes(out, value.text);
    else if (!parse_slot(value.text, column->type, &slot))
        return error_set(err, -EOPNOTSUPP, "its value for the partition column %s is not of that column's type",
                         column->name);
    else if (kind == TYPE_DECIMAL)
        append_decimal(out, column->type, &slot, fixed_size(column->type));
    else if (fixed_size(column->type))
        buf_append(out, &slot, fixed_size(column->type));
    else
        avro_put_long(out, type_slot_size(column->type) == sizeof(int32_t) ? slot.int32 : slot.int64);
    return 0;
}

enum metric { VALUE_COUNTS, NULL_COUNTS, LOWER_BOUNDS, UPPER_BOUNDS, METRICS };

struct metrics {
    int64_t rows;
    bool is_own; /* landfs wrote the statistics */
    struct buf maps[METRICS];
    int64_t counts[METRICS];
};

static struct buf *add_metric(struct metrics *metrics, enum metric metric, const struct iceberg_column *column) {
    metrics->counts[metric]++;
    avro_put_long(&metrics->maps[metric], column->id);
    return &metrics->maps[metric];
}

/* Other writers cut a timestamp's bounds to milliseconds, and may pass a number through a narrower or rougher type. */
static bool encode_bound(struct buf *out, struct type type, struct json_value value, enum metric side, bool is_own) {
    bool is_real = type.kind == TYPE_FLOAT || type.kind == TYPE_DOUBLE;
    union bound slot;
    if (type.kind == TYPE_STRING) {
        buf_append(out, value.text.data, value.text.len);
        return value.tag == TAG_STRING;
    }
    if (type.kind == TYPE_BINARY || (!is_own && (is_real || type.precision > DOUBLE_DIGITS)) ||
        !parse_slot(value.text, type, &slot))
        return false;
    if ((type.kind == TYPE_TIMESTAMP || type.kind == TYPE_TIMESTAMP_NTZ) && !is_own)
        slot.int64 += side == UPPER_BOUNDS ? 999 : -999;
    /* In the fewest bytes, as the specification has it, DuckDB misreads a decimal of over 18 digits and skips the file.
     * All 16 are right too for a column that grows to that many later. */
    if (type.kind == TYPE_DECIMAL)
        append_decimal(out, type, &slot, sizeof(int128_t));
    else
        buf_append(out, &slot, type_slot_size(type));
    return true;
}

static void add_counts(struct metrics *metrics, const struct iceberg_column *column, int64_t nulls) {
    avro_put_long(add_metric(metrics, VALUE_COUNTS, column), metrics->rows);
    avro_put_long(add_metric(metrics, NULL_COUNTS, column), nulls);
}

static void add_leaf(struct metrics *metrics, enum metric metric, const struct iceberg_column *column,
                     struct json_value value) {
    AUTO_BUF bound = {0};
    int64_t nulls;
    if (metric == NULL_COUNTS && value_integer(value, &nulls))
        add_counts(metrics, column, nulls);
    else if (metric != NULL_COUNTS && encode_bound(&bound, column->type, value, metric, metrics->is_own))
        avro_put_bytes(add_metric(metrics, metric, column), buf_span(&bound));
}

/* Statistics are mostly in the schema's order, so each search starts where the last one ended. */
static void add_metrics(struct metrics *metrics, enum metric metric, const struct iceberg_column *parent,
                        struct json_members values) {
    guint count = parent->children->len, next = 0;
    for (size_t i = 0; i < values.count; i++) {
        const struct iceberg_column *column = NULL;
        for (guint tried = 0; !column && tried < count; tried++, next = (next + 1) % count) {
            const struct iceberg_column *candidate = parent->children->pdata[next];
            column = g_str_equal(candidate->stored_name, values.each[i].name) ? candidate : NULL;
        }
        if (column && column->type.kind == TYPE_STRUCT)
            add_metrics(metrics, metric, column, members_of(values.each[i].value, values.arena));
        else if (column && !type_is_nested(column->type) && !column->partitions && values.each[i].value.tag != TAG_NULL)
            add_leaf(metrics, metric, column, values.each[i].value);
    }
}

static void put_metrics(struct buf *out, const struct iceberg_schema *schema, const struct live_file *file,
                        struct json_members add, int64_t rows) {
    static const char *const names[METRICS] = {
        [NULL_COUNTS] = "nullCount", [LOWER_BOUNDS] = "minValues", [UPPER_BOUNDS] = "maxValues"};
    g_autofree char *name = g_path_get_basename(file->key);
    struct metrics metrics = {.rows = rows, .is_own = g_str_has_prefix(name, DATA_FILE_PREFIX)};
    struct json_value text = member_value(add, "stats");
    struct json_members statistics;
    if (text.tag == TAG_STRING && members_parse(text.text, add.arena, &statistics))
        for (enum metric metric = NULL_COUNTS; metric < METRICS; metric++)
            add_metrics(&metrics, metric, schema->root, member_members(statistics, names[metric]));
    /* Without these counts, DuckDB finds no row where a partition column is null. */
    struct json_members values = member_members(add, "partitionValues");
    for (guint i = 0; i < schema->partition->len; i++) {
        const struct iceberg_column *column = schema->partition->pdata[i];
        add_counts(&metrics, column, is_null_partition(member_value(values, column->stored_name)) ? rows : 0);
    }
    for (enum metric metric = 0; metric < METRICS; metric++) {
        avro_put_long(out, UNION_VALUE);
        if (metrics.counts[metric])
            avro_put_long(out, metrics.counts[metric]);
        buf_append(out, metrics.maps[metric].data, metrics.maps[metric].len);
        avro_put_long(out, 0);
        buf_free(&metrics.maps[metric]);
    }
}

int entry_put_file(struct buf *out, const struct iceberg_schema *schema, const struct live_file *file, const char *url,
                   int64_t rows, struct error *err) {
    AUTO_ARENA arena = {0};
    struct json_members add;
    members_parse(span_of(file->action), &arena, &add);
    avro_put_long(out, CONTENT_DATA);
    avro_put_bytes(out, span_of(url));
    avro_put_bytes(out, span_of("PARQUET"));
    struct json_members values = member_members(add, "partitionValues");
    for (guint i = 0; i < schema->partition->len; i++) {
        const struct iceberg_column *column = schema->partition->pdata[i];
        TRY(error_prefix(err, put_partition_value(out, column, member_value(values, column->stored_name), err),
                         "the data file %s", file->key));
    }
    avro_put_long(out, rows);
    avro_put_long(out, file->size);
    put_metrics(out, schema, file, add, rows);
    return 0;
}

static bool skip_partition_value(struct span *in, struct type type) {
    int64_t number;
    struct span bytes;
    if (!avro_take_long(in, &number))
        return false;
    if (number == UNION_NULL)
        return true;
    return type.kind == TYPE_STRING ? avro_take_bytes(in, &bytes)
           : fixed_size(type)       ? span_take(in, fixed_size(type), &bytes)
                                    : avro_take_long(in, &number);
}

bool entry_read_file(struct span data_file, const struct iceberg_schema *schema, struct span *url, int64_t *rows) {
    int64_t content;
    struct span format;
    bool whole = avro_take_long(&data_file, &content) && avro_take_bytes(&data_file, url) &&
                 avro_take_bytes(&data_file, &format);
    for (guint i = 0; whole && i < schema->partition->len; i++)
        whole = skip_partition_value(&data_file, ((struct iceberg_column *)schema->partition->pdata[i])->type);
    return whole && avro_take_long(&data_file, rows) && *rows >= 0 && *rows < INT64_C(1) << 40;
}
