/* Spark's functions for hashing and masking, which SQLite lacks. */
#pragma once

#include "base/buf.h"
#include "ingest/schema/sql/database.h"

#define HASH_FUNCTIONS " SHA2 MD5 HMAC "
#define REGEXP_FUNCTIONS " REGEXP_EXTRACT REGEXP_REPLACE "

/* These return SQLite's codes. `hmac_key` may be NULL, and must outlive the database. */
int hash_functions_add(sqlite3 *database, const char *hmac_key);
int regexp_functions_add(sqlite3 *database);
