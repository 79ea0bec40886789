/* Starting a statement costs SQLite a third as much as storing a row. So deliveries that are put one after another wait
 * in memory, where SQLite sees them as the virtual table `queued`, and one statement stores them all. That happens
 * before any statement that could tell, and before the commit. */
#include "state/ledger/sql.h"

struct queued_table {
    sqlite3_vtab base;
    const GArray *deliveries;
};

struct queued_cursor {
    sqlite3_vtab_cursor base;
    const struct delivery *row, *end;
};

static int connect_table(sqlite3 *db, void *deliveries, G_GNUC_UNUSED int count, G_GNUC_UNUSED const char *const *words,
                         sqlite3_vtab **table, G_GNUC_UNUSED char **message) {
    int rc = sqlite3_declare_vtab(db, ledger_queued_schema);
    if (rc == SQLITE_OK)
        *table = g_memdup2(&(struct queued_table){.deliveries = deliveries}, sizeof(struct queued_table));
    return rc;
}

static int disconnect_table(sqlite3_vtab *table) {
    g_free(table);
    return SQLITE_OK;
}

static int plan_scan(G_GNUC_UNUSED sqlite3_vtab *table, G_GNUC_UNUSED sqlite3_index_info *plan) {
    return SQLITE_OK;
}

static int open_cursor(G_GNUC_UNUSED sqlite3_vtab *table, sqlite3_vtab_cursor **cursor) {
    *cursor = g_malloc0(sizeof(struct queued_cursor));
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor) {
    g_free(cursor);
    return SQLITE_OK;
}

static int start_scan(sqlite3_vtab_cursor *base, G_GNUC_UNUSED int plan, G_GNUC_UNUSED const char *plan_name,
                      G_GNUC_UNUSED int count, G_GNUC_UNUSED sqlite3_value **arguments) {
    struct queued_cursor *cursor = (struct queued_cursor *)base;
    const GArray *deliveries = ((struct queued_table *)base->pVtab)->deliveries;
    cursor->row = (const struct delivery *)deliveries->data;
    cursor->end = cursor->row + deliveries->len;
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *cursor) {
    ((struct queued_cursor *)cursor)->row++;
    return SQLITE_OK;
}

static int has_ended(sqlite3_vtab_cursor *base) {
    const struct queued_cursor *cursor = (struct queued_cursor *)base;
    return cursor->row == cursor->end;
}

static int give_column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int column) {
    row_give_column(((struct queued_cursor *)cursor)->row, column, result);
    return SQLITE_OK;
}

int queued_attach(struct ledger *ledger) {
    static const sqlite3_module module = {.xConnect = connect_table,
                                          .xBestIndex = plan_scan,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = start_scan,
                                          .xNext = next_row,
                                          .xEof = has_ended,
                                          .xColumn = give_column};
    return sqlite3_create_module(ledger->db, "queued", &module, ledger->queued.deliveries);
}

void queued_store(struct ledger *ledger, bool as_arrivals) {
    /* Of two loads in one commit, the original is the one with the lower number. */
    static const char note_twins[] =
        "REPLACE INTO twin SELECT q.number, o.number FROM queued q CROSS JOIN delivery o ON o.number ="
        " (SELECT number FROM delivery INDEXED BY by_content WHERE state = 4 AND content_hash = q.content_hash"
        "  AND target = q.target AND number <> q.number AND content_size = q.content_size"
        "  AND (number < q.number OR commit_time < q.commit_time))"
        " WHERE q.adds_content AND o.path <> q.path";
    struct queued *queued = &ledger->queued;
    if (queued->deliveries->len == 0)
        return;
    sql_step(ledger, sql_statement(ledger, as_arrivals ? "INSERT INTO arrival SELECT * FROM queued"
                                                       : "REPLACE INTO delivery SELECT * FROM queued"));
    if (queued->adds_content)
        sql_step(ledger, sql_statement(ledger, note_twins));
    queued->adds_content = false;
    g_array_set_size(queued->deliveries, 0);
    arena_reset(&queued->strings);
}
