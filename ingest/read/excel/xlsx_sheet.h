/* The sheets of an .xlsx workbook: see kinds.h. */
#pragma once

#include "ingest/read/excel/kinds.h"

MUST_CHECK int xlsx_open_sheet(struct sheet_cursor *cursor, const struct sheet *sheet, struct error *err);
MUST_CHECK int xlsx_read_row(struct sheet_cursor *cursor, struct arena *arena, struct error *err);
MUST_CHECK int xlsx_has_cells(struct workbook *book, const struct sheet *sheet, struct error *err);
