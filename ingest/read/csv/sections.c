#include "ingest/read/csv/sections.h"

#include "ingest/read/csv/ends.h"
#include "ingest/read/tabular/closing_rows.h"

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
static enum section_role role_at(struct csv_rows rows, size_t offset) {
    struct csv_record *record = &rows.head->record;
    struct span rest = {rows.window.data + offset, MIN(rows.window.len - offset, CSV_CLOSING_REACH)};
    enum csv_outcome outcome = csv_parse(&rows.head->dialect, rest, false, &rows.builder->arena, record);
    if (outcome != CSV_RECORD)
        return outcome == CSV_EMPTY || outcome == CSV_COMMENT ? ROLE_BLANK : ROLE_RECORD;
    struct cell_row row = {.cells = record->fields, .width = record->width};
    if (csv_record_is_blank(record))
        return ROLE_BLANK;
    return is_header(rows.builder, &row) ? ROLE_HEADER : row_section_role(&row, &rows.head->table);
}

static bool header_follows(struct csv_rows rows, size_t offset) {
    for (size_t count = 0; offset < rows.window.len && count <= MAX_CLOSING_ROWS; offset += rows.head->record.next) {
        enum section_role role = role_at(rows, offset);
        if (role == ROLE_RECORD || role == ROLE_HEADER)
            return role == ROLE_HEADER;
        count += role != ROLE_BLANK;
    }
    return false;
}

void csv_close_section(struct csv_rows rows, size_t end) {
    for (size_t row = end; row-- > 0 && rows.builder->positions[row] != rows.head->first_record;) {
        size_t offset = (size_t)(rows.builder->positions[row] - rows.position);
        enum section_role role = role_at(rows, offset);
        struct span raw = {rows.window.data + offset, rows.head->record.len};
        if (role < ROLE_SPARSE || !header_follows(rows, offset))
            return;
        if (role == ROLE_APART)
            row_builder_make_corrupt(rows.builder, row, raw, BETWEEN_SECTIONS);
    }
}
