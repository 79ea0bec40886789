#include "state/ledger/sql.h"

#include "base/io.h"
#include "base/log.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* A larger ledger would hold up the start; damage in it is found when the page is used. */
enum { LARGEST_CHECKED = 8 << 20, BUSY_MILLISECONDS = 2000 };

static int failure(sqlite3 *db, const char *directory, struct error *err) {
    int code = sqlite3_errcode(db) & 0xff;
    int system = sqlite3_system_errno(db);
    bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    if (code == SQLITE_FULL || system == ENOSPC)
        return error_set(err, -ENOSPC, "the ledger in %s cannot be written: its disk is full; free some space",
                         directory);
    return error_set(err, damaged ? -EUCLEAN : -EIO, "the ledger in %s: %s", directory, sqlite3_errmsg(db));
}

static void note_fault(struct ledger *ledger) {
    if (!ledger->fault)
        ledger->fault = failure(ledger->db, ledger->directory, &ledger->error);
}

static sqlite3_stmt *statement_for(struct ledger *ledger, const char *text) {
    sqlite3_stmt *statement = g_hash_table_lookup(ledger->statements, text);
    if (statement)
        return statement;
    if (sqlite3_prepare_v3(ledger->db, text, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL) != SQLITE_OK)
        note_fault(ledger);
    else
        g_hash_table_insert(ledger->statements, (void *)text, statement);
    return statement;
}

bool sql_step(struct ledger *ledger, sqlite3_stmt *statement) {
    if (!statement)
        return false;
    int rc = sqlite3_step(statement);
    if (rc == SQLITE_ROW)
        return true;
    if (rc != SQLITE_DONE)
        note_fault(ledger);
    sqlite3_reset(statement);
    return false;
}

sqlite3_stmt *sql_statement(struct ledger *ledger, const char *text) {
    if (!ledger->in_transaction && !ledger->fault) {
        sql_step(ledger, statement_for(ledger, "BEGIN"));
        ledger->in_transaction = true;
    }
    return ledger->fault ? NULL : statement_for(ledger, text);
}

sqlite3_stmt *sql_bind(sqlite3_stmt *statement, const struct argument *arguments) {
    for (int i = 0; statement && arguments && arguments[i].kind != ARGUMENT_END; i++) {
        if (arguments[i].kind == ARGUMENT_NUMBER)
            sqlite3_bind_int64(statement, i + 1, arguments[i].number);
        else
            sqlite3_bind_text(statement, i + 1, arguments[i].text, -1, SQLITE_STATIC);
    }
    return statement;
}

sqlite3_stmt *sql_prepare(struct ledger *ledger, const char *text, const struct argument *arguments) {
    ledger->arrivals.is_interrupted = true;
    ledger_file_arrivals(ledger);
    queued_store(ledger, false);
    return sql_bind(sql_statement(ledger, text), arguments);
}

void sql_run(struct ledger *ledger, const char *text, const struct argument *arguments) {
    sql_number(ledger, text, arguments);
}

int64_t sql_number(struct ledger *ledger, const char *text, const struct argument *arguments) {
    sqlite3_stmt *statement = sql_prepare(ledger, text, arguments);
    if (!sql_step(ledger, statement))
        return 0;
    int64_t number = sqlite3_column_int64(statement, 0);
    sqlite3_reset(statement);
    return number;
}

const char *sql_text(sqlite3_stmt *statement, int column, struct arena *arena) {
    return arena_strdup(arena, (const char *)sqlite3_column_text(statement, column));
}

bool ledger_sound(const struct ledger *ledger) {
    return !ledger->fault;
}

int ledger_commit(struct ledger *ledger, struct error *err) {
    queued_store(ledger, false);
    tallies_write(ledger);
    if (ledger->in_transaction && !ledger->fault)
        sql_step(ledger, statement_for(ledger, "COMMIT"));
    if (ledger->in_transaction || ledger->fault)
        arrivals_after_transaction(ledger);
    ledger->in_transaction = false;
    int fault = ledger->fault;
    if (!fault)
        return 0;
    sqlite3_exec(ledger->db, "ROLLBACK", NULL, NULL, NULL);
    ledger->fault = 0;
    *err = ledger->error;
    return fault;
}

static int note_log_length(void *context, sqlite3 *db G_GNUC_UNUSED, const char *name G_GNUC_UNUSED, int pages) {
    ((struct ledger *)context)->log_pages = pages;
    return SQLITE_OK;
}

int64_t ledger_log_size(const struct ledger *ledger) {
    return (int64_t)ledger->log_pages * ledger->page_size;
}

static int connect_to(const char *directory, int flags, sqlite3 **db, struct error *err) {
    g_autofree char *path = g_build_filename(directory, LEDGER_FILE, NULL);
    if (sqlite3_open_v2(path, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | flags, ledger_vfs()) != SQLITE_OK)
        return failure(*db, directory, err);
    sqlite3_busy_timeout(*db, BUSY_MILLISECONDS);
    /* Or a statement whose argument might suit a partial index is prepared again each time that it runs. */
    sqlite3_db_config(*db, SQLITE_DBCONFIG_ENABLE_QPSG, 1, NULL);
    return 0;
}

static int execute(struct ledger *ledger, const char *text, struct error *err) {
    return sqlite3_exec(ledger->db, text, NULL, NULL, NULL) == SQLITE_OK ? 0
                                                                         : failure(ledger->db, ledger->directory, err);
}

/* Returns the format, which is 0 for an empty file. */
static int examine(struct ledger *ledger, struct error *err) {
    int64_t format = sql_number(ledger, "PRAGMA user_version", NULL);
    bool damaged = format < 0 || (format == 0 && sql_number(ledger, "SELECT count(*) FROM sqlite_schema", NULL));
    int64_t pages = sql_number(ledger, "PRAGMA page_count", NULL);
    ledger->page_size = pages > 0 ? (int)sql_number(ledger, "PRAGMA page_size", NULL) : (int)ledger->wanted_page_size;
    if (format > 0 && format <= LEDGER_FORMAT && pages * ledger->page_size <= LARGEST_CHECKED)
        damaged = sql_number(ledger, "SELECT count(*) FROM pragma_quick_check WHERE quick_check <> 'ok'", NULL);
    TRY(ledger_commit(ledger, err));
    if (format > LEDGER_FORMAT)
        return error_set(err, -ENOTSUP, "the ledger in %s has format %d, and this landfs reads format %d; upgrade it",
                         ledger->directory, (int)format, LEDGER_FORMAT);
    return damaged ? error_set(err, -EUCLEAN, "the ledger in %s is damaged", ledger->directory) : (int)format;
}

static int attach(struct ledger *ledger, struct error *err) {
    TRY(connect_to(ledger->directory, SQLITE_OPEN_CREATE, &ledger->db, err));
    if (queued_attach(ledger) != SQLITE_OK)
        return failure(ledger->db, ledger->directory, err);
    int format = examine(ledger, err);
    TRY(format);
    if (format == 0) {
        g_autofree char *create =
            g_strdup_printf("PRAGMA page_size = %d; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; BEGIN; %s%s"
                            "PRAGMA user_version = %d; COMMIT",
                            ledger->page_size, ledger_tables_schema, ledger_deliveries_schema, LEDGER_FORMAT);
        TRY(execute(ledger, create, err));
    } else if (format < LEDGER_FORMAT && ledger_migrate(ledger->db) != SQLITE_OK) {
        return error_prefix(err, failure(ledger->db, ledger->directory, err), "cannot upgrade from format %d", format);
    }
    /* Transactions are short, and one that never spills writes its log in one pass, as vfs.c expects. */
    TRY(execute(ledger,
                "PRAGMA cache_spill = OFF; PRAGMA cache_size = -8000; PRAGMA synchronous = NORMAL;"
                " PRAGMA journal_size_limit = 33554432; PRAGMA secure_delete = OFF",
                err));
    /* This also turns off automatic checkpoints, whose syncs would fall on a producer's close. */
    sqlite3_wal_hook(ledger->db, note_log_length, ledger);
    ledger->may_have_aliases = sql_number(ledger, "SELECT 1 FROM alias", NULL);
    ledger->may_have_deliveries = sql_number(ledger, "SELECT 1 FROM delivery UNION ALL SELECT 1 FROM arrival", NULL);
    TRY(ledger_commit(ledger, err));
    ledger->arrivals.count = 1;
    return 0;
}

static void detach(struct ledger *ledger) {
    ledger->arrivals = (struct arrivals){0};
    g_hash_table_remove_all(ledger->statements);
    sqlite3_close(ledger->db);
    ledger->db = NULL;
    g_clear_pointer(&ledger->changes, g_array_unref);
}

int ledger_replace(struct ledger *ledger, struct error *err) {
    detach(ledger);
    AUTO_FD directory = open(ledger->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    unlinkat(directory, LEDGER_FILE "-wal", 0);
    unlinkat(directory, LEDGER_FILE "-shm", 0);
    renameat(directory, LEDGER_FILE, directory, LEDGER_FILE ".damaged");
    log_line(LOG_LEVEL_PROBLEM, "ledger", "the ledger in %s was damaged; it is being rebuilt from the tables",
             ledger->directory);
    return attach(ledger, err);
}

static void finalize(void *statement) {
    sqlite3_finalize(statement);
}

int ledger_open(const char *directory, enum ledger_page_size page_size, struct ledger **ledger, struct error *err) {
    struct ledger *made = g_new0(struct ledger, 1);
    made->directory = g_strdup(directory);
    made->wanted_page_size = page_size;
    made->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    made->tallies = g_array_new(false, false, sizeof(struct tally));
    int rc = attach(made, err);
    if (rc == -EUCLEAN)
        rc = ledger_replace(made, err);
    if (rc < 0)
        ledger_close(made);
    else
        *ledger = made;
    return rc;
}

void ledger_close(struct ledger *ledger) {
    if (!ledger)
        return;
    detach(ledger);
    g_hash_table_unref(ledger->statements);
    g_array_unref(ledger->tallies);
    arena_free(&ledger->queued.strings);
    g_free(ledger->directory);
    g_free(ledger);
}

int ledger_checkpoint(const char *directory, struct error *err) {
    sqlite3 *db = NULL;
    int rc = connect_to(directory, 0, &db, err);
    if (rc == 0 && sqlite3_exec(db, "PRAGMA wal_checkpoint(PASSIVE)", NULL, NULL, NULL) != SQLITE_OK)
        rc = failure(db, directory, err);
    sqlite3_close(db);
    return rc;
}

/* Through SQLite's own descriptor, since closing another would drop this process's locks on the file. */
int ledger_write_out(const char *directory, struct error *err) {
    sqlite3 *db = NULL;
    sqlite3_file *file = NULL;
    int rc = connect_to(directory, 0, &db, err);
    if (rc == 0 && (sqlite3_file_control(db, NULL, SQLITE_FCNTL_FILE_POINTER, &file) != SQLITE_OK ||
                    file->pMethods->xSync(file, SQLITE_SYNC_NORMAL) != SQLITE_OK))
        rc = error_errno(err, "cannot sync the ledger in %s", directory);
    sqlite3_close(db);
    return rc;
}

bool ledger_is_consistent(const char *directory) {
    static const char faults[] = "SELECT 1 FROM pragma_integrity_check WHERE integrity_check <> 'ok' UNION ALL"
                                 " SELECT 1 FROM (SELECT target, state, files, rows FROM tally UNION ALL"
                                 "  SELECT target, state, -1, -ifnull(rows, 0) FROM delivery)"
                                 " GROUP BY target, state HAVING sum(files) <> 0 OR sum(rows) <> 0";
    sqlite3 *db = NULL;
    sqlite3_stmt *statement = NULL;
    struct error ignored;
    bool consistent = connect_to(directory, 0, &db, &ignored) == 0 &&
                      sqlite3_prepare_v2(db, faults, -1, &statement, NULL) == SQLITE_OK &&
                      sqlite3_step(statement) == SQLITE_DONE;
    sqlite3_finalize(statement);
    sqlite3_close(db);
    return consistent;
}

int ledger_copy(const char *from, const char *to, struct error *err) {
    g_autofree char *original = g_build_filename(from, LEDGER_FILE, NULL);
    if (access(original, F_OK) < 0 && errno == ENOENT)
        return 0;
    sqlite3 *old = NULL, *copy = NULL;
    int rc = connect_to(from, 0, &old, err);
    g_autofree char *log = g_strconcat(original, "-wal", NULL);
    if (rc == 0) /* a log that a crash left stays as it is */
        sqlite3_db_config(old, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, access(log, F_OK) == 0, NULL);
    if (rc == 0)
        rc = connect_to(to, SQLITE_OPEN_CREATE, &copy, err);
    if (rc == 0) {
        sqlite3_exec(copy, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
        sqlite3_backup *backup = sqlite3_backup_init(copy, "main", old, "main");
        bool copied = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
        sqlite3_backup_finish(backup);
        rc = copied ? 0 : failure(copy, to, err);
    }
    sqlite3_close(old);
    sqlite3_close(copy);
    return rc == -EUCLEAN ? 0 : rc;
}

void ledger_set_text(struct ledger *ledger, const char *key, const char *value) {
    if (value)
        sql_run(ledger, "REPLACE INTO meta VALUES(?, ?)", WITH(TEXT(key), TEXT(value)));
    else
        sql_run(ledger, "DELETE FROM meta WHERE key = ?", WITH(TEXT(key)));
}

void ledger_set_number(struct ledger *ledger, const char *key, int64_t value) {
    sql_run(ledger, "REPLACE INTO meta VALUES(?, ?)", WITH(TEXT(key), NUMBER(value)));
}

const char *ledger_text(struct ledger *ledger, const char *key, struct arena *arena) {
    sqlite3_stmt *statement = sql_prepare(ledger, "SELECT value FROM meta WHERE key = ?", WITH(TEXT(key)));
    if (!sql_step(ledger, statement))
        return NULL;
    const char *text = sql_text(statement, 0, arena);
    sqlite3_reset(statement);
    return text;
}

int64_t ledger_number(struct ledger *ledger, const char *key) {
    return sql_number(ledger, "SELECT value FROM meta WHERE key = ?", WITH(TEXT(key)));
}
