#include "ingest/schema/sql/table.h"

#include "ingest/json/spell.h"
#include "ingest/schema/types/render.h"

struct virtual_table {
    sqlite3_vtab base;
    struct batch_table *table;
};

/* A statement has the table once, and runs alone, so the position can live in the table. */
static struct batch_table *table_of(sqlite3_vtab_cursor *cursor) {
    return ((struct virtual_table *)cursor->pVtab)->table;
}

static int table_connect(sqlite3 *database, void *context, G_GNUC_UNUSED int count,
                         G_GNUC_UNUSED const char *const *arguments, sqlite3_vtab **result,
                         G_GNUC_UNUSED char **message) {
    struct batch_table *table = context;
    AUTO_BUF sql = {0};
    buf_append_text(&sql, "CREATE TABLE batch(");
    for (size_t i = 0; i < table->input_count; i++) {
        struct type type = table->inputs[i].field->type;
        bool number = table->inputs[i].as_number || type_is_number(type) || type.kind == TYPE_BOOLEAN;
        buf_printf(&sql, "c%zu %s, ", i, number ? "NUMERIC" : type.kind == TYPE_BINARY ? "BLOB" : "TEXT");
    }
    buf_append_text(&sql, "unused)");
    int rc = sqlite3_declare_vtab(database, buf_text(&sql));
    if (rc != SQLITE_OK)
        return rc;
    struct virtual_table *made = g_new0(struct virtual_table, 1);
    made->table = table;
    *result = &made->base;
    return SQLITE_OK;
}

static int table_disconnect(sqlite3_vtab *table) {
    g_free(table);
    return SQLITE_OK;
}

static int table_best_index(G_GNUC_UNUSED sqlite3_vtab *table, G_GNUC_UNUSED sqlite3_index_info *index) {
    return SQLITE_OK;
}

static int cursor_open(G_GNUC_UNUSED sqlite3_vtab *table, sqlite3_vtab_cursor **cursor) {
    *cursor = g_new0(sqlite3_vtab_cursor, 1);
    return SQLITE_OK;
}

static int cursor_close(sqlite3_vtab_cursor *cursor) {
    g_free(cursor);
    return SQLITE_OK;
}

static int cursor_start(sqlite3_vtab_cursor *cursor, G_GNUC_UNUSED int index, G_GNUC_UNUSED const char *index_name,
                        G_GNUC_UNUSED int count, G_GNUC_UNUSED sqlite3_value **arguments) {
    table_of(cursor)->row = 0;
    return SQLITE_OK;
}

static int cursor_next(sqlite3_vtab_cursor *cursor) {
    table_of(cursor)->row++;
    return SQLITE_OK;
}

static int cursor_at_end(sqlite3_vtab_cursor *cursor) {
    return table_of(cursor)->row >= table_of(cursor)->rows;
}

static int cursor_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid) {
    *rowid = (sqlite3_int64)table_of(cursor)->row;
    return SQLITE_OK;
}

static void give_unscaled(sqlite3_context *context, int128_t unscaled, unsigned scale) {
    if (scale == 0 && unscaled == (int64_t)unscaled)
        sqlite3_result_int64(context, (int64_t)unscaled);
    else if (unscaled == (int64_t)unscaled && scale <= WORD_DIGITS)
        sqlite3_result_double(context, (double)(int64_t)unscaled / double_powers_of_ten[scale]);
    else
        sqlite3_result_double(context, (double)((long double)unscaled / (long double)wide_power_of_ten((int)scale)));
}

static void give_text_as_number(sqlite3_context *context, struct value_parser *parser, struct json_value value) {
    struct short_number number;
    int64_t integer;
    double real;
    uint8_t truth;
    value.tag = value.tag == TAG_NUMBER ? TAG_NUMBER : TAG_VALUE;
    uint8_t point = value.tag == TAG_NUMBER ? '.' : parser->notation.locale.numbers.point;
    if (short_number_read(value.text, point, &number) && number.digits < powers_of_ten[DOUBLE_DIGITS])
        give_unscaled(context, number.negative ? -(int64_t)number.digits : (int64_t)number.digits, number.scale);
    else if (parse_value(parser, (struct type){.kind = TYPE_LONG}, FOOTING_DECLARED, value, &integer) == FIT_EXACT)
        sqlite3_result_int64(context, integer);
    else if (parse_value(parser, (struct type){.kind = TYPE_DOUBLE}, FOOTING_DECLARED, value, &real) == FIT_EXACT)
        sqlite3_result_double(context, real);
    else if (parse_value(parser, (struct type){.kind = TYPE_BOOLEAN}, FOOTING_SETTLED, value, &truth) == FIT_EXACT)
        sqlite3_result_int(context, truth);
}

/* `text` is empty. */
static void append_day(struct batch_table *table, struct buf *text, int64_t day) {
    struct spelled_day *known = &table->days[(uint64_t)day % G_N_ELEMENTS(table->days)];
    if (!known->len || known->day != day) {
        spell_date(text, day);
        *known = (struct spelled_day){.day = (int32_t)day, .len = (uint8_t)text->len};
        memcpy(known->text, text->data, text->len);
        return;
    }
    memcpy(buf_reserve(text, sizeof known->text), known->text, sizeof known->text);
    text->len = known->len;
}

/* A timestamp is written as SQLite's own functions write it, so that the two compare as text. */
static void give_rendered(sqlite3_context *context, struct batch_table *table, size_t index, size_t slot) {
    const struct column *column = table->columns[index];
    struct buf *text = &table->texts[index];
    text->len = 0;
    if (column->type.kind == TYPE_DATE) {
        append_day(table, text, column->ints[slot]);
    } else if (column->type.kind == TYPE_TIMESTAMP || column->type.kind == TYPE_TIMESTAMP_NTZ) {
        int64_t clock = column->longs[slot] % G_TIME_SPAN_DAY;
        append_day(table, text, floor_divide(column->longs[slot], G_TIME_SPAN_DAY));
        buf_append_byte(text, ' ');
        spell_time(text, clock < 0 ? clock + G_TIME_SPAN_DAY : clock, 6);
    } else {
        render_text(text, table->inputs[index].field, column, table->row);
    }
    /* Told that it ends in a NUL, SQLite's functions make no copy. */
    sqlite3_result_text(context, buf_text(text), -1, SQLITE_STATIC);
}

/* A result that is not set is null. */
static int cursor_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int index) {
    struct batch_table *table = table_of(cursor);
    const struct column *column = table->columns[index];
    if (column_is_null(column, table->row))
        return SQLITE_OK;
    size_t slot = column_slot(column, table->row);
    enum type_kind kind = column->type.kind;
    if (table->inputs[index].as_number) {
        give_text_as_number(context, table->parser, (struct json_value){column->tags[slot], column->spans[slot]});
    } else if (kind == TYPE_TEXT || kind == TYPE_STRING || kind == TYPE_BINARY) {
        struct span text = column->spans[slot].len ? column->spans[slot] : span_of("");
        if (kind == TYPE_BINARY)
            sqlite3_result_blob64(context, text.data, text.len, SQLITE_STATIC);
        else
            sqlite3_result_text64(context, (const char *)text.data, text.len, SQLITE_STATIC, SQLITE_UTF8);
    } else if (table->inputs[index].as_text || (kind != TYPE_BOOLEAN && !type_is_number(column->type))) {
        give_rendered(context, table, (size_t)index, slot);
    } else if (kind == TYPE_BOOLEAN) {
        sqlite3_result_int(context, column->booleans[slot]);
    } else if (kind == TYPE_DOUBLE || kind == TYPE_FLOAT) {
        sqlite3_result_double(context, kind == TYPE_DOUBLE ? column->doubles[slot] : column->floats[slot]);
    } else {
        give_unscaled(context, load_unscaled(column, slot), column->type.scale);
    }
    return SQLITE_OK;
}

int batch_table_attach(sqlite3 *database, struct batch_table *table, struct error *err) {
    static const sqlite3_module module = {
        .xConnect = table_connect,
        .xBestIndex = table_best_index,
        .xDisconnect = table_disconnect,
        .xOpen = cursor_open,
        .xClose = cursor_close,
        .xFilter = cursor_start,
        .xNext = cursor_next,
        .xEof = cursor_at_end,
        .xColumn = cursor_column,
        .xRowid = cursor_rowid,
    };
    if (sqlite3_create_module(database, "batch", &module, table) != SQLITE_OK)
        return error_set(err, -EIO, "cannot start SQLite: %s", sqlite3_errmsg(database));
    return 0;
}
