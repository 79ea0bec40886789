/* The settings that a source last ran with, so that verbs can start a keeper on it without being told them again.
 * A secret's value is never written down. */
#pragma once

#include "base/config.h"

MUST_CHECK int settings_save(const char *state_directory, const char *config_file, const char *const *overrides,
                             struct error *err);
/* Reads them again, with `config_file` (unless NULL) in place of the saved one and `overrides` after the saved ones,
 * and enters the directory that relative paths in them start from. ERR_SETTING asks for a secret that is needed. */
MUST_CHECK int settings_restore(const char *state_directory, const char *config_file, const char *const *overrides,
                                struct config **config, struct error *err);
/* As the words of a command; the caller frees them. */
char **settings_as_flags(const char *state_directory);

/* Whether "name=value" only says how to read a file. An operator may set such options for single deliveries; any other
 * could run a command or reach a path as landfs's own user. */
bool setting_suits_a_delivery(const char *setting);
