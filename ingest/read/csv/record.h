/* One CSV record at a time, in any dialect. This parser defines what a file means; scan.c is a shortcut for the
 * records on which the two cannot differ. */
#pragma once

#include "base/arena.h"
#include "base/options.h"

enum { CSV_NONE = -1 };

struct csv_dialect {
    struct span sep, line_sep;
    int quote, escape, escape_escape, comment; /* a byte, or CSV_NONE */
    bool multi_line, trim_start, trim_end;
    bool merges_spaces;    /* `sep` is a space, and a run of them is one separator */
    bool escapes_unquoted; /* `escape` works outside quotes too */
    bool quoted_lines;     /* a line that is one quoted field holds a whole record */
    enum stray_quotes stray_quotes;
    size_t max_fields;
};

#define CSV_ANY_SPACES "\\s+"

static inline void csv_set_separator(struct csv_dialect *dialect, struct span text) {
    dialect->merges_spaces = span_equal(text, span_of(CSV_ANY_SPACES));
    dialect->sep = dialect->merges_spaces ? span_of(" ") : text;
}

/* As the option `sep` has it. */
static inline struct span csv_separator_text(const struct csv_dialect *dialect) {
    return dialect->merges_spaces ? span_of(CSV_ANY_SPACES) : dialect->sep;
}

/* Programs that separate fields by tabs or bars often quote nothing, so that a quote may be only text. */
static inline bool csv_is_seldom_quoted(const struct csv_dialect *dialect) {
    return dialect->sep.data[0] == '\t' || dialect->sep.data[0] == '|';
}

static inline bool csv_splits_at_nul(const struct csv_dialect *dialect) {
    return memchr(dialect->sep.data, 0, dialect->sep.len) ||
           (dialect->line_sep.len && memchr(dialect->line_sep.data, 0, dialect->line_sep.len));
}

enum csv_outcome {
    CSV_RECORD,
    CSV_EMPTY, /* an empty line */
    CSV_COMMENT,
    CSV_UNFINISHED,  /* more text is needed */
    CSV_OPEN_AT_END, /* the file ends inside quotes */
    CSV_UNCLOSED,    /* a quote is never properly closed; the record is taken to end with that line */
    CSV_TOO_WIDE,
};

struct csv_record {
    struct buf storage;
    const struct span *fields; /* one with no `data` is null */
    size_t width;
    size_t len, next; /* without and with the line end */
    bool is_whole;    /* no quote in it is left open */
    size_t strays;    /* quotes that neither open, close nor are escaped, in quoted fields */
};

/* Parses the record that starts `text`, which is padded and not empty; `ends` says that no more follows. Fields point
 * into `text` or `arena`, and the list of them lasts until the next call. */
enum csv_outcome csv_parse(const struct csv_dialect *dialect, struct span text, bool ends, struct arena *arena,
                           struct csv_record *record);
/* An empty line, one of blanks, or one of nothing but separators, as a spreadsheet saves an empty row. */
bool csv_record_is_blank(const struct csv_record *record);
/* The text between a field's quotes, with its escapes resolved. */
struct span csv_unescape(const struct csv_dialect *dialect, struct span text, struct arena *arena);
