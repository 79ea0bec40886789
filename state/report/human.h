/* Figures and names as a person reads them. */
#pragma once

#include "base/buf.h"

/* Returned by value, so that `human_size(n).text` can be an argument of printf. */
struct phrase {
    char text[64];
};

/* "1,234,567" */
struct phrase human_number(int64_t number);
/* "1 file", "1,200 files", "2 deliveries" */
struct phrase human_count(int64_t count, const char *noun);
/* "512 B", "1.4 MiB" */
struct phrase human_size(int64_t bytes);
/* "250 ms", "12 s", "5 min", "3 h 20 min", "4 days" */
struct phrase human_duration(int64_t duration);
/* "5 min ago"; "never" for the time 0. */
struct phrase human_age(int64_t time);
/* "2027-01-02 03:04:05", in UTC. */
struct phrase human_time(int64_t time);
/* "Sat 2027-01-02", in UTC. */
struct phrase human_day(int64_t time);

/* Appends one word of a shell command that is safe both to print and to paste. */
void human_shell_word(struct buf *out, const char *word);
