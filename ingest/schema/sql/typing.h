/* The types in an expression: which texts are to be read as numbers, and the type of the result. */
#pragma once

#include "ingest/schema/sql/expression.h"

/* A column is a string unless the user says otherwise, and to SQLite any text is greater than any number. So a string
 * column that is compared with a number, or used in arithmetic or as a condition, is marked to be read as one. So is
 * the text that a function gives, where it is compared with a number. Call it once the columns have their fields. */
void typing_mark(struct expression *expression, bool is_predicate);
/* After typing_mark. The outermost operation tells the type, or else SQLite does, by running it on typical values. */
struct type typing_result(const struct expression *expression, sqlite3 *database);
