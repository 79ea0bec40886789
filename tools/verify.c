#include "state/report/human.h"
#include "tools/ask.h"
#include "tools/table.h"
#include "tools/terminal.h"

struct verify_run {
    struct page *page;
    const char *table_name;
    int64_t faults, tables, data_files, rows, short_deliveries;
    bool has_displaced_rows; /* the present table, under snapshot or merge */
    sqlite3 *counts; /* of the present table's rows, by delivery: in a temporary file, since there may be millions */
    sqlite3_stmt *add_found, *set_due;
};

static int counting_failed(const struct verify_run *check, struct error *err) {
    return error_set(err, -EIO, "cannot count rows in a temporary file: %s; TMPDIR chooses its place",
                     sqlite3_errmsg(check->counts));
}

static int open_counts(struct verify_run *check, struct error *err) {
    bool ready =
        sqlite3_open("", &check->counts) == SQLITE_OK &&
        sqlite3_exec(check->counts,
                     "PRAGMA journal_mode = OFF; BEGIN;"
                     " CREATE TABLE counts(id TEXT PRIMARY KEY, found DEFAULT 0, due) WITHOUT ROWID",
                     NULL, NULL, NULL) == SQLITE_OK &&
        sqlite3_prepare_v2(
            check->counts,
            "INSERT INTO counts(id, found) VALUES (?1, ?2) ON CONFLICT(id) DO UPDATE SET found = found + ?2", -1,
            &check->add_found, NULL) == SQLITE_OK &&
        sqlite3_prepare_v2(check->counts,
                           "INSERT INTO counts(id, due) VALUES (?1, ?2) ON CONFLICT(id) DO UPDATE SET due = ?2", -1,
                           &check->set_due, NULL) == SQLITE_OK;
    return ready ? 0 : counting_failed(check, err);
}

static void close_counts(struct verify_run *check) {
    g_clear_pointer(&check->add_found, sqlite3_finalize);
    g_clear_pointer(&check->set_due, sqlite3_finalize);
    g_clear_pointer(&check->counts, sqlite3_close);
}

static int count(struct verify_run *check, sqlite3_stmt *change, struct span id, int64_t rows, struct error *err) {
    sqlite3_bind_text(change, 1, id.len ? (const char *)id.data : "", (int)id.len, SQLITE_STATIC);
    sqlite3_bind_int64(change, 2, rows);
    sqlite3_step(change);
    return sqlite3_reset(change) == SQLITE_OK ? 0 : counting_failed(check, err);
}

static int take_rows(void *context, struct span id, int64_t rows, struct error *err) {
    struct verify_run *check = context;
    return count(check, check->add_found, id, rows, err);
}

static void take_fault(void *context, const char *message) {
    struct verify_run *check = context;
    check->faults++;
    command_put_step(check->page, NULL, check->table_name, message);
}

static bool report_progress(void *check, int64_t done, int64_t total) {
    (void)check;
    return terminal_progress("Checking", done, total);
}

static int take_entries(void *context, const struct outcome *entries, size_t entry_count, struct error *err) {
    struct verify_run *check = context;
    for (const struct outcome *entry = entries; entry < entries + entry_count; entry++) {
        check->has_displaced_rows |= entry->effect != EFFECT_ADDS;
        if (entry->kind != OUTCOME_DUPLICATE && entry->kind != OUTCOME_ADOPTED)
            TRY(count(check, check->set_due, span_of(entry->id), entry->kind == OUTCOME_REMOVED ? 0 : entry->rows,
                      err));
    }
    return 0;
}

/* Fewer rows are no fault: any engine may delete from the table. */
static int compare_rows(struct verify_run *check, struct error *err) {
    g_autoptr(sqlite3_stmt) query = NULL;
    sqlite3_prepare_v2(check->counts, "SELECT id, found, due FROM counts WHERE found <> due", -1, &query, NULL);
    int step;
    while ((step = sqlite3_step(query)) == SQLITE_ROW) {
        int64_t found = query_number(query, 1), due = query_number(query, 2);
        /* What is merged again after an overwritten commit keeps its first id. */
        if (check->has_displaced_rows && (found < due || due == 0))
            continue;
        if (found < due) {
            check->short_deliveries++;
            continue;
        }
        g_autofree char *message =
            g_strdup_printf("it has %s of the delivery @%s, where its manifest says %s", human_count(found, "row").text,
                            query_text(query, 0), human_number(due).text);
        take_fault(check, message);
        TRY(page_spill(check->page, err));
    }
    return step == SQLITE_DONE ? 0 : counting_failed(check, err);
}

static int check_table(const char *location, const char *source_id, const struct options *options,
                       struct verify_run *check, struct error *err) {
    g_autoptr(DeltaTable) table = NULL;
    TRY(table_open(location, options, &table, err));
    struct delta_audit audit = {take_fault, take_rows, check, .progress.report = report_progress};
    check->has_displaced_rows = false;
    int rc = open_counts(check, err);
    if (rc >= 0)
        rc = delta_audit(table, &audit, err);
    if (rc >= 0)
        rc = delta_replay(table, source_id, 0, take_entries, check, err);
    if (rc >= 0)
        rc = compare_rows(check, err);
    close_counts(check);
    TRY(rc);
    check->tables++;
    check->data_files += audit.files;
    check->rows += audit.rows;
    return 0;
}

/* With the rights of whoever runs the verb. */
static int check_tables(const struct invocation *call, const struct site *site, struct verify_run *check,
                        struct error *err) {
    g_autoptr(cJSON) status = NULL;
    TRY(ask_status(call, site, &status, err));
    const char *source_id = cJSON_GetStringValue(cJSON_GetObjectItem(status, "source_id"));
    const cJSON *table;
    cJSON_ArrayForEach(table, cJSON_GetObjectItem(status, "tables")) {
        if (!cJSON_IsNumber(cJSON_GetObjectItem(table, "version")))
            continue;
        check->table_name = table->string;
        int rc = check_table(cJSON_GetStringValue(cJSON_GetObjectItem(table, "location")), source_id,
                             call->config->common, check, err);
        if (rc == -ECANCELED)
            return error_set(err, rc, "interrupted");
        if (rc < 0)
            take_fault(check, err->message);
    }
    return 0;
}

static void put_summary(struct page *page, const struct verify_run *check) {
    if (page->style.json) {
        page_begin(page);
        page_number(page, "faults", check->faults);
        page_number(page, "tables", check->tables);
        page_number(page, "data_files", check->data_files);
        page_number(page, "rows", check->rows);
        page_number(page, "deliveries_with_deleted_rows", check->short_deliveries);
        page_end(page);
        return;
    }
    if (check->short_deliveries)
        page_paragraph(page, 0, "The tables lack rows of %s, as after `landfs erase` or another program's DELETE.",
                       human_count(check->short_deliveries, "delivery").text);
    page_put(page, check->faults ? TONE_BAD : TONE_GOOD, "%s",
             check->faults ? human_count(check->faults, "fault").text : "No faults");
    page_line(page, TONE_PLAIN, " in the ledger, the files and %s (%s in %s).",
              human_count(check->tables, "table").text, human_count(check->rows, "row").text,
              human_count(check->data_files, "data file").text);
}

static int run_verify(const struct invocation *call, struct error *err) {
    AUTO_SITE site = {0};
    TRY(find_source(call, &site, err));
    AUTO_PAGE page = terminal_page(call);
    int rc = ask(call, &site, (struct command){.kind = COMMAND_VERIFY}, &page, err);
    struct verify_run check = {&page, .faults = rc};
    if (rc >= 0)
        rc = check_tables(call, &site, &check, err);
    if (rc >= 0)
        put_summary(&page, &check);
    return terminal_finish(&page, rc < 0 ? rc : check.faults ? EXIT_ERROR : EXIT_DONE, err);
}

const struct verb verify_verb = {
    .name = "verify",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES_COMMON,
    .summary = "Check the ledger, files and tables against each other",
    .description =
        "Reads every data file of every table to its end, and counts each delivery's rows. It changes nothing, and "
        "loading goes on meanwhile. It prints each fault, and then exits with status 1.",
    .examples = {{"landfs verify /srv/landing", "Make sure after a crash or a restore from backup"}},
    .run = run_verify,
};
