/* A close should write one page, and a row of `delivery` has one in each of five trees. So while one transaction after
 * another does nothing but add new deliveries, their rows go to `arrival`, which has no index and no tally. They are
 * filed in `delivery` together, before any other statement runs. */
#include "state/ledger/sql.h"

enum { SHORTEST_RUN = 2, MOST_ARRIVALS = 128 };

static const char *const filing[] = {
    "REPLACE INTO delivery SELECT * FROM arrival",
    ("INSERT INTO tally SELECT target, state, count(*), sum(size), 0, 0, 0 FROM arrival GROUP BY target, state"
     " ON CONFLICT(target, state) DO UPDATE SET files = files + excluded.files, bytes = bytes + excluded.bytes"),
    "DELETE FROM arrival",
};

void arrivals_end_snapshot(struct ledger *ledger) {
    sqlite3_reset(g_steal_pointer(&ledger->arrivals.snapshot));
}

void ledger_file_arrivals(struct ledger *ledger) {
    struct arrivals *arrivals = &ledger->arrivals;
    arrivals_end_snapshot(ledger);
    if (arrivals->count == 0)
        return;
    arrivals->count = 0;
    /* Nothing is written needlessly, so that a full disk fails no read. */
    sqlite3_stmt *any = sql_statement(ledger, "SELECT 1 FROM arrival");
    if (!sql_step(ledger, any))
        return;
    sqlite3_reset(any);
    for (size_t i = 0; i < G_N_ELEMENTS(filing); i++)
        sql_step(ledger, sql_statement(ledger, filing[i]));
}

bool arrivals_admit(struct ledger *ledger) {
    struct arrivals *arrivals = &ledger->arrivals;
    bool is_admitted = arrivals->run >= SHORTEST_RUN && !arrivals->is_interrupted;
    if (!is_admitted || arrivals->count >= MOST_ARRIVALS) {
        ledger_file_arrivals(ledger);
    } else if (!arrivals->snapshot) {
        /* While a query is under way, a commit keeps its read lock. That saves four of its six locking calls. */
        arrivals->snapshot = sql_statement(ledger, "SELECT count(*) FROM meta WHERE key = ''");
        sql_step(ledger, arrivals->snapshot);
    }
    arrivals->count += is_admitted;
    return is_admitted;
}

void arrivals_after_transaction(struct ledger *ledger) {
    struct arrivals *arrivals = &ledger->arrivals;
    arrivals->run = arrivals->is_interrupted || ledger->fault ? 0 : MIN(arrivals->run + 1, SHORTEST_RUN);
    arrivals->is_interrupted = false;
    if (!ledger->fault)
        return;
    arrivals_end_snapshot(ledger);
    arrivals->count = MAX(arrivals->count, 1);
}

int ledger_file_arrivals_of(struct sqlite3 *db) {
    int rc = SQLITE_OK;
    for (size_t i = 0; i < G_N_ELEMENTS(filing) && rc == SQLITE_OK; i++)
        rc = sqlite3_exec(db, filing[i], NULL, NULL, NULL);
    return rc;
}
