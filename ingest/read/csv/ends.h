/* Where a table ends in CSV text: at a gap, or at the totals and footnotes that close the file. */
#pragma once

#include "ingest/read/csv/preamble.h"

/* How far from the end of the file closing rows are looked for. */
enum { CSV_CLOSING_REACH = 8 << 10 };

/* `text` starts at a record and runs to the end of the file. Returns the offset of its first closing row, or SIZE_MAX.
 * The table's first record is never one. */
size_t csv_find_closing_rows(struct csv_head *head, struct span text, bool starts_table);
/* Whether a blank line is above the line at `offset`, with at most one line between them, which is a title. */
bool csv_follows_gap(const struct csv_dialect *dialect, struct span text, size_t offset);
