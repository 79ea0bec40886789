#include "state/report/report.h"

#include "base/suggest.h"
#include "state/ledger/ledger.h"

#include <stdarg.h>
#include <unistd.h>

enum { BUSY_MILLISECONDS = 10000 };

static void note_failure(struct report *report) {
    if (report->code < 0)
        return;
    int kind = sqlite3_errcode(report->db);
    report->code = error_set(
        &report->error, -EIO, "cannot read the ledger in %s: %s%s", report->origin.state_directory,
        sqlite3_errmsg(report->db),
        kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB ? "; the next mount or load rebuilds it from the tables" : "");
}

/* `query` is NULL, or was prepared from `sql` before. */
static sqlite3_stmt *prepare(struct report *report, sqlite3_stmt *query, const char *sql, const char *types,
                             va_list arguments) {
    if (report->code < 0)
        return NULL;
    if (!query && sqlite3_prepare_v2(report->db, sql, -1, &query, NULL) != SQLITE_OK) {
        note_failure(report);
        return NULL;
    }
    for (int i = 0; types[i]; i++) {
        if (types[i] == 't')
            sqlite3_bind_text(query, i + 1, va_arg(arguments, const char *), -1, SQLITE_TRANSIENT);
        else
            sqlite3_bind_int64(query, i + 1, types[i] == 'i' ? va_arg(arguments, int64_t) : va_arg(arguments, int));
    }
    return query;
}

sqlite3_stmt *report_query(struct report *report, const char *sql, const char *types, ...) {
    va_list arguments;
    va_start(arguments, types);
    sqlite3_stmt *query = prepare(report, NULL, sql, types, arguments);
    va_end(arguments);
    return query;
}

sqlite3_stmt *report_kept_query(struct report *report, const char *sql, const char *types, ...) {
    sqlite3_stmt *query = sqlite3_next_stmt(report->db, NULL);
    while (query && (sqlite3_stmt_busy(query) || !g_str_equal(sqlite3_sql(query), sql)))
        query = sqlite3_next_stmt(report->db, query);
    va_list arguments;
    va_start(arguments, types);
    query = prepare(report, query, sql, types, arguments);
    va_end(arguments);
    return query;
}

bool report_next(struct report *report, sqlite3_stmt *query) {
    if (report->code < 0)
        return false;
    int result = sqlite3_step(query);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        note_failure(report);
    return result == SQLITE_ROW;
}

int64_t report_number(struct report *report, const char *sql, const char *types, ...) {
    va_list arguments;
    va_start(arguments, types);
    g_autoptr(sqlite3_stmt) query = prepare(report, NULL, sql, types, arguments);
    va_end(arguments);
    return report_next(report, query) ? sqlite3_column_int64(query, 0) : 0;
}

const char *report_text(struct report *report, const char *sql, const char *types, ...) {
    va_list arguments;
    va_start(arguments, types);
    g_autoptr(sqlite3_stmt) query = prepare(report, NULL, sql, types, arguments);
    va_end(arguments);
    return report_next(report, query) ? arena_strdup(&report->arena, query_text(query, 0)) : NULL;
}

const char *report_meta(struct report *report, const char *key) {
    return report_text(report, "SELECT nullif(value, '') FROM meta WHERE key = ?", "t", key);
}

int report_check(struct report *report, struct error *err) {
    if (report->code < 0)
        *err = report->error;
    return report->code;
}

void report_renew(struct report *report) {
    const char *sql = sqlite3_get_autocommit(report->db) ? "BEGIN" : "COMMIT; BEGIN";
    if (sqlite3_exec(report->db, sql, NULL, NULL, NULL) != SQLITE_OK)
        note_failure(report);
    report->now = g_get_real_time();
}

/* Only a keeper writes to the ledger. If that needs `mend` first, the report reads a copy. */
static void read_mended_copy(struct report *report, int (*mend)(sqlite3 *db)) {
    sqlite3 *old = g_steal_pointer(&report->db);
    sqlite3_open_v2("", &report->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL);
    sqlite3_backup *backup = sqlite3_backup_init(report->db, "main", old, "main");
    bool is_copied = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
    sqlite3_backup_finish(backup);
    sqlite3_close(old);
    if (!is_copied || mend(report->db) != SQLITE_OK)
        note_failure(report);
}

int report_open(const struct report_origin *origin, struct report **report, struct error *err) {
    g_autofree char *file = g_build_filename(origin->state_directory, LEDGER_FILE, NULL);
    if (access(file, R_OK) < 0)
        return error_errno(err,
                           errno == EACCES ? "while landfs is stopped, only its own user can read %s"
                                           : "there is no ledger at %s",
                           file);
    if (origin->keeper)
        keeper_record_open_files(origin->keeper);
    g_autoptr(Report) opened = g_new0(struct report, 1);
    opened->origin = *origin;
    opened->origin.state_directory = arena_strdup(&opened->arena, origin->state_directory);
    if (sqlite3_open_v2(file, &opened->db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        note_failure(opened);
    sqlite3_busy_timeout(opened->db, BUSY_MILLISECONDS);
    report_renew(opened);
    int format = (int)report_number(opened, "PRAGMA user_version", "");
    if (format > LEDGER_FORMAT)
        return error_set(err, -EPROTO, "the ledger %s has format %d, which needs a newer landfs", file, format);
    if (format > 0 && format < LEDGER_FORMAT)
        read_mended_copy(opened, ledger_migrate);
    else if (format > 0 && !origin->keeper && report_number(opened, "SELECT 1 FROM arrival", ""))
        read_mended_copy(opened, ledger_file_arrivals_of);
    opened->source = report_meta(opened, "source");
    opened->source_id = report_meta(opened, "source_id");
    opened->destination = report_meta(opened, "destination");
    opened->is_mount = g_strcmp0(report_meta(opened, "role"), "mount") == 0;
    TRY(report_check(opened, err));
    if (!opened->source || !opened->destination)
        return error_set(err, -ENOENT, "the ledger %s is empty; the next mount or load fills it", file);
    opened->lasting = opened->arena;
    opened->arena = (struct arena){0};
    *report = g_steal_pointer(&opened);
    return 0;
}

void report_close(struct report *report) {
    if (!report)
        return;
    for (sqlite3_stmt *kept; report->db && (kept = sqlite3_next_stmt(report->db, NULL));)
        sqlite3_finalize(kept);
    sqlite3_close(report->db);
    arena_free(&report->lasting);
    arena_free(&report->arena);
    g_free(report);
}

int64_t report_tally(struct report *report, enum delivery_state state) {
    g_autoptr(KeptQuery) query = report_kept_query(report, "SELECT sum(files) FROM tally WHERE state = ?", "n",
                                                   (int)(state == STATE_LOADING ? STATE_READY : state));
    return report_next(report, query) ? sqlite3_column_int64(query, 0) : 0;
}

int report_find_table(struct report *report, const char *name, int64_t *target, struct error *err) {
    *target = report_number(report, "SELECT target FROM target WHERE ? IN (name, location)", "t", name);
    if (*target)
        return 0;
    struct suggestion suggestion = {.typed = name};
    g_autoptr(sqlite3_stmt) query = report_query(report, "SELECT name FROM target", "");
    while (report_next(report, query))
        suggestion_consider(&suggestion, query_text(query, 0));
    TRY(report_check(report, err));
    if (suggestion.best[0])
        return error_set(err, -ENOENT, "%s feeds no table \"%s\"; did you mean %s?", report->source, name,
                         suggestion.best);
    return error_set(err, -ENOENT, "%s feeds no table \"%s\"; `landfs status` lists them", report->source, name);
}
