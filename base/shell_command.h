/* Starts a command that the user has configured. */
#pragma once

#include <sys/types.h>

/* Runs `sh -c command` in a process group of its own, with every signal unblocked and at its default. `streams` become
 * its standard input, output and error, in that order, and it inherits no other descriptor. Returns 0 or an errno. */
int shell_command_start(const char *command, const int streams[static 3], pid_t *child);
