#include "packaging/generate/generate.h"
#include "tools/verb.h"

#include <stdio.h>

/* One line of roff text: `code` is bold, and a line break starts a paragraph. */
static void put_text(const char *text) {
    bool bold = false;
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '`')
            fputs((bold = !bold) ? "\\fB" : "\\fR", stdout);
        else if (*text == '\n')
            fputs("\n.PP\n\\&", stdout);
        else if (strchr("\\-'", *text))
            fputs(*text == '\\' ? "\\e" : *text == '-' ? "\\-" : "\\(aq", stdout);
        else if (*text == '|')
            fputs("|\\:", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

/* Takes `term`. */
static void put_entry(char *term, const char *text) {
    puts(".TP");
    put_text(term);
    put_text(text);
    g_free(term);
}

static void put_head(const char *name, int section, const char *summary) {
    printf(".TH %s %d \"\" \"landfs " LANDFS_VERSION "\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n", name, section, name,
           summary);
}

static void put_verb(const struct verb *verb) {
    printf(".SS \"landfs %s %s\"\n", verb->name, verb->operands);
    g_autofree char *text = g_strconcat(verb->summary, verb->description ? ".\n" : ".", verb->description, NULL);
    put_text(text);
    AUTO_BUF flags = {0};
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        if (verb->flags & TAKES(flag))
            buf_printf(&flags, "%s`--%s`", flags.len ? ", " : "Flags: ", flag_table[flag].name);
    if (flags.len) {
        puts(".PP");
        put_text(buf_text(&flags));
    }
    for (size_t i = 0; i < MAX_EXAMPLES && verb->examples[i].command; i++)
        put_entry(g_strdup_printf("`%s`", verb->examples[i].command), verb->examples[i].purpose);
}

void generate_command_page(void) {
    put_head("landfs", 1, "load the files that land in a directory into Delta Lake tables, exactly once");
    puts(".SH SYNOPSIS");
    put_text("`landfs` VERB [FLAGS] OPERANDS");
    puts(".SH DESCRIPTION");
    put_text("landfs mounts over a plain directory. Programs keep writing ordinary files; each is registered when it "
             "is closed, loaded once into a table, and then moved or deleted if you wish. The virtual directory "
             "`.state` in the mount tells what became of every file.");
    puts(".SH VERBS");
    for (const struct verb *const *verb = verb_table; *verb; verb++)
        if ((*verb)->summary)
            put_verb(*verb);
    puts(".SH FLAGS");
    for (const struct flag_row *row = flag_table; row < flag_table + FLAG_COUNT; row++) {
        const char *letter = row->letter ? (char[]){'-', row->letter, ',', ' ', 0} : "";
        put_entry(g_strdup_printf("`%s--%s` %s", letter, row->name, row->value ? row->value : ""), row->help);
    }
    puts(".SH \"EXIT STATUS\"");
    put_text("0 done, 1 error, 2 bad usage or setting, 3 done but files need attention, 4 timed out. "
             "`status`, `files` and `why` only look, and give 0 whatever they report; `status --check` gives 3.");
    puts(".SH \"SEE ALSO\"");
    put_text("`landfs.conf`(5), `mount.landfs`(8), and the manual in share/doc/landfs.");
}

void generate_configuration_page(void) {
    put_head("landfs.conf", 5, "the options of landfs");
    puts(".SH DESCRIPTION");
    put_text(OPTIONS_INTRODUCTION);
    puts(".SH OPTIONS");
    for (const struct option_row *row = option_table; row < option_table + option_table_size; row++) {
        g_autofree char *title = option_title(row);
        if (row->kind == OPTION_HEADING)
            printf(".SS \"%s\"\n", row->help);
        else
            put_entry(g_strdup_printf("`%s` (%s%s%s)", title, option_value_name(row),
                                      row->fallback ? "; default: " : "", row->fallback ? row->fallback : ""),
                      row->help);
    }
    puts(".SH \"SEE ALSO\"");
    put_text("`landfs`(1)");
}
