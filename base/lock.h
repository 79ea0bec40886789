#pragma once

#include <pthread.h>

static inline void unlock_at_return(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}

#define LOCK_UNTIL_RETURN(mutex) \
    pthread_mutex_lock(mutex);   \
    __attribute__((cleanup(unlock_at_return), unused)) pthread_mutex_t *locked_ = (mutex)
