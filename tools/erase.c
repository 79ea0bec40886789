#include "ingest/iceberg/iceberg.h"
#include "state/report/human.h"
#include "tools/erased_files.h"
#include "tools/table.h"
#include "tools/terminal.h"

static void put_keys(struct page *page, const char *name, const GPtrArray *keys) {
    page_open(page, name, '[');
    for (size_t i = 0; i < keys->len; i++)
        page_string(page, NULL, keys->pdata[i]);
    page_close(page, ']');
}

static void put_json(struct page *page, const struct erasure_report *report, const GArray *holders, bool dry_run) {
    page_begin(page);
    page_bool(page, "dry_run", dry_run);
    page_number(page, "rows", report->rows);
    page_number(page, "files_rewritten", report->files_rewritten);
    put_keys(page, "copies", report->copies);
    put_keys(page, "other_files", report->strangers);
    page_open(page, "still_held_by", '[');
    for (size_t i = 0; i < holders->len; i++) {
        page_open(page, NULL, '{');
        page_string(page, "kind", g_array_index(holders, struct remaining_copy, i).kind);
        page_string(page, "location", g_array_index(holders, struct remaining_copy, i).location);
        page_close(page, '}');
    }
    page_close(page, ']');
    page_end(page);
}

static void put_findings(struct page *page, const struct erasure_report *report, const GArray *holders, bool dry_run) {
    if (report->rows == 0)
        page_line(page, TONE_PLAIN, "No row of the table matches.");
    else
        page_line(page, TONE_PLAIN, "%s %s from %s.", dry_run ? "Would erase" : "Erased",
                  human_count(report->rows, "row").text, human_count(report->files_rewritten, "data file").text);
    if (holders->len > 0)
        page_paragraph(page, 0, "These files may still hold such rows. landfs does not change them:");
    bool has_unknown = false;
    for (size_t i = 0; i < holders->len; i++) {
        const struct remaining_copy *holder = &g_array_index(holders, struct remaining_copy, i);
        page_line(page, TONE_PLAIN, "  %-11s  %s", holder->kind, holder->location);
        has_unknown |= g_str_equal(holder->kind, "unknown");
    }
    if (has_unknown)
        page_paragraph(page, 0,
                       "The ledger of an `unknown` one is out of reach, or needs --state. Run `landfs why FILE` "
                       "on its host to learn where it is now.");
    if (report->strangers->len > 0)
        page_paragraph(page, 0,
                       "So may these in the table's folder, which no commit names. Delete them unless another "
                       "engine is writing them:");
    for (size_t i = 0; i < report->strangers->len; i++)
        page_line(page, TONE_WARNING, "  %s", (const char *)report->strangers->pdata[i]);
}

static void put_conclusion(struct page *page, const struct erasure_report *report, bool dry_run) {
    /* A file that is rewritten becomes a copy. */
    int64_t copies = (int64_t)report->copies->len + (dry_run ? report->files_rewritten : 0);
    page_line(page, TONE_PLAIN, "%s %s that held such rows, and %s the values of deleted files from the log.",
              dry_run ? "Would delete" : "Deleted", human_count(copies, "old data file").text,
              dry_run ? "clear" : "cleared");
}

static int erase_from_iceberg(struct delta_table *table, const struct options *options, struct error *err) {
    struct iceberg_upkeep iceberg = {0};
    int rc = iceberg_maintain(&iceberg, table, options, err);
    iceberg_upkeep_clear(&iceberg);
    return error_prefix(err, rc < 0 ? rc : iceberg_sweep(table, 0, err),
                        "the Iceberg metadata may still hold values of the rows; run this again once that is mended");
}

static int erase(const struct invocation *call, struct page *page, struct error *err) {
    const struct options *options = call->config->common;
    bool dry_run = call->flags[FLAG_DRY_RUN];
    g_autoptr(DeltaTable) table = NULL;
    g_autoptr(Erasure) erasure = NULL;
    TRY(table_open(call->operands[0], options, &table, err));
    TRY(iceberg_check_publishable(table, options, err));
    TRY(erasure_new(table, call->flags[FLAG_WHERE], dry_run, &(struct delta_progress){terminal_progress, "Erasing"},
                    &erasure, err));
    terminal_catch_interrupts();
    TRY(erasure_remove_rows(erasure, err));
    /* Once the copies are gone, nothing tells which files brought the rows. */
    const struct erasure_report *report = erasure_report(erasure);
    g_autoptr(GArray) holders = find_holders(call, report);
    (page->style.json ? put_json : put_findings)(page, report, holders, dry_run);
    TRY(page_flush(page, err));
    /* Iceberg's readers leave the files before those go. It follows again since its record of the log has changed. */
    if (!dry_run)
        (void)!erase_from_iceberg(table, options, err);
    TRY(erasure_delete_copies(erasure, err));
    if (!dry_run)
        TRY(erase_from_iceberg(table, options, err));
    if (!page->style.json)
        put_conclusion(page, report, dry_run);
    if (!page->style.json && store_is_remote(delta_store(table)))
        page_paragraph(page, 0,
                       "If the bucket keeps old versions or soft-deleted objects, those still hold the rows. "
                       "Have its life-cycle rules expire them.");
    return report->strangers->len ? EXIT_ATTENTION : EXIT_DONE;
}

static int run_erase(const struct invocation *call, struct error *err) {
    if (!call->flags[FLAG_WHERE])
        return error_set(err, ERR_SETTING, "say which rows to erase, as in --where \"email = 'ann@example.org'\"");
    AUTO_PAGE page = terminal_page(call);
    int rc = erase(call, &page, err);
    if (rc == -ECANCELED)
        error_set(err, rc, "interrupted; run this again to finish");
    return terminal_finish(&page, rc, err);
}

const struct verb erase_verb = {
    .name = "erase",
    .operands = "TABLE",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES_COMMON | TAKES(FLAG_DRY_RUN) | TAKES(FLAG_WHERE),
    .summary = "Delete rows for good, with every copy that the table has",
    .description = "Takes the rows out in one commit. It then deletes the old data files and change data that hold "
                   "them, and clears "
                   "their values from the log and from Iceberg metadata. This cannot be undone, and versions that had "
                   "the rows can "
                   "no longer be read. Loading may go on meanwhile. If it is cut off, run it again.\n"
                   "It lists the source, spooled and archived files and the bad records that may still hold the rows, "
                   "and leaves them to you.",
    .examples = {{"landfs erase /srv/bronze/orders --where \"email = 'ann@example.org'\" --dry-run",
                  "Count one person's rows"},
                 {"landfs erase /srv/bronze/orders --where \"customer_id IN ('17', '42')\"", "Erase two customers"}},
    .run = run_erase,
};
