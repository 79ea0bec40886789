/* A function with a stack of its own, which runs only when it is told to. So a seed decides every switch. */
#pragma once

#include <stdbool.h>

struct fiber *fiber_new(void (*function)(void *argument), void *argument);
/* Runs it until it pauses. False if it has returned instead, which frees it. */
bool fiber_resume(struct fiber *fiber);
/* From within it. */
void fiber_pause(struct fiber *fiber);
