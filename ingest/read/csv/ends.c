#include "ingest/read/csv/ends.h"

#include "ingest/read/input/lines.h"
#include "ingest/read/tabular/closing_rows.h"
#include "ingest/simd/simd.h"

static bool is_line_end(uint8_t byte) {
    return byte == '\n' || byte == '\r';
}

/* The line before the one that starts at `offset`, without its end. */
static struct span line_before(struct span text, size_t offset) {
    size_t end = offset - (offset > 0 && text.data[offset - 1] == '\n');
    while (end > 0 && text.data[end - 1] == '\r' && (end == offset || text.data[offset - 1] == '\n'))
        end--;
    size_t start = end;
    while (start >= sizeof(uint64_t) && !plain_word_below(plain_word(text.data + start - sizeof(uint64_t)), '\r' + 1))
        start -= sizeof(uint64_t);
    while (start > 0 && !is_line_end(text.data[start - 1]))
        start--;
    return (struct span){text.data + start, end - start};
}

/* As most records do, and no closing row. It saves parsing them. */
static bool starts_with_number(const struct csv_dialect *dialect, struct span line) {
    size_t digits = cell_count_digits(line, 0);
    return digits > 0 && starts_with(line.data + digits, line.data + line.len, dialect->sep);
}

size_t csv_find_closing_rows(struct csv_head *head, struct span text, bool starts_table) {
    size_t first = SIZE_MAX, count = 0;
    for (size_t offset = text.len; offset > 0 && count < MAX_CLOSING_ROWS && head->dialect.line_sep.len == 0;) {
        struct span line = line_before(text, offset);
        offset = (size_t)(line.data - text.data);
        if (line.len == 0)
            continue;
        if (text.len - offset >= CSV_CLOSING_REACH || (offset == 0 && starts_table) ||
            starts_with_number(&head->dialect, line))
            break;
        struct csv_record *record = &head->record;
        enum csv_outcome outcome = csv_parse(&head->dialect, line, true, &head->arena, record);
        if (outcome == CSV_COMMENT || csv_record_is_blank(record))
            continue;
        struct cell_row row = {.cells = record->fields, .width = record->width};
        row.after_gap = row_cell(&row, 1).len == 0 && csv_follows_gap(&head->dialect, text, offset);
        if (outcome != CSV_RECORD || !row_closes_table(&row, &head->table))
            break;
        first = offset;
        count++;
    }
    return first;
}

bool csv_follows_gap(const struct csv_dialect *dialect, struct span text, size_t offset) {
    for (int lines = 0; lines < 2 && offset > 0; lines++) {
        struct span line = line_before(text, offset);
        while (line.len > 0 && (line.data[line.len - 1] == dialect->sep.data[0] || is_blank(line.data[line.len - 1])))
            line.len--;
        if (line.len == 0 || memchr(line.data, dialect->sep.data[0], line.len))
            return line.len == 0;
        offset = (size_t)(line.data - text.data);
    }
    return false;
}
