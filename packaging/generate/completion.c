#include "packaging/generate/generate.h"
#include "tools/verb.h"

#include <stdio.h>

/* Both shells read this: it sets `verbs`, `settings` and, for the verb in `verb`, `flags`. */
static void put_words(void) {
    fputs("    local flags=--help verbs='", stdout);
    for (const struct verb *const *verb = verb_table; *verb; verb++)
        if ((*verb)->summary)
            printf(" %s", (*verb)->name);
    fputs("'\n    local settings='", stdout);
    for (const struct option_row *row = option_table; row < option_table + option_table_size; row++)
        if (row->kind <= OPTION_CHOICE)
            printf(" %.*s%s", (int)strcspn(row->names, "|"), row->names, row->kind == OPTION_NAMED ? "" : "=");
    puts("'\n    case $verb in");
    for (const struct verb *const *verb = verb_table; *verb; verb++) {
        printf("    %s) flags='--help", (*verb)->name);
        for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
            if ((*verb)->flags & TAKES(flag))
                printf(" --%s", flag_table[flag].name);
        puts("' ;;");
    }
    puts("    esac");
}

void generate_bash_completion(void) {
    puts("_landfs() {\n    local verb=${COMP_WORDS[1]} words=");
    put_words();
    puts("    if [[ $COMP_CWORD == 1 || $verb == help ]]; then words=$verbs\n"
         "    elif [[ $3 == -o || $3 == --option ]]; then words=$settings; compopt -o nospace 2>/dev/null\n"
         "    elif [[ $2 == -* ]]; then words=$flags\n"
         "    fi\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n"
         "}\n"
         "complete -o default -F _landfs landfs");
}

void generate_zsh_completion(void) {
    puts("#compdef landfs\n    local verb=$words[2]");
    put_words();
    puts("    if [[ $CURRENT == 2 || $verb == help ]]; then compadd -- ${=verbs}\n"
         "    elif [[ $words[CURRENT-1] == (-o|--option) ]]; then compadd -S '' -- ${=settings}\n"
         "    elif [[ $PREFIX == -* ]]; then compadd -- ${=flags}\n"
         "    else _files\n"
         "    fi");
}
