#include "base/options.h"
#include "packaging/generate/generate.h"

#include <stdio.h>

static void put_cell(const char *text, bool as_code) {
    bool in_code = as_code;
    fputs(as_code && *text ? "| `" : "| ", stdout);
    for (const char *at = text; *at; at++) {
        in_code ^= *at == '`';
        if (*at == '|' || (!in_code && strchr("*<_\\", *at)))
            putchar('\\');
        putchar(*at);
    }
    fputs(as_code && *text ? "` " : " ", stdout);
}

void generate_options_markdown(void) {
    puts("# Options\n\n<!-- Written by `make docs` from base/options/. -->\n\n"
         "```ini\n# landfs mount -c THIS_FILE /srv/landing /srv/bronze\ninferColumnTypes = true\n\n"
         "[orders]\npath = erp/ORD*.dat\nsep = |\n```\n\n"
         "`landfs help options WORD` searches this list.");
    g_auto(GStrv) paragraphs = g_strsplit(OPTIONS_INTRODUCTION, "\n", 0);
    for (char **paragraph = paragraphs; *paragraph; paragraph++)
        printf("\n%s\n", *paragraph);
    for (const struct option_row *row = option_table; row < option_table + option_table_size; row++) {
        if (row->kind == OPTION_HEADING) {
            printf("\n## %s\n\n| Option | Value | Default | Meaning |\n|---|---|---|---|\n", row->help);
            continue;
        }
        g_autofree char *title = option_title(row);
        put_cell(title, true);
        put_cell(option_value_name(row), false);
        put_cell(row->fallback ? row->fallback : "", true);
        put_cell(row->help, false);
        puts("|");
    }
}
