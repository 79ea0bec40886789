/* Starting a statement costs SQLite a third as much as storing a row. So deliveries that are put one after another wait
 * in memory, where SQLite sees them as the virtual table `queued`, and one statement stores them all. That happens
 * before any statement that could tell, and before the commit. */
#include "state/ledger/sql.h"

static void give_column(struct memory_table *table, int column, sqlite3_context *result) {
    row_give_column(&((struct queued *)table)->deliveries[table->row], column, result);
}

int queued_attach(struct ledger *ledger) {
    /* A column that only the schema or only rows.c has would shift every value after it. */
    g_auto(GStrv) names = g_strsplit(ledger_queued_columns, ",", 0);
    g_assert(g_strv_length(names) == row_column_count());
    ledger->queued.base.give = give_column;
    return memory_table_attach(ledger->db, "queued", ledger_queued_columns, &ledger->queued.base);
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
    if (queued->base.rows == 0)
        return;
    sql_step(ledger, sql_statement(ledger, as_arrivals ? "INSERT INTO arrival SELECT * FROM queued"
                                                       : "REPLACE INTO delivery SELECT * FROM queued"));
    if (queued->adds_content)
        sql_step(ledger, sql_statement(ledger, note_twins));
    queued->adds_content = false;
    queued->base.rows = 0;
    arena_reset(&queued->strings);
}
