#include "tools/mount_banner.h"

#include "base/log.h"
#include "base/path.h"
#include "fs/mounts.h"
#include "state/report/human.h"
#include "state/routing/routing.h"
#include "tools/terminal.h"

#include <fcntl.h>
#include <unistd.h>

enum { LISTING_PATIENCE = 300000, LISTING_STEP = 2000, LABEL_WIDTH = 12 };

void banner_free(struct banner *banner) {
    g_free(banner->directory);
    g_free(banner->bronze);
    g_free(banner->working_directory);
    g_free(banner->log);
    g_clear_pointer(&banner->insiders, g_array_unref);
}

/* A large directory goes on being listed behind the mount. */
static struct keeper_status await_listing(struct keeper *keeper) {
    struct keeper_status status;
    int64_t deadline = g_get_monotonic_time() + LISTING_PATIENCE;
    for (keeper_status(keeper, &status); status.listing && g_get_monotonic_time() < deadline;
         keeper_status(keeper, &status))
        g_usleep(LISTING_STEP);
    return status;
}

static void label(struct page *page, const char *text) {
    page_put(page, TONE_FAINT, "  %-*s", LABEL_WIDTH - 2, text);
}

static void print_route(struct page *page, bool first, const char *files, const char *bronze, const char *table) {
    bool elsewhere = is_url(table) || *table == '/' || *table == '.';
    label(page, first ? "Tables" : "");
    page_line(page, TONE_PLAIN, "%s -> %s%s%s", files, elsewhere ? "" : bronze, elsewhere ? "" : "/", table);
}

static void print_routes(struct page *page, const struct routing *routing) {
    const char *bronze = routing->setup.destination, *only = routing->config->common->table;
    size_t printed = 0;
    for (const struct route *route = routing->routes; route < routing->routes + routing->route_count; route++) {
        const struct options *options = route->options;
        const char *table = options->table ? options->table : *route->section ? route->section : "FOLDER";
        g_autofree char *folder = g_strconcat(route->section, "/**", NULL);
        if (options->path || (*route->section && (!only || !g_str_equal(table, only))))
            print_route(page, printed++ == 0, options->path ? options->path : folder, bronze, table);
    }
    if (routing->selective) {
        label(page, "");
        page_line(page, TONE_PLAIN, "other files are ignored");
    } else if (only) {
        print_route(page, printed == 0, printed ? "other files" : "every file", bronze, only);
    } else {
        print_route(page, printed == 0, "FOLDER/**", bronze, "FOLDER");
        print_route(page, false, "files at the top", bronze, "default");
    }
}

static char *describe_cleaning(const struct route *route) {
    if (route->options->clean_source == CLEAN_SOURCE_OFF)
        return g_strdup("off: loaded files stay (cleanSource)");
    g_autofree char *when = route->retention
                                ? g_strconcat(human_duration(route->retention).text, " after it is loaded", NULL)
                                : g_strdup("as soon as it is loaded");
    return route->archive ? g_strconcat("each file moves to ", route->archive, " ", when, NULL)
                          : g_strconcat("each file is deleted ", when, NULL);
}

static void print_cleaning(struct page *page, const struct routing *routing) {
    g_autofree char *common = describe_cleaning(routing_section(routing, ""));
    label(page, "Clean-up");
    page_line(page, TONE_PLAIN, "%s", common);
    for (const struct route *route = routing->routes; route < routing->routes + routing->route_count; route++) {
        g_autofree char *own = describe_cleaning(route);
        if (g_str_equal(own, common))
            continue;
        label(page, "");
        page_line(page, TONE_PLAIN, "[%s] %s", route->section, own);
    }
}

static void print_text(struct page *page, const struct banner *banner, const struct routing *routing,
                       struct keeper *keeper, const struct keeper_status *status) {
    page_line(page, TONE_STRONG, "Mounted %s%s", banner->directory,
              banner->cleared_stale ? ", in place of a dead mount" : "");
    print_routes(page, routing);
    label(page, "Found");
    page_line(page, TONE_PLAIN, "%s%s", human_count(status->listed_files, "file").text,
              status->listing ? " so far; the listing goes on" : "");
    print_cleaning(page, routing);
    label(page, "State");
    page_line(page, TONE_PLAIN, "%s/.state (not listed: enter it by name)", banner->directory);
    if (banner->log) {
        label(page, "Log");
        page_line(page, TONE_PLAIN, "%s", banner->log);
    }
    if (faccessat(keeper_source_fd(keeper), ".state", F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        page_line(page, TONE_WARNING,
                  "The directory has a .state of its own, which is out of reach until you unmount.");
    if (banner->insiders->len > 0) {
        g_autofree char *names = mounts_name_insiders(banner->insiders);
        page_line(page, TONE_WARNING, "Already inside the directory: %s.", names);
        page_paragraph(page, 0,
                       "They bypass the mount until they enter it again (cd \"$PWD\") or restart, so only a listing "
                       "finds their files.");
    }
}

static void print_json(struct page *page, const struct banner *banner, const struct routing *routing,
                       const struct keeper_status *status) {
    g_autofree char *state = g_build_filename(banner->directory, ".state", NULL);
    g_autofree char *cleaning = describe_cleaning(routing_section(routing, ""));
    page_begin(page);
    page_string(page, "directory", banner->directory);
    page_string(page, "bronze", banner->bronze);
    page_number(page, "pid", getppid());
    page_number(page, "files_found", status->listed_files);
    page_bool(page, "listing", status->listing);
    page_string(page, "clean_up", cleaning);
    page_string(page, "state", state);
    page_string(page, "log", banner->log);
    page_bool(page, "cleared_stale_mount", banner->cleared_stale);
    page_open(page, "inside", '[');
    for (unsigned i = 0; i < banner->insiders->len; i++) {
        const struct insider *insider = &g_array_index(banner->insiders, struct insider, i);
        page_open(page, NULL, '{');
        page_number(page, "pid", insider->process);
        page_string(page, "program", insider->program);
        page_close(page, '}');
    }
    page_close(page, ']');
    page_end(page);
}

static int print(const struct banner *banner, const struct invocation *call, struct keeper *keeper, struct error *err) {
    struct routing_setup setup = {
        .source = banner->directory, .destination = banner->bronze, .working_directory = banner->working_directory};
    struct routing *routing;
    TRY(routing_compile(&setup, call->config, &routing, err));
    struct keeper_status status = await_listing(keeper);
    AUTO_PAGE page = terminal_page(call);
    if (page.style.json)
        print_json(&page, banner, routing, &status);
    else
        print_text(&page, banner, routing, keeper, &status);
    routing_free(routing);
    return terminal_finish(&page, 0, err);
}

void banner_print(const struct banner *banner, const struct invocation *call, struct keeper *keeper) {
    struct error err;
    if (print(banner, call, keeper, &err) < 0)
        log_line(LOG_LEVEL_PROBLEM, "mount", "%s", err.message);
}
