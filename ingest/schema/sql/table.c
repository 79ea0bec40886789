#include "ingest/schema/sql/table.h"

#include "ingest/json/spell.h"
#include "ingest/schema/types/render.h"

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
        render_text(text, table->inputs[index].field, column, table->base.row);
    }
    /* Told that it ends in a NUL, SQLite's functions make no copy. */
    sqlite3_result_text(context, buf_text(text), -1, SQLITE_STATIC);
}

static void give_value(struct memory_table *base, int index, sqlite3_context *context) {
    struct batch_table *table = (struct batch_table *)base;
    const struct column *column = table->columns[index];
    if (column_is_null(column, table->base.row))
        return;
    size_t slot = column_slot(column, table->base.row);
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
}

int batch_table_attach(sqlite3 *database, struct batch_table *table, struct error *err) {
    AUTO_BUF columns = {0};
    for (size_t i = 0; i < table->input_count; i++) {
        struct type type = table->inputs[i].field->type;
        bool number = table->inputs[i].as_number || type_is_number(type) || type.kind == TYPE_BOOLEAN;
        buf_printf(&columns, "c%zu %s, ", i, number ? "NUMERIC" : type.kind == TYPE_BINARY ? "BLOB" : "TEXT");
    }
    buf_append_text(&columns, "unused");
    table->base.give = give_value;
    if (memory_table_attach(database, "batch", buf_text(&columns), &table->base) != SQLITE_OK)
        return error_set(err, -EIO, "cannot start SQLite: %s", sqlite3_errmsg(database));
    return 0;
}
