/* One row element as a JSON object. Attributes, children and runs of text are all fields, and those of one element that
 * share a name become an array. An element that holds only text is a string. */
#pragma once

#include "base/options.h"

struct xml_row;

struct xml_row *xml_row_new(const struct options *options);
void xml_row_free(struct xml_row *row);

/* Forgets the row before. The row's own element is entered next. */
void xml_row_begin(struct xml_row *row);
void xml_row_enter(struct xml_row *row, const char *name, const char **attributes);
void xml_row_text(struct xml_row *row, struct span text);
void xml_row_leave(struct xml_row *row);
/* The bytes of text and markup held so far: entities can make that more than the file has. */
size_t xml_row_size(const struct xml_row *row);
/* Once the row's own element is left. */
void xml_row_write(const struct xml_row *row, struct buf *out);
