#include "packaging/generate/generate.h"

#include <glib.h>
#include <stdio.h>

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*generate)(void);
    } files[] = {
        {"landfs.1", generate_command_page},       {"landfs.conf.5", generate_configuration_page},
        {"options.md", generate_options_markdown}, {"landfs.bash", generate_bash_completion},
        {"_landfs", generate_zsh_completion},
    };
    for (size_t i = 0; count == 2 && i < G_N_ELEMENTS(files); i++) {
        if (g_str_equal(arguments[1], files[i].name)) {
            files[i].generate();
            return fflush(stdout) != 0;
        }
    }
    fputs("usage: generate NAME, the name of the file to write to standard output\n", stderr);
    return 2;
}
