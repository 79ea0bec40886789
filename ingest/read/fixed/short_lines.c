#include "ingest/read/fixed/short_lines.h"

#include <stdlib.h>

/* Where lines are trimmed, a field that more than one line in this many lacks is just often blank. */
enum { SELDOM = 10 };

void line_lengths_add(struct line_lengths *sample, struct span line, bool counts_bytes) {
    size_t len = 0;
    for (size_t i = 0; i < line.len; i++)
        len += counts_bytes || (line.data[i] & 0xc0) != 0x80;
    sample->lengths[sample->count++] = len;
    sample->is_padded |= line.data[line.len - 1] == ' ';
}

static int compare_lengths(const void *left, const void *right) {
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return (a > b) - (a < b);
}

/* How long a line must be to reach each field that one of `len` does. An array or a set of views is one field. */
static size_t reach_within(const struct fixed_field *field, size_t base, size_t len) {
    size_t start = base + field->start, reach = 0;
    if (field->kind != FIXED_GROUP)
        return field->kind != FIXED_FILLER && start < len ? start + 1 : 0;
    for (size_t i = 0; i < field->count; i++) {
        size_t own = reach_within(&field->fields[i], start, len);
        reach = MAX(reach, own);
    }
    return reach;
}

size_t line_lengths_least(struct line_lengths *sample, const struct fixed_layout *layout) {
    size_t count = sample->count;
    if (count == 0 || layout->has_counted_arrays)
        return 0;
    qsort(sample->lengths, count, sizeof *sample->lengths, compare_lengths);
    size_t exceptions = sample->is_padded ? count / 2 : MIN(MAX(count / SELDOM, 1), (count - 1) / 2);
    return reach_within(&layout->record, 0, sample->lengths[exceptions]);
}
