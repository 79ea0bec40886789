#include "ingest/load/preview.h"

#include "state/report/human.h"
#include "state/routing/routing.h"
#include "tools/rows.h"
#include "tools/terminal.h"

#include <stdio.h>

struct preview {
    struct row_printer printer;
    bool schema_only;
    int64_t rows;
    bool attention;
};

static int take_schema(void *context, const struct field *schema, struct error *err) {
    (void)err;
    ((struct preview *)context)->printer.schema = field_copy(schema);
    return 0;
}

static void put_counts(struct page *page, const struct outcome *outcome) {
    page_put(page, TONE_PLAIN, "%s", human_count(outcome->rows, "row").text);
    if (outcome->rescued_rows)
        page_put(page, TONE_WARNING, ", %s with rescued values", human_number(outcome->rescued_rows).text);
    if (outcome->rescued_rows && outcome->rescued_columns)
        page_put(page, TONE_WARNING, " (%s)", outcome->rescued_columns);
    if (outcome->corrupt_rows)
        page_put(page, TONE_WARNING, ", %s corrupt", human_number(outcome->corrupt_rows).text);
    if (outcome->dropped_rows)
        page_put(page, TONE_WARNING, ", %s dropped", human_number(outcome->dropped_rows).text);
    if (outcome->dialect)
        page_put(page, TONE_PLAIN, ", read as %s", outcome->dialect);
    page_newline(page);
    for (size_t i = 0; i < outcome->expectation_count; i++)
        page_paragraph(page, 2, "expect.%s: %s passed, %s failed", outcome->expectations[i].name,
                       human_number(outcome->expectations[i].passed).text,
                       human_number(outcome->expectations[i].failed).text);
    if (outcome->reason)
        page_paragraph(page, 2, "%s", outcome->reason);
}

static int take_file(void *context, const struct outcome *outcome, struct error *err) {
    (void)err;
    struct preview *preview = context;
    const char *fate = outcome->kind == OUTCOME_INCOMPLETE ? "incomplete"
                       : outcome->kind == OUTCOME_IGNORED  ? "ignored"
                       : outcome->kind >= OUTCOME_FAILED   ? "failed"
                                                           : NULL;
    preview->attention |= fate != NULL;
    preview->rows += fate ? 0 : outcome->rows;
    /* With --json, standard output holds only rows. */
    AUTO_PAGE aside = {0};
    struct page *page = preview->printer.page->style.json ? &aside : preview->printer.page;
    page_put(page, TONE_STRONG, "%s: ", outcome->path);
    if (fate) {
        page_put(page, TONE_BAD, "%s: ", fate);
        page_paragraph(page, 2, "%s", outcome->reason ? outcome->reason : "it changed while it was read");
    } else {
        put_counts(page, outcome);
    }
    if (fate)
        fputs(buf_text(&aside.text), stderr);
    return 0;
}

static void take_alternatives(void *context, const char *runner_up, const char *suggestion) {
    struct page *page = ((struct preview *)context)->printer.page;
    if (runner_up && !page->style.json)
        page_paragraph(page, 2, "The choice was close. For the runner-up, set %s.", runner_up);
    if (suggestion && !page->style.json)
        page_paragraph(page, 2, "For a row for each item of its array, set %s.", suggestion);
}

static int take_rows(void *context, const struct column *rows, struct error *err) {
    struct preview *preview = context;
    return preview->schema_only ? 1 : row_printer_add(&preview->printer, rows, err);
}

static void put_data_columns(struct page *page, const struct field *schema) {
    g_autoptr(Field) data = field_new("", schema->type);
    for (size_t i = 0; i < schema->child_count; i++)
        if (!is_own_column(schema->children[i]))
            field_add(data, field_copy(schema->children[i]));
    print_schema(page, data);
}

static void put_result(struct preview *preview) {
    struct page *page = preview->printer.page;
    bool for_a_person = !page->style.json;
    if (!preview->printer.schema || (preview->attention && preview->rows == 0))
        return;
    if (for_a_person)
        page_newline(page);
    if (preview->schema_only)
        print_schema(page, preview->printer.schema);
    else if (for_a_person)
        put_data_columns(page, preview->printer.schema);
    if (!for_a_person || preview->printer.printed == 0)
        return;
    page_newline(page);
    row_printer_finish(&preview->printer);
    if (preview->printer.more)
        page_line(page, TONE_FAINT, "The first %s of %s; -n shows more.", human_number(preview->printer.printed).text,
                  human_count(preview->rows, "row").text);
}

/* The first section whose `path` matches an end of the file's path: the source may be anywhere above it. */
static const struct route *route_for(const struct routing *routing, const char *file) {
    AUTO_ARENA arena = {0};
    g_autofree char *path = g_canonicalize_filename(file, NULL);
    const struct route *route = NULL;
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        const struct route *owner = routing_decide(routing, slash + 1, &arena).route;
        if (!route || (owner < route && *owner->section))
            route = owner;
    }
    return route;
}

static int choose_options(const struct invocation *call, struct page *page, const struct options **options,
                          struct error *err) {
    *options = call->config->common;
    if (call->config->section_count == 0)
        return 0;
    struct routing *routing;
    TRY(routing_compile(&(struct routing_setup){"/nowhere/source", "/nowhere/bronze", "/", false}, call->config,
                        &routing, err));
    const struct route *route = route_for(routing, call->operands[0]);
    int rc = 0;
    for (size_t i = 1; i < call->operand_count && rc == 0; i++)
        if (route_for(routing, call->operands[i]) != route)
            rc = error_set(err, ERR_SETTING,
                           "%s and %s belong to different sections of the configuration; preview them apart",
                           call->operands[0], call->operands[i]);
    *options = route->options;
    if (rc == 0 && !page->style.json && *route->section)
        page_line(page, TONE_FAINT, "With the options of [%s].", route->section);
    else if (rc == 0 && !page->style.json)
        page_line(page, TONE_WARNING, "No section's path matches; with the common options.");
    routing_free(routing);
    return rc;
}

static int run_preview(const struct invocation *call, struct error *err) {
    TRY(verb_check_config(call->config, err));
    AUTO_PAGE page = terminal_page(call);
    const struct options *options;
    TRY(choose_options(call, &page, &options, err));
    struct preview preview = {.schema_only = call->flags[FLAG_SCHEMA]};
    struct preview_visitor visitor = {&preview, take_schema, take_file, take_rows, take_alternatives};
    int rc = row_printer_init(&preview.printer, call, &page, err);
    if (rc == 0)
        rc = preview_files((const char *const *)call->operands, call->operand_count, options, &visitor, err);
    if (rc >= 0)
        put_result(&preview);
    row_printer_free(&preview.printer);
    return terminal_finish(&page, rc < 0 ? rc : preview.attention ? EXIT_ATTENTION : EXIT_DONE, err);
}

const struct verb preview_verb = {
    .name = "preview",
    .operands = "FILE...",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .flags = TAKES_SETTINGS | TAKES(FLAG_JSON) | TAKES(FLAG_ROWS) | TAKES(FLAG_SCHEMA),
    .summary = "Show what loading some files would give",
    .description = "Reads the files as a load into a new table would, and prints how each was read, the schema and the "
                   "first rows. It changes nothing, so it is the place to try options. With --json it prints only the "
                   "rows, and all of them unless -n is given.",
    .examples = {{"landfs preview export.csv", "See the separator, header and columns that landfs detects"},
                 {"landfs preview export.csv -o encoding=windows-1252 -o inferColumnTypes=true", "Try options"},
                 {"landfs preview report.xlsx --json | jq .amount", "Turn any format into JSON lines"}},
    .run = run_preview,
};
