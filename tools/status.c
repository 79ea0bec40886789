#include "base/io.h"
#include "fs/mounts.h"
#include "state/report/human.h"
#include "state/report/panel.h"
#include "tools/ask.h"
#include "tools/table.h"
#include "tools/terminal.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WATCH_STEPS = 20, WATCH_STEP = 100000, CHECK_PATIENCE = 1800 * G_TIME_SPAN_MILLISECOND };

static void put_source_json(struct page *page, const struct delta_source *source) {
    page_begin(page);
    page_string(page, "source", source->name);
    page_string(page, "source_id", source->id);
    page_time(page, "commit_time", source->commit_time);
    page_number(page, "table_version", source->version);
    page_number(page, "files", source->deliveries);
    page_number(page, "rows", source->rows);
    page_end(page);
}

static void put_sources(struct page *page, const struct delta_source *sources, size_t count) {
    g_autoptr(Panel) panel = panel_new(page);
    panel_column(panel, "SOURCE", PANEL_TEXT);
    panel_column(panel, "LAST COMMIT", PANEL_WHOLE);
    panel_column(panel, "VERSION", PANEL_NUMBER);
    panel_column(panel, "FILES", PANEL_NUMBER);
    panel_column(panel, "ROWS", PANEL_NUMBER);
    for (const struct delta_source *source = sources; source < sources + count; source++) {
        panel_cell(panel, TONE_PLAIN, source->name ? source->name : source->id);
        panel_cell(panel, TONE_PLAIN, human_age(source->commit_time).text);
        panel_cell(panel, TONE_PLAIN, source->version < 0 ? "?" : human_number(source->version).text);
        panel_cell(panel, TONE_PLAIN, human_number(source->deliveries).text);
        panel_cell(panel, TONE_PLAIN, human_number(source->rows).text);
    }
    panel_print(panel);
}

static int put_table_status(const struct invocation *call, struct delta_table *table, struct page *page,
                            struct error *err) {
    if (call->flags[FLAG_BY_DAY] || call->flags[FLAG_CHECK])
        return error_set(err, ERR_SETTING, "%s is a table; --by-day and --check need the directory that feeds it",
                         call->operands[0]);
    AUTO_ARENA arena = {0};
    struct delta_totals totals;
    struct delta_source *sources;
    size_t count;
    TRY(delta_totals(table, &totals, &arena, err));
    TRY(delta_sources(table, &sources, &count, &arena, err));
    if (page->style.json) {
        for (size_t i = 0; i < count; i++)
            put_source_json(page, &sources[i]);
        return 0;
    }
    page_line(page, TONE_STRONG, "%s", call->operands[0]);
    page_paragraph(page, 0, "Version %s, committed %s: %s in %s (%s).", human_number(totals.version).text,
                   human_age(totals.commit_time).text, totals.rows < 0 ? "rows" : human_count(totals.rows, "row").text,
                   human_count(totals.files, "data file").text, human_size(totals.bytes).text);
    page_newline(page);
    if (count == 0)
        page_line(page, TONE_PLAIN, "landfs has never loaded into it.");
    else
        put_sources(page, sources, count);
    return 0;
}

static int put_status(const struct invocation *call, struct page *page, struct error *err) {
    AUTO_SITE site = {0};
    int rc = find_source(call, &site, err);
    if (rc == -ENOENT || rc == ERR_SETTING) {
        g_autoptr(DeltaTable) table = NULL;
        struct error table_error;
        int table_rc = table_open(call->operands[0], call->config->common, &table, &table_error);
        if (table_rc == 0)
            return put_table_status(call, table, page, err);
        if (table_rc == -ENOENT && rc == -ENOENT && g_file_test(call->operands[0], G_FILE_TEST_IS_DIR))
            return error_set(err, rc, "%s. For a folder of tables, use `landfs show`", err->message);
        if (table_rc != -ENOENT)
            return error_set(err, table_rc, "%s", table_error.message);
    }
    TRY(rc);
    struct command command = {.kind = call->flags[FLAG_CHECK]    ? COMMAND_HEALTH
                                      : call->flags[FLAG_BY_DAY] ? COMMAND_BY_DAY
                                                                 : COMMAND_STATUS,
                              .filter.table = call->flags[FLAG_TABLE]};
    return ask(call, &site, command, page, err);
}

static int watch_status(const struct invocation *call, struct error *err) {
    terminal_catch_interrupts();
    for (bool first = true; !terminal_interrupted(); first = false) {
        AUTO_PAGE page = terminal_page(call);
        if (page.style.width && !page.style.json)
            buf_append_text(&page.text, "\033[H\033[2J");
        else if (!first && !page.style.json)
            page_newline(&page);
        int rc = put_status(call, &page, err);
        if (rc < 0 && first)
            return rc;
        if (rc < 0) /* it may be restarting */
            command_put_step(&page, NULL, NULL, err->message);
        TRY(page_flush(&page, err));
        for (int step = 0; step < WATCH_STEPS && !terminal_interrupted(); step++)
            g_usleep(WATCH_STEP);
    }
    return EXIT_DONE;
}

static int finish_status(const struct invocation *call, struct page *page, struct error *err) {
    int rc = put_status(call, page, err);
    return terminal_finish(page, rc <= 0 ? rc : call->flags[FLAG_CHECK] ? EXIT_ATTENTION : EXIT_DONE, err);
}

static void put_silence(struct page *page, const char *source, int64_t patience) {
    g_autofree char *message =
        g_strdup_printf("its keeper has not answered for %g s; one that stays silent is replaced",
                        (double)patience / G_TIME_SPAN_SECOND);
    if (!page->style.json) {
        page_put(page, TONE_BAD, "1 problem");
        page_line(page, TONE_PLAIN, ": silent: %s: %s", source, message);
        return;
    }
    page_begin(page);
    page_string(page, "source", source);
    page_number(page, "problem_count", 1);
    page_open(page, "problems", '[');
    page_open(page, NULL, '{');
    page_string(page, "kind", "silent");
    page_string(page, "message", message);
    page_close(page, '}');
    page_close(page, ']');
    page_end(page);
}

static int relay(int from, int to, const char *name, struct error *err) {
    AUTO_BUF text = {0};
    lseek(from, 0, SEEK_SET);
    TRY(io_read_all(from, SIZE_MAX / 2, &text, name, err));
    return io_write_all(to, buf_span(&text), name, err);
}

/* Returns in both processes. A call that a hung keeper has taken cannot be ended, so a child makes the calls, and holds
 * none of the caller's pipes. */
static int check_in_time(const struct invocation *call, struct page *page, int64_t patience, struct error *err) {
    AUTO_FD out = memfd_create("output", MFD_CLOEXEC);
    AUTO_FD complaints = memfd_create("errors", MFD_CLOEXEC);
    pid_t child = out < 0 || complaints < 0 ? -1 : fork();
    if (child == 0) {
        dup2(out, STDOUT_FILENO);
        dup2(complaints, STDERR_FILENO);
        return finish_status(call, page, err);
    }
    AUTO_FD process = child < 0 ? -1 : (int)syscall(SYS_pidfd_open, child, 0);
    if (process < 0)
        return error_errno(err, "cannot start the check");
    int status = 0, milliseconds = (int)MIN(patience / G_TIME_SPAN_MILLISECOND, INT_MAX);
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, milliseconds)) <= 0) {
        kill(child, SIGKILL);
        put_silence(page, call->operands[0], patience);
        return terminal_finish(page, EXIT_ATTENTION, err);
    }
    waitpid(child, &status, 0);
    TRY(relay(out, STDOUT_FILENO, "standard output", err));
    TRY(relay(complaints, STDERR_FILENO, "standard error", err));
    return WIFEXITED(status) ? WEXITSTATUS(status) : error_set(err, -EIO, "the check was killed");
}

static bool is_mount(const char *directory) {
    g_autofree char *path = NULL;
    struct error ignored;
    return mounts_resolve(directory, &path, &ignored) == 0 && mounts_find(path);
}

static int run_status(const struct invocation *call, struct error *err) {
    if (call->flags[FLAG_TABLE] && !call->flags[FLAG_BY_DAY])
        return error_set(err, ERR_SETTING, "--table goes with --by-day");
    if (call->flags[FLAG_TIMEOUT] && !call->flags[FLAG_CHECK])
        return error_set(err, ERR_SETTING, "--timeout goes with --check");
    if (call->flags[FLAG_WATCH])
        return watch_status(call, err);
    int64_t patience;
    TRY(verb_timeout(call, &patience, err));
    AUTO_PAGE page = terminal_page(call);
    if (call->flags[FLAG_CHECK] && (patience >= 0 || is_mount(call->operands[0])))
        return check_in_time(call, &page, patience < 0 ? CHECK_PATIENCE : patience, err);
    return finish_status(call, &page, err);
}

const struct verb status_verb = {
    .name = "status",
    .operands = "DIR|TABLE",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES_COMMON | TAKES(FLAG_WATCH) | TAKES(FLAG_BY_DAY) | TAKES(FLAG_TABLE) | TAKES(FLAG_CHECK) |
             TAKES(FLAG_TIMEOUT),
    .summary = "Show what needs attention, the backlog and the lag",
    .description =
        "Problems come first, each with the command that mends it. DIR is a mount, running or stopped, or the "
        "SOURCE of a load. Given a TABLE, it shows the last commit of each source that feeds it.\n"
        "On a mount, --check answers within two seconds, or within --timeout: a keeper that is silent for so long is a "
        "problem.",
    .examples = {{"landfs status /srv/landing", "Start here when something seems wrong"},
                 {"landfs status /srv/landing --by-day", "Was there less, or more, than usual?"},
                 {"landfs status /srv/landing --check", "Probe from a monitor"},
                 {"landfs status s3://lake/bronze/orders", "Which host has stopped sending?"}},
    .run = run_status,
};
