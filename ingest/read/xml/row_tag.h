/* Which element makes a row, when rowTag does not say. */
#pragma once

#include "base/options.h"
#include "ingest/column/field.h"
#include "ingest/read/xml/document.h"

enum { ROW_TAG_SAMPLE = 256 << 10 };

/* Judges by the start of a file, with a `document` that was just begun. The table's columns decide first, so that a
 * file of one row agrees with files of many. Gives a name to free and its depth, the root's being 0; or NULL, if the
 * sample shows no data. ERR_BAD_DATA if several elements repeat. Faults in the XML are left for the real reading to
 * report. */
MUST_CHECK int xml_infer_row_tag(struct xml_document *document, struct span sample, const struct options *options,
                                 const struct field *known, char **tag, size_t *depth, struct error *err);
