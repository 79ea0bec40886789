#include "ingest/read/csv/checks.h"

#include "base/escape.h"
#include "ingest/columnar/magic.h"

int csv_refuse_width(const struct csv_dialect *dialect, struct stream *stream, int64_t position, struct error *err) {
    return stream_fail(stream, position, err, ERR_BAD_DATA,
                       "the row has more than %zu fields; raise maxColumns if that is right", dialect->max_fields);
}

int csv_check_format(const struct stream *stream, struct error *err) {
    static const struct {
        const char *start, *kind;
    } others[] = {{"<!doctype html", "a web page"},
                  {"<html", "a web page"},
                  {"<?xml", "XML"},
                  {"{\"", "JSON"},
                  {"[{\"", "JSON"},
                  {"%PDF-", "a PDF"},
                  {PARQUET_MAGIC "\x15", "Parquet"},
                  {"\xd0\xcf\x11\xe0", "an .xls workbook"}};
    for (size_t i = 0; stream->len && i < G_N_ELEMENTS(others); i++) {
        const char *start = others[i].start, *text = (const char *)stream->data;
        if (*text == *start && stream->len >= strlen(start) && g_ascii_strncasecmp(text, start, strlen(start)) == 0)
            return error_set(err, ERR_BAD_DATA,
                             "it starts like %s, not like CSV; have the right file sent, or set `format`, or "
                             "header=false if that is a record",
                             others[i].kind);
    }
    return 0;
}

int csv_check_text(const struct csv_dialect *dialect, struct stream *stream, size_t len, struct error *err) {
    TRY(stream_check_utf8(stream, len, err));
    const uint8_t *zero = memchr(stream->data, 0, len);
    if (zero && !csv_splits_at_nul(dialect))
        return stream_fail(stream, stream->position + (zero - stream->data), err, ERR_BAD_DATA,
                           "there is a NUL byte, so this is not CSV in UTF-8; set `encoding` (UTF-16LE, perhaps) or "
                           "`format`");
    return stream_check_record(stream, stream->position, len, err);
}

static bool has_fractions(const struct field *fields) {
    for (size_t i = 0; fields && i < fields->child_count; i++) {
        enum type_kind kind = fields->children[i]->type.kind;
        if (kind == TYPE_FLOAT || kind == TYPE_DOUBLE || kind == TYPE_DECIMAL)
            return true;
    }
    return false;
}

/* A number such as 12.500, if all that have a point are of that form; else empty. */
static struct span find_doubtful_point(const struct table_sample *sample) {
    struct span doubtful = {0};
    for (const struct cell_row *row = sample->rows; row < sample->rows + sample->count; row++) {
        for (size_t i = 0; i < row->width; i++) {
            struct span text = row_cell(row, i);
            while (text.len > 1 && !g_ascii_isalnum(text.data[0]) && text.data[0] != '.')
                text = (struct span){text.data + 1, text.len - 1};
            size_t whole = cell_count_digits(text, 0), decimals = cell_count_digits(text, whole + 1);
            if (decimals == 0 || text.data[whole] != '.' || whole + 1 + decimals < text.len)
                continue;
            if (decimals != 3 || whole == 0 || whole > 3 || text.data[0] == '0')
                return (struct span){0};
            doubtful = doubtful.len ? doubtful : text;
        }
    }
    return doubtful;
}

int csv_check_points(struct csv_detection *d, struct error *err) {
    struct csv_dialect dialect = csv_reading_of(d->ranking.best)->dialect;
    if (d->rules.options->locale || !span_equal(dialect.sep, span_of(";")) ||
        !(d->rules.request->open_new || has_fractions(d->rules.known.fields)))
        return 0;
    struct csv_reading reading;
    csv_read_rows(d, &reading, dialect, SAMPLE_ROWS);
    struct span doubtful = find_doubtful_point(&reading.sample);
    return doubtful.len == 0 ? 0
                             : error_set(err, ERR_BAD_DATA,
                                         "the point in %.*s could mark thousands or decimals; set locale=de-DE for "
                                         "thousands, or locale=en-US for decimals",
                                         SPAN_PRINTF(doubtful));
}

static void append_option(struct buf *out, const char *name, struct span value) {
    buf_printf(out, "%s`%s=", out->len ? " and " : "", name);
    for (size_t i = 0; i < value.len; i++) {
        if (value.data[i] == '\t')
            buf_append_text(out, "\\t");
        else if (value.data[i] <= ' ')
            buf_printf(out, "\\u%04x", value.data[i]);
        else
            buf_append_byte(out, value.data[i]);
    }
    buf_append_byte(out, '`');
}

const char *csv_dialect_options(const struct csv_dialect *dialect, const struct csv_dialect *other,
                                struct arena *arena) {
    AUTO_BUF text = {0};
    uint8_t quote = (uint8_t)dialect->quote, escape = (uint8_t)dialect->escape;
    if (!span_equal(csv_separator_text(dialect), csv_separator_text(other)))
        append_option(&text, "sep", csv_separator_text(dialect));
    if (dialect->quote != other->quote)
        append_option(&text, "quote", (struct span){&quote, dialect->quote != CSV_NONE});
    if (dialect->escape != other->escape || dialect->escapes_unquoted != other->escapes_unquoted)
        append_option(&text, "escape", (struct span){&escape, dialect->escape != CSV_NONE});
    if (dialect->trim_start != other->trim_start)
        append_option(&text, "ignoreLeadingWhiteSpace", span_of(dialect->trim_start ? "true" : "false"));
    if (dialect->quoted_lines != other->quoted_lines)
        append_option(&text, "quotedLines", span_of(dialect->quoted_lines ? "true" : "false"));
    return arena_strdup(arena, buf_text(&text));
}
