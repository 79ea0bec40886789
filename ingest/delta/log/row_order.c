#include "ingest/delta/log/row_order.h"

#include "base/escape.h"
#include "ingest/schema/value/calendar.h"
#include "ingest/schema/value/parse.h"

#include <math.h>

/* The nodes after the keys. */
enum { SEQUENCE, DELIVERY_ID, ROW_INDEX };

static bool is_text(struct type type) {
    return type.kind == TYPE_STRING || type.kind == TYPE_BINARY;
}

bool has_sequence(const struct options *options) {
    return options->sequence_by && *options->sequence_by;
}

static char **key_names(const struct options *options) {
    char **names = g_strsplit(options->write_mode == WRITE_MODE_MERGE && options->keys ? options->keys : "", ",", -1);
    for (char **name = names; *name; name++)
        g_strstrip(*name);
    return names;
}

int row_order_check_options(const struct options *options, struct error *err) {
    bool merges = options->write_mode == WRITE_MODE_MERGE;
    g_auto(GStrv) names = key_names(options);
    if (merges && (!*names || g_strv_contains((const char *const *)names, "")))
        return error_set(err, ERR_SETTING, "writeMode=merge needs the columns that tell rows apart, such as keys=id");
    if (options->write_mode == WRITE_MODE_APPEND) {
        bool has_keys = options->keys && *options->keys;
        if (!options->given.write_mode && (has_keys || has_sequence(options)))
            return error_set(err, ERR_SETTING, "%s has no effect while rows are only appended; set writeMode too",
                             has_keys ? "keys" : "sequenceBy");
        return 0;
    }
    if (options->on_rewrite == ON_REWRITE_REPLACE)
        return error_set(err, ERR_SETTING,
                         "onRewrite=replace could not bring back the rows that a file displaced; "
                         "leave it out, since writeMode decides what a new version does");
    if (!merges && options->tail > 0)
        return error_set(err, ERR_SETTING,
                         "tail loads parts of a file, and writeMode=snapshot only whole ones; unset one");
    return has_sequence(options) ? error_prefix(err, sql_check_syntax(options->sequence_by, err), "sequenceBy") : 0;
}

/* A name with dots is a column of that name if there is one, and otherwise a nested field. */
static char *key_expression(const struct field *schema, const char *name) {
    const struct field *column = field_find_source(schema, name);
    g_auto(GStrv) parts = g_strsplit(column ? column->name : name, ".", column ? 1 : -1);
    AUTO_BUF text = {0};
    for (char **part = parts; *part; part++) {
        buf_append_text(&text, part == parts ? "" : ".");
        append_quoted_name(&text, *part);
    }
    return g_strdup(buf_text(&text));
}

char **key_expressions(const struct options *options, const struct field *schema) {
    char **texts = key_names(options);
    for (char **text = texts; *text; text++) {
        g_autofree char *name = *text;
        *text = key_expression(schema, name);
    }
    return texts;
}

static const char *sequence_expression(const struct options *options) {
    return has_sequence(options) ? options->sequence_by : "NULL";
}

struct row_check {
    const char *problem; /* that every row has, or NULL */
    size_t key_count;
    const char **key_names;
    const struct sql_node **keys, *sequence;
    ssize_t rescued_place;
    const char **sequence_members; /* NULL-terminated: how rescued data names the fields that the sequence uses */
};

static const struct sql_node *compile_checked(struct row_check *check, const struct sql_scope *scope, const char *text,
                                              const char *option, struct arena *arena) {
    const struct sql_node *node;
    struct error err;
    int rc = sql_compile(text, scope, (struct type){.kind = TYPE_TEXT}, arena, &node, &err);
    if (rc < 0)
        check->problem = arena_printf(arena, "%s: %s; correct the file or the option", option, err.message);
    else if (type_is_nested(sql_type(node)))
        check->problem = arena_printf(arena, "%s: %s is a %s; name one field of it", option, text,
                                      type_kind_name(sql_type(node).kind));
    return node;
}

struct row_check *row_check_new(const struct options *options, const struct field *schema, struct arena *arena) {
    struct row_check *check = arena_alloc(arena, sizeof *check);
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    struct sql_scope scope = {.schema = schema, .knows_row_indexes = true, .used = used};
    check->sequence = compile_checked(check, &scope, sequence_expression(options), "sequenceBy", arena);
    check->rescued_place = options->rescued_data_column ? field_find(schema, options->rescued_data_column) : -1;
    g_autofree const struct field **fields = (const struct field **)g_hash_table_get_keys_as_array(used, NULL);
    check->sequence_members = arena_alloc(arena, (g_hash_table_size(used) + 1) * sizeof(char *));
    for (size_t i = 0; fields[i]; i++)
        check->sequence_members[i] =
            arena_printf(arena, "\"%s\":", fields[i]->source_name ? fields[i]->source_name : fields[i]->name);

    g_auto(GStrv) names = key_names(options);
    g_auto(GStrv) texts = key_expressions(options, schema);
    check->key_count = g_strv_length(names);
    check->key_names = arena_alloc(arena, (check->key_count + 1) * sizeof *check->key_names);
    check->keys = arena_alloc(arena, (check->key_count + 1) * sizeof *check->keys);
    for (size_t i = 0; i < check->key_count; i++) {
        check->key_names[i] = arena_strdup(arena, names[i]);
        check->keys[i] = compile_checked(check, &scope, texts[i], "keys", arena);
    }
    return check;
}

static size_t skip_digits(struct span text, size_t at) {
    while (at < text.len && g_ascii_isdigit(text.data[at]))
        at++;
    return at;
}

/* 31.12.2026, 1/2/27 or 02-Jan-2027. */
static bool is_date_with_year_last(struct span text) {
    size_t first = skip_digits(text, 0), second = first + 1;
    if (first < 1 || first > 2 || first == text.len || !text.data[first] || !strchr("./- ", text.data[first]))
        return false;
    while (second < text.len && g_ascii_isalnum(text.data[second]))
        second++;
    size_t year = skip_digits(text, second + 1) - second - 1;
    return second < text.len && text.data[second] == text.data[first] &&
           (year == 4 || (year == 2 && text.data[first] != '.'));
}

static bool sequence_was_rescued(const struct row_check *check, const struct sql_row *row) {
    const struct column *rescued = check->rescued_place < 0 ? NULL : row->columns[check->rescued_place];
    if (column_is_null(rescued, row->row))
        return false;
    struct span json = rescued->spans[column_slot(rescued, row->row)];
    for (const char **member = check->sequence_members; *member; member++)
        if (memmem(json.data, json.len, *member, strlen(*member)))
            return true;
    return false;
}

static int check_row(const struct row_check *check, struct sql_row *row, struct error *err) {
    struct sql_value value;
    if (check->problem)
        return error_set(err, ERR_BAD_DATA, "%s", check->problem);
    for (size_t i = 0; i < check->key_count; i++)
        if (!sql_evaluate(check->keys[i], row, &value) || value.is_null)
            return error_set(err, ERR_BAD_DATA,
                             "this record has no value that fits the key %s; correct the file, or have an expectation "
                             "drop such rows",
                             check->key_names[i]);
    if (!sql_evaluate(check->sequence, row, &value))
        return error_set(err, ERR_BAD_DATA, "sequenceBy cannot be evaluated for this record: %s", row->problem);
    if (value.is_null && sequence_was_rescued(check, row))
        return error_set(err, ERR_BAD_DATA,
                         "this record's value for sequenceBy does not fit its column's type; correct the file");
    if (value.is_null || sql_type(check->sequence).kind != TYPE_STRING || !is_date_with_year_last(value.text))
        return 0;
    g_autofree char *excerpt = escape_excerpt(value.text);
    return error_set(err, ERR_BAD_DATA,
                     "sequenceBy is the text %s, which does not sort as a date does; declare the column's type with "
                     "schemaHints, and its pattern with dateFormat or timestampFormat",
                     excerpt);
}

int row_check_apply(const struct row_check *check, const struct column *const *columns, size_t rows,
                    struct arena *arena, int64_t *bad_row, struct error *err) {
    for (struct sql_row row = {.columns = columns, .arena = arena}; row.row < rows; row.row++) {
        int rc = check_row(check, &row, err);
        if (rc < 0) {
            *bad_row = check->problem ? -1 : (int64_t)row.row;
            return rc;
        }
    }
    return 0;
}

int row_order_compile(struct row_order *order, const struct delta_table *table, bool row_indexes, struct error *err) {
    const struct field *schema = table->snapshot.metadata.schema;
    AUTO_ARENA arena = {0};
    g_auto(GStrv) keys = key_expressions(table->options, schema);
    order->key_count = g_strv_length(keys);
    g_autofree const char **texts = g_new0(const char *, order->key_count + ROW_INDEX + 2);
    memcpy(texts, keys, order->key_count * sizeof *texts);
    const char **others = texts + order->key_count;
    others[SEQUENCE] = sequence_expression(table->options);
    others[DELIVERY_ID] = origin_expression(table, schema, DELIVERY_ID_FIELD, &arena);
    others[ROW_INDEX] = row_indexes ? origin_expression(table, schema, "row_index", &arena) : "NULL";
    return scan_plan_compile(&order->plan, schema, texts, err);
}

static size_t stored_size(struct type type) {
    return type_slot_size(type) > sizeof(int64_t) ? sizeof(int128_t) : sizeof(int64_t);
}

bool row_order_key(const struct row_order *order, struct sql_row *row, struct buf *key) {
    key->len = 0;
    for (size_t i = 0; i < order->key_count; i++) {
        const struct sql_node *node = order->plan.nodes[i];
        struct type type = sql_type(node);
        struct sql_value value;
        if (!sql_evaluate(node, row, &value) || value.is_null)
            return false;
        if (is_text(type)) {
            buf_append(key, &(uint32_t){(uint32_t)value.text.len}, sizeof(uint32_t));
            buf_append(key, value.text.data, value.text.len);
            continue;
        }
        /* As in Spark, all NaNs are one value, and so are both zeros. */
        if (type.kind == TYPE_FLOAT || type.kind == TYPE_DOUBLE)
            value.real = isnan(value.real) ? NAN : value.real + 0.0;
        memcpy(buf_reserve(key, sizeof value.exact), &value.exact, sizeof value.exact);
        key->len += stored_size(type);
    }
    return true;
}

struct sql_value row_order_key_part(const struct row_order *order, const uint8_t *key, size_t part) {
    struct sql_value value = {0};
    for (size_t i = 0; i <= part; i++) {
        struct type type = sql_type(order->plan.nodes[i]);
        uint32_t length;
        int64_t word;
        if (is_text(type)) {
            memcpy(&length, key, sizeof length);
            value.text = (struct span){key + sizeof length, length};
            key += sizeof length + length;
            continue;
        }
        memcpy(&word, key, sizeof word);
        value.exact = word;
        memcpy(&value.exact, key, stored_size(type));
        key += stored_size(type);
    }
    return value;
}

static struct sql_value value_of(const struct row_order *order, size_t which, struct sql_row *row) {
    struct sql_value value;
    bool is_known = sql_evaluate(order->plan.nodes[order->key_count + which], row, &value) && !value.is_null;
    return is_known ? value : (struct sql_value){.is_null = true};
}

struct rank row_order_rank(const struct row_order *order, struct sql_row *row) {
    return (struct rank){value_of(order, SEQUENCE, row), value_of(order, DELIVERY_ID, row).text,
                         (int64_t)value_of(order, ROW_INDEX, row).exact};
}

static struct type sequence_type(const struct row_order *order) {
    return sql_type(order->plan.nodes[order->key_count + SEQUENCE]);
}

bool row_order_has_text_sequence(const struct row_order *order) {
    return is_text(sequence_type(order));
}

static int compare_bytes(struct span a, struct span b) {
    return sql_compare((struct type){.kind = TYPE_STRING}, (struct sql_value){.text = a},
                       (struct sql_value){.text = b});
}

/* With no exponent, since 12E3 may be hexadecimal. */
static bool read_decimal(struct span text, struct number *number) {
    return text.len && !memchr(text.data, 'e', text.len) && !memchr(text.data, 'E', text.len) &&
           number_read(text, &plain_number_style, number);
}

static int compare_numbers(const struct number *a, const struct number *b) {
    int sign = !a->count ? 0 : a->negative ? -1 : 1, other_sign = !b->count ? 0 : b->negative ? -1 : 1;
    if (sign != other_sign)
        return sign - other_sign;
    int longer = (a->count + a->exponent) - (b->count + b->exponent);
    return sign * (longer ? longer
                          : compare_bytes((struct span){(const uint8_t *)a->digits, (size_t)a->count},
                                          (struct span){(const uint8_t *)b->digits, (size_t)b->count}));
}

static bool read_instant(struct span text, int64_t *instant) {
    struct written_time moment = {0};
    bool is_read = text.len >= ISO_DATE_END && read_iso_moment(text, &moment) && !moment.zone_name.len;
    *instant = moment.day * G_TIME_SPAN_DAY + moment.clock - moment.offset * G_TIME_SPAN_SECOND;
    return is_read;
}

/* Columns are strings unless the user says otherwise, and 9 must not come after 10 for that. */
static int compare_texts(struct span a, struct span b) {
    struct number numbers[2];
    int64_t instants[2];
    if (span_equal(a, b))
        return 0;
    if (read_instant(a, &instants[0]) && read_instant(b, &instants[1]))
        return instants[0] != instants[1] ? (instants[0] > instants[1] ? 1 : -1)
               : a.len == b.len           ? compare_bytes(a, b)
                                          : 0;
    if (read_decimal(a, &numbers[0]) && read_decimal(b, &numbers[1]))
        return compare_numbers(&numbers[0], &numbers[1]);
    if (a.len == b.len || !a.len || !b.len)
        return compare_bytes(a, b);
    g_autofree char *left = g_strndup((const char *)a.data, a.len), *right = g_strndup((const char *)b.data, b.len);
    return strverscmp(left, right);
}

int row_order_compare(const struct row_order *order, const struct rank *a, const struct rank *b) {
    struct type type = sequence_type(order);
    int later = a->sequence.is_null || b->sequence.is_null ? b->sequence.is_null - a->sequence.is_null
                : type.kind == TYPE_STRING                 ? compare_texts(a->sequence.text, b->sequence.text)
                                                           : sql_compare(type, a->sequence, b->sequence);
    later = later ? later : compare_bytes(a->delivery_id, b->delivery_id);
    return later ? later : (a->row_index > b->row_index) - (a->row_index < b->row_index);
}
