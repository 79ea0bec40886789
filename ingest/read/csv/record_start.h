/* Finding a record's start from the middle of a file. A wrong guess costs time, never rows: see reader_select. */
#pragma once

#include "ingest/read/csv/record.h"

/* The offset of the first record that starts after a line end in `text`, which is padded; its length if none does. */
size_t csv_guess_start(const struct csv_dialect *dialect, size_t width, struct span text, bool ends);
