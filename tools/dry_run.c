#include "tools/dry_run.h"

#include "base/log.h"
#include "state/control/command.h"
#include "state/report/human.h"
#include "tools/terminal.h"

static void put_step(void *page, const char *id, const char *path, const char *text) {
    command_put_step(page, id, path, text);
    struct error err;
    G_GNUC_UNUSED int rc = page_spill(page, &err); /* the summary meets the same error */
}

static bool goes_on(G_GNUC_UNUSED void *page, G_GNUC_UNUSED const struct keeper_status *status) {
    return !terminal_interrupted();
}

struct request dry_run_request(struct page *page) {
    return (struct request){.dry_run = true, .report = put_step, .progress = goes_on, .context = page};
}

static void put_summary(struct page *page, const struct rehearsal *plan) {
    if (page->style.json) {
        page_begin(page);
        page_bool(page, "dry_run", true);
        page_number(page, "to_read", plan->read);
        page_number(page, "bytes", plan->bytes);
        page_number(page, "to_check", plan->compared);
        page_number(page, "to_clean_up", plan->cleaned);
        page_number(page, "held", plan->held);
        page_number(page, "ignored", plan->ignored);
        page_end(page);
        return;
    }
    page_put(page, TONE_STRONG, "Would read %s", human_count(plan->read, "file").text);
    page_line(page, TONE_PLAIN, " (%s), check %s and clean up %s; %s held back, %s ignored.",
              human_size(plan->bytes).text, human_number(plan->compared).text, human_number(plan->cleaned).text,
              human_number(plan->held).text, human_number(plan->ignored).text);
    if (plan->read)
        page_line(page, TONE_FAINT,
                  "No file was read, so some may yet fail or be of no known format: `landfs preview FILE` tells.");
    command_put_dry_run(page);
}

int dry_run_source(const struct invocation *call, enum keeper_role role, struct error *err) {
    log_configure(LOG_LEVEL_OFF, false);
    terminal_catch_interrupts();
    struct keeper_setup setup = {role,         call->operands[0],  call->operands[1],
                                 call->config, .on_request = true, .dry_run = true};
    struct keeper *keeper;
    TRY(keeper_open(&setup, &keeper, err));
    keeper_start(keeper);
    AUTO_PAGE page = terminal_page(call);
    struct request request = dry_run_request(&page);
    struct rehearsal plan;
    int rc = keeper_rehearse(keeper, &request, &plan, err);
    keeper_close(keeper);
    if (rc == 0)
        put_summary(&page, &plan);
    return terminal_finish(&page, rc < 0 ? rc : EXIT_DONE, err);
}
