/* What to do next, as commands that can be pasted. Texts are put in the report's arena. */
#pragma once

#include "state/report/shown.h"

enum { MOST_STEPS = 5 };

struct advice {
    size_t count;
    struct advice_step {
        const char *purpose, *command;
    } steps[MOST_STEPS];
};

/* `landfs VERB SOURCE`, then the words up to a NULL. */
G_GNUC_NULL_TERMINATED const char *command_on_source(struct report *report, const char *verb, ...);
/* The same for a delivery, by its path where that names it. */
G_GNUC_NULL_TERMINATED const char *command_on_file(struct report *report, const char *verb, const struct shown *shown,
                                                   ...);
/* What starts landfs on a stopped source. */
const char *command_to_start(struct report *report);

void advice_add(struct advice *advice, const char *purpose, const char *command);
/* Adds whatever mends or undoes a delivery in its state. */
void advise_on(struct report *report, const struct shown *shown, struct advice *advice);

void advice_put(struct page *page, int indent, const struct advice *advice);
/* As the member "next". */
void advice_put_json(struct page *page, const struct advice *advice);
