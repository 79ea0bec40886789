/* Totals and footnotes at the end of a table. As records they would double a column's sum or change its type, so they
 * are corrupt records, which keep their text. */
#pragma once

#include "ingest/read/tabular/header.h"

enum { MAX_CLOSING_ROWS = 16 };
#define CLOSING_ROW "it is a total or a footnote; set `trailer` to check it, or closingRows=keep to load it as a record"

#define BETWEEN_SECTIONS "it is a total or a title between two sections; set closingRows=keep to load it as a record"

/* What a row is if the header comes again below it, with no record in between. */
enum section_role { ROLE_RECORD, ROLE_BLANK, ROLE_HEADER, ROLE_SPARSE, ROLE_APART /* a total, a note or a title */ };
enum section_role row_section_role(const struct cell_row *row, const struct table_head *head);

/* For a row that only closing rows follow. */
bool row_closes_table(const struct cell_row *row, const struct table_head *head);
