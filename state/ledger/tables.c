#include "state/ledger/tables.h"

#include "state/ledger/sql.h"

enum { HISTORY_VERSIONS = 1000 };

static char *copy_text(sqlite3_stmt *statement, int column) {
    return g_strdup((const char *)sqlite3_column_text(statement, column));
}

GArray *ledger_tables(struct ledger *ledger) {
    GArray *rows = g_array_new(false, false, sizeof(struct table_row));
    sqlite3_stmt *statement =
        sql_prepare(ledger,
                    "SELECT target, name, location, table_id, batch, version, commit_time, problem,"
                    " problem_time, paused, reset, source_id, carried FROM target ORDER BY 1",
                    NULL);
    while (sql_step(ledger, statement)) {
        struct table_row row = {
            .number = sqlite3_column_int64(statement, 0),
            .name = copy_text(statement, 1),
            .location = copy_text(statement, 2),
            .table_id = copy_text(statement, 3),
            .batch = sqlite3_column_int64(statement, 4),
            .version = sqlite3_column_int64(statement, 5),
            .commit_time = sqlite3_column_int64(statement, 6),
            .problem = copy_text(statement, 7),
            .problem_time = sqlite3_column_int64(statement, 8),
            .paused = sqlite3_column_int(statement, 9),
            .repair = sqlite3_column_int(statement, 10),
            .source_id = copy_text(statement, 11),
            .carried = sqlite3_column_int64(statement, 12),
        };
        g_array_append_val(rows, row);
    }
    return rows;
}

GArray *ledger_feeds(struct ledger *ledger) {
    GArray *rows = g_array_new(false, false, sizeof(struct feed_row));
    sqlite3_stmt *statement = sql_prepare(ledger, "SELECT feed, target, section, extra FROM feed ORDER BY 1", NULL);
    while (sql_step(ledger, statement)) {
        struct feed_row row = {sqlite3_column_int64(statement, 0), sqlite3_column_int64(statement, 1),
                               copy_text(statement, 2), copy_text(statement, 3)};
        g_array_append_val(rows, row);
    }
    return rows;
}

void ledger_put_table(struct ledger *ledger, const struct table_row *table) {
    sql_run(ledger, "INSERT OR IGNORE INTO target(target) VALUES(?)", WITH(NUMBER(table->number)));
    sql_run(ledger,
            "UPDATE target SET name = ?2, location = ?3, table_id = ?4, batch = ?5, version = iif(?7, ?6, NULL),"
            " commit_time = nullif(?7, 0), problem = ?8, problem_time = nullif(?9, 0), paused = ?10,"
            " loading_from = nullif(?11, 0), loading_to = nullif(?12, 0), reset = ?13, source_id = ?14, carried = ?15"
            " WHERE target = ?1",
            WITH(NUMBER(table->number), TEXT(table->name), TEXT(table->location), TEXT(table->table_id),
                 NUMBER(table->batch), NUMBER(table->version), NUMBER(table->commit_time), TEXT(table->problem),
                 NUMBER(table->problem_time), NUMBER(table->paused), NUMBER(table->loading_from),
                 NUMBER(table->loading_to), NUMBER(table->repair), TEXT(table->source_id), NUMBER(table->carried)));
}

void ledger_put_feed(struct ledger *ledger, const struct feed_row *feed, struct feed_facts facts, int64_t time) {
    sql_run(ledger,
            "INSERT INTO feed VALUES(?, ?, ?, ?, ?, nullif(?, -1), ?, ?, NULL) ON CONFLICT(feed) DO UPDATE"
            " SET options = ?5, expect_every = nullif(?6, -1), automatic = ?7",
            WITH(NUMBER(feed->number), NUMBER(feed->table), TEXT(feed->section), TEXT(feed->extra), TEXT(facts.options),
                 NUMBER(facts.expect_every), NUMBER(facts.is_automatic), NUMBER(time)));
}

void ledger_note_fed(struct ledger *ledger, int64_t feed, int64_t time) {
    sql_run(ledger, "UPDATE feed SET fed_time = max(ifnull(fed_time, 0), ?) WHERE feed = ?",
            WITH(NUMBER(time), NUMBER(feed)));
}

bool ledger_has_pending(struct ledger *ledger, int64_t table) {
    tallies_write(ledger);
    return sql_number(ledger, "SELECT 1 FROM tally WHERE target = ? AND state IN (?, ?, ?) AND files > 0",
                      WITH(NUMBER(table), NUMBER(STATE_WRITING), NUMBER(STATE_WAITING), NUMBER(STATE_READY)));
}

bool ledger_note_drift(struct ledger *ledger, int64_t table, enum drift_kind kind, const char *name, int64_t time) {
    bool is_known =
        sql_number(ledger,
                   "SELECT 1 FROM drift WHERE target = ?1 AND kind = ?2 AND name = ?3 AND (time > ?4 OR time >="
                   " (SELECT time FROM history WHERE target = ?1 AND rows > 0 ORDER BY version DESC))",
                   WITH(NUMBER(table), NUMBER(kind), TEXT(name), NUMBER(time - G_TIME_SPAN_DAY)));
    sql_run(ledger, "REPLACE INTO drift VALUES(?, ?, ?, ?)",
            WITH(NUMBER(table), NUMBER(kind), TEXT(name), NUMBER(time)));
    return !is_known;
}

void ledger_put_schema(struct ledger *ledger, int64_t table, const struct table_state *state, int64_t time) {
    if (!state->schema_json || sql_number(ledger, "SELECT schema_json IS ? FROM target WHERE target = ?",
                                          WITH(TEXT(state->schema_json), NUMBER(table))))
        return;
    sql_run(ledger, "UPDATE target SET schema_json = ?, schema_text = ? WHERE target = ?",
            WITH(TEXT(state->schema_json), TEXT(state->schema_text), NUMBER(table)));
    sql_run(ledger, "REPLACE INTO schema_change VALUES(?, ?, ?, ?)",
            WITH(NUMBER(table), NUMBER(state->version), NUMBER(time), TEXT(state->schema_json)));
}

static void count_day(struct ledger *ledger, int64_t table, const struct commit_figures *commit, int problems) {
    sql_run(ledger,
            "INSERT INTO day VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT(target, day) DO UPDATE SET commits = "
            "commits + ?3,"
            " files = files + ?4, bytes = bytes + ?5, rows = rows + ?6, rescued_rows = rescued_rows + ?7,"
            " corrupt_rows = corrupt_rows + ?8, problems = problems + ?9",
            WITH(NUMBER(table), NUMBER(commit->time / G_TIME_SPAN_DAY), NUMBER(!problems), NUMBER(commit->files),
                 NUMBER(commit->bytes), NUMBER(commit->rows), NUMBER(commit->rescued_rows),
                 NUMBER(commit->corrupt_rows), NUMBER(problems)));
}

void ledger_count_commit(struct ledger *ledger, int64_t table, const struct commit_figures *commit) {
    count_day(ledger, table, commit, 0);
    if (commit->version < 0)
        return;
    sql_run(ledger, "DELETE FROM history WHERE target = ? AND version <= ?",
            WITH(NUMBER(table), NUMBER(commit->version - HISTORY_VERSIONS)));
    /* A table that was made anew counts its versions from 0 again. */
    sql_run(ledger, "DELETE FROM history WHERE target = ? AND version >= ?",
            WITH(NUMBER(table), NUMBER(commit->version)));
    sql_run(ledger, "INSERT INTO history VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            WITH(NUMBER(table), NUMBER(commit->version), NUMBER(commit->time), NUMBER(commit->files),
                 NUMBER(commit->bytes), NUMBER(commit->rows), NUMBER(commit->rescued_rows),
                 NUMBER(commit->corrupt_rows), NUMBER(commit->duration), NUMBER(commit->latency)));
}

void ledger_count_problem(struct ledger *ledger, int64_t table, int64_t time) {
    count_day(ledger, table, &(struct commit_figures){.time = time}, 1);
}

void ledger_count_quality(struct ledger *ledger, int64_t table, int64_t delivery, const struct outcome *outcome) {
    g_auto(GStrv) names = outcome->rescued_columns ? g_strsplit(outcome->rescued_columns, ",", 0) : NULL;
    for (char **name = names; name && *name; name++)
        sql_run(
            ledger,
            "INSERT INTO rescue VALUES(?, ?, ?, 1, ?) ON CONFLICT(target, name, day) DO UPDATE SET files = files + 1",
            WITH(NUMBER(table), TEXT(*name), NUMBER(outcome->commit_time / G_TIME_SPAN_DAY), NUMBER(delivery)));
    for (size_t i = 0; i < outcome->expectation_count; i++) {
        const struct expectation_count *count = &outcome->expectations[i];
        sql_run(
            ledger,
            "INSERT INTO expectation VALUES(?, ?, ?, ?) ON CONFLICT(target, name) DO UPDATE SET passed = passed + ?3,"
            " failed = failed + ?4",
            WITH(NUMBER(table), TEXT(count->name), NUMBER(count->passed), NUMBER(count->failed)));
    }
}
