/* The verbs optimize and vacuum. */
#include "ingest/delta/upkeep.h"
#include "ingest/iceberg/iceberg.h"

#include "state/report/human.h"
#include "tools/table.h"
#include "tools/terminal.h"

static bool report_progress(void *page, int64_t done, int64_t total) {
    (void)page;
    return terminal_progress("Working", done, total);
}

static void list_file(void *context, const char *key, int64_t size) {
    page_line(context, TONE_PLAIN, "%10s  %s", human_size(size).text, key);
}

static void put_json(struct page *page, const struct delta_upkeep *upkeep) {
    page_begin(page);
    page_bool(page, "dry_run", upkeep->dry_run);
    page_number(page, "files_removed", upkeep->files_removed);
    page_number(page, "bytes_removed", upkeep->bytes_removed);
    page_number(page, "files_added", upkeep->files_added);
    page_number(page, "bytes_added", upkeep->bytes_added);
    page_number(page, "files_moved", upkeep->files_moved);
    page_end(page);
}

typedef int upkeep_work(struct delta_table *table, struct delta_upkeep *upkeep, struct error *err);
typedef void upkeep_summary(struct page *page, const struct delta_upkeep *upkeep);

/* Iceberg metadata follows before files are deleted, and again after they are replaced. A failure of it stops neither.
 */
static int work_with_iceberg(upkeep_work *work, struct delta_table *table, const struct options *options,
                             struct delta_upkeep *upkeep, struct error *err) {
    struct iceberg_upkeep iceberg = {0};
    (void)!iceberg_maintain(&iceberg, table, options, err);
    int rc = work(table, upkeep, err);
    if (rc == 0)
        rc = iceberg_maintain(&iceberg, table, options, err);
    iceberg_upkeep_clear(&iceberg);
    return rc;
}

static int run_upkeep(const struct invocation *call, upkeep_work *work, upkeep_summary *put_summary,
                      struct error *err) {
    AUTO_PAGE page = terminal_page(call);
    g_autoptr(DeltaTable) table = NULL;
    TRY(table_open(call->operands[0], call->config->common, &table, err));
    struct delta_upkeep upkeep = {
        .dry_run = call->flags[FLAG_DRY_RUN], .progress.report = report_progress, .context = &page};
    if (upkeep.dry_run && !page.style.json)
        upkeep.file = list_file;
    terminal_catch_interrupts();
    int rc =
        upkeep.dry_run ? work(table, &upkeep, err) : work_with_iceberg(work, table, call->config->common, &upkeep, err);
    if (rc == -ECANCELED)
        error_set(err, rc, INTERRUPTED);
    if (rc == 0)
        (page.style.json ? put_json : put_summary)(&page, &upkeep);
    return terminal_finish(&page, rc, err);
}

static void put_optimized(struct page *page, const struct delta_upkeep *upkeep) {
    if (upkeep->files_moved)
        page_line(page, TONE_PLAIN, "%s %s to folders whose names every engine spells alike.",
                  upkeep->dry_run ? "Would move" : "Moved", human_count(upkeep->files_moved, "file").text);
    if (upkeep->files_removed == 0)
        page_line(page, TONE_PLAIN, "There are no small files to merge.");
    else
        page_line(page, TONE_PLAIN, "%s %s (%s) into %s.", upkeep->dry_run ? "Would merge" : "Merged",
                  human_count(upkeep->files_removed, "file").text, human_size(upkeep->bytes_removed).text,
                  human_number(upkeep->files_added).text);
}

static void put_vacuumed(struct page *page, const struct delta_upkeep *upkeep) {
    page_line(page, TONE_PLAIN, "%s %s (%s). A replaced file is kept for %s.",
              upkeep->dry_run ? "Would delete" : "Deleted", human_count(upkeep->files_removed, "file").text,
              human_size(upkeep->bytes_removed).text, human_duration(upkeep->retention).text);
}

static int run_optimize(const struct invocation *call, struct error *err) {
    return run_upkeep(call, delta_optimize, put_optimized, err);
}

static int run_vacuum(const struct invocation *call, struct error *err) {
    return run_upkeep(call, delta_vacuum, put_vacuumed, err);
}

const struct verb optimize_verb = {
    .name = "optimize",
    .operands = "TABLE",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES_SETTINGS | TAKES(FLAG_JSON) | TAKES(FLAG_DRY_RUN),
    .summary = "Merge a table's small files now",
    .description = "landfs does this in the background unless maintenance is off. It is safe while the table is being "
                   "loaded or read. The replaced files stay until a vacuum.",
    .examples = {{"landfs optimize /srv/bronze/orders", "Compact a table after a backfill"}},
    .run = run_optimize,
};

const struct verb vacuum_verb = {
    .name = "vacuum",
    .operands = "TABLE",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES_SETTINGS | TAKES(FLAG_JSON) | TAKES(FLAG_DRY_RUN),
    .summary = "Delete the files that a table no longer needs",
    .description = "Deletes data files that were replaced longer ago than the table's "
                   "delta.deletedFileRetentionDuration, those that a crash left uncommitted, and expired log entries. "
                   "Versions that need those files can no longer be read.",
    .examples = {{"landfs vacuum /srv/bronze/orders --dry-run", "List what would be deleted"}},
    .run = run_vacuum,
};
