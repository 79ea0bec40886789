#include "state/ledger/sql.h"

int64_t ledger_last_number(struct ledger *ledger) {
    return sql_number(ledger, "SELECT max(number) FROM delivery", NULL);
}

void ledger_note(struct ledger *ledger, int64_t number, const char *kind, const char *detail) {
    sql_run(ledger,
            "INSERT INTO event SELECT ?1, max(?2, ifnull(max(time), 0) + 1), ?3, ?4 FROM event WHERE delivery = ?1",
            WITH(NUMBER(number), NUMBER(g_get_real_time()), TEXT(kind), TEXT(detail)));
}

int64_t ledger_named(struct ledger *ledger, const char *path) {
    return sql_number(ledger, "SELECT delivery FROM name WHERE path = ?", WITH(TEXT(path)));
}

void ledger_name(struct ledger *ledger, const char *path, int64_t number) {
    if (number)
        sql_run(ledger, "REPLACE INTO name VALUES(?, ?)", WITH(TEXT(path), NUMBER(number)));
    else
        sql_run(ledger, "DELETE FROM name WHERE path = ?", WITH(TEXT(path)));
}

GPtrArray *ledger_names_with(struct ledger *ledger, const char *prefix) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    sqlite3_stmt *statement =
        sql_prepare(ledger, "SELECT path FROM name WHERE path >= ? ORDER BY path", WITH(TEXT(prefix)));
    while (sql_step(ledger, statement)) {
        const char *path = (const char *)sqlite3_column_text(statement, 0);
        if (!g_str_has_prefix(path, prefix))
            break;
        g_ptr_array_add(paths, g_strdup(path));
    }
    sqlite3_reset(statement);
    return paths;
}

int64_t ledger_first_due(struct ledger *ledger, enum delivery_state state, int64_t queue) {
    return sql_number(ledger, "SELECT due FROM delivery WHERE state = ? AND queue = ? AND due > 0 ORDER BY due",
                      WITH(NUMBER(state), NUMBER(queue)));
}

bool ledger_queues_before(struct ledger *ledger, enum delivery_state state, int64_t queue, int64_t number) {
    return sql_number(ledger,
                      "SELECT 1 FROM delivery INDEXED BY agenda WHERE state = ? AND queue = ? AND due > 0"
                      " AND number < ?",
                      WITH(NUMBER(state), NUMBER(queue), NUMBER(number)));
}

GArray *ledger_last_at(struct ledger *ledger, const char *path, int count) {
    return sql_numbers(ledger, "SELECT number FROM delivery WHERE path = ? ORDER BY number DESC LIMIT ?",
                       WITH(TEXT(path), NUMBER(count)));
}

GArray *ledger_versions(struct ledger *ledger, const struct facts *file) {
    return sql_numbers(ledger, "SELECT number FROM delivery WHERE inode = ? AND ifnull(born, 0) = ? ORDER BY number",
                       WITH(NUMBER(file->inode), NUMBER(file->born)));
}

GArray *ledger_depended_on(struct ledger *ledger) {
    return sql_numbers(ledger,
                       "WITH RECURSIVE needed(number) AS ("
                       " SELECT earlier FROM delivery WHERE state NOT IN (?1, ?2) AND earlier IS NOT NULL"
                       "  AND (due IS NOT NULL OR inode IS NOT NULL)"
                       " UNION SELECT earlier FROM delivery JOIN needed USING(number)"
                       "  WHERE state NOT IN (?1, ?2) AND earlier IS NOT NULL)"
                       "SELECT number FROM needed ORDER BY number",
                       WITH(NUMBER(STATE_LOADED), NUMBER(STATE_DUPLICATE)));
}

struct tally ledger_outstanding(struct ledger *ledger) {
    tallies_write(ledger);
    struct tally sum = {0};
    sqlite3_stmt *statement = sql_prepare(ledger, "SELECT sum(files), sum(bytes) FROM tally WHERE state IN (?, ?)",
                                          WITH(NUMBER(STATE_WAITING), NUMBER(STATE_READY)));
    while (sql_step(ledger, statement)) {
        sum.files = sqlite3_column_int64(statement, 0);
        sum.bytes = sqlite3_column_int64(statement, 1);
    }
    return sum;
}
