/* Finds the source that a verb is about, and the keeper that serves it, if one does. */
#pragma once

#include "state/control/command.h"

/* A zeroed site is valid and empty. */
struct site {
    char *source;          /* as this process reaches it: an absolute path with no link in it, or a URL */
    char *state_directory; /* NULL if it is reached only through its mount */
    bool state_stated;     /* it cannot be found without --state */
    char *address;         /* of a keeper that may be running, or NULL */
    uid_t publisher;
};

void site_free(struct site *site);
#define AUTO_SITE __attribute__((cleanup(site_free))) struct site

/* `stated` is --state, or NULL. -ENOENT if landfs has never served it. */
MUST_CHECK int site_of_source(const char *source, const char *stated, struct site *site, struct error *err);
/* The source that holds a file, which need not exist any more, or that knows an "@ID". */
MUST_CHECK int site_of_file(const char *file, const char *stated, struct site *site, struct error *err);
/* What the source's ledger calls a file. ERR_SETTING if it lies outside. The caller frees it. */
MUST_CHECK int site_name_file(const struct site *site, const char *file, char **name, struct error *err);

/* Has the running keeper carry out the command; as command_perform. -ECONNREFUSED if none is running. */
MUST_CHECK int site_call(const struct site *site, const struct command *command, const struct command_output *output,
                         struct error *err);
/* The same, or on a stopped source carries out a command that needs no keeper. */
MUST_CHECK int site_ask(const struct site *site, const struct command *command, const struct command_output *output,
                        struct error *err);
