#include "state/report/advice.h"

#include "state/control/settings.h"
#include "state/ledger/schema.h"
#include "state/report/human.h"

#include <stdarg.h>

static void add_word(struct buf *command, const char *word) {
    buf_append_byte(command, ' ');
    human_shell_word(command, word);
}

static const char *end_command(struct report *report, struct buf *command) {
    if (report->origin.state_stated) {
        add_word(command, "--state");
        add_word(command, report->origin.state_directory);
    }
    return arena_strdup(&report->arena, buf_text(command));
}

static const char *finish_command(struct report *report, struct buf *command, va_list words) {
    for (const char *word; (word = va_arg(words, const char *));)
        add_word(command, word);
    return end_command(report, command);
}

const char *command_on_source(struct report *report, const char *verb, ...) {
    AUTO_BUF command = {0};
    buf_printf(&command, "landfs %s", verb);
    add_word(&command, report->source);
    va_list words;
    va_start(words, verb);
    const char *text = finish_command(report, &command, words);
    va_end(words);
    return text;
}

static void begin_on_file(struct report *report, const char *verb, const struct shown *shown, struct buf *command) {
    buf_printf(command, "landfs %s", verb);
    add_word(command, shown->is_latest ? report_printf(report, "%s/%s", report->source, shown->path)
                                       : report_printf(report, "@%s", shown->id));
    if (!shown->is_latest && !report->origin.state_stated) {
        add_word(command, "--source");
        add_word(command, report->source);
    }
}

const char *command_on_file(struct report *report, const char *verb, const struct shown *shown, ...) {
    AUTO_BUF command = {0};
    begin_on_file(report, verb, shown, &command);
    va_list words;
    va_start(words, shown);
    const char *text = finish_command(report, &command, words);
    va_end(words);
    return text;
}

const char *command_to_start(struct report *report) {
    AUTO_BUF command = {0};
    buf_printf(&command, "landfs %s", report->is_mount ? "mount" : "load");
    add_word(&command, report->source);
    add_word(&command, report->destination);
    g_auto(GStrv) flags = settings_as_flags(report->origin.state_directory);
    for (char **flag = flags; *flag; flag++)
        add_word(&command, *flag);
    return arena_strdup(&report->arena, buf_text(&command));
}

void advice_add(struct advice *advice, const char *purpose, const char *command) {
    g_assert(advice->count < MOST_STEPS);
    advice->steps[advice->count++] = (struct advice_step){purpose, command};
}

/* Adds what a reason proposes, as NAME=VALUE or as "set `NAME` ... such as VALUE", with any settings that "and" joins
 * to it. False unless `retry` could be given those. Text in double quotes is the file's own, unless it is a value. */
static bool add_proposed_settings(const char *reason, struct buf *command) {
    g_autoptr(GRegex) proposal = g_regex_new(
        "\"[^\"]*\"(*SKIP)(*FAIL)|(?:\\b(?:set|with|try)|\\G(?!^) and) (?|`([\\w.]+)=([^`]*)`|([\\w.]+)=\"([^\"]+)\""
        "|([\\w.]+)=([^\\s`]+?)(?=[,;.]?(?:\\s|$))|`([\\w.]+)`[^`\";]* such as ([\\w-]+))",
        G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    bool is_proposed = reason && g_regex_match(proposal, reason, 0, &match);
    for (bool goes_on = is_proposed; goes_on;) {
        g_autofree char *setting = g_match_info_expand_references(match, "\\1=\\2", NULL);
        is_proposed &= setting_suits_a_delivery(setting);
        add_word(command, "-o");
        add_word(command, setting);
        int start;
        goes_on =
            g_match_info_next(match, NULL) && g_match_info_fetch_pos(match, 0, &start, NULL) && reason[start] == ' ';
    }
    return is_proposed;
}

/* Those that it was read with. */
static void add_reading_options(struct report *report, const struct shown *shown, struct buf *command) {
    const char *described =
        report_text(report, "SELECT options FROM feed JOIN delivery USING(feed) WHERE number = ?", "i", shown->number);
    g_auto(GStrv) lines = g_strsplit(described ? described : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autoptr(GString) setting = g_string_new(*line);
        g_string_replace(setting, " = ", "=", 1);
        if (setting_suits_a_delivery(setting->str)) {
            add_word(command, "-o");
            add_word(command, setting->str);
        }
    }
}

static void advise_preview(struct report *report, const struct shown *shown, struct advice *advice) {
    bool in_place = !shown->archive_mode && shown->is_latest && !shown->is_spooled;
    if (!in_place && (!shown->move_location || shown->container > 0))
        return;
    AUTO_BUF command = {0};
    buf_append_text(&command, "landfs preview");
    add_word(&command, in_place ? report_printf(report, "%s/%s", report->source, shown->path) : shown->move_location);
    add_reading_options(report, shown, &command);
    advice_add(advice, "see how it reads, adding -o to try options", arena_strdup(&report->arena, buf_text(&command)));
}

static void advise_on_failed(struct report *report, const struct shown *shown, struct advice *advice) {
    AUTO_BUF retry = {0};
    begin_on_file(report, "retry", shown, &retry);
    bool names_release = shown->reason && strstr(shown->reason, "`landfs release`");
    if (names_release)
        advice_add(advice, "load it all the same", command_on_file(report, "release", shown, NULL));
    if (add_proposed_settings(shown->reason, &retry))
        advice_add(advice, "try that, for this file only", end_command(report, &retry));
    else if (names_release)
        return;
    else if (shown->reason && strstr(shown->reason, "reload"))
        advice_add(advice, "load it whole, in place of its rows", command_on_file(report, "reload", shown, NULL));
    else
        advice_add(advice, "try again, adding -o to read it another way",
                   command_on_file(report, "retry", shown, NULL));
}

void advise_on(struct report *report, const struct shown *shown, struct advice *advice) {
    bool would_restore_rows = (shown->state == STATE_FAILED || shown->stage == STAGE_DISMISSED) && shown->reason &&
                              strstr(shown->reason, "--restore-deleted");
    if (shown->stage == STAGE_UNDECIDED) {
        advice_add(advice, "if it corrects the old rows, replace them", command_on_file(report, "reload", shown, NULL));
        advice_add(advice, "if its rows are new, add them", command_on_file(report, "release", shown, NULL));
    } else if (would_restore_rows) {
        advice_add(advice, "only if that change to the table is to be undone",
                   command_on_file(report, "reload", shown, "--restore-deleted", NULL));
    } else if (shown->state == STATE_FAILED) {
        advise_on_failed(report, shown, advice);
    } else if (shown->state == STATE_INCOMPLETE) {
        advice_add(advice, "if it is not going to be sent again, load it as it is",
                   command_on_file(report, "release", shown, NULL));
    } else if (shown_needs_attention(shown)) {
        advice_add(advice, "load it without its marker", command_on_file(report, "release", shown, NULL));
    } else if (shown->stage == STAGE_NO_FORMAT && shown->table) {
        advice_add(advice, "load it as CSV, or name another format",
                   command_on_file(report, "retry", shown, "-o", "format=csv", NULL));
    } else if (shown->state == STATE_IGNORED) {
        advice_add(advice, "load it all the same", command_on_file(report, "release", shown, NULL));
    } else if (shown->stage == STAGE_LOADED) {
        advise_preview(report, shown, advice);
        if (!shown->archive_mode || shown->move_location)
            advice_add(advice, "if it was misread, replace its rows, adding -o",
                       command_on_file(report, "reload", shown, NULL));
    }
    if (shown_needs_attention(shown))
        advice_add(advice, "give up on it", command_on_file(report, "dismiss", shown, NULL));
}

void advice_put(struct page *page, int indent, const struct advice *advice) {
    for (const struct advice_step *step = advice->steps; step < advice->steps + advice->count; step++) {
        int width = indent + text_width(span_of(step->command)) + (int)strlen(step->purpose) + 4;
        bool fits = !page->style.width || width <= page->style.width;
        if (!fits)
            page_line(page, TONE_FAINT, "%*s# %s", indent, "", step->purpose);
        page_put(page, TONE_COMMAND, "%*s%s", indent, "", step->command);
        if (fits)
            page_put(page, TONE_FAINT, "  # %s", step->purpose);
        page_newline(page);
    }
}

void advice_put_json(struct page *page, const struct advice *advice) {
    page_open(page, "next", '[');
    for (const struct advice_step *step = advice->steps; step < advice->steps + advice->count; step++) {
        page_open(page, NULL, '{');
        page_string(page, "command", step->command);
        page_string(page, "purpose", step->purpose);
        page_close(page, '}');
    }
    page_close(page, ']');
}
