#include "tools/help.h"

#include "tools/arguments.h"
#include "tools/terminal.h"

enum { SUMMARY_COLUMN = 26, FLAG_COLUMN = 26, WIDTH_OFF_A_TERMINAL = 100 };

static struct page help_page(const struct invocation *call) {
    struct page page = terminal_page(call);
    if (!page.style.width)
        page.style.width = WIDTH_OFF_A_TERMINAL;
    return page;
}

static void put_heading(struct page *page, const char *title) {
    page_newline(page);
    page_line(page, TONE_STRONG, "%s", title);
}

static void put_examples(struct page *page, const struct example *examples) {
    if (examples->command)
        put_heading(page, "Examples");
    for (const struct example *example = examples; example < examples + MAX_EXAMPLES && example->command; example++) {
        page_paragraph(page, 2, "%s", example->purpose);
        page_line(page, TONE_COMMAND, "    %s", example->command);
    }
}

static void put_overview(struct page *page) {
    static const struct example start[MAX_EXAMPLES] = {
        {"landfs mount /srv/landing /srv/bronze", "Load whatever is written into a directory from now on"},
        {"landfs status /srv/landing", "See how it is going, and what needs attention"},
        {"landfs why /srv/landing/orders/monday.csv", "Did this file load, and if not, why?"},
    };
    page_paragraph(page, 0, "landfs loads the files that land in a directory into Delta Lake tables, exactly once.");
    put_heading(page, "Verbs");
    for (const struct verb *const *verb = verb_table; *verb; verb++) {
        if (!(*verb)->summary)
            continue;
        page_put(page, TONE_COMMAND, "  %s", (*verb)->name);
        page_put(page, TONE_PLAIN, " %s ", (*verb)->operands);
        page_paragraph(page, SUMMARY_COLUMN, "%s", (*verb)->summary);
    }
    put_examples(page, start);
    put_heading(page, "Exit status");
    page_paragraph(page, 2,
                   "0 done, 1 error, 2 bad usage or setting, 3 done but files need attention, 4 timed out. "
                   "status, files and why only look, and give 0 whatever they report; status --check gives 3.");
    page_newline(page);
    page_paragraph(page, 0, "`landfs help VERB` describes a verb, and `landfs help options [WORD]` the options.");
}

static void put_verb(struct page *page, const struct verb *verb) {
    page_put(page, TONE_STRONG, "Usage: ");
    page_line(page, TONE_PLAIN, "landfs %s %s%s", verb->name, verb->flags ? "[FLAGS] " : "", verb->operands);
    page_newline(page);
    page_paragraph(page, 0, "%s.", verb->summary ? verb->summary : "For landfs's own use");
    g_auto(GStrv) paragraphs = g_strsplit(verb->description ? verb->description : "", "\n", -1);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        page_newline(page);
        page_paragraph(page, 0, "%s", *paragraph);
    }
    if (verb->flags)
        put_heading(page, "Flags");
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        const struct flag_row *row = &flag_table[flag];
        if (!(verb->flags & TAKES(flag)))
            continue;
        page_put(page, TONE_COMMAND, "  %s --%s", row->letter ? (char[]){'-', row->letter, ',', 0} : "   ", row->name);
        page_put(page, TONE_PLAIN, " %s", row->value ? row->value : "");
        page_paragraph(page, FLAG_COLUMN, "%s", row->help);
    }
    put_examples(page, verb->examples);
}

int help_print(const struct verb *verb, struct error *err) {
    AUTO_PAGE page = help_page(NULL);
    if (verb)
        put_verb(&page, verb);
    else
        put_overview(&page);
    return page_flush(&page, err);
}

static void put_option_json(struct page *page, const struct option_row *row, const char *topic) {
    g_auto(GStrv) names = g_strsplit(row->names, "|", -1);
    page_begin(page);
    page_string(page, "name", names[0]);
    page_open(page, "aliases", '[');
    for (char **alias = names + 1; *alias; alias++)
        page_string(page, NULL, *alias);
    page_close(page, ']');
    page_string(page, "topic", topic);
    page_string(page, "value", option_value_name(row));
    page_string(page, "default", row->fallback);
    page_string(page, "help", row->help);
    page_end(page);
}

static void put_option(struct page *page, const struct option_row *row) {
    g_autofree char *title = option_title(row);
    if (row->kind == OPTION_NEEDLESS || row->kind == OPTION_REFUSED) {
        page_paragraph(page, 2, "%s (%s)", title, option_value_name(row));
    } else {
        page_put(page, TONE_COMMAND, "  %s", title);
        page_put(page, TONE_PLAIN, " = %s", option_value_name(row));
        if (row->fallback)
            page_put(page, TONE_FAINT, "  (default: %s)", row->fallback);
        page_newline(page);
    }
    page_paragraph(page, 6, "%s", row->help);
}

/* Returns how many options mention the word. */
static size_t put_options(struct page *page, const char *word) {
    const char *topic = NULL, *topic_shown = NULL;
    size_t count = 0;
    for (const struct option_row *row = option_table; row < option_table + option_table_size; row++) {
        if (row->kind == OPTION_HEADING)
            topic = row->help;
        if (row->kind == OPTION_HEADING || (!strcasestr(row->names, word) && !strcasestr(row->help, word)))
            continue;
        count++;
        if (page->style.json) {
            put_option_json(page, row, topic);
            continue;
        }
        if (topic != topic_shown)
            put_heading(page, topic_shown = topic);
        put_option(page, row);
    }
    return count;
}

static int help_options(const struct invocation *call, struct error *err) {
    const char *word = call->operand_count > 1 ? call->operands[1] : "";
    AUTO_PAGE page = help_page(call);
    if (!page.style.json)
        page_paragraph(&page, 0,
                       "Set an option with -o NAME=VALUE, or in the INI file of -c. Names match in any letter case, "
                       "with or without `cloudFiles.`. Durations read 500ms, 2h or 14 days; sizes 64m or 10g.");
    if (put_options(&page, word) == 0)
        return error_set(err, ERR_SETTING, "no option mentions \"%s\"; `landfs help options` lists them all", word);
    return page_flush(&page, err);
}

static int run_help(const struct invocation *call, struct error *err) {
    const struct verb *verb = NULL;
    if (call->operand_count > 0 && g_str_equal(call->operands[0], "options"))
        return help_options(call, err);
    if (call->operand_count > 0)
        TRY(verb_find(call->operands[0], &verb, err));
    return help_print(verb, err);
}

const struct verb help_verb = {
    .name = "help",
    .operands = "[VERB|options]",
    .most_operands = 2,
    .flags = TAKES(FLAG_JSON),
    .summary = "Describe a verb, or the options",
    .examples = {{"landfs help options marker", "List the options that mention a word"}},
    .run = run_help,
};
