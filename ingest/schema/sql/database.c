#include "base/escape.h"
#include "ingest/schema/sql/functions.h"

#include <math.h>

static void regexp(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **arguments) {
    const char *pattern = (const char *)sqlite3_value_text(arguments[0]);
    const char *text = (const char *)sqlite3_value_text(arguments[1]);
    if (!pattern)
        return;
    GRegex *cached = sqlite3_get_auxdata(context, 0);
    g_autoptr(GError) failure = NULL;
    GRegex *regex = cached ? cached : g_regex_new(pattern, G_REGEX_OPTIMIZE, 0, &failure);
    int len = sqlite3_value_bytes(arguments[1]);
    if (regex && text && g_utf8_validate(text, len, NULL))
        sqlite3_result_int(context, g_regex_match_full(regex, text, len, 0, 0, NULL, &failure));
    if (failure)
        sqlite3_result_error(context, failure->message, -1);
    if (regex && !cached)
        sqlite3_set_auxdata(context, 0, regex, (void (*)(void *))g_regex_unref);
}

static void number_of(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **arguments) {
    int type = sqlite3_value_numeric_type(arguments[0]);
    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
        sqlite3_result_value(context, arguments[0]);
    const char *text = type == SQLITE_TEXT ? (const char *)sqlite3_value_text(arguments[0]) : NULL;
    if (text && (g_ascii_strcasecmp(text, "true") == 0 || g_ascii_strcasecmp(text, "false") == 0))
        sqlite3_result_int(context, g_ascii_tolower(*text) == 't');
}

static void within_64_bits(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **arguments) {
    sqlite3_result_value(context, arguments[0]);
    if (sqlite3_value_numeric_type(arguments[0]) == SQLITE_INTEGER || fabs(sqlite3_value_double(arguments[0])) < 0x1p63)
        return;
    g_autofree char *number = g_strdup_printf("%.15g", sqlite3_value_double(arguments[0]));
    g_autofree char *shown = escape_excerpt(span_of(number));
    g_autofree char *message = g_strdup_printf("%s is too large for CAST to an integer; cast it to DOUBLE, or give "
                                               "its column a DECIMAL type in schemaHints",
                                               shown);
    sqlite3_result_error(context, message, -1);
}

int database_open(const char *hmac_key, sqlite3 **database, struct error *err) {
    int rc = sqlite3_open_v2(":memory:", database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (rc == SQLITE_OK)
        rc = sqlite3_db_config(*database, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    if (rc == SQLITE_OK)
        rc = sqlite3_create_function(*database, "regexp", 2, PURE_FUNCTION, NULL, regexp, NULL, NULL);
    if (rc == SQLITE_OK)
        rc = sqlite3_create_function(*database, NUMBER_OF, 1, PURE_FUNCTION, NULL, number_of, NULL, NULL);
    if (rc == SQLITE_OK)
        rc = sqlite3_create_function(*database, WITHIN_64_BITS, 1, PURE_FUNCTION, NULL, within_64_bits, NULL, NULL);
    if (rc == SQLITE_OK)
        rc = hash_functions_add(*database, hmac_key);
    if (rc == SQLITE_OK)
        rc = regexp_functions_add(*database);
    return rc == SQLITE_OK ? 0 : error_set(err, -EIO, "cannot start SQLite: %s", sqlite3_errstr(rc));
}

int database_prepare(sqlite3 *database, const char *sql, sqlite3_stmt **statement, struct error *err) {
    if (sqlite3_prepare_v2(database, sql, -1, statement, NULL) != SQLITE_OK)
        return error_set(err, ERR_SETTING, "%s (expressions are in SQLite's dialect)", sqlite3_errmsg(database));
    return 0;
}
