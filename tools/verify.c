#include "state/report/human.h"
#include "tools/ask.h"
#include "tools/table.h"
#include "tools/terminal.h"

#include <cJSON.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

struct check {
    struct page *page;
    const char *table_name;
    GHashTable *rows_in_table; /* by delivery id */
    int64_t faults, tables, data_files, rows, short_deliveries;
    GHashTable *rows_due; /* by delivery id, as the manifests have it */
};

static void take_fault(void *context, const char *message) {
    struct check *check = context;
    check->faults++;
    command_put_step(check->page, NULL, check->table_name, message);
}

static bool report_progress(void *check, int64_t done, int64_t total) {
    (void)check;
    return terminal_progress("Checking", done, total);
}

static int take_entries(void *context, const struct outcome *entries, size_t count, struct error *err) {
    (void)err;
    struct check *check = context;
    for (const struct outcome *entry = entries; entry < entries + count; entry++)
        if (entry->kind != OUTCOME_DUPLICATE && entry->kind != OUTCOME_ADOPTED)
            g_hash_table_insert(check->rows_due, g_strdup(entry->id),
                                GSIZE_TO_POINTER(entry->kind == OUTCOME_REMOVED ? 0 : entry->rows));
    return 0;
}

/* Fewer rows are no fault: any engine may delete from the table. */
static void compare_rows(void *id, void *due, void *context) {
    struct check *check = context;
    int64_t found = GPOINTER_TO_SIZE(g_hash_table_lookup(check->rows_in_table, id)), expected = GPOINTER_TO_SIZE(due);
    check->short_deliveries += found < expected;
    if (found <= expected)
        return;
    g_autofree char *message =
        g_strdup_printf("it has %s of the delivery @%s, where its manifest says %s", human_count(found, "row").text,
                        (const char *)id, human_number(expected).text);
    take_fault(check, message);
}

static int check_table(const char *location, const char *source_id, const struct options *options, struct check *check,
                       struct error *err) {
    g_autoptr(DeltaTable) table = NULL;
    TRY(table_open(location, options, &table, err));
    struct delta_audit audit = {.problem = take_fault, .context = check, .progress.report = report_progress};
    int rc = delta_audit(table, &audit, err);
    check->rows_in_table = audit.rows_by_delivery;
    check->rows_due = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (rc >= 0)
        rc = delta_replay(table, source_id, 0, take_entries, check, err);
    if (rc >= 0)
        g_hash_table_foreach(check->rows_due, compare_rows, check);
    g_clear_pointer(&check->rows_in_table, g_hash_table_unref);
    g_clear_pointer(&check->rows_due, g_hash_table_unref);
    TRY(rc);
    check->tables++;
    check->data_files += audit.files;
    check->rows += audit.rows;
    return 0;
}

/* With the rights of whoever runs the verb. */
static int check_tables(const struct invocation *call, const struct site *site, struct check *check,
                        struct error *err) {
    AUTO_PAGE text = {.style.json = true};
    TRY(ask(call, site, (struct command){.kind = COMMAND_STATUS}, &text, err));
    g_autoptr(cJSON) status = cJSON_Parse(buf_text(&text.text));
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

static void put_summary(struct page *page, const struct check *check) {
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
        page_paragraph(page, 0, "The tables lack rows of %s, as they would after a DELETE by another program.",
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
    struct check check = {&page, .faults = rc};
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
