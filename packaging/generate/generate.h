/* The pages and completions that are made from the tables of verbs and options, so that they cannot drift from them.
 * Each writes to standard output. */
#pragma once

void generate_command_page(void);
void generate_configuration_page(void);
void generate_options_markdown(void);
void generate_bash_completion(void);
void generate_zsh_completion(void);

/* Each line is a paragraph. */
#define OPTIONS_INTRODUCTION                                                                                         \
    "Set an option with `-o NAME=VALUE`, or as `name = value` in the INI file of `-c`. `-o` overrides the file. "    \
    "Names match in any letter case, with or without `cloudFiles.`.\n"                                               \
    "Keys before any `[section]` apply to all sections. The first section whose `path` matches owns a file. An "     \
    "option for the whole source, such as `workerUser`, is refused in a section.\n"                                  \
    "In the file, a comment takes a whole line. Quotes around a value are dropped, except around SQL, commands and " \
    "secrets. A running mount reads the file again on SIGHUP or `landfs restart`.\n"                                 \
    "Write durations as `500ms`, `2h` or `14 days`, and sizes as `64m` or `10g`, in powers of 1024. An option that " \
    "is marked needless is accepted, and has no effect. One that is marked refused is a bad setting."
