#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread that takes no signal. False if there is no room for one. */
bool thread_start(pthread_t *thread, void *(*run)(void *context), void *context);
