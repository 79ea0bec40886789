#include "base/log.h"
#include "base/units.h"
#include "state/control/control.h"
#include "state/report/human.h"
#include "tools/adopt_list.h"
#include "tools/ask.h"
#include "tools/dry_run.h"
#include "tools/terminal.h"

#include <unistd.h>

static void put_summary(struct page *page, int64_t adopted, int64_t listed, int64_t uncommitted, bool dry_run) {
    if (page->style.json) {
        page_begin(page);
        page_bool(page, "dry_run", dry_run);
        page_number(page, "adopted", adopted);
        page_number(page, "listed", listed);
        page_number(page, "uncommitted", uncommitted);
        page_end(page);
        return;
    }
    if (uncommitted > 0)
        page_paragraph(page, 0,
                       "Not marked: %s INGESTED with no commit_time, which Auto Loader may not have finished. If their "
                       "rows are in the table, adopt again without the column commit_time before you load.",
                       human_count(uncommitted, "file").text);
    page_put(page, TONE_STRONG, "%s %s as loaded", dry_run ? "Would mark" : "Marked",
             human_count(adopted, "file").text);
    if (listed > adopted)
        page_put(page, TONE_PLAIN, "; %s more in the list are gone, ignored or marked already",
                 human_number(listed - adopted).text);
    page_line(page, TONE_PLAIN, ". `landfs load` or `landfs mount` loads the others.");
}

static int run_adopt(const struct invocation *call, struct error *err) {
    const char *from = call->flags[FLAG_FROM], *before = call->flags[FLAG_BEFORE];
    if (!from == !before)
        return error_set(err, ERR_SETTING,
                         "say which files are in the table already, with either --from CSV or --before TIME");
    int64_t limit = 0, uncommitted = 0;
    g_autoptr(GHashTable) paths = NULL;
    TRY(from ? adopt_list_read(from, call->operands[0], &paths, &uncommitted, err)
             : parse_time(before, NULL, &limit, err));
    TRY(verb_check_config(call->config, err));

    log_configure(LOG_LEVEL_OFF, false);
    terminal_catch_interrupts();
    struct control_setup setup = {
        .keeper = {KEEPER_LOAD, call->operands[0], call->operands[1], call->config, .on_request = true}};
    g_autoptr(Control) control = NULL;
    TRY(control_open(&setup, &control, err));
    control_start(control);
    AUTO_PAGE page = terminal_page(call);
    g_autofree char *user = command_user_name(geteuid());
    bool dry_run = call->flags[FLAG_DRY_RUN];
    struct request request = dry_run_request(&page);
    request.operator_name = user;
    request.dry_run = dry_run;
    request.report = dry_run ? request.report : NULL;
    int rc = keeper_adopt(control_keeper(control), paths, limit, &request, err);
    finish_control(control);
    if (rc >= 0)
        put_summary(&page, rc, paths ? (int64_t)g_hash_table_size(paths) : -1, uncommitted, dry_run);
    return terminal_finish(&page, rc == -ECANCELED ? error_set(err, rc, INTERRUPTED) : MIN(rc, EXIT_DONE), err);
}

const struct verb adopt_verb = {
    .name = "adopt",
    .operands = "SOURCE TABLE",
    .least_operands = 2,
    .most_operands = 2,
    .flags = TAKES_COMMON | TAKES(FLAG_FROM) | TAKES(FLAG_BEFORE) | TAKES(FLAG_DRY_RUN),
    .summary = "Mark files that another tool loaded as loaded",
    .description =
        "For taking over a table from Auto Loader. Stop its stream, save the result of SELECT * FROM "
        "cloud_files_state(...) as CSV, and adopt that. Files that the stream had found but not finished are left "
        "for landfs to load. The paths may start differently from SOURCE, as they do when a volume is mounted "
        "elsewhere.",
    .examples = {{"landfs adopt s3://lake/in s3://lake/bronze/orders --from state.csv", "Take over from Auto Loader"},
                 {"landfs adopt /data/in /data/bronze --before '2027-01-02 UTC' --dry-run",
                  "See which files are older than a cut-over"}},
    .run = run_adopt,
};
