#include "base/memory_table.h"

#include <glib.h>

struct attachment {
    sqlite3_vtab base;
    struct memory_table *table;
    char *declaration;
};

static struct memory_table *table_of(const sqlite3_vtab_cursor *cursor) {
    return ((const struct attachment *)cursor->pVtab)->table;
}

static int table_connect(sqlite3 *database, void *context, G_GNUC_UNUSED int count,
                         G_GNUC_UNUSED const char *const *arguments, sqlite3_vtab **result,
                         G_GNUC_UNUSED char **message) {
    const struct attachment *attachment = context;
    int rc = sqlite3_declare_vtab(database, attachment->declaration);
    if (rc == SQLITE_OK)
        *result = g_memdup2(attachment, sizeof *attachment);
    return rc;
}

static int table_disconnect(sqlite3_vtab *table) {
    g_free(table);
    return SQLITE_OK;
}

static int table_best_index(G_GNUC_UNUSED sqlite3_vtab *table, G_GNUC_UNUSED sqlite3_index_info *index) {
    return SQLITE_OK;
}

static int cursor_open(G_GNUC_UNUSED sqlite3_vtab *table, sqlite3_vtab_cursor **cursor) {
    *cursor = g_new0(sqlite3_vtab_cursor, 1);
    return SQLITE_OK;
}

static int cursor_close(sqlite3_vtab_cursor *cursor) {
    g_free(cursor);
    return SQLITE_OK;
}

static int cursor_start(sqlite3_vtab_cursor *cursor, G_GNUC_UNUSED int index, G_GNUC_UNUSED const char *index_name,
                        G_GNUC_UNUSED int count, G_GNUC_UNUSED sqlite3_value **arguments) {
    table_of(cursor)->row = 0;
    return SQLITE_OK;
}

static int cursor_next(sqlite3_vtab_cursor *cursor) {
    table_of(cursor)->row++;
    return SQLITE_OK;
}

static int cursor_at_end(sqlite3_vtab_cursor *cursor) {
    return table_of(cursor)->row >= table_of(cursor)->rows;
}

static int cursor_column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int column) {
    table_of(cursor)->give(table_of(cursor), column, result);
    return SQLITE_OK;
}

static int cursor_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid) {
    *rowid = (sqlite3_int64)table_of(cursor)->row;
    return SQLITE_OK;
}

static void detach(void *attachment) {
    g_free(((struct attachment *)attachment)->declaration);
    g_free(attachment);
}

int memory_table_attach(sqlite3 *database, const char *name, const char *columns, struct memory_table *table) {
    static const sqlite3_module module = {
        .xConnect = table_connect,
        .xBestIndex = table_best_index,
        .xDisconnect = table_disconnect,
        .xOpen = cursor_open,
        .xClose = cursor_close,
        .xFilter = cursor_start,
        .xNext = cursor_next,
        .xEof = cursor_at_end,
        .xColumn = cursor_column,
        .xRowid = cursor_rowid,
    };
    struct attachment attachment = {.table = table,
                                    .declaration = g_strdup_printf("CREATE TABLE %s(%s)", name, columns)};
    return sqlite3_create_module_v2(database, name, &module, g_memdup2(&attachment, sizeof attachment), detach);
}
