/* Users' text stays text: the only ways in which it enters JSON, a terminal or a message. */
#pragma once

#include "base/buf.h"

/* A JSON string with its quotes. A byte that is not UTF-8 becomes the four characters \xNN. */
void escape_json(struct buf *out, struct span text);
/* For a terminal or a log line: control and direction characters, and bytes that are not UTF-8, become escapes. */
void escape_printable(struct buf *out, struct span text);
/* Valid UTF-8 for a string column: only bytes that are not UTF-8 change, to \xNN. For file names. */
void escape_invalid_utf8(struct buf *out, struct span text);
/* The printable start of a name, for a message. The caller frees it. */
char *escape_name(struct span text);
/* Like escape_name, for a record or a value; but only WITHHELD while this thread reads files of which something is
 * secret. */
char *escape_excerpt(struct span text);
void escape_withhold_excerpts(bool withhold);

#define WITHHELD "(withheld by exclude)"
