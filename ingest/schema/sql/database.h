/* SQLite as an evaluator of expressions. */
#pragma once

#include "base/error.h"

#include <glib.h>
#include <sqlite3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

#define PURE_FUNCTION (SQLITE_UTF8 | SQLITE_DETERMINISTIC)

/* In memory, for one thread, with REGEXP and the functions of functions.h. Close it even if this fails. */
MUST_CHECK int database_open(const char *hmac_key, sqlite3 **database, struct error *err);
/* ERR_SETTING, with SQLite's message. */
MUST_CHECK int database_prepare(sqlite3 *database, const char *sql, sqlite3_stmt **statement, struct error *err);

/* A function of every database: text as a number, or null if it is none. */
#define NUMBER_OF "landfs_number_of"
/* Another: its argument, or an error if that is past 64 bits, where CAST would give the nearest integer that it has. */
#define WITHIN_64_BITS "landfs_within_64_bits"
