#include "ingest/read/csv/sections.h"

#include "ingest/read/csv/ends.h"
#include "ingest/read/tabular/closing_rows.h"

#define BETWEEN_SECTIONS "it is a total or a title between two sections; set closingRows=keep to load it as a record"

enum line_role { LINE_RECORD, LINE_BLANK, LINE_HEADER, LINE_SPARSE, LINE_APART /* a total, a note or a title */ };

/* As with a header that is removed, it needs two different names, which are not all single letters. */
static bool is_header(const struct row_builder *builder, const struct cell_row *row) {
    size_t longest = 0, named = 0;
    bool is_varied = false;
    for (size_t i = 0; i < builder->width; i++) {
        struct span name = span_of(builder->columns[i]->name);
        if (!span_equal(row_cell(row, i), name))
            return false;
        is_varied |= name.len > 0 && named > 0 && !span_equal(name, row_cell(row, row_first_filled(row)));
        named += name.len > 0;
        longest = MAX(longest, name.len);
    }
    return is_varied && longest > 1 && row_count_filled(row) == named;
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
        return LINE_APART;
    struct span label = row_cell(&row, row_first_filled(&row));
    enum cell_category kind = cell_classify(label).kind;
    if (row_count_filled(&row) > 1 || kind < CELL_WORDS || kind > CELL_CODE)
        return LINE_RECORD;
    /* Of two columns, a word or two in one is as likely a record with a null. */
    return rows.builder->width > 2 || cell_count_spaces(label) > 1 ? LINE_APART : LINE_SPARSE;
}

static bool header_follows(struct csv_rows rows, size_t offset) {
    for (size_t count = 0; offset < rows.window.len && count <= MAX_CLOSING_ROWS; offset += rows.head->record.next) {
        enum line_role role = role_at(rows, offset);
        if (role == LINE_RECORD || role == LINE_HEADER)
            return role == LINE_HEADER;
        count += role != LINE_BLANK;
    }
    return false;
}

void csv_close_section(struct csv_rows rows, size_t end) {
    for (size_t row = end; row-- > 0 && rows.builder->positions[row] != rows.head->first_record;) {
        size_t offset = (size_t)(rows.builder->positions[row] - rows.position);
        enum line_role role = role_at(rows, offset);
        struct span raw = {rows.window.data + offset, rows.head->record.len};
        if (role < LINE_SPARSE || !header_follows(rows, offset))
            return;
        if (role == LINE_APART)
            row_builder_make_corrupt(rows.builder, row, raw, BETWEEN_SECTIONS);
    }
}
