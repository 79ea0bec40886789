#include "state/report/shown.h"

#include "base/escape.h"
#include "base/units.h"
#include "state/ledger/schema.h"
#include "state/report/human.h"

#include <stddef.h>

G_STATIC_ASSERT(STATE_LOADED == 4 && STATE_DUPLICATE == 5); /* as SHOWN_ADDS_TO spells them */

static void read_hash(sqlite3_stmt *query, int column, struct shown *shown) {
    const uint8_t *bytes = sqlite3_column_blob(query, column);
    size_t digits = MIN(2 * (size_t)sqlite3_column_bytes(query, column), sizeof shown->hash - 1);
    for (size_t i = 0; i < digits; i++)
        shown->hash[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    shown->hash[digits] = 0;
}

/* With an arena, the texts are copied to it. */
static void read_row(sqlite3_stmt *query, struct shown *shown, struct arena *arena) {
    int64_t *keys[] = {&shown->number, &shown->earlier, &shown->queue, &shown->due, &shown->target, &shown->container};
    const char **texts[] = {&shown->id,           &shown->path,          &shown->table,           &shown->reason,
                            &shown->dialect,      &shown->writer,        &shown->rescued_columns, &shown->expectations,
                            &shown->archive_mode, &shown->move_location, &shown->spool_location,  &shown->adds_to};
    int64_t *numbers[] = {&shown->size,           &shown->start,        &shown->rows,           &shown->rescued_rows,
                          &shown->corrupt_rows,   &shown->dropped_rows, &shown->table_version,  &shown->create_time,
                          &shown->discovery_time, &shown->close_time,   &shown->processed_time, &shown->commit_time,
                          &shown->archive_time};
    int column = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        *keys[i] = sqlite3_column_int64(query, column++);
    shown->stage = sqlite3_column_int(query, column++);
    int64_t state = sqlite3_column_int64(query, column++);
    shown->state = state >= 0 && state < STATE_COUNT ? (enum delivery_state)state : STATE_NONE;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++, column++)
        *texts[i] = arena ? arena_strdup(arena, query_text(query, column)) : query_text(query, column);
    read_hash(query, column++, shown);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        *numbers[i] = query_number(query, column++);
    bool *answers[] = {&shown->is_latest, &shown->was_listed, &shown->is_reload, &shown->is_spooled, &shown->continues};
    for (size_t i = 0; i < G_N_ELEMENTS(answers); i++)
        *answers[i] = sqlite3_column_int(query, column++);
}

void shown_read(sqlite3_stmt *query, struct shown *shown) {
    read_row(query, shown, NULL);
}

bool shown_by_number(struct report *report, int64_t number, struct shown *shown) {
    g_autoptr(sqlite3_stmt) query = report_query(report, SHOWN_SELECT "WHERE number = ?", "i", number);
    if (!report_next(report, query))
        return false;
    read_row(query, shown, &report->arena);
    return true;
}

bool shown_by_name(struct report *report, const char *name, struct shown *shown) {
    if (name[0] == '@' && shown_by_number(report, g_ascii_strtoll(name + 1, NULL, 16), shown) &&
        g_str_equal(shown->id, name + 1))
        return true;
    int64_t number = report_number(report, "SELECT latest FROM shown WHERE path = ? LIMIT 1", "t", name);
    return number > 0 && shown_by_number(report, number, shown);
}

#define LATEST_PARTS                                                                                        \
    "container = ?1 AND NOT EXISTS (SELECT 1 FROM delivery l WHERE l.path = d.path AND l.number > d.number" \
    " AND l.container = ?1)"

bool shown_next_part(struct report *report, const struct shown *container, struct shown *part) {
    int64_t number =
        report_number(report, "SELECT number FROM delivery d WHERE " LATEST_PARTS " AND number > ?2 ORDER BY number",
                      "ii", container->number, part->number);
    return number > 0 && shown_by_number(report, number, part);
}

const char *shown_parts_summary(struct report *report, const struct shown *container) {
    g_autoptr(sqlite3_stmt) query = report_query(
        report, "SELECT state, count(*) FROM delivery d WHERE " LATEST_PARTS " GROUP BY state", "i", container->number);
    AUTO_BUF states = {0};
    int64_t count = 0;
    for (; report_next(report, query); count += query_number(query, 1))
        buf_printf(&states, "%s %s %s", states.len ? "," : ":", human_number(query_number(query, 1)).text,
                   state_name(CLAMP(query_number(query, 0), 0, STATE_NONE)));
    return report_printf(report, "%s%s", human_count(count, "part").text, buf_text(&states));
}

bool shown_needs_attention(const struct shown *shown) {
    return shown->state == STATE_FAILED || shown->state == STATE_INCOMPLETE ||
           (shown->state == STATE_WAITING && shown->queue == QUEUE_MARKER);
}

enum tone shown_tone(enum delivery_state state) {
    if (state == STATE_FAILED || state == STATE_INCOMPLETE)
        return TONE_BAD;
    return state == STATE_LOADED ? TONE_GOOD : state < STATE_LOADED ? TONE_WARNING : TONE_FAINT;
}

const char *shown_reason(const struct shown *shown) {
    if (shown->reason || shown->state != STATE_WAITING)
        return shown->reason;
    return shown->queue == QUEUE_MARKER ? "waiting for its marker"
           : shown->queue == QUEUE_JOB  ? "waiting for its job to end"
                                        : "waiting for the settle time to pass";
}

enum field_kind { FIELD_TEXT, FIELD_NUMBER, FIELD_TIME };

struct shown_field {
    const char *name;
    enum field_kind kind;
    const char *text;
    int64_t number;
};

/* Fields are only ever added, at the end. */
struct shown_fields {
    struct shown_field at[25];
};

static struct shown_fields fields_of(const struct shown *shown, const char *source_id) {
    return (struct shown_fields){{
        {"id", .text = shown->id},
        {"path", .text = shown->path},
        {"table", .text = shown->table},
        {"ingestion_state", .text = state_name(shown->state)},
        {"reason", .text = shown_reason(shown)},
        {"size", FIELD_NUMBER, .number = shown->size},
        {"hash", .text = shown->hash[0] ? shown->hash : NULL},
        {"rows", FIELD_NUMBER, .number = shown->rows},
        {"rescued_rows", FIELD_NUMBER, .number = shown->rescued_rows},
        {"corrupt_rows", FIELD_NUMBER, .number = shown->corrupt_rows},
        {"dialect", .text = shown->dialect},
        {"table_version", FIELD_NUMBER, .number = shown->table_version},
        {"writer", .text = shown->writer},
        {"create_time", FIELD_TIME, .number = shown->create_time},
        {"discovery_time", FIELD_TIME, .number = shown->discovery_time},
        {"processed_time", FIELD_TIME, .number = shown->processed_time},
        {"commit_time", FIELD_TIME, .number = shown->commit_time},
        {"archive_time", FIELD_TIME, .number = shown->archive_time},
        {"archive_mode", .text = shown->archive_mode},
        {"move_location", .text = shown->move_location},
        {"source_id", .text = source_id},
        {"start_offset", FIELD_NUMBER, .number = shown->start},
        {"dropped_rows", FIELD_NUMBER, .number = shown->dropped_rows},
        {"rescued_columns", .text = shown->rescued_columns},
        {"spool_location", .text = shown->spool_location},
    }};
}

void shown_put_members(struct page *page, const struct report *report, const struct shown *shown) {
    struct shown_fields fields = fields_of(shown, report->source_id);
    for (const struct shown_field *field = fields.at; field < fields.at + G_N_ELEMENTS(fields.at); field++) {
        if (field->kind == FIELD_TEXT)
            page_string(page, field->name, field->text);
        else
            (field->kind == FIELD_TIME ? page_time : page_number)(page, field->name, field->number);
    }
}

void shown_put_json(struct page *page, const struct report *report, const struct shown *shown) {
    page_begin(page);
    shown_put_members(page, report, shown);
    page_end(page);
}

/* One line per delivery whatever its name, and nothing that a spreadsheet would take for a formula, even one that
 * splits the line at semicolons. */
static void put_csv_text(struct buf *out, const char *text) {
    size_t start = out->len;
    if (*text && strchr("=+-@", text[strspn(text, " ")]))
        buf_append_byte(out, '\'');
    escape_printable(out, span_of(text));
    if (!strpbrk(text, ",\";"))
        return;
    g_autofree char *plain = g_strndup((const char *)out->data + start, out->len - start);
    out->len = start;
    buf_append_byte(out, '"');
    for (const char *at = plain; *at; at++) {
        buf_append_byte(out, *at);
        if (*at == '"')
            buf_append_byte(out, '"');
    }
    buf_append_byte(out, '"');
}

void shown_put_csv(struct buf *out, const struct report *report, const struct shown *shown) {
    struct shown_fields fields = fields_of(shown, report->source_id);
    for (size_t i = 0; i < G_N_ELEMENTS(fields.at); i++) {
        const struct shown_field *field = &fields.at[i];
        char time[TIME_TEXT_SIZE];
        if (field->kind == FIELD_TEXT && field->text)
            put_csv_text(out, field->text);
        else if (field->kind == FIELD_NUMBER && field->number >= 0)
            buf_printf(out, "%" G_GINT64_FORMAT, field->number);
        else if (field->kind == FIELD_TIME && field->number > 0)
            buf_append_text(out, format_time(field->number, time));
        buf_append_byte(out, i + 1 < G_N_ELEMENTS(fields.at) ? ',' : '\n');
    }
}

void shown_put_csv_header(struct buf *out) {
    struct shown_fields fields = fields_of(&(struct shown){0}, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(fields.at); i++)
        buf_printf(out, "%s%c", fields.at[i].name, i + 1 < G_N_ELEMENTS(fields.at) ? ',' : '\n');
}
