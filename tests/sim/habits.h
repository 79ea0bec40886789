/* What producers do, as whole stories of calls. No two work on one path at a time, but for the writer of a log. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void habits_reset(void);
/* A set of them, for a plan. */
uint32_t habits_choose(void);
/* One producer does one thing, if there is anything that it can do. */
void habits_act(void);
/* The writer of a log stops. */
void habits_end(void);
bool habits_have_renamed(void);
