#include "ingest/read/csv/sections.h"

#include "ingest/read/csv/ends.h"
#include "ingest/read/tabular/closing_rows.h"

#define BETWEEN_SECTIONS "it is a total or a title between two sections; set closingRows=keep to load it as a record"

enum line_role { LINE_RECORD, LINE_BLANK, LINE_HEADER, LINE_CLOSING, LINE_LONE_WORDS };

static bool is_header(const struct row_builder *builder, const struct cell_row *row) {
    for (size_t i = 0; i < builder->width; i++)
        if (!span_equal(row_cell(row, i), span_of(builder->columns[i]->name)))
            return false;
    return true;
}

/* Leaves the line in the head's record. */
static enum line_role role_at(struct csv_rows rows, size_t offset) {
    struct csv_record *record = &rows.head->record;
    struct span rest = {rows.window.data + offset, MIN(rows.window.len - offset, CSV_CLOSING_REACH)};
    enum csv_outcome outcome = csv_parse(&rows.head->dialect, rest, false, &rows.builder->arena, record);
    if (outcome != CSV_RECORD)
        return outcome == CSV_EMPTY || outcome == CSV_COMMENT ? LINE_BLANK : LINE_RECORD;
    struct cell_row row = {.cells = record->fields, .width = record->width};
    if (csv_record_is_blank(record))
        return LINE_BLANK;
    if (is_header(rows.builder, &row))
        return LINE_HEADER;
    if (row_closes_table(&row, &rows.head->table))
        return LINE_CLOSING;
    enum cell_category kind = cell_classify(row_cell(&row, row_first_filled(&row))).kind;
    bool is_lone = rows.builder->width > 1 && row_count_filled(&row) == 1;
    return is_lone && kind >= CELL_WORDS && kind <= CELL_CODE ? LINE_LONE_WORDS : LINE_RECORD;
}

static size_t offset_of(struct csv_rows rows, size_t row) {
    return (size_t)(rows.builder->positions[row] - rows.position);
}

/* Words alone may be a record with nulls, unless a gap or a total sets them apart. What is above the window is not
 * known, and the doubt is flagged. */
static bool is_set_apart(struct csv_rows rows, size_t row) {
    return !rows.head->table.is_double_spaced &&
           (offset_of(rows, row) == 0 || csv_follows_gap(&rows.head->dialect, rows.window, offset_of(rows, row)));
}

void csv_close_section(struct csv_rows rows, size_t end) {
    size_t first = end;
    for (size_t row = end; row-- > 0 && end - row <= MAX_CLOSING_ROWS;) {
        enum line_role role = role_at(rows, offset_of(rows, row));
        /* A section's first record never closes it. */
        bool is_first = rows.builder->positions[row] == rows.head->first_record ||
                        (role == LINE_CLOSING && row > 0 && role_at(rows, offset_of(rows, row - 1)) == LINE_HEADER);
        if (role < LINE_CLOSING || is_first)
            break;
        first = role == LINE_CLOSING || is_set_apart(rows, row) ? row : first;
    }
    for (size_t row = first; row < end; row++) {
        role_at(rows, offset_of(rows, row));
        struct span raw = {rows.window.data + offset_of(rows, row), rows.head->record.len};
        row_builder_make_corrupt(rows.builder, row, raw, BETWEEN_SECTIONS);
    }
}

bool csv_section_follows(struct csv_rows rows, size_t offset) {
    for (size_t count = 0; offset < rows.window.len && count < MAX_CLOSING_ROWS; offset += rows.head->record.next) {
        enum line_role role = role_at(rows, offset);
        if (role == LINE_RECORD || role == LINE_HEADER)
            return role == LINE_HEADER;
        count += role != LINE_BLANK;
    }
    return false;
}
